// What a result folder has to hand on.
import { fileAddress } from "./api.js";
import { moment } from "./format.js";
import { useFiles } from "./shell.js";
import { html } from "./ui.js";
import { Copyable } from "./widgets.js";

/** @param {{folder: string}} props */
export function Files({ folder }) {
  const { data, error } = useFiles("files", { path: folder });
  if (!data) return html`<p class="soft">${error}</p>`;
  /** @param {{name: string, time: number, archive: boolean, outdated: boolean}} file */
  const row = ({ name, time, archive, outdated }) => html`
    <a class="file" href=${fileAddress(`${folder}/${name}`)} download>
      <b>${name}${archive && ".zip"}</b>
      ${outdated ? html`<small class="outdated">Older than your last review. Export again.</small>` : html`<small>${moment(time)}</small>`}
    </a>`;
  return html`
    <div class="files">${data.files.map(row)}</div>
    <${Copyable} label="Open workspaces from this folder, where they find their files" text=${data.location} />`;
}
