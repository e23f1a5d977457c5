// The sheet copies plots from the samples' sections, so that each picture is stored once.
const chooser = document.getElementById("gate");

function fillSheet() {
  const plots = document.querySelectorAll(`.sample [data-plot="${chooser.value}"]`);
  const copies = [...plots].map((plot) => {
    const sample = plot.closest(".sample");
    const copy = plot.cloneNode(true);
    const link = document.createElement("a");
    link.href = `#${sample.id}`;
    link.title = sample.querySelector("h3").textContent;
    link.textContent = (sample.classList.contains("flagged") ? "\u25a0 " : "") + sample.dataset.name;
    copy.querySelector("figcaption > :first-child").replaceWith(link);
    copy.classList.toggle("flagged", sample.classList.contains("flagged"));
    return copy;
  });
  document.getElementById("sheet").replaceChildren(...copies);
}

if (chooser) {
  chooser.addEventListener("change", fillSheet);
  for (const button of document.querySelectorAll("[data-step]")) {
    button.addEventListener("click", () => {
      const count = chooser.options.length;
      chooser.selectedIndex = (chooser.selectedIndex + count + Number(button.dataset.step)) % count;
      fillSheet();
    });
  }
  fillSheet();
}
for (const button of document.querySelectorAll("[data-print]")) {
  button.addEventListener("click", () => {
    document.body.classList.toggle("sheet-only", button.dataset.print === "sheet");
    window.print();
  });
}
window.addEventListener("afterprint", () => document.body.classList.remove("sheet-only"));
