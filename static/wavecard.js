// Every page works without this script. It adds keys, local times, kept drafts and gentle live updates.
"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const typing = (element) => element.matches("textarea, select, input:not([type=radio], [type=checkbox])");

// Keys. An element names its own key with data-key, so a key does exactly what a click does.

function inSight(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}

function press(element) {
  if (element.matches("textarea")) element.selectionStart = element.value.length; // after a suggested note
  if (typing(element)) return element.focus();
  if (element.type === "submit" && !inSight(element)) return element.scrollIntoView({ block: "center" });
  if (element === resting) return rest(element);
  element.click();
  if (element.matches("[open] > summary")) element.parentElement.querySelector("button:enabled, input")?.focus();
}

function walk(step) {
  const rows = all("[data-row]");
  const at = rows.indexOf(document.activeElement);
  rows[Math.max(0, Math.min(rows.length - 1, at + step))]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.repeat || event.isComposing) return;
  if (typing(event.target)) {
    if (event.key === "Escape") event.target.blur();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.dataset.send) {
      document.getElementById(event.target.dataset.send).click();
    }
    return;
  }
  if (event.metaKey || event.ctrlKey !== event.altKey) return; // both at once are AltGr, which types [ and ]
  if (event.key !== "?" && document.querySelector(":popover-open")) return;
  const element = all("[data-key]").find((each) => each.dataset.key === event.key);
  if (element) press(element);
  else if (event.key === "j" || event.key === "k") walk(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

// A menu closes at Escape, or at a press outside it.

document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus());
document.addEventListener("pointerdown", ({ target }) => closeMenus(target.closest(".menu")));

function closeMenus(except) {
  for (const menu of all(".menu[open]")) menu.open = menu === except;
}

// A note that is half typed survives moving between items and outputs, Later, and a reload. So do the orders that
// are ticked beside it, or a note for one of them would go to all.

for (const field of all("[data-draft]")) {
  const key = `draft:${field.dataset.draft}`;
  const ticks = all("[data-order]", field.form);
  const ticked = () => ticks.filter((tick) => tick.checked).map((tick) => tick.dataset.order);
  const kept = JSON.parse(sessionStorage.getItem(`${key}:ticks`)) ?? [];
  const missing = ticked().length ? [] : ticks.filter((tick) => kept.includes(tick.dataset.order));
  field.value ||= sessionStorage.getItem(key) ?? "";
  for (const tick of missing) tick.checked = tick.closest("details").open = true;
  addEventListener("load", () => missing[0]?.dispatchEvent(new Event("change", { bubbles: true })));

  const keep = () => {
    sessionStorage.setItem(key, field.value);
    sessionStorage.setItem(`${key}:ticks`, JSON.stringify(ticked()));
  };
  keep();
  field.form.addEventListener("input", keep);
  field.form.addEventListener("submit", ({ submitter }) => {
    if (submitter?.value !== "later") for (const each of [key, `${key}:ticks`]) sessionStorage.removeItem(each);
  });
}

// A second press must not answer twice. While the first is on its way, it is dropped. On the next page, the same
// button rests until it has been left alone for a moment.

const REST = 800; // milliseconds
const VERDICT_REST = 300; // a short output is read in less than a second
let resting, waking;

function rest(button) {
  [resting, button.disabled] = [button, true];
  clearTimeout(waking);
  const pause = button.name === "verdict" ? VERDICT_REST : REST;
  waking = setTimeout(() => ([resting, button.disabled] = [null, false]), pause);
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  if (event.timeStamp - event.target.sentAt < 2000) return event.preventDefault();
  event.target.sentAt = event.timeStamp;
  sessionStorage.setItem("pressed", event.submitter?.dataset.key ?? "");
});

// A card's decision stays in view. Once its place is scrolled away, it docks at the foot of the window.

for (const place of all("[data-dock]")) {
  new IntersectionObserver((entries) => {
    const away = !entries.at(-1).isIntersecting;
    place.style.minHeight = away ? `${place.offsetHeight}px` : "";
    place.classList.toggle("docked", away);
    document.body.style.setProperty("--dock", `${away ? place.firstElementChild.offsetHeight : 0}px`);
  }).observe(place);
}

// Times. The server writes UTC.

const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
const relative = new Intl.RelativeTimeFormat("en");
const absolute = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

function tellTimes() {
  for (const time of all("time[datetime]")) {
    const then = new Date(time.dateTime);
    const seconds = (Date.now() - then) / 1000;
    const [unit, length] = UNITS.find(([, length]) => seconds >= length) ?? [];
    const ago = seconds < 10 ? "just now" : relative.format(-Math.floor(seconds / length), unit);
    time.title = absolute.format(then);
    const text = "exact" in time.dataset ? time.title : ago;
    if (time.textContent !== text) time.textContent = text;
  }
}

// Live updates leave alone what has not changed, and keep open sections and the focus.

const served = new Map(all("[hx-swap-oob]").map((part) => [part.id, content(part)]));
let focused = null;

function content(part) {
  return part.id === "poll" ? part.getAttribute("hx-headers") : part.innerHTML;
}

document.addEventListener("htmx:beforeRequest", (event) => {
  const selection = getSelection();
  const holds = (id) => selection.containsNode(document.getElementById(id), true);
  const selecting = document.hasFocus() && !selection.isCollapsed && [...served.keys()].some(holds);
  if (selecting || document.querySelector("a:active")) event.preventDefault();
});

document.addEventListener("htmx:beforeOnLoad", (event) => {
  const { xhr, requestConfig } = event.detail;
  const moved = new URL(xhr.responseURL).pathname !== new URL(requestConfig.path, location).pathname;
  const signedOut = moved || xhr.status === 401 || xhr.getResponseHeader("HX-Redirect") !== null;
  if (signedOut) event.preventDefault();
  showTrouble(signedOut ? "signed-out" : troubleOf(xhr));
});

function troubleOf(xhr) {
  if (xhr.getResponseHeader("Wavecard-Database") === "down") return "no-database";
  if (xhr.status > 500) return "offline"; // a proxy answers for a server that is gone
  return xhr.status >= 400 ? "failing" : null;
}

function showTrouble(trouble) {
  for (const id of ["signed-out", "offline", "no-database", "failing"]) {
    document.getElementById(id).hidden = id !== trouble;
  }
}

for (const name of ["htmx:sendError", "htmx:timeout"]) {
  document.addEventListener(name, () => showTrouble("offline"));
}

document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  const [old, fresh] = [detail.target, detail.fragment.firstElementChild];
  detail.shouldSwap = served.get(old.id) !== content(fresh);
  if (!detail.shouldSwap) return;
  served.set(old.id, content(fresh));
  for (const section of all("details[id]", fresh)) {
    section.open = document.getElementById(section.id)?.open ?? section.open;
  }
  if (old.contains(document.activeElement)) {
    const name = (element) => element.id || element.getAttribute("href") || element.value;
    focused = all("a, button", fresh).find((each) => name(each) === name(document.activeElement));
  }
});

document.addEventListener("htmx:oobAfterSwap", () => {
  focused?.focus({ preventScroll: true });
  focused = null;
  tellTimes();
});

const pressed = all("button[data-key]:enabled").find((each) => each.dataset.key === sessionStorage.getItem("pressed"));
if (pressed) rest(pressed);
sessionStorage.removeItem("pressed");

tellTimes();
setInterval(tellTimes, 5000);
