// A workspace: its samples and gates to tick, our counts beside FlowJo's, and the Train button.
import { call } from "../parts/api.js";
import {
  baseName,
  counted,
  isUnder,
  joined,
  keyOf,
  MISSING,
  nameOf,
  stem,
  unusedName,
  whole,
} from "../parts/format.js";
import { homeOf, Launcher } from "../parts/job.js";
import { PanelField, PickButton } from "../parts/picker.js";
import { address, go, note, useAddress } from "../parts/route.js";
import { Shell, useFiles, WithCatalogue } from "../parts/shell.js";
import { classes, html, remembered, useStore } from "../parts/ui.js";
import { Awaited, Badge, Bullets, Choice, Empty, Field, Heading, Node, TextBox, Tick } from "../parts/widgets.js";
import { useEffect, useLayoutEffect, useMemo, useState } from "../vendor/hooks.js";

/**
 * `key` stands for a sample's file, so that it holds however the workspace is saved again.
 * @typedef {{key: string, name: string, label: string, events: number | null, damaged: boolean,
 *   groups: string[], control: string | null, gates: number}} Sample
 * @typedef {{path: Path, count: number | null, stored_count: number | null, problem: string, disagrees: boolean}} Count
 * @typedef {{counts: Count[], compensation?: string, notes: string[], error?: string}} Counted
 * @typedef {{revision: string, samples: Sample[], populations: Path[], notes: string[]}} Outline
 * @typedef {{files: string[], ticks: Record<string, boolean>, dropped: Path[], panel: string}} Choices
 */

// Counting reads every event, so later samples wait until they are clicked.
const COUNTED_UNASKED = 40;

/** @param {Sample} sample */
const isUsable = (sample) => sample.events !== null && sample.gates > 0;

export const TrainScreen = () => html`<${WithCatalogue} Screen=${Train} />`;

/** @param {{found: Catalogue}} props */
function Train({ found }) {
  const place = useAddress();
  const path = place.workspace ?? (place.draft ? undefined : found.workspaces[0]?.path);
  const draft = path ? undefined : (place.draft ?? found.drafts[0]?.path);
  useLayoutEffect(() => void (draft && go("draw", { draft })), [draft]);
  if (path) return html`<${Workspace} key=${path} path=${path} found=${found} />`;
  return html`
    <${Shell}>
      <${Empty} title="No gates to learn from" text="Draw gates on a few of your FCS files, or put a FlowJo workspace or a Gating-ML file beside them.">
        <a class="button primary" href=${address("draw")}>Draw gates</a><a class="button" href=${address("start")}>Open a study</a>
      <//>
    <//>`;
}

/** @param {{path: string, found: Catalogue}} props */
function Workspace({ path, found }) {
  const kept = useMemo(
    () =>
      remembered(
        `train ${found.root} ${path}`,
        /** @type {Choices} */ ({ files: [], ticks: {}, dropped: [], panel: "" }),
      ),
    [],
  );
  const { files } = useStore(kept);
  const { data, error } = useFiles("workspace", { path, files });
  const workspaces = [...new Set([path, ...found.workspaces.map((each) => each.path)])];
  return html`
    <${Shell}>
      <${Heading} title=${baseName(path)} text="Tick the samples and the populations to learn. Click a sample to see its counts.">
        ${
          workspaces.length > 1 &&
          html`<${Choice} label="Workspace" value=${path} options=${workspaces.map((each) => [each, each])}
            onChoose=${(/** @type {string} */ workspace) => go("train", { workspace })} />`
        }
      <//>
      ${
        data
          ? html`<${Study} path=${path} found=${found} outline=${data} kept=${kept} />`
          : html`<${Awaited} error=${error}>${files.length > 0 && html`<button onClick=${() => kept.set({ files: [] })}>Forget the other folders</button>`}<//>`
      }
    <//>`;
}

