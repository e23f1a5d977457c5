// Before the gates: each channel's marker and scale, and the compensation.
import { useAnswer } from "../parts/api.js";
import { PathField } from "../parts/picker.js";
import { Events, Frame, HEIGHT_AXIS } from "../parts/plot.js";
import { html } from "../parts/ui.js";
import { Choice, EntryBox, Field, say } from "../parts/widgets.js";
import { useState } from "../vendor/hooks.js";

/**
 * `width` is a logicle's linear decades, or an arcsinh's cofactor. `spills` are percentages.
 * @typedef {{key: string, detector: string, title: string, marker: string, stained: boolean, scale: string, width: number | null}} Setting
 * @typedef {{channels: Setting[], compensation: string, about: string, spills: Record<string, Record<string, number>>}} SetUp
 * @typedef {{session: import("../editor/session.js").Session, entry: Entry, details: SetUp}} Props
 */

const SIDE = 150;
const SCALES = [
  ["logicle", "Logicle"],
  ["arcsinh", "Arcsinh"],
  ["log", "Log"],
  ["linear", "Linear"],
];

/** @param {string} text @param {(value: number) => unknown} use */
function withNumber(text, use) {
  const value = Number(text.replace(",", ".").replace("−", "-"));
  return text && Number.isFinite(value) ? use(value) : say(`“${text}” is not a number.`);
}

/** @param {Pick<Props, "session" | "entry"> & {axes: string[]}} props */
function Glance({ session, entry, axes }) {
  const asked = { folder: session.folder, plot: session.plot(entry, { axes }) };
  const { data, error } = useAnswer("plot", asked, { background: true });
  if (!data) return html`<p class="note awaited">${error}</p>`;
  return html`
    <figure class="plot">
      <${Frame} x=${data.axes[0]} y=${data.axes[1] ?? HEIGHT_AXIS} side=${SIDE}>
        <${Events} png=${data.png} histogram=${data.histogram} side=${SIDE} />
      <//>
    </figure>`;
}

/** @param {Props} props */
export function Channels({ session, entry, details }) {
  /** @param {Setting} channel */
  function card({ key, detector, marker, stained, scale, width }) {
    const set = (/** @type {object} */ changes) =>
      session.change("set_up", entry.name, { channel: { detector, ...changes } });
    const widthName = scale === "arcsinh" ? "Cofactor" : "Width";
    return html`
      <div key=${key} class="setting">
        <${Field} label=${detector}>
          <${EntryBox} label="Marker on ${detector}" hint=${stained ? "Marker" : ""} value=${marker}
            onEnter=${(/** @type {string} */ name) => set({ marker: name })} />
        <//>
        <${Glance} session=${session} entry=${entry} axes=${[key]} />
        <div class="controls">
          <${Choice} label="Scale of ${detector}" value=${scale} onChoose=${(/** @type {string} */ kind) => set({ scale: kind })}
            options=${SCALES.some(([kind]) => kind === scale) ? SCALES : [[scale, scale], ...SCALES]} />
          ${
            width !== null &&
            html`<${Field} label=${widthName}>
              <${EntryBox} label="${widthName} of ${detector}" value=${String(width)}
                onEnter=${(/** @type {string} */ text) => withNumber(text, (value) => set({ width: value }))} />
            <//>`
          }
        </div>
      </div>`;
  }
  return html`
    <div>
      <p class="note lead">Name each marker. On a good scale the negative cells form one peak: if it is split or piles up on the left, make the width larger.</p>
      <div class="settings">${details.channels.toSorted((a, b) => Number(b.stained) - Number(a.stained)).map(card)}</div>
    </div>`;
}

/** @param {Props} props */
export function Compensation({ session, entry, details }) {
  const { channels, spills } = details;
  const stains = channels.filter((each) => each.stained);
  const [picked, setPicked] = useState("");
  const source = stains.find((each) => each.detector === picked) ?? stains[0];
  const set = (/** @type {Record<string, unknown>} */ changes) => session.change("set_up", entry.name, changes);
  const matrices = [
    ["acquisition", "Each file's own matrix"],
    ["none", "None"],
    ...(details.compensation === "edited" ? [["edited", "The matrix edited here"]] : []),
  ];
  /** @param {Setting} target */
  function card(target) {
    const spill = spills[source.detector]?.[target.detector];
    const enter = (/** @type {number} */ percent) =>
      set({ spill: { dye: source.detector, detector: target.detector, percent } });
    return html`
      <div key=${source.key + target.key} class="setting">
        <${Glance} session=${session} entry=${entry} axes=${[source.key, target.key]} />
        ${
          spill !== undefined &&
          html`<div class="controls"><${Field} label="Spillover, %">
            <${EntryBox} label="Spillover into ${target.detector}" value=${String(spill)} onEnter=${(/** @type {string} */ text) => withNumber(text, enter)} />
          <//></div>`
        }
      </div>`;
  }
  return html`
    <div>
      <div class="controls">
        <${PathField} label="Matrix" title="Choose a file that holds a matrix" endings=${[".csv", ".fcs", ".wsp"]} options=${matrices}
          value=${details.compensation} onChoose=${(/** @type {string} */ compensation) => set({ compensation })} />
        <${Field} label="Spillover of">
          <${Choice} options=${stains.map(({ detector, title }) => [detector, title])} value=${source?.detector} onChoose=${setPicked} />
        <//>
      </div>
      <p class="note lead">${details.about} If bright cells curve upward, raise the spillover. If they curve downward, lower it.</p>
      <div class="settings">${stains.filter((each) => each !== source).map(card)}</div>
    </div>`;
}
