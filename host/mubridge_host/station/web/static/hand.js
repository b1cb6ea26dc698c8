// The hand and the effort meter of a therapy session.

const byId = (id) => document.getElementById(id);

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

export function drawTherapy(view) {
  drawHand(view.side, view.closed);
  const meter = byId("effort").firstElementChild;
  byId("effort").style.visibility = view.feedback == null ? "hidden" : "";
  meter.setAttribute("aria-valuenow", view.feedback ?? 0);
  meter.firstElementChild.style.width = `${view.feedback ?? 0}%`;
  // It keeps its place, so that a second tap does not land on Carry on.
  Object.assign(byId("open-hand"), { hidden: !view.reason || view.taken || view.closed === undefined, disabled: !view.can_open });
  return true;
}
