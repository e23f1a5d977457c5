// The geometry of editing. Everything is in places on a plot, and no shape is ever changed.

// A side can be pulled this far past the frame, to take in the events that pile up on its edge.
export const OVERHANG = 0.02;
// Sides and vertices that are this close were drawn as one.
const JOINED = 1e-5;
const SMALLEST = 0.004;
const ELLIPSE_CORNERS = 72;
const FAR = 1e3;

/**
 * What is held: the whole shape, a rectangle's sides, a polygon's vertices, or an ellipse's radius.
 * @typedef {{kind: "body"}
 *   | {kind: "sides", ends: ("low" | "high" | null)[]}
 *   | {kind: "vertices", indices: number[]}
 *   | {kind: "radius", index: number}} Grip
 * @typedef {{grip: Grip, line: Place[]}} Handle A point, or the two ends of an edge.
 */

/** @type {Grip} */
export const BODY = { kind: "body" };

/** @param {number} place */
export const inReach = (place) => Math.min(Math.max(place, -OVERHANG), 1 + OVERHANG);

/** @param {Place} a @param {Place} b @returns {Place} */
const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];

/** @param {Place} a @param {number} factor @returns {Place} */
const times = (a, factor) => [a[0] * factor, a[1] * factor];

/** @param {Place} a @param {Place} b */
export const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);

/** The two half axes, the longer first. @param {Ellipse} ellipse @returns {[Place, Place]} */
function radii({ covariance: [[xx, xy], [, yy]], distance_square }) {
  const angle = Math.atan2(2 * xy, xx - yy) / 2;
  const spread = Math.hypot((xx - yy) / 2, xy);
  const [long, short] = [spread, -spread].map((gap) => Math.sqrt(((xx + yy) / 2 + gap) * distance_square));
  return [times([Math.cos(angle), Math.sin(angle)], long), times([-Math.sin(angle), Math.cos(angle)], short)];
}

/** @param {Place} mean @param {Place} a @param {Place} b Half axes. @returns {Ellipse} */
function ellipse(mean, a, b) {
  const across = a[0] * a[1] + b[0] * b[1];
  /** @type {[Place, Place]} */
  const covariance = [
    [a[0] ** 2 + b[0] ** 2, across],
    [across, a[1] ** 2 + b[1] ** 2],
  ];
  return { type: "ellipsoid", mean, covariance, distance_square: 1 };
}

/** @param {Shape} shape @returns {Place[]} */
export function outline(shape) {
  if (shape.type === "polygon") return shape.vertices;
  if (shape.type === "rectangle") {
    const [left, bottom] = shape.low.map((end) => (end === null ? -FAR : inReach(end)));
    const [right, top] = shape.high.map((end) => (end === null ? FAR : inReach(end)));
    return [left, right, right, left].map((x, at) => [x, at < 2 ? bottom : top]);
  }
  const [a, b] = radii(shape);
  return Array.from({ length: ELLIPSE_CORNERS }, (_, step) => {
    const angle = (2 * Math.PI * step) / ELLIPSE_CORNERS;
    return plus(shape.mean, plus(times(a, Math.cos(angle)), times(b, Math.sin(angle))));
  });
}

/** Edges come first, so that points lie on top of them. @param {Shape} shape @returns {Handle[]} */
export function handlesOf(shape) {
  if (shape.type === "ellipsoid") {
    const [a, b] = radii(shape);
    return [a, b, times(a, -1), times(b, -1)].map((radius, index) => ({
      grip: { kind: "radius", index },
      line: [plus(shape.mean, radius)],
    }));
  }
  /** @type {Place[]} */
  const corners = outline(shape).map(([x, y]) => [inReach(x), inReach(y)]);
  const next = (/** @type {number} */ at) => (at + 1) % corners.length;
  if (shape.type === "polygon") {
    const parts = [...corners.map((_, at) => [at, next(at)]), ...corners.map((_, at) => [at])];
    return parts.map((indices) => ({ grip: { kind: "vertices", indices }, line: indices.map((at) => corners[at]) }));
  }
  // The Time gate of a steady run has no sides, and is pulled in from the ends of the plot.
  if ([...shape.low, ...shape.high].every((end) => end === null)) {
    const both = /** @type {const} */ (["low", "high"]);
    return both.map((end, at) => ({ grip: { kind: "sides", ends: [end, null] }, line: [[corners[at][0], 0.5]] }));
  }
  /** @type {("low" | "high")[][]} */
  const ends = corners.map((_, at) => [at % 3 ? "high" : "low", at < 2 ? "low" : "high"]);
  const edges = corners.map((corner, at) => ({
    ends: ends[at].map((end, axis) => (end === ends[next(at)][axis] ? end : null)),
    line: [corner, corners[next(at)]],
  }));
  return [...edges, ...corners.map((corner, at) => ({ ends: ends[at], line: [corner] }))]
    .filter((each) => each.ends.every((end, axis) => end === null || shape[end][axis] !== null))
    .map((each) => ({ grip: { kind: "sides", ends: each.ends }, line: each.line }));
}

