"""The wheelchair against the wall clock: real Chromium, the emulated Cyton, and MicroPython."""

import subprocess
from datetime import date

import pytest
from playwright.sync_api import expect

import headset
from boards import attended, install, levels
from browsing import audit, carry_on_until_the_result, expect_look, press
from kit import MONTAGE, MUBRIDGE, mubridge, wait_until
from kits import kit
from mubridge.driving.schemes import SCHEMES
from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.user import SimulatedUser
from mubridge_host.station.store.records import DRIVE
from station_rig import ScriptedScreen, StationProcess, enrol, stored_person

pytestmark = pytest.mark.alone
ABLE = ("--simulate", "--strength", 0.85)
SMALL = {"width": 640, "height": 600}  # the scene is drawn in software
BEEPS = """{
  const start = OscillatorNode.prototype.start;
  OscillatorNode.prototype.start = function (at) {
    console.log("said (beep)");
    start.call(this, at);
  };
}"""


def open_chair(page, station, person):
    page.goto(station.link)
    page.goto(f"{station.origin}/people/{person.id}/drive")


def start(page, step, *choices):
    section = page.locator(f"#{step}")
    if section.get_attribute("open") is None:
        section.locator("summary").click()
    for choice in choices:
        section.locator(f"[value={choice}]").check()
    section.locator("button").click()


def test_calibrated_in_the_forest_a_rider_finishes_a_course_with_each_scheme(page, tmp_path):
    person = enrol(tmp_path)
    page.add_init_script(BEEPS)
    with StationProcess(tmp_path, *ABLE, "--speed", 10) as station:
        open_chair(page, station, person)
        expect(page.get_by_text("supervised use in a clear space")).to_be_visible()
        audit(page)
        page.set_viewport_size(SMALL)
        start(page, "forest", "short")
        expect(page.locator("#scene")).to_be_visible()
        carry_on_until_the_result(page)
        expect(page.get_by_role("heading", level=1)).to_have_text("The kit can read your imagery.")
        audit(page)
        cues = [each.rstrip(".") for each in page.said]
        assert all(cues.count(name) >= 12 for name in ("forward", "left", "right", "stand"))
        assert 48 <= cues.count("(beep)") <= 52

        for scheme, course in zip(SCHEMES, ("indoor", "forest", "forest"), strict=True):
            press(page, "Chair", "link")
            page.set_viewport_size(SMALL)
            page.said.clear()
            start(page, "practise", scheme, course)
            carry_on_until_the_result(page)
            expect(page.get_by_text("You reached the finish.")).to_be_visible()
            assert {"Forward.", "Done.", "Wait here."} <= set(page.said)
        audit(page)
        press(page, "Chair", "link")
        expect(page.get_by_role("region", name="Latest courses").locator("tbody tr")).to_have_count(
            3
        )
        for summary in page.locator("details:not([open]) summary").element_handles():
            summary.click()
        audit(page)
        with page.expect_download() as download:
            press(page, "Model: direct", "link")
        assert download.value.path().read_bytes() == person.model(1, "direct").read_bytes()


def test_a_rider_with_no_control_does_not_get_the_motors(page, tmp_path):
    person = stored_person(tmp_path, 2)  # even with a model that once worked
    with StationProcess(tmp_path, "--simulate", "--strength", 0, "--speed", 10) as station:
        open_chair(page, station, person)
        start(page, "check", "two")
        expect(page.locator("#words")).to_contain_text("think", ignore_case=True)
        carry_on_until_the_result(page)
        expect(page.get_by_role("heading", level=1)).to_have_text("The check was not passed")
        press(page, "Chair", "link")
        assert page.locator("#chair [value=two]:enabled").count() == 0
        ask = """async () => {
          const body = new FormData();
          body.set("kind", "drive"); body.set("choice", "two");
          return (await import("/static/line.js")).post("start", body);
        }"""
        assert "the motors stay off" in page.evaluate(ask)["error"]


