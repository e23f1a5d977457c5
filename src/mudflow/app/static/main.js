// The steps at the side, and showing the screen that the address names.
import { fill, h } from "./parts/dom.js";
import { watchJob } from "./parts/job.js";
import { address, here, onAddress } from "./parts/route.js";
import { empty, loading, say } from "./parts/widgets.js";
import { discoverScreen } from "./screens/discover.js";
import { exportScreen } from "./screens/export.js";
import { gateScreen } from "./screens/gate.js";
import { modelScreen } from "./screens/model.js";
import { reviewScreen } from "./screens/review.js";
import { startScreen } from "./screens/start.js";
import { trainScreen } from "./screens/train.js";

const SCREENS = {
  start: ["Open", startScreen],
  train: ["Train", trainScreen],
  model: ["Check the model", modelScreen],
  gate: ["Gate", gateScreen],
  review: ["Review", reviewScreen],
  discover: ["Discover", discoverScreen],
  export: ["Export", exportScreen],
};
let leaving = new AbortController();

const current = () => (Object.hasOwn(SCREENS, here().screen) ? here().screen : "start");

function showSteps() {
  const link = ([screen, [title]], at) =>
    h("a", { href: address(screen), "aria-current": screen === current() && "page" },
      h("i", { "aria-hidden": "true" }, at + 1), title);
  const links = [...document.querySelectorAll("#steps a")];
  // The links are kept, so that one which is being clicked does not vanish under the pointer.
  if (!links.length) fill(document.getElementById("steps"), Object.entries(SCREENS).map(link));
  links.forEach((each, at) => {
    const screen = Object.keys(SCREENS)[at];
    each.href = address(screen);
    each.ariaCurrent = screen === current() ? "page" : null;
  });
}

async function showScreen() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [title, screen] = SCREENS[current()];
  // Each visit has elements of its own, so that a late answer cannot land on the next screen.
  const main = h("main", { class: `${current()}-screen` }, loading());
  const side = h("div", { id: "side" });
  document.querySelector("main").replaceWith(main);
  document.getElementById("side").replaceWith(side);
  document.title = `${title} · mudflow`;
  document.querySelector("dialog")?.close();
  say("");
  try {
    await screen({ main, side, signal });
  } catch (error) {
    const back = h("a.button", { href: address("start", { in: "" }) }, "Back to the start");
    fill(main, empty("This cannot be shown", error.message, back));
    if (!error.expected) console.error(error);
  }
}

addEventListener("unhandledrejection", (event) => {
  say(event.reason.message);
  if (event.reason.expected) event.preventDefault();
});
addEventListener("hashchange", showScreen);
onAddress(showSteps);
showSteps();
showScreen();
watchJob();
