// Calls to the server. A refusal becomes an error whose message is a sentence for the user.
const STOPPED = "mudflow is not running. Start it again with `mudflow app`. Your work is kept.";

const expected = (message) => Object.assign(new Error(message), { expected: true });

export async function call(name, asked = {}) {
  let response, answer;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(`/api/${name}`, { method: "POST", headers, body: JSON.stringify(asked) });
    answer = await response.json();
  } catch {
    throw expected(STOPPED);
  }
  if (!response.ok) throw expected(answer.error);
  return answer;
}

export const fileAddress = (path) => `/file?${new URLSearchParams({ path })}`;

/** Runs `work` one at a time. Of the calls made meanwhile, only the last is run.
 *  `work` is handed a test of whether it has been overtaken. */
export function latest(work) {
  let asked = 0, queue = Promise.resolve();
  return () => {
    const turn = ++asked, overtaken = () => turn !== asked;
    const run = queue.then(() => overtaken() || work(overtaken));
    queue = run.catch(() => {});
    return run;
  };
}
