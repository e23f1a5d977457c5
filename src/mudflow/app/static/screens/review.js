// Working through a cohort: the queue at the side, and one sample or one gate in the middle.
import { Editor } from "../editor/editor.js";
import { KeyHelp, useKeys } from "../editor/keys.js";
import { NameDialog } from "../editor/panels.js";
import { hasResult, identity, isApproved } from "../editor/session.js";
import { chosenGate } from "../editor/tree.js";
import { useAnswer } from "../parts/api.js";
import { counted, keyOf, moment, nameOf } from "../parts/format.js";
import { address, here, note, useAddress } from "../parts/route.js";
import { Shell, useSession, WithResults } from "../parts/shell.js";
import { classes, html, useStore } from "../parts/ui.js";
import { Awaited, Badge, Bullets, Choice, Empty, SampleName, say, Tabs, TextBox } from "../parts/widgets.js";
import { Across } from "../review/across.js";
import { CohortChange, Withdrawn } from "../review/cohort.js";
import { doubtfulGates, filtered, isWaiting } from "../review/filters.js";
import { Queue } from "../review/queue.js";
import { Assay, Sequence, Statistics } from "../review/views.js";
import { useEffect, useRef, useState } from "../vendor/hooks.js";

/** @typedef {import("../editor/session.js").Session} Session */

const VIEWS = {
  sequence: { title: "Gating plots", View: Sequence },
  correct: { title: "Edit gates", View: Editor },
  statistics: { title: "Statistics", View: Statistics },
  assay: { title: "Assay", View: Assay },
  across: { title: "Across samples", View: Across },
};
const REASONS = { biology: "Unusual biology", technical: "Technical" };
const VERDICTS = { pass: "Pass", review: "Review", failed: "Not gated", waiting: "Waiting", drawn: "" };
// A sample must have been on the screen this long to be approved, so no double click signs two.
const GLANCE_MS = 300;

export const ReviewScreen = () => html`<${WithResults} Screen=${Opened} />`;

/** @param {{folder: string}} props */
function Opened({ folder }) {
  const session = useSession(folder);
  const { overview, error } = session.state;
  if (overview?.samples.length) return html`<${Review} session=${session} />`;
  return html`
    <${Shell}>
      ${
        overview
          ? html`<${Empty} title="No samples" text="${folder} holds no gated sample."><${Withdrawn} session=${session} /><//>`
          : html`<${Awaited} error=${error}><a class="button" href=${address("start", { results: "" })}>Back to the start</a><//>`
      }
    <//>`;
}

