// A click on a heading sorts its table: up, then down, then as it was. Long tables get a search box.
{
  const FEWEST_TO_SEARCH = 9;
  const collator = new Intl.Collator("en", { numeric: true });
  /** @type {WeakMap<HTMLTableElement, HTMLTableRowElement[]>} */
  const usualOrder = new WeakMap();

  /** @param {string} text */
  const numberIn = (text) => Number(text.replace(/[,%†\s]/g, "").replace("−", "-") || Number.NaN);

  /** @param {HTMLTableElement} table @param {HTMLTableCellElement} heading */
  const sort = (table, heading) => {
    const order = { none: "ascending", ascending: "descending" }[heading.getAttribute("aria-sort") ?? "none"];
    for (const other of table.querySelectorAll("[aria-sort]")) other.removeAttribute("aria-sort");
    const rows = usualOrder.get(table) ?? [...table.tBodies[0].rows];
    usualOrder.set(table, rows);
    if (!order) return table.tBodies[0].append(...rows);
    heading.setAttribute("aria-sort", order);
    const sign = order === "ascending" ? 1 : -1;
    const keyed = rows.map((row) => {
      const text = row.cells[heading.cellIndex]?.textContent?.trim() ?? "";
      return { row, text, number: numberIn(text) };
    });
    // What has no number comes last, either way.
    keyed.sort(
      (a, b) =>
        Number(Number.isNaN(a.number)) - Number(Number.isNaN(b.number)) ||
        sign * (a.number - b.number || collator.compare(a.text, b.text)),
    );
    table.tBodies[0].append(...keyed.map(({ row }) => row));
  };

  document.addEventListener("click", ({ target }) => {
    const heading = target instanceof Element ? target.closest("thead tr:last-child th") : null;
    const table = heading?.closest("table");
    if (table && heading instanceof HTMLTableCellElement) sort(table, heading);
  });

  for (const table of document.querySelectorAll("table.searchable")) {
    const rows = [.../** @type {HTMLTableElement} */ (table).tBodies[0].rows];
    if (rows.length < FEWEST_TO_SEARCH) continue;
    const box = Object.assign(document.createElement("input"), { type: "search", placeholder: "Find" });
    box.ariaLabel = "Find in this table";
    box.addEventListener("input", () => {
      const wanted = box.value.trim().toLowerCase();
      for (const row of rows) row.classList.toggle("unmatched", !row.textContent?.toLowerCase().includes(wanted));
    });
    table.parentElement?.before(box);
  }
}
