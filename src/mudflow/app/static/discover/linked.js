// The map, a marker plot and each marker's histogram, all showing the same chosen events.
import { html } from "../parts/ui.js";
import { Choice, Field } from "../parts/widgets.js";
import { useLayoutEffect, useMemo, useState } from "../vendor/hooks.js";
import { pixel, Scatter, TOP } from "./scatter.js";

/**
 * @typedef {{number: number, rank: number, events: number, percent_of_total: number, phenotype: string,
 *   status: string, parent: string, nearest: string, differences: string, looks_like: string,
 *   in_training: string, percent_in_training?: string, since_training?: string, nearest_cluster?: string,
 *   samples: Record<string, number>, axes: number[]}} Cluster
 * @typedef {{clustered: boolean, verdicts: Record<string, string>,
 *   clusters: Cluster[], axes: PlotAxis[], report: boolean, colours: string[], pseudocolour: string[],
 *   samples: number, samples_shown: number, events: Record<string, number>, names: Record<string, string>,
 *   revision: string, numbers: string, weights: string, places: string}} Discovery
 */

const BINS = 36;
const RAMP_STEPS = 64;
const REST = "#c9ced6";
const BOXED = "#1c2430";
// How far apart two names on the map must be, across and up, as shares of it.
const LABEL_ROOM = [0.2, 0.04];
const MAP_AXES = { x: { title: "UMAP 1", ticks: [] }, y: { title: "UMAP 2", ticks: [] } };

/** @param {string} text */
const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer;

/** @param {string} colour */
const rgb = (colour) => [1, 3, 5].map((at) => Number.parseInt(colour.slice(at, at + 2), 16));

/** @param {number[]} from @param {number[]} to @param {number} share */
const mixed = (from, to, share) => from.map((value, at) => value + share * (to[at] - value));

/** @param {Discovery} data @param {Cluster} cluster */
export const colourOf = (data, cluster) => data.colours[cluster.rank - 1] ?? BOXED;

/** @param {Discovery} data @param {Cluster} cluster */
export const titleOf = (data, { rank, number }) => (rank && !data.clustered ? `Finding ${rank}` : `Cluster ${number}`);

/** What does not change with the choice. @param {Discovery} data */
function unpacked(data) {
  const [numbers, weights, places] = [
    new Uint16Array(bytes(data.numbers)),
    new Float32Array(bytes(data.weights)),
    new Uint16Array(bytes(data.places)),
  ];
  const every = [...numbers.keys()];
  const rows = Array.from({ length: data.axes.length + 2 }, (_, at) =>
    places.subarray(at * every.length, (at + 1) * every.length),
  );
  const [xs, ys, ...markers] = rows;
  const findings = data.clusters.filter((each) => each.rank);
  const stops = data.pseudocolour.map(rgb);

  /** The path of a histogram whose peak fills the height. @param {Uint16Array} values @param {number[]} events */
  function histogram(values, events) {
    const counts = new Array(BINS).fill(0);
    for (const at of events) counts[Math.floor((values[at] / (TOP + 1)) * BINS)] += weights[at];
    const peak = Math.max(...counts, 1);
    return `M0 10 ${counts.map((count, bin) => `${bin + 0.5} ${10 - (10 * count) / peak}`).join(" ")} ${BINS} 10z`;
  }

  /** @type {import("./scatter.js").MapLabel[]} */
  const labels = [];
  const known = data.clusters
    .filter((each) => each.status === "known" && each.nearest)
    .sort((a, b) => b.events - a.events);
  for (const cluster of [...findings, ...known]) {
    const events = every.filter((at) => numbers[at] === cluster.number);
    const [x, y] = [xs, ys].map((values) => Uint16Array.from(events, (at) => values[at]).sort()[events.length >> 1]);
    // On one of its own events, since a cluster can lie in several pieces.
    const [middle] = events.sort((a, b) => Math.hypot(xs[a] - x, ys[a] - y) - Math.hypot(xs[b] - x, ys[b] - y));
    const label = { text: String(cluster.rank || cluster.nearest), x: xs[middle], y: ys[middle], known: !cluster.rank };
    const crowds = (/** @type {typeof label} */ other) =>
      other.text === label.text ||
      [other.x - label.x, other.y - label.y].every((gap, axis) => Math.abs(gap) < LABEL_ROOM[axis] * TOP);
    if (events.length && (cluster.rank || !labels.some(crowds))) labels.push(label);
  }

  return {
    ...{ numbers, every, xs, ys, markers, labels, histogram },
    outlines: markers.map((values) => histogram(values, every)),
    faded: new Map(
      findings.map((each) => [each.number, pixel(mixed(rgb(colourOf(data, each)), [255, 255, 255], 0.62))]),
    ),
    ramp: Array.from({ length: RAMP_STEPS }, (_, step) => {
      const along = (step / RAMP_STEPS) * (stops.length - 1);
      return pixel(mixed(stops[Math.floor(along)], stops[Math.floor(along) + 1], along % 1));
    }),
  };
}

