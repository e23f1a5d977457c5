// Calls to the server. While it is away they wait, and the page says so.
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { Store } from "./ui.js";

const STOPPED = "mudflow is not running. Start it again with “mudflow app”, and this page will carry on.";
const RETRY_MS = 1000;
// A browser opens six connections, and a drag must always find one free.
const MOST_IN_BACKGROUND = 3;

/** Its message is a sentence for the user. */
export class Refusal extends Error {}

export const connection = new Store({ problem: "" });

/** @param {number} milliseconds */
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Sending a change twice is safe, since each names the revision that it was made on.
 * @param {string} name
 * @param {object} asked
 * @returns {Promise<any>}
 */
export async function call(name, asked = {}, { keepalive = false } = {}) {
  const headers = { "Content-Type": "application/json" };
  const request = { method: "POST", headers, body: JSON.stringify(asked), keepalive };
  for (;;) {
    const reply = await fetch(`/api/${name}`, request)
      .then(async (response) => ({ ok: response.ok, answer: await response.json() }))
      .catch(() => ({ ok: false, answer: { error: STOPPED, locked_out: true } }));
    const problem = !reply.ok && reply.answer.locked_out ? reply.answer.error : "";
    if (problem !== connection.state.problem) connection.set({ problem });
    if (reply.ok) return reply.answer;
    if (!problem) throw new Refusal(reply.answer.error);
    await pause(RETRY_MS);
  }
}

/** @param {string} path */
export const fileAddress = (path) => `/file?${new URLSearchParams({ path })}`;

/** @param {string} path */
export const reportAddress = (path) => `/report?${new URLSearchParams({ path })}`;

/** @type {((value?: unknown) => void)[]} */
const waiting = [];
let running = 0;

/** Runs `work` once there is room for it. @param {() => Promise<void>} work */
export async function inBackground(work) {
  if (running >= MOST_IN_BACKGROUND) await new Promise((resolve) => waiting.push(resolve));
  else running += 1;
  try {
    await work();
  } finally {
    const next = waiting.shift();
    if (next) next();
    else running -= 1;
  }
}

/**
 * @template Data
 * @typedef {object} Answer
 * @property {Data | null} data The last answer, which stays until the next has come.
 * @property {any} asked What `data` or `error` answers.
 * @property {string} error
 * @property {boolean} fresh Whether that is what is being asked now.
 */

/**
 * Keeps a component supplied with the answer to a call. One is made at a time, and of the
 * questions that come up meanwhile only the last is put. Null asks nothing.
 * @param {string} name
 * @param {object | null | false} asked
 * @returns {Answer<any>}
 */
export function useAnswer(name, asked, { background = false } = {}) {
  const question = asked ? JSON.stringify(asked) : "";
  const [last, setLast] = useState({ question: "", data: null, asked: /** @type {unknown} */ (null), error: "" });
  const turns = useRef(Promise.resolve());
  // Not after the next paint, which would make a count follow a drag one frame later.
  useLayoutEffect(() => {
    if (!asked) return;
    let wanted = true;
    const ask = async () => {
      if (!wanted) return;
      try {
        setLast({ question, asked, data: await call(name, asked), error: "" });
      } catch (error) {
        if (wanted) setLast({ question, asked, data: null, error: /** @type {Error} */ (error).message });
      }
    };
    turns.current = turns.current.then(background ? () => inBackground(ask) : ask);
    return () => {
      wanted = false;
    };
  }, [name, question]);
  return { ...last, fresh: last.question === question };
}
