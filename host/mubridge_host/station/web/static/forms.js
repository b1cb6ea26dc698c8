// Forms are sent in place, so that a mistake loses nothing that was typed.

import { keepAwake } from "./awake.js";
import { drawnView, onView, post } from "./line.js";

let following; // the activity whose end this page waits for
let startedFrom;

export function tellDay() {
  const now = new Date();
  const day = new Date(now - now.getTimezoneOffset() * 60000).toISOString().slice(0, 10);
  document.cookie = `mubridge-day=${day}; path=/; max-age=86400; samesite=lax`;
  return day;
}

function say(form, { error, said }) {
  const answer = form.querySelector(".answer");
  answer.textContent = error || said || "";
  answer.classList.toggle("alarm", Boolean(error));
  if (error || said) answer.scrollIntoView({ block: "center" });
}

async function submit(form) {
  const question = form.dataset.confirm?.replace("{}", form.querySelector(":checked + span b")?.textContent);
  if (question && !confirm(question)) return;
  tellDay();
  const button = [...form.elements].find((each) => each.type === "submit");
  button.disabled = true;
  say(form, {});
  if (form.elements.file) {
    form.querySelector(".answer").append("Sending and checking the file. Keep this page open. ", document.createElement("progress"));
  }
  if (form.elements.kind) keepAwake(true); // browsers allow it only after a touch
  const answer = await post(form.getAttribute("action"), new FormData(form));
  button.disabled = Boolean(answer.page);
  for (const pin of form.querySelectorAll("[type=password]")) pin.value = "";
  if (answer.run) [following, startedFrom] = [answer.run, form];
  say(form, answer);
  if (answer.page) location.assign(answer.page);
  if (answer.off) {
    document.body.classList.add("off");
    document.querySelector("main").replaceChildren(Object.assign(document.createElement("h1"), { textContent: answer.off }));
  }
}

export function order(name) {
  const { run, stamp } = drawnView();
  const body = new FormData();
  for (const [key, value] of Object.entries({ order: name, run, stamp })) body.set(key, value ?? "");
  keepAwake(true);
  post("/order", body);
}

/** Somebody who only drives is asked for no modes and no dose. */
function followSide(therapy) {
  const update = () => (therapy.hidden = therapy.disabled = therapy.form.elements.side.value === "neither");
  therapy.form.addEventListener("change", update);
  addEventListener("pageshow", update); // going back restores the choice with no change
  update();
}

export function handleForms() {
  document.querySelectorAll("#hand-therapy").forEach(followSide);
  for (const form of document.forms) {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      submit(form);
    });
  }
  for (const button of document.querySelectorAll("[data-order]")) {
    button.addEventListener("click", () => order(button.dataset.order));
  }
  onView((view) => {
    if (view.run && view.run === document.body.dataset.showing) following = view.run;
    if (!view.ended || view.ended.run !== following) return;
    following = null;
    keepAwake(false);
    const form = startedFrom ?? document.querySelector("form[action=start]"); // none once the day's dose is reached
    if (view.ended.page) location.assign(view.ended.page);
    else if (form) requestAnimationFrame(() => say(form, view.ended));
  });
}
