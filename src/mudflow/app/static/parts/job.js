// Long work: starting it, its bar at the top of every screen, and where it leads.
import { call, latest } from "./api.js";
import { fill, h } from "./dom.js";
import { counted, whole } from "./format.js";
import { go, here } from "./route.js";
import { bullets, button, command, say } from "./widgets.js";

const POLL_MS = 250;
const KINDS = {
  demo: ["Making the demo study", "The simulated study is ready", (task) => ["train", demoState(task)]],
  train: ["Training", "The model is trained", (task) => ["model", { model: task.output }]],
  retrain: ["Retraining", "The new model is saved", (task) => ["model", { model: task.output }]],
  gate: ["Gating", "Gating has finished", (task) => ["review", { results: task.output, sample: "" }]],
  discover: ["Discovering", "Discovery has finished", (task) => ["discover", { found: task.output, cluster: "", names: "" }]],
  export: ["Exporting", "The export is written", (task) => ["export", { results: task.results }]],
};
let startedOn = null, shown = "", timer = 0, parts = null;

const demoState = ({ output, assay }) => ({
  in: output,
  workspace: `${output}/study/training/gates.wsp`,
  input: `${output}/study/new`,
  sheet: `${output}/study/samples.csv`,
  assay,
});

export async function startJob(task) {
  say("");
  const screen = here().screen;
  await call("start", task);
  startedOn = screen;
  await watchJob();
}

export const watchJob = latest(async () => {
  clearTimeout(timer);
  const job = await call("job").catch((error) => (show(null), Promise.reject(error)));
  if (job?.state === "running") timer = setTimeout(watchJob, POLL_MS);
  // After a reload, the page waits where it is.
  if (job?.state === "running") startedOn ??= here().screen;
  // Only someone who is still waiting where the work began is taken on to its result.
  const waiting = startedOn === here().screen;
  if (job?.state !== "running") startedOn = null;
  if (job?.state === "done" && waiting) {
    await call("dismiss");
    show(job.notes.length ? job : null, true);
    go(...KINDS[job.task.kind][2](job.task));
    addEventListener("hashchange", watchJob, { once: true });
  } else show(job);
});

function show(job, arrived = false) {
  const bar = document.getElementById("job"), state = job ? `${job.id} ${job.state}` : "";
  if (state !== shown) {
    shown = state;
    parts = { step: h("span.soft"), meter: h("progress", { "aria-label": "Progress" }) };
    bar.className = job?.state ?? "";
    fill(bar, job && contents(job, arrived));
  }
  if (job?.state !== "running") return;
  parts.step.textContent = job.total > 1 ? `${job.step}: ${whole(job.done)} of ${whole(job.total)}` : job.step;
  if (job.compiling) parts.step.textContent += ". A first run takes longer, as mudflow compiles itself for this computer.";
  if (job.total > 1) parts.meter.value = job.done / job.total;
  else parts.meter.removeAttribute("value");
}

function contents(job, arrived) {
  const [doing, done, destination] = KINDS[job.task.kind];
  const after = (name) => async () => (await call(name), watchJob());
  const close = button("Close", after("dismiss"));
  if (job.state === "running") return [h("b", doing), parts.step, parts.meter, button("Cancel", after("cancel"))];
  if (job.state === "cancelled") return [h("b", "Cancelled"), h("span", "Nothing was changed."), close];
  if (job.state === "failed") return [h("b", `${doing} stopped`), h("span", job.error), close];
  const notes = job.notes.length > 1 ? h("details", h("summary", counted(job.notes.length, "note")), bullets(job.notes)) : h("span", job.notes);
  const open = button("Open", async () => (await after("dismiss")(), go(...destination(job.task))), { class: "primary" });
  return [h("b", done), notes, !arrived && open, close];
}

/** The button that starts `task()`, under any reason why it cannot, and over its command. */
export function launcher(label, task, unready = () => "") {
  const problem = h("p.problem"), line = h("");
  const start = button(label, () => startJob(task()), { class: "primary" });
  const refresh = latest(async (overtaken) => {
    const waiting = unready(), preview = waiting ? {} : await call("preview", task());
    if (overtaken()) return;
    problem.textContent = waiting || preview.problem;
    problem.classList.toggle("mild", Boolean(waiting));
    start.disabled = Boolean(problem.textContent);
    fill(line, preview.command && command(preview.command));
  });
  refresh();
  return { element: h(".launcher", problem, start, line), refresh };
}
