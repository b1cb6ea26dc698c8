import { followElectrodes } from "./electrodes.js";
import { handleForms, tellDay } from "./forms.js";
import { connect, onView, post, stop } from "./line.js";
import { followStage } from "./stage.js";

const byId = (id) => document.getElementById(id);
const PAGE_OF = { calibration: "calibrate", therapy: "therapy" };

// The kit may have no clock, so the page may have been made for another day.
const day = tellDay();
if (day !== document.body.dataset.day && sessionStorage.getItem("reloaded for") !== day) {
  sessionStorage.setItem("reloaded for", day);
  location.reload();
} else if (day === document.body.dataset.day) {
  sessionStorage.removeItem("reloaded for");
}

let running = false;
let boot;
let hiding;
function pressStop() {
  stop();
  byId("stopped").hidden = running || !byId("offline").hidden;
  clearTimeout(hiding);
  hiding = setTimeout(() => (byId("stopped").hidden = true), 2000);
}
// On the touch itself: a trembling finger may never make a click.
byId("stop").addEventListener("pointerdown", pressStop);
byId("stop").addEventListener("click", pressStop);
addEventListener("keydown", (event) => event.key === "Escape" && pressStop());
byId("take-control").addEventListener("click", () => post("/control"));
document.querySelector("[data-print]")?.addEventListener("click", () => print());
if (location.hash) byId(location.hash.slice(1))?.setAttribute("open", "");

onView((view) => {
  // After a restart, the day's figures are stale.
  if (boot && view.boot && view.boot !== boot && byId("stage")) location.reload();
  boot = view.boot ?? boot;
  running = view.kind in PAGE_OF;
  const shownHere = byId("stage") && view.person === document.body.dataset.person;
  byId("offline").hidden = !view.offline;
  byId("taken").hidden = !view.taken;
  byId("elsewhere").hidden = !running || shownHere;
  if (running) byId("elsewhere").querySelector("a").href = `/people/${view.person}/${PAGE_OF[view.kind]}`;
});
handleForms();
if (byId("stage")) followStage();
if (byId("electrodes")) followElectrodes();
connect();
