// How often the flat screen is drawn, and with how many pixels. Slow frames delay the page's
// answers to the station, so sharpness gives way first.

import { graphics } from "./painter.js";

// Without a graphics chip, drawing takes the processor from the decoder on the same computer.
const SOFTWARE = { gapMs: 75, lateMs: 110, pixels: 500_000 };
const HARDWARE = { gapMs: 0, lateMs: 40, pixels: 2_500_000 };
const FEWEST_PIXELS = 120_000;
const LATE_FRAMES_TO_SHRINK = 3;
const TIMELY_FRAMES_TO_GROW = 120;

export class Pace {
  #limits = graphics() === "software" ? SOFTWARE : HARDWARE;
  #share = 1;
  #drawnMs = -Infinity;
  #wasMoving = false;
  #late = 0;
  #timely = 0;

  due(nowMs) {
    return nowMs - this.#drawnMs >= this.#limits.gapMs;
  }

  /** Call it for each frame drawn. It adapts only in motion: a still picture must not change. */
  sizeFor(width, height, nowMs, moving) {
    const most = Math.min(width * height * devicePixelRatio ** 2, this.#limits.pixels);
    if (this.#wasMoving) this.#adapt(nowMs - this.#drawnMs, Math.min(FEWEST_PIXELS / most, 1));
    [this.#drawnMs, this.#wasMoving] = [nowMs, moving];
    const scale = Math.sqrt((this.#share * most) / (width * height));
    return [Math.ceil(width * scale), Math.ceil(height * scale)];
  }

  #adapt(frameMs, leastShare) {
    const late = frameMs > this.#limits.lateMs;
    this.#late = Math.max(this.#late + (late ? 1 : -0.25), 0);
    this.#timely = late ? 0 : this.#timely + 1;
    if (this.#late >= LATE_FRAMES_TO_SHRINK) {
      this.#share = Math.max(this.#share * 0.65, leastShare);
      this.#late = 0;
    } else if (this.#timely >= TIMELY_FRAMES_TO_GROW) {
      this.#share = Math.min(this.#share * 1.25, 1);
      this.#timely = 0;
    }
  }
}
