"""A real station process: who may use it, and what outlives a crash or a full disk."""

import http.client
import os
import random
import signal
import stat
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from datetime import date, timedelta
from functools import partial

import mne
import mne_bids
import numpy as np
import pytest

from kit import MUBRIDGE, mubridge, require, wait_until
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.user import SimulatedUser
from mubridge_host.station.endings import DISK_FULL, INTERRUPTED, STATION_STOPPED
from mubridge_host.station.messages import SCREEN_LOST
from mubridge_host.station.serving import application
from mubridge_host.station.store.settings import Settings
from station_rig import PIN, ScriptedScreen, StationProcess, enrol

pytestmark = pytest.mark.alone
PLAN = {"side": "left", "modes": "passive", "minutes": 9, "days_per_week": 5, "attempt_s": 5}
PLAN |= {"repetitions": 3, "rest_s": 3, "pin": PIN, "pin_again": PIN}
SOCKET = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": "13"}
SOCKET["Sec-WebSocket-Key"] = "dGhlIHNhbXBsZSBub25jZQ=="


def ask(station, method, path, body=None, **headers):
    with closing(http.client.HTTPConnection(station.origin.removeprefix("http://"))) as line:
        line.request(method, path, body, headers)
        response = line.getresponse()
        return response.status, response.headers, b"" if response.status == 101 else response.read()


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    path = tmp_path_factory.mktemp("station") / "kit"
    person = enrol(path, repetitions=500, rest_s=3)
    with StationProcess(path, "--simulate", "--speed", 4) as station:
        station.person = person
        station.cookie = ask(station, "GET", f"/?token={station.token}")[1]["Set-Cookie"]
        yield station


def every_route(station):
    """From the router itself, so that a new route cannot be forgotten."""
    parts = {"person": station.person.id, "session": 1, "template": "report", "table": "trials"}
    parts |= {
        "which": "backup",
        "screen": "a",
        "filename": "main.js",
        "scheme": "two",
        "name": "grid",
    }
    for route in application(None).router.routes():
        path = route.resource.canonical.replace("/static", "/static/{filename}").format(**parts)
        if route.method != "HEAD":
            yield route.method, path, SOCKET if "socket" in path else {}


def test_every_route_needs_the_token_and_the_station_s_own_origin(station):
    cookie, routes = station.cookie.partition(";")[0], list(every_route(station))
    wrong = cookie[:-1] + ("0" if cookie[-1] != "0" else "1")
    strangers = ("http://elsewhere.test", "null", station.origin + "1", "http://127.0.0.1")
    assert len(routes) > 24
    for method, path, extra in routes:
        for paired in ({}, {"Cookie": wrong}):
            status, _, body = ask(station, method, path, Origin=station.origin, **paired, **extra)
            assert (status, b"not paired" in body) == (401, True), path
        for origin in strangers:
            assert ask(station, method, path, Origin=origin, Cookie=cookie, **extra)[0] == 403, path
        if method == "POST" or extra:
            assert ask(station, method, path, Cookie=cookie, **extra)[0] == 403, path
        if "/off" not in path:
            status = ask(station, method, path, Origin=station.origin, Cookie=cookie, **extra)[0]
            assert status in (101, 200, 400), path
    assert ask(station, "GET", "/?token=wrong", Cookie=cookie)[0] == 401
    assert ask(station, "GET", "/static/../gate.py", Cookie=cookie)[0] in (403, 404)


def test_the_token_stays_out_of_scripts_frames_and_caches(station):
    assert "HttpOnly" in station.cookie and "SameSite=Lax" in station.cookie
    _, headers, _ = ask(station, "GET", "/", Cookie=station.cookie.partition(";")[0])
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-store"


def test_a_torn_form_and_a_start_that_a_stop_overtook_start_nothing(station):
    part = '--b\r\nContent-Disposition: form-data; name="{}"\r\n\r\n{}\r\n'
    whole = part.format("kind", "therapy") + part.format("choice", "passive") + "--b--\r\n"
    cookie = f"{station.cookie.partition(';')[0]}; mubridge-day={date.today()}"
    headers = {"Origin": station.origin, "Cookie": cookie, "X-Stops": "0"}
    ask(station, "POST", "/stop", **headers)
    for kind, body, message in [
        ("; boundary=b", whole, b"Stop was pressed"),
        ("; boundary=b", whole[:70], b"not arrive whole"),
        ("; boundary=b", "junk", b"not arrive whole"),
        ("; boundary=b", "--b\r\nno header\r\n\r\nx\r\n--b--\r\n", b"not arrive whole"),
        ("", whole, b"not arrive whole"),
    ]:
        headers["Content-Type"] = f"multipart/form-data{kind}"
        answer = ask(station, "POST", f"/people/{station.person.id}/start", body, **headers)
        assert (answer[0], message in answer[2]) == (400, True), body


