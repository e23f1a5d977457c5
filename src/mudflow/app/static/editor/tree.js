// The populations of one sample, with their percentages. Choosing one shows its gate.
import { keyOf, nameOf, share, whole } from "../parts/format.js";
import { listIn, note } from "../parts/route.js";
import { classes, html } from "../parts/ui.js";
import { Node } from "../parts/widgets.js";
import { useEffect, useRef } from "../vendor/hooks.js";
import { useKeys } from "./keys.js";

/** The population that the address names, or else the first. @param {import("./session.js").Session} session @param {Address} place */
export function chosenGate(session, place) {
  const path = listIn(place.gate);
  return path && session.placeOf(path) >= 0 ? path : (session.overview.populations[0]?.path ?? []);
}

/** @param {Path} path */
export const showGate = (path) => note({ gate: keyOf(path), parent: "", axes: "" });

/** Go to the gate that a change leaves in place of the one that it names. @param {TreeChange} change */
export function showChanged(change) {
  if (change.type === "add") showGate(change.drawing.shapes[0][0]);
  else showGate(change.type === "rename" ? change.population.with(-1, change.name) : change.population.slice(0, -1));
}

/**
 * `value` gives what stands beside a population. A double click opens one.
 * @param {object} props
 * @param {import("./session.js").Session} props.session
 * @param {Path} props.chosen
 * @param {(path: Path, at: number) => Children} props.value
 * @param {(path: Path) => void} [props.onOpen]
 */
export function Tree({ session, chosen, value, onOpen }) {
  const { populations } = session.overview;
  const rows = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => void rows.current?.querySelector(".chosen")?.scrollIntoView({ block: "nearest" }), [keyOf(chosen)]);
  /** @param {number} by */
  const step = (by) => showGate(populations.at((session.placeOf(chosen) + by) % populations.length)?.path ?? []);
  useKeys({ arrowleft: () => step(-1), arrowright: () => step(1) });
  return html`
    <div class="rows" ref=${rows}>
      <table class="compact choosable tree-rows"><tbody>
        ${populations.map(
          ({ path, colour }, at) => html`
            <tr key=${keyOf(path)} class=${classes(keyOf(path) === keyOf(chosen) && "chosen")}
              onClick=${() => showGate(path)} onDblClick=${() => onOpen?.(path)}>
              <${Node} path=${path} colour=${colour}><button class="plain">${nameOf(path)}</button><//>
              <td>${value(path, at)}</td>
            </tr>`,
        )}
      </tbody></table>
    </div>`;
}

/** @param {{session: import("./session.js").Session, entry: Entry, path: Path}} props */
export function Frequency({ session, entry, path }) {
  const at = session.placeOf(path);
  const count = session.count(entry, path);
  return html`
    ${entry.sources[at] === "edited" && html`<i class="sign edited" title="Edited">✎</i>`}
    ${(entry.doubts[at] ?? 0) >= session.overview.doubtful && html`<i class="sign doubtful" title="Doubtful">?</i>`}
    <span title="${whole(count)} events">${share(count, session.parentCount(entry, path))}</span>`;
}
