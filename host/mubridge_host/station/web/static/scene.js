// The first-person view of a training world, on a flat screen or in a headset.

import { nextFrame } from "./frames.js";
import { buildForest } from "./scene/forest.js";
import { Glide } from "./scene/glide.js";
import { buildGuides } from "./scene/guides.js";
import { Headset } from "./scene/headset.js";
import { screenLens } from "./scene/matrices.js";
import { Pace } from "./scene/pace.js";
import { Painter, graphics } from "./scene/painter.js";
import { Panel } from "./scene/panel.js";
import { buildRooms } from "./scene/rooms.js";

const BUILDERS = { forest: buildForest, indoors: buildRooms };

export class Scene {
  #canvas;
  #painter;
  #pace = new Pace();
  #panel = new Panel();
  #glide = new Glide();
  #name = null;
  #loading = null;
  #world = null;
  #checkpoint = null;
  #headset = null;
  #asked = false;

  static get supported() {
    return graphics() !== "none";
  }

  static async headsetAvailable() {
    const offered = await navigator.xr?.isSessionSupported("immersive-vr").catch(() => false);
    return Boolean(offered) && Scene.supported;
  }

  /** The page's CSS must size the canvas, since the number of its pixels changes. */
  constructor(canvas) {
    this.#canvas = canvas;
    this.#painter = new Painter(canvas, () => this.#redraw());
    new ResizeObserver(() => this.#redraw()).observe(canvas);
  }

  /** Whether a world is loaded, and the browser has not taken the graphics away. */
  get ready() {
    return Boolean(this.#world) && !this.#painter.lost;
  }

  /** It may be called for every view: a world that is already loading is not fetched again. */
  load(name) {
    if (name !== this.#name) {
      this.clear();
      this.#name = name;
      this.#loading = this.#build(name).catch((error) => {
        if (name === this.#name) this.#name = null;
        throw error;
      });
    }
    return this.#loading;
  }

  async #build(name) {
    const response = await fetch(`/worlds/${name}.json`);
    if (!response.ok) throw new Error(`The world "${name}" could not be loaded.`);
    const scenery = await response.json();
    const world = { ...(await BUILDERS[scenery.setting](scenery)), ...buildGuides(scenery) };
    if (name !== this.#name) return;
    this.#world = world;
    this.#redraw();
  }

  clear() {
    this.#name = this.#world = this.#checkpoint = null;
    this.#glide = new Glide();
    this.#panel.write({});
    this.#painter.release();
    this.#redraw();
  }

  /** Without a pose, the chair stays where it is. */
  show({ pose, checkpoint = null, ...cue }) {
    this.#panel.write(cue);
    const moved = pose && this.#glide.aim(pose, performance.now());
    if (moved || checkpoint !== this.#checkpoint) this.#redraw();
    this.#checkpoint = checkpoint;
  }

  /** Call it from a click. It rejects if the browser or the person refuses. */
  async enterHeadset({ onStop, onLeave }) {
    if (this.#headset) return;
    const headset = (this.#headset = new Headset(this.#painter.gl));
    const backToScreen = () => {
      this.#headset = null;
      this.#redraw();
    };
    try {
      await headset.enter({
        onFrame: (framebuffer, eyes) => this.#paint(performance.now(), framebuffer, eyes, this.#panel),
        onStop,
        onLeave: () => {
          backToScreen();
          onLeave();
        },
      });
    } catch (error) {
      backToScreen();
      throw error;
    }
  }

  leaveHeadset() {
    this.#headset?.leave();
  }

  #paint(nowMs, framebuffer, eyes, panel) {
    const sight = { world: this.#world, pose: this.#glide.at(nowMs), checkpoint: this.#checkpoint, panel };
    this.#painter.paint(framebuffer, eyes, sight);
  }

  #redraw() {
    if (!this.#asked) nextFrame(() => this.#drawOnScreen(performance.now()));
    this.#asked = true;
  }

  #drawOnScreen(nowMs) {
    this.#asked = false;
    const canvas = this.#canvas;
    if (this.#headset?.immersed || !canvas.clientWidth || !canvas.clientHeight) return;
    if (!this.#pace.due(nowMs)) return this.#redraw();
    const moving = this.#glide.moving(nowMs);
    const [width, height] = this.#pace.sizeFor(canvas.clientWidth, canvas.clientHeight, nowMs, moving);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const lens = screenLens(canvas.clientWidth / canvas.clientHeight);
    this.#paint(nowMs, null, [{ viewport: { x: 0, y: 0, width, height }, lens }]);
    if (moving) this.#redraw();
  }
}
