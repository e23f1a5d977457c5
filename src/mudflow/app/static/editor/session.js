// The state of an open folder: what the server holds, and the edits that are on their way to it.
import { call } from "../parts/api.js";
import { keyOf } from "../parts/format.js";
import { remembered, Store } from "../parts/ui.js";
import { say } from "../parts/widgets.js";

export const identity = remembered("identity", { reviewer: "" });

/** @param {Entry} entry */
export const isApproved = (entry) => Boolean(entry.approval && !entry.approval.stale);

/** @param {Entry} entry */
export const hasResult = (entry) => entry.revision !== "";

/** Changes go out one at a time, in the order in which they were made. */
let turns = Promise.resolve();
let unfinished = 0;

// Writing a large cohort's tables takes longer than an edit, so it waits for a rest this long.
const REST_MS = 600;
/** The folders whose tables are waiting. @type {Set<string>} */
const untabled = new Set();
let resting = 0;

function renewTables() {
  for (const folder of untabled) call("renew_tables", { folder }, { keepalive: true });
  untabled.clear();
}

/** @param {string} folder */
function renewTablesAtRest(folder) {
  untabled.add(folder);
  restAnew();
}

function restAnew() {
  clearTimeout(resting);
  if (untabled.size) resting = setTimeout(() => (unfinished ? restAnew() : renewTables()), REST_MS);
}

// The next edit would have to wait for the tables, so a hand that is at work puts them off.
for (const kind of ["keydown", "pointerdown"]) addEventListener(kind, restAnew, true);
addEventListener("pointermove", (event) => event.buttons && restAnew(), true);

addEventListener("beforeunload", (event) => unfinished && event.preventDefault());
addEventListener("pagehide", renewTables);

/**
 * @typedef {object} State
 * @property {Overview | null} overview
 * @property {string} error Why there is no overview.
 * @property {{sample: string, drawing?: Drawing}[]} unsaved
 * @property {Record<string, (number | null)[]>} recounts A sample's counts with its unsaved edits.
 * @property {((reviewer: string) => void) | null} askName Set while a change waits for a name.
 */

/** @extends {Store<State>} */
export class Session extends Store {
  /** @type {Map<string, number>} */
  #places = new Map();
  /** @type {Map<string, Entry>} */
  #entries = new Map();

  /** @param {string} folder */
  constructor(folder) {
    super({ overview: null, error: "", unsaved: [], recounts: {}, askName: null });
    this.folder = folder;
    this.refresh();
  }

  get overview() {
    return /** @type {Overview} */ (this.state.overview);
  }

  /** @param {string | undefined} name */
  entry(name) {
    return this.#entries.get(name ?? "");
  }

  /** Its place in the lists of an entry, or -1. @param {Path} path */
  placeOf(path) {
    return this.#places.get(keyOf(path)) ?? -1;
  }

  /** @param {Path} path */
  colourOf(path) {
    return this.overview.populations[this.placeOf(path)]?.colour;
  }

  /** @param {Entry} entry @param {Path} path @param {(number | null)[]} counts */
  count(entry, path, counts = this.state.recounts[entry.name] ?? entry.counts) {
    return path.length ? (counts[this.placeOf(path)] ?? null) : entry.events;
  }

  /**
   * The events that a population is a share of. A gate that was skipped lets all of its own parent through.
   * @param {Entry} entry
   * @param {Path} path
   * @returns {number}
   */
  parentCount(entry, path) {
    const parent = path.slice(0, -1);
    return this.count(entry, parent) ?? this.parentCount(entry, parent);
  }

  /** @param {string} sample */
  isSaving(sample) {
    return this.state.unsaved.some((each) => each.sample === sample);
  }

  /** @param {Entry} entry @param {Partial<PlotRequest>} what @returns {PlotRequest} */
  plot(entry, what) {
    return { ...what, folder: this.folder, sample: entry.name, revision: entry.revision };
  }

