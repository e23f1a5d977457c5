// The form that `gate` and `discover` share: a model, samples, and where the results go.
import { h } from "./dom.js";
import { counted, joined, stem } from "./format.js";
import { launcher } from "./job.js";
import { pathChoice } from "./picker.js";
import { go, here, note } from "./route.js";
import { field, remembered } from "./widgets.js";

const EVENT_FILES = [".fcs", ".lmd", ".wsp", ".csv", ".tsv", ".parquet", ".h5ad"];
const MATRICES = [["", "As in training"], ["acquisition", "Each file's own matrix"], ["training", "The lab's edited matrix"], ["none", "None"]];

export const newest = (files) => files.toSorted((a, b) => b.time - a.time)[0]?.path;

export function applyForm(kind, found, label, ending) {
  const state = here(), model = state.model ?? newest(found.models) ?? "";
  const folders = found.folders.toSorted((a, b) => a.gated - b.gated);
  const refresh = () => launch.refresh(), start = state.in ?? "";
  const chooser = (name, options, title, more) =>
    pathChoice(options, state[name], (value) => (note({ [name]: value }), refresh()), { title, start, ...more });
  const input = chooser("input", folders.map(({ path, files }) => [path, `${path === "." ? found.root : path} (${counted(files, "FCS file")})`]),
    "Choose a folder of samples, or one file", { folders: true, endings: EVENT_FILES });
  const sheet = chooser("sheet", [["", "None"]], "Choose a sample sheet", { endings: [".csv", ".tsv", ".xlsx"] });
  const assay = chooser("assay", [["", "None"], ["lst", "Lymphoid Screening Tube"]], "Choose an assay file", { endings: [".toml"] });
  const matrix = chooser("matrix", MATRICES, "Choose a file that holds a matrix", { endings: [".csv", ".fcs", ".wsp"] });
  const channels = remembered("channels", "", refresh, { placeholder: "FITC-A=BB515-A" });
  const output = remembered(`${kind}Name`, joined(state.in, `${stem(model) || "new"}-${ending}`), refresh);
  const models = pathChoice(found.models.map(({ path }) => [path, path]), model, (model) => go(kind, { model }),
    { title: "Choose a model", start, endings: [".mudflow"] });
  const report = h("input", { type: "checkbox", checked: !state.plain, onchange: () => (note({ plain: report.checked ? "" : "1" }), refresh()) });
  const task = () => ({
    kind, model, input: input.value, output: output.value.trim(), samples: sheet.value,
    compensation: matrix.value, channel_map: channels.value.trim(), assay: assay.value, report: report.checked,
  });
  const launch = launcher(label, task, () => (model ? !input.value && "Choose the samples." : "Train a model first, or choose one."));
  return h(".card.form",
    field("Model", models),
    field("Samples", input, "A folder, one file, or a workspace."),
    h(".pair",
      field("Sample sheet", sheet, "Its columns join every table."),
      kind === "gate" && field("Assay", assay, "Adds ratios, ranges and counts.")),
    field("Results folder", output, kind === "gate" && "Gating into it again adds samples, and keeps corrections and approvals."),
    h("details", { open: Boolean(state.matrix || state.channels || state.plain) }, h("summary", "More options"),
      h(".pair", field("Compensation", matrix), field("Renamed channels", channels, "The model's name, then the file's.")),
      h("label.option", report, "Write a report too")),
    launch.element);
}