/** @param {{data: Discovery, chosen: Cluster, onChoose: (number: number) => void}} props */
export function LinkedPlots({ data, chosen, onChoose }) {
  const { numbers, every, xs, ys, markers, labels, histogram, outlines, faded, ramp } = useMemo(
    () => unpacked(data),
    [data],
  );
  const [[x, y], setAxes] = useState(chosen.axes);
  const [shade, setShade] = useState("");
  const [boxed, setBoxed] = useState(/** @type {number[] | null} */ (null));
  useLayoutEffect(() => {
    setAxes(chosen.axes);
    setBoxed(null);
  }, [chosen]);

  const colour = boxed ? BOXED : colourOf(data, chosen);
  const { mapLayers, layers, shapes } = useMemo(() => {
    const [grey, strong] = [REST, colour].map((each) => pixel(rgb(each)));
    const top = { events: boxed ?? every.filter((at) => numbers[at] === chosen.number), colour: () => strong };
    const level = (/** @type {number} */ at) => ramp[Math.floor((markers[Number(shade)][at] / (TOP + 1)) * RAMP_STEPS)];
    const tint = (/** @type {number} */ at) => faded.get(numbers[at]) ?? grey;
    return {
      mapLayers: shade ? [{ events: every, colour: level }] : [{ events: every, colour: tint }, top],
      layers: [{ events: every, colour: () => grey }, top],
      shapes: markers.map((values) => histogram(values, top.events)),
    };
  }, [data, chosen, boxed, shade]);

  const shared = {
    onDot(/** @type {number} */ event) {
      setBoxed(null);
      onChoose(numbers[event]);
    },
    onBox(/** @type {number[]} */ events) {
      setShade("");
      setBoxed(events);
    },
  };
  const options = data.axes.map(({ title }, at) => [String(at), title]);
  const title = boxed ? "Events in your box" : titleOf(data, chosen);
  return html`
    <div class="controls">
      <${Field} label="Colour by"><${Choice} options=${[["", data.clustered ? "Cluster" : "Finding"], ...options]} value=${shade} onChoose=${setShade} /><//>
      <${Field} label="X"><${Choice} options=${options} value=${x} onChoose=${(/** @type {string} */ at) => setAxes([Number(at), y])} /><//>
      <${Field} label="Y"><${Choice} options=${options} value=${y} onChoose=${(/** @type {string} */ at) => setAxes([x, Number(at)])} /><//>
    </div>
    <div class="large">
      <${Scatter} ...${shared} ...${MAP_AXES} title="Map" detail=${shade ? "blue is dim, red is bright" : "click, or drag a box"}
        xs=${xs} ys=${ys} layers=${mapLayers} labels=${labels} />
      <${Scatter} ...${shared} title=${title} x=${data.axes[x]} y=${data.axes[y]} xs=${markers[x]} ys=${markers[y]} layers=${layers} />
    </div>
    <div class="markers">
      ${data.axes.map(
        (axis, at) => html`
          <button title="Plot ${axis.title}" onClick=${() => setAxes([at, y === at ? x : y])}>
            <svg viewBox="0 0 ${BINS} 10" preserveAspectRatio="none" aria-hidden="true">
              <path d=${outlines[at]} fill=${REST} /><path d=${shapes[at]} fill=${colour} fill-opacity="0.8" />
            </svg>
            <span>${axis.title.replace(/ \(.*\)$/, "")}</span>
          </button>`,
      )}
    </div>`;
}
