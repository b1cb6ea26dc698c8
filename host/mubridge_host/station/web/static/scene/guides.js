// What helps the rider on a course: the trail, the next checkpoint's marker, and the chair itself.

import { Mesh, Pen, TAU, count, glow, rgb } from "./mesh.js";

const BLUE = 0x1479e0;
const GOLD = 0xffb81f;
const WHITE = 0xffffff;
const EYE_SETBACK = 0.25; // a seated head is behind the point that the chair turns about

const light = ([x, y, z]) => count(3, () => 0.85 - 0.2 * x - 0.1 * y + 0.25 * z);

function drawn(draw) {
  const mesh = new Mesh();
  draw(new Pen(mesh, light));
  return mesh;
}

/** A chevron every half metre. */
function trail(pen, route) {
  route.slice(1).forEach(([toX, toY], leg) => {
    const [x, y] = route[leg];
    const along = pen.lit(glow).at(x, y, 0.012).turned(Math.atan2(toX - x, toY - y));
    for (let metres = 0.5; metres < Math.hypot(toX - x, toY - y) - 0.25; metres += 0.5) {
      along.at(0, metres).face([[0, 0.09, 0], [-0.08, -0.07, 0], [0, -0.02, 0], [0.08, -0.07, 0]], rgb(BLUE, 0.5));
    }
  });
}

/** It floats, so that nobody takes it for an obstacle. */
function marker(pen, colour) {
  const ring = (outer, inner, z, tint) => pen.lit(glow).lathe([[outer, z], [inner, z]], 32, tint);
  ring(0.33, 0, 0.02, rgb(colour, 0.25));
  ring(0.4, 0.33, 0.02, rgb(colour));
  ring(0.43, 0.4, 0.02, rgb(WHITE));
  pen.turned(0.4).lathe([[0, 0.66], [0.11, 0.86], [0.075, 0.93], [0, 0.94]], 6, [rgb(colour), rgb(colour), rgb(WHITE), rgb(WHITE)]);
  pen.lit(glow).lathe([[0.02, 0.02], [0.004, 0.66]], 6, [rgb(WHITE, 0.2), rgb(WHITE, 0.8)]);
}

function chair(pen, radius) {
  const [frame, pad, seat] = [rgb(0x9aa7b2), rgb(0x38434e), rgb(0x24507c)];
  for (const side of [-1, 1]) {
    // Where the chair's sides will pass, if it goes straight on.
    const track = pen.lit(glow).at(side * radius, 0, 0.03);
    const [near, far] = [rgb(WHITE, 0.75), rgb(WHITE, 0)];
    track.face([[-0.012, 0.3, 0], [0.012, 0.3, 0], [0.012, 2.6, 0], [-0.012, 2.6, 0]], [near, near, far, far]);
    const arm = pen.at(side * 0.25, 0);
    arm.at(0, 0.03, 0.77).box(0.07, 0.56, 0.04, pad, 0.012);
    arm.at(0, 0.04, 0.755).box(0.04, 0.58, 0.02, frame);
    arm.at(0, 0.17, 0.1).box(0.025, 0.025, 0.66, frame);
    const wheel = pen.at(side * 0.29, -0.05, 0.26).turned((side * TAU) / 4).tipped(TAU / 4);
    wheel.lathe([[0, -0.02], [0.26, -0.02], [0.26, 0.02], [0, 0.02]], 16, pad);
  }
  pen.at(0, -0.03, 0.44).box(0.44, 0.46, 0.07, seat, 0.02);
  pen.at(0, 0.25, 0.08).box(0.36, 0.14, 0.02, pad);
}

export function buildGuides({ route, checkpoints, chair_radius: radius }) {
  if (!checkpoints.length) return { markers: [], eyeSetback: 0 };
  const colourOf = (at) => (at === checkpoints.length - 1 ? GOLD : BLUE);
  return {
    trail: drawn((pen) => trail(pen, route)),
    markers: checkpoints.map(([x, y], at) => drawn((pen) => marker(pen.at(x, y), colourOf(at)))),
    chair: drawn((pen) => chair(pen, radius)),
    eyeSetback: EYE_SETBACK,
  };
}
