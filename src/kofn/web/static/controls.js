// The form. Its text fields hold the state; sliders and buttons only write into them.

export const form = document.querySelector("form");
export const settings = JSON.parse(document.querySelector("main").dataset.settings);

const fields = form.elements;
const defaults = new Map(new FormData(form));
const controls = document.getElementById("controls");
const tableRows = [...form.querySelectorAll(".point")];

let editOrder = []; // field names, the most recently edited first
let isKTyped = false;

/** Return a query string of the fields that differ from their defaults, and always k and n. */
export function buildQuery() {
  const changed = [...new FormData(form)].filter(
    ([name, text]) => name === "k" || name === "n" || text !== defaults.get(name),
  );
  // One character too many is enough for the server to report that a field is too long.
  const truncate = (name, text) => (name === "pin" ? text : text.slice(0, settings.maxLength + 1));
  return String(new URLSearchParams(changed.map(([name, text]) => [name, truncate(name, text)])));
}

/** Set every field to its value in `parameters`, or else to its default. */
export function setFields(parameters) {
  for (const [name, text] of defaults) {
    fields[name].value = text; // first, so that an unknown choice leaves the default selected
    if (parameters.has(name)) fields[name].value = parameters.get(name);
  }
  for (const row of tableRows) row.hidden = true;
  editOrder = [];
  isKTyped = false;
}

/** Apply a change to a control. Sliding n below k lowers k too, unless k was typed. */
export function applyEdit(control) {
  const { field = control.name, steps } = control.dataset;
  recordEdit(field);
  if (field === "k") isKTyped = control.type !== "range";
  if (control.type !== "range") return;
  const mayLowerK = field === "n" && !isKTyped && parseField("k") <= parseField("n");
  fields[field].value = steps ? settings.steps[steps][control.value] : control.valueAsNumber;
  if (mayLowerK && parseField("k") > parseField("n")) fields.k.value = fields.n.value;
}

/** Add one trial with 0 or 1 `successes`, unless k or n is not a whole number. */
export function addTrial(successes) {
  const [k, n] = [parseField("k"), parseField("n")];
  if (!Number.isInteger(k) || !Number.isInteger(n)) return;
  fields.k.value = k + successes;
  fields.n.value = n + 1;
  recordEdit("k");
}

/**
 * Show the controls that apply, with each slider at its field's value. Neither the form nor the
 * table gets shorter, which would move controls from under the pointer.
 */
export function syncControls() {
  controls.style.setProperty("--tallest", `${controls.offsetHeight}px`);
  for (const group of form.querySelectorAll("[data-when]")) {
    group.hidden = !group.dataset.is.split(" ").includes(fields[group.dataset.when].value);
  }
  const lastFilledIndex = tableRows.findLastIndex((row) => row.querySelector("input").value);
  for (const row of tableRows.slice(0, lastFilledIndex + 2)) row.hidden = false;
  if (parseField("n") >= 0) fields["k-slider"].max = parseField("n");
  form.querySelectorAll("[type=range]").forEach(syncSlider);
}

/**
 * Show `error` beside the most recently edited of its fields, or clear the error if it is null.
 * Return that field's label.
 */
export function showFieldError(error) {
  const candidates = error?.fields ?? [];
  const name = editOrder.find((edited) => candidates.includes(edited)) ?? candidates[0];
  for (const line of form.querySelectorAll(".error")) {
    line.textContent = line.id === `${name}-error` ? error.message : "";
  }
  form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
  const field = form.querySelector(`#${name}`);
  field?.setAttribute("aria-invalid", "true");
  return field?.labels[0]?.textContent ?? field?.ariaLabel;
}

function recordEdit(name) {
  editOrder = [...new Set([name, ...editOrder])];
}

/** Move `slider` to the last step that is not above its field's value. */
function syncSlider(slider) {
  const value = parseField(slider.dataset.field);
  const steps = settings.steps[slider.dataset.steps];
  if (steps) slider.max = steps.length - 1;
  slider.setAttribute("aria-valuetext", fields[slider.dataset.field].value);
  if (Number.isNaN(value)) return;
  slider.value = steps ? Math.max(steps.findLastIndex((step) => step <= value), 0) : value;
}

/** Return a field's number, or NaN. Only sliders and buttons use it; the server validates. */
function parseField(name) {
  const text = fields[name].value.trim().replace(/[,_ ](?=\d{3}\b)/g, "");
  if (/^[1-9]\d*\.000$|^0[box]/i.test(text)) return NaN; // Number takes these; the server doesn't
  return text.endsWith("%") ? Number(text.slice(0, -1)) / 100 : Number(text || NaN);
}
