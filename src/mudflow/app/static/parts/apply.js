// The form that `gate` and `discover` share: a model, samples, and where the results go.
import { useMemo } from "../vendor/hooks.js";
import { fileAddress } from "./api.js";
import { counted, folderOf, joined, newestFirst, stem, unusedName } from "./format.js";
import { Launcher, suggestions } from "./job.js";
import { PanelField, PathField } from "./picker.js";
import { address, note, useAddress } from "./route.js";
import { html, remembered, useStore } from "./ui.js";
import { Field, FileLink, TextBox, Tick } from "./widgets.js";

/**
 * @typedef {{inputs: string[], output: string, samples: string, assay: string, compensation: string,
 *   channel_map: string, panel: string, report: boolean, export: string[]}} Choices
 */

const EVENT_FILES = [".fcs", ".lmd", ".wsp", ".csv", ".tsv", ".parquet", ".h5ad"];
const MATRICES = [
  ["auto", "As in training"],
  ["acquisition", "Each file's own matrix"],
  ["training", "The lab's edited matrix"],
  ["none", "None"],
];
const SEVERAL = "\0several";
/** @type {Record<string, string>} */
const COMMANDS = {
  gate: "Gating",
  discover: "Discovery",
  cluster: "Clustering",
  evaluate: "Evaluation",
  compare: "Comparison",
};

/** @param {ListedResults} results */
export function resultLink({ path, time, command, samples, report }) {
  const what = (COMMANDS[command] ?? command) + (samples ? ` of ${counted(samples, "sample")}` : "");
  const clusters = address("discover", { found: path });
  const own = { gate: address("review", { results: path }), discover: clusters, cluster: clusters }[command];
  const detail = own ? what : `${what}, ${report ? "opens its report" : "without a report"}`;
  const href = own ?? (report ? fileAddress(`${path}/report.html`) : undefined);
  return html`<${FileLink} path=${path} time=${time} href=${href} detail=${detail} target=${own ? null : "_blank"} />`;
}

/** @param {{kind: "gate" | "discover", label: string, found: Catalogue}} props */
export function ApplyForm({ kind, label, found }) {
  const place = useAddress();
  const model = place.model ?? newestFirst(found.models)[0]?.path ?? "";
  const typed = useMemo(
    () => remembered(`${kind} ${found.root} ${model}`, /** @type {Partial<Choices>} */ ({})),
    [kind, model],
  );
  const home = model ? folderOf(model) : (place.in ?? "");
  /** Those beside the model come first, and of those the ones that nobody has gated. @param {Catalogue["folders"][0]} each */
  const rank = ({ path, gated }) => 2 * Number(!`${path}/`.startsWith(home && `${home}/`)) + Number(gated);
  const folders = found.folders.toSorted((a, b) => rank(a) - rank(b));
  const name = joined(home, stem(model).replace(/-\d+$/, "") || "new");
  const { output: earlier, ...suggested } = suggestions.state[model] ?? {};
  const gating = kind === "gate";
  /** @type {Choices} */
  const choices = {
    inputs: folders.slice(0, 1).map(({ path }) => path),
    output: gating ? (earlier ?? `${name}-results`) : unusedName(`${name}-findings`, "", found.results),
    ...{ samples: "", assay: "", compensation: "", channel_map: "", panel: "", report: true, export: [] },
    ...((gating || suggested.inputs?.length) && suggested),
    ...Object.fromEntries(Object.entries(useStore(typed)).filter(([, value]) => value !== undefined)),
  };
  const { inputs } = choices;
  const existing = gating && found.results.some((each) => each.path === choices.output.trim());
  /** An empty choice leaves what the folder remembers. @param {string} usual */
  const unset = (usual) => ["", existing ? "As in the results folder" : usual];
  /** @param {keyof Choices} option */
  const setter = (option) => (/** @type {unknown} */ value) => typed.set({ [option]: value });
  const sources = [
    ...(inputs.length > 1 ? [[SEVERAL, inputs.join(", ")]] : []),
    ...(existing ? [["", "Those in the results folder"]] : []),
    ...folders.map(({ path, files }) => [path, `${path === "." ? found.root : path} (${counted(files, "FCS file")})`]),
  ];
  const unready = model ? !inputs.length && !existing && "Choose the samples." : "Train a model first, or choose one.";
  const task = { ...choices, kind, model, output: choices.output.trim() };
  return html`
    <div class="card form">
      <div class="pair">
        <${PathField} label="Model" title="Choose a model" endings=${[".mudflow"]} value=${model}
          options=${found.models.map(({ path }) => [path, path])} onChoose=${(/** @type {string} */ path) => note({ model: path })} />
        <${PathField} label="Samples" title="Choose folders, files or a workspace" folders several endings=${EVENT_FILES}
          options=${sources} value=${inputs.length > 1 ? SEVERAL : (inputs[0] ?? "")}
          onChoose=${(/** @type {string[]} */ ...paths) => paths[0] === SEVERAL || typed.set({ inputs: paths.filter(Boolean) })} />
      </div>
      <div class="pair">
        <${PathField} label="Sample sheet" hint="Its columns join every table." title="Choose a sample sheet"
          endings=${[".csv", ".tsv", ".xlsx"]} options=${[unset("None"), ...(existing ? [["none", "None"]] : [])]}
          value=${choices.samples} onChoose=${setter("samples")} />
        ${
          gating &&
          html`<${PathField} label="Assay" hint="Adds ratios, ranges and counts." title="Choose an assay file" endings=${[".toml"]}
            options=${[unset("None"), ...(existing ? [["none", "None"]] : []), ["lst", "Lymphoid Screening Tube"]]}
            value=${choices.assay} onChoose=${setter("assay")} />`
        }
      </div>
      <${Field} label="Results folder" hint=${gating && "Gating into it again adds samples, and keeps edits and approvals."}>
        <${TextBox} label="Results folder" value=${choices.output} onType=${setter("output")} />
      <//>
      <details open=${choices.compensation || choices.channel_map || choices.panel || !choices.report || undefined}>
        <summary>More options</summary>
        <div class="pair">
          <${PathField} label="Compensation" title="Choose a file that holds a matrix" endings=${[".csv", ".fcs", ".wsp"]}
            options=${[unset("As in training"), ...MATRICES.slice(existing ? 0 : 1)]} value=${choices.compensation} onChoose=${setter("compensation")} />
          <${Field} label="Renamed channels" hint="The model's name, then the file's.">
            <${TextBox} hint="FITC-A=BB515-A" value=${choices.channel_map} onType=${setter("channel_map")} />
          <//>
          <${PanelField} usual=${unset("None")[1]} value=${choices.panel} onChoose=${setter("panel")} />
        </div>
        <label class="option"><${Tick} checked=${choices.report} onTick=${setter("report")} />Write a report too</label>
      </details>
      ${
        !gating &&
        html`<label class="option">
          <${Tick} checked=${choices.export.length > 0} onTick=${(/** @type {boolean} */ on) => typed.set({ export: on ? ["flowjo", "xlsx"] : [] })} />
          Export the clusters for FlowJo and Excel
        </label>`
      }
      <${Launcher} label=${label} task=${task} unready=${unready} onStart=${() => gating || typed.set({ output: undefined })} />
    </div>`;
}
