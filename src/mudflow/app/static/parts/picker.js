// Choosing folders and files under the app's folder.
import { useState } from "../vendor/hooks.js";
import { useAnswer } from "./api.js";
import { counted, folderOf, joined } from "./format.js";
import { here } from "./route.js";
import { html } from "./ui.js";
import { Choice, Dialog, DialogButtons, Tick } from "./widgets.js";

const MOST_LISTED = 2000;
const OTHER = "\0";

/** Files are offered if they have one of the `endings`. @typedef {{title: string, start?: string, folders?: boolean, endings?: string[], several?: boolean}} Wanted */

/** @param {Wanted & {onPick: (paths: string[]) => void, onClose: () => void}} props */
export function Picker({ title, start = here().in ?? "", folders, endings = [], several, onPick, onClose }) {
  const [folder, setFolder] = useState(start);
  const [ticked, setTicked] = useState(/** @type {string[]} */ ([]));
  const { data, asked, error } = useAnswer("listing", { path: folder });
  const shown = asked?.path ?? folder;
  const parts = joined(shown).split("/").filter(Boolean);
  /** @type {string[]} */
  const files =
    data?.files.filter((/** @type {string} */ name) => endings.some((end) => name.toLowerCase().endsWith(end))) ?? [];
  /** @param {string[]} paths */
  const finish = (paths) => {
    onPick(paths);
    onClose();
  };
  /** @param {string} name @param {boolean} isFolder */
  function row(name, isFolder) {
    const path = joined(shown, name);
    const tick = (/** @type {boolean} */ on) =>
      setTicked(on ? [...ticked, path] : ticked.filter((each) => each !== path));
    const use = () => (isFolder ? setFolder(path) : several ? tick(!ticked.includes(path)) : finish([path]));
    return html`
      <div key=${path}>
        ${several && (folders || !isFolder) && html`<${Tick} label=${name} checked=${ticked.includes(path)} onTick=${tick} />`}
        <button type="button" class=${isFolder && "folder"} onClick=${use}>${name}</button>
      </div>`;
  }
  const rows = [
    ...(data?.folders ?? []).map((/** @type {string} */ name) => row(name, true)),
    ...files.slice(0, MOST_LISTED).map((name) => row(name, false)),
  ];
  const label = ticked.length ? `Choose ${counted(ticked.length, "item")}` : folders && "Choose this folder";
  return html`
    <${Dialog} title=${title} onClose=${onClose} onSubmit=${() => finish(ticked.length ? ticked : [shown || "."])}>
      <div class="trail">
        ${["Top folder", ...parts].map((name, at) => html`<button type="button" onClick=${() => setFolder(parts.slice(0, at).join("/"))}>${name}</button>`)}
      </div>
      <div class="entries">${rows.length ? rows : html`<p class="soft">${error || (data && "There is nothing more to choose in here.")}</p>`}</div>
      <${DialogButtons} label=${label} onClose=${onClose} />
    <//>`;
}

/** @param {Wanted & {onPick: (paths: string[]) => void, children: Children}} props */
export function PickButton({ children, ...wanted }) {
  const [open, setOpen] = useState(false);
  return html`
    <button type="button" onClick=${() => setOpen(true)}>${children}</button>
    ${open && html`<${Picker} ...${wanted} onClose=${() => setOpen(false)} />`}`;
}

/** @param {{value: string, usual?: string, onChoose: (path: string) => void}} props */
export const PanelField = ({ usual = "None", ...rest }) => html`
  <${PathField} label="Panel file" hint="Names markers, and sets roles and scales." title="Choose a panel file"
    endings=${[".csv", ".tsv", ".xlsx"]} options=${[["", usual]]} ...${rest} />`;

/**
 * A list of likely choices, whose last entry opens the chooser.
 * @param {Wanted & {label: string, hint?: string, options: [string, string][], value: string, onChoose: (...paths: string[]) => void}} props
 */
export function PathField({ label, hint, options, value, onChoose, ...wanted }) {
  const [open, setOpen] = useState(false);
  const own = options.some(([each]) => each === value) ? [] : [[value, value || "None found"]];
  return html`
    <div class="field">
      <span>${label}</span>
      <${Choice} label=${label} options=${[...own, ...options, [OTHER, "Choose…"]]} value=${value}
        onChoose=${(/** @type {string} */ chosen) => (chosen === OTHER ? setOpen(true) : onChoose(chosen))} />
      ${hint && html`<small>${hint}</small>`}
      ${
        open &&
        html`<${Picker} ...${wanted} start=${folderOf(value) || undefined} onClose=${() => setOpen(false)}
          onPick=${(/** @type {string[]} */ paths) => onChoose(...paths)} />`
      }
    </div>`;
}
