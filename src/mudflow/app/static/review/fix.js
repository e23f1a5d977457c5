// One sample's edit, proposed for the others. Nothing changes until it has been seen and applied.
import { Outline, Outlines } from "../editor/canvas.js";
import { isApproved } from "../editor/session.js";
import { call } from "../parts/api.js";
import { counted, keyOf, nameOf, share, whole } from "../parts/format.js";
import { Events, Figure, Frame, HEIGHT_AXIS } from "../parts/plot.js";
import { listIn, note } from "../parts/route.js";
import { html } from "../parts/ui.js";
import { Choice, say, Tick } from "../parts/widgets.js";
import { useEffect, useState } from "../vendor/hooks.js";

/** @typedef {import("../editor/session.js").Session} Session */
/** @typedef {NonNullable<ReturnType<typeof useFix>>} Fix */

const WAYS = [
  ["adapted", "Placed on each one's own cells"],
  ["exact", "Exactly as it is"],
  ["learned", "Placed again, with this as one more example"],
];

/**
 * @param {Session} session
 * @param {string[] | undefined} named The example's name, then its populations.
 * @param {Partial<PlotRequest>} what
 * @param {Entry[]} entries
 */
export function useFix(session, named, what, entries) {
  const [name, ...keys] = named ?? [];
  const example = session.entry(name);
  const populations = keys.map((key) => listIn(key) ?? []);
  const [how, setHow] = useState("adapted");
  const [ticks, setTicks] = useState(/** @type {Record<string, boolean>} */ ({}));
  const [answers, setAnswers] = useState(/** @type {Record<string, Proposal | string>} */ ({}));
  const [applying, setApplying] = useState("");
  const subject = JSON.stringify([named, example?.revision]);
  useEffect(() => {
    setTicks({});
    setAnswers({});
  }, [subject]);

  /** @param {Entry} entry */
  const reasonToLeave = (entry) => {
    if (entry.name === name) return "the example";
    if (isApproved(entry)) return "approved";
    const sources = populations.map((path) => entry.sources[session.placeOf(path)]);
    return sources.find((source) => source === "edited" || source === "manual") ?? "";
  };
  /** @param {Entry} entry */
  const isTicked = (entry) => entry.name !== name && (ticks[entry.name] ?? !reasonToLeave(entry));
  /** @param {Entry} entry */
  const slotOf = (entry) => JSON.stringify([subject, how, entry.name, entry.revision]);
  const ticked = example ? entries.filter(isTicked) : [];
  const next = applying ? undefined : ticked.find((entry) => !answers[slotOf(entry)]);

  useEffect(() => {
    if (!next || !example) return;
    const asked = { folder: session.folder, example: name, revision: example.revision, populations, how };
    call("proposal", { ...asked, plot: session.plot(next, what) })
      .catch((error) => error.message)
      .then((answer) => setAnswers((known) => ({ ...known, [slotOf(next)]: answer })));
  }, [next && slotOf(next)]);

  if (!example) return null;
  const ready = ticked.flatMap((entry) => {
    const proposal = answers[slotOf(entry)];
    return typeof proposal === "object" ? [{ entry, proposal }] : [];
  });

  async function apply() {
    /** @type {[string, string][]} */
    const changed = [];
    for (const { entry, proposal } of ready) {
      setApplying(`Saving ${changed.length + 1} of ${ready.length}`);
      const drawing = { plot: session.plot(entry, what), shapes: proposal.shapes };
      if (!(await session.change("set_gates", entry.name, { drawing, seen: proposal.revision }))) break;
      changed.push([entry.name, session.entry(entry.name)?.revision ?? ""]);
    }
    setApplying("");
    // A refusal has been explained, and the preview stays open on what is left.
    if (changed.length < ready.length) return;
    note({ fix: "" });
    const run = () => changed.map(([sample, seen]) => session.change("undo", sample, { seen }));
    say(`The gate was changed in ${counted(changed.length, "sample")}.`, { label: "Undo in all", run });
  }

  return {
    title: `${populations.map(nameOf).join(", ")} of ${example.label}`,
    example,
    how,
    setHow,
    reasonToLeave,
    isTicked,
    /** @param {Entry} entry @param {boolean} on */
    tick: (entry, on) => setTicks({ ...ticks, [entry.name]: on }),
    /** @param {boolean} on */
    tickAll: (on) => setTicks(on ? {} : Object.fromEntries(entries.map((entry) => [entry.name, false]))),
    /** @param {Entry} entry */
    answerFor: (entry) => (isTicked(entry) ? answers[slotOf(entry)] : undefined),
    count: ready.length,
    busy: applying || (next ? `Previewing ${ready.length + 1} of ${ticked.length}` : ""),
    apply,
  };
}

