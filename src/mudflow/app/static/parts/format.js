// Numbers, times and paths as the page words them.
export const MISSING = "–";

const formats = [];

export function fixed(value, places) {
  formats[places] ??= new Intl.NumberFormat("en-US", { minimumFractionDigits: places, maximumFractionDigits: places });
  return value == null ? MISSING : formats[places].format(value);
}

export const whole = (value) => fixed(value, 0);
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Two decimals, and more only where a population would otherwise read as absent. */
export function percent(value) {
  if (value == null) return MISSING;
  return `${fixed(value, value > 0 && value < 0.005 ? 1 - Math.floor(Math.log10(value)) : 2)}%`;
}

export const moment = (time) =>
  new Date(typeof time === "number" ? time * 1000 : time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const baseName = (path) => path.split("/").at(-1);
export const folderOf = (path) => path.split("/").slice(0, -1).join("/");
export const stem = (path) => baseName(path).replace(/\.[^.]+$/, "");
export const joined = (...parts) => parts.filter((part) => part && part !== ".").join("/");
export const shortened = (text, length) =>
  text.length <= length ? text : `${text.slice(0, length / 3)}…${text.slice(-Math.floor((2 * length) / 3) + 1)}`;

/** `lab.mudflow`, or else `lab-2.mudflow`, and so on. */
export function unusedModelName(folder, from, models) {
  const base = stem(from).replace(/-\d$/, "");
  for (let number = 1; ; number += 1) {
    const path = joined(folder, `${base}${number > 1 ? `-${number}` : ""}.mudflow`);
    if (!models.some((model) => model.path === path)) return path;
  }
}

/** For a model that is retrained on a result folder. */
export const nextModelName = (results, models) =>
  unusedModelName(folderOf(results), `${baseName(results).replace(/-(results|findings)$/, "")}.mudflow`, models);
