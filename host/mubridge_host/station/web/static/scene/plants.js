// The models of the wood. Below head height, each keeps within the footprint that the physics knows.

import { TAU, count, glow, mix, rgb, shade } from "./mesh.js";

const BARK = rgb(0x80593a);
const CUT_WOOD = rgb(0xe3bf86);
const MOSS = rgb(0x7fa845);
const PETALS = [0xffffff, 0xffd83d, 0xf58fb4, 0x9d8cf0, 0x6fa8ff, 0xff7a59];

/** Where a tree's shadow comes from. */
export const CROWNS = {
  oak: { height: 3.6, radius: 1.6 },
  maple: { height: 3.1, radius: 1.25 },
  birch: { height: 3.7, radius: 0.9 },
  pine: { height: 3.2, radius: 1.15 },
};

function trunk(pen, { width }, height, colour) {
  const radius = width / 2;
  pen.lathe([[radius, 0], [radius * 0.72, 0.35], [radius * 0.5, height]], 7, [shade(colour, 0.75), colour, shade(colour, 0.85)]);
}

function broadleaf(pen, solid, chance, leaves) {
  const { height, radius } = CROWNS[solid.kind];
  const [top, colour] = [height * chance.between(0.9, 1.15), rgb(chance.pick(leaves))];
  trunk(pen, solid, top, BARK);
  pen.at(0, 0, top + 0.45 * radius).lump(radius * 0.8, radius * 0.68, shade(colour, 1.08), chance, 7);
  for (let bough = 0; bough < 3; bough++) {
    const out = pen.turned((TAU * bough) / 3 + chance.between(0, 0.7));
    out.at(0, 0, top - 1.45).tipped(0.7).lathe([[solid.width * 0.2, 0], [0.03, 1.3]], 4, BARK);
    const size = radius * chance.between(0.5, 0.68);
    out.at(0, radius * 0.6, top - chance.between(0, 0.4)).lump(size, size * 0.75, shade(colour, chance.between(0.9, 1.08)), chance);
  }
}

function birch(pen, solid, chance) {
  const { height, radius } = CROWNS.birch;
  const [top, colour] = [height * chance.between(0.85, 1.15), rgb(chance.pick([0xa9cc4f, 0xbdd457, 0x94c252]))];
  const girthAt = (z) => (solid.width / 2) * (1 - (0.55 * z) / top);
  pen.lathe([[girthAt(0), 0], [girthAt(top), top]], 6, rgb(0xf1ede0));
  for (let z = 0.25; z < 2.6; z += chance.between(0.18, 0.4)) {
    const point = (corner, rise) => [(girthAt(z) + 0.004) * Math.cos((TAU * corner) / 6), (girthAt(z) + 0.004) * Math.sin((TAU * corner) / 6), z + rise];
    const first = Math.floor(chance.between(0, 6));
    pen.face([point(first, 0), point(first + 1, -0.02), point(first + 1, 0.03)], rgb(0x4d4740));
    pen.face([point(first + 1, -0.02), point(first + 2, 0), point(first + 1, 0.03)], rgb(0x4d4740));
  }
  pen.at(0, 0, top + 0.5).lump(radius * 0.8, radius * 1.15, colour, chance);
  for (const side of [-1, 1]) pen.at(side * 0.42, 0, top - chance.between(0.1, 0.7)).lump(radius * 0.66, radius * 0.75, shade(colour, 0.94), chance, 5);
}

function pine(pen, solid, chance) {
  const [size, colour] = [chance.between(0.85, 1.2), rgb(chance.pick([0x3d8058, 0x478b55, 0x387560]))];
  trunk(pen, solid, 2.4, rgb(0x8a5436));
  for (let tier = 0; tier < 4; tier++) {
    const [radius, z] = [CROWNS.pine.radius * size * (1 - 0.2 * tier), 1.8 + 0.85 * size * tier];
    const colours = [shade(colour, 0.7), colour, shade(colour, 1.2)];
    pen.turned(tier).lathe([[0, z + 0.2], [radius, z], [0, z + 1.6 * size]], 7, colours, () => chance.between(0.85, 1.1));
  }
}

function bush(pen, { width }, chance) {
  const [radius, colour] = [width / 2, rgb(chance.pick([0x4f9645, 0x63a648, 0x3f8a4e, 0x7bb04a]))];
  pen.at(0, 0, radius * 0.5).lump(radius, radius * 0.8, colour, chance, 7);
  pen.at(radius * 0.25, 0, radius * 1.05).lump(radius * 0.62, radius * 0.55, shade(colour, 1.12), chance, 5);
  if (chance.between() < 0.5) return;
  const blossom = rgb(chance.pick([0xffffff, 0xffb3cd, 0xffe27a]));
  for (let bloom = 0; bloom < 16; bloom++) {
    const facing = pen.at(0, 0, radius * 0.5).stretched(1, 1, 0.85).turned(bloom * 2.4).tipped(chance.between(0.7, 1.5));
    facing.at(0, 0, radius * 0.96).lit(glow).face(count(5, (at) => [0.03 * Math.cos((TAU * at) / 5), 0.03 * Math.sin((TAU * at) / 5), 0]), blossom);
  }
}

