// Shortcuts. Each part of a screen brings its own.
import { html } from "../parts/ui.js";
import { Dialog, DialogButtons } from "../parts/widgets.js";
import { useLayoutEffect, useRef } from "../vendor/hooks.js";

/** @typedef {Record<string, (() => unknown) | false | null | undefined>} Keys */

const REPEATING = ["j", "k", "arrowup", "arrowdown", "arrowleft", "arrowright"];
const HELP = [
  [["J", "K"], "Next and previous sample. So do ↓ and ↑"],
  [["←", "→"], "Previous and next gate"],
  [["D"], "Next doubtful gate"],
  [["N"], "Next sample that is not approved"],
  [["A"], "Approve, and go on"],
  [["1", "2", "3", "4", "5"], "The tabs"],
  [["P", "R", "E", "H", "Q"], "Draw a polygon, rectangle, ellipse, range or quadrant"],
  [["Arrows"], "Nudge what you clicked. With Shift, ten times as far"],
  [["Alt"], "Move a shared side for one gate alone"],
  [["Delete"], "Remove the vertex. A double click adds or removes one too"],
  [["Esc"], "Let go of the gate, or drop the drawing"],
  [["T"], "A training sample alongside"],
  [["Ctrl+Z"], "Undo your last edit. So does U"],
  [["Ctrl+Y"], "Redo. So does Ctrl+Shift+Z"],
];

/** @type {{current: Keys}[]} */
const listening = [];

/** @param {KeyboardEvent} event */
function nameOfKey(event) {
  const key = event.key.toLowerCase();
  if (!event.ctrlKey && !event.metaKey) return key === "u" ? "undo" : key;
  if (key === "y" || (key === "z" && event.shiftKey)) return "redo";
  return key === "z" ? "undo" : "";
}

addEventListener("keydown", (event) => {
  const [key, target] = [nameOfKey(event), /** @type {HTMLElement} */ (event.target)];
  if (document.querySelector("dialog") || event.altKey) return;
  if (target.matches("input[type=text], select")) return key === "escape" && target.blur();
  if ((key === "enter" && target.closest("button, a")) || (event.repeat && !REPEATING.includes(key))) return;
  const action = listening.map((keys) => keys.current[key]).find(Boolean);
  if (!action) return;
  event.preventDefault();
  action();
});

/** Keys go by their lower-case names, or "undo" and "redo". @param {Keys} keys */
export function useKeys(keys, { first = false } = {}) {
  const own = useRef(keys);
  own.current = keys;
  useLayoutEffect(() => {
    listening[first ? "unshift" : "push"](own);
    return () => listening.splice(listening.indexOf(own), 1);
  }, []);
}

/** @param {{onClose: () => void}} props */
export const KeyHelp = ({ onClose }) => html`
  <${Dialog} title="Keyboard shortcuts" onClose=${onClose}>
    <dl class="facts">
      ${HELP.map(([keys, text]) => html`<dt>${[...keys].map((key) => html`<kbd>${key}</kbd>`)}</dt><dd>${text}</dd>`)}
    </dl>
    <${DialogButtons} onClose=${onClose} />
  <//>`;
