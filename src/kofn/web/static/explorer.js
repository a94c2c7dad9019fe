// Sends the fields to the server and shows its response. Every number and figure is the server's.
//
// A response is {query, view} or {query, error}, and `renderPage` derives the page from the few
// variables below. The page is current exactly when the latest response is a view of the fields.

import {
  addTrial,
  applyEdit,
  buildQuery,
  form,
  setFields,
  settings,
  showFieldError,
  syncControls,
} from "./controls.js";

const NO_SERVER_MESSAGE =
  "The explorer isn't answering. Run `kofn explore` again, and open its address.";
const DEFAULT_FONT_SIZE = 16;
const TYPING_DEBOUNCE_MS = 200; // most keystrokes follow each other sooner
const EMPTY_VIEW = {
  figure: '<svg xmlns="http://www.w3.org/2000/svg"/>',
  description: "",
  parts: { headline: "", notes: "", details: "" },
};

const getElement = (id) => document.getElementById(id);
const main = document.querySelector("main");
const figure = getElement("figure");
const pinField = form.elements.pin;

let latestResponse = null; // the last response that matched the fields when it arrived
let committedResponse = null; // the last view of fields that were not being typed in
let displayedView = null;
let isTyping = false;
let isDragging = false;
let isFetching = false;
let isStale = false; // whether the fields or the figure's size changed since the last request
let debounceTimer = null;

/** Request a view of the fields: at once, or after `delay` milliseconds with no other change. */
function scheduleUpdate(delay = 0) {
  clearTimeout(debounceTimer);
  debounceTimer = delay ? setTimeout(scheduleUpdate, delay) : null;
  isStale = true;
  syncControls();
  fetchUntilCurrent();
  renderPage();
}

/** Keep at most one request in flight. Changes made meanwhile go in the next, so the last wins. */
async function fetchUntilCurrent() {
  if (isFetching) return;
  while (isStale && !debounceTimer) {
    [isFetching, isStale] = [true, false];
    const wasTyping = isTyping;
    const response = await fetchView(buildQuery());
    isFetching = false;
    if (response.query === buildQuery()) latestResponse = response;
    else if (response.view && !wasTyping) latestResponse = committedResponse = response; // a drag
    renderPage();
  }
}

async function fetchView(query) {
  try {
    const response = await fetch(`view?${query}&${buildFigureSizeQuery()}`);
    if (response.ok) return { query, view: await response.json() };
    if (response.status !== 422) return { query, error: { message: await response.text() } };
    const { fields, diagnostics } = await response.json();
    const message = diagnostics.map((diagnostic) => diagnostic.message).join(" ");
    return { query, error: { fields, message } };
  } catch {
    return { query, error: { message: NO_SERVER_MESSAGE } };
  }
}

/** The figure is drawn at another size and scaled, so that its text follows the CSS font size. */
function buildFigureSizeQuery() {
  const zoom = parseFloat(getComputedStyle(figure).fontSize) / DEFAULT_FONT_SIZE;
  const { clientWidth, clientHeight } = figure.parentElement;
  return `width=${Math.round(clientWidth / zoom)}&height=${Math.round(clientHeight / zoom)}`;
}

