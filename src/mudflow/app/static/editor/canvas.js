// A plot whose gates are dragged, nudged and drawn.
import { call } from "../parts/api.js";
import { keyOf, nameOf, share, shortened } from "../parts/format.js";
import { Events, Frame, HEIGHT_AXIS, pathData, placeOf } from "../parts/plot.js";
import { classes, html } from "../parts/ui.js";
import { useRef } from "../vendor/hooks.js";
import { same } from "./editing.js";
import {
  BODY,
  dragged,
  gripAfter,
  handlesOf,
  inReach,
  OVERHANG,
  outline,
  withoutVertex,
  withVertex,
} from "./shapes.js";

/** @typedef {import("./shapes.js").Grip} Grip */

// A press that moves less than this many pixels is a click.
const SLOP = 3;
const NUDGE = 0.002;
const LARGE_NUDGE = 0.02;
// A run of nudges is one edit, which ends after this long a rest.
const NUDGE_REST_MS = 500;
/** @type {Record<string, Place>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/**
 * @param {object} props
 * @param {import("./session.js").Session} props.session
 * @param {import("./editing.js").Editing} props.editing
 * @param {number} props.side
 * @param {Path} props.chosen The gate that shows its handles, unless another is held.
 * @param {(path: Path) => void} [props.onChoose]
 * @param {boolean} [props.labelled]
 * @param {import("./sketch.js").Sketch | null} [props.sketch] While it has a tool, presses go to it.
 */
export function Canvas({ session, editing, side, chosen, onChoose, labelled, sketch }) {
  const { plot, gates, held, request } = editing;
  const drag = useRef(
    /** @type {{at: number, grip: Grip, before: Shape[], start: Place, pixel: Place, moving: boolean} | null} */ (null),
  );
  const resting = useRef(0);
  const active = gates.findIndex((gate) => keyOf(gate.path) === (held?.key ?? keyOf(chosen)));

  /** @param {PointerEvent} event @param {number} at @param {Grip} grip @param {Shape[]} before */
  function grab(event, at, grip, before = editing.current()) {
    if (event.button || sketch?.tool) return;
    const frame = /** @type {SVGSVGElement} */ (/** @type {Element} */ (event.currentTarget).closest(".frame"));
    event.stopPropagation();
    frame.focus({ preventScroll: true });
    editing.commit();
    editing.hold(gates[at].path, grip);
    onChoose?.(gates[at].path);
    const start = placeOf(event, side);
    drag.current = { at, grip, before, start, pixel: [event.clientX, event.clientY], moving: false };
    if (!held) call("warm_up", request).catch(() => {});
  }

  /** @param {PointerEvent} event */
  function move(event) {
    const now = drag.current;
    if (!now) return sketch?.move(placeOf(event, side));
    if (!event.buttons) return release();
    if (!now.moving && Math.hypot(event.clientX - now.pixel[0], event.clientY - now.pixel[1]) < SLOP) return;
    // Not before it moves, or a double click would never reach a handle.
    if (!now.moving) /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
    now.moving = true;
    const by = /** @type {Place} */ (placeOf(event, side).map((place, axis) => inReach(place) - now.start[axis]));
    editing.move(now.before, now.at, dragged(now.before[now.at], now.grip, by), event.altKey);
    editing.hold(gates[now.at].path, gripAfter(now.before[now.at], now.grip, by));
  }

  function release() {
    drag.current = null;
    editing.commit();
  }

  /** @param {PointerEvent} event */
  function press(event) {
    if (event.button) return;
    if (!sketch?.tool) return editing.hold(null);
    const frame = /** @type {SVGSVGElement} */ (event.currentTarget);
    frame.setPointerCapture(event.pointerId);
    sketch.press(placeOf(event, side));
  }

  /** Adds a vertex to an edge, or takes one away. @param {Grip} grip @param {Place} [place] */
  function toggleVertex(grip, place) {
    const before = editing.current();
    const shape = before[active];
    if (grip.kind !== "vertices" || shape.type !== "polygon") return;
    const [first, second] = grip.indices;
    if (second === undefined) editing.move(before, active, withoutVertex(shape, first));
    else if (place) editing.move(before, active, withVertex(shape, first, place));
    editing.hold(gates[active].path, second === undefined ? BODY : { kind: "vertices", indices: [first + 1] });
    editing.commit();
  }

  /** @param {KeyboardEvent} event */
  function key(event) {
    const direction = ARROWS[event.key];
    if (!held || active < 0 || sketch?.tool || ["Shift", "Alt"].includes(event.key)) return;
    clearTimeout(resting.current);
    if (direction) {
      const by = /** @type {Place} */ (direction.map((sign) => sign * (event.shiftKey ? LARGE_NUDGE : NUDGE)));
      const before = editing.current();
      editing.move(before, active, dragged(before[active], held.grip, by), event.altKey);
      editing.hold(gates[active].path, gripAfter(before[active], held.grip, by));
      resting.current = setTimeout(editing.commit, NUDGE_REST_MS);
    } else if (event.key === "Delete" || event.key === "Backspace") toggleVertex(held.grip);
    else if (event.key === "Escape") {
      if (drag.current) editing.move(drag.current.before, active, drag.current.before[active], true);
      release();
      editing.hold(null);
    } else return editing.commit();
    event.preventDefault();
    event.stopPropagation();
  }

  /** @param {import("./shapes.js").Handle} handle */
  function drawHandle({ grip, line }) {
    const listeners = {
      class: classes("handle", cursorOf(grip), same(grip, held?.grip) && "held"),
      onPointerDown: (/** @type {PointerEvent} */ event) => grab(event, active, grip),
      onDblClick: (/** @type {MouseEvent} */ event) => toggleVertex(grip, placeOf(event, side)),
    };
    if (line.length > 1) return html`<path d=${pathData(line, side)} ...${listeners} />`;
    return html`<circle cx=${side * line[0][0]} cy=${side * (1 - line[0][1])} r="3.2" ...${listeners} />`;
  }

  // The smallest lies on top, so that a gate within another can be reached.
  const stacked = [...gates.keys()].sort((a, b) => areaOf(gates[b].shape) - areaOf(gates[a].shape));
  const over = html`
    <${Outlines} side=${side}>
      ${gates.map((gate) => gate.ghost && html`<${Outline} shape=${gate.ghost} side=${side} class="ghost" />`)}
      ${stacked.map(
        (at) => html`
          <${Outline} shape=${gates[at].shape} side=${side} class=${classes("gate", at === active && "active")}
            style=${{ "--colour": session.colourOf(gates[at].path) }} data-gate=${nameOf(gates[at].path)}
            onPointerDown=${(/** @type {PointerEvent} */ event) => grab(event, at, BODY)} />`,
      )}
    <//>
    ${labelled && gates.map((gate) => html`<${Label} gate=${gate} events=${plot.events} side=${side} />`)}
    ${active >= 0 && !sketch?.tool && handlesOf(gates[active].shape).map(drawHandle)}
    ${sketch?.draw(side)}`;
  return html`
    <${Frame} x=${plot.axes[0]} y=${plot.axes[1] ?? HEIGHT_AXIS} side=${side} over=${over} role="application"
      class=${classes("frame editable", sketch?.tool && "drawable")} tabindex="0"
      onPointerDown=${press} onPointerMove=${move} onKeyDown=${key} onPointerCancel=${release} onBlur=${release}
      onPointerUp=${() => (drag.current ? release() : sketch?.release())}>
      <${Events} png=${plot.png} histogram=${plot.histogram} side=${side} />
    <//>`;
}

