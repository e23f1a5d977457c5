// A result folder's sample sheet, as a table to type or paste into.
import { PickButton } from "../parts/picker.js";
import { html, typed } from "../parts/ui.js";
import { TextBox, Tick } from "../parts/widgets.js";
import { useState } from "../vendor/hooks.js";

/** @typedef {{columns: string[], samples: {name: string, cells: string[]}[]}} Sheet */
/** @typedef {{column?: string, cells?: Record<string, string>, file?: string}} SheetEdit */

/** @param {{sheet: Sheet, excluded: string[], onExclude: (names: string[]) => void, onEdit: (edit: SheetEdit) => void}} props */
export function SheetTable({ sheet: { columns, samples }, excluded, onExclude, onEdit }) {
  const [added, setAdded] = useState("");
  /** @param {Event} event */
  function add(event) {
    event.preventDefault();
    onEdit({ column: added });
    setAdded("");
  }
  /** Several lines, as copied from a spreadsheet, fill down and across. @param {ClipboardEvent} event @param {number} row @param {number} at */
  function paste(event, row, at) {
    const text = event.clipboardData?.getData("text").replace(/\r?\n$/, "") ?? "";
    if (!/[\t\n]/.test(text)) return;
    event.preventDefault();
    const lines = text.split(/\r?\n/).map((line) => line.split("\t"));
    const names = samples.slice(row, row + lines.length).map(({ name }) => name);
    for (const [step, column] of columns.slice(at, at + lines[0].length).entries())
      onEdit({ column, cells: Object.fromEntries(names.map((name, line) => [name, lines[line][step] ?? ""])) });
  }
  /** @param {Sheet["samples"][0]} sample @param {number} row */
  function line({ name, cells }, row) {
    const tick = (/** @type {boolean} */ on) =>
      onExclude(on ? excluded.filter((each) => each !== name) : [...excluded, name]);
    return html`
      <tr key=${name}>
        <th title=${name}><label><${Tick} label=${`Include ${name}`} checked=${!excluded.includes(name)} onTick=${tick} />${name}</label></th>
        ${cells.map(
          (cell, at) => html`<td key=${columns[at]}><${Cell} value=${cell} label=${`${columns[at]} of ${name}`}
            onEnter=${(/** @type {string} */ text) => onEdit({ column: columns[at], cells: { [name]: text } })}
            onPaste=${(/** @type {ClipboardEvent} */ event) => paste(event, row, at)} /></td>`,
        )}
      </tr>`;
  }
  return html`
    <form class="actions" onSubmit=${add}>
      <${PickButton} title="Choose a sample sheet" endings=${[".csv", ".tsv", ".xlsx"]}
        onPick=${(/** @type {string[]} */ [file]) => onEdit({ file })}>Load a sheet…<//>
      <${TextBox} label="New column" hint="New column, such as group" value=${added} onType=${setAdded} />
      <button disabled=${!added.trim()}>Add</button>
    </form>
    <div class="comparing-scroll">
      <table class="compact sheet">
        <thead><tr><th>Sample</th>${columns.map((column) => html`<th>${column}</th>`)}</tr></thead>
        <tbody>${samples.map(line)}</tbody>
      </table>
    </div>
    <p class="note">Type, or paste from a spreadsheet. Changes are saved for comparisons only: your own sheet stays as it is.</p>`;
}

/**
 * What is being typed stays, whatever answers arrive for other cells. Enter moves down.
 * @param {{value: string, label: string, onEnter: (text: string) => void, onPaste: (event: ClipboardEvent) => void}} props
 */
function Cell({ value, label, onEnter, onPaste }) {
  const [draft, setDraft] = useState({ over: value, text: value });
  if (draft.over !== value) setDraft({ over: value, text: value });
  /** @param {KeyboardEvent} event */
  function down(event) {
    if (event.key !== "Enter") return;
    const cell = /** @type {HTMLElement} */ (event.currentTarget).closest("td");
    cell?.parentElement?.nextElementSibling?.children[cell.cellIndex].querySelector("input")?.select();
  }
  return html`<input type="text" spellcheck=${false} aria-label=${label} value=${draft.text}
    onInput=${(/** @type {Event} */ event) => setDraft({ over: value, text: typed(event) })}
    onChange=${(/** @type {Event} */ event) => onEnter(typed(event))} onPaste=${onPaste} onKeyDown=${down} />`;
}
