import { followElectrodes } from "./electrodes.js";
import { handleForms, tellDay } from "./forms.js";
import { drawTherapy } from "./hand.js";
import { connect, onView, post, stop } from "./line.js";
import { followStage, isShownHere, pageOf } from "./stage.js";

const byId = (id) => document.getElementById(id);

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
  running = pageOf(view);
  byId("calling").hidden = !view.calling;
  byId("offline").hidden = !view.offline;
  byId("taken").hidden = !view.taken;
  byId("elsewhere").hidden = !running || isShownHere(view);
  if (running) byId("elsewhere").querySelector("a").href = running;
});
handleForms();
if (byId("scene")) (await import("./ride.js")).followRide();
else if (byId("stage")) followStage(drawTherapy);
if (byId("electrodes")) followElectrodes();
connect();
