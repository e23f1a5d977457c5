// Handing results on: to FlowJo, to Excel, as a report, or back to the model.
import { call, fileAddress } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { baseName, counted, moment, nextModelName, whole } from "../parts/format.js";
import { launcher } from "../parts/job.js";
import { chosenResults, reportAddress } from "../parts/results.js";
import { here, note } from "../parts/route.js";
import { field, heading, remembered, tile } from "../parts/widgets.js";
import { isApproved } from "../review/queue.js";

const KINDS = [
  ["flowjo", "FlowJo workspace", "The exact populations, with labelled copies of the FCS files."],
  ["xlsx", "Excel workbook", "Counts, percentages and medians."],
  ["flowjo-polygons", "FlowJo workspace of gates", "Each sample's own gates, adjustable by hand."],
  ["gatingml", "Gating-ML files", "Each sample's own gates, in the standard that other programs read."],
  ["flowjo-csv", "FlowJo workspace, no FCS copies", "The labels go in a CSV file per sample."],
  ["fcs", "FCS files with label channels", "For any other program."],
  ["csv", "CSV files of labels", "To drop onto samples in an open workspace."],
  ["h5ad", "AnnData files", "For Scanpy or pytometry."],
];

export async function exportScreen(page) {
  const { path, found } = await chosenResults(page);
  if (!path) return;
  const [{ samples }, files] = await Promise.all([call("queue", { path }), call("files", { path })]);
  const gated = samples.filter((each) => each.verdict !== "failed"), corrected = gated.filter((each) => each.edits).length;
  const waiting = gated.filter((each) => each.verdict === "review" && !isApproved(each)).length;
  const ticked = (here().kinds ?? "flowjo,xlsx").split(",");
  const boxes = KINDS.map(([value]) => h("input", { type: "checkbox", value, checked: ticked.includes(value), onchange() {
    note({ kinds: kinds().join(",") || "none" });
    exporting.refresh();
  } }));
  const kinds = () => boxes.filter((box) => box.checked).map((box) => box.value);
  const exporting = launcher("Export", () => ({ kind: "export", results: path, kinds: kinds() }));
  const options = KINDS.map(([, title, text], at) => h("label.option", boxes[at], h("span", h("b", title), h("small", text))));
  const name = remembered("retrainName", nextModelName(path, found.models), () => retraining.refresh());
  const retraining = launcher("Retrain with corrections", () => ({ kind: "retrain", results: path, output: name.value.trim() }));
  fill(page.main,
    heading(`Export ${baseName(path)}`, "Exports and the report include your corrections and approvals.",
      h("a.button", { href: reportAddress(path), target: "_blank" }, "Open the report")),
    h(".tiles", tile(whole(gated.length), "samples"), tile(whole(gated.filter(isApproved).length), "approved", "pass"),
      tile(whole(corrected), "corrected"), tile(whole(waiting), "flagged and not approved", waiting > 0 && "review")),
    h(".columns.three.exports",
      h("section.card.form", h("h2", "Formats"), options.slice(0, 3),
        h("details", { open: boxes.slice(3).some((box) => box.checked) }, h("summary", "More formats"), options.slice(3)), exporting.element),
      h("section.card.list", h("h2", "Files"), h("", files.map((file) => fileRow(path, file))), h("p.note", `The folder is ${path}.`)),
      h("section.card.form", h("h2", "Teach the model"),
        corrected
          ? [h("p", `A new model learns from your corrections to ${counted(corrected, "sample")}. The present one is kept.`), field("Save the model as", name), retraining.element]
          : h("p.soft", "Once you have corrected a sample, a new model can learn from it."))));
}

function fileRow(folder, { name, time, download, outdated }) {
  const when = outdated ? h("small.outdated", "Older than your last review. Export again.") : h("small", `${moment(time)} · ${download ? "click to download" : "open it from the folder"}`);
  return h("a.file", { href: download && fileAddress(`${folder}/${name}`) }, h("b", name), when);
}
