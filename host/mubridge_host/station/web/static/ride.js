// A wheelchair session: the scene, the sign over it, its sounds, and the way into a headset.

import { order } from "./forms.js";
import { drawnView, stop } from "./line.js";
import { Scene } from "./scene.js";
import { SYMBOLS } from "./scene/panel.js";
import { followStage, speak, write } from "./stage.js";

const byId = (id) => document.getElementById(id);
const CALL_EVERY_MS = 4000;
const ENTERING_MS = 4000;
const scene = Scene.supported ? new Scene(byId("scene")) : null;
let audio, shown, entering;
let hasHeadset = false;
let calledAt = -Infinity;

function sound(hertz, seconds, after = 0) {
  if (!audio) return;
  const [tone, level, at] = [new OscillatorNode(audio, { frequency: hertz }), new GainNode(audio), audio.currentTime + after];
  level.gain.setValueAtTime(0.4, at);
  level.gain.linearRampToValueAtTime(0, at + seconds);
  tone.connect(level).connect(audio.destination);
  tone.start(at);
  tone.stop(at + seconds);
}

function ringWhileCalling(view) {
  byId("answer").hidden = !view.calling || view.taken;
  if (!view.calling || performance.now() < calledAt + CALL_EVERY_MS) return;
  calledAt = performance.now();
  [660, 880, 660, 880].forEach((hertz, index) => sound(hertz, 0.3, 0.3 * index));
}

async function enterHeadset() {
  const { stops } = drawnView();
  try {
    await scene.enterHeadset({ onStop: stop, onLeave: stop });
    // Carry on cannot be reached from inside, and the switch of displays may itself cause a pause.
    entering = { stops, until: performance.now() + ENTERING_MS };
  } catch {
    write("headset", "The headset refused. Try again");
  }
}

function carryOnInHeadset(view) {
  if (!entering || !view.reason || view.stops !== entering.stops || performance.now() > entering.until) return;
  entering = null;
  order("resume");
}

/** Returns whether all that the rider must see can be seen. */
function draw(view, prompt) {
  const paused = prompt.look === "paused" || prompt.look === "break";
  const symbol = paused ? "stop" : (prompt.symbol ?? "");
  const detail = view.reason || view.advice || prompt.detail || "";
  byId("symbol").setAttribute("d", SYMBOLS[symbol] ?? "");
  write("detail", prompt.detail ?? "");
  byId("stage").classList.toggle("scenic", Boolean(view.scene));
  byId("headset").hidden = !hasHeadset || !view.scene || view.taken;
  if (prompt.beep && shown !== prompt.number && view.yours) sound(1000, 0.12);
  shown = prompt.number;
  ringWhileCalling(view);
  carryOnInHeadset(view);
  if (view.scene) scene?.load(view.scene.world).catch(() => write("detail", "The scene could not be loaded."));
  scene?.show({ ...view.scene, words: prompt.words, detail, symbol, tone: paused ? "alarm" : prompt.look });
  return !view.scene || Boolean(scene?.ready);
}

export async function followRide() {
  // Browsers make no sound before a touch.
  for (const name of ["submit", "click"]) addEventListener(name, () => (audio ??= new AudioContext()).resume());
  byId("headset").addEventListener("click", enterHeadset);
  for (const each of document.querySelectorAll("[data-needs-scene]")) {
    each.querySelector("button").disabled = !scene;
    if (!scene) each.querySelector(".answer").textContent = "This browser cannot draw the scene: it has no WebGL 2.";
  }
  followStage(draw, (view, prompt) => prompt.speech && speak(`${prompt.speech}. ${view.reason ?? ""}`.trim()));
  hasHeadset = await Scene.headsetAvailable();
}
