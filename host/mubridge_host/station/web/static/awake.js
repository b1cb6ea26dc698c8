// Keeps the tablet's screen on. The Wake Lock API needs HTTPS, which a kit's own network lacks, but
// browsers also stay awake for a playing video that has sound. This one is blank and silent.

let wanted = false;
let lock, video, audio;

function makeVideo() {
  const canvas = Object.assign(document.createElement("canvas"), { width: 2, height: 2 });
  const paint = () => canvas.getContext("2d").fillRect(0, 0, 2, 2);
  const stream = canvas.captureStream();
  paint();
  setInterval(paint, 1000);
  audio = new AudioContext();
  stream.addTrack(audio.createMediaStreamDestination().stream.getAudioTracks()[0]);
  const made = Object.assign(document.createElement("video"), { id: "awake", playsInline: true, srcObject: stream });
  made.setAttribute("aria-hidden", "true");
  document.body.append(made);
  return made;
}

export async function keepAwake(on) {
  wanted = on;
  if (!on) {
    video?.pause();
    lock?.release();
    return;
  }
  try {
    if (navigator.wakeLock) {
      if (!lock || lock.released) lock = await navigator.wakeLock.request("screen");
      return;
    }
  } catch {
    // Refused, as on a low battery. The video may still do.
  }
  video ??= makeVideo();
  audio.resume();
  video.play().catch(() => {}); // without a touch; the next one tries again
}

document.addEventListener("visibilitychange", () => wanted && !document.hidden && keepAwake(true));