def test_the_pin_guards_prescriptions_settings_and_deletion(station):
    with ScriptedScreen(station) as screen:
        base = screen.post("/new", name="Bea", **PLAN)["page"].removesuffix("/setup")
        guarded = [
            ("/new", {"name": "Cy"}),
            (f"{base}/prescription", {"name": "Bea", "repetitions": 400}),
            (f"{base}/delete", {"what": "everything"}),
            ("/kit/settings", {}),
            ("/kit/pin", {"new_pin": "1111", "new_again": "1111"}),
            ("/kit/protocol", {"file": b'title = "Mine"'}),
            ("/kit/remove-protocol", {"protocol": "own-mine"}),
            ("/kit/restore", {"file": b"x"}),
        ]
        for path, fields in guarded:
            answer = screen.post(path, **PLAN | fields | {"pin": "1111", "pin_again": "1111"})
            assert answer == {"error": "That is not the therapist's PIN."}
            assert screen.post("/kit/pin", pin=PIN, new_pin=PIN, new_again=PIN)["said"]
        screen.post("/kit/protocol", file=b'title = "<b>Mine"', pin=PIN)
        assert b"&lt;b&gt;Mine" in screen.get(f"{base}/calibrate")[1]
        screen.post("/kit/remove-protocol", protocol="own-bmine", pin=PIN)
        assert b"Mine" not in screen.get(f"{base}/calibrate")[1]
        refused = screen.post(f"{base}/start", kind="therapy", choice="assist")
        assert "has not prescribed assisted" in refused["error"]

        _, saved = screen.get(f"{base}/backup.zip")
        assert screen.post(f"{base}/delete", what="everything", pin=PIN) == {"page": "/"}
        assert screen.get(f"{base}/progress")[0] == 400
        assert not [path for path in station.folder.path.rglob(f"*{base[-8:]}*")]
        assert screen.post("/kit/restore", file=saved, pin=PIN) == {"page": f"{base}/progress"}

        screen.day = date(1970, 1, 1)
        assert "date is wrong" in screen.post(f"{base}/start", kind="signal")["error"]


def test_one_screen_has_control_and_any_may_stop(station):
    def reason(screen):
        return screen.wait_for(lambda view: view.get("reason"))

    with ScriptedScreen(station, "watcher") as watcher:
        with ScriptedScreen(station, "tablet") as tablet:
            tablet.start(station.person, "therapy", "passive")
            watcher.run = tablet.run
            watcher.wait_for_look("moving")
            assert watcher.view["taken"] and not tablet.view["taken"]
            assert "Another screen has control" in watcher.order("finish")["error"]
            again = tablet.post(f"/people/{station.person.id}/start", kind="signal")
            assert "session is open" in again["error"]
            assert tablet.get(f"/people/{station.person.id}/backup.zip")[0] == 400
            watcher.post("/stop")
            assert "until you carry on" in reason(tablet)

            tablet.order("resume")
            tablet.wait_for_look("rest")
            tablet.answering = False  # and the watcher's answers must not stand in for it
            assert reason(tablet) == SCREEN_LOST
            tablet.answering = True
            time.sleep(0.3)
            tablet.order("resume")
            watcher.wait_for_look("rest")
            watcher.post("/control")
            assert "took control" in reason(watcher)
            assert "Another screen has control" in tablet.order("resume")["error"]
            tablet.post("/control")
            time.sleep(0.3)
            tablet.order("resume")
            watcher.wait_for_look("rest")
        assert reason(watcher) == SCREEN_LOST
        watcher.order("finish")
        assert watcher.wait_for_end()["page"]


def test_a_second_station_is_refused_the_folder_and_the_port(station, tmp_path):
    address = station.origin.removeprefix("http://")
    for options, message in [
        (("--folder", station.folder.path), "Another station is using"),
        (("--folder", tmp_path, "--listen", address), "Cannot listen on"),
        (("--folder", tmp_path, "--listen", "here:there"), "not understood"),
    ]:
        (line,) = mubridge("station", *options).stderr.splitlines()
        assert message in line


