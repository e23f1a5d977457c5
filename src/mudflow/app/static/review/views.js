// A sample's gating sequence, its statistics, and its assay.
import { call, useAnswer } from "../parts/api.js";
import { fixed, keyOf, percent, whole } from "../parts/format.js";
import { Plot, TooFew } from "../parts/plot.js";
import { note } from "../parts/route.js";
import { html } from "../parts/ui.js";
import { Awaited, Badge, Copyable, Node } from "../parts/widgets.js";
import { useLayoutEffect } from "../vendor/hooks.js";

const MEDIAN = "median ";

/**
 * @typedef {object} Props
 * @property {import("../editor/session.js").Session} session
 * @property {Entry} entry
 * @property {Details} details
 * @property {(shown: boolean) => void} onShown Told whether what is on show is the entry's.
 */

/** @param {Pick<Props, "session" | "entry"> & {ending: string}} props */
const Python = ({ session, entry, ending }) => html`
  <${Copyable} label="Equivalent Python"
    text="mudflow.open_results(${JSON.stringify(session.folder)}).result(${JSON.stringify(entry.name)}).${ending}" />`;

/** @param {Props & {ofAssay?: boolean}} props */
function Plots({ session, entry, onShown, ofAssay = false }) {
  const asked = session.plot(entry, {});
  const { data, error, fresh } = useAnswer("plots", asked);
  useLayoutEffect(() => onShown(fresh && !error), [fresh, error]);
  if (!data) return html`<${Awaited} error=${error} />`;

  /** @param {ReportPlot} plot */
  async function open({ key, kind, populations }) {
    const gate = populations[0] && keyOf(populations[0].path);
    if (kind === "gate") return note({ view: "correct", gate, parent: "", axes: "" });
    const { parent, axes } = await call("locate", { ...asked, key });
    note({ view: "correct", ...(gate && { gate, coloured: 1 }), parent: keyOf(parent), axes: JSON.stringify(axes) });
  }

  return html`
    <div class="plots">
      ${data
        .filter((/** @type {ReportPlot} */ plot) => (plot.kind === "assay") === ofAssay)
        .map(
          (/** @type {ReportPlot} */ plot) => html`
            <button key=${plot.key} class="thumbnail" title="Edit on this plot" onClick=${() => open(plot)}>
              <${Plot} plot=${plot} fewest=${session.overview.fewest} />
            </button>`,
        )}
    </div>`;
}

/** @param {Props} props */
export const Sequence = (props) => html`<div><${Plots} ...${props} /><${Python} ...${props} ending="figure()" /></div>`;

/** @param {Props} props */
export function Statistics({ session, entry, details, onShown }) {
  useLayoutEffect(() => onShown(true), []);
  const { populations, fewest } = session.overview;
  const rows = details.statistics;
  const stains = Object.keys(rows[0]).filter((column) => column.startsWith(MEDIAN));
  const edited = details.edits.length > 0;
  const places = rows.some((row) => stains.some((stain) => Math.abs(row[stain] ?? 0) >= 100)) ? 0 : 2;
  const heading = (/** @type {string} */ column) => {
    const [, marker, detector] = column.slice(MEDIAN.length).match(/^(.*?)(?: \((.*)\))?$/s) ?? [];
    return html`<th title=${detector}>${marker}</th>`;
  };
  return html`
    <div>
      <table class="compact statistics">
        <thead><tr>
          <th>Population</th><th>Events</th>${edited && html`<th>Automatic</th>`}<th>Of parent</th><th>In training</th>
          <th class="ends">Of total</th>${stains.map(heading)}
        </tr></thead>
        <tbody>
          ${rows.map((row) => {
            const { colour, training } = populations[session.placeOf(row.path)] ?? {};
            return html`
              <tr>
                <${Node} path=${row.path} colour=${colour} />
                <td><${TooFew} count=${row.count} fewest=${fewest} />${whole(row.count)}</td>
                ${edited && html`<td class="soft">${row.automatic_count === row.count ? "" : whole(row.automatic_count)}</td>`}
                <td><b>${percent(row.percent_of_parent)}</b></td>
                <td class="soft">${training?.map((end) => fixed(end, 1)).join(" to ")}</td>
                <td class="ends">${percent(row.percent_of_total)}</td>
                ${stains.map((stain) => html`<td class="soft">${fixed(row[stain], places)}</td>`)}
              </tr>`;
          })}
        </tbody>
      </table>
      <p class="note">Markers show medians, compensated and untransformed. † Under ${fewest} events: too few to quantify.</p>
      <${Python} session=${session} entry=${entry} ending="statistics" />
    </div>`;
}

/** @param {{headings: string[], rows: Children[]}} props */
const Table = ({ headings, rows }) =>
  rows.length > 0 &&
  html`<table class="compact"><thead><tr>${headings.map((text) => html`<th>${text}</th>`)}</tr></thead><tbody>${rows}</tbody></table>`;

/** @param {Props} props */
export function Assay(props) {
  const { assay } = props.details;
  if (!assay) return null;
  const measures = assay.measures.map(({ name, value, range, status, detail }) => {
    const marked = status && status !== "within range" && !value.startsWith("not");
    const badge = html`<${Badge} kind=${status.startsWith("not") ? "plain" : "review"}>${status.replace(/^./, (first) => first.toUpperCase())}<//>`;
    return html`
      <tr title=${detail}>
        <th class="text">${name}</th><td><b>${value}</b></td><td class="soft">${range}</td><td>${marked && badge}</td>
      </tr>`;
  });
  const clouds = assay.clouds.map(
    (each, at) => html`
      <tr>
        <th class="text">${at + 1}. ${[each.light_chain, each.phenotype].filter(Boolean).join(", ")}</th>
        <td>${whole(each.events)}</td><td>${percent(each.percent_of_b_cells)}</td>
        <td>${each.flagged && html`<${Badge} kind="review">Flagged<//>`}</td>
      </tr>`,
  );
  return html`
    <div class="measured">
      <div>
        <${Table} headings=${[assay.name, "Value", "Range", ""]} rows=${measures} />
        <${Table} headings=${["B-cell cloud", "Events", "Of B cells", ""]} rows=${clouds} />
        ${assay.statements.map((text) => html`<p class="note">${text}</p>`)}
      </div>
      <${Plots} ...${props} ofAssay />
    </div>`;
}
