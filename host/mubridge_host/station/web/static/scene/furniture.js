// The models of the flat. Each faces forwards, and fills the footprint that the physics knows.

import { TAU, count, glow, rgb, shade } from "./mesh.js";

const OAK = rgb(0xc08d58);
const WALNUT = rgb(0x8a5b3b);
const CREAM = rgb(0xfaf3e3);
const BRASS = rgb(0xd6ab4e);
const CHARCOAL = rgb(0x33373d);
const STEEL = rgb(0xc3cacf);
const TERRACOTTA = rgb(0xc9714b);
const MUSTARD = rgb(0xe6b245);
const TEAL = rgb(0x4a8c8c);
const LEAF = rgb(0x4d9450);
const SPINES = [0xb5493d, 0x3f6b99, 0xe2b04a, 0x5a8a5e, 0xf0e5cf, 0x7d5a8c].map((hex) => rgb(hex));
const SIDES = [-1, 1];

/** A pen on an upright surface: its z points out of it, and its y down. */
const onFront = (pen) => pen.tipped(TAU / 4);

function legs(pen, width, depth, height, colour) {
  for (const x of SIDES) for (const y of SIDES) pen.at(x * (width / 2 - 0.03), y * (depth / 2 - 0.03)).box(0.05, 0.05, height, colour);
}

/** A cupboard whose front is in columns and rows, each with a handle. */
function cabinet(pen, { width, depth }, height, colour, columns, rows) {
  pen.box(width - 0.04, depth - 0.06, 0.08, shade(colour, 0.6));
  pen.at(0, -0.015, 0.08).box(width, depth - 0.03, height - 0.08, shade(colour, 0.88));
  const [across, up] = [width / columns, (height - 0.1) / rows];
  for (let column = 0; column < columns; column++) {
    for (let row = 0; row < rows; row++) {
      const front = pen.at((column + 0.5) * across - width / 2, depth / 2 - 0.03, 0.1 + row * up);
      front.box(across - 0.03, 0.025, up - 0.025, colour);
      front.at(0, 0.02, up * (rows > 1 ? 0.45 : 0.6)).box(0.09, 0.02, 0.02, BRASS);
    }
  }
  return pen.at(0, 0, height);
}

function lampshade(pen, radius) {
  const [profile, colours] = [[[radius, 0], [radius * 0.62, radius * 1.15]], [rgb(0xffdf9e), rgb(0xfff4d6)]];
  pen.lit(glow).lathe(profile, 12, colours);
  pen.lit(glow).lathe([...profile].reverse(), 12, rgb(0xfffbe8));
}

function tableLamp(pen) {
  pen.lathe([[0.04, 0], [0.075, 0.08], [0.02, 0.2], [0.01, 0.26]], 8, TEAL);
  lampshade(pen.at(0, 0, 0.24), 0.14);
}

function vase(pen, chance) {
  pen.lathe([[0.04, 0], [0.065, 0.08], [0.028, 0.18], [0.036, 0.2]], 8, rgb(0x5c8fc4));
  for (let stem = 0; stem < 7; stem++) {
    const [leaning, length] = [pen.at(0, 0, 0.15).turned(stem * 0.9).tipped(chance.between(0.1, 0.5)), chance.between(0.17, 0.27)];
    leaning.lathe([[0.005, 0], [0.004, length]], 3, LEAF);
    leaning.at(0, 0, length).lump(0.03, 0.03, rgb(chance.pick([0xf2607a, 0xffd24d, 0xffffff])), chance, 5);
  }
}

function cup(pen) {
  pen.lathe([[0.07, 0], [0.075, 0.008], [0.028, 0.01], [0.042, 0.07], [0.036, 0.07], [0, 0.055]], 10, [...count(5, () => CREAM), WALNUT]);
}

function books(pen, width, chance) {
  for (let x = -width / 2; x < width / 2 - 0.07; ) {
    const thickness = chance.between(0.03, 0.06);
    if (chance.between() > 0.12) pen.at(x + thickness / 2, 0).box(thickness - 0.004, 0.17, chance.between(0.18, 0.27), chance.pick(SPINES));
    x += thickness;
  }
}

