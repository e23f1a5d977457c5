// Populations that nobody gated: finding them, reading them, and naming them for the model.
import { call } from "../parts/api.js";
import { applyForm } from "../parts/apply.js";
import { fill, h } from "../parts/dom.js";
import { baseName, counted, nextModelName, percent } from "../parts/format.js";
import { launcher } from "../parts/job.js";
import { listCard, reportAddress, resultLink } from "../parts/results.js";
import { address, here, note } from "../parts/route.js";
import { badge, button, dialog, field, heading, key, loading, remembered } from "../parts/widgets.js";
import { linkedPlots } from "../discover/linked.js";

const IN_TRAINING = { no: "Absent from the training samples.", "far fewer": "Far rarer in the training samples.", yes: "Present in the training samples, but not gated." };

export async function discoverScreen({ main, signal }) {
  const found = await call("catalogue", { path: here().in ?? "" }), path = here().found;
  if (!path) {
    const earlier = found.results.filter((each) => each.command === "discover").map(resultLink);
    return fill(main, heading("Discover populations", "Finds groups of cells that nobody gated. The samples share one map."),
      h(".columns.apply", applyForm("discover", found, "Look for new populations", "findings"),
        listCard("Earlier discoveries", earlier, "Discoveries that you have run will be listed here.")));
  }
  fill(main, loading("Reading the events"));
  const data = await call("findings", { path });
  if (signal.aborted) return;
  const findings = data.clusters.filter((each) => each.rank), names = Object.fromEntries(new URLSearchParams(here().names));
  const plots = linkedPlots(data, look), about = h(".about"), list = h(".rows");
  const add = button("", () => addToModel(path, names, found), { class: "primary" });
  let chosen = null;

  function showList() {
    const row = (each) => button([key(plots.colourOf(each.number)), h("span", h("b", names[each.number] ?? each.phenotype), h("small", `Finding ${each.rank} · ${counted(each.events, "event")} · ${each.looks_like || kindOf(each)}`))],
      () => look(each.number), { class: "finding", "aria-current": each === chosen && "true" });
    fill(list, findings.length ? findings.map(row) : h("p.soft", "Nothing stands apart from the populations that the model knows."));
    const count = new Set(Object.values(names)).size;
    add.textContent = count ? `Add ${counted(count, "population")} to the model` : "Add to the model";
    add.disabled = !count;
    add.title = count ? "" : "Name a finding first";
  }

  function look(number) {
    chosen = data.clusters.find((each) => each.number === number);
    if (!chosen) return;
    note({ cluster: number });
    plots.show(chosen);
    showList();
    const name = h("input", { type: "text", value: names[number] ?? "", placeholder: "Such as NK cells", oninput() {
      if (name.value.trim()) names[number] = name.value.trim();
      else delete names[number];
      note({ names: new URLSearchParams(names).toString() });
      showList();
    } });
    fill(about, h("", h("h2", chosen.phenotype, badge(chosen.rank ? "edited" : "plain", chosen.rank ? `Finding ${chosen.rank}` : "Not a finding")), h("p.soft", describe(chosen))),
      chosen.rank > 0 && field("Name it", name));
  }

  const share = data.samples_shown < data.samples ? ` The plots draw on ${data.samples_shown} of them.` : "";
  fill(main,
    heading(baseName(path), `${counted(findings.length, "finding")} in ${counted(data.samples, "sample")}.${share} Click a cloud, or drag a box on either plot.`,
      h("a.button", { href: address("discover", { found: "" }) }, "New discovery"),
      data.report && h("a.button", { href: reportAddress(path), target: "_blank" }, "Report"), add),
    h(".columns.findings", h("section.card.scrolled", h("h2", "Findings"), list), h("section.card.linked", about, plots.element)));
  look((data.clusters.find((each) => String(each.number) === here().cluster) ?? data.clusters[0]).number);
}

const last = (path) => path.split("/").at(-1);
const kindOf = ({ status, nearest }) => (status === "subpopulation" ? `part of ${nearest}` : status);

function describe(cluster) {
  const { status, parent, nearest, differences, looks_like: likeness } = cluster;
  const kind = { new: `New${parent && `, within ${last(parent)}`}`, subpopulation: `Part of ${nearest}`, known: `Already gated${nearest && ` as ${nearest}`}` }[status] ?? "Background";
  const [richest, count] = Object.entries(cluster.samples).reduce((a, b) => (b[1] > a[1] ? b : a), ["", 0]);
  return [
    `${kind}: ${percent(cluster.percent_of_total)} of all events.`,
    cluster.rank && IN_TRAINING[cluster.in_training],
    cluster.rank && differences && `Against ${status === "subpopulation" ? "the rest" : nearest}: ${differences}.`,
    likeness && `It looks like ${likeness}.`,
    Object.keys(cluster.samples).length > 1 && count > 0.6 * cluster.events && `Most of it is from ${richest}.`,
  ].filter(Boolean).join(" ");
}

function addToModel(results, names, found) {
  const output = remembered("grownName", nextModelName(results, found.models), () => launch.refresh());
  const launch = launcher("Save the new model", () => ({ kind: "retrain", results, names, output: output.value.trim() }));
  const box = dialog("Add to the model",
    h(".form", h("p", `A new model will also gate ${[...new Set(Object.values(names))].join(", ")}. The present one is kept.`), field("Save the model as", output), launch.element),
    h(".actions", button("Cancel", () => box.close())));
  launch.element.querySelector("button").addEventListener("click", () => box.close());
}
