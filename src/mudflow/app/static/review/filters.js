// Which samples the queue and the grid show, and the order in which to work through them.
import { hasResult, isApproved } from "../editor/session.js";

/** @typedef {import("../editor/session.js").Session} Session */

/** @param {Entry} entry */
export const isWaiting = (entry) => hasResult(entry) && !isApproved(entry);

/** @type {Record<string, [string, (entry: Entry) => unknown]>} */
export const FILTERS = {
  "": ["All", () => true],
  flagged: ["Flagged", (entry) => entry.verdict !== "pass"],
  waiting: ["To approve", isWaiting],
  stale: ["Stale approval", (entry) => entry.approval?.stale],
  corrected: ["Edited", (entry) => entry.edits],
};

/** Values of one column of the sample sheet are alternatives. @param {Entry[]} samples @param {Address} place */
export function filtered(samples, { only = "", search = "", where }) {
  const [wanted, text] = [new URLSearchParams(where), search.toLowerCase()];
  const [, passes] = Object.hasOwn(FILTERS, only) ? FILTERS[only] : FILTERS[""];
  return samples.filter(
    (entry) =>
      passes(entry) &&
      [entry.name, ...Object.values(entry.info)].some((each) => each.toLowerCase().includes(text)) &&
      [...wanted.keys()].every((column) => wanted.getAll(column).includes(entry.info[column] ?? "")),
  );
}

/** Those of samples that are not approved, the most doubtful first. @param {Overview} overview @param {Entry[]} samples */
export function doubtfulGates({ populations, doubtful }, samples) {
  return samples
    .filter(isWaiting)
    .flatMap(({ name, doubts }) =>
      doubts.flatMap((doubt, at) =>
        doubt !== null && doubt >= doubtful ? [{ sample: name, path: populations[at].path, doubt }] : [],
      ),
    )
    .sort((a, b) => b.doubt - a.doubt);
}
