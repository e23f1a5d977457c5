// One large plot of one sample, with the tools that change its gates.
import { keyOf, nameOf, whole } from "../parts/format.js";
import { Figure, Plot } from "../parts/plot.js";
import { listIn, note, useAddress } from "../parts/route.js";
import { html } from "../parts/ui.js";
import { Awaited, Choice, Field, indented, Tick } from "../parts/widgets.js";
import { useLayoutEffect } from "../vendor/hooks.js";
import { Canvas } from "./canvas.js";
import { useEditing } from "./editing.js";
import { useKeys } from "./keys.js";
import { GatePanel, History, SketchPanel } from "./panels.js";
import { useSketch } from "./sketch.js";
import { chosenGate, Frequency, Tree } from "./tree.js";

const SIDE = 320;
/** Each tool's key, name and icon. @type {Record<import("./shapes.js").Tool, string[]>} */
const TOOLS = {
  polygon: ["p", "Polygon", "M3 6 9 2l5 4-2 8H5z"],
  rectangle: ["r", "Rectangle", "M2 4h12v9H2z"],
  ellipse: ["e", "Ellipse", "M2 11a7 4-30 1 1 12-6 7 4-30 1 1-12 6"],
  range: ["h", "Range", "M2 4v8m0-4h12m0-4v8"],
  quadrant: ["q", "Quadrant", "M8 1v14M1 8h14"],
};

/**
 * @param {object} props
 * @param {import("./session.js").Session} props.session
 * @param {Entry} props.entry
 * @param {Details} props.details
 * @param {(shown: boolean) => void} [props.onShown] Told whether the plot is that of the entry.
 * @param {(change: TreeChange) => void} props.onTreeChange
 */
export function Editor({ session, entry, details, onShown, onTreeChange }) {
  const place = useAddress();
  const chosen = chosenGate(session, place);
  const wanted = session.plot(entry, { population: chosen, parent: listIn(place.parent), axes: listIn(place.axes) });
  const training = place.training ? Number(place.training) : null;
  const look = { large: true, coloured: Boolean(place.coloured), training };
  const { editing, error, fresh } = useEditing(session, wanted, look);
  const request = editing?.request;
  const sketch = useSketch(JSON.stringify([request?.sample, request?.parent, request?.axes]));
  useLayoutEffect(() => onShown?.(fresh && !error), [fresh, error]);

  const axes = request?.axes ?? [];
  const tools = /** @type {import("./shapes.js").Tool[]} */ (axes.length > 1 ? Object.keys(TOOLS) : ["range"]);
  const drawing = Boolean(sketch.tool || sketch.shapes.length);
  useKeys(
    {
      ...Object.fromEntries(tools.map((tool) => [TOOLS[tool][0], () => sketch.take(tool)])),
      escape: () => sketch.take(null),
      enter: sketch.close,
      backspace: sketch.shorten,
      undo: drawing && (sketch.tool ? sketch.shorten : () => sketch.take(null)),
      redo: drawing && (() => {}),
    },
    { first: true },
  );

  /** @param {Path} parent @param {string[]} keys */
  const show = (parent, keys) => note({ parent: keyOf(parent), axes: JSON.stringify(keys.filter(Boolean)) });
  /** The plot stays as it is, though another of its gates is now the chosen one. @param {Path} path */
  const choose = (path) => note({ gate: keyOf(path), parent: keyOf(path.slice(0, -1)), axes: JSON.stringify(axes) });
  const parents = [[], ...session.overview.populations.map(({ path }) => path)];
  const shown = editing && { session, editing, entry, chosen, onTreeChange };
  return html`
    <div class="editor" aria-busy=${!fresh || session.isSaving(entry.name)}>
      <div class="stage">
        ${
          editing
            ? html`
          <div class="controls">
            <${Field} label="Events">
              <${Choice} options=${parents.map((path) => [keyOf(path), indented(path)])}
                value=${keyOf(editing.plot.parent)} onChoose=${(/** @type {string} */ key) => show(JSON.parse(key), axes)} />
            <//>
            ${["X", "Y"].map(
              (label, at) => html`
                <${Field} label=${label}>
                  <${Choice} options=${[...(at ? [["", "Histogram"]] : []), ...editing.plot.choices]} value=${axes[at] ?? ""} label="${label} axis"
                    onChoose=${(/** @type {string} */ key) => show(editing.plot.parent, [axes[0], axes[1]].with(at, key))} />
                <//>`,
            )}
            <label class="option" title="Colour the events by population">
              <${Tick} checked=${look.coloured} onTick=${(/** @type {boolean} */ on) => note({ coloured: on ? 1 : "" })} />Colour
            </label>
          </div>
          <div class="workbench">
            <div class="toolbar" role="toolbar" aria-label="Draw">
              ${tools.map((tool) => {
                const [key, name, icon] = TOOLS[tool];
                return html`
                  <button aria-label=${name} title="${name} (${key.toUpperCase()})" aria-pressed=${sketch.tool === tool}
                    onClick=${() => sketch.take(sketch.tool === tool ? null : tool)}>
                    <svg viewBox="0 0 16 16"><path d=${icon} /></svg>
                  </button>`;
              })}
            </div>
            <div class="large" inert=${request?.sample !== entry.name}>
              <${Figure} title=${nameOf(editing.plot.parent)} detail=${whole(editing.plot.events)} side=${SIDE}>
                <${Canvas} ...${shown} side=${SIDE} onChoose=${choose} labelled sketch=${sketch} />
              <//>
              ${training !== null && html`<${Twin} plot=${editing.plot.twin} training=${training} />`}
            </div>
          </div>`
            : html`<${Awaited} error=${error} />`
        }
      </div>
      <div class="tools">
        ${shown && (drawing ? html`<${SketchPanel} ...${shown} sketch=${sketch} />` : html`<${GatePanel} ...${shown} onOpen=${show} />`)}
        <${Tree} session=${session} chosen=${chosen} onOpen=${(/** @type {Path} */ path) => show(path, axes)}
          value=${(/** @type {Path} */ path) => html`<${Frequency} session=${session} entry=${entry} path=${path} />`} />
        <${History} session=${session} entry=${entry} details=${details} />
      </div>
    </div>`;
}

/** @param {{plot: ReportPlot | null, training: number}} props */
function Twin({ plot, training }) {
  if (!plot) return html`<p class="lacking">The model keeps no training events for this plot.</p>`;
  const title = training ? `Training sample ${training}` : "All training samples";
  return html`<${Plot} plot=${plot} side=${SIDE} title=${title} detail="manual gates" />`;
}
