"""`doctor` on the computer and the board. test_controller.py has it on the link."""

import errno
import grp
import os
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from mubridge import MubridgeError
from mubridge.checkup import dongle, machine, stream
from mubridge.cli import main
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.controller import VirtualController
from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.terminal import TerminalDevice
from mubridge.emulator.user import SimulatedUser
from mubridge.guard.packets import CounterRule
from mubridge.sources import Chunk, StreamInfo, direct_driver, drivers, port
from mubridge.sources.catalogue import CYTON_RAIL_UV
from mubridge.sources.finding import Port
from mubridge.sources.holders import holders
from test_computer import JETSON, OC, PI, tree, vcgencmd

INFO = StreamInfo(MOTOR_MONTAGE, 250, rail_uv=CYTON_RAIL_UV, counter=CounterRule(256))


@pytest.fixture(autouse=True)
def plain_computer(monkeypatch):
    """The tests' own computer may be throttled, paused, or have a dongle."""
    monkeypatch.setenv(drivers.VARIABLE, drivers.DIRECT)
    monkeypatch.setattr(machine, "find_ports", list)
    monkeypatch.setattr(direct_driver, "GREETING_SECONDS", 60)


@pytest.fixture
def doctor(monkeypatch):
    monkeypatch.setattr(machine.computer, "throttling", lambda _: machine.computer.Throttling())

    def run(*arguments):
        result = CliRunner().invoke(main, ["doctor", *arguments], catch_exceptions=False)
        return result.exit_code, result.output

    return run


def said(findings):
    return "\n".join(map(str, findings))


def failures(text):
    return [line for line in text.splitlines() if line.startswith("FAIL")]


def test_the_driver_is_named_and_a_ganglion_s_owner_is_sent_to_the_build_guide(doctor, monkeypatch):
    monkeypatch.delenv(drivers.VARIABLE)
    status, text = doctor()
    assert (status, "the BrainFlow driver" in text, "Ganglion" in text) == (0, True, False)
    monkeypatch.setattr(drivers, "brainflow_problem", lambda: "it is for x86")
    status, text = doctor()
    assert (status, "the direct driver, since it is for x86" in text) == (0, True)
    assert "For a Ganglion or any other board, build BrainFlow from source: https://" in text


@pytest.mark.parametrize(
    ("files", "expected", "failed"),
    [
        (PI | vcgencmd("throttled=0x0"), "ok    No under-voltage is on record", 0),
        (PI | vcgencmd("throttled=0x50005"), "FAIL  There is under-voltage now. Use the maker", 2),
        (PI | vcgencmd("throttled=0x50000"), "FAIL  There has been under-voltage. Use the", 1),
        (PI | vcgencmd("throttled=0x80008"), "FAIL  The processor is throttled now. Mend", 1),
        (PI, "usermod -aG video", 0),
        (JETSON | {OC.format(3): "9"}, "note  The processor has been throttled", 0),
        ({}, "note  This computer does not report under-voltage", 0),
    ],
)
def test_power_and_heat(tmp_path, files, expected, failed):
    text = said(machine.check_computer(tree(tmp_path, files)))
    assert expected in text
    assert len(failures(text)) == failed


def test_a_forbidden_port_names_its_group(monkeypatch):
    """Made up, since root may open anything."""

    def forbid(*_):
        raise OSError(errno.EACCES, "Permission denied")

    status = SimpleNamespace(st_gid=20, st_mode=0o660)
    monkeypatch.setattr(port, "os", SimpleNamespace(**vars(os)))
    monkeypatch.setattr(port.os, "stat", lambda _: status)
    monkeypatch.setattr(port.os, "open", forbid)
    monkeypatch.setattr(grp, "getgrgid", {20: SimpleNamespace(gr_name="uucp")}.get)
    ports = [Port("absent0", "cyton", "dongle"), Port("absent1", "other", "modem")]
    monkeypatch.setattr(machine, "find_ports", lambda: ports)
    (listed,) = failures(said(machine.check_ports()))
    (opened,) = failures(said(stream.check_board("cyton", "absent0", [])))
    assert "usermod -aG uucp" in listed and "usermod -aG uucp" in opened
    status.st_mode = 0o600
    assert "sudo chown" in said(machine.check_ports())


def test_a_program_that_has_the_port_is_named_and_nothing_is_sent(doctor):
    with CytonEmulator(SimulatedUser().read) as emulator:
        descriptor = os.open(emulator.port, os.O_RDONLY | os.O_NOCTTY)
        other = subprocess.Popen(["sleep", "600"], stdin=descriptor)
        try:
            status, text = doctor("--board", "cyton", "--port", emulator.port)
        finally:
            other.kill()
            other.wait()
            os.close(descriptor)
    assert (status, emulator.first_greeted_at) == (1, None)
    assert f"in use by sleep (process {other.pid}). Close it" in text


def test_another_user_s_service_is_found_by_its_lock(tmp_path):
    with CytonEmulator(SimulatedUser().read) as emulator, ExitStack() as stack:
        port.claim(emulator.port, stack)
        with open("/proc/locks") as locks:
            files = {"proc/locks": locks.read(), f"proc/{os.getpid()}/comm": "mubridge\n"}
        files[f"proc/{os.getpid()}/cgroup"] = "0::/system.slice/mubridge.service\n"
        assert holders(emulator.port, tree(tmp_path, files)) == [
            f"mubridge (process {os.getpid()}), which `sudo systemctl stop mubridge` stops"
        ]
        with pytest.raises(MubridgeError, match=rf"in use by .*\(process {os.getpid()}\)"):
            port.claim(emulator.port, stack)


