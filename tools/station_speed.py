"""The station's loop beside a browser, its pages with two years of records, and its markers' error.

.venv/bin/python tools/station_speed.py [loop] [pages] [markers]

All of it is simulated or emulated. It needs Chromium, and for the markers Xvfb.
"""

import mmap
import os
import signal
import struct
import subprocess
import sys
import tempfile
import threading
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
from playwright.sync_api import Browser, Page

from boards import HOMING_SECONDS, attended, install, pulses
from micropython_board import MicroPythonBoard
from mubridge import keyring
from mubridge.emulator.controller import VirtualController
from mubridge.emulator.cyton import PACKET_HZ, PACKETS_PER_HOP, CytonEmulator, play
from mubridge.emulator.user import SimulatedUser
from mubridge_host.station.store.person import Person
from mubridge_host.station.store.settings import Settings
from rig.kits import kit
from station_lockstep import Lockstep
from station_rig import TABLET, StationProcess, chromium, enrol, invent_history

LOOP_SECONDS = 40
MARKER_SECONDS = 150


@contextmanager
def board(folder: Path, link: str, seconds: float) -> Iterator[list[float]]:
    """When each hop's last byte was written."""
    written: list[float] = []
    user = SimulatedUser()
    eeg = np.concatenate([user.read(PACKET_HZ) for _ in range(round(seconds))])
    with CytonEmulator(play(eeg), on_hop=lambda: written.append(time.monotonic())) as emulator:
        Settings(port=emulator.port, link=link).save(folder / "settings.toml")
        yield written


def begin(page: Page, station: StationProcess, person: Person, step: str, choice: str) -> None:
    page.goto(station.link)
    page.goto(f"{station.origin}/people/{person.id}/{step}")
    page.get_by_label(choice).first.check()
    page.get_by_role("button", name="Start").click()


@contextmanager
def frozen(pids: Sequence[int]) -> Iterator[None]:
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def processes(browser: Browser) -> list[int]:
    listed = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")
    return [process["id"] for process in listed["processInfo"]]


def two_years(folder: Path) -> Person:
    person = enrol(folder, day=date.today() - timedelta(730), repetitions=500)
    invent_history(person, 730)
    return person


def loop(folder: Path) -> None:
    person, applied = two_years(folder), []
    assert Lockstep(person, SimulatedUser(strength=0.9)).calibrate().control
    controller = VirtualController(lambda: applied.append(time.monotonic()))
    keyring.save(controller.key)
    with (
        controller,
        board(folder, f"serial:{controller.port}", 6 * LOOP_SECONDS) as written,
        StationProcess(folder) as station,
        chromium() as browser,
    ):
        page = browser.new_page(viewport=TABLET)
        begin(page, station, person, "therapy", "Assisted")
        page.wait_for_selector("#cue[data-look=go]")

        def measure(name: str, meanwhile: Callable[[], object] = lambda: time.sleep(1)) -> None:
            first, end = len(written), time.monotonic() + LOOP_SECONDS
            while time.monotonic() < end:
                meanwhile()
            delays = [1000 * (applied[bisect_left(applied, at)] - at) for at in written[first:-2]]
            p50, p99, worst = np.percentile(delays, [50, 99, 100])
            print(f"{name}: {p50:.1f} / {p99:.1f} / {worst:.1f} ms, {len(delays)} hops", flush=True)

        print("A hop's last byte to the firmware, p50 / p99 / worst")
        measure("Browser attached")
        report = f"{station.origin}/people/{person.id}/report?weeks=all"
        measure(
            "And the report loading", lambda: (page.request.get(report).body(), time.sleep(0.5))
        )
        assert page.locator("#cue").get_attribute("data-look") != "paused"
        with frozen(processes(browser)):
            measure("Browser frozen")
        with frozen([station.process.pid]):
            measure("Web process frozen")
        for name, pid in (("web", station.process.pid), ("session", station.workers()[0])):
            peak_kib = Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]
            print(f"Peak memory of the {name} process: {int(peak_kib) * 1024 / 1e6:.0f} MB")


