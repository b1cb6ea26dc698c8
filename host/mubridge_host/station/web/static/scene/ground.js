// The picture on the ground, painted once, in metres: paths, floors, and every shadow.

import { TAU } from "./mesh.js";
import { inTurns } from "./turns.js";

const PIXELS = 1024;
export const css = ([r, g, b, alpha], opacity = alpha) => `rgba(${255 * r}, ${255 * g}, ${255 * b}, ${opacity})`;

export class Ground {
  constructor({ west, south, side, repeats = false }, colour) {
    const canvas = Object.assign(document.createElement("canvas"), { width: PIXELS, height: PIXELS });
    Object.assign(this, { west, south, side, repeats, colour, canvas });
    // On the processor: a picture kept by the graphics chip would be lost with the WebGL context.
    const brush = (this.brush = canvas.getContext("2d", { willReadFrequently: true }));
    brush.setTransform(PIXELS / side, 0, 0, -PIXELS / side, (-west * PIXELS) / side, PIXELS + (south * PIXELS) / side);
    brush.fillStyle = css(colour);
    brush.fillRect(west, south, side, side);
  }

  paintEach(items, paint) {
    return inTurns(items, (item) => {
      paint(item);
      this.brush.getImageData(0, 0, 1, 1); // or the browser saves all the strokes for one long pause
    });
  }

  /** Calls `paint(brush)` in the thing's own axes, and again wherever it laps over a repeating edge. */
  at({ x, y, heading = 0 }, reach, paint) {
    const copies = (value, low) =>
      (this.repeats ? [value - this.side, value, value + this.side] : [value]).filter(
        (copy) => copy + reach > low && copy - reach < low + this.side,
      );
    for (const east of copies(x, this.west)) {
      for (const north of copies(y, this.south)) {
        this.brush.save();
        this.brush.translate(east, north);
        this.brush.rotate(-heading);
        paint(this.brush);
        this.brush.restore();
      }
    }
  }

  /** An oval that is solid out to `core` of its radius, and then fades. */
  blot(place, radius, colour, length = radius, core = 0.45) {
    this.at(place, Math.max(radius, length), (brush) => {
      const fade = brush.createRadialGradient(0, 0, core, 0, 0, 1);
      fade.addColorStop(0, css(colour));
      fade.addColorStop(1, css(colour, 0));
      brush.scale(radius, length);
      brush.fillStyle = fade;
      brush.fillRect(-1, -1, 2, 2);
    });
  }

  /** A thing's footprint, grown by a margin. */
  cover(thing, colour, margin = 0) {
    const [width, depth] = [thing.width + 2 * margin, thing.depth + 2 * margin];
    const radius = thing.rounded ? Math.min(width, depth) / 2 : Math.max(margin, 0);
    this.at(thing, Math.max(width, depth), (brush) => {
      const [x, y] = [width / 2 - radius, depth / 2 - radius];
      brush.beginPath();
      [[x, y], [-x, y], [-x, -y], [x, -y]].forEach((corner, at) => brush.arc(...corner, radius, (at * TAU) / 4, ((at + 1) * TAU) / 4));
      brush.fillStyle = css(colour);
      brush.fill();
    });
  }

  /** Back to the plain colour, which then runs on to the horizon. */
  fadeEdges() {
    const half = this.side / 2;
    this.at({ x: this.west + half, y: this.south + half }, half, (brush) => {
      const fade = brush.createRadialGradient(0, 0, 0.8 * half, 0, 0, 0.97 * half);
      fade.addColorStop(0, css(this.colour, 0));
      fade.addColorStop(1, css(this.colour));
      brush.fillStyle = fade;
      brush.fillRect(-half, -half, this.side, this.side);
    });
  }
}

/** From a point to a thing's footprint; negative inside a rounded one. */
export function distanceTo({ x, y, width, depth, heading, rounded }, point) {
  const [east, north, sin, cos] = [point.x - x, point.y - y, Math.sin(heading), Math.cos(heading)];
  const radius = rounded ? Math.min(width, depth) / 2 : 0;
  const beyond = (offset, size) => Math.max(Math.abs(offset) - size / 2 + radius, 0);
  return Math.hypot(beyond(east * cos - north * sin, width), beyond(east * sin + north * cos, depth)) - radius;
}