@contextmanager
def wired(path):
    """A board that outlives the station, and keeps what it sent."""
    user, sent = SimulatedUser(), []

    def signal(count):
        sent.append(user.read(count))
        return sent[-1]

    with CytonEmulator(signal) as board:
        board.sent = sent
        Settings(port=board.port, link="virtual").save(path / "settings.toml")
        yield board


def opened(place):
    raw = mne.io.read_raw(place.header, verbose="ERROR")
    path = mne_bids.get_bids_path_from_fname(place.header)
    assert mne_bids.read_raw_bids(path, verbose="ERROR").n_times == raw.n_times
    return raw, 1e6 * raw.get_data(MOTOR_MONTAGE).T


def test_kill_9_loses_under_a_second_and_no_finished_trial(tmp_path):
    person, chance, tokens = enrol(tmp_path, rest_s=3, attempt_s=3), random.Random(5), set()
    rounds = [("therapy", "guided"), ("calibration", "attempt"), ("therapy", "assist")]
    for number, (kind, choice) in enumerate(rounds, 1):
        with wired(tmp_path) as board, StationProcess(tmp_path) as station:
            tokens.add(station.token)
            with ScriptedScreen(station) as screen:
                screen.start(person, kind, choice)
                screen.wait_for_look("rest")
                done_before = screen.view["done"]
                if number < 3:
                    screen.wait_for(lambda view, before=done_before: view["done"] > before)
                time.sleep(chance.uniform(0, 2) + 1.5 * (number == 3))
                sent_s, done = board.time_s, screen.view["done"] - done_before
                station.kill()
        raw, stored = opened(person.place(session := person.records.session(number)))
        assert sent_s - len(stored) / 250 <= 1
        np.testing.assert_allclose(stored, np.concatenate(board.sent)[: len(stored)], atol=0.02)
        assert max(session.repetitions, session.trials * (kind == "calibration")) >= done
        assert len([note for note in raw.annotations.description if "Stimulus" in note]) >= done

    with StationProcess(tmp_path) as station, ScriptedScreen(station) as screen:
        assert {session.ending for session in person.records.sessions()} == {INTERRUPTED}
        assert b"1 of 60" in screen.get(f"/people/{person.id}/therapy")[1]
        screen.day += timedelta(1)
        assert b"0 of 60" in screen.get(f"/people/{person.id}/therapy")[1]
    assert tokens == {station.token}
    for path in tmp_path.glob("people/**/*"):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path


def test_either_process_may_die_alone(tmp_path):
    person = enrol(tmp_path)
    with StationProcess(tmp_path, "--simulate") as station, ScriptedScreen(station) as screen:
        screen.start(person, "therapy", "passive")
        screen.wait_for_look("rest")
        os.kill(*station.workers(), signal.SIGKILL)
        assert "stopped by itself" in screen.wait_for_end()["error"]
        screen.start(person, "therapy", "passive")
        screen.wait_for_look("rest")
        station.process.kill()
        wait_until(lambda: person.records.session(2).ending)
    assert [session.ending for session in person.records.sessions()] == [
        INTERRUPTED,
        STATION_STOPPED,
    ]


def test_another_wearer_needs_the_therapist_also_after_a_reboot(tmp_path):
    first = enrol(tmp_path)
    with (
        StationProcess(tmp_path, "--link", "virtual") as station,
        ScriptedScreen(station) as screen,
    ):
        base = screen.post("/new", name="Bea", **PLAN)["page"].removesuffix("/setup")
        screen.start(first, "therapy", "passive")
    with (
        StationProcess(tmp_path, "--link", "virtual") as station,
        ScriptedScreen(station) as screen,
    ):
        for path, told in ((f"/people/{first.id}", False), (base, True)):
            assert (b"Somebody else wore" in screen.get(f"{path}/therapy")[1]) == told
        start = partial(screen.post, f"{base}/start", kind="therapy", choice="passive")
        assert "Somebody else wore" in start()["error"]
        assert "not the therapist's" in start(pin="1111")["error"]
        screen.run = start(pin=PIN)["run"]
        screen.wait_for_look("rest")
        assert b"Somebody else wore" not in screen.get(f"{base}/therapy")[1]
        screen.post(f"{base}/sessions/1", pain=8, fatigue=0)
        for step in ("therapy", "progress"):
            assert b"You rated your pain 8" in screen.get(f"{base}/{step}")[1]


