// Populations that nobody gated: finding them, reading them, and naming them for the model.
import { colourOf, LinkedPlots, titleOf } from "../discover/linked.js";
import { call, reportAddress, useAnswer } from "../parts/api.js";
import { ApplyForm, resultLink } from "../parts/apply.js";
import { Files } from "../parts/files.js";
import { baseName, counted, nextModelName, percent, share, whole } from "../parts/format.js";
import { Launcher } from "../parts/job.js";
import { address, note, useAddress } from "../parts/route.js";
import { Shell, WithCatalogue } from "../parts/shell.js";
import { html } from "../parts/ui.js";
import {
  Awaited,
  Badge,
  Dialog,
  DialogButtons,
  Field,
  Heading,
  Key,
  ListCard,
  TextBox,
  Tick,
} from "../parts/widgets.js";
import { useRef, useState } from "../vendor/hooks.js";

/** @typedef {import("../discover/linked.js").Cluster} Cluster */
/** @typedef {import("../discover/linked.js").Discovery} Discovery */

/** @type {Record<string, string>} */
const IN_TRAINING = {
  no: "Absent from the training samples",
  "far fewer": "Far rarer in the training samples",
  changed: "Present in the training samples, with another phenotype",
  yes: "Present in the training samples, but not gated",
};
const SHOWN_SAMPLES = 3;

export const DiscoverScreen = () => html`<${WithCatalogue} Screen=${Discover} />`;

/** @param {{found: Catalogue}} props */
function Discover({ found }) {
  const path = useAddress().found;
  if (path) return html`<${Opened} key=${path} path=${path} models=${found.models} />`;
  return html`
    <${Shell} kind="discover-screen">
      <${Heading} title="Discover populations" text="Finds groups of cells that nobody gated. The samples share one map." />
      <div class="columns apply">
        <${ApplyForm} kind="discover" label="Look for new populations" found=${found} />
        <${ListCard} title="Earlier discoveries and clusterings" otherwise="Discoveries that you have run will be listed here."
          links=${found.results.filter((each) => ["discover", "cluster"].includes(each.command)).map(resultLink)} />
      </div>
    <//>`;
}

/** @param {{path: string, models: Listed[]}} props */
function Opened({ path, models }) {
  const { data, error } = useAnswer("findings", { path });
  const another = html`<a class="button" href=${address("discover", { found: "" })}>New discovery</a>`;
  return html`
    <${Shell}>
      ${data ? html`<${Findings} path=${path} data=${data} models=${models}>${another}<//>` : html`<${Awaited} error=${error}>${another}<//>`}
    <//>`;
}