def pages(folder: Path) -> None:
    person, began = two_years(folder), time.monotonic()
    with StationProcess(folder) as station:
        print(f"Start-up: {time.monotonic() - began:.2f} s. Median of 5, served / loaded:")
        with chromium() as browser:
            page = browser.new_page(viewport=TABLET)
            page.goto(station.link)
            shown = ["setup", "calibrate", "therapy", "progress", "progress?weeks=all"]
            for path in [*shown, "report?weeks=all", "sessions.csv", "trials.csv", "records.zip"]:
                address = f"{station.origin}/people/{person.id}/{path}"
                ways = [page.request.get] if "." in path else [page.request.get, page.goto]
                times = [median(_time(way, address) for _ in range(5)) for way in ways]
                print(f"{path}: {' / '.join(f'{1000 * each:.0f}' for each in times)} ms")


def _time(fetch: Callable[[str], object], address: str) -> float:
    began = time.monotonic()
    assert getattr(fetch(address), "ok", False)
    return time.monotonic() - began


@contextmanager
def photodiode(folder: Path) -> Iterator[tuple[str, list[float]]]:
    """An X display, and when the cue's frame took on a colour in that display's own memory."""
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-fbdir", folder]
    with subprocess.Popen(
        [*command, "-screen", "0", "800x600x24"], stdout=subprocess.PIPE
    ) as server:
        assert server.stdout
        display, lit, leaving = f":{int(server.stdout.readline())}", [], threading.Event()
        with (folder / "Xvfb_screen0").open("rb") as file:
            pixels = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
        header, colours = (struct.unpack_from(">I", pixels, at)[0] for at in (0, 76))
        at = header + 12 * colours + 4 * (320 * 800 + 17)

        def watch() -> None:
            was_lit = True
            while not leaving.wait(0.001):
                if (is_lit := pixels[at + 2] < 40) and not was_lit:  # green or blue: little red
                    lit.append(time.monotonic())
                was_lit = is_lit

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield display, lit
        finally:
            leaving.set()
            watcher.join()
            server.terminate()


def _report_error(
    name: str, marked_s: Sequence[float], true_at: Sequence[float], written: Sequence[float]
) -> None:
    hops = [bisect_right(written, at) for at in true_at]
    true_s = np.array(
        [
            (hop * PACKETS_PER_HOP - 1) / PACKET_HZ + at - written[hop - 1]
            for hop, at in zip(hops, true_at, strict=True)
        ]
    )
    stored = [round(each * PACKET_HZ) / PACKET_HZ for each in marked_s]
    errors = [1000 * (each - true_s[np.abs(true_s - each).argmin()]) for each in stored]
    print(
        f"{name}, marker less truth: mean {np.mean(errors):+.1f} ms, SD {np.std(errors):.1f}, "
        f"from {min(errors):+.1f} to {max(errors):+.1f}, {len(errors)} markers",
        flush=True,
    )


def markers(folder: Path) -> None:
    person = enrol(folder, repetitions=500, rest_s=3)
    (folder / "protocols").mkdir()
    (folder / "protocols/quick.toml").write_text('title = "Quick"\ntrial_s = 2\nstop_early = false')
    with MicroPythonBoard() as controller, photodiode(folder) as (display, lit):
        install(controller, kit("servo"))
        controller.click("release", HOMING_SECONDS)
        shown = {"headless": False, "env": {**os.environ, "DISPLAY": display}}
        for choice in ("Quick", "Passive movement"):
            with (
                board(folder, f"serial:{controller.port}", MARKER_SECONDS + 30) as written,
                StationProcess(folder) as station,
                chromium("--window-size=800,600", "--window-position=0,0", **shown) as browser,
            ):
                begin(browser.new_page(no_viewport=True), station, person, "calibrate", choice)
                if choice == "Quick":
                    time.sleep(MARKER_SECONDS)
                else:
                    with attended(controller):
                        time.sleep(MARKER_SECONDS)
            *_, (_, trials) = person.records.each_with_trials()
            changed = [at for at, _ in pulses(controller)]
            starts = [after for before, after in pairwise(changed) if after - before > 1]
            name, truth = ("Cue", lit) if choice == "Quick" else ("Stroke", starts)
            truth = [at for at in truth if at > written[0]]
            _report_error(name, [trial.onset_s for trial in trials], truth, written)


if __name__ == "__main__":
    parts = {"loop": loop, "pages": pages, "markers": markers}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            os.environ[keyring.FOLDER_VARIABLE] = scratch
            parts[chosen](Path(scratch))
