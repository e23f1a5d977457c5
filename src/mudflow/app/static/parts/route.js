// The address says where the user is: `#review?results=...&sample=...`. It holds no work.
import { Store, useStore } from "./ui.js";

/** What no longer applies once its owner has changed. @type {Record<string, string[]>} */
const OWNED = {
  results: [
    "sample",
    "view",
    "gate",
    "parent",
    "axes",
    "only",
    "search",
    "where",
    "training",
    "fix",
    "compared",
    "tab",
  ],
  draft: ["sample", "view", "gate", "parent", "axes"],
  gate: ["parent", "axes", "fix"],
  view: ["fix"],
  workspace: ["shown"],
  model: ["population"],
  found: ["cluster"],
};
// Browsers ignore a page that changes its address too often, as a held key would.
const WRITE_MS = 150;

/** @param {string} hash @returns {Address} */
function parsed(hash) {
  const [screen, query] = hash.slice(1).split("?");
  return { ...Object.fromEntries(new URLSearchParams(query)), screen };
}

const reloaded = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"))[0]?.type;
const first = (reloaded === "reload" && sessionStorage.getItem("address")) || location.hash;
const route = new Store({ hash: first, place: parsed(first) });
let writing = 0;
let written = location.hash;

/** The browser may have moved on, by a link or Back, without having said so yet. That move stands. */
function write() {
  if (location.hash !== written) return;
  history.replaceState(null, "", route.state.hash);
  written = location.hash;
}

if (first) write();

/** @param {string} hash */
const arrive = (hash) => route.set({ hash, place: parsed(hash) });

addEventListener("hashchange", () => {
  written = location.hash;
  arrive(written);
});
// A reload can come while the address is still waiting to be written.
addEventListener("pagehide", () => sessionStorage.setItem("address", route.state.hash));

export const here = () => route.state.place;
export const useAddress = () => useStore(route).place;

/** @typedef {Record<string, string | number | null | undefined>} Changes */

/** @param {string} screen @param {Changes} changes */
export function address(screen, changes = {}) {
  const { screen: _, ...place } = here();
  /** @param {string} name */
  const forget = (name) => {
    for (const owned of OWNED[name] ?? []) {
      delete place[owned];
      forget(owned);
    }
  };
  for (const [name, value] of Object.entries(changes)) if (value !== (here()[name] ?? "")) forget(name);
  const kept = Object.entries({ ...place, ...changes }).filter(([, value]) => value != null && value !== "");
  return `#${screen}?${new URLSearchParams(kept.map(([name, value]) => [name, String(value)]))}`;
}

/** Move to another screen, as a link would. @param {string} screen @param {Changes} [changes] */
export function go(screen, changes) {
  write();
  const target = address(screen, changes);
  if (target !== location.hash) history.pushState(null, "", target);
  written = location.hash;
  arrive(target);
}

/** Move within a screen, which leaves no step for Back. @param {Changes} changes */
export function note(changes) {
  arrive(address(here().screen, changes));
  if (writing) return;
  writing = setTimeout(() => {
    writing = 0;
    write();
  }, WRITE_MS);
}

/** @param {string | undefined} text @returns {string[] | undefined} */
export function listIn(text) {
  try {
    const list = JSON.parse(text ?? "");
    return Array.isArray(list) ? list.map(String) : undefined;
  } catch {
    return undefined;
  }
}
