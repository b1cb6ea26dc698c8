// The sun's light, and all that is too far off to come nearer: sky, clouds and hills.

import { Mesh, Pen, TAU, count, glow, mix, rgb } from "./mesh.js";

/** Towards the sun, which is behind the rider's left shoulder at the start. */
export const SUN = [-0.56, -0.42, 0.71];
export const HAZE = rgb(0xc3d9b0);

export function sunlight([x, y, z]) {
  const sun = Math.max((x * SUN[0] + y * SUN[1] + z * SUN[2] + 0.3) / 1.3, 0);
  const sky = 0.76 + 0.03 * z + 0.04 * x;
  return [0.98 * sky + 0.52 * sun, sky + 0.4 * sun, sky + 0.22 * sun];
}

/** A wall round the viewer, whose top is at `heightAt(angle, corner)`, and whose foot is in the haze. */
function ridge(pen, radius, sides, heightAt, colour) {
  const angles = count(sides, (at) => (TAU * at) / sides);
  const heights = angles.map(heightAt);
  const ring = (zAt) => angles.map((angle, at) => [radius * Math.sin(angle), radius * Math.cos(angle), zAt(at)]);
  const lowest = Math.min(...heights);
  pen.skin([ring(() => 0), ring(() => lowest), ring((at) => heights[at])], [HAZE, colour, colour]);
}

export function buildSky(chance) {
  const mesh = new Mesh();
  const pen = new Pen(mesh, glow);
  for (const [radius, depth] of [[55, 0.85], [80, 0.55]]) {
    const treetops = (angle, at) => 0.085 * radius - 2 + Math.sin(5 * angle + radius) + (at % 2) * chance.between(0.4, 1.9);
    ridge(pen, radius, 300, treetops, mix(HAZE, rgb(0x7fae8c), depth));
  }
  ridge(pen, 110, 72, (angle) => 15 + 4 * Math.sin(3 * angle + 2) + 2 * Math.sin(8 * angle), rgb(0x9cc3ab));
  const peaks = (angle) => 29 + 7 * Math.sin(4 * angle + 1) + 4 * Math.sin(9 * angle) + chance.between(-1.5, 1.5);
  ridge(pen, 150, 72, peaks, rgb(0xa3c0d4));

  const cloudlight = ([, , z]) => [0.99 + 0.07 * z, 0.99 + 0.055 * z, 1 + 0.03 * z];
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
