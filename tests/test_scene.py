"""The 3D scene in real Chromium, on a flat screen and in an emulated headset."""

import asyncio
import io
import math
import threading
from pathlib import Path

import numpy as np
import pytest
from aiohttp import web
from PIL import Image
from playwright.sync_api import Error

import headset
from install_programs import IWER
from kit import require
from mubridge_host.station.web import gate, scenery
from mubridge_host.station.worlds import NAMES, world
from mubridge_host.station.worlds.geometry import Footprints, Thing

# Too few pixels for the scene to thin them, however long the test is paused.
SMALL = {"width": 400, "height": 240}
PAGE = '<!doctype html><link rel="icon" href="/static/icon.svg"><canvas></canvas>'
SET_UP = """async () => {
  const canvas = document.querySelector("canvas");
  Object.assign(canvas.style, { position: "fixed", inset: 0, width: "100vw", height: "100vh" });
  Object.assign(window, await import("/static/scene.js"), await import("/static/frames.js"));
  Object.assign(window, { scene: new Scene(canvas), paints: 0, stops: 0, leaves: 0, written: [] });
  const gl = canvas.getContext("webgl2"), clear = gl.clear.bind(gl);
  gl.clear = (buffers) => (paints++, clear(buffers));
  const brush = CanvasRenderingContext2D.prototype, fillText = brush.fillText;
  brush.fillText = function (...text) { written.push(text[0]); fillText.apply(this, text); };
  const loser = gl.getExtension("WEBGL_lose_context");
  const next = (event) => new Promise((done) => canvas.addEventListener(event, () => done()));
  window.loseContext = () => (loser.loseContext(), next("webglcontextlost"));
  window.restoreContext = () => (loser.restoreContext(), next("webglcontextrestored"));
}"""
# Longer than a glide, and then until the scene has let a frame go by.
SETTLE = """async () => {
  for (let before; before !== paints; ) {
    before = paints;
    await new Promise((done) => setTimeout(done, 160));
    await new Promise(nextFrame);
    await new Promise(nextFrame);
  }
}"""
ENTER = "scene.enterHeadset({ onStop: () => stops++, onLeave: () => leaves++ })"
GREEN, RED = (0x11, 0x63, 0x2F), (0xB3, 0x12, 0x1B)


@pytest.fixture(scope="module")
def origin():
    async def index(_):
        return web.Response(text=PAGE, content_type="text/html")

    app = web.Application()
    app.add_routes([web.get("/", index), *scenery.routes])
    app.router.add_static("/static", Path(scenery.__file__).parent / "static")
    app.on_response_prepare.append(gate.add_headers)
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app)
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    def run(work):
        asyncio.run_coroutine_threadsafe(work, loop).result()

    run(runner.setup())
    run(web.TCPSite(runner, "127.0.0.1", 0).start())
    yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    run(runner.cleanup())
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def blank(browser):
    """Fails the test on any script error, breach of the page's policy, or misuse of WebGL."""
    with browser.new_context(viewport=SMALL) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(300_000)

        def hear(message):
            if (message.type == "error" and "404" not in message.text) or "INVALID" in message.text:
                faults.append(message.text)

        page.on("console", hear)
        page.on("pageerror", faults.append)
        yield page
        assert not faults


@pytest.fixture
def page(blank, origin):
    blank.goto(origin)
    blank.evaluate(SET_UP)
    return blank


@pytest.fixture
def worn(blank, origin):
    require(IWER.exists(), "IWER, from tools/install_programs.py")
    headset.put_on_headset(blank)
    blank.goto(origin)
    blank.evaluate(SET_UP)
    return blank


def load(page, name):
    page.evaluate("(name) => scene.load(name)", name)


def pixels(page):
    return np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"), int)


def see(page, *pose, **view):
    page.evaluate("(view) => scene.show(view)", {"pose": pose, **view})
    page.evaluate(SETTLE)
    return pixels(page)


