// One plot's gates while they are being edited: what is held, where it is now, and its count.
import { useAnswer } from "../parts/api.js";
import { keyOf } from "../parts/format.js";
import { useEffect, useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { BODY, withJoined } from "./shapes.js";

/** @typedef {import("./shapes.js").Grip} Grip */
/** @typedef {NonNullable<ReturnType<typeof useEditing>["editing"]>} Editing */

/** @param {unknown} a @param {unknown} b */
export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/**
 * Shapes that were moved here stay on top of the server's until its plot has caught up.
 * @param {import("./session.js").Session} session
 * @param {PlotRequest | null} wanted
 * @param {{large?: boolean, coloured?: boolean, training?: number | null}} look
 */
export function useEditing(session, wanted, look = {}) {
  const asked = wanted && { folder: session.folder, plot: wanted, ...look };
  const answer = useAnswer("plot", asked, { background: !look.large });
  /** @type {EditablePlot | null} */
  const plot = answer.data;
  /** @type {PlotRequest | null} */
  const request = plot && { ...answer.asked.plot, parent: plot.parent, axes: plot.axes.map((axis) => axis.key) };
  const subject = JSON.stringify(request && [request.sample, request.parent, request.axes]);

  // `from` has the shapes as they were last handed to the session. While it differs, they are held.
  const [local, setLocal] = useState(/** @type {{subject: string, shapes: Shapes, from: Shapes} | null} */ (null));
  const [held, setHeld] = useState(/** @type {{subject: string, key: string, grip: Grip} | null} */ (null));
  const own = local?.subject === subject ? local : null;
  const latest = useRef(own);
  latest.current = own;

  const settled = answer.fresh && !(request && session.isSaving(request.sample));
  useLayoutEffect(() => {
    if (settled && own && own.from === own.shapes) setLocal(null);
  }, [settled, own]);

  /** @type {Shapes} */
  const saved = plot?.gates.map((gate) => [gate.path, gate.shape]) ?? [];
  const shapes = own?.shapes ?? saved;
  const grip = held?.subject === subject ? held : null;
  // Holding a gate is enough to ask, so that the events are loaded before it moves.
  const counting = useAnswer("count", (own || grip) && { plot: request, shapes });
  const isCounted =
    own &&
    counting.data &&
    same(counting.asked.plot.axes, request?.axes) &&
    counting.asked.plot.sample === request?.sample;
  useEffect(() => () => commit.current(), [subject]);

  /** @param {{subject: string, shapes: Shapes, from: Shapes}} next */
  const keep = (next) => {
    latest.current = next;
    setLocal(next);
  };
  const unsent = useRef(/** @type {Drawing | null} */ (null));
  const commit = useRef(() => {});
  commit.current = () => {
    const drawing = unsent.current;
    unsent.current = null;
    if (drawing?.shapes.length) session.setGates(drawing);
    if (latest.current) keep({ ...latest.current, from: latest.current.shapes });
  };

  if (!plot || !request) return { editing: null, error: answer.error, fresh: answer.fresh };
  const editing = {
    plot,
    request,
    /** Each gate as it now lies. */
    gates: plot.gates.map((gate) => {
      /** @param {Shapes} list */
      const placeIn = (list) => list.findIndex(([path]) => keyOf(path) === keyOf(gate.path));
      const count = isCounted ? counting.data[placeIn(counting.asked.shapes)] : null;
      const shape = shapes[placeIn(shapes)]?.[1] ?? gate.shape;
      const ghost = gate.ghost ?? (same(shape, gate.shape) ? null : gate.shape);
      return { ...gate, shape, ghost, count: count ?? gate.count };
    }),
    held: grip,
    /** @param {Path | null} path @param {Grip} part */
    hold: (path, part = BODY) => setHeld(path && { subject, key: keyOf(path), grip: part }),
    /** The shapes right now, even between two drawings of the page. */
    current: () => (latest.current?.shapes ?? saved).map(([, shape]) => shape),
    /**
     * Replace the shape at a place among `before`, without saving yet.
     * @param {Shape[]} before @param {number} at @param {Shape} shape @param {boolean} alone
     */
    move(before, at, shape, alone = false) {
      const from = latest.current?.from ?? saved;
      const after = alone ? before.with(at, shape) : withJoined(before, at, shape);
      /** @type {Shapes} */
      const next = from.map(([path], index) => [path, after[index]]);
      unsent.current = { plot: request, shapes: next.filter((each, index) => !same(each, from[index])) };
      keep({ subject, shapes: next, from });
    },
    commit: () => commit.current(),
  };
  return { editing, error: answer.error, fresh: answer.fresh };
}
