// The results table works without this script. It adds ticking by key and by page, and a click anywhere on a row.
"use strict";

const results = document.getElementById("results");
const boxes = all("[name=ticked]");
const wholePage = document.getElementById("tick-page");

function tellTicks() {
  const count = boxes.filter((box) => box.checked).length;
  const said = document.getElementById("ticks-chosen");
  wholePage.checked = count === boxes.length;
  wholePage.indeterminate = count > 0 && !wholePage.checked;
  if (!said) return;
  document.getElementById("all-chosen").hidden = count > 0;
  said.hidden = count === 0;
  said.textContent = `${count} ticked:`;
}

if (boxes.length) {
  wholePage.hidden = false;
  results.addEventListener("change", ({ target }) => {
    if (target === wholePage) for (const box of boxes) box.checked = wholePage.checked;
    tellTicks();
  });
  results.addEventListener("keydown", (event) => {
    if (event.key === "x" && !event.ctrlKey && !event.metaKey) event.target.closest("tbody")?.querySelector("[name=ticked]")?.click();
    // Enter on a box would press the form's first button.
    if (event.key === "Enter" && event.target.type === "checkbox") event.preventDefault();
  });
}

results?.addEventListener("click", ({ target }) => {
  if (!target.closest("a, .tick") && getSelection().isCollapsed) target.closest("tbody")?.querySelector("[data-row]").click();
});

// Past the last row, j goes to the next page, and before the first, k to the one before.
results?.addEventListener("keydown", ({ key, target, repeat }) => {
  const [end, rel] = { j: [-1, "next"], k: [0, "prev"] }[key] ?? [];
  if (rel && !repeat && target === all("[data-row]").at(end)) results.querySelector(`[rel=${rel}]`)?.click();
});
