// Beside the plot: the chosen gate's numbers, what a new shape is for, and the sample's edits.
import { call, useAnswer } from "../parts/api.js";
import { counted, keyOf, moment, nameOf, share, whole } from "../parts/format.js";
import { note } from "../parts/route.js";
import { html, useStore } from "../parts/ui.js";
import { Choice, Dialog, DialogButtons, EntryBox, Field, indented, Key, say, TextBox } from "../parts/widgets.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { BODY, coordinatesOf, QUADRANTS } from "./shapes.js";

/**
 * @typedef {object} Shown
 * @property {import("./session.js").Session} session
 * @property {import("./editing.js").Editing} editing
 * @property {Entry} entry
 * @property {Path} chosen
 * @property {(change: TreeChange) => void} onTreeChange
 */

const HINTS = {
  polygon: "Click each corner, and finish on the first.",
  rectangle: "Drag from one corner to the other.",
  ellipse: "Drag across the box that it should fill.",
  range: "Drag from one end to the other.",
  quadrant: "Click where its centre should be.",
};
/** @type {Record<string, number>} */
const MULTIPLES = { "": 1, k: 1e3, m: 1e6 };

/** @param {Shown & {onOpen: (parent: Path, axes: string[]) => void}} props */
export function GatePanel({ session, editing, entry, chosen, onTreeChange, onOpen }) {
  const [renaming, setRenaming] = useState(/** @type {string | null} */ (null));
  const at = editing.gates.findIndex((gate) => keyOf(gate.path) === keyOf(chosen));
  const gate = editing.gates[at];
  if (!chosen.length) {
    return html`<div class="tool"><b>Draw the first gate</b><p class="note">Choose a shape beside the plot.</p></div>`;
  }
  const edited = editing.gates.filter((each) => each.edited).map((each) => each.path);
  const cohort = session.overview.kind === "cohort";
  // Gates that were not edited go together, lest a quadrant be torn apart.
  const populations = edited.length ? edited : editing.gates.map((each) => each.path);
  const spread = () =>
    cohort
      ? note({ view: "across", fix: JSON.stringify([entry.name, ...populations.map(keyOf)]), ...whereOf(editing) })
      : session.change("share", entry.name, { populations });
  const rename = () => {
    onTreeChange({ type: "rename", population: chosen, name: (renaming ?? "").trim() });
    setRenaming(null);
  };
  return html`
    <div class="tool">
      <b>
        <span title=${chosen.join("/")}><${Key} colour=${session.colourOf(chosen)} />${nameOf(chosen)}</span>
        <span class="soft">${whole(gate?.count ?? session.count(entry, chosen))}</span>
      </b>
      ${gate ? html`<${Coordinates} editing=${editing} at=${at} />` : html`<p class="note">It has no gate on this plot.</p>`}
      ${
        gate &&
        html`
          <div class="actions">
            <button class=${edited.length > 0 && "primary"} onClick=${spread}>${cohort ? "Apply to others…" : "Use on all tubes"}</button>
            <button title="Go back to the dashed gate" disabled=${!edited.length}
              onClick=${() => session.change("restore", entry.name, { populations: edited })}>Restore</button>
          </div>`
      }
      <div class="links">
        <button class="plain" title="Show its events, to draw a gate within it"
          onClick=${() => onOpen(chosen, editing.request.axes ?? [])}>Look inside</button>
        <button class="plain" onClick=${() => setRenaming(nameOf(chosen))}>Rename</button>
        <button class="plain" onClick=${() => onTreeChange({ type: "delete", population: chosen })}>Delete</button>
      </div>
      ${
        renaming !== null &&
        html`
          <${Dialog} title="Rename ${nameOf(chosen)}" onClose=${() => setRenaming(null)} onSubmit=${rename}>
            <${Field} label="Name"><${TextBox} value=${renaming} onType=${setRenaming} /><//>
            <${DialogButtons} label="Rename" disabled=${!renaming.trim()} onClose=${() => setRenaming(null)} />
          <//>`
      }
    </div>`;
}

/** The address of a plot's own axes. @param {import("./editing.js").Editing} editing */
export const whereOf = ({ request }) => ({ parent: keyOf(request.parent ?? []), axes: JSON.stringify(request.axes) });

/** In the channel's own units, as on the ticks. @param {{editing: import("./editing.js").Editing, at: number}} props */
function Coordinates({ editing, at }) {
  const { request, held, gates } = editing;
  const grip = held?.key === keyOf(gates[at].path) ? held.grip : BODY;
  const coordinates = coordinatesOf(gates[at].shape, grip).filter(({ axis }) => axis < editing.plot.axes.length);
  const numbers = coordinates.map(({ axis, place }) => [axis, place ?? 0]);
  const values = useAnswer("convert", { plot: request, numbers, to: "values" }).data;

  /** @param {import("./shapes.js").Coordinate} coordinate @param {string} text */
  async function enter(coordinate, text) {
    const [, digits, multiple] = text.match(/^([-−+]?[\d,]*\.?\d+(?:e[-+]?\d+)?) ?([km]?)$/i) ?? [];
    // A comma is a decimal mark in some countries, so it is taken only where it groups thousands.
    if (text && (!digits || /,(?!\d{3}(\D|$))/.test(digits)))
      return say(`“${text}” is not a number such as 1500, 1.5k or -200.`);
    const value = text && Number(digits.replaceAll(",", "").replace("−", "-")) * MULTIPLES[multiple.toLowerCase()];
    const [place] = text
      ? await call("convert", { plot: request, numbers: [[coordinate.axis, value]], to: "places" })
      : [null];
    const shape = coordinate.set(place);
    if (
      shape.type === "rectangle" &&
      shape.low.some((low, axis) => (low ?? -Infinity) >= (shape.high[axis] ?? Infinity))
    ) {
      return say("A gate must start below where it ends.");
    }
    editing.move(editing.current(), at, shape);
    editing.commit();
  }

  if (!coordinates.length)
    return html`<p class="note">Drag it, an edge or a vertex. Click a vertex to type its place.</p>`;
  return html`
    <div class="coordinates">
      ${coordinates.map((each, index) => {
        const value = each.place === null ? undefined : values?.[index];
        return html`
          <${Field} label=${each.label}>
            <${EntryBox} label=${each.label} hint=${each.place === null ? "open" : ""}
              value=${value == null ? "" : String(Number(value.toPrecision(Math.abs(value) < 1e4 ? 4 : 6)))}
              onEnter=${(/** @type {string} */ text) => enter(each, text)} />
          <//>`;
      })}
    </div>`;
}

/** @param {Shown & {sketch: import("./sketch.js").Sketch}} props */
export function SketchPanel({ sketch, ...shown }) {
  const cancel = html`<button type="button" class="plain" onClick=${() => sketch.take(null)}>Cancel</button>`;
  if (!sketch.tool) return html`<${Purpose} ...${shown} sketch=${sketch} cancel=${cancel} />`;
  return html`<div class="tool active"><b>Draw it ${cancel}</b><p class="note">${HINTS[sketch.tool]}</p></div>`;
}

/** @param {Shown & {sketch: import("./sketch.js").Sketch, cancel: Children}} props */
function Purpose({ session, editing, entry, chosen, onTreeChange, sketch, cancel }) {
  const { request: plot, plot: picture } = editing;
  const [name, setName] = useState("");
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  useLayoutEffect(() => /** @type {HTMLElement} */ (form.current?.querySelector("input, .primary"))?.focus(), []);
  const [shape, ...others] = sketch.shapes;
  const markers = picture.axes.map(({ title }) => title.replace(/ \(.*\)$/, ""));
  const names = others.length
    ? QUADRANTS.map((signs) => markers.map((marker, axis) => marker + (signs[axis] ? "+" : "-")).join(" "))
    : [name.trim()];
  const counts = useAnswer("count", { plot, shapes: sketch.shapes.map((each) => [[], each]) }).data;

  /** @param {Event} event */
  function add(event) {
    event.preventDefault();
    onTreeChange({
      type: "add",
      drawing: { plot, shapes: sketch.shapes.map((each, at) => [[...picture.parent, names[at]], each]) },
    });
    sketch.take(null);
  }

  function replace() {
    session.setGates({ plot, shapes: [[chosen, shape]] });
    sketch.take(null);
  }

  const replaceable = !others.length && chosen.length > 0 && keyOf(chosen.slice(0, -1)) === keyOf(picture.parent);
  const title = others.length
    ? "Four quadrants"
    : `${whole(counts?.[0])} events, ${share(counts?.[0], picture.events)}`;
  return html`
    <form class="tool active" ref=${form} onSubmit=${add}>
      <b>${title} ${cancel}</b>
      <div class="actions">
        ${!others.length && html`<${TextBox} value=${name} onType=${setName} label="Name of the new gate" hint="Name" />`}
        <button class="primary" disabled=${!names[0]}>${others.length ? "Add the gates" : "Add gate"}</button>
      </div>
      ${replaceable && html`<button type="button" class="fitted" onClick=${replace}>Use it for ${nameOf(chosen)}</button>`}
      ${
        session.overview.kind === "cohort" &&
        !others.length &&
        html`<${Moving} session=${session} entry=${entry} chosen=${chosen} selection=${{ plot, shape }}
          onDone=${() => sketch.take(null)} />`
      }
    </form>`;
}

/**
 * For what no shape can say: these very events go into a population, or out of it.
 * @param {Pick<Shown, "session" | "entry" | "chosen"> & {selection: object, onDone: () => void}} props
 */
function Moving({ session, entry, chosen, selection, onDone }) {
  const [open, setOpen] = useState(false);
  const [target, setTarget] = useState(keyOf(chosen));
  const { data, error } = useAnswer("selection", open && { folder: session.folder, ...selection });
  if (!open)
    return html`<div class="links"><button type="button" class="plain" onClick=${() => setOpen(true)}>Move these events instead</button></div>`;
  if (!data) return html`<p class="note">${error || "Counting…"}</p>`;
  const population = JSON.parse(target);
  const inside = data.within[session.placeOf(population)];
  const movable = session.overview.populations.filter((_, at) => data.within[at] !== null);
  /** @param {boolean} remove */
  const move = (remove) => {
    session.change("move_events", entry.name, { ...selection, population, remove });
    onDone();
  };
  return html`
    <${Choice} label="Population to correct" value=${target} onChoose=${setTarget}
      options=${movable.map(({ path }) => [keyOf(path), indented(path)])} />
    <div class="actions">
      <button type="button" disabled=${inside === null || inside === data.events} onClick=${() => move(false)}>
        Add ${whole(data.events - inside)}
      </button>
      <button type="button" disabled=${!inside} onClick=${() => move(true)}>Remove ${whole(inside)}</button>
    </div>`;
}

/** @param {{session: import("./session.js").Session, entry: Entry, details: Details}} props */
export function History({ session, entry, details }) {
  const { edits, undone } = details;
  const last = edits.at(-1);
  const line = (/** @type {EditLine} */ each) =>
    [each.text, each.reviewer, each.time && moment(each.time)].filter(Boolean).join(", ");
  const status = session.isSaving(entry.name) ? "Saving…" : last ? `${counted(edits.length, "edit")} saved` : "";
  return html`
    <div class="edits">
      <span title=${edits.map(line).join("\n")}>${status}</span>
      <button disabled=${!last} title=${last && line(last)} onClick=${() => session.travel(entry.name, "undo")}>Undo</button>
      <button disabled=${!undone.length} onClick=${() => session.travel(entry.name, "redo")}>Redo</button>
    </div>`;
}

/** @param {{session: import("./session.js").Session}} props */
export function NameDialog({ session }) {
  const { askName } = useStore(session);
  const [name, setName] = useState("");
  if (!askName) return null;
  return html`
    <${Dialog} title="Who is reviewing?" onClose=${() => askName("")} onSubmit=${() => askName(name.trim())}>
      <${Field} label="Your name" hint="It is recorded with every edit and approval. Without it, nothing is changed.">
        <${TextBox} value=${name} onType=${setName} />
      <//>
      <${DialogButtons} label="Go on" disabled=${!name.trim()} onClose=${() => askName("")} />
    <//>`;
}
