import errno
import os
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from types import SimpleNamespace

import mne
import pytest

from kit import ROOT, acting, mubridge, read_rows, wait_until
from mubridge import Bundle, Chunk, MubridgeError, StreamInfo, keyring
from mubridge.bundle import NO_CONTROL
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.controller import VirtualController
from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.user import SimulatedUser
from mubridge.recorder import allowance, appending
from mubridge.service import decoding
from mubridge.service.deployment import BAD_SETTINGS, Deployment
from mubridge.service.settings import Settings
from mubridge.stopwatch import split_hops

BUNDLE = ROOT / "tests/stored/v1-csp-lda.mubridge"
SETTINGS = Settings(port="unplugged", montage=MOTOR_MONTAGE, link="none")


def release(folder, settings=SETTINGS):
    (folder / "release").mkdir()
    (folder / "release/settings.toml").write_text(settings.to_toml())
    shutil.copy(BUNDLE, folder / "release/bundle.mubridge")
    return folder / "release", folder / "own.toml", folder / "data"


def recordings(folder):
    return sorted((folder / "data/recordings").rglob("*.vhdr"))


def seconds_in(header):
    return mne.io.read_raw(header, verbose="ERROR").n_times / 250


class Failing:
    """A board that fails after each of these many seconds, at full speed, then ends the service."""

    info = StreamInfo(MOTOR_MONTAGE, 250)

    def __init__(self, *seconds):
        self.seconds, self.hops = list(seconds), 0
        self._samples = acting([("rest", 1)] * max(seconds))

    def __enter__(self):
        if not self.seconds:
            raise KeyboardInterrupt
        return self

    def __exit__(self, *_):
        pass

    def chunks(self):
        for hop in split_hops(self._samples[: 250 * self.seconds.pop(0)], 250):
            self.hops += 1
            yield Chunk(hop)
        raise MubridgeError("The board has gone.")