def test_in_a_headset_over_https_a_ride_goes_on_and_any_button_stops(browser, tmp_path):
    person = stored_person(tmp_path, 2)
    with (
        StationProcess(tmp_path, *ABLE, "--speed", 4, "--https") as station,
        browser.new_context(viewport=SMALL, ignore_https_errors=True) as context,
    ):
        page = context.new_page()
        headset.put_on_headset(page)
        page.goto(station.link.replace("127.0.0.1", "kit.test"))
        assert page.evaluate("isSecureContext")
        press(page, "Rider Stored", "link")
        press(page, "Chair", "link")
        start(page, "practise", "direct", "forest")
        expect(page.locator("#words")).to_have_text("Parked")
        press(page, "Pause")
        expect_look(page, "paused")
        audit(page)
        page.set_viewport_size(SMALL)
        press(page, "Use the headset")
        expect(page.locator("#counts")).to_contain_text("2 moves")
        assert headset.is_immersed(page)
        headset.press_trigger(page)
        expect_look(page, "paused")
        page.wait_for_timeout(1000)
        expect_look(page, "paused")
    assert (tmp_path / "certificate.pem").stat().st_mode & 0o077 == 0
    assert person.records.rides()[-1].moves >= 2


def test_real_motors_need_the_arming_and_the_hold_to_run(controller, tmp_path):
    install(controller, kit("switches"))
    person, forward = stored_person(tmp_path, 2), 10
    link = f"serial:{controller.port}"
    with (
        StationProcess(tmp_path, *ABLE, "--speed", 3, "--link", link) as station,
        ScriptedScreen(station, day=date(2027, 1, 4)) as screen,
    ):

        def wait_for_words(words):
            screen.wait_for(lambda view: words in view.get("prompt", {}).get("words", ""), 60)

        screen.start(person, DRIVE, "direct")
        wait_for_words("Call the attendant")  # all that a disarmed chair offers
        with attended(controller):
            wait_for_words("Not moving: the attendant is not holding the button")
        assert 1 not in levels(controller, forward)
        controller.set_switch("hold_to_run", True)
        wait_until(lambda: 1 in levels(controller, forward))
        controller.set_switch("hold_to_run", False)
        wait_for_words("Stopped: the attendant is not holding the button")
        wait_until(lambda: levels(controller, forward)[-1] == 0)


def run_arguments(bundle, board, link):
    options = ["--board", "cyton", "--port", board.port, "--montage", MONTAGE, "--no-record"]
    return ["run", str(bundle), *options, "--link", link]


def test_run_speaks_the_check_and_keeps_a_real_chair_still_when_it_fails(
    controller, simulated_bundle, tmp_path, monkeypatch
):
    install(controller, kit("switches"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with CytonEmulator(SimulatedUser().read, speed=20) as board:
        arguments = run_arguments(simulated_bundle("auto"), board, f"serial:{controller.port}")
        assert "must be shown or spoken" in mubridge(*arguments).stderr
        (speaker := tmp_path / "espeak-ng").write_text(f'#!/bin/sh\necho "$2" >> {tmp_path}/said\n')
        speaker.chmod(0o700)
        with attended(controller):
            controller.set_switch("hold_to_run", True)
            result = mubridge(*arguments, "--seconds", 70)
    assert "supervised use in a clear space" in result.stderr
    assert "Check not passed: the motors stay off" in result.stdout
    assert "think" in (tmp_path / "said").read_text().lower()
    assert 1 not in levels(controller, 15)
    with CytonEmulator(SimulatedUser().read, speed=20) as board:
        board.inject("unplug", 5)
        mubridge(*run_arguments(simulated_bundle("auto"), board, "virtual:chair"))
    assert (tmp_path / "said").read_text().splitlines()[-1].startswith("Stopped. The board's port")


def test_run_drives_a_virtual_chair_by_the_scheme_asked_for(simulated_bundle):
    user = SimulatedUser()
    with CytonEmulator(user.read, speed=5) as board:
        arguments = run_arguments(simulated_bundle("auto"), board, "virtual:chair")
        assert "Choose two or scan" in mubridge(*arguments, "--scheme", "direct").stderr
        command = [*MUBRIDGE, *arguments, "--scheme", "Scan", "--seconds", "120"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as runtime:
            for line in runtime.stdout:
                user.intent = "right" if "Think any movement" in line else "rest"
                if "Done. Relax" in line:
                    runtime.terminate()
                    return
    pytest.fail("it never moved")