def test_a_board_that_is_missing_or_unplugged_is_explained(tmp_path):
    person = enrol(tmp_path)
    (tmp_path / "settings.toml").write_text('prot = "x"')
    with StationProcess(tmp_path) as station, ScriptedScreen(station) as screen:
        status, kit_page = screen.get("/kit")
        assert status == 200 and b"prot is not known" in kit_page
        mended = {"port": tmp_path / "none", "link": "virtual", "pin": PIN, "pin_again": PIN}
        assert screen.post("/kit/settings", **mended)["said"]
        assert (tmp_path / "settings.toml.old").read_text() == 'prot = "x"'
        screen.start(person, "therapy", "assist")
        error = screen.wait_for_end()["error"]
        assert "none" in error and "--" not in error
        assert person.records.sessions() == []
        with wired(tmp_path) as board:
            screen.start(person, "signal")
            screen.wait_for(lambda view: view.get("summary") == "All electrodes are good.")
            screen.order("impedance")
            measured = screen.wait_for(lambda view: view["electrodes"][0]["impedance"])
            assert measured in ("11 kΩ, good", "12 kΩ, good", "13 kΩ, good")
            screen.start(person, "calibration", "attempt")
            screen.wait_for_look("rest")
            assert not board.current_on
            board.inject("unplug")
            assert screen.wait_for_end()["page"]
    assert "has disappeared" in person.records.session(1).ending


@pytest.fixture
def small_disk(tmp_path, program):
    """A tmpfs in a namespace of its own: (the command that enters it, its path there and here)."""
    (disk := tmp_path / "disk").mkdir()
    script = f"mount -t tmpfs -o size=60m tmpfs {disk} && echo mounted && exec cat"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([program("unshare"), "-rm", "sh", "-c", script], **pipes) as keeper:
        require(keeper.stdout.readline(), "user namespaces")
        enter = [program("nsenter"), f"--target={keeper.pid}", "-U", "-m", "--preserve-credentials"]
        yield enter, disk, type(disk)(f"/proc/{keeper.pid}/root{disk}")


def test_a_full_disk_ends_the_session_whole_and_the_station_starts_again(small_disk, tmp_path):
    enter, disk, outside = small_disk

    def fill():
        with suppress(OSError), (outside / "filler").open("ab", 0) as file:
            while file.write(bytes(2**16)):
                pass

    first = StationProcess(disk, command=[*enter, *MUBRIDGE])
    with wired(outside) as board, first, ScriptedScreen(first) as screen:
        base = screen.post("/new", name="Bea", **PLAN | {"modes": "guided"})["page"][:-6]
        screen.run = screen.post(f"{base}/start", kind="therapy", choice="guided")["run"]
        screen.wait_for(lambda view: view.get("done"))
        fill()
        full_s = board.time_s
        assert screen.wait_for_end()["page"]
        ended_s = board.time_s
    fill()
    with (
        StationProcess(disk, command=[*enter, *MUBRIDGE]) as station,
        ScriptedScreen(station) as screen,
    ):
        assert DISK_FULL.replace("'", "&#39;") in screen.get(f"{base}/sessions/1")[1].decode()
        assert "too full" in screen.post(f"{base}/start", kind="therapy", choice="guided")["error"]
        assert "error" in screen.post("/new", name="Cy", **PLAN)
        _, saved = screen.get(f"{base}/backup.zip")
        assert screen.post(f"{base}/delete", what="eeg", pin=PIN)["said"]
    with StationProcess(tmp_path / "other") as station, ScriptedScreen(station) as screen:
        assert screen.post("/kit/restore", file=saved, pin=PIN, pin_again=PIN)["page"]
    (person,) = station.folder.people()
    ((session, trials),) = person.records.each_with_trials()
    assert (session.assisted, trials[-1].finished) == (1, True)
    assert len(opened(person.place(session))[1]) / 250 >= max(full_s, ended_s - 1)


@pytest.mark.parametrize("status", [0, 1])
def test_switching_off_ends_the_session_and_then_asks_the_system(tmp_path, status):
    person, called = enrol(tmp_path), tmp_path / "called"
    (fake := tmp_path / "systemctl").write_text(f'#!/bin/sh\necho "$@" > {called}\nexit {status}\n')
    fake.chmod(0o700)
    only_the_fake = os.environ | {"PATH": str(tmp_path)}
    with (
        StationProcess(tmp_path, "--link", "virtual", env=only_the_fake) as station,
        ScriptedScreen(station) as screen,
    ):
        screen.start(person, "therapy", "passive")
        screen.wait_for_look("rest")
        answer = screen.post("/kit/off")
    assert "not allowed" in answer["error"] if status else "switching off" in answer["off"]
    assert called.read_text().split()[-1] == "poweroff"
    assert person.records.session(1).ending == STATION_STOPPED
