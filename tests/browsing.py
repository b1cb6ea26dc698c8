"""What the tests in real Chromium share."""

import time

import pytest
from playwright.sync_api import expect

from mubridge_host.station.messages import SCREEN_LOST
from station_rig import PHONE, TABLET, chromium

expect.set_options(timeout=30_000)

# What is wrong with the page as it is laid out: overflow, small targets, weak contrast, no label.
AUDIT = """() => {
  const found = [], root = document.documentElement;
  if (root.scrollWidth > innerWidth) found.push("scrolls sideways");
  const stop = document.getElementById("stop"), box = stop.getBoundingClientRect();
  const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  if (!stop.contains(top) || box.height < 60 || box.bottom > innerHeight) found.push("stop");
  const start = document.querySelector("main > form[action=start] > .primary");
  if (start?.checkVisibility() && start.getBoundingClientRect().bottom > box.top)
    found.push("Start is out of sight");
  for (const each of document.querySelectorAll("button, .button, nav a, input, select, summary")) {
    if (!each.checkVisibility()) continue;
    const target = (each.closest("label") ?? each).getBoundingClientRect();
    if (Math.min(target.width, target.height) < 44) found.push(`small: ${each.outerHTML}`);
    if (each.matches("input, select") && !each.labels.length) found.push(`bare: ${each.outerHTML}`);
  }
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((v) => v / 255)
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, i) => sum + v * [0.2126, 0.7152, 0.0722][i], 0.05);
  for (const each of document.querySelectorAll("body *")) {
    const worded = [...each.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
    if (!worded || !each.checkVisibility()) continue;
    let behind = each;
    while (getComputedStyle(behind).backgroundColor.endsWith(", 0)")) behind = behind.parentElement;
    const ink = light(getComputedStyle(each).color);
    const ratio = ink / light(getComputedStyle(behind).backgroundColor);
    if (Math.max(ratio, 1 / ratio) < 4.5) found.push(`faint: ${each.outerHTML}`);
  }
  return found;
}"""
SPEECH = "speechSynthesis.speak = (speech) => console.log(`said ${speech.text}`)"


@pytest.fixture(scope="module")
def browser(program):
    program("chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test on any script error, dialogue box, or request that leaves the station."""
    with browser.new_context(viewport=TABLET) as context:
        page, faults = context.new_page(), []
        page.said = []
        page.add_init_script(SPEECH)

        def hear(message):
            if message.text.startswith("said "):
                page.said.append(message.text.removeprefix("said "))
            elif "Content Security Policy" in message.text:
                faults.append(message.text)

        page.on("console", hear)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda box: box.accept() if box.type == "confirm" else faults.append(box))
        yield page
        assert faults == []


def press(page, name, role="button"):
    page.get_by_role(role, name=name).first.click()


def audit(page):
    for size in (PHONE, {"width": 768, "height": 1024}, TABLET):
        page.set_viewport_size(size)
        assert page.evaluate(AUDIT) == [], (page.url, size)


def expect_look(page, look):
    expect(page.locator("#cue")).to_have_attribute("data-look", look)


def carry_on_until_the_result(page):
    """A busy test machine can stall the browser for a second, which rightly stops the session."""
    deadline = time.monotonic() + 150
    while "/sessions/" not in page.url:
        assert time.monotonic() < deadline, page.inner_text("body")
        if page.get_by_text(SCREEN_LOST).is_visible():
            press(page, "Carry on")
        page.wait_for_timeout(200)
