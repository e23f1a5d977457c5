// A plot as the report draws it: the server's picture of the events, in a frame with ticks.
import { h, svg } from "./dom.js";
import { percent, shortened, whole } from "./format.js";
import { key } from "./widgets.js";

export const MARGIN = { left: 46, top: 8, right: 12, bottom: 38 };

export const pathData = (line, side) => `M${line.map(([x, y]) => `${side * x} ${side * (1 - y)}`).join(" ")}`;

/** `side` is the frame's size in the units of the lettering. Axes without `ticks` have none. */
export function frame(x, y, side, ...contents) {
  const { left, top, right, bottom } = MARGIN;
  const label = (text, power) => [text, power && svg("tspan", { dy: -4, "font-size": 7.5 }, power)];
  const length = (major) => (major ? 5 : 2.5), title = (axis) => shortened(axis.title, side / 5.5);
  const marks = [
    ...x.ticks.map(([place, major]) => `M${side * place} ${side}v${length(major)}`),
    ...y.ticks.map(([place, major]) => `M0 ${side * (1 - place)}h-${length(major)}`),
  ];
  const viewBox = [-left, -top, side + left + right, side + top + bottom].join(" ");
  return svg("svg.frame", { viewBox, role: "img", "aria-label": `${x.title} against ${y.title}` },
    contents,
    svg("path.marks", { d: `M0 0h${side}v${side}h-${side}z${marks.join("")}` }),
    x.ticks.map(([place, , text, power]) => text && svg("text", { x: side * place, y: side + 17 }, label(text, power))),
    y.ticks.map(([place, , text, power]) => text && svg("text.up", { x: -7, y: side * (1 - place) + 3.5 }, label(text, power))),
    svg("text.title", { x: side / 2, y: side + (x.ticks.length ? 33 : 16) }, title(x)),
    svg("text.title", { transform: `translate(${y.ticks.length ? -36.5 : -8} ${side / 2})rotate(-90)` }, title(y)));
}

export function figure(caption, detail, side, picture, ...legend) {
  const width = side + MARGIN.left + MARGIN.right;
  const style = { "--left": `${(100 * MARGIN.left) / width}%`, "--right": `${(100 * MARGIN.right) / width}%` };
  return h("figure.plot", { style }, h("figcaption", h("span", { title: caption }, caption), h("span.soft", detail)), picture, legend);
}

/** Populations under `fewest` events are marked as too few to quantify. */
export function plot(panel, { side = 200, title = panel.title, detail = whole(panel.events), fewest = 0 } = {}) {
  const lines = panel.populations.filter((each) => each.outline.length).map((each) => `${pathData(each.outline, side)}z`);
  if (panel.rate.length) lines.push(pathData(panel.rate, side));
  const picture = frame(panel.x, panel.y, side,
    svg("image", { width: side, height: side, href: `data:image/png;base64,${panel.png}` }),
    svg("svg", { width: side, height: side }, lines.map((d) => svg("path", { d }))));
  const tooFew = () => h("span.mark", { title: "Too few events to quantify" }, "† ");
  return figure(title, detail, side, picture,
    panel.populations.map((each) =>
      h("p", key(each.colour), h("span", each.path.at(-1)), h("b", each.count < fewest && tooFew(), percent(each.percent)))),
    panel.rate.length > 0 && h("p.soft", h("span", "The line is the event rate."), h("span")));
}

/** Where a pointer is on a frame, from 0 to 1 each way, and beyond that outside it. */
export function placeOf(event, picture, side) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
  return [x / side, 1 - y / side].map((place) => Number(place.toFixed(4)));
}