function seating(pen, { width, depth }, cloth, cushions) {
  legs(pen, width - 0.1, depth - 0.1, 0.1, WALNUT);
  pen.at(0, 0, 0.1).box(width - 0.04, depth - 0.04, 0.2, shade(cloth, 0.88), 0.02);
  pen.at(0, 0.09 - depth / 2, 0.25).box(width - 0.04, 0.18, 0.55, shade(cloth, 0.92), 0.04);
  for (const side of SIDES) pen.at(side * (width / 2 - 0.09), 0, 0.12).box(0.18, depth, 0.48, cloth, 0.04);
  const each = (width - 0.36) / cushions.length;
  cushions.forEach((colour, at) => {
    const place = pen.at((at + 0.5) * each - width / 2 + 0.18, 0);
    place.at(0, 0.08, 0.29).box(each, depth - 0.16, 0.15, shade(cloth, 1.08), 0.035);
    place.at(0, 0.25 - depth / 2, 0.43).tipped(-0.16).box(each, 0.16, 0.45, shade(cloth, 1.05), 0.04);
    if (colour) place.at(0, 0.43 - depth / 2, 0.44).tipped(-0.35).box(0.36, 0.13, 0.33, colour, 0.032);
  });
}

export const FURNITURE = {
  sofa: (pen, thing) => seating(pen, thing, TEAL, [MUSTARD, null, CREAM]),
  armchair: (pen, thing) => seating(pen, thing, MUSTARD, [TEAL]),
  wardrobe: (pen, thing) => cabinet(pen, thing, 1.95, CREAM, 2, 1),
  bedside: (pen, thing) => tableLamp(cabinet(pen, thing, 0.52, OAK, 1, 2)),
  fridge: (pen, thing) => cabinet(pen, thing, 1.7, rgb(0xe9f1f0), 1, 2),
  drawers(pen, thing, chance) {
    const top = cabinet(pen, thing, 0.82, OAK, 1, 3);
    vase(top.at(thing.width / 4, 0), chance);
    books(top.at(-thing.width / 5, 0), 0.28, chance);
  },
  bed(pen, { width, depth }) {
    legs(pen, width, depth, 0.2, OAK);
    pen.at(0, 0, 0.16).box(width, depth, 0.14, OAK);
    pen.at(0, 0.03 - depth / 2, 0.3).box(width, 0.06, 0.72, OAK, 0.012);
    pen.at(0, 0, 0.3).box(width - 0.06, depth - 0.08, 0.2, CREAM, 0.04);
    pen.at(0, 0.27, 0.28).box(width, depth - 0.56, 0.27, rgb(0x6f97bd), 0.05);
    pen.at(0, 0.6, 0.27).box(width + 0.01, 0.45, 0.295, MUSTARD, 0.05);
    for (const side of SIDES) pen.at(side * 0.33, 0.3 - depth / 2, 0.52).tipped(0.3).box(0.56, 0.38, 0.13, CREAM, 0.045);
  },
  plant(pen, { width }, chance) {
    const radius = width / 2;
    pen.lathe([[radius * 0.7, 0], [radius * 0.9, 0.3], [radius, 0.3], [radius, 0.36], [radius * 0.85, 0.36]], 10, TERRACOTTA);
    pen.at(0, 0, 0.35).disc(radius * 0.9, 10, rgb(0x4a3526));
    pen.lathe([[0.018, 0.35], [0.008, 1.3]], 4, WALNUT);
    for (let leaf = 0; leaf < 26; leaf++) {
      const stalk = pen.at(0, 0, 0.5 + leaf * 0.032).turned(leaf * 2.4).tipped(chance.between(0.6, 1.2) - leaf * 0.014);
      const outline = [[0, 0, 0], [0.07, -0.02, 0.13], [0.06, -0.01, 0.23], [0, 0.03, 0.32], [-0.06, -0.01, 0.23], [-0.07, -0.02, 0.13]];
      const green = shade(LEAF, chance.between(0.85, 1.25));
      stalk.face(outline, green);
      stalk.face(outline.reverse(), green);
    }
  },
  lamp(pen, { width }) {
    pen.lathe([[width / 2, 0], [width / 2, 0.025], [0.014, 0.05], [0.014, 1.4]], 10, BRASS);
    lampshade(pen.at(0, 0, 1.35), width / 2 + 0.03);
  },
  side_table(pen, { width }) {
    const radius = width / 2;
    pen.lathe([[radius * 0.8, 0], [0.03, 0.05], [0.03, 0.5], [radius, 0.52], [radius, 0.55], [0, 0.55]], 14, WALNUT);
    tableLamp(pen.at(0.04, -0.06, 0.55));
    cup(pen.at(-0.08, 0.13, 0.55));
  },
  bookcase(pen, { width, depth }, chance) {
    pen.at(0, 0.01 - depth / 2).box(width - 0.02, 0.02, 1.8, shade(OAK, 0.7));
    for (const side of SIDES) pen.at(side * (width / 2 - 0.015), 0).box(0.03, depth, 1.82, OAK);
    for (let shelf = 0; shelf < 6; shelf++) {
      const board = pen.at(0, 0, 0.04 + shelf * 0.35);
      board.box(width - 0.06, depth, 0.03, OAK);
      if (shelf < 5) books(board.at(0, 0.03, 0.03), width - 0.08, chance);
    }
  },
  television(pen, thing) {
    const top = cabinet(pen, thing, 0.48, WALNUT, 3, 1);
    top.box(0.3, 0.16, 0.06, CHARCOAL);
    top.at(0, 0, 0.06).box(1, 0.04, 0.58, CHARCOAL);
    top.at(0, 0.024, 0.08).sheet(0.96, 0.54, rgb(0x1d2530), rgb(0x4a5b6d));
  },
  fireplace(pen, { width, depth }, chance) {
    const brick = rgb(0xb9694d);
    pen.box(width, depth, 0.06, STEEL);
    for (const side of SIDES) pen.at(side * (width / 2 - 0.17), -0.03).box(0.28, depth - 0.06, 0.75, brick);
    pen.at(0, -0.03, 0.75).box(width - 0.06, depth - 0.06, 0.3, brick);
    pen.at(0, 0, 1.05).box(width, depth, 0.06, CREAM);
    pen.at(0, 0.02 - depth / 2).lit(glow).sheet(width - 0.5, 0.8, rgb(0x8f3c17), rgb(0x1f1512));
    pen.at(0, 0.04, 0.06).box(0.5, 0.1, 0.08, WALNUT, 0.02);
    for (const x of [-0.15, -0.05, 0.05, 0.15]) {
      const flame = [[0.03, 0.12], [0.06, 0.19], [0, chance.between(0.32, 0.48)]];
      pen.at(x, -0.02).lit(glow).lathe(flame, 5, [rgb(0xffe680), rgb(0xffb133), rgb(0xf2641f)]);
    }
    vase(pen.at(0.45, 0, 1.11), chance);
  },
  counter(pen, thing, chance) {
    const [blue, { width, depth }] = [rgb(0x7ba3b5), thing];
    const worktop = cabinet(pen, thing, 0.86, blue, 5, 1);
    worktop.box(width, depth, 0.04, OAK);
    worktop.at(0, 0.015 - depth / 2).sheet(width, 0.6, CREAM);
    cabinet(pen.at(0, -0.13, 1.4), { width, depth: depth - 0.26 }, 0.75, CREAM, 5, 1);
    worktop.at(0.7, 0, 0.04).box(0.56, 0.48, 0.01, CHARCOAL);
    worktop.at(0.6, 0.05, 0.05).lathe([[0.1, 0], [0.1, 0.08], [0.05, 0.16], [0, 0.19]], 10, rgb(0xd1493b));
    worktop.at(-0.4, 0, 0.04).box(0.55, 0.4, 0.01, STEEL);
    worktop.at(-0.4, -0.22, 0.04).box(0.025, 0.025, 0.26, STEEL);
    worktop.at(-0.4, -0.15, 0.28).box(0.025, 0.16, 0.025, STEEL);
    for (const x of [-1.1, -0.95]) worktop.at(x, -0.15, 0.04).lathe([[0.055, 0], [0.055, 0.17], [0, 0.19]], 8, chance.pick(SPINES));
  },
  table(pen, { width, depth }, chance) {
    legs(pen, width - 0.04, depth - 0.04, 0.7, OAK);
    pen.at(0, 0, 0.7).box(width, depth, 0.04, OAK);
    pen.at(0, 0, 0.6).box(0.5, depth + 0.01, 0.145, CREAM);
    const top = pen.at(0, 0, 0.745);
    vase(top.at(0, -0.15), chance);
    for (const side of SIDES) cup(top.at(side * 0.42, side * 0.2));
    const icing = rgb(0xf7b6c2);
    top.at(-0.05, 0.2).lathe([[0.15, 0], [0.15, 0.012], [0.11, 0.012], [0.11, 0.06], [0.115, 0.065], [0.11, 0.09], [0, 0.095]], 12, [STEEL, STEEL, OAK, OAK, icing, icing, icing]);
  },
  chair(pen, { width, depth }) {
    legs(pen, width, depth, 0.43, CREAM);
    pen.at(0, 0, 0.43).box(width, depth, 0.05, TERRACOTTA, 0.012);
    const back = pen.at(0, 0.03 - depth / 2, 0.47);
    for (const x of [-0.18, -0.06, 0.06, 0.18]) back.at(x, 0).box(0.03, 0.025, 0.42, CREAM);
    back.at(0, 0, 0.4).box(width, 0.035, 0.07, CREAM);
  },
};

