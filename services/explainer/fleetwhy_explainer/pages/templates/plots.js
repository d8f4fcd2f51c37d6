// Draws each plot when it comes near the screen, in the colours of the style sheet.
(() => {
  const axis = { gridcolor: "--grid", zeroline: false, showline: false };
  const theme = JSON.stringify({
    layout: {
      paper_bgcolor: "--card",
      plot_bgcolor: "--card",
      font: { family: "--font", size: 12, color: "--muted" },
      showlegend: false,
      hovermode: "x unified",
      hoverlabel: { namelength: 40, bgcolor: "--card", bordercolor: "--line", font: { color: "--ink" } },
      // On a touch screen a drag must scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: { ...axis, type: "date", showgrid: false, tickangle: 0, hoverformat: "%a %Y-%m-%d %H:%M" },
      yaxis: { ...axis, fixedrange: true, automargin: true, nticks: 5, ticklabelstandoff: 4, exponentformat: "SI" },
      annotationdefaults: { showarrow: false },
    },
    data: { scatter: [{ marker: { size: 3 } }] },
  });

  const drawn = new Map();
  const sourceOf = (plot) => plot.nextElementSibling.textContent;
  const plots = () => [...document.querySelectorAll(".plot")];

  function draw(plot) {
    drawn.set(plot, sourceOf(plot));
    const style = getComputedStyle(plot);
    const paint = (key, value) => (/(color|family)$/.test(key) ? style.getPropertyValue(value).trim() : value);
    const { time, data, layout } = JSON.parse(sourceOf(plot), paint);
    const traces = data.map((trace) => ({ x: time, ...trace }));
    const config = { displayModeBar: false, responsive: true };
    Plotly.react(plot, traces, { ...layout, template: JSON.parse(theme, paint) }, config);
  }

  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        observer.unobserve(target);
        draw(target);
      }
    },
    { rootMargin: "400px" },
  );
  const watch = (some) => some.forEach((plot) => observer.observe(plot));
  watch(plots());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => watch(plots()));

  // A plot whose data is the same goes back into the refreshed page, so it neither flickers nor loses its zoom.
  document.addEventListener("refreshed", () => {
    observer.disconnect();
    for (const [old, source] of [...drawn].filter(([plot]) => !plot.isConnected)) {
      const same = plots().find((plot) => !drawn.has(plot) && sourceOf(plot) === source);
      if (same) same.replaceWith(old);
      else Plotly.purge(old), drawn.delete(old);
    }
    watch(plots().filter((plot) => !drawn.has(plot)));
  });
})();
