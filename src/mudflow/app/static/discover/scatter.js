// Events as dots on a canvas, on which one can click a dot or drag a box.
import { Figure, Frame, MARGIN, placeOf } from "../parts/plot.js";
import { html } from "../parts/ui.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";

/** `colour(event)` is a pixel's four bytes. @typedef {{events: number[], colour: (event: number) => number}} Layer */
/** @typedef {{text: string, x: number, y: number, known: boolean}} MapLabel */

export const TOP = 2 ** 16 - 1;
const SIDE = 280;
const PIXELS = 640;
// As shares of an axis: a box smaller than the first is a click, on a dot within the second.
const CLICK = 0.012;
const REACH = 0.04;

/**
 * @param {{title: string, detail?: string, x: PlotAxis, y: PlotAxis, xs: Uint16Array, ys: Uint16Array,
 *   layers: Layer[], labels?: MapLabel[], onDot: (event: number) => void, onBox: (events: number[]) => void}} props
 */
export function Scatter({ title, detail, x, y, xs, ys, layers, labels = [], onDot, onBox }) {
  const canvas = useRef(/** @type {HTMLCanvasElement | null} */ (null));
  const [corners, setCorners] = useState(/** @type {Place[]} */ ([]));
  useLayoutEffect(
    () => canvas.current?.getContext("2d")?.putImageData(painted(xs, ys, layers), 0, 0),
    [xs, ys, layers],
  );
  const [[left, right], [bottom, top]] = [0, 1].map((axis) =>
    corners.map((corner) => corner[axis]).sort((a, b) => a - b),
  );

  /** @param {PointerEvent} event */
  function press(event) {
    /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
    setCorners([placeOf(event, SIDE), placeOf(event, SIDE)]);
  }

  function release() {
    if (!corners.length) return;
    setCorners([]);
    const events = [...xs.keys()];
    if (Math.max(right - left, top - bottom) > CLICK) {
      return onBox(
        events.filter(
          (at) => xs[at] >= left * TOP && xs[at] <= right * TOP && ys[at] >= bottom * TOP && ys[at] <= top * TOP,
        ),
      );
    }
    const gap = (/** @type {number} */ at) => Math.hypot(xs[at] / TOP - left, ys[at] / TOP - bottom);
    const nearest = events.reduce((best, at) => (gap(at) < gap(best) ? at : best));
    if (gap(nearest) < REACH) onDot(nearest);
  }

  const [width, height] = [SIDE + MARGIN.left + MARGIN.right, SIDE + MARGIN.top + MARGIN.bottom];
  const style = {
    left: `${(100 * MARGIN.left) / width}%`,
    top: `${(100 * MARGIN.top) / height}%`,
    width: `${(100 * SIDE) / width}%`,
  };
  return html`
    <${Figure} title=${title} detail=${detail} side=${SIDE}>
      <div class="layered">
        <canvas ref=${canvas} width=${PIXELS} height=${PIXELS} style=${style} />
        <${Frame} x=${x} y=${y} side=${SIDE} class="frame drawable" onPointerDown=${press} onPointerUp=${release}
          onPointerMove=${(/** @type {PointerEvent} */ event) => corners.length && setCorners([corners[0], placeOf(event, SIDE)])}>
          ${corners.length > 0 && html`<rect class="box" x=${SIDE * left} y=${SIDE * (1 - top)} width=${SIDE * (right - left)} height=${SIDE * (top - bottom)} />`}
          ${labels.map(
            (each) =>
              html`<text class=${each.known ? "known" : "label"} x=${(SIDE * each.x) / TOP} y=${SIDE * (1 - each.y / TOP) + 3}>${each.text}</text>`,
          )}
        <//>
      </div>
    <//>`;
}

/** @param {number[]} colour Red, green and blue. */
export const pixel = (colour) => new Uint32Array(Uint8Array.of(...colour, 255).buffer)[0];

/** @param {Uint16Array} xs @param {Uint16Array} ys @param {Layer[]} layers The last lies on top. */
function painted(xs, ys, layers) {
  const image = new ImageData(PIXELS, PIXELS);
  const pixels = new Uint32Array(image.data.buffer);
  for (const { events, colour } of layers) {
    // A handful of events would vanish as small dots.
    const size = events.length < 400 ? 5 : events.length < 2000 ? 3 : 2;
    const scale = (PIXELS - size) / TOP;
    for (const at of events) {
      const corner = Math.round((TOP - ys[at]) * scale) * PIXELS + Math.round(xs[at] * scale);
      for (let row = 0; row < size; row += 1)
        pixels.fill(colour(at), corner + row * PIXELS, corner + row * PIXELS + size);
    }
  }
  return image;
}
