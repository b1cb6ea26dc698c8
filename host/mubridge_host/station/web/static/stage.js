// The cues of a calibration or a therapy session.

import { onView, stop } from "./line.js";

const byId = (id) => document.getElementById(id);
const CONNECTING = { look: "wait", words: "Connecting", number: -1 };
const OFFLINE = { look: "paused", words: "No connection", speech: "No connection", number: -2 };
let last = {};

// Unchanged text is left alone, or a screen reader would say it again.
function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

function speak(words) {
  if (!window.speechSynthesis) return;
  speechSynthesis.cancel();
  if (!words || !byId("speak").checked) return;
  const speech = new SpeechSynthesisUtterance(words);
  // A voice on the device: others need the internet.
  speech.voice = speechSynthesis.getVoices().find((voice) => voice.localService && voice.lang.startsWith("en")) ?? null;
  speech.lang = speech.voice?.lang ?? "en";
  speechSynthesis.speak(speech);
}

function drawHand(side, closed) {
  const hand = byId("hand");
  hand.style.display = closed === undefined ? "none" : "";
  if (closed === undefined) return;
  hand.firstElementChild.setAttribute("transform", side === "left" ? "scale(-1 1)" : "");
  hand.querySelector(".thumb").setAttribute("transform", `translate(-26 32) rotate(${0.38 * closed - 48})`);
  for (const finger of hand.querySelectorAll(".finger")) {
    const length = 14 + (finger.dataset.length - 14) * (1 - closed / 100);
    finger.setAttribute("y", -12 - length);
    finger.setAttribute("height", length + 12 + 0.14 * closed);
  }
}

function draw(view, prompt) {
  const paused = Boolean(view.reason);
  Object.assign(byId("cue").dataset, { look: prompt.look, side: prompt.side ?? "", effort: Boolean(prompt.effort) });
  write("words", prompt.words);
  write("advice", [view.reason, view.advice, view.hint].filter(Boolean).join(" "));
  write("done", view.goal ? `${view.done} of ${view.goal} ${view.unit}` : "");
  write("counts", (view.counts ?? []).join(" · "));
  Object.assign(byId("bar"), { max: view.goal ?? 1, value: view.done ?? 0 });
  drawHand(view.side, view.closed);
  const meter = byId("effort").firstElementChild;
  byId("effort").style.visibility = view.feedback == null ? "hidden" : "";
  meter.setAttribute("aria-valuenow", view.feedback ?? 0);
  meter.firstElementChild.style.width = `${view.feedback ?? 0}%`;
  byId("resume").hidden = !paused || view.taken;
  // It keeps its place, so that a second tap does not land on Carry on.
  Object.assign(byId("open-hand"), { hidden: !paused || view.taken || view.closed === undefined, disabled: !view.can_open });
  byId("finish").hidden = view.taken || !(paused || prompt.look === "wait");
  byId("pause").disabled = paused || prompt.look === "training";
}

export function followStage() {
  byId("speak").checked = localStorage.getItem("speak") !== "no";
  byId("speak").addEventListener("change", () => localStorage.setItem("speak", byId("speak").checked ? "yes" : "no"));
  byId("pause").addEventListener("click", stop);
  document.addEventListener("submit", () => speak(" ")); // iOS speaks only once a touch has begun it
  onView((view) => {
    const ours = view.offline ? !byId("stage").hidden : view.run && view.kind !== "signal" && view.person === document.body.dataset.person;
    if (!ours && view.ended?.page && view.ended.run === last.run) return; // the result is loading
    byId("stage").hidden = !ours;
    document.body.classList.toggle("staged", Boolean(ours));
    if (!view.offline) document.body.dataset.showing = ours ? view.run : "";
    if (!ours) return;
    const prompt = view.offline ? OFFLINE : (view.prompt ?? CONNECTING);
    draw(view, prompt);
    if (prompt.number !== last.number && (view.yours || view.offline)) speak(prompt.speech);
    if (prompt.number !== last.number && view.reason) byId("cue").focus();
    last = { run: view.run ?? last.run, number: prompt.number };
  });
}
