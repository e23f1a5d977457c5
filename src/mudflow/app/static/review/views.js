// A sample's gating sequence, its statistics, and its assay.
import { call } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { fixed, percent, whole } from "../parts/format.js";
import { plot } from "../parts/plot.js";
import { badge, command, indented, key } from "../parts/widgets.js";

const MEDIAN = "median ";

const python = ({ results, sample }, ending) =>
  command(`mudflow.open_results(${JSON.stringify(results)}).result(${JSON.stringify(sample)}).${ending}`, "Equivalent Python");

export async function sequenceView(context) {
  const plots = await call("plots", context.asked);
  return { element: h("", grid(plots.filter(({ panel }) => panel.kind !== "assay"), context), python(context.asked, "figure()")) };
}

export const trainingTitle = ({ training }) => (training ? `Training sample ${training}` : "All training samples");

function grid(plots, { folder, asked, change }) {
  const paired = asked.training !== null;
  return h(".plots", { class: paired && "paired" }, plots.map(({ key, panel, training }) =>
    h("button.thumbnail", { type: "button", title: "Explore and correct this plot", onclick: () => change({ view: "correct", plot: key }) },
      plot(panel, { fewest: folder.fewest }),
      training && plot(training, { title: trainingTitle(asked), detail: "" }))));
}

export function statisticsView({ folder, details, asked }) {
  const rows = details.statistics, stains = Object.keys(rows[0]).filter((column) => column.startsWith(MEDIAN));
  const corrected = details.edits.length > 0;
  const places = rows.some((row) => stains.some((stain) => Math.abs(row[stain]) >= 100)) ? 0 : 2;
  const stainHeading = (column) => {
    const [, marker, detector] = column.slice(MEDIAN.length).match(/^(.*?)(?: \((.*)\))?$/s);
    return h("th", { title: detector }, marker);
  };
  const body = folder.populations.map(({ path, colour, training }, at) => {
    const row = rows[at], few = row.count !== null && row.count < folder.fewest;
    return h("tr", h("th.node", indented(path), key(colour), path.at(-1)),
      h("td", few && h("span.mark", "† "), whole(row.count)),
      corrected && h("td.soft", row.automatic_count === row.count ? "" : whole(row.automatic_count)),
      h("td", h("b", percent(row.percent_of_parent))),
      h("td.soft", training ? training.map((end) => fixed(end, 1)).join(" to ") : ""),
      h("td.ends", percent(row.percent_of_total)),
      stains.map((stain) => h("td.soft", fixed(row[stain], places))));
  });
  const element = h("",
    h("table.compact.statistics",
      h("thead", h("tr", ["Population", "Events", ...(corrected ? ["Automatic"] : []), "Of parent", "In training"].map((text) => h("th", text)), h("th.ends", "Of total"), stains.map(stainHeading))),
      h("tbody", body)),
    h("p.note", `Markers show medians, compensated and untransformed. † Under ${folder.fewest} events: too few to quantify.`),
    python(asked, "statistics"));
  return { element };
}

export async function assayView(context) {
  const { assay } = context.details, plots = await call("plots", context.asked);
  const status = ({ status }) => status && status !== "within range" && badge(status.startsWith("not") ? "plain" : "review", status[0].toUpperCase() + status.slice(1));
  const measures = assay.measures.map((each) =>
    h("tr", { title: each.detail }, h("th.text", each.name), h("td", h("b", each.value)), h("td.soft", each.range), h("td", !each.value.startsWith("not") && status(each))));
  const clouds = assay.clouds.map((each) =>
    h("tr", h("th.text", [each.light_chain, each.phenotype].filter(Boolean).join(", ")), h("td", whole(each.events)), h("td", percent(each.percent_of_b_cells)), h("td", each.flagged && badge("review", "Flagged"))));
  const table = (headings, rows) => rows.length > 0 && h("table.compact", h("thead", h("tr", headings.map((text) => h("th", text)))), h("tbody", rows));
  const element = h(".assay",
    h("", table([assay.name, "Value", "Range", ""], measures), table(["B-cell cloud", "Events", "Of B cells", ""], clouds), assay.statements.map((text) => h("p.note", text))),
    grid(plots.filter(({ panel }) => panel.kind === "assay"), context));
  return { element };
}
