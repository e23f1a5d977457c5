// Working through the samples: the queue at the side, and one sample's plots and figures.
import { call, latest } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { counted, moment } from "../parts/format.js";
import { chosenResults } from "../parts/results.js";
import { here, note } from "../parts/route.js";
import { badge, bullets, button, choice, empty, loading, remembered, say } from "../parts/widgets.js";
import { correctView } from "../review/correct.js";
import { listenForKeys, showKeys } from "../review/keys.js";
import { isApproved, queueOf } from "../review/queue.js";
import { assayView, sequenceView, statisticsView } from "../review/views.js";

const VIEWS = {
  sequence: ["Gating plots", sequenceView],
  correct: ["Explore and correct", correctView],
  statistics: ["Statistics", statisticsView],
  assay: ["Assay", assayView],
};
const REASONS = { biology: "Unusual biology", technical: "Technical" };
const VERDICTS = { pass: "Pass", review: "Review", failed: "Not gated" };

export async function reviewScreen(page) {
  const { path: results } = await chosenResults(page);
  if (!results) return;
  const folder = await call("queue", { path: results });
  if (page.signal.aborted) return;
  if (!folder.samples.length) return fill(page.main, empty("No samples", `${results} holds no gated sample. Gate into it again.`));
  if (!folder.finished) say(`Gating into ${results} was interrupted. Gate again to finish it, before you correct or approve.`);
  const queue = queueOf(results, folder, (sample) => change({ sample }));
  const title = h(".title"), signing = h(".actions"), reasons = h(".reasons"), tabs = h(".tabs", { role: "tablist" });
  const body = h(".body", loading()), reviewer = remembered("reviewer", "", null, { placeholder: "Your name", "aria-label": "Reviewer" });
  const samples = Array.from({ length: folder.training_samples }, (_, at) => [at + 1, `Beside training sample ${at + 1}`]);
  const training = choice([["", "This sample alone"], ...samples, [0, "Beside all training samples"]], here().training,
    (value) => (training.blur(), change({ training: value })), { "aria-label": "Training sample alongside" });
  // `onShow` is the sample whose plots are on the screen. Only that one can be changed.
  let onShow = null, view = {};

  function change(changes) {
    note({ corners: "", ...changes });
    onShow = null;
    queue.choose(here().sample);
    body.ariaBusy = "true";
    return draw();
  }

  const draw = latest(async (overtaken) => {
    const entry = queue.entry(here().sample), sample = entry.name;
    let details = { entry, reasons: [], notes: [] }, name = "", next;
    try {
      if (entry.verdict === "failed") throw Object.assign(new Error(entry.reason), { expected: true });
      details = await call("sample", { results, sample });
      if (overtaken()) return;
      name = offered(details).find((each) => each === here().view) ?? (details.assay ? "assay" : "sequence");
      const asked = { results, sample, training: here().training ? Number(here().training) : null };
      next = await VIEWS[name][1]({ folder, details, asked, change, edit });
    } catch (error) {
      if (!error.expected) throw error;
      next = { element: empty(name ? "The plots cannot be drawn" : "This file was not gated", error.message), failed: true };
    }
    if (overtaken()) return;
    if (name !== view.name) body.scrollTo(0, 0);
    view = { ...next, name };
    onShow = view.failed ? null : details;
    queue.update(details.entry);
    showHeading(details, name);
    fill(body, view.element).ariaBusy = "false";
    view.mounted?.();
  });

  async function edit(action, more = {}, then = () => ({})) {
    if (!onShow) return;
    const { entry } = onShow;
    onShow = null;
    body.ariaBusy = "true";
    say("");
    try {
      queue.update((await call(action, { ...more, results, sample: entry.name, reviewer: reviewer.value.trim() })).entry);
      await change(here().sample === entry.name ? then() : {});
    } catch (error) {
      await change({ corners: here().corners });
      throw error;
    }
  }

  function approve() {
    if (!reviewer.value.trim()) return reviewer.focus(), say("Type your name beside the Approve button first. It is recorded with the approval.");
    if (onShow && !isApproved(onShow.entry)) edit("approve", { seen: onShow.shown }, () => ({ sample: queue.nextWaiting() }));
  }

  function showHeading(details, name) {
    const { entry } = details, { approval } = entry;
    fill(title, h("h1", { title: entry.name }, entry.name), badge(entry.verdict, VERDICTS[entry.verdict]),
      entry.edits > 0 && badge("edited", counted(entry.edits, "correction")),
      approval?.stale && h("span.badge.failed", { title: `The sample has changed since ${approval.reviewer} approved it.` }, "Approval is stale"),
      details.events != null && h("span.soft", counted(details.events, "event")));
    const typing = document.activeElement === reviewer;
    if (isApproved(entry)) fill(signing, h("span.signed", `Approved by ${approval.reviewer}, ${moment(approval.time)}`), button("Withdraw", () => edit("withdraw")));
    else fill(signing, name && [reviewer, button(["Approve", h("kbd", { "aria-hidden": "true" }, "A")], approve, { class: "primary", disabled: !onShow })]);
    if (typing) reviewer.focus();
    fill(reasons, Object.entries(REASONS).map(([kind, label]) => {
      const lines = details.reasons.filter((each) => each.kind === kind).map((each) => each.text);
      return lines.length > 0 && h("", { class: kind }, h("b", label), bullets(lines));
    }), details.notes.map((text) => h("p.note", text))).classList.toggle("brief", name === "correct");
    const tab = (each) => button(VIEWS[each][0], () => change({ view: each }), { role: "tab", "aria-selected": String(each === name) });
    fill(tabs, name && offered(details).map(tab));
    training.hidden = !name || name === "statistics";
  }

  const offered = (details) => Object.keys(VIEWS).filter((name) => name !== "assay" || details.assay);
  reviewer.addEventListener("keydown", (event) => event.key === "Enter" && (reviewer.blur(), say("")));
  listenForKeys(page.signal, () => onShow && view.keys, {
    next: () => change({ sample: queue.step(1) }),
    previous: () => change({ sample: queue.step(-1) }),
    waiting: () => change({ sample: queue.nextWaiting() }),
    approve,
    undo: () => onShow?.entry.edits && edit("undo"),
    training: () => change({ training: (training.value = training.value ? "" : "1") }),
    view: (number) => change({ view: Object.keys(VIEWS)[number - 1] }),
  });
  fill(page.side, queue.element);
  fill(page.main, h("header.top", title, signing), reasons,
    h(".bar", tabs, training, button("Keys", showKeys, { title: "Keyboard shortcuts" })), body);
  await change({ sample: queue.entry(here().sample).name, corners: here().corners });
}
