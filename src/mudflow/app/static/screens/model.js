// How well each population was learned, in words and on its own plot.
import { fileAddress } from "../parts/api.js";
import { baseName, counted, fixed, keyOf, nameOf, newestFirst, whole } from "../parts/format.js";
import { Plot } from "../parts/plot.js";
import { address, note, useAddress } from "../parts/route.js";
import { Shell, useFiles, WithCatalogue } from "../parts/shell.js";
import { classes, html } from "../parts/ui.js";
import { Awaited, Badge, Bullets, Empty, Heading, Node, Tile } from "../parts/widgets.js";
import { useEffect } from "../vendor/hooks.js";

/**
 * @typedef {{path: Path, events: number, f1: number | null, unavailable: string, how: string, colour?: string}} Learned
 * @typedef {{samples: number, notes: string[], weak: number, report: string | null, populations: Learned[], plots: ReportPlot[]}} Model
 */

const EXCELLENT = 0.97;
const POOR = 0.75;

export const ModelScreen = () => html`<${WithCatalogue} Screen=${Chosen} />`;

/** @param {{found: Catalogue}} props */
function Chosen({ found }) {
  const path = useAddress().model ?? newestFirst(found.models)[0]?.path;
  const { data, error, asked } = useFiles("model", path ? { path } : null);
  if (path) {
    return html`<${Shell} kind="model-screen">${data ? html`<${Scores} path=${asked.path} model=${data} />` : html`<${Awaited} error=${error} />`}<//>`;
  }
  return html`
    <${Shell}>
      <${Empty} title="No model yet" text="After training, this page says how well each population was learned.">
        <a class="button primary" href=${address("train")}>Train a model</a>
      <//>
    <//>`;
}

/** @param {{path: string, model: Model}} props */
function Scores({ path, model }) {
  const { population } = useAddress();
  const { populations } = model;
  const scored = populations.flatMap(({ f1 }) => f1 ?? []);
  const weak = scored.filter((f1) => f1 < model.weak).length;
  const worst = populations.find((each) => each.f1 === Math.min(...scored));
  const chosen =
    populations.find((each) => keyOf(each.path) === population) ?? worst ?? populations[populations.length - 1];
  const plot = model.plots.find((one) => one.populations.some((each) => keyOf(each.path) === keyOf(chosen.path)));
  useEffect(() => void document.querySelector("tr.chosen")?.scrollIntoView({ block: "nearest" }), [path]);

  /** @param {Learned} each */
  function row(each) {
    const [kind, word] = verdictOf(each, model);
    const meter = html`<span class="meter ${kind}" style=${{ "--share": `${100 * (each.f1 ?? 0)}%` }} />`;
    return html`
      <tr class=${classes(each === chosen && "chosen")} onClick=${() => note({ population: keyOf(each.path) })}>
        <${Node} path=${each.path} colour=${each.colour ?? "none"}><button class="plain">${nameOf(each.path)}</button><//>
        <td class="soft spare">${whole(each.events)}</td>
        <td>${each.f1 !== null && [meter, fixed(each.f1, 3)]}</td>
        <td class="text"><${Badge} kind=${kind}>${word}<//></td>
      </tr>`;
  }

  return html`
    <${Heading} title=${baseName(path)}
      text="Learned from ${counted(model.samples, "sample")}. F1 is the agreement with your gates, from 0 to 1, on samples held out of training.">
      ${model.report && html`<a class="button" href=${fileAddress(model.report)} target="_blank">Training report</a>`}
      <a class="button primary" href=${address("gate", { model: path })}>Gate new samples</a>
    <//>
    <div class="columns model">
      <div class="stack">
        ${
          scored.length > 0 &&
          html`
            <div class="tiles">
              <${Tile} value=${fixed(scored.reduce((sum, f1) => sum + f1, 0) / scored.length, 3)} label="mean F1" />
              <${Tile} value=${whole(scored.length - weak)} label="learned well" kind="pass" />
              <${Tile} value=${whole(weak)} label="to check by eye" kind=${weak > 0 && "review"} />
              <${Tile} value=${whole(populations.length - scored.length)} label="not measured" />
            </div>`
        }
        <section class="card scrolled">
          <div class="rows">
            <table class="compact choosable">
              <thead><tr><th>Population</th><th class="spare">Training events</th><th>Held-out F1</th><th /></tr></thead>
              <tbody>${populations.map(row)}</tbody>
            </table>
            ${model.notes.length > 0 && html`<h4>Notes from training</h4><${Bullets} lines=${model.notes} />`}
          </div>
        </section>
      </div>
      <section class="card scrolled">
        <h2>${nameOf(chosen.path)}</h2>
        <div class="rows">
          <p>${verdictOf(chosen, model)[2]}</p>
          ${plot && html`<${Plot} plot=${plot} side=${230} detail="training samples" />`}
          ${chosen.how && html`<p class="note">On a new sample: ${chosen.how[0].toLowerCase()}${chosen.how.slice(1)}.</p>`}
        </div>
      </section>
    </div>`;
}

/** A badge's kind and word, and a sentence. @param {Learned} population @param {Model} model */
function verdictOf({ f1, unavailable }, model) {
  if (unavailable) return ["failed", "Not available", unavailable];
  if (f1 === null) {
    const why =
      model.samples < 2
        ? "There was only one sample, so none could be held out."
        : "It had too few events in the held-out samples, or was not part of that check.";
    return ["plain", "Not measured", `${why} Look at this gate when you review.`];
  }
  // 1 - F1 is the errors over the sum of both counts, which is twice the population's size.
  const errors = 200 * (1 - f1);
  const share = errors < 1.5 ? `${errors < 1 ? "fewer than" : "about"} 1 was` : `about ${whole(errors)} were`;
  const gap = `On held-out samples, for every 100 events in this population, ${share} missed or wrongly added.`;
  if (f1 >= model.weak) return ["pass", f1 >= EXCELLENT ? "Excellent" : "Good", gap];
  const advice = `${gap} Look at this gate when you review. More gated samples, or more consistent gates, should help.`;
  return f1 < POOR ? ["failed", "Poor", advice] : ["review", "Fair", advice];
}
