// The cues of a session.

import { onView, stop } from "./line.js";

const byId = (id) => document.getElementById(id);
const CONNECTING = { look: "wait", words: "Connecting", number: -1 };
const OFFLINE = { look: "paused", words: "No connection", speech: "No connection", number: -2 };
const PAGE_OF = { calibration: "calibrate", therapy: "therapy", navigation: "drive", course: "drive", check: "drive", drive: "drive" };
let last = {};

/** The address of the page that shows the view's session, if it has one. */
export const pageOf = (view) => view.kind in PAGE_OF && `/people/${view.person}/${PAGE_OF[view.kind]}`;

/** A hand's stage shows no chair's session, and the reverse. */
export function isShownHere(view) {
  const isOurs = byId("stage") && pageOf(view) && view.person === document.body.dataset.person;
  return Boolean(isOurs) && (PAGE_OF[view.kind] === "drive") === Boolean(byId("scene"));
}

// Unchanged text is left alone, or a screen reader would say it again.
export function write(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export function speak(words) {
  if (!window.speechSynthesis) return;
  speechSynthesis.cancel();
  if (!words || !byId("speak").checked) return;
  const speech = new SpeechSynthesisUtterance(words);
  // A voice on the device: others need the internet.
  speech.voice = speechSynthesis.getVoices().find((voice) => voice.localService && voice.lang.startsWith("en")) ?? null;
  speech.lang = speech.voice?.lang ?? "en";
  speechSynthesis.speak(speech);
}

function draw(view, prompt) {
  const paused = Boolean(view.reason);
  Object.assign(byId("cue").dataset, { look: prompt.look, side: prompt.side ?? "", effort: Boolean(prompt.effort) });
  write("words", prompt.words);
  write("advice", [view.reason, view.advice, view.hint].filter(Boolean).join(" "));
  write("done", view.goal ? `${view.done} of ${view.goal} ${view.unit}` : "");
  write("counts", (view.counts ?? []).join(" · "));
  Object.assign(byId("bar"), { max: view.goal ?? 1, value: view.done ?? 0, hidden: view.kind === "drive" });
  byId("resume").hidden = !paused || view.taken;
  byId("finish").hidden = view.taken || !(paused || prompt.look === "wait");
  byId("pause").disabled = paused || prompt.look === "training";
}

/** `drawMore` returns whether its part could be drawn. Until it could, the session waits. */
export function followStage(drawMore, announce = (view, prompt) => speak(prompt.speech)) {
  byId("speak").checked = localStorage.getItem("speak") !== "no";
  byId("speak").addEventListener("change", () => localStorage.setItem("speak", byId("speak").checked ? "yes" : "no"));
  byId("pause").addEventListener("click", stop);
  document.addEventListener("submit", () => speak(" ")); // iOS speaks only once a touch has begun it
  onView((view) => {
    const ours = view.offline ? !byId("stage").hidden : isShownHere(view);
    if (!ours && view.ended?.page && view.ended.run === last.run) return; // the result is loading
    byId("stage").hidden = !ours;
    document.body.classList.toggle("staged", Boolean(ours));
    if (!view.offline) document.body.dataset.showing = "";
    if (!ours) return;
    const prompt = view.offline ? OFFLINE : (view.prompt ?? CONNECTING);
    draw(view, prompt);
    if (drawMore(view, prompt) && !view.offline) document.body.dataset.showing = view.run;
    if (prompt.number !== last.number && (view.yours || view.offline)) announce(view, prompt);
    if (prompt.number !== last.number && view.reason) byId("cue").focus();
    last = { run: view.run ?? last.run, number: prompt.number };
  });
}
