"""The station in real Chromium, with a simulated user, the emulated board and MicroPython."""

import csv
import http.server
import io
import itertools
import threading
import time
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from boards import attended, install, pulses
from browsing import audit, carry_on_until_the_result, expect_look, press
from kit import wait_until
from kits import kit
from mubridge import Bundle
from mubridge_host.station.messages import SCREEN_LOST
from station_rig import (
    PIN,
    StationProcess,
    add_person,
    enrol,
    invent_history,
)

pytestmark = pytest.mark.alone
NAME = "=<img src=x onerror=alert(1)>\"'{{7*7}}&amp;"


def home(page, controller):
    controller.set_switch("release", True)
    expect(page.locator("#advice")).to_contain_text("release button was pressed")
    controller.set_switch("release", False)


def test_from_a_new_person_to_the_report(page, controller, tmp_path):
    install(controller, kit("servo"))
    # The cues' timing is live, and the confound audit makes a false finding once in 100 by design.
    assert any(reaches_the_report(page, controller, tmp_path / attempt) for attempt in "ab")


def reaches_the_report(page, controller, folder):
    """False only if the confound audit flags the calibration."""
    link = f"serial:{controller.port}"
    with StationProcess(folder, "--simulate", "--speed", 5, "--link", link) as station:
        page.goto(station.link)
        assert station.token not in page.url
        audit(page)
        add_person(page, NAME, repetitions=4, rest_s=3)
        expect(page.locator("header bdi")).to_have_text(NAME)

        press(page, "Check the signal")
        expect(page.locator("#summary")).to_have_text("All electrodes are good.")
        assert len(page.locator("polyline").first.get_attribute("points").split()) == 200
        audit(page)
        press(page, "Therapy", "link")
        expect(page.get_by_label("Brain-triggered")).to_be_disabled()
        expect(page.get_by_label("Assisted")).to_be_checked()

        press(page, "Calibrate", "link")
        audit(page)
        press(page, "Start calibration")
        expect_look(page, "go")
        press(page, "Pause")
        expect_look(page, "paused")
        audit(page)
        press(page, "Carry on")
        carry_on_until_the_result(page)
        (model,) = folder.glob("people/*/models/*.mubridge")
        # Where the shipped model passes its check, nothing is trained or audited.
        if Bundle.load(model).training.get("audit", {}).get("flagged"):
            return False
        expect(page.locator("h1")).to_have_text("The kit can tell when you try to move.")
        assert {"Squeeze", "Stay loose", "Rest", "Stopped"} <= set(page.said)
        audit(page)

        press(page, "Next: therapy", "link")
        audit(page)
        page.get_by_role("button", name="Start therapy").press("Enter")
        expect(page.locator("#advice")).to_contain_text("Hold the release button")
        audit(page)
        home(page, controller)
        controller.changes.clear()
        with attended(controller):
            carry_on_until_the_result(page)
        widths = [width for _, width in pulses(controller)]
        assert (max(widths), widths[-1]) == pytest.approx((2000, 1000), abs=5)
        assert sum(a < 1500 <= b for a, b in itertools.pairwise(widths)) == 2
        expect(page.locator(".figures")).to_contain_text("4brain-triggered")
        audit(page)
        page.locator("[name=pain][value='2']").check()
        page.locator("[name=fatigue][value='5']").check()
        press(page, "Save, and see progress")

        page.wait_for_url("**/progress")
        audit(page)
        with page.expect_download() as download:
            press(page, "Sessions as CSV", "link")
        rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
        assert [rows[-1][key] for key in ("person", "brain", "pain")] == [f"'{NAME}", "4", "2"]
        press(page, "Report", "link")
        expect(page.locator("h1")).to_have_text(f"Therapy report: {NAME}")
        expect(page.locator("main")).to_contain_text("Control was found in 1 of 1 calibrations")
        expect(page.locator("main")).to_contain_text("Simulated.")
        audit(page)
        assert page.pdf().count(b"/Type /Page\n") == 1
        press(page, "Therapy", "link")
        expect(page.locator("main")).to_contain_text("Today's therapy is done.")
        assert page.locator("img").count() == 0
    return True


