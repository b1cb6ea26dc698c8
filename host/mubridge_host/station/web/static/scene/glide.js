// Smooths the dozen poses a second that the station sends. It never predicts, so it never overshoots.

// Longer than the wait for the next pose, so that a steady drive is steady on the screen.
const GLIDE_MS = 140;
// More than this is a new start, and flying there would be sickening.
const LEAP_METRES = 2;

export class Glide {
  #from = null;
  #to = null;
  #arrivalMs = 0;

  /** Returns whether the pose is a new one. */
  aim(pose, nowMs) {
    if (this.#to?.every((value, axis) => value === pose[axis])) return false;
    const [x, y, heading] = this.at(nowMs) ?? pose;
    const leaps = !this.#to || Math.hypot(pose[0] - this.#to[0], pose[1] - this.#to[1]) > LEAP_METRES;
    const shortestTurn = Math.atan2(Math.sin(pose[2] - heading), Math.cos(pose[2] - heading));
    this.#from = [x, y, pose[2] - shortestTurn];
    this.#to = [...pose];
    this.#arrivalMs = leaps ? nowMs : nowMs + GLIDE_MS;
    return true;
  }

  moving(nowMs) {
    return nowMs < this.#arrivalMs;
  }

  at(nowMs) {
    if (!this.moving(nowMs)) return this.#to;
    const left = (this.#arrivalMs - nowMs) / GLIDE_MS;
    return this.#to.map((value, axis) => value + left * (this.#from[axis] - value));
  }
}
