// How well each population was learned, in words and on its own plot.
import { call, fileAddress } from "../parts/api.js";
import { newest } from "../parts/apply.js";
import { fill, h } from "../parts/dom.js";
import { baseName, counted, fixed, whole } from "../parts/format.js";
import { plot } from "../parts/plot.js";
import { address, here, note } from "../parts/route.js";
import { badge, bullets, button, empty, heading, indented, key, tile } from "../parts/widgets.js";

const EXCELLENT = 0.97, POOR = 0.75;

export async function modelScreen({ main, signal }) {
  const path = here().model ?? newest((await call("catalogue", { path: here().in ?? "" })).models);
  if (!path) {
    return fill(main, empty("No model yet", "After training, this page says how well each population was learned.",
      h("a.button.primary", { href: address("train") }, "Train a model")));
  }
  const model = await call("model", { path });
  if (signal.aborted) return;
  note({ model: path });
  const { populations } = model, scored = populations.filter((each) => each.f1 !== null);
  const weak = scored.filter((each) => each.f1 < model.weak), detail = h("section.card.scrolled");
  const rows = populations.map((each, at) => {
    const [kind, word] = verdictOf(each, model);
    return h("tr", { onclick: () => look(at) },
      h("th.node.grows", indented(each.path), key(each.colour), button(each.path.at(-1), () => {}, { class: "plain" })),
      h("td.soft", whole(each.events)),
      h("td", each.f1 !== null && [h("span.meter", { class: kind, style: { "--share": `${100 * each.f1}%` } }), fixed(each.f1, 3)]),
      h("td.text", badge(kind, word)));
  });

  function look(at) {
    const each = populations[at], panel = model.plots.find((one) => one.populations.some(({ index }) => index === at));
    rows.forEach((row, index) => row.classList.toggle("chosen", index === at));
    note({ population: at });
    fill(detail, h("h2", each.path.at(-1)), h(".rows",
      h("p", verdictOf(each, model)[2]),
      panel && plot(panel, { side: 230, detail: "training samples" }),
      each.how && h("p.note", `On a new sample: ${each.how[0].toLowerCase()}${each.how.slice(1)}.`)));
  }

  fill(main,
    heading(baseName(path), `Learned from ${counted(model.samples, "sample")}. F1 is the agreement with your gates, from 0 to 1, on samples held out of training.`,
      model.report && h("a.button", { href: fileAddress(model.report), target: "_blank" }, "Training report"),
      h("a.button.primary", { href: address("gate", { model: path }) }, "Gate new samples")),
    h(".columns.model",
      h(".stack",
        scored.length > 0 && h(".tiles",
          tile(fixed(scored.reduce((sum, each) => sum + each.f1, 0) / scored.length, 3), "mean held-out F1"),
          tile(whole(scored.length - weak.length), "learned well", "pass"),
          tile(whole(weak.length), "to check by eye", weak.length > 0 && "review"),
          tile(whole(populations.length - scored.length), "not measured")),
        h("section.card.scrolled", h(".rows",
          h("table.compact.choosable", h("thead", h("tr", h("th", "Population"), h("th", "Training events"), h("th", "Held-out F1"), h("th"))), h("tbody", rows)),
          model.notes.length > 0 && [h("h4", "Notes from training"), bullets(model.notes)]))),
      detail));
  const worst = populations.indexOf(scored.toSorted((a, b) => a.f1 - b.f1)[0]);
  const first = populations[here().population] ? Number(here().population) : worst < 0 ? populations.length - 1 : worst;
  look(first);
  rows[first].scrollIntoView({ block: "nearest" });
}

function verdictOf({ f1, unavailable }, model) {
  if (unavailable) return ["failed", "Not available", unavailable];
  if (f1 === null) {
    const why = model.samples < 2 ? "There was only one sample, so none could be held out." : "It had too few events in the held-out samples, or was not part of that check.";
    return ["plain", "Not measured", `${why} Look at this gate when you review.`];
  }
  // 1 - F1 is the errors over the sum of both counts, which is twice the population's size.
  const errors = 200 * (1 - f1), share = errors < 1.5 ? `${errors < 1 ? "fewer than" : "about"} 1 was` : `about ${whole(errors)} were`;
  const gap = `On held-out samples, for every 100 events in this population, ${share} missed or wrongly added.`;
  if (f1 >= model.weak) return ["pass", f1 >= EXCELLENT ? "Excellent" : "Good", gap];
  return [f1 < POOR ? "failed" : "review", f1 < POOR ? "Poor" : "Fair", `${gap} Look at this gate when you review. More gated samples, or more consistent gates, should help.`];
}
