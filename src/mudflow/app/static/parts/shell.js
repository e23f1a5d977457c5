// The frame around every screen, and opening what a screen works on.
import { Session } from "../editor/session.js";
import { useEffect, useLayoutEffect, useMemo } from "../vendor/hooks.js";
import { connection, useAnswer } from "./api.js";
import { newestFirst } from "./format.js";
import { JobBar, outside } from "./job.js";
import { address, note, useAddress } from "./route.js";
import { html, useStore } from "./ui.js";
import { Awaited, Empty, message, say } from "./widgets.js";

const STEPS = {
  start: "Open",
  train: "Train",
  model: "Check the model",
  gate: "Gate",
  review: "Review",
  discover: "Discover",
  compare: "Compare",
  export: "Export",
};

/** @param {{kind?: string, side?: Children, children: Children}} props */
export function Shell({ kind, side, children }) {
  const { screen } = useAddress();
  const [step, title] = Object.entries(STEPS).find(([name]) => name === screen.replace("draw", "train")) ?? [
    "start",
    STEPS.start,
  ];
  useEffect(() => {
    document.title = `${title} · mudflow`;
  }, [title]);
  const { problem } = useStore(connection);
  return html`
    <aside>
      <div class="brand"><img src="/static/icon.svg" alt="" width="26" height="26" />mudflow</div>
      <nav id="steps" aria-label="Steps">
        ${Object.entries(STEPS).map(
          ([name, text], at) => html`
            <a href=${address(name === step ? screen : name)} aria-current=${name === step ? "page" : null}>
              <i aria-hidden="true">${at + 1}</i>${text}
            </a>`,
        )}
      </nav>
      <div id="side">${side}</div>
      <p class="research">For research use only.</p>
    </aside>
    <div class="page">
      ${problem && html`<div id="connection" role="alert">${problem}</div>`}
      <${JobBar} />
      <main class=${kind}>${children}</main>
    </div>
    <${Message} />`;
}

function Message() {
  const { text, action } = useStore(message);
  const act = () => {
    say("");
    action?.run();
  };
  return html`
    <div id="message" role="alert">
      ${
        text &&
        html`<div>
          <span>${text}</span>${action && html`<button onClick=${act}>${action.label}</button>`}
          <button onClick=${() => say("")}>Close</button>
        </div>`
      }
    </div>`;
}

/** An answer about files, which is asked for again whenever they may have changed. @param {string} name @param {object | null | false} asked */
export function useFiles(name, asked) {
  const { changes } = useStore(outside);
  return useAnswer(name, asked && { ...asked, changes });
}

/** Shows `Screen` once it is known what lies in the folder. @param {{Screen: (props: {found: Catalogue}) => Children}} props */
export function WithCatalogue({ Screen }) {
  const { data, error } = useFiles("catalogue", { path: useAddress().in ?? "" });
  if (data) return html`<${Screen} found=${data} />`;
  return html`
    <${Shell}><${Awaited} error=${error}><a class="button" href=${address("start", { in: "" })}>Back to the start</a><//><//>`;
}

/** Shows `Screen` for the gated folder that the address names, or else the newest. @param {{Screen: (props: {folder: string}) => Children}} props */
export function WithResults({ Screen }) {
  const { results } = useAddress();
  return results
    ? html`<${Screen} key=${results} folder=${results} />`
    : html`<${WithCatalogue} Screen=${NewestResults} />`;
}

/** @param {{found: Catalogue}} props */
function NewestResults({ found }) {
  const newest = newestFirst(found.results).find((each) => each.command === "gate")?.path;
  useLayoutEffect(() => void (newest && note({ results: newest })), [newest]);
  return html`
    <${Shell}>
      <${Empty} title="Nothing is gated yet" text="Gate some samples, and they will be waiting here.">
        <a class="button primary" href=${address("gate")}>Gate samples</a>
      <//>
    <//>`;
}

/** @param {string} folder */
export function useSession(folder) {
  const session = useMemo(() => new Session(folder), [folder]);
  useStore(session);
  useEffect(() => outside.watch(() => session.refresh()), [session]);
  return session;
}
