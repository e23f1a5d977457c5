// Long work: starting it, its bar at the top of every screen, and where it leads.
import { useState } from "../vendor/hooks.js";
import { call, connection, pause, useAnswer } from "./api.js";
import { counted, folderOf, whole } from "./format.js";
import { go, here } from "./route.js";
import { html, remembered, Store, useStore } from "./ui.js";
import { Bullets, Copyable, say } from "./widgets.js";

const POLL_MS = 250;
const DEMO_WORKSPACE = "study/training/gates.wsp";
const LOST = "mudflow was stopped before it had finished. Start it again: samples that were gated are kept.";

/** @typedef {(task: Task) => [string, import("./route.js").Changes]} Destination */

/** @type {Destination} */
const toModel = (task) => ["model", { model: task.output }];

/** What each kind is called while it runs and when it is done, and where it leads. @type {Record<string, [string, string, Destination?]>} */
const KINDS = {
  demo: [
    "Making the demo study",
    "The simulated study is ready",
    (task) => ["train", { workspace: `${task.output}/${DEMO_WORKSPACE}` }],
  ],
  train: ["Training", "The model is trained", toModel],
  traindrawn: ["Training", "The model is trained", toModel],
  retrain: ["Retraining", "The new model is saved", toModel],
  gate: ["Gating", "Gating has finished", (task) => ["review", { results: task.output }]],
  discover: ["Discovering", "Discovery has finished", (task) => ["discover", { found: task.output }]],
  compare: ["Comparing", "The comparison is written", (task) => ["compare", { compared: task.results, tab: "result" }]],
  export: ["Exporting", "The export is written"],
  reshape: ["Changing the gates", "The gates are changed in all samples"],
  withdraw: ["Updating the queue", "The queue is updated"],
};

const work = new Store({ job: /** @type {Job | null} */ (null), arrived: false });

/** Counts the moments at which files may have changed behind the page. */
export const outside = new Store({ changes: 0 });
const filesChanged = () => outside.set({ changes: outside.state.changes + 1 });

/** What the gating form starts from for each model, or for the workspace that a model is yet to come from. */
export const suggestions = remembered(
  "suggestions",
  /** @type {Record<string, Partial<import("./apply.js").Choices>>} */ ({}),
);

/** Where a workspace's models and results go: beside it, so that no two studies share a name. @param {string} workspace */
export const homeOf = (workspace) =>
  workspace in suggestions.state ? workspace.replace(`/${DEMO_WORKSPACE}`, "") : folderOf(workspace);

addEventListener("focus", () => {
  filesChanged();
  watchJob();
});
connection.watch(() => connection.state.problem || filesChanged());

let watching = false;

/** Follows the server's job until it has ended. */
export async function watchJob() {
  if (watching) return;
  watching = true;
  try {
    for (;;) {
      const before = work.state.job;
      /** @type {Job | null} */
      const job = await call("job");
      const ran = before?.state === "running";
      if (job) work.set({ job });
      else if (ran) work.set({ job: { ...before, state: "failed", error: LOST } });
      if (job?.state !== "running") return ran && filesChanged();
      await pause(POLL_MS);
    }
  } finally {
    watching = false;
  }
}

/** Only someone who is still exactly where they started it is taken on to its result. @param {Task} task */
export async function startJob(task) {
  say("");
  const from = JSON.stringify(here());
  /** @type {Job} */
  const started = await call("start", task);
  work.set({ job: started, arrived: false });
  const stop = work.watch(() => {
    const { job } = work.state;
    if (job?.id === started.id && job.state === "running") return;
    stop();
    if (job?.id !== started.id || job.state !== "done") return;
    suggestAfter(job.task);
    if (JSON.stringify(here()) === from) arrive(job);
  });
  watchJob();
}

/** A new model is gated with as its forerunner was, so that edits and approvals carry on. @param {Task} task */
function suggestAfter({ kind, output = "", results, workspace, assay = "" }) {
  if (kind === "demo") {
    const study = `${output}/study`;
    const [tubes, sheet] = assay ? ["new", "samples.csv"] : ["trial", "trial.csv"];
    suggestions.set({
      [`${output}/${DEMO_WORKSPACE}`]: { inputs: [`${study}/${tubes}`], samples: `${study}/${sheet}`, assay },
    });
  }
  if (kind === "train") suggestions.set({ [output]: suggestions.state[String(workspace)] ?? {} });
  if (kind === "reshape" || (kind === "retrain" && results === here().results))
    suggestions.set({ [output]: { output: results, inputs: [] } });
}

/** @param {Job} job */
function arrive(job) {
  const [, , destination] = KINDS[job.task.kind];
  call("dismiss");
  work.set({ job: job.notes.length || job.failures.length || !destination ? job : null, arrived: true });
  if (destination) go(...destination(job.task));
}

export function JobBar() {
  const { job, arrived } = useStore(work);
  if (!job) return null;
  const [doing, done, destination] = KINDS[job.task.kind];
  const dismiss = () => call("dismiss").then(() => work.set({ job: null }));
  const close = html`<button onClick=${dismiss}>Close</button>`;
  const step = job.total > 1 ? `${job.step}: ${whole(job.done)} of ${whole(job.total)}` : job.step;
  const notes = [...job.failures, ...job.notes];
  const contents = {
    running: html`
      <b>${doing}</b>
      <span class="soft">${step}${job.compiling && ". A first run takes longer, as mudflow compiles itself for this computer."}</span>
      <progress key=${job.total > 1} aria-label="Progress" ...${job.total > 1 && { value: job.done / job.total }} />
      <button onClick=${() => call("cancel")}>Cancel</button>`,
    cancelled: html`
      <b>Cancelled</b>
      <span>${job.task.kind === "gate" ? "The samples that were finished are kept." : "Nothing was changed."}</span>${close}`,
    failed: html`<b>${doing} stopped</b><span>${job.error}</span>${close}`,
    done: html`
      <b>${job.failures.length ? `${counted(job.failures.length, "file")} could not be used` : done}</b>
      ${notes.length > 1 ? html`<details><summary>${counted(notes.length, "note")}</summary><${Bullets} lines=${notes} /></details>` : html`<span>${notes}</span>`}
      ${destination && !arrived && html`<button class="primary" onClick=${() => arrive(job)}>Open</button>`}${close}`,
  };
  return html`<div id="job" role="status" class=${job.failures.length ? "partly" : job.state}>${contents[job.state]}</div>`;
}

/**
 * The button that starts a task, under any reason why it cannot, and over its command.
 * @param {{label: string, task: Task, unready?: string | false, onStart?: () => void, children?: Children}} props
 */
export function Launcher({ label, task, unready, onStart, children }) {
  const { job } = useStore(work);
  const { changes } = useStore(outside);
  const running = job?.state === "running";
  const { data, error } = useAnswer("preview", !unready && !running && { ...task, changes });
  const [starting, setStarting] = useState(false);
  const problem = unready || error || data?.problem;
  async function start() {
    setStarting(true);
    await startJob(task).finally(() => setStarting(false));
    onStart?.();
  }
  return html`
    <div class="launcher">
      ${problem && html`<p class="problem ${unready && "mild"}">${problem}</p>`}
      ${!problem && data?.caution && html`<p class="problem caution">${data.caution}</p>`}
      <div class="actions">
        <button type="button" class="primary" disabled=${Boolean(problem) || starting || running} onClick=${start}>${label}</button>
        ${children}
      </div>
      ${!unready && data?.command && html`<${Copyable} text=${data.command} />`}
    </div>`;
}