def see_in_headset(page, *pose, **view):
    """The left eye's picture and the right's."""
    page.evaluate("(view) => scene.show(view)", {"pose": pose, **view})
    headset.wait_frames(page, 4)
    return np.hsplit(pixels(page), 2)


def changed(before, after):
    return np.abs(before - after).max(axis=-1) > 12


def across(mask):
    """Where its middle is, from -1 at the left to 1 at the right."""
    assert mask.sum() > 10
    return 2 * np.nonzero(mask)[1].mean() / mask.shape[1] - 1


@pytest.mark.parametrize("name", NAMES)
def test_a_world_moves_with_the_pose_and_is_otherwise_still(page, name):
    load(page, name)
    start = see(page, 0, 0, 0, checkpoint=0)
    assert len(np.unique(start.reshape(-1, 3), axis=0)) > 1000
    paints = page.evaluate("paints")
    assert (see(page, 0, 0, 0, checkpoint=0, words="Only for a headset") == start).all()
    assert page.evaluate("paints") == paints
    assert changed(start, see(page, 0, 1, 0, checkpoint=0)).mean() > 0.3
    assert (see(page, 0, 0, 0, checkpoint=0) == start).all()


def test_left_is_left(page):
    def marker(*pose):
        return across(changed(see(page, *pose), see(page, *pose, checkpoint=0)))

    load(page, "forest")
    assert marker(0, 1, 0) == pytest.approx(0, abs=0.02)
    assert marker(0, 1, 0.5) < -0.3, "turned to the right"
    assert marker(-0.7, 1, 0) > 0.15, "moved to the west"


def test_the_grid_wraps_without_a_jump(page):
    load(page, "grid")
    period, hair = world("grid").period, 1e-4
    for heading in (0.5, 3.8):
        inside = see(page, hair, hair, heading)
        assert changed(inside, see(page, -hair, -hair, heading)).mean() < 0.005
    assert changed(inside, see(page, 40 * period, -40 * period, 3.8 - 50 * math.tau)).mean() < 0.005
    assert changed(inside, see(page, 4, 0, 3.8)).mean() > 0.3


@pytest.mark.parametrize("name", ["forest", "indoor"])
def test_each_model_fills_its_footprint_and_no_more(page, name):
    corners = """async (solids) => {
      const { Mesh, Pen, dice, glow } = await import("/static/scene/mesh.js");
      const { SOLIDS } = await import("/static/scene/plants.js");
      const { FURNITURE } = await import("/static/scene/furniture.js");
      return solids.map((solid) => {
        const mesh = new Mesh();
        (SOLIDS[solid.kind] ?? FURNITURE[solid.kind])(new Pen(mesh, glow), solid, dice(1));
        return mesh.values.filter((_, at) => at % 7 < 3).join(" ");
      });
    }"""
    one_of_each = {each["kind"]: each for each in world(name).scenery()["solids"]}
    solids = [each for kind, each in one_of_each.items() if kind != "wall"]
    for solid, numbers in zip(solids, page.evaluate(corners, solids), strict=True):
        points = np.array(numbers.split(), float).reshape(-1, 3)
        low = points[points[:, 2] < 1.2, :2]
        footprint = Footprints([Thing(**solid | {"x": 0, "y": 0, "heading": 0})])
        assert max(footprint.clearance(x, y) for x, y in low) < 0.08, solid
        assert (np.ptp(low, axis=0) > 0.8 * np.array([solid["width"], solid["depth"]])).all(), solid


def test_the_view_glides_the_short_way_round_and_never_overshoots(page):
    poses = page.evaluate("""async () => {
      const glide = new (await import("/static/scene/glide.js")).Glide(), poses = [];
      for (let ms = 0; ms < 1600; ms += 10) {
        const share = Math.min(ms / 960, 1);
        if (ms % 80 === 0) glide.aim([0, share, (6 + share) % (2 * Math.PI)], ms);
        poses.push(glide.at(ms));
      }
      glide.aim([9, 9, 0], 1600);
      return [...poses, glide.at(1600)];
    }""")
    assert poses.pop() == [9, 9, 0], "a new start is not flown to"
    _, north, heading = np.array(poses).T
    for travelled in (north, np.unwrap(heading) - 6):
        assert travelled[-1] == pytest.approx(1)
        steps = np.diff(travelled)
        assert steps.min() > -1e-9 and steps.max() < 0.012
        assert steps[40:95].min() > 0.009, "steady between the poses"


