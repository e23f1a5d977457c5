// Handing results on: to FlowJo, to Excel, as a report, or back to the model.
import { hasResult, isApproved } from "../editor/session.js";
import { reportAddress } from "../parts/api.js";
import { Files } from "../parts/files.js";
import { baseName, counted, nextModelName, whole } from "../parts/format.js";
import { Launcher } from "../parts/job.js";
import { note, useAddress } from "../parts/route.js";
import { Shell, useFiles, useSession, WithResults } from "../parts/shell.js";
import { html, remembered, useStore } from "../parts/ui.js";
import { Awaited, Choice, Field, Heading, TextBox, Tick, Tile } from "../parts/widgets.js";
import { useState } from "../vendor/hooks.js";

const KINDS = [
  ["flowjo-polygons", "FlowJo workspace", "Each sample's own gates, which you can go on editing."],
  ["xlsx", "Excel workbook", "Counts, percentages and medians."],
  ["gatingml", "Gating-ML files", "The gates, in the standard that other programs read."],
  ["flowjo", "FlowJo workspace of labels", "The exact events, in labelled copies of the FCS files."],
  ["flowjo-csv", "The same, without FCS copies", "The labels go in a CSV file per sample."],
  ["fcs", "FCS files with label channels", "For any other program."],
  ["csv", "CSV files of labels", "To drop onto samples in an open workspace."],
  ["h5ad", "AnnData files", "For Scanpy or pytometry."],
];
const OFFERED_FIRST = 3;

const formats = remembered("formats", { kinds: KINDS.slice(0, 2).map(([kind]) => kind) });

export const ExportScreen = () => html`<${WithResults} Screen=${Export} />`;

/** @param {{folder: string}} props */
function Export({ folder }) {
  const { overview, error } = useSession(folder).state;
  /** @type {Catalogue | null} */
  const found = useFiles("catalogue", { path: useAddress().in ?? "" }).data;
  const gated = found?.results.filter((each) => each.command === "gate").map(({ path }) => path) ?? [];
  const folders = [...new Set([folder, ...gated])];
  return html`
    <${Shell}>
      <${Heading} title="Export ${baseName(folder)}" text="Exports and the report include your edits and approvals.">
        ${
          folders.length > 1 &&
          html`<${Choice} label="Results to export" value=${folder} options=${folders.map((path) => [path, path])}
            onChoose=${(/** @type {string} */ results) => note({ results })} />`
        }
        <a class="button" href=${reportAddress(folder)} target="_blank">Open the report</a>
      <//>
      ${overview && found ? html`<${Cards} folder=${folder} samples=${overview.samples.filter(hasResult)} models=${found.models} />` : html`<${Awaited} error=${error} />`}
    <//>`;
}

/** @param {{folder: string, samples: Entry[], models: Listed[]}} props */
function Cards({ folder, samples, models }) {
  const { kinds } = useStore(formats);
  const [typedName, setName] = useState(/** @type {string | null} */ (null));
  const output = typedName ?? nextModelName(folder, models);
  const reviewed = samples.filter((each) => each.edits || isApproved(each)).length;
  const waiting = samples.filter((each) => each.verdict === "review" && !isApproved(each)).length;
  const options = KINDS.map(([kind, title, text]) => {
    const tick = (/** @type {boolean} */ on) =>
      formats.set({ kinds: on ? [...kinds, kind] : kinds.filter((each) => each !== kind) });
    return html`<label class="option"><${Tick} checked=${kinds.includes(kind)} onTick=${tick} /><span><b>${title}</b><small>${text}</small></span></label>`;
  });
  return html`
    <div class="tiles">
      <${Tile} value=${whole(samples.length)} label="samples" />
      <${Tile} value=${whole(samples.filter(isApproved).length)} label="approved" kind="pass" />
      <${Tile} value=${whole(samples.filter((each) => each.edits).length)} label="edited" />
      <${Tile} value=${whole(waiting)} label="flagged and not approved" kind=${waiting > 0 && "review"} />
    </div>
    <div class="columns three exports">
      <section class="card form">
        <h2>Formats</h2>
        ${options.slice(0, OFFERED_FIRST)}
        <details open=${KINDS.slice(OFFERED_FIRST).some(([kind]) => kinds.includes(kind)) || undefined}>
          <summary>More formats</summary>${options.slice(OFFERED_FIRST)}
        </details>
        <${Launcher} label="Export" task=${{ kind: "export", results: folder, kinds }} />
      </section>
      <section class="card list"><h2>Download</h2><${Files} folder=${folder} /></section>
      <section class="card form">
        <h2>Teach the model</h2>
        ${
          reviewed
            ? html`
              <p>A new model learns from the ${counted(reviewed, "sample")} that you have edited or approved. The present one is kept.</p>
              <${Field} label="Save the model as"><${TextBox} value=${output} onType=${setName} /><//>
              <${Launcher} label="Retrain" task=${{ kind: "retrain", results: folder, output: output.trim() }} />`
            : html`<p class="soft">Once you have edited or approved a sample, a new model can learn from it.</p>`
        }
      </section>
    </div>`;
}
