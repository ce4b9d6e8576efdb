// Pages are complete without a script. This one adds the theme and time zone switches, and the copy buttons.
// It runs in the head, so that the chosen theme is set before anything is drawn.
"use strict";
const root = document.documentElement;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

// A browser may refuse storage, as some do for local files. A choice then lasts as long as the page.
function remember(name, value) {
  try {
    if (value) localStorage.setItem(`kubewake-${name}`, value);
    value = localStorage.getItem(`kubewake-${name}`);
  } catch {}
  if (value) root.dataset[name] = value;
}

// The forms are those of `filters.py`.
function written(time, form) {
  const offset = root.dataset.zone === "local" ? -time.getTimezoneOffset() : 0;
  const shifted = new Date(time.getTime() + offset * 60_000);
  const [day, second] = shifted.toISOString().slice(0, 19).split("T");
  const minute = second.slice(0, 5);
  const zone = offset ? (offset < 0 ? "-" : "+") + new Date(Math.abs(offset) * 60_000).toISOString().slice(11, 16) : "Z";
  const date = `${MONTHS[shifted.getUTCMonth()]} ${day.slice(8)}`;
  return { full: `${day} ${second}${zone}`, date: `${date} ${second}`, day: `${date} ${minute}`, minute, second }[form];
}

function showTimes() {
  document.getElementById("zone").textContent = root.dataset.zone === "local" ? "Local times" : "Times in UTC";
  for (const element of all("[data-form]")) {
    const time = new Date(element.dateTime ?? element.dataset.time);
    if (!isNaN(time)) element.textContent = written(time, element.dataset.form);
  }
}

// The clipboard is refused on plain HTTP from another host. The text is then selected, for the reader to copy.
async function copy(button) {
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.matches(".copy")) copy(button);
  if (button?.id === "zone") {
    remember("zone", root.dataset.zone === "local" ? "utc" : "local");
    showTimes();
  }
  if (button?.id === "theme") {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    remember("theme", isDark ? "light" : "dark");
  }
});

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.ctrlKey || event.metaKey || !search || event.target.matches("input, textarea")) return;
  event.preventDefault();
  // A narrow window has no room for the field, so the key leads to its page.
  if (search.offsetParent) search.focus();
  else location.assign(search.form.action);
});

addEventListener("DOMContentLoaded", () => root.dataset.zone === "local" && showTimes());
root.classList.add("scripted");
remember("theme");
remember("zone");
