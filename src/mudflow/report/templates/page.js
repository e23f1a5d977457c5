// In a long report, later samples wait in <noscript>, which a browser that runs scripts keeps as
// text. The page opens at once, and they are put in place when seen, when printed, or soon after.
const samples = [...document.querySelectorAll(".sample")];
const waiting = new Set(samples.filter((sample) => sample.querySelector("noscript")));

function unpack(sample) {
  if (waiting.delete(sample)) {
    const packed = sample.querySelector("noscript");
    packed.outerHTML = packed.textContent;
  }
}

function unpackNext() {
  const [sample] = waiting;
  if (sample) {
    unpack(sample);
    setTimeout(unpackNext, 20);
  }
}

const watcher = new IntersectionObserver(
  (changes) => changes.forEach((change) => change.isIntersecting && unpack(change.target)),
  { rootMargin: "1000px" },
);
waiting.forEach((sample) => watcher.observe(sample));
window.addEventListener("beforeprint", () => waiting.forEach(unpack));
window.addEventListener("load", () => setTimeout(unpackNext, 1000));

// The sheet copies plots from the samples' sections, so that each picture is stored once.
const chooser = document.getElementById("gate");

function copyOfPlot(sample, name) {
  if (!waiting.has(sample)) {
    return sample.querySelector(`[data-plot="${name}"]`)?.cloneNode(true);
  }
  const source = sample.querySelector("noscript").textContent;
  const start = source.indexOf(`<figure class="plot" data-plot="${name}">`);
  const holder = document.createElement("div");
  holder.innerHTML = start < 0 ? "" : source.slice(start, source.indexOf("</figure>", start));
  return holder.firstElementChild;
}

function fillSheet() {
  const copies = samples.flatMap((sample) => {
    const copy = copyOfPlot(sample, chooser.value);
    if (!copy) {
      return [];
    }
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
