// Preact with htm, and state that lives outside any component. A string is always shown as text.
import { useEffect, useReducer } from "../vendor/hooks.js";
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export const html = htm.bind(h);

/** @template {object} State */
export class Store {
  /** @type {Set<() => void>} */
  #watchers = new Set();

  /** @param {State} state */
  constructor(state) {
    this.state = state;
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    this.state = { ...this.state, ...changes };
    for (const watcher of this.#watchers) watcher();
  }

  /** Returns the way to stop. @param {() => void} watcher */
  watch(watcher) {
    this.#watchers.add(watcher);
    return () => void this.#watchers.delete(watcher);
  }
}

/**
 * The component is drawn again whenever the store changes.
 * @template {object} State
 * @param {Store<State>} store
 */
export function useStore(store) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const drawn = store.state;
  useEffect(() => {
    if (store.state !== drawn) redraw(0);
    return store.watch(() => redraw(0));
  }, [store]);
  return drawn;
}

/** @param {unknown[]} names */
export const classes = (...names) => names.filter(Boolean).join(" ");

/** What a text box or a list now holds. @param {Event} event */
export const typed = (event) => /** @type {HTMLInputElement} */ (event.currentTarget).value;

/**
 * A choice that this browser remembers, across reloads and restarts.
 * @template {object} State
 * @param {string} name
 * @param {State} usual
 * @returns {Store<State>}
 */
export function remembered(name, usual) {
  const store = new Store({ ...usual, ...JSON.parse(localStorage.getItem(name) ?? "{}") });
  store.watch(() => localStorage.setItem(name, JSON.stringify(store.state)));
  return store;
}
