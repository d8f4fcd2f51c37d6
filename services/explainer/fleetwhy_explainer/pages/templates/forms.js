// Sends marked forms to the REST routes, and keeps marked parts of a page up to date. docs/stages/explainer.md lists the marks.
(() => {
  const clock = new Intl.DateTimeFormat("sv-SE", {
    timeZone: document.documentElement.dataset.zone,
    dateStyle: "short",
    timeStyle: "medium",
  });

  // People type plant time, wherever their browser is. The second round corrects for a clock change in between.
  function instant(typed) {
    const wall = Date.parse(`${typed}Z`);
    const corrected = (guess) => guess + wall - Date.parse(`${clock.format(guess).replace(" ", "T")}Z`);
    return new Date(corrected(corrected(wall))).toISOString();
  }

  function valueOf(field) {
    if (field.type === "checkbox" && !field.hasAttribute("value")) return field.checked;
    if (field.value === "" || (/checkbox|radio/.test(field.type) && !field.checked)) return undefined;
    if (field.type === "file") return field.files[0].name;
    if ("list" in field.dataset) return field.value.split(",").map((each) => each.trim()).filter(Boolean);
    if (field.type === "number") return field.valueAsNumber;
    if (field.type === "datetime-local") return instant(field.value);
    return "json" in field.dataset ? JSON.parse(field.value) : field.value;
  }

  function valuesOf(form, button) {
    const values = Object.create(null);
    for (const field of form.elements) {
      const counts = field.name && !field.disabled && (field.type !== "submit" || field === button);
      const value = counts ? valueOf(field) : undefined;
      if (value === undefined) continue;
      if (field.name.endsWith("[]")) (values[field.name.slice(0, -2)] ??= []).push(value);
      else values[field.name] = value;
    }
    return values;
  }

  function send(form, button, marks) {
    const values = valuesOf(form, button);
    const file = form.querySelector("input[type=file]")?.files[0];
    const url = new URL(marks.post, location.href);
    if (file) Object.entries(values).forEach(([name, value]) => [value].flat().forEach((each) => url.searchParams.append(name, each)));
    const headers = { "Content-Type": file ? "application/octet-stream" : "application/json", Accept: "application/json" };
    return fetch(url, { method: marks.method ?? "POST", headers, body: file ?? JSON.stringify(values) });
  }

  function go(next) {
    if (next && !next.startsWith("#")) return location.assign(next);
    history.replaceState(null, "", next || undefined);
    location.reload();
  }

  function say(form, text, className = "problem", role = "alert") {
    const line = Object.assign(document.createElement("p"), { className, role });
    line.textContent = text[0].toUpperCase() + text.slice(1);
    form.append(line);
    line.scrollIntoView({ block: "nearest" });
  }

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    const marks = { ...form.dataset, ...event.submitter?.dataset };
    if (!marks.post) return;
    event.preventDefault();
    if (form.ariaBusy || (marks.confirm && !confirm(marks.confirm))) return;
    form.querySelector(".problem, .done")?.remove();
    form.ariaBusy = "true";
    try {
      const response = await send(form, event.submitter, marks);
      const answer = await response.json().catch(() => ({}));
      if (!response.ok) say(form, answer.detail || `the server answered ${response.status} ${response.statusText}`);
      else if (marks.done) say(form, marks.done, "done", "status"), form.reset();
      else go(marks.next?.replace(/{(\w+)}/g, (_, key) => encodeURIComponent(answer[key])));
    } catch {
      say(form, "the server cannot be reached. Reload the page to see whether it got this.");
    } finally {
      form.ariaBusy = null;
    }
  });

  // A part that someone is filling in is left alone.
  const drawn = new Map([...document.querySelectorAll("[data-refresh]")].map((part) => [part.id, part.outerHTML]));
  const touched = new WeakSet();
  document.addEventListener("input", ({ target }) => touched.add(target.closest("[data-refresh]") ?? target));

  const nameOf = (each) => `${each.closest("[id]").id} ${each.ariaLabel ?? each.querySelector("summary, th")?.firstChild?.textContent}`;

  // Notes a property of some elements. The function that it returns sets it on their successors.
  function note(part, selector, property) {
    const values = new Map([...part.querySelectorAll(selector)].map((each) => [nameOf(each), each[property]]));
    return (fresh) => fresh.querySelectorAll(selector).forEach((each) => (each[property] = values.get(nameOf(each)) ?? each[property]));
  }

  function replace(part, fresh) {
    if (!fresh || drawn.get(part.id) === fresh.outerHTML || touched.has(part) || part.querySelector("[aria-busy], .problem")) return;
    drawn.set(part.id, fresh.outerHTML);
    const focused = part.contains(document.activeElement) && document.activeElement;
    const place = focused && [...part.querySelectorAll(focused.tagName)].filter((each) => each.isEqualNode(focused)).indexOf(focused);
    const [unfoldAsBefore, scrollAsBefore] = [note(part, "details", "open"), note(part, ".scroll", "scrollLeft")];
    unfoldAsBefore(fresh);
    part.replaceWith(fresh);
    scrollAsBefore(fresh);
    if (focused) [...fresh.querySelectorAll(focused.tagName)].filter((each) => each.isEqualNode(focused))[place]?.focus({ preventScroll: true });
    document.dispatchEvent(new Event("refreshed"));
  }

  // Soon at first, since the reader may just have done something whose result is on its way.
  async function follow(soon) {
    const parts = [...document.querySelectorAll("[data-refresh]")];
    if (!parts.length) return;
    await new Promise((wake) => setTimeout(wake, 1000 * Math.min(soon, ...parts.map((part) => part.dataset.refresh))));
    const response = document.hidden ? null : await fetch(location.href).catch(() => null);
    if (response?.ok) {
      const page = new DOMParser().parseFromString(await response.text().catch(() => ""), "text/html");
      parts.forEach((part) => replace(part, page.getElementById(part.id)));
    }
    follow(2 * soon);
  }
  follow(2);

  // Not every browser unfolds the step that a link leads into.
  function unfold() {
    const target = document.getElementById(location.hash.slice(1));
    for (let step = target?.closest("details"); step; step = step.parentElement.closest("details")) step.open = true;
    target?.scrollIntoView();
  }
  addEventListener("hashchange", unfold);
  unfold();
})();
