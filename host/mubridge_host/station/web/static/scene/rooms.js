// The flat's floors, walls and light.

import { FURNITURE, HANGINGS } from "./furniture.js";
import { Ground, css, distanceTo } from "./ground.js";
import { dice, mix, rgb, shade } from "./mesh.js";
import { Patches } from "./patches.js";

const CEILING = 2.45;
const DOOR_HEIGHT = 2.05;
const TRIM = rgb(0xfffaf0);
const SIGHT = 60;
const ROOMS = {
  bedroom: { paint: rgb(0xb9d0dc), floor: boards },
  lounge: { paint: rgb(0xf3d9b0), floor: boards },
  kitchen: { paint: rgb(0xc8dcb8), floor: tiles },
};

/** Warm, and dimmer near the floor. */
function roomlight([x, y, z], point) {
  const gain = (0.93 - 0.06 * x - 0.03 * y + (z > 0 ? 0.14 : 0.08) * z) * Math.min(0.92 + 0.1 * point[2], 1);
  return [1.03 * gain, gain, 0.95 * gain];
}

export async function buildRooms({ solids, trimmings }) {
  const chance = dice(11);
  const rooms = trimmings.filter(({ kind }) => kind in ROOMS);
  const paintAt = (thing) => ROOMS[rooms.find((room) => distanceTo(room, thing) === 0).kind].paint;
  const models = {
    ...FURNITURE,
    ...HANGINGS,
    ...Object.fromEntries(Object.keys(ROOMS).map((kind) => [kind, ceiling])),
    wall: (pen, thing) => wall(pen, thing, paintAt(thing)),
    doorway: (pen, thing) => doorway(pen, thing, paintAt(thing)),
  };
  const patches = new Patches(roomlight, SIGHT);
  const standing = [...solids, ...trimmings.filter(({ kind }) => kind !== "rug")];
  await patches.add(standing, (pen, thing) => models[thing.kind](pen, thing, chance, standing.indexOf(thing)));
  return { patches: patches.all, ground: paintFloors(rooms, solids, trimmings, chance), haze: [1, 0.95, 0.85, SIGHT] };
}

function ceiling(pen, { width, depth }) {
  const [x, y, edge] = [width / 2, depth / 2, shade(TRIM, 1.02)];
  const corners = [[x, y], [x, -y], [-x, -y], [-x, y], [x, y]].map((corner) => [...corner, CEILING]);
  pen.face([[0, 0, CEILING], ...corners], [shade(TRIM, 1.2), ...corners.map(() => edge)]);
}

function wall(pen, { width, depth }, paint) {
  const [face, panelling] = [pen.at(0, depth / 2), mix(paint, TRIM, 0.7)];
  face.sheet(width, 0.9, panelling, panelling);
  face.at(0, 0, 0.9).sheet(width, 0.9, shade(paint, 1.04), shade(paint, 1.06));
  face.at(0, 0, 1.8).sheet(width, CEILING - 1.8, shade(paint, 1.06), shade(paint, 0.94));
  for (const [z, height] of [[0, 0.12], [0.88, 0.035], [CEILING - 0.07, 0.07]]) face.at(0, 0, z).box(width - 0.004, 0.02, height, TRIM);
}

function doorway(pen, { width, depth }, paint) {
  const over = pen.at(0, depth / 2, DOOR_HEIGHT);
  const below = (DOOR_HEIGHT - 1.8) / (CEILING - 1.8);
  over.sheet(width, CEILING - DOOR_HEIGHT, mix(shade(paint, 1.06), shade(paint, 0.94), below), shade(paint, 0.94));
  pen.at(0, depth / 2, CEILING - 0.07).box(width + 0.004, 0.02, 0.07, TRIM);
  // Dark against the walls, so that the gap is easy to judge.
  const [frame, wood] = [pen.at(0, 0.008), rgb(0xa9744a)];
  for (const side of [-1, 1]) frame.at(side * (width / 2 + 0.045), 0).box(0.09, depth + 0.016, DOOR_HEIGHT, wood);
  frame.at(0, 0, DOOR_HEIGHT).box(width + 0.18, depth + 0.016, 0.09, wood);
}

function boards(brush, { width, depth }, chance) {
  for (let x = -width / 2; x < width / 2; x += 0.16) {
    for (let y = -depth / 2 - chance.between(0, 1.2); y < depth / 2; y += 1.2) {
      brush.fillStyle = css(shade(rgb(0xd9aa72), chance.between(0.93, 1.06)));
      brush.fillRect(x, y, 0.154, 1.194);
    }
  }
}

function tiles(brush, { width, depth }, chance) {
  for (let column = 0; column * 0.4 < width; column++) {
    for (let row = 0; row * 0.4 < depth; row++) {
      brush.fillStyle = css(shade(rgb((column + row) % 2 ? 0xf2e6cf : 0xd9a888), chance.between(0.97, 1.02)));
      brush.fillRect(column * 0.4 - width / 2, row * 0.4 - depth / 2, 0.394, 0.394);
    }
  }
}

function paintFloors(rooms, solids, trimmings, chance) {
  const edges = (axis, size) => rooms.flatMap((room) => [room[axis] - room[size] / 2, room[axis] + room[size] / 2]);
  const [xs, ys] = [edges("x", "width"), edges("y", "depth")];
  const [west, south] = [Math.min(...xs), Math.min(...ys)];
  const ground = new Ground({ west, south, side: Math.max(Math.max(...xs) - west, Math.max(...ys) - south) }, rgb(0xa57c52));
  for (const room of rooms) {
    ground.at(room, room.width + room.depth, (brush) => {
      brush.beginPath();
      brush.rect(-room.width / 2, -room.depth / 2, room.width, room.depth);
      brush.clip();
      ROOMS[room.kind].floor(brush, room, chance);
    });
  }
  const all = (wanted) => trimmings.filter(({ kind }) => kind === wanted);
  all("rug").forEach((rug, at) => {
    const [main, border] = at % 2 ? [0xc8705a, 0xf2dfbf] : [0xefe4d0, 0x8fb0c4];
    [[0, main], [-0.08, border], [-0.16, main], [-0.22, border], [-0.245, main]].forEach(([margin, hex]) => ground.cover(rug, rgb(hex), margin));
  });
  for (const { x, y, width, heading } of all("window")) {
    ground.blot({ x: x + 1.3 * Math.sin(heading), y: y + 1.3 * Math.cos(heading), heading }, width * 0.8, rgb(0xfff3cf, 0.35), 1.4);
  }
  for (const solid of solids) {
    for (let margin = 0.01; margin < 0.2; margin += 0.025) ground.cover(solid, rgb(0x3a2410, 0.05), margin);
  }
  return ground;
}