/** @param {Rectangle} shape @param {("low" | "high" | null)[]} ends @param {Place} by @returns {Rectangle} */
function withSidesMoved(shape, ends, by) {
  const moved = { ...shape, low: [...shape.low], high: [...shape.high] };
  ends.forEach((end, axis) => {
    if (!end || !by[axis]) return;
    const place = inReach(inReach(shape[end][axis] ?? (end === "low" ? -FAR : FAR)) + by[axis]);
    moved[end][axis] =
      end === "low"
        ? Math.min(place, (shape.high[axis] ?? FAR) - SMALLEST)
        : Math.max(place, (shape.low[axis] ?? -FAR) + SMALLEST);
  });
  return moved;
}

/** @param {Shape} shape @param {Grip} grip @param {Place} by @returns {Shape} */
export function dragged(shape, grip, by) {
  if (shape.type === "rectangle") {
    if (grip.kind === "sides") return withSidesMoved(shape, grip.ends, by);
    const [low, high] = [shape.low, shape.high].map((ends) =>
      ends.map((end, axis) => (end === null ? null : end + by[axis])),
    );
    return { ...shape, low, high };
  }
  if (shape.type === "polygon") {
    /** @param {Place} vertex @param {number} at @returns {Place} */
    const move = (vertex, at) => {
      if (grip.kind !== "vertices") return plus(vertex, by);
      if (!grip.indices.includes(at)) return vertex;
      const [x, y] = vertex.map((place, axis) => (by[axis] ? inReach(inReach(place) + by[axis]) : place));
      return [x, y];
    };
    return { ...shape, vertices: shape.vertices.map(move) };
  }
  if (grip.kind !== "radius") return { ...shape, mean: plus(shape.mean, by) };
  const both = radii(shape);
  const held = plus(times(both[grip.index % 2], grip.index < 2 ? 1 : -1), by);
  const [length, other] = [held, both[1 - (grip.index % 2)]].map((radius) => Math.hypot(...radius));
  return length < SMALLEST ? shape : ellipse(shape.mean, held, times([-held[1], held[0]], other / length));
}

/** The held radius keeps its handle, even when it becomes the longer one. @param {Shape} before @param {Grip} grip @param {Place} by @returns {Grip} */
export function gripAfter(before, grip, by) {
  if (grip.kind !== "radius") return grip;
  const tip = plus(handlesOf(before)[grip.index].line[0], by);
  const handles = handlesOf(dragged(before, grip, by));
  return handles.toSorted((a, b) => distance(a.line[0], tip) - distance(b.line[0], tip))[0].grip;
}

/** @param {number | null} a @param {number | null} b */
const meet = (a, b) => a !== null && b !== null && Math.abs(a - b) < JOINED;

/**
 * One of a plot's shapes replaced. The others follow where they met it, as a quadrant's four do.
 * @param {Shape[]} shapes
 * @param {number} at
 * @param {Shape} after
 * @returns {Shape[]}
 */
