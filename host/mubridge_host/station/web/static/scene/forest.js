// A wood on a summer afternoon.

import { Ground, distanceTo } from "./ground.js";
import { TAU, count, dice, mix, rgb } from "./mesh.js";
import { Patches } from "./patches.js";
import { CROWNS, SOLIDS, UNDERGROWTH } from "./plants.js";
import { HAZE, SUN, buildSky, sunlight } from "./sky.js";

const SIGHT = { endless: 24, course: 32 }; // metres
const UNDERGROWTH_SIGHT = 10;
const COURSE_GROUND_SIDE = 26;
const SHADOW = 0x24403f;
const SHADOW_HEADING = Math.atan2(-SUN[0], -SUN[1]);

export async function buildForest({ solids, trimmings: paths, route, period }) {
  const chance = dice(7);
  const [middleX, middleY] = mix(route[0], route.at(-1), 0.5);
  const side = period ?? COURSE_GROUND_SIDE;
  const extent = period ? { west: 0, south: 0, side, repeats: true } : { west: middleX - side / 2, south: middleY - side / 2, side };
  const offPath = (place) => {
    const nearest = (value) => (period && value > period - 2 ? value - period : value);
    return Math.min(...paths.map((path) => distanceTo(path, { x: nearest(place.x), y: nearest(place.y) })));
  };
  const scatter = (number) =>
    count(number, () => {
      const place = { x: extent.west + chance.between(0, side), y: extent.south + chance.between(0, side) };
      return { ...place, heading: chance.between(0, TAU), offPath: offPath(place) };
    });

  const sight = period ? SIGHT.endless : SIGHT.course;
  const [large, small] = [new Patches(sunlight, sight), new Patches(sunlight, UNDERGROWTH_SIGHT)];
  await large.add(solids, (pen, solid) => SOLIDS[solid.kind](pen, solid, chance));
  // It is thickest by the path, where it is seen.
  const sprouts = scatter(side * side * (period ? 5 : 10)).filter((place) => chance.between(0, 1) < thickness(place.offPath));
  await small.add(sprouts, (pen, place) => chance.pick(place.offPath < 0.05 ? UNDERGROWTH.path : UNDERGROWTH.verge)(pen, chance));

  const ground = new Ground(extent, rgb(0x7fae4a));
  await paintGround(ground, paths, scatter, chance);
  await ground.paintEach(solids, (solid) => paintShadow(ground, solid, chance));
  if (!period) ground.fadeEdges();
  return { patches: [...large.all, ...small.all], ground, sky: buildSky(chance), haze: [...HAZE.slice(0, 3), sight], period };
}

const thickness = (offPath) => (offPath < 0.05 ? 0.3 : Math.min(1, 1.3 / offPath ** 2));

async function paintGround(ground, paths, scatter, chance) {
  const greens = [0x9cc255, 0x679c45, 0xb0c95e, 0x5b9148];
  await ground.paintEach(scatter(420), (place) => ground.blot(place, chance.between(0.3, 1.1), rgb(chance.pick(greens), 0.45)));
  // From the worn verge in to the pale middle.
  for (let margin = 0.16; margin > -0.4; margin -= 0.04) {
    const colour = margin > 0 ? rgb(0xbfae70, 0.25) : mix(rgb(0xd2b580), rgb(0xe6cd9c), -margin / 0.4);
    await ground.paintEach(paths, (path) => ground.cover(path, colour, margin));
  }
  await ground.paintEach(scatter(9000).filter((place) => place.offPath < 0.1), (place) => {
    if (place.offPath > -0.1) ground.blot(place, chance.between(0.08, 0.2), rgb(chance.pick([0x8db350, 0xcfb67f]), 0.6));
    else ground.blot(place, chance.between(0.04, 0.2), rgb(chance.pick([0xc4a571, 0xf0dcb0]), 0.3));
  });
}

function paintShadow(ground, solid, chance) {
  const perMetre = Math.hypot(SUN[0], SUN[1]) / SUN[2];
  const castFrom = (height, scatter = 0) => ({
    x: solid.x + height * perMetre * Math.sin(SHADOW_HEADING) + chance.between(-scatter, scatter),
    y: solid.y + height * perMetre * Math.cos(SHADOW_HEADING) + chance.between(-scatter, scatter),
    heading: SHADOW_HEADING,
  });
  ground.blot(solid, solid.width / 2 + 0.22, rgb(SHADOW, 0.4), solid.depth / 2 + 0.22);
  const crown = CROWNS[solid.kind];
  if (!crown) return ground.blot({ ...castFrom(0.3), heading: solid.heading }, solid.width * 0.7, rgb(SHADOW, 0.3), solid.depth * 0.7);
  ground.blot(castFrom(1.2), solid.width * 0.7, rgb(SHADOW, 0.3), 1.5 * perMetre);
  // Many small blots leave dapples of sun between them.
  for (let spray = 0; spray < 30 * crown.radius ** 2; spray++) {
    const size = chance.between(0.1, 0.27);
    ground.blot(castFrom(crown.height, crown.radius * 0.8), size, rgb(SHADOW, 0.16), 1.3 * size, 0.75);
  }
}
