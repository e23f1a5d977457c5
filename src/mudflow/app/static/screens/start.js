// What is in the folder, and the demo studies.
import { resultLink } from "../parts/apply.js";
import { joined, newestFirst } from "../parts/format.js";
import { startJob } from "../parts/job.js";
import { PickButton } from "../parts/picker.js";
import { address, go, useAddress } from "../parts/route.js";
import { Shell, WithCatalogue } from "../parts/shell.js";
import { html } from "../parts/ui.js";
import { FileLink, Heading, ListCard } from "../parts/widgets.js";

export const StartScreen = () => html`<${WithCatalogue} Screen=${Start} />`;

/** @param {{found: Catalogue}} props */
function Start({ found }) {
  const within = useAddress().in;
  /** @param {Listed[]} files @param {string} detail @param {(path: string) => string} href */
  const links = (files, detail, href) =>
    files.map((each) => html`<${FileLink} ...${each} detail=${detail} href=${href(each.path)} />`);
  const studies = [
    ...links(found.drafts, "Drawn here", (draft) => address("draw", { draft })),
    ...links(found.workspaces, "FlowJo", (workspace) => address("train", { workspace })),
    ...links(found.gate_files, "Gating-ML", (from) => address("draw", { draft: "", from })),
  ];
  return html`
    <${Shell} kind="start-screen">
      <${Heading} title="Open a study" text=${joined(found.root, within)}>
        <${PickButton} title="Choose a folder to work in" folders
          onPick=${(/** @type {string[]} */ [folder]) => go("start", { in: joined(folder), workspace: "", draft: "", model: "", results: "", found: "" })}>
          Change folder…
        <//>
        <a class="button primary" href=${address("draw", { draft: "", from: "" })}>Draw gates on FCS files</a>
      <//>
      ${!found.complete && html`<p class="notice">This folder is too large to search in full. Change to a folder inside it.</p>`}
      <div class="columns three">
        <${ListCard} title="Gates to learn from" links=${studies}
          otherwise="Draw gates on a few of your FCS files, or put a FlowJo workspace or a Gating-ML file beside them." />
        <${ListCard} title="Models" links=${links(newestFirst(found.models), "", (model) => address("model", { model }))}
          otherwise="A model holds the gates that were learned. Open some gates to train one." />
        <${ListCard} title="Results" links=${newestFirst(found.results).map(resultLink)}
          otherwise="Gated samples appear here for review, whether the app or the command line made them." />
      </div>
      <h2 class="section">Or try it on simulated data</h2>
      <div class="columns two">
        <${Demo} title="A blood panel" text="Six donors to learn from, and a trial of eight to gate." label="Open the demo study"
          task=${{ kind: "demo", output: joined(within, "mudflow-demo") }} />
        <${Demo} title="A Lymphoid Screening Tube" text="Tubes to learn from, and new ones to screen." label="Open the tube demo"
          task=${{ kind: "demo", output: joined(within, "mudflow-demo-lst"), assay: "lst" }} />
      </div>
    <//>`;
}

/** @param {{title: string, text: string, label: string, task: Task}} props */
const Demo = ({ title, text, label, task }) => html`
  <section class="card demo">
    <div><h2>${title}</h2><p class="soft">${text}</p></div>
    <button onClick=${() => startJob(task)}>${label}</button>
  </section>`;