def test_slow_frames_thin_the_pixels_but_only_in_motion(page):
    first, still, slow, recovered = page.evaluate("""async () => {
      const pace = new (await import("/static/scene/pace.js")).Pace();
      let ms = 0;
      const after = (frames, frameMs, moving) =>
        Array.from({ length: frames }, () => pace.sizeFor(800, 600, (ms += frameMs), moving)).pop();
      return [after(1, 0), after(30, 900), after(30, 200, true), after(999, 16, true)];
    }""")
    assert first == still == recovered == [800, 600]
    assert slow == pytest.approx([400, 300], abs=1)


def test_the_picture_comes_back_after_the_context_is_lost(page):
    load(page, "indoor")
    before = see(page, 0, 1, 0)
    page.evaluate("loseContext()")
    see(page, 0, 0, 0)
    see(page, 0, 1, 0)
    assert not page.evaluate("scene.ready")
    page.evaluate("restoreContext()")
    page.evaluate(SETTLE)
    assert page.evaluate("scene.ready")
    assert (pixels(page) == before).all()


def test_the_last_world_asked_for_is_shown_until_it_is_cleared(page):
    with pytest.raises(Error, match="could not be loaded"):
        load(page, "moon")
    page.evaluate("Promise.all([scene.load('forest'), scene.load('indoor')])")
    raced = see(page, 0, 0, 0)
    page.evaluate("scene.clear()")
    assert np.ptp(see(page, 0, 0, 0), axis=(0, 1)).max() == 0
    load(page, "indoor")
    assert (see(page, 0, 0, 0) == raced).all()


def test_a_browser_without_webgl_or_a_headset_says_so(blank, origin):
    blank.goto(origin)
    offers = """async () => {
      const { Scene } = await import("/static/scene.js");
      return [Scene.supported, await Scene.headsetAvailable()];
    }"""
    assert blank.evaluate(offers) == [True, False]
    blank.add_init_script("HTMLCanvasElement.prototype.getContext = () => null")
    blank.reload()
    assert blank.evaluate(offers) == [False, False]
    with pytest.raises(Error, match="needs WebGL 2"):
        blank.evaluate(SET_UP)


def test_each_eye_has_its_own_view_and_the_head_looks_about(worn):
    def marker_in_each_eye():
        with_it, without = (see_in_headset(worn, 0, 2.8, 0, checkpoint=at) for at in (0, None))
        return [across(changed(*pair)) for pair in zip(with_it, without, strict=True)]

    assert worn.evaluate("Scene.headsetAvailable()")
    load(worn, "forest")
    on_screen = see(worn, 0, 2.8, 0)
    worn.evaluate(ENTER)
    left, right = marker_in_each_eye()
    assert left > 0.01 and right < -0.01, "what is near and ahead is seen cross-eyed"
    headset.turn_head(worn, 0.35)
    assert max(marker_in_each_eye()) < -0.25
    worn.evaluate("scene.leaveHeadset()")
    worn.evaluate(SETTLE)
    assert (pixels(worn) == on_screen).all(), "the head did not steer"
    assert worn.evaluate("[stops, leaves]") == [0, 1]


