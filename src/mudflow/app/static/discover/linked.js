// The map, a marker plot and each marker's histogram, all showing the same chosen events.
import { fill, h, svg } from "../parts/dom.js";
import { button, choice, field } from "../parts/widgets.js";
import { pixel, scatter, TOP } from "./scatter.js";

const BINS = 36, RAMP_STEPS = 64, LABELLED = 8;
const REST = "#c9ced6", BOXED = "#1c2430";
const MAP_AXES = { x: { title: "UMAP 1", ticks: [] }, y: { title: "UMAP 2", ticks: [] } };

const decoded = (text, Kind) => new Kind(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
const rgb = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
const mixed = (from, to, share) => from.map((value, at) => value + share * (to[at] - value));

export function linkedPlots(data, onchoose) {
  const numbers = decoded(data.numbers, Uint16Array), weights = decoded(data.weights, Float32Array);
  const places = decoded(data.places, Uint16Array), every = [...numbers.keys()];
  const row = (at) => places.subarray(at * every.length, (at + 1) * every.length), marker = (at) => row(at + 2);
  const colours = new Map(data.clusters.filter((each) => each.rank).map((each) => [each.number, data.colours[(each.rank - 1) % data.colours.length]]));
  const faded = new Map([...colours].map(([number, colour]) => [number, pixel(mixed(rgb(colour), [255, 255, 255], 0.62))]));
  const grey = pixel(rgb(REST)), stops = data.pseudocolour.map(rgb);
  const ramp = Array.from({ length: RAMP_STEPS }, (_, step) => {
    const along = (step / RAMP_STEPS) * (stops.length - 1), stop = Math.floor(along);
    return pixel(mixed(stops[stop], stops[stop + 1], along - stop));
  });
  const outlines = data.axes.map((_, at) => histogram(marker(at), every, weights));
  const labels = [...colours.keys()].slice(0, LABELLED).flatMap((number) => {
    const events = every.filter((at) => numbers[at] === number), [xs, ys] = [row(0), row(1)];
    const [x, y] = [xs, ys].map((values) => Uint16Array.from(events, (at) => values[at]).sort()[events.length >> 1]);
    // On one of its own events, since a cluster can lie in several pieces.
    const [middle] = events.sort((a, b) => Math.hypot(xs[a] - x, ys[a] - y) - Math.hypot(xs[b] - x, ys[b] - y));
    return events.length ? [[number, xs[middle], ys[middle]]] : [];
  });
  const plots = h(".large"), controls = h(".controls"), markers = h(".markers");
  let chosen = { events: [], colour: BOXED, title: "" }, axes = [0, 0], shade = "";

  function draw() {
    const strong = pixel(rgb(chosen.colour)), top = { events: chosen.events, colour: () => strong }, level = shade && marker(Number(shade));
    const mapLayers = shade
      ? [{ events: every, colour: (at) => ramp[Math.floor((level[at] / (TOP + 1)) * RAMP_STEPS)] }]
      : [{ events: every, colour: (at) => faded.get(numbers[at]) ?? grey }, top];
    const shared = { onclick: (at) => onchoose(numbers[at]), onbox };
    const [x, y] = axes;
    fill(plots,
      scatter({ ...shared, ...MAP_AXES, title: "Map of all events", detail: shade && "blue is dim, red is bright", xs: row(0), ys: row(1), layers: mapLayers, labels }),
      scatter({ ...shared, title: chosen.title, detail: "over all events", x: data.axes[x], y: data.axes[y], xs: marker(x), ys: marker(y), layers: [{ events: every, colour: () => grey }, top] }));
  }

  function onbox(events) {
    shade = "";
    showControls();
    choose(events, BOXED, "Events in your box");
  }

  function showControls() {
    const options = data.axes.map(({ title }, at) => [at, title]);
    const axis = (label, at) => field(label, choice(options, axes[at], (value) => ((axes[at] = Number(value)), draw())));
    fill(controls, field("Colour the map by", choice([["", "Finding"], ...options], shade, (value) => ((shade = value), draw()))), h(".pair", axis("X", 0), axis("Y", 1)));
  }

  function choose(events, colour, title) {
    chosen = { events, colour, title };
    fill(markers, data.axes.map((axis, at) => button([
      svg("svg", { viewBox: `0 0 ${BINS} 10`, preserveAspectRatio: "none", "aria-hidden": "true" },
        svg("path", { d: outlines[at], fill: REST }), svg("path", { d: histogram(marker(at), events, weights), fill: colour, "fill-opacity": 0.8 })),
      h("span", axis.title.replace(/ \(.*\)$/, "")),
    ], () => ((axes = [at, axes[1] === at ? axes[0] : axes[1]]), showControls(), draw()), { title: `Plot ${axis.title}` })));
    draw();
  }

  return {
    element: [controls, plots, markers],
    colourOf: (number) => colours.get(number),
    show(cluster) {
      axes = [...cluster.axes];
      showControls();
      choose(every.filter((at) => numbers[at] === cluster.number), colours.get(cluster.number) ?? BOXED, cluster.rank ? `Finding ${cluster.rank}` : `Cluster ${cluster.number}`);
    },
  };
}

/** The path of a histogram whose peak fills the height. */
function histogram(values, events, weights) {
  const counts = new Array(BINS).fill(0);
  for (const at of events) counts[Math.floor((values[at] / (TOP + 1)) * BINS)] += weights[at];
  const peak = Math.max(...counts, 1);
  return `M0 10 ${counts.map((count, bin) => `${bin + 0.5} ${10 - (10 * count) / peak}`).join(" ")} ${BINS} 10z`;
}
