// The list of samples. Only the rows in view exist, so a thousand cost no more than ten.
import { hasResult, isApproved } from "../editor/session.js";
import { baseName, whole } from "../parts/format.js";
import { note, useAddress } from "../parts/route.js";
import { html } from "../parts/ui.js";
import { Choice, TextBox } from "../parts/widgets.js";
import { useLayoutEffect, useRef, useState } from "../vendor/hooks.js";
import { FILTERS } from "./filters.js";

// A name is never cut, since any part of it may be what tells two patients apart.
const LINE = 15;
const PADDING = 13;
const LETTER = 6.8;
const BESIDE_NAME = 54;
// More than the tallest screen shows.
const MOST_ROWS = 70;
const SPARE = 6;

/** @param {{folder: string, samples: Entry[], shown: Entry[], chosen: string, onChoose: (name: string) => void}} props */
export function Queue({ folder, samples, shown, chosen, onChoose }) {
  const place = useAddress();
  const [first, setFirst] = useState(0);
  const list = useRef(/** @type {HTMLElement | null} */ (null));
  const [width, setWidth] = useState(200);
  useLayoutEffect(() => {
    const watcher = new ResizeObserver(([seen]) => setWidth(seen.contentRect.width));
    watcher.observe(/** @type {HTMLElement} */ (list.current));
    return () => watcher.disconnect();
  }, []);
  const longest = samples.reduce((most, { label }) => Math.max(most, label.length), 1);
  const row = PADDING + LINE * Math.ceil((longest * LETTER) / (width - BESIDE_NAME));
  const follow = () => setFirst(Math.max(0, Math.floor((list.current?.scrollTop ?? 0) / row) - SPARE));
  const top = shown.findIndex((entry) => entry.name === chosen) * row;
  useLayoutEffect(() => {
    const rows = /** @type {HTMLElement} */ (list.current);
    if (top >= 0) rows.scrollTop = Math.min(top, Math.max(rows.scrollTop, top + row - rows.clientHeight));
    follow();
  }, [top, shown.length]);

  /** @param {Event} event */
  function openFirst(event) {
    event.preventDefault();
    /** @type {HTMLElement} */ (document.activeElement).blur();
    if (shown.length) onChoose(shown[0].name);
  }

  const gated = samples.filter(hasResult);
  const approved = gated.filter(isApproved).length;
  return html`
    <div class="queue">
      <b title=${folder}>${baseName(folder)}</b>
      <p>${whole(approved)} of ${whole(gated.length)} approved</p>
      <progress aria-label="Approved" value=${approved / Math.max(gated.length, 1)} />
      <form class="queue-filters" onSubmit=${openFirst}>
        <${TextBox} label="Find a sample" hint="Find" value=${place.search ?? ""}
          onType=${(/** @type {string} */ search) => note({ search })} />
        <${Choice} label="Show" value=${place.only ?? ""} onChoose=${(/** @type {string} */ only) => note({ only })}
          options=${Object.entries(FILTERS).map(([value, [label]]) => [value, label])} />
      </form>
      <div class="queue-rows" ref=${list} onScroll=${follow} tabindex="-1">
        <div style=${{ height: `${shown.length * row}px` }}>
          ${!shown.length && html`<p>No sample matches.</p>`}
          ${shown.slice(first, first + MOST_ROWS).map(
            (entry, at) => html`
              <button key=${entry.name} title=${entry.name} style=${{ top: `${(first + at) * row}px`, height: `${row}px` }}
                aria-current=${entry.name === chosen || null} onClick=${() => onChoose(entry.name)}>
                <i class="key ${entry.verdict}" /><span><bdi>${entry.label}</bdi></span>
                ${entry.edits > 0 && html`<i title="Edited">✎</i>`}
                ${isApproved(entry) && html`<i class="approved" title="Approved">✓</i>`}
                ${entry.approval?.stale && html`<i class="stale" title="Its approval is stale">stale</i>`}
              </button>`,
          )}
        </div>
      </div>
    </div>`;
}
