// The frames of whichever display the person is looking at. A standalone headset suspends the
// window's own for as long as it is immersed.

const pending = new Set();
let session = null;

// After a switch both displays may have been asked, and the first to answer counts.
function request(wish) {
  const grant = (frameMs) => pending.delete(wish) && wish.callback(frameMs);
  // Headsets have not all used the page's clock for their frames.
  if (session?.visibilityState === "visible") session.requestAnimationFrame(() => grant(performance.now()));
  else requestAnimationFrame(grant);
}

/** Like requestAnimationFrame. The callback gets a time on the clock of performance.now(). */
export function nextFrame(callback) {
  const wish = { callback };
  pending.add(wish);
  request(wish);
}

export function useFramesOf(immersive) {
  const switchTo = (next) => {
    session = next;
    pending.forEach(request);
  };
  immersive.addEventListener("visibilitychange", () => switchTo(session));
  immersive.addEventListener("end", () => session === immersive && switchTo(null));
  switchTo(immersive);
}
