// Shows the screen that the address names.
import { Refusal } from "./parts/api.js";
import { watchJob } from "./parts/job.js";
import { useAddress } from "./parts/route.js";
import { html } from "./parts/ui.js";
import { say } from "./parts/widgets.js";
import { CompareScreen } from "./screens/compare.js";
import { DiscoverScreen } from "./screens/discover.js";
import { DrawScreen } from "./screens/draw.js";
import { ExportScreen } from "./screens/export.js";
import { GateScreen } from "./screens/gate.js";
import { ModelScreen } from "./screens/model.js";
import { ReviewScreen } from "./screens/review.js";
import { StartScreen } from "./screens/start.js";
import { TrainScreen } from "./screens/train.js";
import { useLayoutEffect } from "./vendor/hooks.js";
import { render } from "./vendor/preact.js";

const SCREENS = new Map([
  ["draw", DrawScreen],
  ["train", TrainScreen],
  ["model", ModelScreen],
  ["gate", GateScreen],
  ["review", ReviewScreen],
  ["discover", DiscoverScreen],
  ["compare", CompareScreen],
  ["export", ExportScreen],
]);

function App() {
  const { screen } = useAddress();
  useLayoutEffect(() => say(""), [screen]);
  return html`<${SCREENS.get(screen) ?? StartScreen} />`;
}

/** @param {unknown} error */
const report = (error) => say(error instanceof Refusal ? error.message : `The page met an unexpected error: ${error}`);

addEventListener("error", (event) => report(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => {
  report(event.reason);
  if (event.reason instanceof Refusal) event.preventDefault();
});
render(html`<${App} />`, document.body);
watchJob();
