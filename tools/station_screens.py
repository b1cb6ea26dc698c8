"""Pictures of each of the station's screens, at a tablet's and a phone's size.

.venv/bin/python tools/station_screens.py FOLDER
"""

import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

from playwright.sync_api import Page, expect

from station_rig import (
    PHONE,
    TABLET,
    StationProcess,
    add_person,
    chromium,
    enrol,
    invent_history,
    stored_person,
)


def walk(page: Page, out: Path) -> None:
    def shoot(name: str, whole: bool = True) -> None:
        for device, size in (("phone", PHONE), ("tablet", TABLET)):
            page.set_viewport_size(size)
            if whole:  # so that the stop bar is at the foot
                height = page.evaluate("document.documentElement.scrollHeight")
                page.set_viewport_size({"width": size["width"], "height": height})
            page.screenshot(path=out / f"{name}-{device}.png")
        page.set_viewport_size(TABLET)

    def press(name: str, role: str = "button") -> None:
        page.get_by_role(role, name=name).first.click()  # pyright: ignore[reportArgumentType]

    shoot("people")
    press("Add a person", "link")
    shoot("prescription")
    page.go_back()
    add_person(page, "Ada Example", "Left", repetitions=4)
    press("Check the signal")
    expect(page.locator("#summary")).to_have_text("All electrodes are good.", timeout=30_000)
    page.wait_for_timeout(1500)
    shoot("setup")
    press("Next: calibrate", "link")
    shoot("calibrate")
    press("Start calibration")
    page.wait_for_selector("#cue[data-look=go]")
    shoot("calibrating", whole=False)
    page.wait_for_url("**/sessions/*", timeout=300_000)
    shoot("verdict")
    press("Next: therapy", "link")
    shoot("therapy")
    press("Start therapy")
    page.wait_for_selector("#cue[data-look=moving]")
    shoot("moving", whole=False)
    page.wait_for_selector("#cue[data-look=go]")
    page.wait_for_function("() => document.querySelector('.meter').ariaValueNow > 5")
    page.screenshot(path=out / "attempt-tablet.png")
    page.wait_for_selector("#cue[data-look=moving]")
    press("STOP")
    page.wait_for_selector("#cue[data-look=paused]")
    shoot("stopped", whole=False)
    press("Carry on")
    page.wait_for_url("**/sessions/*", timeout=300_000)
    shoot("result")
    press("Progress", "link")
    shoot("first-progress")
    press("Kit", "link")
    press("Pairing card", "link")
    shoot("card")
    press("Kit", "link")
    page.get_by_text("Board and controller", exact=True).click()
    shoot("kit")
    press("mubridge", "link")
    press("Made-up history", "link")
    press("Progress", "link")
    shoot("progress")
    press("Report", "link")
    shoot("report")
    page.pdf(path=out / "report.pdf", format="A4")
    press("mubridge", "link")
    press("Rider Stored", "link")
    press("Chair", "link")
    shoot("chair")
    page.get_by_text("1. Teach").click()
    press("Start calibration")
    page.wait_for_selector("#cue[data-look=go]:has-text('Forward')")
    shoot("grid", whole=False)
    for step, course in (("practise", "forest"), ("practise", "indoor"), ("check", None)):
        press("STOP")
        press("Finish")
        page.wait_for_url("**/sessions/*")
        shoot(f"result-before-{course or step}")
        press("Chair", "link")
        section = page.locator(f"#{step}")
        section.evaluate("details => details.open = true")
        section.locator("[value=direct]").check()
        if course:
            section.locator(f"[value={course}]").check()
        section.locator("button").click()
        if course:
            page.locator("#counts", has_text="1 move").wait_for()
        page.wait_for_selector("#cue[data-look=go]:has-text('think')")
        shoot(course or step, whole=False)


def main(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        person = enrol(Path(folder), "Made-up history", date.today() - timedelta(90))
        invent_history(person, 90, skipped=0.3)
        stored_person(Path(folder), 2)
        with StationProcess(Path(folder), "--simulate", "--speed", 3) as station, chromium() as web:
            page = web.new_page(viewport=TABLET)
            page.on("console", lambda message: print(message.text, file=sys.stderr))
            page.on("pageerror", lambda error: print(error, file=sys.stderr))
            page.set_default_timeout(60_000)
            page.goto(station.link)
            walk(page, out)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
