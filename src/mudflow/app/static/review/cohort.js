// Changes to a whole cohort: its tree of gates, and which samples it has.
import { identity, isApproved } from "../editor/session.js";
import { showChanged } from "../editor/tree.js";
import { counted, nameOf, nextModelName } from "../parts/format.js";
import { Launcher, startJob } from "../parts/job.js";
import { useFiles } from "../parts/shell.js";
import { html, useStore } from "../parts/ui.js";
import { Choice, Dialog, Field, TextBox } from "../parts/widgets.js";
import { useState } from "../vendor/hooks.js";

/** @typedef {TreeChange | {type: "withdraw", sample: string}} Change */
/** @typedef {import("../editor/session.js").Session} Session */

/** A title, a button, and what will happen. @param {Change} change */
function wording(change) {
  if (change.type === "withdraw") {
    return [
      `Take out ${change.sample}`,
      "Take it out",
      "It leaves the queue, the tables and the report. Its file and its history stay, and it can be put back.",
    ];
  }
  if (change.type === "add") {
    const names = change.drawing.shapes.map(([path]) => nameOf(path)).join(", ");
    return [
      `Add ${names}`,
      "Add to all samples",
      "Every sample gets this same shape. “Apply to others” then places it on each one's own cells.",
    ];
  }
  const name = nameOf(change.population);
  if (change.type === "rename")
    return [`Rename ${name} to ${change.name}`, "Rename in all samples", "Its edits follow it."];
  return [
    `Delete ${name}`,
    "Delete from all samples",
    "The gates within it go too. Their edits stay only in the history.",
  ];
}

/** @param {{session: Session, change: Change, onClose: () => void}} props */
export function CohortChange({ session, change, onClose }) {
  const { reviewer } = useStore(identity);
  const { folder, overview } = session;
  const [typedName, setName] = useState(/** @type {string | null} */ (null));
  const [title, label, text] = wording(change);
  const models = useFiles("catalogue", change.type !== "withdraw" && {}).data?.models;
  const output = typedName ?? (models ? nextModelName(folder, models) : "");
  const approved = overview.samples.filter(isApproved).length;
  const signed = { results: folder, reviewer: reviewer.trim() };
  const task =
    change.type === "withdraw"
      ? { kind: "withdraw", ...signed, sample: change.sample }
      : { kind: "reshape", ...signed, change, output: output.trim() };
  const unready = !signed.reviewer ? "Type your name." : task.kind === "reshape" && !output && "Name the new model.";
  function started() {
    if (change.type !== "withdraw") showChanged(change);
    onClose();
  }
  return html`
    <${Dialog} title=${title} onClose=${onClose}>
      <p>${text}</p>
      ${task.kind === "reshape" && approved > 0 && html`<p class="problem caution">${counted(approved, "approval")} will be stale, since an approval covers the whole tree.</p>`}
      <div class="pair">
        <${Field} label="Your name"><${TextBox} value=${reviewer} onType=${(/** @type {string} */ name) => identity.set({ reviewer: name })} /><//>
        ${task.kind === "reshape" && html`<${Field} label="Save the changed model as"><${TextBox} value=${output} onType=${setName} /><//>`}
      </div>
      <${Launcher} label=${label} task=${task} unready=${unready} onStart=${started}>
        <button type="button" onClick=${onClose}>Cancel</button>
      <//>
    <//>`;
}

/** @param {{session: Session}} props */
export function Withdrawn({ session }) {
  const { withdrawn } = session.overview;
  /** @param {string} sample */
  async function readmit(sample) {
    const reviewer = await session.reviewer();
    if (reviewer) await startJob({ kind: "withdraw", results: session.folder, sample, reviewer, readmit: true });
  }
  const options = [["", `${withdrawn.length} taken out`], ...withdrawn.map((name) => [name, `Put back ${name}`])];
  return (
    withdrawn.length > 0 &&
    html`<${Choice} label="Put a sample back" value="" options=${options} onChoose=${readmit} />`
  );
}
