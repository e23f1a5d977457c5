// Reviewing by keyboard.
import { h } from "../parts/dom.js";
import { button, dialog } from "../parts/widgets.js";

const HELP = [
  [["J", "K"], "Next and previous sample. So do ↓ and ↑"],
  [["N"], "Next sample that is not approved"],
  [["A"], "Approve, and go on"],
  [["1", "2", "3", "4"], "Gating plots, explore and correct, statistics, assay"],
  [["←", "→"], "Previous and next gate, when exploring"],
  [["T"], "A training sample alongside"],
  [["Enter"], "Close the polygon"],
  [["Backspace"], "Remove its last corner"],
  [["Esc"], "Drop the polygon"],
  [["U"], "Undo the last correction. So does Ctrl+Z"],
];

export function showKeys() {
  const rows = HELP.map(([keys, text]) => [h("dt", keys.map((key) => h("kbd", key))), h("dd", text)]);
  const box = dialog("Keyboard shortcuts", h("dl.facts", rows), h(".actions", button("Close", () => box.close())));
}

/** `viewKeys()` gives the present view's own keys, which come first. */
export function listenForKeys(signal, viewKeys, actions) {
  const repeating = { j: actions.next, arrowdown: actions.next, k: actions.previous, arrowup: actions.previous };
  const once = { n: actions.waiting, a: actions.approve, u: actions.undo, t: actions.training, "?": showKeys };
  for (const number of [1, 2, 3, 4]) once[number] = () => actions.view(number);
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase(), { target } = event;
    if (target.matches("input[type=text], select") && key === "escape") return target.blur();
    if (target.matches("input[type=text], select") || document.querySelector("dialog") || event.altKey) return;
    if (key === "enter" && target.closest("button, a")) return;
    const plain = viewKeys()?.[key] ?? repeating[key] ?? (!event.repeat && once[key]);
    const action = event.ctrlKey || event.metaKey ? key === "z" && !event.repeat && actions.undo : plain;
    if (action) event.preventDefault(), action();
  }, { signal });
}
