// One immersive WebXR session. The head looks about and never steers; every button stops.

import { useFramesOf } from "../frames.js";
import { FAR, NEAR, headsetLens } from "./matrices.js";

export class Headset {
  /** Not while the browser asks for permission: the flat screen is still being watched then. */
  immersed = false;
  #gl;
  #session = null;
  #left = false;
  #held = new WeakMap();

  constructor(gl) {
    this.#gl = gl;
  }

  async enter({ onFrame, onStop, onLeave }) {
    const gl = this.#gl;
    // First, while the click still counts as the person's own.
    const session = (this.#session = await navigator.xr.requestSession("immersive-vr"));
    let space;
    try {
      await gl.makeXRCompatible();
      // Moving to the headset's graphics chip loses the context for a moment.
      if (gl.isContextLost()) await restored(gl.canvas, session);
      // Its origin is where the head is now, so every rider gets the same seated eye height.
      space = await session.requestReferenceSpace("local");
      if (this.#left) throw new DOMException("The headset was left while it started.", "AbortError");
      session.updateRenderState({ baseLayer: new XRWebGLLayer(session, gl), depthNear: NEAR, depthFar: FAR });
    } catch (error) {
      this.leave();
      throw error;
    }

    this.immersed = true;
    const blinded = () => {
      onStop();
      this.leave(); // its layer does not survive
    };
    gl.canvas.addEventListener("webglcontextlost", blinded);
    for (const press of ["selectstart", "squeezestart"]) session.addEventListener(press, () => onStop());
    session.addEventListener("visibilitychange", () => session.visibilityState !== "visible" && onStop());
    useFramesOf(session);
    session.addEventListener("end", () => {
      gl.canvas.removeEventListener("webglcontextlost", blinded);
      onLeave();
    });

    let tracked = false;
    const draw = (_, frame) => {
      session.requestAnimationFrame(draw);
      if (this.#newlyPressed()) onStop();
      const layer = session.renderState.baseLayer;
      const views = frame.getViewerPose(space)?.views;
      if (tracked && !views) onStop(); // nothing can be shown
      tracked = Boolean(views);
      if (views) onFrame(layer.framebuffer, views.map((view) => ({ viewport: layer.getViewport(view), lens: headsetLens(view) })));
    };
    session.requestAnimationFrame(draw);
  }

  leave() {
    this.#left = true;
    this.#session?.end().catch(() => {}); // it has ended already
  }

  /** Only the trigger and the grip have events. A button that is stuck down must not mask the rest. */
  #newlyPressed() {
    let pressed = false;
    for (const source of this.#session.inputSources) {
      const now = Array.from(source.gamepad?.buttons ?? [], (button) => button?.pressed);
      pressed ||= now.some((down, at) => down && !this.#held.get(source)?.[at]);
      this.#held.set(source, now);
    }
    return pressed;
  }
}

function restored(canvas, session) {
  return new Promise((resolve, reject) => {
    canvas.addEventListener("webglcontextrestored", resolve, { once: true });
    session.addEventListener("end", () => reject(new Error("The headset's graphics did not start.")));
  });
}
