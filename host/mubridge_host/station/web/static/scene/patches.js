// Sorts a world's models into squares, so that only those in sight are drawn.

import { Mesh, Pen } from "./mesh.js";

const SIDE = 4;
const BREATH_MS = 30;

export class Patches {
  #meshes = new Map();

  /** `range` is how far off these models can be seen. */
  constructor(light, range) {
    Object.assign(this, { light, range });
  }

  penAt({ x, y, heading = 0 }) {
    const square = `${Math.floor(x / SIDE)} ${Math.floor(y / SIDE)}`;
    if (!this.#meshes.has(square)) this.#meshes.set(square, new Mesh());
    return new Pen(this.#meshes.get(square), this.light).at(x, y).turned(heading);
  }

  /** It pauses now and then, so that a slow tablet goes on answering the station. */
  async add(things, model) {
    let restedMs = performance.now();
    for (const thing of things) {
      model(this.penAt(thing), thing);
      if (performance.now() - restedMs < BREATH_MS) continue;
      await new Promise((resume) => setTimeout(resume));
      restedMs = performance.now();
    }
  }

  get all() {
    return [...this.#meshes.values()].map((mesh) => ({ mesh, range: this.range, ...mesh.bounds }));
  }
}
