// Draws a world with WebGL 2. Light and shadow are baked, so a pixel costs almost nothing.

import { apply, inSight, product, shift, stretch, tip, turn } from "./matrices.js";
import { Mesh, Pen, glow, rgb } from "./mesh.js";

const EYE_HEIGHT = 1.15;
const EMPTY = rgb(0x2b3a44);
const PANEL_PLACE = product(shift(-0.45, 1.3, 0.06), tip(-Math.PI / 2), stretch(0.9, 0.45, 1));
const SQUARE = new Mesh();
new Pen(SQUARE, glow).face([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], rgb(0xffffff));

const HEADER = `#version 300 es
precision highp float;
uniform vec4 haze; // its colour, and the distance at which it hides everything
vec3 hazed(vec3 colour, float metres) {
  float far = min(metres / haze.a, 1.0);
  return mix(colour, haze.rgb, far * (0.35 + 0.65 * far));
}`;
const COLOURED = [
  `layout(location = 0) in vec3 point;
  layout(location = 1) in vec4 colour;
  uniform mat4 matrix;
  uniform vec3 range; // the eye's x and y, and how far off this mesh is drawn
  out vec4 tint;
  void main() {
    float metres = distance(point.xy, range.xy);
    // Towards its range it sinks out of sight, so that nothing pops into view.
    float sunk = smoothstep(0.7 * range.z, range.z, metres);
    gl_Position = matrix * vec4(point.xy, mix(point.z, -0.1, sunk), 1.0);
    tint = vec4(hazed(colour.rgb, metres), colour.a);
  }`,
  `in vec4 tint;
  out vec4 pixel;
  void main() { pixel = tint; }`,
];
const PICTURED = [
  `layout(location = 0) in vec2 corner;
  uniform mat4 matrix;
  uniform vec4 crop; // the part of the picture that is shown, then the square's side in metres
  out vec4 place;
  void main() {
    gl_Position = matrix * vec4(corner, 0.0, 1.0);
    place = vec4(crop.xy + corner * crop.z, (corner - 0.5) * crop.w);
  }`,
  `uniform sampler2D picture;
  in vec4 place;
  out vec4 pixel;
  void main() {
    vec4 texel = texture(picture, place.xy);
    pixel = vec4(hazed(texel.rgb, length(place.zw)), texel.a);
  }`,
];
const BOUNDLESS = 1e6;
const CLEAR_AIR = [0, 0, 0, BOUNDLESS];

let found;
/** "hardware", "software" or "none". */
export function graphics() {
  if (found) return found;
  const gl = document.createElement("canvas").getContext("webgl2");
  if (!gl) return "none";
  const name = gl.getParameter(gl.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL ?? gl.RENDERER);
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  return (found = /swiftshader|llvmpipe|software|basic render/i.test(name) ? "software" : "hardware");
}

export class Painter {
  #programs = new Map();
  #meshes = new Map();
  #pictures = new Map();

