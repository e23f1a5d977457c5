// One gate across all samples, the most doubtful first. Each plot is edited where it lies.
import { Canvas } from "../editor/canvas.js";
import { useEditing } from "../editor/editing.js";
import { whereOf } from "../editor/panels.js";
import { hasResult, isApproved } from "../editor/session.js";
import { chosenGate, Tree } from "../editor/tree.js";
import { counted, fixed, keyOf, nameOf, share, whole } from "../parts/format.js";
import { Figure, TooFew } from "../parts/plot.js";
import { listIn, note, useAddress } from "../parts/route.js";
import { classes, html } from "../parts/ui.js";
import { Choice, Key } from "../parts/widgets.js";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "../vendor/hooks.js";
import { doubtfulGates } from "./filters.js";
import { FixBar, Proposed, useFix } from "./fix.js";

export const SIDE = 170;
// A column with more values than this names the samples, and does not group them.
const MOST_VALUES = 40;

/** @param {{session: import("../editor/session.js").Session, shown: Entry[], current: string}} props */
export function Across({ session, shown, current }) {
  const place = useAddress();
  const chosen = chosenGate(session, place);
  const at = session.placeOf(chosen);
  const [order, setOrder] = useState("doubt");
  /** @type {Record<string, (entry: Entry) => number>} */
  const ranks = {
    doubt: (entry) => -(entry.doubts[at] ?? -1),
    percent: (entry) => (session.count(entry, chosen) ?? 0) / (session.parentCount(entry, chosen) || 1),
    queue: () => 0,
  };
  // An edit ends a gate's doubt, but must not move the plot from under the pointer.
  const names = useMemo(
    () =>
      shown
        .filter(hasResult)
        .sort((a, b) => ranks[order](a) - ranks[order](b))
        .map((entry) => entry.name),
    [
      keyOf(chosen),
      order,
      place.only,
      place.search,
      place.where,
      session.overview.scheme,
      session.overview.samples.length,
    ],
  );
  const [example] = listIn(place.fix) ?? [];
  const entries = [...new Set([example, ...names])].flatMap((name) => session.entry(name) ?? []);
  const what = { population: chosen, parent: listIn(place.parent), axes: listIn(place.axes) };
  const fix = useFix(session, listIn(place.fix), what, entries);
  const doubtful = useMemo(() => doubtfulGates(session.overview, shown), [session.overview, names]);

  const grid = useRef(/** @type {HTMLElement | null} */ (null));
  useLayoutEffect(() => grid.current?.scrollTo(0, 0), [names, example]);
  // The grid opens at its top, where the doubt is. Only a move to another sample scrolls it.
  const opening = useRef(current);
  useEffect(() => {
    if (current !== opening.current) grid.current?.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    opening.current = current;
  }, [current]);
  /** @param {Path} path */
  const tally = (path) => {
    const count = doubtful.filter((each) => keyOf(each.path) === keyOf(path)).length;
    return (
      count > 0 && html`<span class="badge review" title="Doubtful in ${counted(count, "sample")}">${count}</span>`
    );
  };
  return html`
    <div class="editor across">
      <div class="stage">
        ${
          fix
            ? html`<${FixBar} fix=${fix} />`
            : html`
          <div class="controls">
            <${SheetFilter} samples=${session.overview.samples} where=${place.where} />
            <span class="soft">${counted(entries.length, "sample")}</span>
            <${Choice} label="Order" value=${order} onChoose=${setOrder}
              options=${[["doubt", "Most doubtful first"], ["percent", "Lowest percentage first"], ["queue", "As in the queue"]]} />
          </div>`
        }
        <div class="grid" ref=${grid}>
          ${entries.map(
            (
              entry,
            ) => html`<${Cell} key=${entry.name + keyOf(chosen)} session=${session} entry=${entry} what=${what} fix=${fix}
              current=${entry.name === current} />`,
          )}
        </div>
      </div>
      <div class="tools"><${Tree} session=${session} chosen=${chosen} value=${tally} /></div>
    </div>`;
}

