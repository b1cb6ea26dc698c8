// Building a world takes a slow tablet longer than the station waits for a page's answer.

const TURN_MS = 30;

/** Does the work for each item, and lets the page draw and answer in between. */
export async function inTurns(items, work) {
  let beganMs = performance.now();
  for (const item of items) {
    work(item);
    if (performance.now() - beganMs < TURN_MS) continue;
    await new Promise((resume) => setTimeout(resume));
    beganMs = performance.now();
  }
}