/** @param {{session: Session}} props */
function Review({ session }) {
  const place = useAddress();
  const { overview, folder } = session;
  const shown = filtered(overview.samples, place);
  const entry = session.entry(place.sample) ?? overview.samples.find(hasResult) ?? overview.samples[0];
  const answer = useAnswer("sample", hasResult(entry) && session.plot(entry, {}));
  /** @type {Details | null} */
  const details = hasResult(entry) ? answer.data : null;
  const offered = /** @type {(keyof typeof VIEWS)[]} */ (Object.keys(VIEWS)).filter(
    (name) => name !== "assay" || details?.assay,
  );
  const view = offered.find((name) => name === place.view) ?? (details?.assay ? "assay" : "sequence");
  const [helping, setHelping] = useState(false);
  const [change, setChange] = useState(/** @type {import("../review/cohort.js").Change | null} */ (null));

  const saving = session.isSaving(entry.name);
  const outdated = answer.fresh && hasResult(entry) && details?.revision !== entry.revision;
  useEffect(() => void (outdated && !saving && session.refresh()), [outdated, saving]);
  const [plotted, setPlotted] = useState(false);
  const current = view !== "across" && plotted && answer.fresh && details !== null && !outdated && !saving;
  const seen = useGlance(current && `${entry.name} ${entry.revision}`);

  /** @param {Entry[]} among @param {number} direction */
  const onward = (among, direction) => {
    const places = new Map(overview.samples.map((each, at) => [each.name, at]));
    const beyond = among.filter(
      (each) => ((places.get(each.name) ?? 0) - (places.get(entry.name) ?? 0)) * direction > 0,
    );
    return beyond.at(direction > 0 ? 0 : -1);
  };
  /** @param {Entry | undefined} next */
  const open = (next) => next && note({ sample: next.name });
  const waiting = shown.filter((each) => isWaiting(each) && each !== entry);
  const nextWaiting = () => open(onward(waiting, 1) ?? waiting[0]);

  async function approve() {
    if (!seen || isApproved(entry)) return;
    const saved = await session.change("approve", entry.name, { seen: entry.revision });
    if (saved && here().sample === place.sample) nextWaiting();
  }

  const doubtful = doubtfulGates(overview, shown);
  const visited = useRef(new Set());
  function nextDoubtful() {
    const id = (/** @type {{sample: string, path: Path}} */ each) => each.sample + keyOf(each.path);
    if (doubtful.every((each) => visited.current.has(id(each)))) visited.current.clear();
    const next = doubtful.find((each) => !visited.current.has(id(each)));
    if (!next) return say("No doubtful gate is left among the samples that are not approved.");
    visited.current.add(id(next));
    note({ view: "correct", sample: next.sample, gate: keyOf(next.path), parent: "", axes: "" });
  }

  const [down, up] = [1, -1].map((direction) => () => open(onward(shown, direction)));
  useKeys({
    ...Object.fromEntries(Object.keys(VIEWS).map((name, at) => [at + 1, () => note({ view: name })])),
    j: down,
    arrowdown: down,
    k: up,
    arrowup: up,
    n: nextWaiting,
    d: nextDoubtful,
    a: approve,
    t: () => note({ view: "correct", training: place.training ? "" : 1 }),
    undo: () => session.travel(entry.name, "undo"),
    redo: () => session.travel(entry.name, "redo"),
    "?": () => setHelping(true),
  });

  const side = html`
    <${Queue} folder=${folder} samples=${overview.samples} shown=${shown} chosen=${entry.name}
      onChoose=${(/** @type {string} */ sample) => note({ sample })} />
    <${Withdrawn} session=${session} />`;
  const takeOut = html`<button class="plain" onClick=${() => setChange({ type: "withdraw", sample: entry.name })}>Take out…</button>`;
  const { View } = VIEWS[view];
  const body =
    view === "across"
      ? html`<${Across} session=${session} shown=${shown} current=${entry.name} />`
      : details
        ? html`<${View} session=${session} entry=${entry} details=${details} onShown=${setPlotted} onTreeChange=${setChange} />`
        : hasResult(entry)
          ? html`<${Awaited} error=${answer.error} />`
          : html`<${Empty} title="This file was not gated" text=${entry.reason} />`;
  const trainings = Array.from({ length: overview.training_samples }, (_, at) => [
    `${at + 1}`,
    `Beside training sample ${at + 1}`,
  ]);
  return html`
    <${Shell} side=${side} kind="review-screen">
      ${!overview.finished && html`<p class="notice warning">Gating into this folder has not finished. Until it has, nothing can be edited or approved.</p>`}
      ${
        view === "across"
          ? html`<header class="top"><div class="title"><h1>${nameOf(chosenGate(session, place))}</h1>
              <span class="soft">${chosenGate(session, place).slice(0, -1).join(" › ")}</span></div></header>`
          : html`
            <${SampleHeading} session=${session} entry=${entry} onApprove=${seen && approve} />
            <${About} entry=${entry} details=${details} brief=${view === "correct"}>${takeOut}<//>`
      }
      <div class="bar">
        <${Tabs} tabs=${offered.map((name) => [name, VIEWS[name].title])} chosen=${view}
          onChoose=${(/** @type {string} */ name) => note({ view: name })} />
        ${
          view === "correct" &&
          html`<${Choice} label="Training sample alongside" value=${place.training ?? ""}
            options=${[["", "Alone"], ...trainings, ["0", "Beside all training samples"]]}
            onChoose=${(/** @type {string} */ training) => note({ training })} />`
        }
        <button disabled=${!doubtful.length} title="Go to the next doubtful gate (D)" onClick=${nextDoubtful}>
          ${doubtful.length} doubtful ›
        </button>
        <button title="Keyboard shortcuts" onClick=${() => setHelping(true)}>Keys</button>
      </div>
      <div class=${classes("body", view)} aria-busy=${view !== "across" && hasResult(entry) && !current}>${body}</div>
      <${NameDialog} session=${session} />
      ${helping && html`<${KeyHelp} onClose=${() => setHelping(false)} />`}
      ${change && html`<${CohortChange} session=${session} change=${change} onClose=${() => setChange(null)} />`}
    <//>`;
}

