// Drawing a polygon on a plot: a click for each corner, and dragging one to move it.
import { fill, svg } from "../parts/dom.js";
import { pathData, placeOf } from "../parts/plot.js";

const REACH = 8;

/** `onchange` gets the corners of a closed polygon, or null while there is none. */
export function polygonTool(picture, side, onchange) {
  const layer = svg("g.polygon");
  let corners = [], closed = false, pointer = null, dragged = -1;

  const near = (place) => corners.findIndex(([x, y]) => Math.hypot(x - place[0], y - place[1]) * side < REACH);

  function draw() {
    const line = closed || !pointer ? corners : [...corners, pointer];
    fill(layer, corners.length > 0 && svg("path", { d: pathData(line, side) + (closed ? "z" : "") }),
      corners.map(([x, y]) => svg("circle", { cx: side * x, cy: side * (1 - y), r: 3.2 })));
  }

  function set(next, isClosed) {
    [corners, closed] = [next, isClosed];
    draw();
    onchange(closed ? corners : null);
  }

  const close = () => !closed && corners.length >= 3 && set(corners, true);

  picture.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    document.activeElement.blur();
    const place = placeOf(event, picture, side), at = near(place);
    if (closed && at >= 0) (dragged = at), picture.setPointerCapture(event.pointerId);
    // The second click of a double click lands on the last corner.
    else if (at >= 0 && (at === 0 || at === corners.length - 1)) close();
    else set([...(closed ? [] : corners), place], false);
  });
  picture.addEventListener("pointermove", (event) => {
    pointer = placeOf(event, picture, side);
    if (dragged >= 0) corners = corners.with(dragged, pointer);
    draw();
  });
  picture.addEventListener("pointerup", () => {
    if (dragged >= 0) set(corners, true);
    dragged = -1;
  });
  picture.classList.add("drawable");
  picture.append(layer);
  return { close, set, clear: () => set([], false), shorten: () => set(corners.slice(0, -1), false) };
}
