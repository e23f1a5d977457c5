// Small pieces that several screens use.
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { baseName, folderOf, moment, nameOf } from "./format.js";
import { html, Store, typed } from "./ui.js";

/** @typedef {{label: string, run: () => unknown}} Action */

const LONG_TITLE = 36;

/** One sentence at the foot of the page, which stays until it is closed. */
export const message = new Store({ text: "", action: /** @type {Action | null} */ (null) });

/** @param {string} text @param {Action | null} action */
export const say = (text, action = null) => message.set({ text, action });

/** @param {{text?: string}} props */
export const Loading = ({ text = "Loading" }) => html`<p class="loading">${text}…</p>`;

/** @param {{kind: string, title?: string, children: Children}} props */
export const Badge = ({ kind, title, children }) => html`<span class="badge ${kind}" title=${title}>${children}</span>`;

/** @param {{colour?: string}} props */
export const Key = ({ colour }) => html`<i class="key" style=${{ background: colour ?? "none" }} />`;

/** @param {{value: string, label: string, kind?: string}} props */
export const Tile = ({ value, label, kind }) => html`<div class=${kind}><b>${value}</b>${label}</div>`;

/** @param {{lines: string[]}} props */
export const Bullets = ({ lines }) => lines.length > 0 && html`<ul>${lines.map((line) => html`<li>${line}</li>`)}</ul>`;

/** @param {{title: string, text: string, children?: Children}} props */
export const Empty = ({ title, text, children }) =>
  html`<div class="empty"><h2>${title}</h2><p>${text}</p><div class="actions">${children}</div></div>`;

/** What stands in for an answer that has not come. @param {{error: string, children?: Children}} props */
export const Awaited = ({ error, children }) =>
  error ? html`<${Empty} title="This cannot be shown" text=${error}>${children}<//>` : html`<${Loading} />`;

/** @param {{label: string, hint?: string, children: Children}} props */
export const Field = ({ label, hint, children }) =>
  html`<label class="field"><span>${label}</span>${children}${hint && html`<small>${hint}</small>`}</label>`;

/** @param {{title: string, text: string, children?: Children}} props */
export const Heading = ({ title, text, children }) => html`
  <header class="top">
    <div><h1 class=${title.length > LONG_TITLE && "long"}>${title}</h1><p class="soft">${text}</p></div>
    <div class="actions">${children}</div>
  </header>`;

/** @param {{name: string}} props */
export const SampleName = ({ name }) => html`<h1 class=${name.length > LONG_TITLE && "long"}>${name}</h1>`;

/** A population's cell in a table of the tree. @param {{path: Path, colour?: string, children?: Children}} props */
export const Node = ({ path, colour, children }) => html`
  <th class="node grows" style=${{ "--depth": Math.max(path.length - 1, 0) }} title=${path.join("/")}>
    ${colour && html`<${Key} colour=${colour} />`}${children ?? nameOf(path)}
  </th>`;

/** @param {Path} path */
export const indented = (path) => "\u2002".repeat(Math.max(path.length - 1, 0)) + nameOf(path);

/**
 * `options` are `[value, label]`. It hands the keys back afterwards, so that shortcuts work on.
 * @param {{options: [string, string][], value: string, onChoose: (value: string) => void, label?: string}} props
 */
export function Choice({ options, value, onChoose, label }) {
  const pointed = useRef(false);
  /** @param {Event} event */
  const choose = (event) => {
    onChoose(typed(event));
    if (pointed.current) /** @type {HTMLElement} */ (event.currentTarget).blur();
  };
  /** @param {Event} event */
  const use = (event) => {
    pointed.current = event.type === "pointerdown";
  };
  return html`
    <select value=${value} aria-label=${label} onChange=${choose} onPointerDown=${use} onKeyDown=${use}>
      ${options.map(([each, text]) => html`<option value=${each}>${text}</option>`)}
    </select>`;
}

/** @param {{value: string, onType: (text: string) => void, label?: string, hint?: string}} props */
export const TextBox = ({ value, onType, label, hint }) => html`
  <input type="text" spellcheck=${false} value=${value} aria-label=${label} placeholder=${hint}
    onInput=${(/** @type {Event} */ event) => onType(typed(event))} />`;

/**
 * A text box that reports when the user has finished typing.
 * @param {{value: string, onEnter: (text: string) => void, label: string, hint?: string}} props
 */
export function EntryBox({ value, onEnter, label, hint }) {
  const [text, setText] = useState(value);
  useLayoutEffect(() => setText(value), [value]);
  return html`
    <input type="text" spellcheck=${false} value=${text} aria-label=${label} placeholder=${hint}
      onInput=${(/** @type {Event} */ event) => setText(typed(event))}
      onChange=${(/** @type {Event} */ event) => onEnter(typed(event).trim())} />`;
}

/** @param {{checked: boolean, onTick: (checked: boolean) => void, label?: string, disabled?: boolean}} props */
export const Tick = ({ checked, onTick, label, disabled }) =>
  html`<input type="checkbox" checked=${checked} aria-label=${label} disabled=${disabled}
    onChange=${() => onTick(!checked)} />`;

/** @param {{tabs: [string, string][], chosen: string, onChoose: (name: string) => void}} props */
export const Tabs = ({ tabs, chosen, onChoose }) => html`
  <div class="tabs" role="tablist">
    ${tabs.map(
      ([name, title]) =>
        html`<button role="tab" aria-selected=${name === chosen} onClick=${() => onChoose(name)}>${title}</button>`,
    )}
  </div>`;

/**
 * A workspace, a model or a result folder in a list.
 * @param {{path: string, time?: number, href?: string, detail?: string, target?: string}} props
 */
export const FileLink = ({ path, time, href, detail, target }) => html`
  <a class="file" href=${href} title=${path} target=${target}>
    <b>${baseName(path)}</b>
    <small>${[detail, folderOf(path), time && moment(time)].filter(Boolean).join(" · ")}</small>
  </a>`;

/** @param {{title: string, otherwise: string, links: Children[]}} props */
export const ListCard = ({ title, links, otherwise }) => html`
  <section class="card list">
    <h2>${title}</h2>
    ${links.length ? html`<div>${links}</div>` : html`<p class="soft">${otherwise}</p>`}
  </section>`;

/** Text to take elsewhere, such as the command that does the same. @param {{text: string, label?: string}} props */
export function Copyable({ text, label = "Equivalent command" }) {
  const [copied, setCopied] = useState("");
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(text));
  return html`
    <div class="command">
      <span>${label}</span>
      <button type="button" onClick=${copy}>${copied === text ? "Copied" : "Copy"}</button>
      <code>${text.split(" ").map((word, at) => [at > 0 && " ", html`<span>${word}</span>`])}</code>
    </div>`;
}

/** Enter submits it. @param {{title: string, onClose: () => void, onSubmit?: () => void, children: Children}} props */
export function Dialog({ title, onClose, onSubmit, children }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => element.current?.showModal(), []);
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    onSubmit?.();
  };
  return html`
    <dialog ref=${element} aria-label=${title} onClose=${onClose}>
      <h2>${title}</h2>
      <form class="form" onSubmit=${submit}>${children}</form>
    </dialog>`;
}

/** @param {{onClose: () => void, label?: string, disabled?: boolean}} props */
export const DialogButtons = ({ onClose, label, disabled }) => html`
  <div class="actions closing">
    <button type="button" onClick=${onClose}>${label ? "Cancel" : "Close"}</button>
    ${label && html`<button class="primary" disabled=${disabled}>${label}</button>`}
  </div>`;
