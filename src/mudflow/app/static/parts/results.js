// Lists of result folders, and the screen that each kind opens on.
import { call, fileAddress } from "./api.js";
import { newest } from "./apply.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { address, here, note } from "./route.js";
import { empty, fileLink } from "./widgets.js";

const KINDS = { gate: "Gating", discover: "Discovery", cluster: "Clustering", evaluate: "Evaluation" };

export const reportAddress = (path) => `/report?${new URLSearchParams({ path })}`;

export function resultLink(each) {
  const { path, command, samples, report } = each;
  const detail = (KINDS[command] ?? command) + (samples ? ` of ${counted(samples, "sample")}` : "");
  if (command === "gate") return fileLink(each, address("review", { results: path }), detail);
  if (command === "discover") return fileLink(each, address("discover", { found: path }), detail);
  if (!report) return fileLink(each, null, `${detail}, without a report`);
  return fileLink(each, fileAddress(`${path}/report.html`), `${detail}, opens its report`, { target: "_blank" });
}

export const listCard = (title, links, otherwise) =>
  h("section.card.list", h("h2", title), links.length ? h("", links) : h("p.soft", otherwise));

/** The folder that the address names, or else the newest. Without any, the screen says so. */
export async function chosenResults({ main, signal }) {
  const found = await call("catalogue", { path: here().in ?? "" });
  const path = here().results ?? newest(found.results.filter((each) => each.command === "gate"));
  if (signal.aborted) return {};
  if (path) note({ results: path });
  else fill(main, empty("Nothing is gated yet", "Gate some samples, and they will be waiting here.", h("a.button.primary", { href: address("gate") }, "Gate samples")));
  return { path, found };
}