function rock(pen, { width }, chance) {
  const [radius, stone] = [width / 2, rgb(chance.pick([0xa3a39b, 0x969ba0, 0xb0a898]))];
  const profile = [[1, 0], [0.94, 0.5], [0.55, 0.95], [0, 1.08]].map(([out, up]) => [radius * out, radius * up]);
  const top = mix(stone, MOSS, chance.pick([0, 0.7]));
  pen.lathe(profile, 7, [shade(stone, 0.8), stone, mix(stone, top, 0.4), top], () => chance.between(0.82, 1.04));
}

function stump(pen, { width }) {
  const radius = width / 2;
  pen.lathe([[radius, 0], [radius * 0.8, 0.12], [radius * 0.76, 0.36]], 8, BARK);
  rings(pen.at(0, 0, 0.36), radius * 0.76);
}

function rings(pen, radius) {
  const profile = [1, 0.86, 0.84, 0.45, 0].map((out) => [radius * out, 0]);
  pen.lathe(profile, 8, [BARK, BARK, CUT_WOOD, shade(CUT_WOOD, 0.86), CUT_WOOD]);
}

function log(pen, { width, depth }, chance) {
  const [radius, half] = [width / 2, depth / 2 - 0.04];
  const lying = pen.at(0, 0, radius * 0.85);
  lying.tipped(TAU / 4).lathe([[radius, -half], [radius * 0.93, 0], [radius, half]], 8, [BARK, mix(BARK, MOSS, 0.35), shade(BARK, 1.15)]);
  for (const end of [-1, 1]) rings(lying.tipped((end * TAU) / 4).at(0, 0, half), radius);
  for (const along of [-0.3, -0.2]) toadstool(pen.at(0, along, radius * 1.75), chance);
}

export const SOLIDS = {
  oak: (pen, solid, chance) => broadleaf(pen, solid, chance, [0x5c9e42, 0x6faa44, 0x4f9447]),
  maple: (pen, solid, chance) => broadleaf(pen, solid, chance, [0xe8a23a, 0xdd7a3c, 0xf2b0c4]),
  birch,
  pine,
  bush,
  rock,
  stump,
  log,
};

/** Seen from both sides, and lit like the ground whichever way it faces. */
function blade(pen, points, colours) {
  pen.lit(glow).face(points, colours);
  pen.lit(glow).face([...points].reverse(), [...colours].reverse());
}

function grass(pen, chance) {
  const [root, tip] = [rgb(0x578f3c), rgb(chance.pick([0xa8d060, 0x8fc456, 0xc4d86e]))];
  for (let each = 0; each < 5; each++) {
    const points = [[-0.016, 0.02, 0], [0.016, 0.02, 0], [0, chance.between(0.05, 0.14), chance.between(0.1, 0.25)]];
    blade(pen.turned(each * 1.3), points, [root, root, tip]);
  }
}

function fern(pen, chance) {
  const [size, root, tip] = [chance.between(0.22, 0.34), rgb(0x2f7040), rgb(0x72b653)];
  for (let frond = 0; frond < 6; frond++) {
    const points = [[0, 0, 0], [0.17, 0.5, 0.68], [0, 1.1, 0.72], [-0.17, 0.5, 0.68]];
    blade(pen.turned(frond * 1.05).stretched(size, size, size * chance.between(0.7, 1.2)), points, [root, mix(root, tip, 0.7), tip, mix(root, tip, 0.4)]);
  }
}

function flowers(pen, chance) {
  const [petal, stem] = [rgb(chance.pick(PETALS)), rgb(0x55903e)];
  for (let each = 0; each < 3; each++) {
    const [stalk, height] = [pen.turned(each * 2.1).at(0, chance.between(0.04, 0.16)).tipped(0.2), chance.between(0.14, 0.3)];
    blade(stalk, [[-0.007, 0, 0], [0.007, 0, 0], [0, 0, height]], [stem, stem, stem]);
    stalk.lit(glow).lathe([[0, height - 0.025], [0.034, height], [0, height + 0.004]], 5, [shade(petal, 0.8), petal, mix(petal, rgb(0xffc933), 0.8)]);
  }
}

function toadstool(pen, chance) {
  const size = chance.between(0.035, 0.06);
  pen.lathe([[size * 0.3, 0], [size * 0.25, size * 1.3]], 4, rgb(0xf5ecd7));
  pen.lathe([[size, size * 1.15], [size * 0.65, size * 1.65], [0, size * 1.85]], 6, rgb(chance.pick([0xd9482f, 0xd9a05b])));
}

function pebble(pen, chance) {
  const size = chance.between(0.015, 0.035);
  pen.lathe([[size, 0], [0, size * 0.55]], 5, rgb(chance.pick([0xb3a68e, 0xc9bda4, 0x9d9585])), () => chance.between(0.7, 1.3));
}

function fallenLeaf(pen, chance) {
  pen.lit(glow).face([[0, -0.04, 0.004], [0.022, 0, 0.01], [0, 0.045, 0.006], [-0.022, 0, 0.004]], rgb(chance.pick([0xd39a3e, 0xbd7438, 0x9fae4c])));
}

/** The commoner, the more often it is listed. */
export const UNDERGROWTH = {
  path: [pebble, fallenLeaf],
  verge: [grass, grass, grass, grass, grass, grass, grass, flowers, flowers, flowers, flowers, fern, fern, toadstool],
};
