// Comparing groups: the sample sheet, the question, and what was found.
import { SheetTable } from "../compare/sheet.js";
import { call, fileAddress } from "../parts/api.js";
import { baseName, counted, moment, newestFirst } from "../parts/format.js";
import { Launcher } from "../parts/job.js";
import { address, note, useAddress } from "../parts/route.js";
import { Shell, useFiles, WithCatalogue } from "../parts/shell.js";
import { html, remembered, useStore } from "../parts/ui.js";
import { Awaited, Choice, Empty, Field, Heading, Tabs, TextBox, Tick } from "../parts/widgets.js";
import { useEffect, useMemo, useRef, useState } from "../vendor/hooks.js";

/** @typedef {import("../compare/sheet.js").Sheet} Sheet */

const SOURCES = ["gate", "discover", "cluster"];
const GROUPS = /group|condition|treat|stim|dose|arm|genotype/i;
const TABS = [
  ["sheet", "Sample sheet"],
  ["result", "Result"],
];
const USUAL = { by: "", reference: "", donor: "", covariates: [""], exclude: [""], figure_format: "svg", output: "" };

export const CompareScreen = () => html`<${WithCatalogue} Screen=${Sources} />`;

/** @param {{found: Catalogue}} props */
function Sources({ found }) {
  const { compared, results } = useAddress();
  const folders = newestFirst(found.results)
    .filter(({ command }) => SOURCES.includes(command))
    .map(({ path }) => path);
  const folder = compared ?? results ?? folders[0];
  if (!folder)
    return html`<${Shell}><${Empty} title="Nothing is gated yet" text="Gate some samples, and compare their groups here.">
      <a class="button primary" href=${address("gate")}>Gate samples</a><//><//>`;
  const options = [...new Set([folder, ...folders])].map((path) => [path, path]);
  return html`
    <${Shell} kind="comparing">
      <${Heading} title="Compare ${baseName(folder)}" text="Every frequency and median is tested, with your edits counted.">
        ${
          options.length > 1 &&
          html`<${Choice} label="Results to compare" value=${folder} options=${options}
            onChoose=${(/** @type {string} */ path) => note({ compared: path, tab: "" })} />`
        }
      <//>
      <${Compare} key=${folder} folder=${folder} root=${found.root} />
    <//>`;
}