class Prompt(nullcontext):
    """A relay with no thread, so that nothing depends on the clock."""

    dropped = 0

    def __init__(self, consume, **_):
        super().__init__()
        self.put, self.close = lambda item: consume([item]), lambda _: True


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Runs the service on a board, with no pauses, and returns what it told systemd."""
    monkeypatch.setattr(decoding, "PULSE_SECONDS", 0)
    monkeypatch.setattr("mubridge.recorder.Relay", Prompt)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    paths = release(tmp_path)

    def serve(board, **settings):
        monkeypatch.setattr(decoding, "source", lambda _: board)
        deployment = replace(Deployment.open(*paths), settings=replace(SETTINGS, **settings))
        told = []
        with suppress(KeyboardInterrupt):
            decoding.Decoding(deployment, SimpleNamespace(alive=told.append)).run()
        return told

    return serve


def test_a_flapping_board_leaves_few_recordings_and_few_lines(serve, tmp_path, capsys):
    serve(Failing(*[2] * 100, 70, 2))
    assert [seconds_in(header) for header in recordings(tmp_path)] == [2] * 5 + [70, 2]
    assert len(list((tmp_path / "data/recordings/sub-unnamed").iterdir())) == 7
    log = capsys.readouterr().err
    assert log.count("is not recorded") == 1
    assert log.count("The board has gone") == 2
    assert len(log.splitlines()) < 20


def test_at_the_limit_it_decodes_on_and_deletes_nothing(serve, tmp_path, capsys):
    (old := tmp_path / "data/recordings/old.eeg").parent.mkdir(parents=True)
    old.write_bytes(bytes(600_000))
    told = serve(board := Failing(120, 2), recordings_limit_mb=1)
    assert board.hops == 122 * 25
    (header,) = recordings(tmp_path)
    assert 1 < seconds_in(header) < 50
    assert old.stat().st_size == 600_000
    assert "limit of 1 MB. Nothing was deleted" in capsys.readouterr().err
    assert any(text.startswith("Decoding.  NOT RECORDING") for text in told)
    old.unlink()
    serve(Failing(2), recordings_limit_mb=1)
    assert len(recordings(tmp_path)) == 2


def test_it_keeps_space_free(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(allowance.shutil, "disk_usage", lambda _: SimpleNamespace(free=499e6))
    assert "under 500 MB free" in "".join(serve(board := Failing(2)))
    assert (board.hops, recordings(tmp_path)) == (50, [])


@pytest.mark.parametrize("failure", ["write", "root", "subject"])
def test_a_disk_that_fails_does_not_stop_the_decoding(serve, tmp_path, monkeypatch, failure):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    if failure == "write":
        monkeypatch.setattr(appending.os, "pwrite", refuse)
    else:
        blocked = tmp_path / "data/recordings" / ("sub-unnamed" * (failure == "subject"))
        blocked.parent.mkdir(parents=True)
        blocked.touch()
    told = serve(board := Failing(3))
    assert board.hops == 3 * 25
    assert any(text.startswith("Decoding.") and "cannot be written" in text for text in told)


def test_a_loop_that_hangs_starves_the_watchdog(tmp_path, monkeypatch):
    class Hanging(Failing):
        def chunks(self):
            before = len(told)
            threading.Event().wait(0.5)
            raise KeyboardInterrupt(len(told) - before)

    told = []
    monkeypatch.setattr(decoding, "PULSE_SECONDS", 0.01)
    monkeypatch.setattr(decoding, "source", lambda _: Hanging(1))
    deployment = Deployment.open(*release(tmp_path))
    with pytest.raises(KeyboardInterrupt, match=r"^0$"):
        decoding.Decoding(deployment, SimpleNamespace(alive=told.append)).run()


def test_the_first_settings_format_is_still_read(tmp_path):
    settings = Settings().with_file(ROOT / "tests/stored/kit-1/settings.toml")
    assert (settings.montage, settings.subject) == (MOTOR_MONTAGE, "v1eegnet")
    assert settings.link_address == "serial:/dev/mubridge-controller"


def test_a_kit_s_own_settings_override_only_what_they_name(tmp_path):
    paths = release(tmp_path, replace(SETTINGS, subject="ann"))
    paths[1].write_text('Keep-Free-MB = "900"\nactions = "left = close; right = open"\n')
    settings = Deployment.open(*paths).settings
    assert (settings.subject, settings.keep_free_mb) == ("ann", 900)
    assert settings.meanings == {"left": "close", "right": "open"}


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ("format = 2", "later mubridge"),
        ("recording_limit_mb = 5", "recording_limit_mb is not known"),
        ("montage = 'C3,C4'", "no channel FC3"),
        ("actions = ['left']", "name each class once"),
        ("actions = ['feet=open']", "The classes are"),
        ("subject = '../ann'", "letters and digits"),
        ("scheme = 'direct'\nlink = 'virtual:chair'", "direct"),
        ("station = true\nrecord = false\nlink = 'virtual'", "cannot take record = false"),
        ("link = COM3", "not TOML"),
    ],
)
def test_a_mistake_in_the_settings_ends_it_for_good(tmp_path, own, cause):
    folder, settings, data = release(tmp_path)
    settings.write_text(own)
    result = mubridge("service", "--release", folder, "--settings", settings, "--folder", data)
    (message,) = result.stderr.splitlines()
    assert (result.returncode, cause in message) == (BAD_SETTINGS, True), message
    unit = (ROOT / "host/mubridge_host/deploy/system/mubridge.service").read_text()
    assert f"RestartPreventExitStatus={BAD_SETTINGS}\n" in unit


@pytest.mark.parametrize(("name", "cause"), [("typo.toml", "no file"), ("release", "Cannot read")])
def test_settings_that_cannot_be_read_are_a_mistake_too(tmp_path, name, cause):
    folder, _, data = release(tmp_path)
    options = "--release", folder, "--settings", tmp_path / name, "--folder", data, "--check"
    result = mubridge("service", *options)
    assert (result.returncode, cause in result.stderr) == (BAD_SETTINGS, True), result.stderr


def test_a_bundle_with_no_control_drives_nothing(tmp_path):
    paths = release(tmp_path)
    chance = replace(Bundle.load(BUNDLE), training={"verdict": {"verdict": NO_CONTROL}})
    chance.save(paths[0] / "bundle.mubridge")
    Deployment.open(*paths)
    paths[1].write_text('link = "serial:/dev/mubridge-controller"')
    with pytest.raises(MubridgeError, match="found no control"):
        Deployment.open(*paths)


# libfaketime 0.9.10 breaks the system call behind time.sleep.
UNDER_FAKETIME = """
import select, time
time.sleep = lambda seconds: select.select([], [], [], seconds)
from mubridge.cli import main
main()
"""


@contextmanager
def plugged(device, name):
    with device:
        name.symlink_to(device.port)
        yield device
    name.unlink()


@pytest.mark.alone
def test_it_outlasts_missing_devices_replugging_and_a_clock_that_jumps(tmp_path, program):
    eeg, port, clock = (tmp_path / name for name in ("eeg", "controller", "clock"))
    folder, own, data = release(tmp_path, replace(SETTINGS, port=str(eeg), link=f"serial:{port}"))
    commands, told = [], []
    controller = VirtualController(lambda: commands.append(None))
    keyring.save(controller.key)

    def hear(words):
        told.append(notices.recv(4096).decode())
        return words in told[-1]

    def decode_for(hops):
        wanted = len(commands) + hops
        wait_until(lambda: len(commands) >= wanted, 20)

    def jump(offset):
        (tmp_path / "next").write_text(offset)
        (tmp_path / "next").replace(clock)

    jump("+0")
    environment = os.environ | {
        "NOTIFY_SOCKET": f"@{tmp_path}",
        "LD_PRELOAD": mubridge(
            "-m", "now", "printenv", "LD_PRELOAD", command=[program("faketime")]
        ).stdout.strip(),
        "FAKETIME_TIMESTAMP_FILE": str(clock),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    command = [sys.executable, "-c", UNDER_FAKETIME, "service", "--release", folder]
    own.touch()
    command += ["--settings", own, "--folder", data]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind(f"\0{tmp_path}")
        notices.settimeout(10)
        service = subprocess.Popen(command, env=environment)
        try:
            assert hear(f"READY=1\nWATCHDOG=1\nSTATUS=Waiting for {eeg} and {port}")
            with plugged(controller, port):
                with plugged(CytonEmulator(SimulatedUser().read), eeg):
                    for offset in ("-3000d", "+3000d"):
                        decode_for(35)
                        jump(offset)
                    decode_for(35)
                wait_until(lambda: hear(f"Waiting for {eeg} to"), 20)
                jump("-6000d")
                with plugged(CytonEmulator(SimulatedUser().read), eeg):
                    decode_for(35)
                    service.terminate()
                    assert service.wait(10) == 0
        finally:
            service.kill()
    assert sum("WATCHDOG=1\nSTATUS=Decoding." in text for text in told) >= 3
    first, second = recordings(tmp_path)
    assert ("ses-0001" in first.name, "ses-0002" in second.name) == (True, True)
    rows = read_rows(min(data.rglob("*_decisions.csv")))
    assert len(rows) >= 100 and rows[99]["p_rest"]
