// Applying a model to new samples.
import { ApplyForm, resultLink } from "../parts/apply.js";
import { Shell, WithCatalogue } from "../parts/shell.js";
import { html } from "../parts/ui.js";
import { Heading, ListCard } from "../parts/widgets.js";

export const GateScreen = () => html`<${WithCatalogue} Screen=${Gate} />`;

/** @param {{found: Catalogue}} props */
const Gate = ({ found }) => html`
  <${Shell}>
    <${Heading} title="Gate new samples" text="Each sample is gated, then checked for anything that a person should look at." />
    <div class="columns apply">
      <${ApplyForm} kind="gate" label="Gate the samples" found=${found} />
      <${ListCard} title="Earlier results" otherwise="Samples that you have gated will be listed here."
        links=${found.results.filter((each) => each.command === "gate").map(resultLink)} />
    </div>
  <//>`;
