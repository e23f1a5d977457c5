// Applying a model to new samples.
import { call } from "../parts/api.js";
import { applyForm } from "../parts/apply.js";
import { fill, h } from "../parts/dom.js";
import { listCard, resultLink } from "../parts/results.js";
import { here } from "../parts/route.js";
import { heading } from "../parts/widgets.js";

export async function gateScreen({ main }) {
  const found = await call("catalogue", { path: here().in ?? "" });
  const earlier = found.results.filter((each) => each.command === "gate").map(resultLink);
  fill(main,
    heading("Gate new samples", "Each sample is gated, then checked for anything that a person should look at."),
    h(".columns.apply", applyForm("gate", found, "Gate the samples", "results"),
      listCard("Earlier results", earlier, "Samples that you have gated will be listed here.")));
}