function renderPage() {
  const query = buildQuery();
  const hasResponse = latestResponse?.query === query;
  const error = hasResponse ? latestResponse.error : null;
  const isCurrent = hasResponse && !error;
  if (isCurrent && !isTyping) committedResponse = latestResponse;

  // A half-typed value is displayed only for as long as the fields hold it.
  const isPreview = latestResponse?.view && (hasResponse || isTyping);
  displayView((isPreview ? latestResponse : committedResponse).view);

  const label = showFieldError(error);
  const reason = error ? `${label ? `${label}: ` : ""}${error.message}` : "Updating…";
  const status = isCurrent ? "" : `${displayedView === EMPTY_VIEW ? "" : "Out of date. "}${reason}`;
  const statusElement = getElement("status");
  // A screen reader announces every write, so an unchanged status is left alone.
  if (statusElement.textContent !== status) statusElement.textContent = status;
  const hasFailed = error || latestResponse?.error;
  main.dataset.state = isCurrent ? "current" : hasFailed ? "failed" : "waiting";
  main.ariaBusy = isFetching || isStale;

  getElement("pin-button").disabled = Boolean(error);
  getElement("unpin-button").hidden = !pinField.value;
  for (const button of main.querySelectorAll("[data-copy]")) button.disabled = !isCurrent;
  for (const link of main.querySelectorAll("[data-file]")) {
    if (error) link.removeAttribute("href");
    else link.href = `${link.dataset.file}?${query}`;
  }

  // Not during a drag, since browsers rate-limit changes to the URL.
  const search = `?${(isCurrent ? latestResponse : committedResponse).query}`;
  if (!isDragging && location.search !== search) history.replaceState(null, "", search);
}

function displayView(view) {
  if (view === displayedView) return;
  displayedView = view;
  figure.src = `data:image/svg+xml,${encodeURIComponent(view.figure)}`;
  figure.alt = view.description;
  for (const [id, html] of Object.entries(view.parts)) getElement(id).innerHTML = html;
  // Restart the delay before the fade, so that a drag whose responses keep up never fades.
  if (!isTyping) for (const fade of document.getAnimations()) fade.currentTime = 0;
}

/** Pin the fields as they are now, once the server has accepted them. */
async function pinFields() {
  const fields = new URLSearchParams(buildQuery());
  const isValidated = latestResponse?.view && latestResponse.query === String(fields);
  fields.delete("pin");
  if (isValidated || (await fetchView(String(fields))).view) pinField.value = fields;
  scheduleUpdate();
}

/** Apply a preset as a new history entry, so that Back restores the fields, valid or not. */
function applyPreset(preset) {
  history.replaceState(buildQuery(), "");
  history.pushState(null, "", `?${preset}&${new URLSearchParams({ pin: pinField.value })}`);
  loadFieldsFromUrl();
}

function loadFieldsFromUrl() {
  setFields(new URLSearchParams(history.state ?? (location.search || settings.initialFields)));
  committedResponse = { query: buildQuery(), view: committedResponse?.view ?? EMPTY_VIEW };
  isTyping = false;
}

/** Run `action` with a button's dataset when it is clicked, then update the page. */
function addClickAction(selector, action) {
  for (const button of document.querySelectorAll(selector)) {
    button.addEventListener("click", () => {
      isTyping = false;
      action(button.dataset);
      scheduleUpdate();
    });
  }
}

addClickAction("[data-preset]", ({ preset }) => applyPreset(preset));
addClickAction("[data-successes]", ({ successes }) => addTrial(Number(successes)));
addClickAction("#unpin-button", () => {
  pinField.value = "";
  getElement("pin-button").focus();
});
getElement("pin-button").addEventListener("click", pinFields);

form.addEventListener("input", ({ target }) => {
  applyEdit(target);
  isTyping = target.type.startsWith("text");
  scheduleUpdate(isTyping ? TYPING_DEBOUNCE_MS : 0);
});
form.addEventListener("change", () => {
  isTyping = false; // Enter was pressed, or the field lost focus
  if (debounceTimer) scheduleUpdate();
  else renderPage();
});
form.addEventListener("pointerdown", ({ target }) => (isDragging = target.type === "range"));
for (const eventType of ["pointerup", "pointercancel"]) {
  addEventListener(eventType, () => {
    isDragging = false;
    renderPage();
  });
}
addEventListener("popstate", () => {
  loadFieldsFromUrl();
  scheduleUpdate();
});
getElement("details").addEventListener("click", async ({ target }) => {
  if (!target.dataset.copy) return;
  await navigator.clipboard.writeText(getElement(target.dataset.copy).textContent);
  target.textContent = "Copied";
});

loadFieldsFromUrl();
// The observer fires once at the start, which requests the first view.
new ResizeObserver(() => scheduleUpdate()).observe(figure.parentElement);