def test_losing_the_browser_stops_the_real_firmware(page, controller, tmp_path):
    install(controller, kit("servo", stroke_ms=4000, longest_run_ms=9000))
    person = enrol(tmp_path, rest_s=3)
    link = f"serial:{controller.port}"

    def stopped_after(mishap):
        """Seconds from the mishap, in mid-stroke, to the servo's last change."""
        expect_look(page, "moving")
        count = len(pulses(controller))
        wait_until(lambda: len(pulses(controller)) > count + 5)
        began = time.monotonic()
        mishap()
        time.sleep(max(0, began + 2 - time.monotonic()))
        return pulses(controller)[-1][0] - began

    with StationProcess(tmp_path, "--simulate", "--speed", 4, "--link", link) as station:
        # Plain HTTP under a name, as on the kit's own network.
        page.goto(station.link.replace("127.0.0.1", "kit.test"))
        press(page, "Ada", "link")
        press(page, "Therapy", "link")
        page.get_by_label("Passive").check()
        press(page, "Start therapy")
        home(page, controller)
        with attended(controller):
            expect_look(page, "rest")
        awake = """() => { const v = document.getElementById("awake");
          const tracks = v.srcObject.getTracks().length;
          return [isSecureContext, v.paused, v.muted, v.videoWidth, tracks] }"""
        assert page.evaluate(awake) == [False, False, False, 2, 2]

        freeze = "() => { for (const end = Date.now() + 1800; Date.now() < end; ); }"
        assert 0.5 < stopped_after(lambda: page.evaluate(freeze)) < 1.6
        expect(page.locator("#advice")).to_contain_text(SCREEN_LOST)
        for mishap in (lambda: page.keyboard.press("Escape"), page.reload):
            press(page, "Carry on")
            assert stopped_after(mishap) < 0.9
            expect_look(page, "paused")
        station.process.terminate()
        expect(page.locator("#offline")).to_be_visible()
        expect(page.locator(".answer")).to_contain_text("hold the exoskeleton's release button")
    with StationProcess(tmp_path, "--simulate", "--listen", station.origin.removeprefix("http://")):
        expect(page.locator(".figures")).to_contain_text("3 of 60")
        expect(page.locator("#offline")).to_be_hidden()
    assert person.records.session(1).unfinished == 3


class Elsewhere(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


def test_the_kit_s_pages_and_a_page_from_elsewhere(browser, page, tmp_path):
    person = enrol(tmp_path / "kit", "W" * 80, date.today() - timedelta(60))
    invent_history(person, 60)
    person.records.begin(str(date.today()), "course", "direct", "", True)
    with StationProcess(tmp_path / "kit", "--simulate") as station:
        assert page.goto(station.origin).status == 401
        page.goto(station.link)
        for path in ("prescription", "progress", "report?weeks=all"):
            page.goto(f"{station.origin}/people/{person.id}/{path}")
            audit(page)
        expect(page.locator("main")).not_to_contain_text("the other hand")
        page.goto(f"{station.origin}/people/{person.id}/progress")
        with page.expect_download() as download:
            press(page, "Back up everything", "link")
        page.get_by_text("Delete data").click()
        page.get_by_label("This person").check()
        for pin in page.locator("[type=password]").all():
            pin.fill(PIN)
        press(page, "Delete")
        expect(page.get_by_text("Nobody is on this kit yet")).to_be_visible()

        press(page, "Restore a backup", "link")
        form = page.locator("#restore")
        form.get_by_label("A backup").set_input_files(download.value.path())
        for pin, outcome in (("0000", "not the therapist's PIN"), (PIN, "days of therapy")):
            audit(page)
            form.get_by_label("PIN").fill(pin)
            form.get_by_role("button", name="Restore").click()
            expect(page.locator("main")).to_contain_text(outcome)
        page.goto(station.origin)
        add_person(page, "Rider", "Neither")
        expect(page.locator("nav a")).to_have_text(["1 Set up", "2 Chair", "3 Progress"])
        page.goto(f"{station.origin}/card")
        expect(page.locator("code").first).to_have_text(station.link)
        audit(page)

        # The same host on another port, so the browser does send the cookie.
        with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Elsewhere) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            other = page.context.new_page()
            other.goto(f"http://127.0.0.1:{server.server_port}")
            attempts = """async (origin) => {
              const body = new FormData();
              const options = { credentials: "include" };
              const blind = { ...options, method: "POST", mode: "no-cors", body };
              await fetch(origin + "/kit/off", blind).catch(String);
              const socket = new WebSocket(origin.replace("http", "ws") + "/socket/a");
              const opened = await new Promise((tell) => {
                socket.onopen = () => tell(true);
                socket.onerror = () => tell(false);
              });
              return [opened, await fetch(origin + "/card", options).then(() => true, () => false)];
            }"""
            assert other.evaluate(attempts, station.origin) == [False, False]
            other.close()
            server.shutdown()
        time.sleep(0.5)
        assert station.process.poll() is None

        # A tablet whose day is not the kit's.
        with browser.new_context() as context:
            tablet = context.new_page()
            tablet.clock.set_fixed_time(f"{date.today() - timedelta(1)}T12:00:00")
            tablet.goto(station.link)
            tablet.get_by_role("link", name="WWW").click()
            expect(tablet.locator("body")).to_have_attribute(
                "data-day", str(date.today() - timedelta(1))
            )

        press(page, "Kit", "link")
        press(page, "End the simulation")
        expect(page.locator("h1")).to_contain_text("The simulation has ended")
        assert station.process.wait(10) == 0
