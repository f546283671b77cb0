// The page for a new or changed job: dropped files, columns, a live preview, and what a reload would lose.
"use strict";

const job = document.getElementById("job");
const refresh = document.getElementById("refresh"); // only the form has it, and not the plan's editor
const columns = document.getElementById("columns");
const typedKey = `typed:${job.elements.draft.value}`;
const fields = () => all("textarea, select, input:not([type=hidden], [type=file])", job);
const ticks = (field) => field.type === "checkbox" || field.type === "radio";
let edits = 0;
let editsSent = 0;

// The server keeps a draft of what it was last sent, under this address. The tab keeps what was typed since.

const address = new URL(location);
address.searchParams.set("draft", job.elements.draft.value);
history.replaceState(null, "", address);

function changed() {
  const typed = fields().filter((field) => !ticks(field) || field.checked);
  const hidden = all("[type=hidden][name=opened], [type=hidden][name=taken]", job);
  sessionStorage.setItem(typedKey, JSON.stringify([...typed, ...hidden].map((field) => [field.name, field.value])));
  for (const field of fields()) field.removeAttribute("aria-invalid"); // it was said of the form as it was loaded
  edits += 1;
  if (!refresh) return;
  job.classList.add("stale");
  htmx.trigger(refresh, "refresh");
}

function restore(typed) {
  const values = Map.groupBy(typed, ([name]) => name);
  const wanted = values.get("column")?.length ?? 1;
  while (columns && columns.children.length < wanted) addColumn();
  while (columns && columns.children.length > wanted) columns.lastElementChild.remove();
  for (const field of [...fields(), job.elements.opened, job.elements.taken]) {
    const kept = values.get(field.name) ?? [];
    if (ticks(field)) field.checked = kept.some(([, value]) => value === field.value);
    else if (kept.length) field.value = kept.shift()[1];
  }
  changed();
}

job.addEventListener("input", ({ target }) => target.type === "file" || changed());

addEventListener("load", () => {
  if ("posted" in job.dataset) sessionStorage.removeItem(typedKey);
  const typed = JSON.parse(sessionStorage.getItem(typedKey));
  if (typed) restore(typed);
});

// The preview. An answer to anything but the form as it is now would undo what was chosen meanwhile.

refresh?.addEventListener("htmx:beforeSend", () => (editsSent = edits));
refresh?.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (editsSent !== edits) detail.shouldSwap = false;
  if (detail.shouldSwap) job.classList.remove("stale");
});
refresh?.addEventListener("htmx:sendError", () => setTimeout(() => htmx.trigger(refresh, "refresh"), 2000));

// Columns

function addColumn() {
  const row = columns.appendChild(columns.firstElementChild.cloneNode(true));
  clear(row);
  return row;
}

function clear(row) {
  for (const field of all("input, select", row)) field.value = field.options?.[0].value ?? "";
}

job.addEventListener("click", ({ target }) => {
  const task = job.elements.task;
  if (target.matches("[data-insert]")) {
    task.setRangeText(target.value, task.selectionStart, task.selectionEnd, "end");
    task.focus();
  } else if (target.id === "add-column") {
    addColumn().querySelector("input").focus();
  } else if (target.matches("[data-remove]")) {
    columns.children.length > 1 ? target.parentElement.remove() : clear(target.parentElement);
    document.getElementById("add-column").focus();
  } else return;
  changed();
});

// Files are sent as soon as they are chosen or dropped, each with its path in its folder.

function send(found) {
  if (!found.length) return;
  const transfer = new DataTransfer();
  for (const [, file] of found) transfer.items.add(file);
  job.elements.files.files = transfer.files;
  job.elements.paths.value = JSON.stringify(found.map(([path]) => path));
  document.getElementById("sending").textContent = "Reading…";
  refresh.remove(); // or it would save a draft without these files
  for (const part of all("section:not(#files), #read", job)) part.inert = true; // what is typed now would be lost
  job.action = location.search;
  job.submit();
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((...done) => entry.file(...done))]];
  const [reader, found] = [entry.createReader(), []];
  for (let more; (more = await new Promise((...done) => reader.readEntries(...done))).length; ) {
    for (const each of more) found.push(...(await filesIn(each)));
  }
  return found;
}

if (refresh) {
  job.addEventListener("change", ({ target }) => {
    if (target.type === "file") send([...target.files].map((file) => [file.webkitRelativePath || file.name, file]));
  });
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      job.classList.toggle("dragging", name === "dragover");
    });
  }
  document.addEventListener("drop", async ({ dataTransfer }) => {
    const dropped = [...dataTransfer.items].filter((item) => item.kind === "file").map((item) => {
      const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
      return entry ? filesIn(entry) : [[file.name, file]];
    });
    send((await Promise.all(dropped)).flat());
  });
}
