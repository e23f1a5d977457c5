// Choosing the tubes to draw on, and any Gating-ML file to start from.
import { call, useAnswer } from "../parts/api.js";
import { baseName, counted, folderOf, joined, unusedName } from "../parts/format.js";
import { PathField } from "../parts/picker.js";
import { go, note, useAddress } from "../parts/route.js";
import { Shell } from "../parts/shell.js";
import { html } from "../parts/ui.js";
import { Badge, Field, Heading, TextBox, Tick } from "../parts/widgets.js";
import { useState } from "../vendor/hooks.js";

/** @typedef {{path: string, events: number, control: string | null, problem: string}} Candidate */

// Enough for the model to check itself, and few enough to adjust each by hand.
const TICKED_UNASKED = 3;

/** @param {{found: Catalogue}} props */
export function NewDraft({ found }) {
  const { from = "", in: within } = useAddress();
  const [picked, setFolder] = useState("");
  const beside = found.folders.find(({ path }) => from && joined(path).startsWith(folderOf(from)));
  const folder = picked || (beside ?? found.folders[0])?.path || "";
  const { data, error } = useAnswer("tubes", folder ? { path: folder } : null);
  /** @type {Candidate[]} */
  const tubes = data ?? [];
  const [ticks, setTicks] = useState(/** @type {Record<string, boolean>} */ ({}));
  const usual = tubes.filter((each) => !each.problem && !each.control).slice(0, TICKED_UNASKED);
  const files = tubes.filter((each) => ticks[each.path] ?? usual.includes(each)).map(({ path }) => path);
  const [typedName, setName] = useState(/** @type {string | null} */ (null));
  const output = typedName ?? unusedName(joined(within, "my-gates"), "", found.drafts);
  const [starting, setStarting] = useState(false);

  async function start() {
    setStarting(true);
    await call("start_draft", { folder: output.trim(), files, gates: from }).finally(() => setStarting(false));
    go("draw", { draft: output.trim(), from: "", workspace: "" });
  }

  return html`
    <${Shell}>
      <${Heading} title="Draw gates" text="Gate a few typical tubes here, and mudflow places those gates on all the others." />
      <div class="columns model">
        <section class="card scrolled">
          <${PathField} label="Folder of FCS files" title="Where are the FCS files?" folders value=${folder} onChoose=${setFolder}
            options=${found.folders.map(({ path, files }) => [path, `${path === "." ? found.root : path} (${counted(files, "FCS file")})`])} />
          <div class="rows">
            ${error && html`<p class="problem">${error}</p>`}
            <table class="compact samples"><tbody>
              ${tubes.map(
                ({ path, events, control, problem }) => html`
                  <tr key=${path}>
                    <th class="node grows">
                      <label>
                        <${Tick} checked=${files.includes(path)} disabled=${Boolean(problem)}
                          onTick=${(/** @type {boolean} */ on) => setTicks({ ...ticks, [path]: on })} />${baseName(path)}
                      </label>
                    </th>
                    <td>${control && html`<${Badge} kind="plain" title=${control}>Control<//>`}</td>
                    <td class="soft">${problem ? html`<${Badge} kind="failed" title=${problem}>File damaged<//>` : counted(events, "event")}</td>
                  </tr>`,
              )}
            </tbody></table>
          </div>
        </section>
        <section class="card form">
          <${PathField} label="Start from" title="Choose a Gating-ML file" endings=${[".xml"]} value=${from}
            options=${[["", "No gates"], ...found.gate_files.map(({ path }) => [path, path])]}
            onChoose=${(/** @type {string} */ path) => note({ from: path })} hint="A Gating-ML file is left as it is." />
          <${Field} label="Save the gates in" hint="A new folder. Every change is saved at once."><${TextBox} label="Save the gates in" value=${output} onType=${setName} /><//>
          <div class="actions">
            <button class="primary" disabled=${!files.length || starting} onClick=${start}>Start with ${counted(files.length, "tube")}</button>
          </div>
        </section>
      </div>
    <//>`;
}
