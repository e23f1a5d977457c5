// One large plot on any two channels, where a polygon moves events between populations.
import { call, latest } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { counted, moment, percent, whole } from "../parts/format.js";
import { plot } from "../parts/plot.js";
import { here, note } from "../parts/route.js";
import { button, choice, field, indented, key, treeOption } from "../parts/widgets.js";
import { polygonTool } from "./polygon.js";
import { trainingTitle } from "./views.js";

const SIDE = 320;

export async function correctView({ folder, details, asked, change, edit }) {
  const state = here(), { populations } = folder;
  const wanted = { ...asked, key: state.plot ?? "", parent: Number(state.parent ?? -1), x: state.x ?? "", y: state.y ?? "", density: Boolean(state.density) };
  const drawn = await call("plot", wanted), [x, y] = drawn.axes;
  const free = (changes) => change({ plot: "", parent: drawn.parent, x, y, ...changes });
  const step = (direction) => change({ plot: drawn.keys.at((drawn.keys.indexOf(drawn.key) + direction) % drawn.keys.length) });
  const own = plot(drawn.panel, { side: SIDE, fewest: folder.fewest }), tool = h(".tool");
  let corners = null;

  const showTool = latest(async (overtaken) => {
    const outline = corners, selection = outline && (await call("selection", { ...wanted, corners: outline }));
    if (overtaken()) return;
    const move = (population, remove) => edit("correct", { ...wanted, corners: outline, population, remove });
    fill(tool, selection ? moving(selection, drawn, populations, move, polygon.clear) : [
      h("b", "To correct, click around the events"),
      h("p.note", "Finish on the first corner. Click past the frame to catch events on its edge."),
    ]).classList.toggle("active", Boolean(selection));
  });
  const polygon = polygonTool(own.querySelector("svg"), SIDE, (closed) => {
    corners = closed;
    note({ corners: closed?.map((place) => place.join("_")).join("*") });
    showTool();
  });
  const kept = state.corners?.split("*").map((place) => place.split("_").map(Number));
  if (state.corners === here().corners && kept?.length >= 3 && kept.flat().every(Number.isFinite)) polygon.set(kept, true);
  await showTool();

  const lacking = h("p.lacking", "The model keeps no training events on these channels.");
  const twin = asked.training !== null && (drawn.training ? plot(drawn.training, { side: SIDE, title: trainingTitle(asked), detail: "manual gates" }) : lacking);
  const rows = populations.map(({ path, colour }, at) => h("tr", { class: drawn.panel.populations.some(({ index }) => index === at) && "chosen", onclick: () => (drawn.plot_of[at] ? change({ plot: drawn.plot_of[at] }) : free({ parent: at })) },
    h("th.node.grows", indented(path), key(colour), path.at(-1)), h("td", percent(details.statistics[at].percent_of_parent))));
  const element = h(".correct",
    h(".stage",
      h(".controls",
        button("‹", () => step(-1), { "aria-label": "Previous gate", title: "Previous gate (←)" }),
        button("›", () => step(1), { "aria-label": "Next gate", title: "Next gate (→)" }),
        field("Events", choice([[-1, "All events"], ...populations.map(treeOption)], drawn.parent, (parent) => free({ parent }))),
        field("X", choice(drawn.choices, x, (x) => free({ x }))),
        field("Y", choice(drawn.choices, y, (y) => free({ y }))),
        h("label.option", h("input", { type: "checkbox", checked: wanted.density, onchange: () => change({ density: wanted.density ? "" : "1" }) }), "Density")),
      h(".large", own, twin)),
    h(".tools", tool, editList(details.edits, () => edit("undo")), h(".rows", h("table.compact.choosable", h("tbody", rows)))));
  return {
    element,
    mounted: () => element.querySelectorAll("tr.chosen").forEach((row) => row.scrollIntoView({ block: "nearest" })),
    keys: { enter: polygon.close, escape: polygon.clear, backspace: polygon.shorten, arrowleft: () => step(-1), arrowright: () => step(1) },
  };
}

function moving({ events, within }, drawn, populations, move, cancel) {
  if (!events) return [h("b", "No events in this polygon"), h(".actions", button("Clear", cancel))];
  const buttons = h(".actions"), available = populations.map(treeOption).filter(([at]) => within[at] !== null);
  const shown = drawn.panel.populations.map(({ index }) => index).filter((at) => at !== null && within[at] !== null).toSorted((a, b) => within[b] - within[a]);
  const target = choice(available, shown[0] ?? Math.max(drawn.parent, 0), offer, { "aria-label": "Population to correct" });
  function offer() {
    const at = Number(target.value), inside = within[at];
    fill(buttons,
      button(`Add ${whole(events - inside)}`, () => move(at, false), { class: "primary", disabled: inside === events, title: "Move these events into the population" }),
      button(`Remove ${whole(inside)}`, () => move(at, true), { disabled: !inside, title: "Take these events out of the population" }));
  }
  offer();
  return [h("b", `${counted(events, "event")} selected`, button("Clear", cancel, { class: "plain" })), target, buttons];
}

function editList(edits, undo) {
  const line = ({ count, remove, population, gates, reviewer, time }) =>
    h("li", { title: [reviewer, moment(time)].filter(Boolean).join(", ") }, gates ? `${population.at(-1)} gate ${remove ? "restored" : "set"}` : `${counted(count, "event")} ${remove ? "out of" : "into"} ${population.at(-1) ?? "ungated"}`);
  return edits.length > 0 && h(".edits", h("ol", edits.toReversed().map(line)), button("Undo", undo, { title: "Undo the last correction (U)" }));
}
