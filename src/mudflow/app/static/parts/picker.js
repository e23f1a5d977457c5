// Choosing a folder or a file under the app's folder.
import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { folderOf, joined } from "./format.js";
import { button, choice, dialog } from "./widgets.js";

const MOST_LISTED = 2000;
const OTHER = "\0";

/** Resolves to a path, or to null. Files are offered if they have one of the `endings`. */
export function pick({ title, start = "", folders = false, endings = [] }) {
  return new Promise((resolve) => {
    const trail = h(".trail"), list = h(".entries"), foot = h(".actions");
    const box = dialog(title, trail, list, foot);
    const finish = (path) => (resolve(path), box.close());
    box.addEventListener("close", () => resolve(null));

    async function open(folder) {
      const found = await call("listing", { path: folder });
      const parts = folder.split("/").filter((part) => part && part !== ".");
      const files = found.files.filter((name) => endings.some((end) => name.toLowerCase().endsWith(end)));
      const rows = [
        ...found.folders.map((name) => button(name, () => open(joined(folder, name)), { class: "folder" })),
        ...files.slice(0, MOST_LISTED).map((name) => button(name, () => finish(joined(folder, name)))),
      ];
      fill(trail, ["Top folder", ...parts].map((name, at) => button(name, () => open(parts.slice(0, at).join("/")))));
      fill(list, rows.length ? rows : h("p.soft", "There is nothing more to choose in here."));
      fill(foot, button("Cancel", () => box.close()),
        folders && button("Choose this folder", () => finish(folder || "."), { class: "primary" }));
    }
    open(start).catch(() => open(""));
  });
}

/** A list of likely choices, whose last entry opens the chooser. */
export function pathChoice(options, value, onchange, chooser) {
  const known = (path) => options.some(([option]) => option === path);
  const every = [...options, ...(value && !known(value) ? [[value, value]] : []), [OTHER, "Choose…"]];
  const select = choice(every.length > 1 ? every : [["", "None found"], ...every], value, async (chosen) => {
    if (chosen === OTHER) {
      select.value = value;
      chosen = await pick({ ...chooser, start: folderOf(value) || chooser.start });
      if (chosen === null) return;
      if (![...select.options].some((option) => option.value === chosen)) select.add(new Option(chosen, chosen), 0);
      select.value = chosen;
    }
    onchange((value = chosen));
  });
  value = select.value;
  return select;
}
