// The live line to the station. Each view that has been drawn is answered, and therapy goes on only
// while those answers come. A hidden or frozen page draws nothing, and so stops it.

import { nextFrame } from "./frames.js";

const SILENCE_MS = 1500;
const RETRY_MS = 1000;
const screen = Array.from(crypto.getRandomValues(new Uint32Array(3)), (n) => n.toString(36)).join("");
const listeners = [];
let socket, waiting, silence;
let shown = { prompt: null, at: 0 };
let drawn = {};

export const onView = (listener) => listeners.push(listener);
export const drawnView = () => drawn;
const seconds = () => performance.now() / 1000;

function send(text) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(text);
}

export function connect() {
  const scheme = location.protocol === "https:" ? "wss" : "ws";
  const opened = (socket = new WebSocket(`${scheme}://${location.host}/socket/${screen}`));
  opened.onmessage = (event) => {
    if (!waiting) nextFrame(draw);
    waiting = { ...JSON.parse(event.data), received: seconds() };
    clearTimeout(silence);
    silence = setTimeout(goOffline, SILENCE_MS);
  };
  opened.onclose = () => {
    if (socket !== opened) return;
    goOffline();
    setTimeout(connect, RETRY_MS);
  };
}

function goOffline() {
  for (const listener of listeners) listener({ offline: true });
}

function draw() {
  const view = (drawn = waiting);
  waiting = null;
  for (const listener of listeners) listener(view);
  // This frame reaches the glass at about the start of the next.
  nextFrame((frameMs) => {
    const number = view.prompt?.number ?? -1;
    const prompt = `${view.run} ${number}`;
    if (prompt !== shown.prompt) shown = { prompt, at: frameMs / 1000 };
    const times = { shown: shown.at, echo: view.sent, received: view.received, sent: seconds() };
    // Only a page that shows the session may vouch for it.
    const run = document.body.dataset.showing;
    send(JSON.stringify({ run, stamp: view.stamp ?? 0, prompt: number, ...times }));
  });
}

export async function post(address, body) {
  try {
    const headers = { "X-Screen": screen, "X-Stops": drawn.stops ?? "" }; // a stop may overtake a start
    const response = await fetch(address, { method: "POST", body, headers });
    const isJson = response.headers.get("Content-Type")?.includes("json");
    return isJson ? await response.json() : { error: await response.text() };
  } catch {
    return { error: "The kit does not answer. Check that it is on, and that this screen is on its network." };
  }
}

export function stop() {
  send("stop");
  post("/stop"); // in case the socket is down
}

addEventListener("pagehide", () => {
  const leaving = socket;
  socket = null;
  leaving?.close();
});
addEventListener("pageshow", (event) => event.persisted && location.reload());