def test_the_panel_shows_the_cue_even_against_a_wall(worn):
    def panel(tone, colour, **cue):
        eyes = see_in_headset(worn, 1, 2.1, math.pi, tone=tone, **cue)
        assert all((eye == colour).all(axis=-1).mean() > 0.03 for eye in eyes)
        return eyes[0]

    load(worn, "indoor")
    worn.evaluate(ENTER)
    words = {"words": "Imagine turning to the left", "detail": "2 of 16"}
    left = panel("go", GREEN, symbol="left", **words)
    assert "Imagine turning to the left 2 of 16 Any button stops" in " ".join(
        worn.evaluate("written")
    )
    assert across(changed(left, panel("go", GREEN, symbol="right", **words))) < 0
    assert across(changed(left, panel("go", GREEN, symbol="left", words="Rest"))) > 0
    panel("alarm", RED, symbol="stop", words="Stopped")


def test_any_button_stops_and_so_does_losing_sight(worn):
    def stops():
        return worn.evaluate("() => { const counted = stops; stops = 0; return counted; }")

    worn.evaluate(ENTER)
    headset.wait_frames(worn)
    assert not stops()
    headset.press_trigger(worn)
    assert stops()
    worn.evaluate("headset.controllers.right.updateButtonValue('b-button', 1)")
    headset.wait_frames(worn, 4)
    assert stops() == 1, "held down"
    for button, hand in [("squeeze", "left"), ("a-button", "right"), ("thumbstick", "left")]:
        headset.press_button(worn, button, hand)
        assert stops(), button
    worn.evaluate("headset.activeSession.dispatchEvent(new Event('selectstart'))")
    assert stops(), "a pinch, which has no button"
    for state, stopped in [("visible-blurred", 1), ("visible", 0), ("hidden", 1), ("visible", 0)]:
        headset.set_visibility(worn, state)
        assert stops() == stopped, state
    worn.evaluate("() => { XRFrame.prototype.getViewerPose = () => null; }")
    headset.wait_frames(worn, 3)
    assert stops() == 1, "tracking was lost"
    worn.evaluate("loseContext()")
    assert stops() == 1
    assert not headset.is_immersed(worn) and worn.evaluate("leaves") == 1


def test_frames_go_on_in_a_headset_and_survive_each_switch(worn):
    wish = "() => { window.wish = new Promise(nextFrame); }"
    granted = "Promise.race([wish, 'waiting']).then((ms) => ms <= performance.now())"
    worn.evaluate(
        "() => { window.windowFrame = requestAnimationFrame; requestAnimationFrame = () => {}; }"
    )
    worn.evaluate(wish)
    worn.evaluate(ENTER)
    headset.wait_frames(worn)
    assert worn.evaluate(granted), "asked of the window"

    headset.set_visibility(worn, "visible-blurred")
    worn.evaluate(wish)
    headset.wait_frames(worn)
    assert not worn.evaluate(granted), "nobody is looking, so the lease must lapse"
    headset.set_visibility(worn, "visible")
    assert worn.evaluate(granted)

    worn.evaluate("() => { requestAnimationFrame = windowFrame; }")
    worn.evaluate(f"({wish})(), headset.activeSession.end()")
    worn.evaluate("new Promise(requestAnimationFrame)")
    assert worn.evaluate(granted), "asked of the headset"
    assert worn.evaluate("leaves") == 1


def test_a_headset_that_fails_to_start_is_let_go_and_can_be_tried_again(worn):
    worn.evaluate("() => { window.Layer = XRWebGLLayer; XRWebGLLayer = null; }")
    with pytest.raises(Error):
        worn.evaluate(ENTER)
    assert not headset.is_immersed(worn)
    worn.evaluate("() => { XRWebGLLayer = Layer; }")
    worn.evaluate(ENTER)
    assert headset.is_immersed(worn)
    headset.quit_from_menu(worn)
    assert worn.evaluate("leaves") == 1


def test_the_screen_goes_on_while_the_browser_asks_for_permission(worn):
    load(worn, "indoor")
    before = see(worn, 0, 0, 0)
    worn.evaluate("() => { navigator.xr.requestSession = () => new Promise(() => {}); }")
    worn.evaluate(f"void {ENTER}")
    assert changed(before, see(worn, 0, 1, 0)).mean() > 0.3
