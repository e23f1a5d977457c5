// A plot as the report draws it: the server's picture of the events, in a frame with ticks.
import { percent, shortened, whole } from "./format.js";
import { html } from "./ui.js";
import { Key } from "./widgets.js";

export const MARGIN = { left: 46, top: 10, right: 12, bottom: 38 };

/** @param {Place[]} line @param {number} side */
export const pathData = (line, side) => `M${line.map(([x, y]) => `${side * x} ${side * (1 - y)}`).join(" ")}`;

/** @param {string} text @param {string} power */
const label = (text, power) => [text, power && html`<tspan dy="-4" font-size="7.5">${power}</tspan>`];

/**
 * `side` is the frame's size in the units of the lettering. Other properties go to the SVG.
 * @param {{x: PlotAxis, y: PlotAxis, side: number, children: Children, over?: Children}} props
 */
export function Frame({ x, y, side, children, over, ...rest }) {
  const { left, top, right, bottom } = MARGIN;
  const marks = [
    ...x.ticks.map(([place, major]) => `M${side * place} ${side}v${major ? 5 : 2.5}`),
    ...y.ticks.map(([place, major]) => `M0 ${side * (1 - place)}h-${major ? 5 : 2.5}`),
  ];
  return html`
    <svg class="frame" viewBox=${[-left, -top, side + left + right, side + top + bottom].join(" ")}
      role="img" aria-label="${x.title} against ${y.title}" ...${rest}>
      ${children}
      <path class="marks" d="M0 0h${side}v${side}h-${side}z${marks.join("")}" />
      ${x.ticks.map(
        ([place, , text, power]) => text && html`<text x=${side * place} y=${side + 17}>${label(text, power)}</text>`,
      )}
      ${y.ticks.map(
        ([place, , text, power]) =>
          text && html`<text class="up" x="-7" y=${side * (1 - place) + 3.5}>${label(text, power)}</text>`,
      )}
      <text class="title" x=${side / 2} y=${side + (x.ticks.length ? 33 : 16)}>${shortened(x.title, side / 5.5)}</text>
      <text class="title" transform="translate(${y.ticks.length ? -36.5 : -8} ${side / 2})rotate(-90)">
        ${shortened(y.title, side / 5.5)}
      </text>
      ${over}
    </svg>`;
}

/** @param {{title: Children, detail?: Children, side: number, children: Children}} props */
export function Figure({ title, detail, side, children }) {
  const width = side + MARGIN.left + MARGIN.right;
  const style = { "--left": `${(100 * MARGIN.left) / width}%`, "--right": `${(100 * MARGIN.right) / width}%` };
  return html`
    <figure class="plot" style=${style}>
      <figcaption><span>${title}</span><span class="soft">${detail}</span></figcaption>
      ${children}
    </figure>`;
}

/** The events: as a picture, or as a histogram's heights. @param {{png: string | null, histogram?: number[] | null, side: number}} props */
export function Events({ png, histogram, side }) {
  if (!histogram) return html`<image width=${side} height=${side} href="data:image/png;base64,${png}" />`;
  /** @type {Place[]} */
  const line = histogram.map((height, bin) => [(bin + 0.5) / histogram.length, height]);
  return html`<path class="histogram" d="${pathData([[0, 0], ...line, [1, 0]], side)}z" />`;
}

export const HEIGHT_AXIS = { title: "Events", ticks: [] };

/** @param {{count: number | null, fewest: number}} props */
export const TooFew = ({ count, fewest }) =>
  count !== null && count < fewest && html`<span class="mark" title="Too few events to quantify">† </span>`;

/** @param {{plot: ReportPlot, side?: number, title?: string, detail?: string, fewest?: number}} props */
export function Plot({ plot, side = 200, title = plot.title, detail = whole(plot.events), fewest = 0 }) {
  const lines = plot.populations
    .filter((each) => each.outline.length)
    .map(({ outline, colour }) => {
      const ring = plot.kind === "assay" && { stroke: colour, strokeWidth: 1.5 };
      return html`<path d="${pathData(outline, side)}z" style=${ring || null} />`;
    });
  if (plot.rate.length) lines.push(html`<path d=${pathData(plot.rate, side)} />`);
  return html`
    <${Figure} title=${title} detail=${detail} side=${side}>
      <${Frame} x=${plot.x} y=${plot.y} side=${side}>
        <${Events} png=${plot.png} side=${side} />
        <svg width=${side} height=${side}>${lines}</svg>
      <//>
      ${plot.populations.map(
        (each) => html`
          <p>
            <${Key} colour=${each.colour} /><span>${each.path.at(-1)}</span>
            <b><${TooFew} count=${each.count} fewest=${fewest} />${percent(each.percent)}</b>
          </p>`,
      )}
      ${plot.rate.length > 0 && html`<p class="soft"><span>The line is the event rate.</span><span /></p>`}
    <//>`;
}

/**
 * Where a pointer is on the frame that it is over. Outside it, places pass 0 and 1.
 * @param {MouseEvent} event
 * @param {number} side
 * @returns {Place}
 */
export function placeOf(event, side) {
  const frame = /** @type {Element} */ (event.currentTarget).closest(".frame");
  const toFrame = /** @type {SVGSVGElement} */ (frame).getScreenCTM()?.inverse();
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toFrame);
  return [x / side, 1 - y / side];
}
