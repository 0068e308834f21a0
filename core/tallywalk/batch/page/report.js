"use strict";
// Text from specs reaches the page only as text nodes.
const body = document.querySelector("#runs > tbody");
const runs = [...body.rows];
const headings = [...document.querySelectorAll("#runs > thead th")];
const filter = document.getElementById("filter");
const failuresOnly = document.getElementById("failures");
const more = document.getElementById("more");
let most = 200; // laying out every row would make each sort and keystroke slow
const opened = new Map();
const stored = new Map(runs.map((run) => [run, run.cells[0].removeChild(run.querySelector("script")).textContent]));
const words = new Map(runs.map((run) => [run, run.textContent.toLowerCase()]));
const collator = new Intl.Collator("en");

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function panel(title, header, rows) {
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const table = element("table", "", line("th", header), ...rows.map((row) => line("td", row)));
  return rows.length ? element("section", "", element("h3", "", title), element("div", "scroll", table)) : "";
}

function detailsOf(run) {
  const { facts, stages, checks } = JSON.parse(stored.get(run));
  const fixed = (number) => (number === null || !isFinite(number) ? "none" : number.toFixed(4));
  const isCode = (name) => ["Reason", "Repeat", "Stored as"].includes(name);
  const fact = ([name, text]) => [element("dt", "", name), element("dd", isCode(name) ? "code" : "", text)];
  let total = 0;
  const stage = ([label, ratio]) => [label, fixed(ratio), fixed((total += ratio ?? -Infinity))];
  const check = ([name, side, bound, passed]) => [
    name,
    bound === null ? "none" : `${side === "lower" ? "≥" : "≤"} ${fixed(bound)}`,
    element("span", passed ? "badge good" : "badge bad", passed ? "passed" : "failed"),
  ];
  const panels = [
    panel(`Stages (${stages.length})`, ["Stage", "ln ratio", "ln Z so far"], stages.map(stage)),
    panel("Checks", ["Check", "Bound on ln Z", "Outcome"], checks.map(check)),
  ];
  const cell = element("td", "", element("dl", "", ...facts.flatMap(fact)), element("div", "panels", ...panels));
  cell.colSpan = headings.length;
  return element("tr", "details", cell);
}

function toggle(run) {
  if (opened.has(run)) {
    opened.get(run).remove();
    opened.delete(run);
  } else {
    opened.set(run, detailsOf(run));
    run.after(opened.get(run));
  }
  run.setAttribute("aria-expanded", opened.has(run));
}

function show() {
  const wanted = filter.value.toLowerCase().split(/\s+/);
  const shown = runs.filter(
    (run) =>
      (!failuresOnly.checked || run.classList.contains("failed")) && wanted.every((word) => words.get(run).includes(word)),
  );
  body.replaceChildren();
  for (const run of shown.slice(0, most)) body.append(run, ...(opened.has(run) ? [opened.get(run)] : []));
  const count = Math.min(shown.length, most);
  document.getElementById("shown").textContent = count < runs.length ? `Showing ${count} of ${runs.length}.` : "";
  more.hidden = count === shown.length;
}

// Text is compared piece by piece, so that beta=0.25 comes before beta=0.5, and -2 before -1.
function pieces(text) {
  return text.split(/((?:(?<==)-)?\d+(?:\.\d+)?(?:e[-+]\d+)?)/).map((piece, k) => (k % 2 ? Number(piece) : piece));
}

function compare(a, b) {
  for (let k = 0; k < Math.min(a.length, b.length); k++) {
    if (a[k] !== b[k]) return typeof a[k] === "number" ? a[k] - b[k] : collator.compare(a[k], b[k]);
  }
  return a.length - b.length;
}

function sortBy(heading, column) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of headings) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyOf = ({ dataset, textContent }) =>
    "sort" in dataset ? dataset.sort && [Number(dataset.sort)] : textContent && pieces(textContent);
  const keys = new Map(runs.map((run) => [run, keyOf(run.cells[column])]));
  // Empty cells go last in either direction.
  runs.sort((a, b) => !keys.get(a) - !keys.get(b) || sign * compare(keys.get(a), keys.get(b)));
  show();
}

headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(heading, column)));
filter.addEventListener("input", show);
failuresOnly.addEventListener("change", show);
more.addEventListener("click", () => {
  most *= 5;
  show();
});
body.addEventListener("click", ({ target }) => target.closest(".run") && toggle(target.closest(".run")));
body.addEventListener("keydown", ({ key, target }) => key === "Enter" && stored.has(target) && toggle(target));
show();
