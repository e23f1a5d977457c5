// What is in the folder, and the demo studies.
import { call } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { joined } from "../parts/format.js";
import { startJob } from "../parts/job.js";
import { pick } from "../parts/picker.js";
import { listCard, resultLink } from "../parts/results.js";
import { address, go, here } from "../parts/route.js";
import { button, command, fileLink, heading } from "../parts/widgets.js";

export async function startScreen({ main }) {
  const within = here().in ?? "", found = await call("catalogue", { path: within });
  async function changeFolder() {
    const folder = await pick({ title: "Choose a folder to work in", start: within, folders: true });
    if (folder) go("start", { in: joined(folder) });
  }
  const recent = (files) => files.toSorted((a, b) => b.time - a.time);
  fill(main,
    heading("Open a study", joined(found.root, within), button("Change folder…", changeFolder)),
    !found.complete && h("p.notice", "This folder is too large to search in full. Change to a folder inside it."),
    h(".columns.three",
      listCard("Workspaces", found.workspaces.map((each) => fileLink(each, address("train", { workspace: each.path }))),
        "Put a FlowJo workspace and its FCS files in this folder, and mudflow will learn its gates."),
      listCard("Models", recent(found.models).map((each) => fileLink(each, address("model", { model: each.path }))),
        "A model holds the gates that were learned. Open a workspace to train one."),
      listCard("Results", recent(found.results).map(resultLink),
        "Gated samples appear here for review, whether the app or the command line made them.")),
    h("h2.section", "Or try it on simulated data"),
    h(".columns.two",
      demo("A blood panel", "Six donors to learn from, and four to gate.", "mudflow-demo", ""),
      demo("A Lymphoid Screening Tube", "Tubes to learn from, and new ones to screen.", "mudflow-demo-lst", "lst")));
}

function demo(title, text, output, assay) {
  const open = button(assay ? "Open the tube demo" : "Open the demo study", () => startJob({ kind: "demo", output, assay }), { class: assay ? "" : "primary" });
  return h("section.card.demo", h("", h("h2", title), h("p.soft", text)), open,
    command(`mudflow demo${assay && ` --assay ${assay}`} -o ${output}`, "The whole demo as a command"));
}