/** @param {{path: string, found: Catalogue, outline: Outline, kept: import("../parts/ui.js").Store<Choices>}} props */
function Study({ path, found, outline, kept }) {
  const place = useAddress();
  const { files, ticks, dropped, panel } = useStore(kept);
  const [typedName, setName] = useState(/** @type {string | null} */ (null));
  const output = typedName ?? unusedName(joined(homeOf(path), stem(path)), ".mudflow", found.models);
  const samples = outline.samples.toSorted((a, b) => Number(isUsable(b)) - Number(isUsable(a)));
  const usable = samples.filter(isUsable);
  const shown = usable.find((each) => each.key === place.shown) ?? usable.find((each) => !each.control) ?? usable[0];
  const counts = useCounts({ path, files }, outline.revision, [shown ?? [], usable.slice(0, COUNTED_UNASKED)].flat());

  /** @param {Sample} sample */
  const isTicked = (sample) => isUsable(sample) && (ticks[sample.key] ?? !sample.control);
  /** @param {string} which */
  function tickSeveral(which) {
    const wanted = (/** @type {Sample} */ each) =>
      which === "all" ? !each.control : each.groups.some((group) => which === `in ${group}`);
    kept.set({ ticks: Object.fromEntries(usable.map((each) => [each.key, wanted(each)])) });
  }
  /** @param {Path} own */
  const isKept = (own) => !dropped.some((above) => isUnder(own, above));
  /** A population needs its parents, and takes its children with it. @param {Path} own @param {boolean} on */
  function tickPopulation(own, on) {
    const after = (/** @type {Path} */ other) =>
      isUnder(other, own) || (on && isUnder(own, other)) ? on : isKept(other);
    kept.set({ dropped: outline.populations.filter((other) => !after(other)) });
  }

  const ticked = usable.filter(isTicked);
  const missing = samples.filter((each) => each.events === null && !each.damaged).length;
  const groups = [...new Set(usable.flatMap((each) => each.groups))].map((group) => [`in ${group}`, `Group: ${group}`]);
  const own = shown && counts[shown.key];
  const task = {
    ...{ kind: "train", workspace: path, files, panel, output: output.trim() },
    skipped_samples: usable.filter((each) => !isTicked(each)).map((each) => each.key),
    skipped_populations: outline.populations.filter((each) => !isKept(each)),
  };
  return html`
    ${
      missing > 0 &&
      html`
        <div class="notice warning">
          <span>The files of ${counted(missing, "sample")} were not found. They must be somewhere in ${found.root}, the folder that this app may use.</span>
          <${PickButton} title="Where are the FCS files?" folders several
            onPick=${(/** @type {string[]} */ more) => kept.set({ files: [...new Set([...files, ...more])] })}>Look in more folders…<//>
        </div>`
    }
    <div class="columns study">
      <section class="card scrolled">
        <h2>
          Samples
          <${Choice} label="Tick several samples" value="" onChoose=${tickSeveral}
            options=${[["", "Tick…"], ["all", "All but controls"], ["none", "None"], ...groups]} />
        </h2>
        <div class="rows">
          <table class="compact samples"><tbody>
            ${samples.map(
              (each) => html`
                <tr class=${classes(each === shown && "chosen")}>
                  <td class="tick">
                    <${Tick} label=${each.name} checked=${isTicked(each)} disabled=${!isUsable(each)}
                      onTick=${(/** @type {boolean} */ on) => kept.set({ ticks: { ...ticks, [each.key]: on } })} />
                  </td>
                  <td class="text grows"><button class="plain" title=${each.key} onClick=${() => note({ shown: each.key })}>${each.label}</button></td>
                  <td>${statusOf(each, counts[each.key])}</td>
                </tr>`,
            )}
          </tbody></table>
          <${Bullets} lines=${outline.notes} />
        </div>
      </section>
      <section class="card scrolled">
        <h2>Populations <span class="soft">${shown && `in ${shown.label}`}</span></h2>
        <div class="rows">
          <table class="compact">
            <thead><tr><th /><th>mudflow</th><th>FlowJo</th></tr></thead>
            <tbody>
              ${outline.populations.map(
                (each) => html`
                  <tr key=${keyOf(each)}>
                    <${Node} path=${each}>
                      <label><${Tick} checked=${isKept(each)} onTick=${(/** @type {boolean} */ on) => tickPopulation(each, on)} />${nameOf(each)}</label>
                    <//>
                    ${countCells(own?.counts.find((count) => keyOf(count.path) === keyOf(each)))}
                  </tr>`,
              )}
            </tbody>
          </table>
          <${Bullets} lines=${[own?.error ?? [], own?.notes ?? []].flat()} />
        </div>
        ${own?.compensation && html`<p class="note">Compensation: ${own.compensation}.</p>`}
      </section>
      <section class="card form">
        <p>
          Learns <b>${counted(outline.populations.filter(isKept).length, "population")}</b> from <b>${counted(ticked.length, "sample")}</b>.
          ${ticked.length === 1 && " With a second sample, it could also check itself."}
        </p>
        <div class="form">
          <${Field} label="Save the model as"><${TextBox} value=${output} onType=${setName} /><//>
          <details open=${Boolean(panel) || undefined}>
            <summary>More options</summary>
            <${PanelField} value=${panel} onChoose=${(/** @type {string} */ file) => kept.set({ panel: file })} />
          </details>
        </div>
        <${Launcher} label="Train the model" task=${task} />
      </section>
    </div>`;
}

/** One sample at a time, and afresh when the workspace is saved again. @param {object} workspace @param {string} revision @param {Sample[]} wanted */
function useCounts(workspace, revision, wanted) {
  const [known, setKnown] = useState(/** @type {Record<string, Record<string, Counted>>} */ ({}));
  const counts = known[revision] ?? {};
  const next = wanted.find((each) => !counts[each.key])?.key;
  useEffect(() => {
    if (!next) return;
    call("counts", { ...workspace, sample: next })
      .catch((error) => ({ counts: [], notes: [], error: error.message }))
      .then((answer) => setKnown((all) => ({ ...all, [revision]: { ...all[revision], [next]: answer } })));
  }, [next, revision]);
  return counts;
}

/** @param {Sample} sample @param {Counted | undefined} own */
function statusOf(sample, own) {
  const counts = own?.counts ?? [];
  const statuses = [
    [sample.damaged, "failed", "File damaged"],
    [sample.events === null, "failed", "File missing"],
    [sample.control, "plain", "Control"],
    [!sample.gates, "plain", "No gates"],
    [own?.error, "failed", "Unreadable"],
    [counts.some((each) => each.disagrees), "review", "Counts differ"],
    [counts.some((each) => each.problem), "review", "Partly counted"],
    [counts.some((each) => each.stored_count !== null), "pass", "Counts agree"],
  ];
  const [, kind, text] = statuses.find(([applies]) => applies) ?? [];
  if (!kind) return html`<span class="soft">${counted(sample.events ?? 0, "event")}</span>`;
  return html`<${Badge} kind=${kind} title=${sample.control}>${text}<//>`;
}

/** @param {Count | undefined} count */
function countCells(count) {
  if (count?.problem) return html`<td class="differs" colspan="2" title=${count.problem}>Cannot be counted</td>`;
  const kind = count?.disagrees && "differs";
  return html`<td class=${kind}>${count ? whole(count.count) : MISSING}</td><td class=${classes("soft", kind)}>${whole(count?.stored_count)}</td>`;
}