/** @param {{path: string, data: Discovery, models: Listed[], children: Children}} props */
function Findings({ path, data, models, children }) {
  const { cluster } = useAddress();
  const chosen = data.clusters.find((each) => String(each.number) === cluster) ?? data.clusters[0];
  const findings = data.clusters.filter((each) => each.rank);
  const setAside = data.clusters.filter((each) => !each.rank && each.looks_like);
  const noun = data.clustered ? "cluster" : "finding";
  const [asGates, setAsGates] = useState(false);
  const [names, setNames] = useState(data.names);
  const [dialog, setDialog] = useState("");
  const [typedName, setModelName] = useState(/** @type {string | null} */ (null));
  const saving = useRef(Promise.resolve());
  const close = () => setDialog("");

  /** @param {string} name */
  function rename(name) {
    setNames({ ...names, [chosen.number]: name });
    const asked = { path, revision: data.revision, cluster: chosen.number, name };
    saving.current = saving.current.catch(() => {}).then(() => call("name_finding", asked));
  }

  const given = Object.fromEntries(
    Object.entries(names).flatMap(([number, name]) => (name.trim() ? [[number, name.trim()]] : [])),
  );
  const populations = [...new Set(Object.values(given))];
  const output = typedName ?? nextModelName(path, models);
  const drawnOn = data.samples_shown < data.samples ? ` The plots draw on ${data.samples_shown} of them.` : "";
  const row = (/** @type {Cluster} */ each) => html`
    <button class="finding ${each.rank ? "" : "aside"}" aria-current=${each === chosen || null} onClick=${() => note({ cluster: each.number })}>
      <${Key} colour=${colourOf(data, each)} />
      <span>
        <b>${given[each.number] ?? each.phenotype}</b>
        <small>${[titleOf(data, each), counted(each.events, "event"), each.looks_like || kindOf(each)].filter(Boolean).join(" · ")}</small>
      </span>
    </button>`;
  return html`
    <${Heading} title=${baseName(path)} text="${counted(findings.length, noun)} in ${counted(data.samples, "sample")}.${drawnOn}">
      ${children}
      ${data.report && html`<a class="button" href=${reportAddress(path)} target="_blank">Report</a>`}
      <button onClick=${() => setDialog("files")}>Download…</button>
      <button class="primary" disabled=${!populations.length} title=${populations.length ? null : `Name a ${noun} first`}
        onClick=${() => setDialog("model")}>${data.clustered ? "Make a model" : `Add ${populations.length || ""} to the model`}</button>
    <//>
    <div class="columns findings">
      <section class="card scrolled">
        <h2>${data.clustered ? "Clusters" : "Findings"}</h2>
        <div class="rows">
          ${!findings.length && html`<p class="soft">Nothing stands apart from the populations that the model knows.</p>`}
          ${findings.map(row)}
          ${setAside.length > 0 && html`<h3>Set aside as no population</h3>${setAside.map(row)}`}
        </div>
      </section>
      <section class="card linked">
        <div class="about">
          <div>
            <h2>${chosen.phenotype}<${Badge} kind=${chosen.rank ? "edited" : "plain"}>${chosen.rank ? titleOf(data, chosen) : "Not a finding"}<//></h2>
            <p class="soft">
              ${describe(chosen)}${" "}
              ${richest(data, chosen)
                .slice(0, SHOWN_SAMPLES)
                .filter(([, count]) => count)
                .map(
                  ([name, count]) =>
                    html`${name} ${share(count, data.events[name])}${data.verdicts[name] === "review" && " (to review)"} · `,
                )}
              <span class="links"><button class="plain" onClick=${() => setDialog("samples")}>
                In ${Object.values(chosen.samples).filter(Boolean).length} of ${counted(data.samples, "sample")}
              </button></span>
            </p>
          </div>
          ${chosen.rank > 0 && html`<${Field} label="Name it"><${TextBox} hint="Such as NK cells" value=${names[chosen.number] ?? ""} onType=${rename} /><//>`}
        </div>
        <${LinkedPlots} data=${data} chosen=${chosen} onChoose=${(/** @type {number} */ number) => note({ cluster: number })} />
      </section>
    </div>
    ${dialog === "files" && html`<${Dialog} title="Download" onClose=${close}><div class="list"><${Files} folder=${path} /></div><${DialogButtons} onClose=${close} /><//>`}
    ${dialog === "samples" && html`<${Dialog} title=${chosen.phenotype} onClose=${close}><${Occurrence} data=${data} cluster=${chosen} /><${DialogButtons} onClose=${close} /><//>`}
    ${
      dialog === "model" &&
      html`
        <${Dialog} title=${data.clustered ? "Make a model" : "Add to the model"} onClose=${close}>
          <p>A new model will ${data.clustered ? "" : "also "}gate ${populations.join(", ")}.${data.clustered ? "" : " The present one is kept."}</p>
          <label class="option">
            <${Tick} checked=${asGates} onTick=${setAsGates} />
            Use a few ordinary 2-D gates, which can be edited and sorted on
          </label>
          <${Field} label="Save the model as"><${TextBox} value=${output} onType=${setModelName} /><//>
          <${Launcher} label="Save the new model" onStart=${close}
            task=${{ kind: "retrain", results: path, names: given, as_gates: asGates, revision: data.revision, output: output.trim() }}>
            <button type="button" onClick=${close}>Cancel</button>
          <//>
        <//>`
    }`;
}

/** Each sample with its count, the highest share first. @param {Discovery} data @param {Cluster} cluster */
const richest = (data, cluster) =>
  Object.entries(cluster.samples).sort(([a, ours], [b, theirs]) => theirs / data.events[b] - ours / data.events[a]);

/** @param {{data: Discovery, cluster: Cluster}} props */
function Occurrence({ data, cluster }) {
  return html`
    <div class="rows occurrence">
      <table class="compact">
        <thead><tr><th>Sample</th><th>Events</th><th>Of the sample</th>${!data.clustered && html`<th class="text">Verdict</th>`}</tr></thead>
        <tbody>${richest(data, cluster).map(
          ([
            name,
            count,
          ]) => html`<tr><th class="text">${name}</th><td>${whole(count)}</td><td>${share(count, data.events[name])}</td>
          ${!data.clustered && html`<td class="text"><${Badge} kind=${data.verdicts[name]}>${data.verdicts[name]}<//></td>`}</tr>`,
        )}</tbody>
      </table>
    </div>`;
}

/** @param {Cluster} cluster */
const kindOf = ({ status, nearest }) => (status === "subpopulation" ? `part of ${nearest}` : status);

/** @param {Cluster} cluster */
function describe(cluster) {
  const { status, parent, nearest, differences, looks_like: likeness } = cluster;
  if (!status) {
    const against = differences && ` Against cluster ${cluster.nearest_cluster}, the nearest: ${differences}.`;
    return `${percent(cluster.percent_of_total)} of the events.${against}`;
  }
  const then = cluster.percent_in_training ? ` (${percent(Number(cluster.percent_in_training))})` : "";
  const kinds = {
    new: `New${parent && `, within ${baseName(parent)}`}`,
    subpopulation: `Part of ${nearest}`,
    known: `Already gated${nearest && ` as ${nearest}`}`,
  };
  const sentences = [
    `${kinds[/** @type {keyof typeof kinds} */ (status)] ?? "Background"}: ${percent(cluster.percent_of_total)} of all events.`,
    cluster.rank && differences && `Against ${status === "subpopulation" ? "the rest" : nearest}: ${differences}.`,
    cluster.rank && cluster.in_training in IN_TRAINING && `${IN_TRAINING[cluster.in_training]}${then}.`,
    cluster.since_training && `Against training: ${cluster.since_training}.`,
    likeness && `${cluster.rank ? "It" : "Set aside: it"} looks like ${likeness}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}
