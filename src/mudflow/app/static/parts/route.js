// The page's state is its address: `#review?results=...&sample=...`.

// What no longer applies once its owner has changed.
const OWNED = {
  in: ["workspace", "model", "results", "found", "input", "sheet", "assay", "matrix", "channels"],
  workspace: ["files", "skip", "drop", "shown", "modelName"],
  model: ["population", "gateName", "discoverName"],
  results: ["sample", "corners", "view", "plot", "parent", "x", "y", "only", "search", "training", "retrainName"],
  found: ["cluster", "names", "grownName"],
};
const BURST = 20, REST_MS = 400, CALM_MS = 20_000;
const watchers = [];
let unwritten = "", resting = 0, burst = 0;

setInterval(() => (burst = 0), CALM_MS);
addEventListener("hashchange", () => (unwritten = ""));
// A reload can come while the address is still waiting to be written.
addEventListener("pagehide", () => sessionStorage.setItem("unwritten", unwritten));
if (performance.getEntriesByType("navigation")[0]?.type === "reload" && sessionStorage.getItem("unwritten")) {
  history.replaceState(null, "", sessionStorage.getItem("unwritten"));
}

export function here() {
  const [screen, query] = (unwritten || location.hash).slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), screen };
}

export function address(screen, changes = {}) {
  const { screen: _, ...state } = here();
  const forget = (name) => (OWNED[name] ?? []).forEach((owned) => (delete state[owned], forget(owned)));
  for (const [name, value] of Object.entries(changes)) if (value !== (state[name] ?? "")) forget(name);
  const kept = Object.entries({ ...state, ...changes }).filter(([, value]) => value != null && value !== "");
  return `#${screen}?${new URLSearchParams(kept)}`;
}

/** Show a screen, afresh if it is the present one. */
export function go(screen, changes) {
  const target = address(screen, changes);
  if (target !== location.hash) history.pushState(null, "", target);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Record a choice without drawing the screen again. */
export function note(changes) {
  unwritten = address(here().screen, changes);
  watchers.forEach((watcher) => watcher());
  write();
}

// Browsers ignore a page that changes its address too often, as a held key would.
function write() {
  if (resting || !unwritten) return;
  history.replaceState(null, "", unwritten);
  unwritten = "";
  if ((burst += 1) > BURST) resting = setTimeout(() => ((resting = 0), write()), REST_MS);
}

export function onAddress(watcher) {
  watchers.push(watcher);
  addEventListener("hashchange", watcher);
}