/** Sky, sun and hills, for a window or a painting. */
function landscape(pen, width, height, [horizon, zenith, ...hills], chance) {
  pen.sheet(width, height, rgb(horizon), rgb(zenith));
  onFront(pen.at(width * chance.between(-0.3, 0.3), 0.002, height * 0.74)).disc(height * 0.09, 14, rgb(0xfff6cf));
  hills.forEach((hex, layer) => {
    const phase = chance.between(0, TAU);
    const crest = (at) => [width * (0.5 - at / 12), 0.004 + 0.002 * layer, height * (0.46 - 0.14 * layer + 0.07 * Math.sin(phase + at * 0.6))];
    const foot = (at) => [...crest(at).slice(0, 2), 0];
    for (let at = 0; at < 12; at++) pen.face([foot(at), foot(at + 1), crest(at + 1), crest(at)], rgb(hex));
  });
}

const VIEW = [0xf2f6e4, 0x8cc6f2, 0xa9cbbd, 0x8bbd6c, 0x64a350];
const PAINTINGS = [
  [0xfbd9a0, 0xee9a7a, 0xb9788a, 0x7c5c86, 0x46456e],
  [0xfdf0d0, 0x9fd0e0, 0x4f9cc0, 0x2f7aa5, 0xecd49c],
  [0xfff1c9, 0xbfdde3, 0x9db877, 0xe5be4e, 0xc9623f],
];