/** @param {{samples: Entry[], where?: string}} props */
function SheetFilter({ samples, where }) {
  const wanted = [...new URLSearchParams(where)];
  const options = useMemo(() => {
    const columns = [...new Set(samples.flatMap((entry) => Object.keys(entry.info)))];
    return columns.flatMap((column) => {
      const values = [...new Set(samples.map((entry) => entry.info[column] ?? ""))].sort();
      return values.length > MOST_VALUES
        ? []
        : values.map((value) => [JSON.stringify([column, value]), `${column}: ${value || "empty"}`]);
    });
  }, [samples]);
  /** @param {string[][]} pairs */
  const set = (pairs) => note({ where: new URLSearchParams(pairs).toString() });
  return html`
    <div class="chips">
      ${
        options.length > 0 &&
        html`<${Choice} label="Filter by the sample sheet" value="" options=${[["", "Filter by the sheet…"], ...options]}
          onChoose=${(/** @type {string} */ pair) => set([...wanted, JSON.parse(pair)])} />`
      }
      ${wanted.map(
        ([column, value], at) =>
          html`<button title="Remove this filter" onClick=${() => set(wanted.toSpliced(at, 1))}>${column}: ${value} ×</button>`,
      )}
    </div>`;
}

/**
 * A plot exists only near the screen, so the length of the grid costs nothing.
 * @typedef {object} CellProps
 * @property {import("../editor/session.js").Session} session
 * @property {Entry} entry
 * @property {{population: Path}} what
 * @property {import("./fix.js").Fix | null} fix
 * @param {CellProps & {current: boolean}} props
 */
function Cell({ current, ...props }) {
  const [near, setNear] = useState(false);
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    const cell = /** @type {HTMLElement} */ (element.current);
    const watcher = new IntersectionObserver((seen) => setNear(Boolean(seen.at(-1)?.isIntersecting)), {
      root: cell.parentElement,
      rootMargin: "120px",
    });
    watcher.observe(cell);
    return () => watcher.disconnect();
  }, []);
  return html`
    <div class=${classes("cell", current && "current")} ref=${element} data-sample=${props.entry.name}>
      ${near && html`<${SmallPlot} ...${props} />`}
    </div>`;
}

/** @param {CellProps} props */
function SmallPlot({ session, entry, what, fix }) {
  const { editing, error } = useEditing(session, session.plot(entry, what));
  const chosen = what.population;
  const open = html`<button class="plain" title="Open ${entry.name}" onClick=${() => note({ view: "correct", sample: entry.name })}>${entry.label}</button>`;
  if (!editing) return html`<p class="note">${open} ${error}</p>`;
  if (fix)
    return html`<${Proposed} session=${session} entry=${entry} editing=${editing} fix=${fix} side=${SIDE} chosen=${chosen} />`;
  const at = session.placeOf(chosen);
  const doubt = entry.doubts[at];
  const edited = editing.gates.filter((gate) => gate.edited).map((gate) => gate.path);
  const count = editing.gates.find((gate) => keyOf(gate.path) === keyOf(chosen))?.count ?? session.count(entry, chosen);
  const status = isApproved(entry)
    ? html`<span class="signed">✓ approved</span>`
    : entry.sources[at] === "placed" && doubt !== null
      ? html`<span class=${classes(doubt >= session.overview.doubtful && "mark")} title="The expected share of error">doubt ${fixed(doubt, 2)}</span>`
      : entry.sources[at];
  const spread = () => note({ fix: JSON.stringify([entry.name, ...edited.map(keyOf)]), ...whereOf(editing) });
  return html`
    <${Figure} title=${open} detail=${status} side=${SIDE}>
      <${Canvas} session=${session} editing=${editing} side=${SIDE} chosen=${chosen} onChoose=${() => note({ sample: entry.name })} />
      <p title="${whole(count)} of ${counted(editing.plot.events, "event")}">
        <${Key} colour=${session.colourOf(chosen)} />
        ${
          edited.length
            ? html`<span class="links">
                <button class="plain" onClick=${spread}>Apply…</button>
                <button class="plain" onClick=${() => session.change("restore", entry.name, { populations: edited })}>Restore</button>
              </span>`
            : html`<span>${nameOf(chosen)}</span>`
        }
        <b><${TooFew} count=${count} fewest=${session.overview.fewest} />${share(count, editing.plot.events)}</b>
      </p>
    <//>`;
}