@pytest.mark.parametrize(
    ("emulated", "chosen", "advice"),
    [
        (
            {"daisy": True},
            "cyton",
            "with a Daisy module answers, with firmware v3.1.2. Use --board",
        ),
        ({}, "daisy", "Use --board cyton, or reseat"),
        ({"switched_on": False}, "cyton", "though its dongle does. Put the board's switch at PC"),
    ],
)
def test_the_wrong_board_or_none(doctor, emulated, chosen, advice):
    with CytonEmulator(SimulatedUser().read, **emulated) as emulator:
        status, text = doctor("--board", chosen, "--port", emulator.port, "--link", "virtual")
    (failure,) = failures(text)
    assert (status, advice in failure, "hand" in text) == (1, True, False)


def test_a_greeting_that_lists_no_converters_leaves_the_daisy_to_the_samples():
    assert dongle.judge_greeting("OpenBCI V3 16 channel\n$$$", "cyton-daisy").passed


class Chatterer(TerminalDevice):
    def _serve(self):
        self._receive(0.01)
        self._transmit(b"$GPGGA,123519,4807.038,N\r\n", 0)


@pytest.mark.parametrize(
    ("device", "patience", "advice"),
    [(VirtualController, 60, "is a mubridge controller"), (Chatterer, 0.1, "no Cyton greets")],
)
def test_something_else_on_the_port(doctor, monkeypatch, device, patience, advice):
    monkeypatch.setattr(direct_driver, "GREETING_SECONDS", 0.1)
    monkeypatch.setattr(dongle, "HELLO_SECONDS", patience)
    with device() as other:
        assert advice in failures(doctor("--board", "cyton", "--port", other.port)[1])[0]


def test_a_ganglion_s_dongle_is_known_by_its_usb_id(doctor, monkeypatch):
    monkeypatch.setattr(dongle, "find_ports", lambda: [Port("absent", "ganglion", "dongle")])
    assert "Use --board ganglion" in doctor("--board", "cyton", "--port", "absent")[1]


def test_the_latency_timer_is_found_behind_a_link(tmp_path):
    (link := tmp_path / "mubridge-eeg").symlink_to("ttyUSB3")
    timer = "sys/bus/usb-serial/devices/ttyUSB3/latency_timer"
    assert not list(dongle.check_latency_timer(str(link), tmp_path))
    (slow,) = dongle.check_latency_timer(str(link), tree(tmp_path, {timer: "16\n"}))
    assert slow.passed is False
    assert "is 16 ms" in slow.text and f"echo 1 | sudo tee /{timer}" in slow.text
    (quick,) = dongle.check_latency_timer(str(link), tree(tmp_path, {timer: "1\n"}))
    assert quick.passed


def judged(size=10, lost=(), late=(), railed=(), count=1000):
    samples = SimulatedUser().read(count)
    samples[:, railed] = CYTON_RAIL_UV
    kept = np.delete(np.arange(count), lost)
    arrivals = []
    for index, rows in enumerate(np.split(kept, range(size, len(kept), size))):
        chunk = Chunk(samples[rows], rows % 256, index in late)
        arrivals.append(stream.Arrival(rows[-1] / 250, chunk))
    return said(stream.judge_stream(arrivals, INFO))


@pytest.mark.parametrize(
    ("trouble", "expected", "failed"),
    [
        ({}, "ok    All electrodes are good.", 0),
        ({"late": [0, 1]}, "ok    Samples come steadily: every 40 ms", 0),
        ({"size": 25}, "FAIL  Samples come in bursts: every 100 ms", 1),
        ({"late": [50]}, "FAIL  Some samples were too late", 1),
        ({"lost": [300]}, "note  Packets were lost in 1 of 100 hops", 0),
        ({"lost": range(300, 320)}, "FAIL  Packets were lost in 1 of 98 hops", 1),
        ({"railed": [2]}, "FAIL  C3 is not making contact: part the hair", 1),
        ({"count": 10}, "note  Too few samples", 0),
    ],
)
def test_a_stream_is_judged(trouble, expected, failed):
    text = judged(**trouble)
    assert expected in text
    assert len(failures(text)) == failed


@pytest.mark.alone
@pytest.mark.parametrize(
    ("burst_seconds", "seconds", "expected"),
    [(0.016, 2.2, "All electrodes are good"), (0.5, 0.9, "FAIL  Samples come in bursts")],
)
def test_an_emulated_board(doctor, monkeypatch, burst_seconds, seconds, expected):
    monkeypatch.setattr(stream, "LISTEN_SECONDS", seconds)
    with CytonEmulator(SimulatedUser().read, burst_seconds=burst_seconds) as emulator:
        montage = ",".join(MOTOR_MONTAGE)
        status, text = doctor("--board", "cyton", "--port", emulator.port, "--montage", montage)
    assert expected in text
    assert status == len(failures(text)) == expected.count("FAIL"), text


@pytest.mark.parametrize("arguments", ["--port p", "--link-only", "--board lsl"])
def test_options_that_make_no_sense_are_refused(doctor, arguments):
    assert doctor(*arguments.split())[0] == 2
