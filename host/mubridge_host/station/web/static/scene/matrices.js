// 4 x 4 matrices, by columns as WebGL has them. x is right or east, y ahead or north, and z up.

export const NEAR = 0.05;
export const FAR = 300;

function times(a, b) {
  const result = new Array(16);
  for (let at = 0; at < 16; at++) {
    const row = at % 4;
    const column = at - row;
    result[at] = a[row] * b[column] + a[row + 4] * b[column + 1] + a[row + 8] * b[column + 2] + a[row + 12] * b[column + 3];
  }
  return result;
}

export const product = (...matrices) => matrices.reduce(times);
export const shift = (x, y, z) => [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, x, y, z, 1];
export const stretch = (x, y, z) => [x, 0, 0, 0, 0, y, 0, 0, 0, 0, z, 0, 0, 0, 0, 1];

/** Clockwise, seen from above. */
export function turn(heading) {
  const [sin, cos] = [Math.sin(heading), Math.cos(heading)];
  return [cos, -sin, 0, 0, sin, cos, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1];
}

/** Leans the upright forwards. */
export function tip(angle) {
  const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
  return [1, 0, 0, 0, 0, cos, -sin, 0, 0, sin, cos, 0, 0, 0, 0, 1];
}

export const apply = (m, [x, y, z]) => [
  m[0] * x + m[4] * y + m[8] * z + m[12],
  m[1] * x + m[5] * y + m[9] * z + m[13],
  m[2] * x + m[6] * y + m[10] * z + m[14],
];

// A lens takes metres from the seated eye to clip space. WebGL's own eye looks along -z, with y up.
const TO_EYE_AXES = tip(Math.PI / 2);

export const headsetLens = (view) => product(view.projectionMatrix, view.transform.inverse.matrix, TO_EYE_AXES);

/** The picture is shifted to show more ground. Tilting it instead would make the walls lean. */
export function screenLens(aspect) {
  const halfHeight = Math.min(Math.max(0.9 / aspect, 0.6), 1, 1.25 / aspect); // tangents
  // Further in a wide picture, which would otherwise lose the armrests.
  const lowered = Math.min(Math.max(0.78 - halfHeight, 0.15) / halfHeight, 0.5);
  const [gain, offset] = [(FAR + NEAR) / (NEAR - FAR), (2 * FAR * NEAR) / (NEAR - FAR)];
  const projection = [1 / (halfHeight * aspect), 0, 0, 0, 0, 1 / halfHeight, 0, 0, 0, -lowered, gain, -1, 0, 0, offset, 0];
  return product(projection, TO_EYE_AXES);
}

/** Whether any of a sphere lies between the four sides of the picture. */
export function inSight(m, [x, y, z], radius) {
  for (const row of [0, 1]) {
    for (const side of [-1, 1]) {
      const [a, b, c, d] = [0, 4, 8, 12].map((column) => m[column + 3] + side * m[column + row]);
      if (a * x + b * y + c * z + d < -radius * Math.hypot(a, b, c)) return false;
    }
  }
  return true;
}
