// Gathers the form into the nested object that the route takes. A field's `data-key` is its path.
(() => {
  const form = document.getElementById("objectives");

  function read(field) {
    if (field.type === "number") return field.valueAsNumber;
    return "list" in field.dataset ? field.value.split(",").map((each) => each.trim()).filter(Boolean) : field.value.trim();
  }

  function gather() {
    const values = Object.create(null);
    const place = (path) => path.reduce((holder, key) => (holder[key] ??= Object.create(null)), values);
    for (const row of form.querySelectorAll("[data-section]")) {
      const [name, ...fields] = row.querySelectorAll("input, select");
      const section = row.dataset.section;
      const filled = fields.filter((field) => field.value !== "");
      if (!name.value.trim() || !(filled.length || "listed" in row.dataset)) continue;
      place([section])[name.value.trim()] =
        section === "ranges" ? fields.map(read) : Object.fromEntries(filled.map((field) => [field.dataset.setting, read(field)]));
    }
    for (const field of form.querySelectorAll("[data-key]")) {
      const path = field.dataset.key.split(".");
      if (field.value !== "") place(path.slice(0, -1))[path.at(-1)] = read(field);
    }
    return values;
  }

  // The frame's script, which hears the event later, sends the named fields.
  form.addEventListener("submit", () => {
    const values = gather();
    for (const field of form.querySelectorAll("[data-json]")) field.value = field.name in values ? JSON.stringify(values[field.name]) : "";
  });
})();
