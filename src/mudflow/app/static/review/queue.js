// The list of samples. Only the rows in view exist, so a thousand cost no more than ten.
import { fill, h } from "../parts/dom.js";
import { baseName, whole } from "../parts/format.js";
import { here, note } from "../parts/route.js";
import { button, choice, remembered } from "../parts/widgets.js";

const ROW = 28, SPARE = 6;

export const isApproved = (entry) => Boolean(entry.approval && !entry.approval.stale);

const FILTERS = {
  "": ["All", () => true],
  flagged: ["Flagged", (entry) => entry.verdict !== "pass"],
  waiting: ["To approve", (entry) => entry.verdict !== "failed" && !isApproved(entry)],
  corrected: ["Corrected", (entry) => entry.edits > 0],
};

export function queueOf(results, { samples, labels }, onchoose) {
  const places = new Map(samples.map((entry, at) => [entry.name, at]));
  const rows = h(""), progress = h("p"), meter = h("progress", { "aria-label": "Approved" });
  const list = h(".queue-rows", { onscroll: draw, tabindex: -1 }, rows);
  const search = remembered("search", "", draw, { placeholder: "Find", "aria-label": "Find a sample" });
  const only = choice(Object.entries(FILTERS).map(([value, [label]]) => [value, label]), here().only,
    (value) => (note({ only: value }), only.blur(), draw()), { "aria-label": "Show" });
  let chosen = null, drawn = "";

  function visible() {
    const text = search.value.toLowerCase();
    return samples.filter((entry) => FILTERS[only.value][1](entry) && entry.name.toLowerCase().includes(text));
  }

  function draw() {
    const shown = visible(), gated = samples.filter((entry) => entry.verdict !== "failed");
    rows.style.height = `${shown.length * ROW}px`;
    const first = Math.max(0, Math.floor(list.scrollTop / ROW) - SPARE);
    const inView = shown.slice(first, first + Math.ceil(list.clientHeight / ROW) + 2 * SPARE);
    const approved = gated.filter(isApproved).length, state = JSON.stringify([chosen, first, inView]);
    progress.textContent = `${whole(approved)} of ${whole(gated.length)} approved`;
    meter.value = approved / Math.max(gated.length, 1);
    // Rows that have not changed stay, so that a click on one is not lost.
    if (state !== drawn) fill(rows, shown.length ? inView.map((entry, at) => row(entry, first + at)) : h("p", "No sample matches."));
    drawn = state;
  }

  function row(entry, at) {
    const marks = [entry.edits > 0 && h("i", { title: "Corrected" }, "✎"), isApproved(entry) && h("i.approved", { title: "Approved" }, "✓")];
    return button([h("i.key", { class: entry.verdict }), h("span", h("bdi", labels[places.get(entry.name)])), marks], () => onchoose(entry.name),
      { title: entry.name, style: { top: `${at * ROW}px` }, "aria-current": entry.name === chosen && "true" });
  }

  search.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && visible().length) search.blur(), onchoose(visible()[0].name);
  });
  new ResizeObserver(draw).observe(list);
  return {
    element: h(".queue", h("b", { title: results }, baseName(results)), progress, meter, h(".queue-filters", search, only), list),
    entry: (name) => samples[places.get(name)] ?? samples.find((entry) => entry.verdict !== "failed") ?? samples[0],
    update(entry) {
      samples[places.get(entry.name)] = entry;
      draw();
    },
    choose(name) {
      chosen = name;
      draw();
      const top = visible().findIndex((entry) => entry.name === name) * ROW;
      if (top >= 0) list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + ROW - list.clientHeight));
      draw();
    },
    step(direction) {
      const onward = visible().filter((entry) => (places.get(entry.name) - places.get(chosen)) * direction > 0);
      return onward.at(direction > 0 ? 0 : -1)?.name ?? chosen;
    },
    nextWaiting() {
      const waiting = visible().filter(FILTERS.waiting[1]);
      return (waiting.find((entry) => places.get(entry.name) > places.get(chosen)) ?? waiting[0])?.name ?? chosen;
    },
  };
}