/** @param {{fix: Fix}} props */
export const FixBar = ({ fix }) => html`
  <div class="tool active fixing">
    <b>
      <span>Apply ${fix.title}</span>
      <span class="links">
        <button class="plain" title="All but those that are approved or edited" onClick=${() => fix.tickAll(true)}>Tick the open ones</button>
        <button class="plain" onClick=${() => fix.tickAll(false)}>Tick none</button>
      </span>
    </b>
    <div class="actions">
      <${Choice} label="How" options=${WAYS} value=${fix.how} onChoose=${fix.setHow} />
      <button onClick=${() => note({ fix: "" })}>Cancel</button>
      <button class="primary" disabled=${Boolean(fix.busy) || !fix.count} onClick=${fix.apply}>
        ${fix.busy || `Apply to ${counted(fix.count, "sample")}`}
      </button>
    </div>
  </div>`;

/** @param {{session: Session, entry: Entry, editing: import("../editor/editing.js").Editing, fix: Fix, side: number, chosen: Path}} props */
export function Proposed({ session, entry, editing, fix, side, chosen }) {
  const { plot } = editing;
  const answer = fix.answerFor(entry);
  const proposal = typeof answer === "object" ? answer : null;
  const moved = new Set(proposal?.shapes.map(([path]) => keyOf(path)));
  const over = html`
    <${Outlines} side=${side}>
      ${plot.gates.map(({ path, shape }) => html`<${Outline} shape=${shape} side=${side} class=${moved.has(keyOf(path)) && "ghost"} />`)}
      ${proposal?.shapes.map(([, shape]) => html`<${Outline} shape=${shape} side=${side} class="proposed" />`)}
    <//>`;
  const title = html`
    <label>
      <${Tick} label=${entry.name} checked=${fix.isTicked(entry)} disabled=${entry === fix.example}
        onTick=${(/** @type {boolean} */ on) => fix.tick(entry, on)} />${entry.label}
    </label>`;
  const [before, after] = [entry.counts, proposal?.counts].map(
    (counts) => counts && session.count(entry, chosen, counts),
  );
  const changes = session.overview.populations.flatMap(({ path }, at) =>
    proposal && proposal.counts[at] !== entry.counts[at]
      ? `${nameOf(path)}: ${whole(entry.counts[at])} → ${whole(proposal.counts[at])}`
      : [],
  );
  const gained = (after ?? 0) - (before ?? 0);
  return html`
    <${Figure} title=${title} detail=${fix.reasonToLeave(entry)} side=${side}>
      <${Frame} x=${plot.axes[0]} y=${plot.axes[1] ?? HEIGHT_AXIS} side=${side} over=${over}>
        <${Events} png=${plot.png} histogram=${plot.histogram} side=${side} />
      <//>
      <p class="change" title=${changes.join("\n")}>
        ${
          typeof answer === "string"
            ? html`<span class="mark" title=${answer}>${answer}</span><span />`
            : html`
              <span>${share(before, plot.events)}${proposal && html` → <b>${share(after, plot.events)}</b>`}</span>
              <span class="soft">${proposal && `${gained < 0 ? "−" : "+"}${whole(Math.abs(gained))}`}</span>`
        }
      </p>
    <//>`;
}