/** Cuts off what lies beyond a handle's reach. @param {{side: number, children: Children}} props */
export function Outlines({ side, children }) {
  const [from, size] = [-OVERHANG * side - 1, (1 + 2 * OVERHANG) * side + 2];
  return html`
    <svg x=${from} y=${from} width=${size} height=${size} viewBox="${from} ${from} ${size} ${size}">${children}</svg>`;
}

/** @param {{shape: Shape, side: number}} props */
export const Outline = ({ shape, side, ...rest }) => html`<path d="${pathData(outline(shape), side)}z" ...${rest} />`;

/** The part of the frame that a shape spans: `[[left, right], [bottom, top]]`. @param {Shape} shape */
function spanOf(shape) {
  return [0, 1].map((axis) => {
    const places = outline(shape).map((corner) => Math.min(Math.max(corner[axis], 0), 1));
    return [Math.min(...places), Math.max(...places)];
  });
}

/** @param {Shape} shape */
const areaOf = (shape) => spanOf(shape).reduce((area, [low, high]) => area * (high - low), 1);

/** At a gate's top: inside it if there is no room above, or if a quadrant may be there. @param {{gate: PlotGate, events: number, side: number}} props */
function Label({ gate, events, side }) {
  const [[left, right], [bottom, top]] = spanOf(gate.shape);
  const open = gate.shape.type === "rectangle" && gate.shape.low[1] === null && top < 1;
  const anchor =
    left + right < 0.4 || (left === 0 && right < 1)
      ? "start"
      : left + right > 1.6 || (right === 1 && left > 0)
        ? "end"
        : "middle";
  const x =
    side * { start: left, middle: (left + right) / 2, end: right }[anchor] + { start: 3, middle: 0, end: -3 }[anchor];
  const inside = top > 0.92 || (gate.shape.type === "rectangle" && top - bottom > 0.12);
  const y = open ? side - 15 : side * (1 - top) + (inside ? 11 : -15);
  return html`
    <text class="label gate-label" x=${x} y=${y} style=${{ "text-anchor": anchor }}>
      ${shortened(`${gate.inside ? "" : "Outside: "}${nameOf(gate.path)}`, 28)}
      <tspan x=${x} dy="10">${share(gate.count, events)}</tspan>
    </text>`;
}

/** @param {Grip} grip */
function cursorOf(grip) {
  if (grip.kind !== "sides" || grip.ends.every(Boolean)) return "";
  return grip.ends[0] ? "across" : "upright";
}