/** @param {{folder: string, root: string}} props */
function Compare({ folder, root }) {
  const { tab = "sheet" } = useAddress();
  const chosen = useMemo(() => remembered(`compare ${root} ${folder}`, USUAL), []);
  const choices = useStore(chosen);
  const { data, error } = useFiles("sheet", { path: folder });
  const [{ edited, edits }, setEdited] = useState({ edited: /** @type {Sheet | null} */ (null), edits: 0 });
  const turns = useRef(Promise.resolve());
  useEffect(() => setEdited((last) => ({ ...last, edited: null })), [data]);
  /** @type {Sheet | null} */
  const sheet = edited ?? data;
  if (!sheet) return html`<${Awaited} error=${error} />`;
  /** Edits are sent in the order in which they were made. @param {import("../compare/sheet.js").SheetEdit} change */
  function edit(change) {
    const sent = turns.current.then(() => call("edit_sheet", { path: folder, ...change }));
    turns.current = sent.catch(() => {});
    sent.then((answer) => setEdited((last) => ({ edited: answer, edits: last.edits + 1 })));
  }
  const { columns, samples } = sheet;
  const exclude = samples.map(({ name }) => name).filter((name) => choices.exclude.includes(name));
  const cellsOf = (/** @type {string} */ column) =>
    samples.filter(({ name }) => !exclude.includes(name)).map(({ cells }) => cells[columns.indexOf(column)]);
  const by = columns.includes(choices.by)
    ? choices.by
    : (columns.find((each) => GROUPS.test(each)) ?? columns[0] ?? "");
  const others = columns.filter((each) => each !== by);
  const groups = cellsOf(by);
  const levels = [...new Set(groups.filter(Boolean))];
  const donor = others.includes(choices.donor) ? choices.donor : "";
  const donors = cellsOf(donor).map((each) => each?.toLowerCase());
  const paired = new Set(donors.map((each, at) => `${each}\0${groups[at]?.toLowerCase()}`)).size > new Set(donors).size;
  const further = others.filter((each) => each !== donor);
  const covariates = further.filter((each) => choices.covariates.includes(each));
  const reference = levels.includes(choices.reference) ? choices.reference : "";
  const output = choices.output || `${folder === "." ? root : folder}-comparison`;
  const { figure_format } = choices;
  const task = {
    ...{
      kind: "compare",
      results: folder,
      output: output.trim(),
      by,
      reference,
      covariates,
      exclude,
      figure_format,
      edits,
    },
    [paired ? "paired" : "replicates"]: donor,
  };
  /** @param {string} label @param {keyof typeof USUAL} option @param {string} value @param {string[][]} options @param {string} [hint] */
  const field = (label, option, value, options, hint) => html`
    <${Field} label=${label} hint=${hint}>
      <${Choice} label=${label} value=${value} options=${options} onChoose=${(/** @type {string} */ each) => chosen.set({ [option]: each })} />
    <//>`;
  const pairs = (/** @type {string[]} */ names) => names.map((name) => [name, name]);
  const allow = (/** @type {string} */ column) => html`
    <label class="option"><${Tick} checked=${covariates.includes(column)}
      onTick=${(/** @type {boolean} */ on) => chosen.set({ covariates: on ? [...covariates, column] : covariates.filter((each) => each !== column) })} />${column}</label>`;
  const donorHint = paired ? "Each is compared with itself." : "Each one's samples are averaged.";
  return html`
    <div class="columns">
      <section class="card form">
        <div class="pair">
          ${field("Compare by", "by", by, pairs(columns))}
          ${field("Reference", "reference", reference, [["", "Automatic"], ...pairs(levels)])}
        </div>
        <div class="pair">
          ${field("Donor or animal", "donor", donor, [["", "All different"], ...pairs(others)], donor && donorHint)}
          ${field("Figures", "figure_format", figure_format, [
            ["svg", "SVG"],
            ["pdf", "PDF"],
          ])}
        </div>
        ${further.length > 0 && html`<div class="field"><span>Allow for</span><div class="covariates">${further.map(allow)}</div></div>`}
        <${Field} label="Save in the folder"><${TextBox} value=${output} onType=${(/** @type {string} */ text) => chosen.set({ output: text })} /><//>
        <${Launcher} label="Compare" task=${task} unready=${!by && "Load a sample sheet, or add a column for the groups."} />
      </section>
      <section class="card form">
        <${Tabs} tabs=${TABS} chosen=${tab} onChoose=${(/** @type {string} */ name) => note({ tab: name })} />
        ${
          tab === "result"
            ? html`<${Found} folder=${output.trim()} />`
            : html`<${SheetTable} sheet=${sheet} excluded=${exclude} onEdit=${edit} onExclude=${(/** @type {string[]} */ names) => chosen.set({ exclude: names })} />`
        }
      </section>
    </div>`;
}

/** @param {{folder: string}} props */
function Found({ folder }) {
  const { data, error, fresh } = useFiles("comparison", { path: folder });
  if (!data) return html`<p class="soft">${error || (fresh && "Nothing has been compared into this folder yet.")}</p>`;
  /** @type {{headline: string, layout: string, hits: number, warnings: string[], notes: string[], files: string[], leading: Record<string, string>[]}} */
  const { headline, layout, hits, warnings, notes, files, leading } = data;
  const link = (/** @type {string} */ name) => fileAddress(`${folder}/${name}`);
  const columns = Object.keys(leading[0] ?? {});
  return html`
    <div class="comparing-scroll form">
      <div class="actions">
        <div class="about-comparison"><h2>${headline}: ${counted(hits, "hit")} at ${"q < 0.05"}</h2><span class="soft">${layout}. ${moment(data.time)}</span></div>
        ${data.report && html`<a class="button primary" href=${link("report.html")} target="_blank">Open the report</a>`}
      </div>
      ${warnings.map((text) => html`<p class="notice warning">${text}</p>`)}
      <table class="compact leading">
        <thead><tr>${columns.map((column) => html`<th>${column}</th>`)}</tr></thead>
        <tbody>${leading.map((row) => html`<tr>${columns.map((column) => html`<td>${row[column]}</td>`)}</tr>`)}</tbody>
      </table>
      ${notes.map((text) => html`<p class="note">${text}</p>`)}
      <div class="covariates">${files.map((name) => html`<a href=${link(name)} download>${baseName(name)}</a>`)}</div>
      ${files.filter((name) => name.endsWith(".svg")).map((name) => html`<img src=${`${link(name)}&at=${data.time}`} alt=${baseName(name)} />`)}
    </div>`;
}