export function withJoined(shapes, at, after) {
  const before = shapes[at];
  const rectangles = shapes.filter((each) => each.type === "rectangle");
  /** Only a line that parts two gates joins them. @param {number | null} end @param {number} axis */
  const divides = (end, axis) =>
    rectangles.some((each) => meet(each.low[axis], end)) && rectangles.some((each) => meet(each.high[axis], end));
  return shapes.map((shape, index) => {
    if (index === at) return after;
    if (shape.type === "rectangle" && before.type === "rectangle" && after.type === "rectangle") {
      /** @param {number | null} end @param {number} axis */
      const follow = (end, axis) => {
        const side = /** @type {const} */ (["low", "high"]).find((each) => meet(before[each][axis], end));
        return side && after[side][axis] !== before[side][axis] && divides(end, axis)
          ? (after[side][axis] ?? end)
          : end;
      };
      return { ...shape, low: shape.low.map(follow), high: shape.high.map(follow) };
    }
    if (shape.type === "polygon" && before.type === "polygon" && after.type === "polygon") {
      if (before.vertices.length !== after.vertices.length) return shape;
      const shared = (/** @type {Place} */ vertex) => before.vertices.findIndex((v) => distance(v, vertex) < JOINED);
      return { ...shape, vertices: shape.vertices.map((vertex) => after.vertices[shared(vertex)] ?? vertex) };
    }
    return shape;
  });
}

/** @param {Polygon} shape @param {number} after @param {Place} place @returns {Polygon} */
export const withVertex = (shape, after, place) => ({
  ...shape,
  vertices: shape.vertices.toSpliced(after + 1, 0, place),
});

/** A triangle keeps its vertices. @param {Polygon} shape @param {number} at @returns {Polygon} */
export const withoutVertex = (shape, at) =>
  shape.vertices.length > 3 ? { ...shape, vertices: shape.vertices.toSpliced(at, 1) } : shape;

/** @typedef {"polygon" | "rectangle" | "ellipse" | "range" | "quadrant"} Tool */

/** Q1 to Q4 run clockwise from the top left, as in FlowJo. */
export const QUADRANTS = [
  [false, true],
  [true, true],
  [true, false],
  [false, false],
];

/** What a tool makes of the places that it was given. Empty if they are too few. @param {Tool} tool @param {Place[]} places @returns {Shape[]} */
export function drawn(tool, places) {
  const [from, to] = [places[0], places[places.length - 1]];
  if (tool === "polygon") return places.length < 3 ? [] : [{ type: "polygon", vertices: places }];
  if (tool === "quadrant") {
    return QUADRANTS.map((positive) => ({
      type: "rectangle",
      low: to.map((place, axis) => (positive[axis] ? place : null)),
      high: to.map((place, axis) => (positive[axis] ? null : place)),
    }));
  }
  const [low, high] = [Math.min, Math.max].map((end) => [end(from[0], to[0]), end(from[1], to[1])]);
  const [width, height] = [high[0] - low[0], high[1] - low[1]];
  if (width < 2 * SMALLEST || (tool !== "range" && height < 2 * SMALLEST)) return [];
  if (tool === "ellipse") return [ellipse(times(plus(from, to), 0.5), [width / 2, 0], [0, height / 2])];
  const flat = tool === "range";
  return [{ type: "rectangle", low: [low[0], flat ? null : low[1]], high: [high[0], flat ? null : high[1]] }];
}

/**
 * The numbers of a shape that can be typed. An open side has no place.
 * @typedef {{label: string, axis: number, place: number | null, set: (place: number | null) => Shape}} Coordinate
 * @param {Shape} shape
 * @param {Grip} grip
 * @returns {Coordinate[]}
 */
export function coordinatesOf(shape, grip) {
  if (shape.type === "rectangle") {
    return [0, 1].flatMap((axis) =>
      /** @type {const} */ (["low", "high"]).map((end) => ({
        label: `${"XY"[axis]} ${end === "low" ? "from" : "to"}`,
        axis,
        place: shape[end][axis],
        set: (/** @type {number | null} */ place) => ({ ...shape, [end]: shape[end].with(axis, place) }),
      })),
    );
  }
  const vertex = grip.kind === "vertices" && grip.indices.length === 1 ? grip.indices[0] : -1;
  const point = shape.type === "polygon" ? shape.vertices[vertex] : shape.mean;
  return (point ?? []).map((own, axis) => ({
    label: `${shape.type === "polygon" ? "Vertex" : "Centre"} ${"XY"[axis]}`,
    axis,
    place: own,
    set(place) {
      const moved = /** @type {Place} */ (point.with(axis, place ?? own));
      return shape.type === "polygon"
        ? { ...shape, vertices: shape.vertices.with(vertex, moved) }
        : { ...shape, mean: moved };
    },
  }));
}
