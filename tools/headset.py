"""An emulated standalone headset for a Playwright page: Meta's IWER, as a Quest 3.

While it is immersed the page shows both eyes side by side and, as on a real one, the window's own
animation frames are held back. So wait with `expect` or `wait_frames`, not `wait_for_function`.
"""

import math

from playwright.sync_api import Page

from install_programs import IWER

FRAME_MS = 100  # both eyes are drawn in software, beside a real-time loop

_INSTALL = """
window.headset = new IWER.XRDevice(IWER.metaQuest3, { stereoEnabled: true });
headset.installRuntime({ forceInstall: true });

const windowFrame = requestAnimationFrame.bind(window);
window.requestAnimationFrame = (callback) => windowFrame((frameMs) => {
  const session = headset.activeSession;
  if (session) session.addEventListener("end", () => windowFrame(callback));
  else callback(frameMs);
});
"""
_WAIT_FRAMES = """async (frames) => {
  const session = headset.activeSession;
  let ended = !session, wake;
  session?.addEventListener("end", () => { ended = true; wake(); });
  while (frames-- && !ended) await new Promise((go) => session.requestAnimationFrame(wake = go));
}"""


def put_on_headset(page: Page) -> None:
    """Before the page is opened. It then offers immersive-vr, and `headset` is IWER's device."""
    # IWER paces itself by the window's frames, so it is given a clock of its own.
    source = IWER.read_text().replace("globalThis.requestAnimationFrame", "headsetFrame")
    source = source.replace("globalThis.cancelAnimationFrame", "clearTimeout")
    clock = f"const headsetFrame = (callback) => setTimeout(callback, {FRAME_MS});"
    page.add_init_script(f"{{ {clock}\n{source}\n{_INSTALL} }}")


def is_immersed(page: Page) -> bool:
    return page.evaluate("Boolean(headset.activeSession)")


def wait_frames(page: Page, frames: int = 2) -> None:
    """Or until the session ends."""
    page.evaluate(_WAIT_FRAMES, frames)


def press_button(page: Page, button: str, hand: str = "right") -> None:
    """And release it: trigger, squeeze, thumbstick, a-button, b-button, x-button or y-button."""
    for value in (1, 0):
        update = "([hand, ...press]) => headset.controllers[hand].updateButtonValue(...press)"
        page.evaluate(update, [hand, button, value])
        wait_frames(page)


def press_trigger(page: Page) -> None:
    press_button(page, "trigger")


def turn_head(page: Page, radians: float) -> None:
    """To the right of straight ahead."""
    about_upright = [0, math.sin(-radians / 2), 0, math.cos(radians / 2)]
    page.evaluate("(turn) => { headset.quaternion.set(...turn); }", about_upright)
    wait_frames(page)


def set_visibility(page: Page, state: str) -> None:
    """It is hidden when taken off, visible-blurred under the system's menu, or else visible."""
    page.evaluate("(state) => headset.updateVisibilityState(state)", state)
    wait_frames(page)


def quit_from_menu(page: Page) -> None:
    page.evaluate("headset.activeSession.end()")
