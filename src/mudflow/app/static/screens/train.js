// A workspace: its samples and gates to tick, our counts beside FlowJo's, and the Train button.
import { call } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { baseName, counted, MISSING, unusedModelName, whole } from "../parts/format.js";
import { launcher } from "../parts/job.js";
import { pick } from "../parts/picker.js";
import { address, go, here, note } from "../parts/route.js";
import { badge, bullets, button, choice, empty, field, heading, indented, loading, remembered } from "../parts/widgets.js";

// Counting reads every event, so later samples wait until they are clicked.
const COUNTED_UNASKED = 40;

const numbers = (text) => new Set(text.split(".").filter((each) => /^\d+$/.test(each)).map(Number));
const isUnder = (path, above) => above.every((name, depth) => path[depth] === name);
const isUsable = (sample) => sample.events !== null && sample.gates > 0;

export async function trainScreen({ main, signal }) {
  const found = await call("catalogue", { path: here().in ?? "" });
  const path = here().workspace ?? found.workspaces[0]?.path, files = here().files ?? "";
  if (!path) {
    return fill(main, empty("No workspace to learn from", "mudflow learns from samples that you have gated in FlowJo. Put a workspace and its FCS files in this folder, or try the demo.",
      h("a.button.primary", { href: address("start") }, "Open a study")));
  }
  fill(main, loading("Reading the workspace"));
  const { samples, populations, notes } = await call("workspace", { path, files });
  if (signal.aborted) return;
  note({ workspace: path });
  const controls = samples.flatMap((each, at) => (each.control ? [at] : []));
  const skipped = numbers(here().skip ?? controls.join(".")), dropped = numbers(here().drop ?? "");
  const counts = new Map(), asked = new Set(), tree = h("section.card.scrolled");
  let shown = Number(here().shown ?? samples.findIndex((each) => isUsable(each) && !each.control));
  if (!samples[shown]) shown = 0;

  const output = remembered("modelName", unusedModelName(here().in, path, found.models), () => launch.refresh());
  const launch = launcher("Train the model", () => ({
    kind: "train", workspace: path, files, output: output.value.trim(),
    skipped_samples: [...skipped], skipped_populations: [...dropped],
  }));
  const summary = h("p");
  const rows = samples.map((sample, at) => {
    const box = h("input", { type: "checkbox", "aria-label": sample.name, disabled: !isUsable(sample), onchange: () => (skipped[box.checked ? "delete" : "add"](at), ticked()) });
    const status = h("td", statusOf(sample));
    const name = button(sample.label, () => look(at), { class: "plain", title: sample.name });
    return { box, status, row: h("tr", h("td.tick", box), h("td.text.grows", name), status) };
  });
  const boxes = populations.map((own, at) => h("input", { type: "checkbox", onchange() {
    // A population needs its parents, and takes its children with it.
    populations.forEach((other, index) => {
      if (isUnder(other, own) || (boxes[at].checked && isUnder(own, other))) dropped[boxes[at].checked ? "delete" : "add"](index);
    });
    ticked();
  } }));

  function ticked() {
    rows.forEach(({ box }, at) => (box.checked = isUsable(samples[at]) && !skipped.has(at)));
    boxes.forEach((box, at) => (box.checked = !dropped.has(at)));
    const count = rows.filter(({ box }) => box.checked).length;
    fill(summary, "Learns ", h("b", counted(populations.length - dropped.size, "population")), " from ", h("b", counted(count, "sample")), ".",
      count === 1 && " With a second sample, it could also check itself.");
    note({ skip: [...skipped].join(".") || (controls.length ? "none" : ""), drop: [...dropped].join(".") });
    launch.refresh();
  }

  async function count(at) {
    if (asked.has(at) || !isUsable(samples[at])) return;
    asked.add(at);
    counts.set(at, await call("counts", { path, files, sample: at }).catch((error) => ({ error: error.message })));
    fill(rows[at].status, statusOf(samples[at], counts.get(at)));
    if (at === shown) showTree();
  }

  function look(at) {
    note({ shown: (shown = at) });
    showTree();
    count(at);
  }

  function showTree() {
    rows.forEach(({ row }, at) => row.classList.toggle("chosen", at === shown));
    const own = counts.get(shown), focused = document.activeElement, top = tree.querySelector(".rows")?.scrollTop ?? 0;
    const problems = [own?.error, ...(own?.notes ?? [])].filter(Boolean);
    fill(tree, h("h2", "Populations", h("span.soft", `in ${samples[shown].label}`)),
      h(".rows", h("table.compact",
        h("thead", h("tr", h("th"), h("th", "mudflow"), h("th", "FlowJo"))),
        h("tbody", populations.map((each, at) => h("tr",
          h("th.node.grows", indented(each), h("label", boxes[at], each.at(-1))), countCells(own?.counts?.[at]))))),
        bullets(problems)),
      own?.compensation && h("p.note", `Compensation: ${own.compensation}.`));
    tree.querySelector(".rows").scrollTop = top;
    if (boxes.includes(focused)) focused.focus({ preventScroll: true });
  }

  const groups = [...new Set(samples.flatMap((each) => each.groups))];
  const tickGroup = choice([["", "Tick…"], ["all", "All but controls"], ["none", "None"], ...groups.map((name, at) => [at, `Group: ${name}`])], "", (value) => {
    const wanted = (each) => (value === "all" ? !each.control : each.groups.includes(groups[value]));
    samples.forEach((each, at) => skipped[wanted(each) ? "delete" : "add"](at));
    tickGroup.value = "";
    ticked();
  }, { "aria-label": "Tick several samples" });
  const missing = samples.filter((each) => each.events === null).length;
  async function findFiles() {
    const folder = await pick({ title: "Where are the FCS files?", start: here().in, folders: true });
    if (folder) go("train", { files: folder });
  }
  fill(main,
    heading(baseName(path), "Tick the samples and the populations to learn. Click a sample to see its counts.",
      found.workspaces.length > 1 && choice([...new Set([path, ...found.workspaces.map((each) => each.path)])].map((each) => [each, each]), path, (workspace) => go("train", { workspace }), { "aria-label": "Workspace" })),
    missing > 0 && h(".notice.warning", h("span", `The files of ${counted(missing, "sample")} were not found. They must be somewhere in ${found.root}, the folder that this app may use.`), button("Look in another folder…", findFiles)),
    h(".columns.study",
      h("section.card.scrolled", h("h2", "Samples", tickGroup), h(".rows", h("table.compact.samples", h("tbody", rows.map(({ row }) => row))), bullets(notes))),
      tree,
      h("section.card.form", h("h2", "Train"), summary, field("Save the model as", output), launch.element)));
  ticked();
  showTree();
  for (const at of [shown, ...[...samples.keys()].slice(0, COUNTED_UNASKED)]) if (!signal.aborted) await count(at);
}

function statusOf(sample, own) {
  if (sample.events === null) return badge("failed", "File missing");
  if (sample.control) return h("span.badge.plain", { title: sample.control }, "Control");
  if (!sample.gates) return badge("plain", "No gates");
  if (own?.error) return badge("failed", "Unreadable");
  if (own?.counts.some((each) => each?.disagrees)) return badge("review", "Counts differ");
  if (own?.counts.some((each) => each?.count != null && each.stored_count !== null)) return badge("pass", "Counts agree");
  return h("span.soft", counted(sample.events, "event"));
}

function countCells(count) {
  if (count?.problem) return h("td.differs", { colspan: 2, title: count.problem }, "Cannot be counted");
  const kind = count?.disagrees && "differs";
  return [h("td", { class: kind }, count ? whole(count.count) : MISSING), h("td.soft", { class: kind }, whole(count?.stored_count))];
}
