// The cue, as a picture for the headset, where the page's own words cannot be seen.

const [WIDTH, HEIGHT] = [1024, 512];
const STOP_LINE = "Any button stops";
const TONES = { plain: "#14202b", go: "#11632f", alarm: "#b3121b" };
// Strokes in a box from -50 to 50.
export const SYMBOLS = {
  forward: "M0 40V-38M-30-8 0-38 30-8",
  reverse: "M0-40V38M-30 8 0 38 30 8",
  left: "M30 40V14Q30-12 4-12H-38M-14-36-38-12-14 12",
  right: "M-30 40V14Q-30-12-4-12H38M14-36 38-12 14 12",
  call: "M-36 22H36Q24 12 24-10A24 24 0 0 0-24-10Q-24 12-36 22M-6 39H6",
  park: "M-20 40V-38H4A22 22 0 0 1 4 6H-20",
  unlock: "M-30-2H30V40H-30ZM-17-2V-22A17 17 0 0 1 16-28",
  stop: "M-16-40H16L40-16V16L16 40H-16L-40 16V-16ZM-16 0H16",
  stand: "M-16-32V32M16-32V32",
  confirm: "M-34 4-10 28 36-26",
  "carry on": "M-18-34 32 0-18 34Z",
  talk: "M-38-32H38V16H-4L-24 38V16H-38Z",
  cross: "M-34 0H34M0-34V34",
};

export class Panel {
  #canvas = Object.assign(document.createElement("canvas"), { width: WIDTH, height: HEIGHT });
  #cue = {};
  #picture = null;

  write({ words, detail, symbol, tone }) {
    const cue = { words, detail, symbol, tone };
    if (JSON.stringify(cue) !== JSON.stringify(this.#cue)) [this.#cue, this.#picture] = [cue, null];
  }

  /** A new object whenever the cue has changed. */
  get picture() {
    return (this.#picture ??= this.#paint(this.#cue));
  }

  #paint({ words, detail, symbol, tone }) {
    const brush = this.#canvas.getContext("2d", { willReadFrequently: true });
    const stroke = SYMBOLS[symbol];
    Object.assign(brush, { lineJoin: "round", lineCap: "round", textAlign: "center", textBaseline: "middle" });
    brush.clearRect(0, 0, WIDTH, HEIGHT);
    brush.fillStyle = brush.strokeStyle = TONES[tone] ?? TONES.plain;
    brush.lineWidth = 64;
    brush.strokeRect(36, 36, WIDTH - 72, HEIGHT - 72);
    brush.fillRect(36, 36, WIDTH - 72, HEIGHT - 72);
    brush.fillStyle = brush.strokeStyle = "#fff";
    const worded = Boolean(words || detail);
    if (stroke) {
      brush.setTransform(2.2, 0, 0, 2.2, worded ? 150 : WIDTH / 2, 220);
      brush.lineWidth = 13;
      brush.stroke(new Path2D(stroke));
      brush.resetTransform();
    }
    const left = stroke ? 280 : 40;
    const column = { x: left, width: WIDTH - 40 - left };
    fit(brush, words, { ...column, y: 30, height: detail ? 210 : 380 }, 700, 110);
    fit(brush, detail, { ...column, y: 240, height: 180 }, 400, 54);
    brush.fillStyle = "#ffe28a";
    fit(brush, STOP_LINE, { x: 0, width: WIDTH, y: 430, height: 64 }, 600, 46);
    return { canvas: this.#canvas };
  }
}

/** Wraps the text, and shrinks it until it fits the box. */
function fit(brush, text, box, weight, size) {
  if (!text) return;
  brush.font = `${weight} ${size}px system-ui, sans-serif`;
  const fits = (line) => brush.measureText(line).width <= box.width;
  const lines = [];
  for (const word of text.split(" ")) {
    if (lines.length && fits(`${lines.at(-1)} ${word}`)) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  const leading = 1.15 * size;
  if (lines.length * leading > box.height || !lines.every(fits)) return fit(brush, text, box, weight, size * 0.9);
  lines.forEach((line, at) => brush.fillText(line, box.x + box.width / 2, box.y + box.height / 2 + leading * (at - (lines.length - 1) / 2)));
}
