// The sun's light, and all that is too far off to come nearer: sky, clouds and hills.

import { Mesh, Pen, TAU, count, glow, mix, rgb } from "./mesh.js";

/** Towards the sun, which is behind the rider's left shoulder at the start. */
export const SUN = [-0.56, -0.42, 0.71];
export const HAZE = rgb(0xc3d9b0);

export function sunlight([x, y, z]) {
  const sun = Math.max((x * SUN[0] + y * SUN[1] + z * SUN[2] + 0.3) / 1.3, 0);
  const sky = 0.7 + 0.07 * z + 0.04 * x;
  return [0.94 * sky + 0.58 * sun, sky + 0.44 * sun, 1.04 * sky + 0.22 * sun];
}

/** A wall round the viewer, whose top is at `heightAt(angle)`. */
function ridge(pen, radius, sides, heightAt, colours) {
  const ring = (height) => count(sides, (at) => [radius * Math.sin((TAU * at) / sides), radius * Math.cos((TAU * at) / sides), height((TAU * at) / sides, at)]);
  pen.skin([ring(() => 0), ring(heightAt)], colours);
}

export function buildSky(chance) {
  const mesh = new Mesh();
  const pen = new Pen(mesh, glow);
  const treetops = (angle, at) => 4.5 + 1.2 * Math.sin(5 * angle) + (at % 2) * chance.between(0.8, 2.6);
  ridge(pen, 70, 240, treetops, [HAZE, mix(HAZE, rgb(0x7fae8c), 0.65)]);
  ridge(pen, 110, 72, (angle) => 15 + 4 * Math.sin(3 * angle + 2) + 2 * Math.sin(8 * angle), [HAZE, rgb(0x9cc3ab)]);
  const peaks = (angle) => 29 + 7 * Math.sin(4 * angle + 1) + 4 * Math.sin(9 * angle) + chance.between(-1.5, 1.5);
  ridge(pen, 150, 72, peaks, [rgb(0xdfe9d8), rgb(0xa3c0d4)]);

  const cloudlight = ([, , z]) => [0.98 + 0.08 * z, 0.98 + 0.07 * z, 1 + 0.03 * z];
  for (let cloud = 0; cloud < 9; cloud++) {
    const centre = pen.lit(cloudlight).turned(0.15 + (TAU * cloud) / 9).at(0, 170, chance.between(50, 105));
    for (const along of [-1, 0, 1]) {
      const size = along ? chance.between(9, 13) : 16;
      centre.at(along * 15, 0, size * 0.3).lump(size, size * 0.42, rgb(0xffffff), chance);
    }
  }
  // Downwards, so that its inside shows.
  const dome = [[0, 230], [150, 175], [210, 95], [226, 45], [230, 0]];
  pen.lathe(dome, 16, [0x4f97de, 0x62a8e6, 0x98cbef, 0xdcebea, 0xfdf1d0].map((hex) => rgb(hex)));
  return mesh;
}