  constructor(canvas, onRestored) {
    this.gl = canvas.getContext("webgl2", { alpha: false, antialias: graphics() === "hardware" });
    if (!this.gl) throw new Error("This browser cannot draw in 3D. It needs WebGL 2.");
    canvas.addEventListener("webglcontextlost", (event) => {
      event.preventDefault(); // or it is never restored
      for (const uploaded of [this.#programs, this.#meshes, this.#pictures]) uploaded.clear();
    });
    canvas.addEventListener("webglcontextrestored", onRestored);
  }

  get lost() {
    return this.gl.isContextLost();
  }

  release() {
    for (const uploaded of [this.#meshes, this.#pictures]) {
      for (const { free } of uploaded.values()) free();
      uploaded.clear();
    }
  }

  /** Each eye has a viewport and a lens. The panel is for a headset. */
  paint(framebuffer, eyes, { world, pose, checkpoint, panel }) {
    const gl = this.gl;
    if (this.lost) return;
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    gl.clearColor(...(world && pose ? world.haze : EMPTY).slice(0, 3), 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.enable(gl.CULL_FACE);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ZERO, gl.ONE);
    for (const { viewport, lens } of eyes) {
      gl.viewport(viewport.x, viewport.y, viewport.width, viewport.height);
      if (world && pose) this.#paintWorld(lens, world, pose, checkpoint);
      if (!panel) continue;
      gl.disable(gl.DEPTH_TEST); // no wall may hide the words
      gl.enable(gl.BLEND);
      this.#drawPicture(panel.picture, product(lens, PANEL_PLACE), [0, 0, 1, 0], CLEAR_AIR);
    }
  }

  #paintWorld(lens, world, [chairX, chairY, heading], checkpoint) {
    const gl = this.gl;
    const { period, haze, ground } = world;
    const wrapped = (value) => (period ? value - period * Math.floor(value / period) : value);
    const [x, y] = apply(product(shift(chairX, chairY, 0), turn(heading)), [0, -world.eyeSetback, 0]).map(wrapped);
    const around = product(lens, turn(-heading), shift(0, 0, -EYE_HEIGHT));
    const draw = (mesh, eyeX, eyeY, range = BOUNDLESS) =>
      this.#drawMesh(mesh, product(around, shift(-eyeX, -eyeY, 0)), [eyeX, eyeY, range], haze);

    // Near things first, so that what they hide is never coloured.
    gl.enable(gl.DEPTH_TEST);
    gl.disable(gl.BLEND);
    for (const { mesh, eye, range } of patchesInSight(world, around, x, y)) draw(mesh, ...eye, range);
    const side = 2 * haze[3];
    const crop = [(x - side / 2 - ground.west) / ground.side, (y - side / 2 - ground.south) / ground.side, side / ground.side, side];
    this.#drawPicture(ground, product(around, stretch(side, side, 1), shift(-0.5, -0.5, 0)), crop, haze);
    if (world.sky) this.#drawMesh(world.sky, around);

    gl.enable(gl.BLEND);
    for (const guide of [world.trail, world.markers[checkpoint]]) if (guide) draw(guide, x, y);
    if (world.chair) this.#drawMesh(world.chair, product(lens, shift(0, world.eyeSetback, -EYE_HEIGHT)));
  }

  #drawMesh(mesh, matrix, range = [0, 0, BOUNDLESS], haze = CLEAR_AIR) {
    this.gl.uniform3fv(this.#use(COLOURED, matrix, haze).range, range);
    this.#drawTriangles(mesh);
  }

  #drawPicture(picture, matrix, crop, haze) {
    this.gl.uniform4fv(this.#use(PICTURED, matrix, haze).crop, crop);
    this.#bindPicture(picture);
    this.#drawTriangles(SQUARE);
  }

  #use(sources, matrix, haze) {
    const gl = this.gl;
    if (!this.#programs.has(sources)) this.#programs.set(sources, link(gl, sources));
    const { program, uniforms } = this.#programs.get(sources);
    gl.useProgram(program);
    gl.uniformMatrix4fv(uniforms.matrix, false, matrix);
    gl.uniform4fv(uniforms.haze, haze);
    return uniforms;
  }

  #drawTriangles(mesh) {
    const gl = this.gl;
    if (!this.#meshes.has(mesh)) this.#meshes.set(mesh, uploadMesh(gl, mesh));
    gl.bindVertexArray(this.#meshes.get(mesh).array);
    gl.drawArrays(gl.TRIANGLES, 0, mesh.values.length / 7);
  }

  #bindPicture(picture) {
    const gl = this.gl;
    const kept = this.#pictures.get(picture.canvas);
    if (kept?.picture === picture) return gl.bindTexture(gl.TEXTURE_2D, kept.texture);
    kept?.free();
    this.#pictures.set(picture.canvas, uploadPicture(gl, picture));
  }
}

/** Nearest first. Each has the eye's place in its own copy of a repeating world. */
function patchesInSight({ patches, period }, around, x, y) {
  const copies = period ? [-2, -1, 0, 1, 2].map((copy) => copy * period) : [0];
  const seen = [];
  for (const { mesh, range, centre, radius, spread } of patches) {
    for (const east of copies) {
      for (const north of copies) {
        const [dx, dy] = [centre[0] + east - x, centre[1] + north - y];
        const metres = Math.hypot(dx, dy);
        if (metres - spread > range || !inSight(around, [dx, dy, centre[2]], radius)) continue;
        seen.push({ mesh, range, metres, eye: [x - east, y - north] });
      }
    }
  }
  return seen.sort((a, b) => a.metres - b.metres);
}

function link(gl, sources) {
  const program = gl.createProgram();
  [gl.VERTEX_SHADER, gl.FRAGMENT_SHADER].forEach((type, at) => {
    const shader = gl.createShader(type);
    gl.shaderSource(shader, `${HEADER}\n${sources[at]}`);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  });
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS) && !gl.isContextLost()) throw new Error(gl.getProgramInfoLog(program));
  const names = ["matrix", "haze", "range", "crop"];
  return { program, uniforms: Object.fromEntries(names.map((name) => [name, gl.getUniformLocation(program, name)])) };
}

function uploadMesh(gl, mesh) {
  const [array, buffer] = [gl.createVertexArray(), gl.createBuffer()];
  gl.bindVertexArray(array);
  gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
  gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(mesh.values), gl.STATIC_DRAW);
  gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 28, 0);
  gl.vertexAttribPointer(1, 4, gl.FLOAT, false, 28, 12);
  gl.enableVertexAttribArray(0);
  gl.enableVertexAttribArray(1);
  const free = () => {
    gl.deleteVertexArray(array);
    gl.deleteBuffer(buffer);
  };
  return { array, free };
}

function uploadPicture(gl, picture) {
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.pixelStorei(gl.UNPACK_FLIP_Y_WEBGL, true);
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, picture.canvas);
  gl.generateMipmap(gl.TEXTURE_2D);
  for (const axis of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) {
    gl.texParameteri(gl.TEXTURE_2D, axis, picture.repeats ? gl.REPEAT : gl.CLAMP_TO_EDGE);
  }
  const hardware = graphics() === "hardware";
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, hardware ? gl.LINEAR_MIPMAP_LINEAR : gl.LINEAR_MIPMAP_NEAREST);
  const slanted = hardware && gl.getExtension("EXT_texture_filter_anisotropic");
  if (slanted) gl.texParameterf(gl.TEXTURE_2D, slanted.TEXTURE_MAX_ANISOTROPY_EXT, 4);
  return { picture, texture, free: () => gl.deleteTexture(texture) };
}