/** Whether `subject` has stayed the same for a glance. @param {string | false} subject */
function useGlance(subject) {
  const [seen, setSeen] = useState(/** @type {string | false} */ (false));
  useEffect(() => {
    const timer = setTimeout(() => setSeen(subject), subject ? GLANCE_MS : 0);
    return () => clearTimeout(timer);
  }, [subject]);
  return subject !== false && seen === subject;
}

/** @param {{session: Session, entry: Entry, onApprove: (() => void) | false}} props */
function SampleHeading({ session, entry, onApprove }) {
  const { reviewer } = useStore(identity);
  const { approval } = entry;
  const signing =
    approval && !approval.stale
      ? html`
        <span class="signed">Approved by ${approval.reviewer}, ${moment(approval.time)}</span>
        <button key="withdraw" onClick=${() => session.change("withdraw", entry.name)}>Withdraw</button>`
      : html`
        <${TextBox} label="Reviewer" hint="Your name" value=${reviewer}
          onType=${(/** @type {string} */ name) => identity.set({ reviewer: name })} />
        <button key="approve" class="primary" disabled=${!onApprove}
          onClick=${(/** @type {MouseEvent} */ event) => event.detail < 2 && onApprove && onApprove()}>
          Approve<kbd aria-hidden="true">A</kbd>
        </button>`;
  return html`
    <header class="top">
      <div class="title">
        <${SampleName} name=${entry.name} />
        <${Badge} kind=${entry.verdict}>${VERDICTS[entry.verdict]}<//>
        ${entry.edits > 0 && html`<${Badge} kind="edited">${counted(entry.edits, "edit")}<//>`}
        ${
          approval?.stale &&
          html`<${Badge} kind="failed" title="It has changed since ${approval.reviewer} approved it.">Approval is stale<//>`
        }
      </div>
      <div class="actions">${hasResult(entry) && signing}</div>
    </header>`;
}

/** Its file, its row of the sheet, and why it was flagged. @param {{entry: Entry, details: Details | null, brief: boolean, children: Children}} props */
function About({ entry, details, brief, children }) {
  const row = Object.entries(entry.info).flatMap(([column, value]) => (value ? `${column}: ${value}` : []));
  const facts = [...(details ? [counted(entry.events, "event"), details.file] : []), ...row].join(" · ");
  return html`
    <p class="whence"><span title=${facts}>${facts}</span>${children}</p>
    <div class=${classes("reasons", brief && "brief")}>
      ${Object.entries(REASONS).map(([kind, label]) => {
        const lines = details?.reasons.filter((each) => each.kind === kind).map((each) => each.text) ?? [];
        return (
          lines.length > 0 &&
          html`<div class=${kind} title=${lines.join("\n")}><b>${label}</b><${Bullets} lines=${lines} /></div>`
        );
      })}
      ${details?.notes.map((text) => html`<p class="note">${text}</p>`)}
    </div>`;
}
