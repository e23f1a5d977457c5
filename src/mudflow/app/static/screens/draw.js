// Gates from nothing: name the markers, check compensation and scales, draw a tree, and train.
import { NewDraft } from "../draw/new.js";
import { Channels, Compensation } from "../draw/setup.js";
import { Editor } from "../editor/editor.js";
import { KeyHelp, useKeys } from "../editor/keys.js";
import { showChanged } from "../editor/tree.js";
import { useAnswer } from "../parts/api.js";
import { baseName, counted, nextModelName } from "../parts/format.js";
import { Launcher } from "../parts/job.js";
import { PickButton } from "../parts/picker.js";
import { address, note, useAddress } from "../parts/route.js";
import { Shell, useSession, WithCatalogue } from "../parts/shell.js";
import { classes, html } from "../parts/ui.js";
import { Awaited, Dialog, Field, SampleName, say, Tabs, TextBox } from "../parts/widgets.js";
import { useState } from "../vendor/hooks.js";

/** @typedef {import("../editor/session.js").Session} Session */

const VIEWS = {
  channels: { title: "Markers and scales", View: Channels },
  compensation: { title: "Compensation", View: Compensation },
  correct: { title: "Gates", View: Editor },
};

export const DrawScreen = () => html`<${WithCatalogue} Screen=${Draw} />`;

/** @param {{found: Catalogue}} props */
function Draw({ found }) {
  const { draft } = useAddress();
  return draft
    ? html`<${Opened} key=${draft} folder=${draft} models=${found.models} />`
    : html`<${NewDraft} found=${found} />`;
}

/** @param {{folder: string, models: Listed[]}} props */
function Opened({ folder, models }) {
  const session = useSession(folder);
  if (session.state.overview) return html`<${Drawing} session=${session} models=${models} />`;
  return html`
    <${Shell}><${Awaited} error=${session.state.error}><a class="button" href=${address("start", { draft: "" })}>Back to the start</a><//><//>`;
}

/** @param {{session: Session, models: Listed[]}} props */
function Drawing({ session, models }) {
  const place = useAddress();
  const { samples, populations } = session.overview;
  const entry = session.entry(place.sample) ?? samples[0];
  const names = /** @type {(keyof typeof VIEWS)[]} */ (Object.keys(VIEWS));
  const view = names.find((name) => name === place.view) ?? (populations.length ? "correct" : "channels");
  const { data: details, error } = useAnswer("sample", session.plot(entry, {}));
  const [dialog, setDialog] = useState("");
  const [typedName, setName] = useState(/** @type {string | null} */ (null));
  const output = typedName ?? nextModelName(session.folder, models);
  const close = () => setDialog("");

  /** @param {TreeChange} change */
  async function changeTree(change) {
    if (!(await session.change("change_tree", entry.name, { change }))) return;
    showChanged(change);
    if (change.type === "delete") {
      say(`${change.population.at(-1)} was deleted.`, {
        label: "Undo",
        run: () => session.travel(entry.name, "undo"),
      });
    }
  }

  const [down, up] = [1, -1].map((by) => () => note({ sample: (samples[samples.indexOf(entry) + by] ?? entry).name }));
  useKeys({
    ...Object.fromEntries(names.map((name, at) => [at + 1, () => note({ view: name })])),
    ...{ j: down, arrowdown: down, k: up, arrowup: up },
    undo: () => session.travel(entry.name, "undo"),
    redo: () => session.travel(entry.name, "redo"),
    "?": () => setDialog("keys"),
  });

  const side = html`
    <div class="queue">
      <b title=${session.folder}>${baseName(session.folder)}</b>
      <p>${counted(samples.length, "tube")} to draw on</p>
      <div class="queue-rows tubes">
        ${samples.map(
          (each) => html`
            <button title=${each.name} aria-current=${each === entry || null} onClick=${() => note({ sample: each.name })}>
              <span><bdi>${each.label}</bdi></span>${each.edits > 0 && html`<i title="It has gates of its own">✎</i>`}
            </button>`,
        )}
      </div>
    </div>`;
  const next = names[names.indexOf(view) + 1];
  return html`
    <${Shell} side=${side} kind="review-screen">
      <header class="top">
        <div class="title"><${SampleName} name=${entry.name} /><span class="soft">${counted(entry.events, "event")}</span></div>
        <div class="actions">
          <${PickButton} title="Choose more tubes" several endings=${[".fcs", ".lmd"]}
            onPick=${(/** @type {string[]} */ files) => session.change("set_up", entry.name, { add: files })}>Add tubes…<//>
          ${samples.length > 1 && html`<button onClick=${() => session.change("set_up", entry.name, { remove: true })}>Remove this tube</button>`}
          ${
            next
              ? html`<button class="primary" onClick=${() => note({ view: next })}>Next</button>`
              : html`<button class="primary" disabled=${!populations.length} onClick=${() => setDialog("train")}>Train…</button>`
          }
        </div>
      </header>
      <div class="bar">
        <${Tabs} tabs=${names.map((name) => [name, VIEWS[name].title])} chosen=${view} onChoose=${(/** @type {string} */ name) => note({ view: name })} />
        <button onClick=${() => setDialog("keys")}>Keys</button>
      </div>
      <div class=${classes("body", view)} aria-busy=${details?.revision !== entry.revision || session.isSaving(entry.name)}>
        ${details ? html`<${VIEWS[view].View} session=${session} entry=${entry} details=${details} onTreeChange=${changeTree} />` : html`<${Awaited} error=${error} />`}
      </div>
      ${dialog === "keys" && html`<${KeyHelp} onClose=${close} />`}
      ${
        dialog === "train" &&
        html`
          <${Dialog} title="Train a model" onClose=${close}>
            <p>
              It learns ${counted(populations.length, "population")} from ${counted(samples.length, "tube")}, so the gates should
              sit well on each. They are saved in ${session.folder} as Gating-ML.
            </p>
            <${Field} label="Save the model as"><${TextBox} value=${output} onType=${setName} /><//>
            <${Launcher} label="Train the model" onStart=${close} unready=${session.state.unsaved.length > 0 && "Saving…"}
              task=${{ kind: "traindrawn", draft: session.folder, output: output.trim() }}>
              <button type="button" onClick=${close}>Cancel</button>
            <//>
          <//>`
      }
    <//>`;
}
