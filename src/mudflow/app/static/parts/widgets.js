// Small pieces that several screens use.
import { fill, h } from "./dom.js";
import { baseName, folderOf, moment } from "./format.js";
import { here, note } from "./route.js";

export const loading = (text = "Loading") => h("p.loading", `${text}…`);
export const badge = (kind, text) => h("span.badge", { class: kind }, text);
export const key = (colour) => h("i.key", { style: { background: colour ?? "none" } });
export const tile = (value, label, kind) => h("", { class: kind }, h("b", value), label);
export const bullets = (lines) => lines.length > 0 && h("ul", lines.map((line) => h("li", line)));
export const empty = (title, text, ...actions) => h(".empty", h("h2", title), h("p", text), h(".actions", actions));
export const indented = (path) => ({ style: { "--depth": path.length - 1 }, title: path.join("/") });
export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export const heading = (title, text, ...actions) =>
  h("header.top", h("", h("h1", title), h("p.soft", text)), h(".actions", actions));

export function button(text, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, text);
}

/** `options` are `[value, label]`. */
export function choice(options, value, onchange, attributes = {}) {
  const select = h("select", attributes, options.map(([value, label]) => h("option", { value }, label)));
  select.value = value ?? "";
  if (select.selectedIndex < 0) select.selectedIndex = 0;
  select.addEventListener("change", () => onchange(select.value));
  return select;
}

/** A text box whose contents are kept in the address, under `name`. */
export function remembered(name, fallback, oninput, attributes = {}) {
  const input = h("input", { type: "text", value: here()[name] ?? fallback, spellcheck: "false", ...attributes });
  input.addEventListener("input", () => (note({ [name]: input.value }), oninput?.()));
  return input;
}

export const treeOption = ({ path }, at) => [at, "\u2002".repeat(path.length - 1) + path.at(-1)];

/** A workspace, a model or a result folder in a list. */
export function fileLink({ path, time }, href, detail, attributes = {}) {
  const where = folderOf(path).slice(here().in ? here().in.length + 1 : 0);
  return h("a.file", { href, title: path, ...attributes },
    h("b", baseName(path)), h("small", [detail, where, time && moment(time)].filter(Boolean).join(" · ")));
}

/** The same thing done without the app, to copy. */
export function command(text, label = "Equivalent command") {
  const copy = button("Copy", async () => {
    await navigator.clipboard.writeText(text);
    copy.textContent = "Copied";
  });
  return h(".command", h("span", label), copy, h("code", text.split(" ").map((word, at) => [at > 0 && " ", h("span", word)])));
}

/** A sentence that stays at the foot of the page until it is closed. */
export function say(text) {
  fill(document.getElementById("message"), text && h("", h("span", text), button("Close", () => say(""))));
}

export function dialog(title, ...contents) {
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, h("h2", title), contents);
  document.body.append(element);
  element.showModal();
  return element;
}
