// Triangles with the light baked into their colours, and the few shapes that all models are made of.

import { apply, product, shift, stretch, tip, turn } from "./matrices.js";

export const TAU = 2 * Math.PI;
export const rgb = (hex, alpha = 1) => [(hex >> 16) / 255, ((hex >> 8) & 255) / 255, (hex & 255) / 255, alpha];
export const mix = (a, b, share) => a.map((value, at) => value + share * (b[at] - value));
export const shade = ([r, g, b, alpha], gain) => [r * gain, g * gain, b * gain, alpha];
export const count = (length, make) => Array.from({ length }, (_, at) => make(at));
/** The light for what shines by itself. */
export const glow = () => [1, 1, 1];

/** The same numbers on every visit, so that the scenery is too. */
export function dice(seed) {
  const between = (low = 0, high = 1) => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return low + ((high - low) * seed) / 2 ** 32;
  };
  return { between, pick: (choices) => choices[Math.floor(between(0, choices.length))] };
}

export class Mesh {
  /** x, y, z, red, green, blue and alpha of each corner. */
  values = [];
  #low = [Infinity, Infinity, Infinity];
  #high = [-Infinity, -Infinity, -Infinity];

  add(point, [r, g, b, alpha], light) {
    this.values.push(point[0], point[1], point[2], r * light[0], g * light[1], b * light[2], alpha);
    for (let axis = 0; axis < 3; axis++) {
      this.#low[axis] = Math.min(this.#low[axis], point[axis]);
      this.#high[axis] = Math.max(this.#high[axis], point[axis]);
    }
  }

  /** A sphere round it, and its spread: the radius of a circle round its plan. */
  get bounds() {
    const centre = mix(this.#low, this.#high, 0.5);
    const [x, y, z] = centre.map((value, axis) => value - this.#low[axis]);
    return { centre, radius: Math.hypot(x, y, z), spread: Math.hypot(x, y) };
  }
}

function normalOf(a, b, c) {
  const [ux, uy, uz, vx, vy, vz] = [b[0] - a[0], b[1] - a[1], b[2] - a[2], c[0] - a[0], c[1] - a[1], c[2] - a[2]];
  const [x, y, z] = [uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx];
  const length = Math.sqrt(x * x + y * y + z * z);
  return length > 1e-9 ? [x / length, y / length, z / length] : null;
}

const each = (colours, at) => (Array.isArray(colours[0]) ? colours[at] : colours);

/** Adds shapes to a mesh, at a place. `light(normal, point)` gives the gain of red, green and blue. */
export class Pen {
  constructor(mesh, light, place = shift(0, 0, 0)) {
    Object.assign(this, { mesh, light, place });
  }

  #then(matrix) {
    return new Pen(this.mesh, this.light, product(this.place, matrix));
  }

  at(x, y, z = 0) {
    return this.#then(shift(x, y, z));
  }

  turned(heading) {
    return this.#then(turn(heading));
  }

  tipped(angle) {
    return this.#then(tip(angle));
  }

  stretched(x, y, z) {
    return this.#then(stretch(x, y, z));
  }

  lit(light) {
    return new Pen(this.mesh, light, this.place);
  }

  /** A fan from the first point, anticlockwise from the side that shows. One colour, or one a point. */
  face(points, colours) {
    const placed = points.map((point) => apply(this.place, point));
    for (let last = 2; last < points.length; last++) {
      const normal = normalOf(placed[0], placed[last - 1], placed[last]);
      if (!normal) continue;
      for (const at of [0, last - 1, last]) this.mesh.add(placed[at], each(colours, at), this.light(normal, placed[at]));
    }
  }

  /** The skin over rising, anticlockwise rings. One colour, or one a ring. */
  skin(rings, colours) {
    for (let level = 1; level < rings.length; level++) {
      const [below, above] = [rings[level - 1], rings[level]];
      const [low, high] = [each(colours, level - 1), each(colours, level)];
      below.forEach((point, at) => {
        const next = (at + 1) % below.length;
        this.face([point, below[next], above[next], above[at]], [low, low, high, high]);
      });
    }
  }

  /** Turns [radius, height] pairs about the upright. `rough()` scales the radius of each point. */
  lathe(profile, sides, colours, rough = () => 1) {
    const ring = ([radius, z]) =>
      count(sides, (at) => {
        const out = radius * rough();
        return [out * Math.cos((TAU * at) / sides), out * Math.sin((TAU * at) / sides), z];
      });
    this.skin(profile.map(ring), colours);
  }

  disc(radius, sides, colour) {
    this.lathe([[radius, 0], [0, 0]], sides, colour);
  }

  /** It stands on the pen's place. A bevel makes a cushion of it. */
  box(width, depth, height, colour, bevel = 0) {
    const ring = (inset, z) => {
      const [x, y] = [width / 2 - inset, depth / 2 - inset];
      if (!bevel) return [[x, -y, z], [x, y, z], [-x, y, z], [-x, -y, z]];
      const [u, v] = [x - bevel, y - bevel];
      return [[x, -v, z], [x, v, z], [u, y, z], [-u, y, z], [-x, v, z], [-x, -v, z], [-u, -y, z], [u, -y, z]];
    };
    const rings = bevel ? [ring(bevel, 0), ring(0, bevel), ring(0, height - bevel), ring(bevel, height)] : [ring(0, 0), ring(0, height)];
    this.skin(rings, colour);
    this.face(rings.at(-1), colour);
    this.face([...rings[0]].reverse(), colour);
  }

  /** An upright rectangle that faces forwards. */
  sheet(width, height, colour, topColour = colour) {
    const x = width / 2;
    this.face([[x, 0, 0], [-x, 0, 0], [-x, 0, height], [x, 0, height]], [colour, colour, topColour, topColour]);
  }

  /** An uneven ball, centred on the pen's place, and paler on top. */
  lump(radius, height, colour, chance, sides = 6) {
    const levels = [[0, -1], [0.74, -0.68], [1, 0], [0.72, 0.66], [0, 1]];
    const rings = levels.map(([out, up], level) =>
      count(sides, (at) => {
        const angle = (TAU * (at - level / 2)) / sides;
        const reach = radius * out * chance.between(0.86, 1.06);
        return [reach * Math.cos(angle), reach * Math.sin(angle), height * (up + out * chance.between(-0.13, 0.13))];
      }),
    );
    this.skin(rings, levels.map(([, up]) => shade(colour, 0.96 + 0.12 * up)));
  }
}
