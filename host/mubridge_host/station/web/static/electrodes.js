// Live traces, and each electrode's contact in a sign and a word.

import { onView } from "./line.js";

const byId = (id) => document.getElementById(id);
const STATES = {
  waiting: ["…", "Waiting"],
  good: ["✓", "Good"],
  rail: ["✕", "No contact"],
  flat: ["✕", "Flat"],
  mains: ["!", "Mains hum"],
  noisy: ["!", "Noisy"],
  impedance: ["!", "High impedance"],
};
const isFault = (state) => state !== "good" && state !== "waiting";
const element = (tag, textContent = "") => Object.assign(document.createElement(tag), { textContent });
const named = (selector, name) => [...document.querySelectorAll(selector)].find((each) => each.dataset.electrode === name);

function rowOf(name) {
  let row = named("tr", name);
  if (!row) {
    // A stream may name its own electrodes.
    row = document.querySelector(".electrodes tbody").insertRow();
    row.dataset.electrode = name;
    row.append(element("th", name), element("td"), element("td"));
  }
  if (!row.cells[1].firstChild) row.cells[1].append(byId("trace").content.cloneNode(true));
  return row;
}

function drawElectrode({ name, state, advice, impedance, trace }) {
  const row = rowOf(name);
  const [sign, word] = STATES[state];
  row.querySelector("polyline").setAttribute("points", trace.map((microvolts, x) => `${x},${-microvolts}`).join(" "));
  row.dataset.state = state;
  row.cells[2].replaceChildren(element("b", `${sign} ${word}`), " ", element("small", [impedance, state !== "waiting" && advice].filter(Boolean).join(". ")));
  const site = named(".site", name);
  if (!site) return;
  site.dataset.state = state;
  site.querySelector(".mark").textContent = isFault(state) ? sign : "";
}

export function followElectrodes() {
  const idleWords = byId("summary").textContent;
  onView((view) => {
    const checking = view.kind === "signal";
    document.body.dataset.showing = checking ? view.run : "";
    const words = checking ? (view.summary ?? "Connecting to the board.") : idleWords;
    if (byId("summary").textContent !== words) byId("summary").textContent = words;
    byId("summary").classList.toggle("alarm", Boolean(view.electrodes?.some(({ state }) => isFault(state))));
    // One takes the other's place, so that nothing else moves under a finger.
    Object.assign(byId("check"), { hidden: Boolean(view.has_test), disabled: checking });
    Object.assign(byId("impedance"), { hidden: !view.has_test, disabled: Boolean(view.testing) });
    byId("onward").classList.toggle("primary", Boolean(view.electrodes?.every(({ state }) => state === "good")));
    if (view.electrodes) return view.electrodes.forEach(drawElectrode);
    // An old "good" must not outlive the check.
    for (const stale of document.querySelectorAll(".electrodes td, .site .mark")) stale.replaceChildren();
    for (const stale of document.querySelectorAll("[data-state]")) delete stale.dataset.state;
  });
}
