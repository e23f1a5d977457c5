// Events as dots on a canvas, on which one can click a dot or drag a box.
import { h, svg } from "../parts/dom.js";
import { figure, frame, MARGIN, placeOf } from "../parts/plot.js";

export const TOP = 2 ** 16 - 1;
const SIDE = 280, PIXELS = 640, CLICK = 0.012, REACH = 0.04;

/** `layers` are `{events, colour}`, the last on top. `colour(event)` is a pixel's four bytes. */
export function scatter({ title, detail, x, y, xs, ys, layers, labels = [], onclick, onbox }) {
  const width = SIDE + MARGIN.left + MARGIN.right, height = SIDE + MARGIN.top + MARGIN.bottom;
  const style = { left: `${(100 * MARGIN.left) / width}%`, top: `${(100 * MARGIN.top) / height}%`, width: `${(100 * SIDE) / width}%` };
  const canvas = h("canvas", { width: PIXELS, height: PIXELS, style }), box = svg("rect.box");
  const picture = frame(x, y, SIDE, box, labels.map(([text, across, up]) => svg("text.label", { x: (SIDE * across) / TOP, y: SIDE * (1 - up / TOP) + 3 }, text)));
  paint(canvas, xs, ys, layers);
  let start = null;

  const span = (event) => placeOf(event, picture, SIDE).map((end, at) => [Math.min(start[at], end), Math.max(start[at], end)]);
  picture.classList.add("drawable");
  picture.addEventListener("pointerdown", (event) => {
    start = placeOf(event, picture, SIDE);
    picture.setPointerCapture(event.pointerId);
  });
  picture.addEventListener("pointermove", (event) => {
    if (!start) return;
    const [[left, right], [bottom, top]] = span(event);
    for (const [name, value] of Object.entries({ x: left, y: 1 - top, width: right - left, height: top - bottom })) box.setAttribute(name, SIDE * value);
  });
  picture.addEventListener("pointerup", (event) => {
    if (!start) return;
    const [[left, right], [bottom, top]] = span(event).map((ends) => ends.map((end) => end * TOP));
    const events = [...xs.keys()], gap = (at) => Math.hypot(xs[at] - left, ys[at] - bottom);
    start = null;
    if (Math.max(right - left, top - bottom) > CLICK * TOP) {
      onbox(events.filter((at) => xs[at] >= left && xs[at] <= right && ys[at] >= bottom && ys[at] <= top));
    } else {
      const nearest = events.reduce((best, at) => (gap(at) < gap(best) ? at : best));
      if (gap(nearest) < REACH * TOP) onclick(nearest);
    }
  });
  return figure(title, detail, SIDE, h(".layered", canvas, picture));
}

export const pixel = ([red, green, blue]) => new Uint32Array(Uint8Array.of(red, green, blue, 255).buffer)[0];

function paint(canvas, xs, ys, layers) {
  const image = new ImageData(PIXELS, PIXELS), pixels = new Uint32Array(image.data.buffer);
  for (const { events, colour } of layers) {
    // A handful of events would vanish as small dots.
    const size = events.length < 400 ? 5 : events.length < 2000 ? 3 : 2, scale = (PIXELS - size) / TOP;
    for (const at of events) {
      const corner = Math.round((TOP - ys[at]) * scale) * PIXELS + Math.round(xs[at] * scale);
      for (let row = 0; row < size; row += 1) pixels.fill(colour(at), corner + row * PIXELS, corner + row * PIXELS + size);
    }
  }
  canvas.getContext("2d").putImageData(image, 0, 0);
}
