// Sorts a world's models into squares, so that only those in sight are drawn.

import { Mesh, Pen } from "./mesh.js";
import { inTurns } from "./turns.js";

const SIDE = 4;

export class Patches {
  #meshes = new Map();

  /** `range` is how far off these models can be seen. */
  constructor(light, range) {
    Object.assign(this, { light, range });
  }

  #penAt({ x, y, heading = 0 }) {
    const square = `${Math.floor(x / SIDE)} ${Math.floor(y / SIDE)}`;
    if (!this.#meshes.has(square)) this.#meshes.set(square, new Mesh());
    return new Pen(this.#meshes.get(square), this.light).at(x, y).turned(heading);
  }

  add(things, model) {
    return inTurns(things, (thing) => model(this.#penAt(thing), thing));
  }

  get all() {
    return [...this.#meshes.values()].map((mesh) => ({ mesh, range: this.range, ...mesh.bounds }));
  }
}
