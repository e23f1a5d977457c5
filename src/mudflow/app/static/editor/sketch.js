// Drawing a new shape, before it is known what it is for.
import { pathData } from "../parts/plot.js";
import { html } from "../parts/ui.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { Outline, Outlines } from "./canvas.js";
import { distance, drawn, inReach } from "./shapes.js";

/** @typedef {import("./shapes.js").Tool} Tool */
/** @typedef {{tool: Tool | null, places: Place[], pointer: Place | null, shapes: Shape[]}} State */
/** @typedef {ReturnType<typeof useSketch>} Sketch */

// A click this near a polygon's first or last vertex closes it.
const REACH = 0.022;
/** @type {State} */
const BLANK = { tool: null, places: [], pointer: null, shapes: [] };

/** `shapes` has the finished drawing. It is dropped when the plot's `subject` changes. @param {string} subject */
export function useSketch(subject) {
  const [, redraw] = useState(BLANK);
  const state = useRef(BLANK);
  /** @param {Partial<State>} changes */
  const set = (changes) => {
    state.current = { ...state.current, ...changes };
    redraw(state.current);
  };
  useLayoutEffect(() => set(BLANK), [subject]);

  /** @param {Place[]} places */
  function finish(places) {
    const { tool } = state.current;
    const shapes = tool && places.length ? drawn(tool, places) : [];
    if (shapes.length) set({ ...BLANK, shapes });
    else if (tool !== "polygon") set({ places: [] });
  }

  return {
    tool: state.current.tool,
    shapes: state.current.shapes,
    /** @param {Tool | null} tool */
    take: (tool) => set({ ...BLANK, tool }),
    close: () => finish(state.current.places),
    shorten: () => set({ places: state.current.places.slice(0, -1) }),
    /** @param {Place} place */
    press([x, y]) {
      const { places } = state.current;
      /** @type {Place} */
      const place = [inReach(x), inReach(y)];
      if ([places[0], places.at(-1)].some((end) => end && distance(end, place) < REACH)) finish(places);
      else set({ places: [...places, place], pointer: place });
    },
    /** @param {Place} place */
    move: ([x, y]) => state.current.tool && set({ pointer: [inReach(x), inReach(y)] }),
    release() {
      const { tool, places, pointer } = state.current;
      if (tool !== "polygon" && places.length && pointer) finish([places[0], pointer]);
    },
    /** @param {number} side */
    draw(side) {
      const { tool, places, pointer, shapes } = state.current;
      const line = pointer ? [...places, pointer] : places;
      const growing = tool && tool !== "polygon" && line.length ? drawn(tool, line) : shapes;
      const corners = tool === "polygon" ? places : [];
      return html`
        <g class="sketch">
          <${Outlines} side=${side}>${growing.map((shape) => html`<${Outline} shape=${shape} side=${side} />`)}<//>
          ${corners.length > 0 && html`<path d=${pathData(line, side)} />`}
          ${corners.map(([x, y]) => html`<circle cx=${side * x} cy=${side * (1 - y)} r="3" />`)}
        </g>`;
    },
  };
}