  /** Catch up with other tabs and with jobs. It waits its turn, so it never undoes a save. */
  refresh() {
    turns = turns.then(() => this.#load());
    return turns;
  }

  /**
   * A key takes back only the reviewer's own edits. Another's takes a click on a button that names them.
   * @param {string} sample
   * @param {"undo" | "redo"} action
   */
  travel(sample, action) {
    return this.change(action, sample, {}, async () => {
      /** @type {Details} */
      const details = await call("sample", { folder: this.folder, sample });
      const last = details[action === "undo" ? "edits" : "undone"].at(-1);
      if (last && (!last.reviewer || last.reviewer === identity.state.reviewer.trim())) return true;
      const label = `${action === "undo" ? "Undo" : "Redo"} it all the same`;
      const run = () => this.change(action, sample, { seen: details.revision });
      if (last) say(`That edit is ${last.reviewer}'s: ${last.text}.`, { label, run });
      else say(`There is nothing to ${action}.`);
      return false;
    });
  }

  /** The tree is counted again at once, while the slower save goes on. @param {Drawing} drawing */
  async setGates(drawing) {
    const { sample } = drawing.plot;
    const drawingsOf = () => this.state.unsaved.flatMap((each) => (each.sample === sample && each.drawing) || []);
    const drawings = [...drawingsOf(), drawing];
    // Any fault is the save's too, and is reported there.
    const { revision } = this.entry(sample) ?? drawing.plot;
    const recounted = call("recount", { folder: this.folder, sample, revision, drawings }).then(
      (counts) =>
        drawingsOf().at(-1) === drawing && this.set({ recounts: { ...this.state.recounts, [sample]: counts } }),
      () => {},
    );
    return this.change("set_gates", sample, { drawing }, () => recounted.then(() => true));
  }

  /**
   * Resolves to whether it was saved. It is made on the revision that this page knows, unless
   * `more` names the one that was `seen`.
   * @param {string} action
   * @param {string} sample
   * @param {{drawing?: Drawing, seen?: string, [more: string]: unknown}} more
   * @param {() => Promise<boolean>} [ready] Awaited when its turn has come. False calls it off.
   * @returns {Promise<boolean>}
   */
  change(action, sample, more = {}, ready = async () => true) {
    const pending = { sample, drawing: more.drawing };
    this.set({ unsaved: [...this.state.unsaved, pending] });
    unfinished += 1;
    const saved = turns.then(async () => {
      const done = await this.#send(action, sample, more, ready);
      const unsaved = this.state.unsaved.filter((each) => each !== pending);
      const { [sample]: _, ...others } = this.state.recounts;
      unfinished -= 1;
      this.set({ unsaved, ...(!unsaved.some((each) => each.sample === sample) && { recounts: others }) });
      return done;
    });
    turns = saved.then(() => {});
    return saved;
  }

  /** @param {string} action @param {string} sample @param {object} more @param {() => Promise<boolean>} ready */
  async #send(action, sample, more, ready) {
    try {
      const reviewer = await this.reviewer();
      if (reviewer === null || !(await ready())) return false;
      const seen = this.entry(sample)?.revision ?? "";
      /** @type {Entry[]} */
      const entries = await call(action, { folder: this.folder, sample, seen, reviewer, ...more });
      if (this.overview.kind === "cohort") renewTablesAtRest(this.folder);
      if (entries.some((each) => each.scheme !== this.overview.scheme)) await this.#load();
      else {
        const changed = (/** @type {Entry} */ old) => entries.find((each) => each.name === old.name);
        const samples = this.overview.samples.map((old) => (changed(old) ? { ...old, ...changed(old) } : old));
        this.#adopt({ ...this.overview, samples });
      }
      return true;
    } catch (error) {
      say(/** @type {Error} */ (error).message);
      await this.#load();
      return false;
    }
  }

  /** Who is signing. Null if they would not say. @returns {Promise<string | null>} */
  async reviewer() {
    if (this.overview.kind === "cohort" && !identity.state.reviewer.trim()) {
      const reviewer = await new Promise((askName) => this.set({ askName }));
      this.set({ askName: null });
      if (!reviewer) return null;
      identity.set({ reviewer });
    }
    return identity.state.reviewer.trim();
  }

  async #load() {
    try {
      this.#adopt(await call("overview", { folder: this.folder }));
      if (this.overview.lacks_tables) renewTablesAtRest(this.folder);
    } catch (error) {
      this.set({ overview: null, error: /** @type {Error} */ (error).message });
    }
  }

  /** @param {Overview} overview */
  #adopt(overview) {
    this.#places = new Map(overview.populations.map(({ path }, at) => [keyOf(path), at]));
    this.#entries = new Map(overview.samples.map((entry) => [entry.name, entry]));
    this.set({ overview, error: "" });
  }
}