export const HANGINGS = {
  window(pen, { width }, chance) {
    const [sill, height] = [pen.at(0, 0, 0.92), 1.18];
    landscape(sill.lit(glow), width, height, VIEW, chance);
    for (const x of [-width / 2, -width / 6, width / 6, width / 2]) sill.at(x, 0.012).box(0.04, 0.024, height, CREAM);
    for (const z of [-0.02, height * 0.66, height]) sill.at(0, 0.014, z).box(width + 0.04, 0.028, 0.04, CREAM);
    pen.at(0, 0.03, 2.22).box(width + 0.7, 0.025, 0.025, WALNUT);
    for (const side of SIDES) {
      for (let fold = 0; fold < 4; fold++) {
        const cloth = shade(rgb(0xd98a6c), fold % 2 ? 1 : 1.1);
        pen.at(side * (width / 2 + fold * 0.08), 0.02).stretched(1, 0.6, 1).lathe([[0.055, 0.72], [0.045, 2.22]], 6, cloth);
      }
    }
  },
  picture(pen, { width }, chance, number) {
    const [hung, height] = [pen.at(0, 0, 1.3), Math.min(width * 0.75, 0.65)];
    hung.box(width, 0.03, height, WALNUT);
    hung.at(0, 0.017, 0.025).sheet(width - 0.05, height - 0.05, CREAM);
    landscape(hung.at(0, 0.019, 0.06), width - 0.12, height - 0.12, PAINTINGS[number % PAINTINGS.length], chance);
  },
  clock(pen, { width }) {
    const [dial, radius] = [onFront(pen.at(0, 0, 1.7)), width / 2];
    dial.lathe([[radius, -0.015], [radius, 0.02], [radius * 0.86, 0.02]], 20, WALNUT);
    dial.at(0, 0, 0.018).disc(radius * 0.88, 20, CREAM);
    for (let hour = 0; hour < 12; hour++) dial.turned((TAU * hour) / 12).at(0, radius * 0.72, 0.02).box(0.008, 0.025, 0.002, CHARCOAL);
    for (const [angle, length] of [[2.1, 0.45], [4.2, 0.66]]) dial.turned(angle).at(0, (radius * length) / 2, 0.022).box(0.012, radius * length, 0.003, CHARCOAL);
  },
  pendant(pen, { width }) {
    pen.lathe([[0.006, 2.1], [0.006, 2.4], [0.05, 2.45]], 6, CHARCOAL);
    lampshade(pen.at(0, 0, 1.95), width / 2);
  },
};
