// Numbers, times and paths as the page words them.
export const MISSING = "–";

/** @type {Intl.NumberFormat[]} */
const formats = [];

/** @param {number | null | undefined} value @param {number} places */
export function fixed(value, places) {
  formats[places] ??= new Intl.NumberFormat("en-US", {
    minimumFractionDigits: places,
    maximumFractionDigits: places,
    signDisplay: "negative",
  });
  return value == null ? MISSING : formats[places].format(value);
}

/** @param {number | null | undefined} value */
export const whole = (value) => fixed(value, 0);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Two decimals, and more only where a population would otherwise read as absent. @param {number | null} value */
export function percent(value) {
  if (value == null) return MISSING;
  return `${fixed(value, value > 0 && value < 0.005 ? 1 - Math.floor(Math.log10(value)) : 2)}%`;
}

/** @param {number | null | undefined} count @param {number | null | undefined} of */
export const share = (count, of) => percent(count == null || !of ? null : (100 * count) / of);

/** @param {number | string} time Seconds since 1970, or an ISO date. */
export function moment(time) {
  const date = new Date(typeof time === "number" ? time * 1000 : time);
  return date.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });
}

/** @param {string} path */
export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** @param {string} path */
export const folderOf = (path) => path.split("/").slice(0, -1).join("/");

/** @param {string} path */
export const stem = (path) => baseName(path).replace(/\.[^.]+$/, "");

/** @param {(string | undefined)[]} parts */
export const joined = (...parts) => parts.filter((part) => part && part !== ".").join("/");

/** @param {string} text @param {number} length */
export const shortened = (text, length) =>
  text.length <= length ? text : `${text.slice(0, length / 3)}…${text.slice(-Math.floor((2 * length) / 3) + 1)}`;

/** A population as a key, and as the address spells it. @param {Path} path */
export const keyOf = (path) => JSON.stringify(path);

/** @param {Path} path */
export const nameOf = (path) => path.at(-1) ?? "All events";

/** @param {Path} path @param {Path} above */
export const isUnder = (path, above) => above.every((name, depth) => path[depth] === name);

/** @template {Listed} Item @param {Item[]} items */
export const newestFirst = (items) => items.toSorted((a, b) => b.time - a.time);

/** `lab`, or else `lab-2`, and so on. @param {string} base @param {string} ending @param {Listed[]} taken */
export function unusedName(base, ending, taken) {
  for (let number = 1; ; number += 1) {
    const path = `${base}${number > 1 ? `-${number}` : ""}${ending}`;
    if (!taken.some((each) => each.path === path)) return path;
  }
}

/** For a model that comes of a result folder or of drawn gates. @param {string} from @param {Listed[]} models */
export const nextModelName = (from, models) => unusedName(from.replace(/-(results|findings)$/, ""), ".mudflow", models);
