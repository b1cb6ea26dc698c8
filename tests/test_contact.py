"""Setting up: electrode contact, impedance and finding the ports."""

import math
import os
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from kit import wait_until
from mubridge import Board, MubridgeError
from mubridge.contact import Contact, ContactCheck, summary
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.user import SimulatedUser
from mubridge.impedance import ImpedanceCheck
from mubridge.sources import Chunk, StreamInfo, finding
from mubridge.sources.catalogue import CYTON_RAIL_UV
from mubridge_host.recording import Recording
from real_eeg import DAISY_CHANNELS, microvolts_of

SIXTEEN = (*MOTOR_MONTAGE, "F3", "F4", "P3", "P4", "O1", "O2", "T7", "T8")
RATES = [100, 110, 125, 160, 200, 250, 512.5, 1000]


def stream(channels=MOTOR_MONTAGE, rate_hz=250):
    return StreamInfo(tuple(channels), rate_hz, rail_uv=CYTON_RAIL_UV)


def checked(samples, rate_hz=250):
    check = ContactCheck(stream(SIXTEEN[: samples.shape[1]], rate_hz))
    check.push(Chunk(samples))
    return check


def states(check):
    return [contact.state for contact in check.contacts()]


def states_throughout(samples, rate_hz):
    """(half seconds, channels), once there is enough to judge."""
    step, found = round(rate_hz / 2), []
    check = checked(samples[: 4 * step + 4], rate_hz)
    for start in range(4 * step + 4, len(samples), step):
        check.push(Chunk(samples[start : start + step]))
        found.append(states(check))
    return np.array(found)


def wave(hertz, rms_uv, count, rate_hz=250):
    return (
        rms_uv * math.sqrt(2) * np.sin(2 * np.pi * hertz * np.arange(count) / rate_hz + np.pi / 4)
    )


@pytest.mark.parametrize(("rate_hz", "mains_hz"), [(100, 60), (125, 60), (200, 50), (250, 50)])
def test_the_simulated_user_is_good_through_blinks(rate_hz, mains_hz):
    user = SimulatedUser((*MOTOR_MONTAGE, "Fp1"), rate_hz, mains_hz=mains_hz)
    assert (states_throughout(user.read(30 * rate_hz), rate_hz) == "good").all()


@pytest.mark.parametrize("mains_hz", [50, 60])
@pytest.mark.parametrize("rate_hz", RATES)
def test_each_problem_is_named_on_its_own_channel(rate_hz, mains_hz):
    count, random = round(3 * rate_hz), np.random.default_rng(0)
    samples = 170_000 + 10 * random.standard_normal((count, 7))
    samples[:, 0] += np.linspace(0, 3000, count) + wave(mains_hz, 300, count, rate_hz)
    samples[:, 1] = -CYTON_RAIL_UV
    samples[:, 2] = 40_000
    samples[:, 3] += wave(mains_hz, 3000, count, rate_hz)
    samples[:, 4] += wave(20, 100, count, rate_hz)
    samples[count // 2 :, 5] -= 20_000
    samples[:, 6] = np.nan
    contacts = checked(samples, rate_hz).contacts()
    assert [c.state for c in contacts] == [
        "good",
        "rail",
        "flat",
        "mains",
        "noisy",
        "noisy",
        "flat",
    ]
    assert [bool(contact.advice) for contact in contacts] == [False] + [True] * 6
    assert contacts[3].mains_uv == pytest.approx(3000, rel=0.05)
    assert contacts[4].rms_uv == pytest.approx(100, rel=0.05)


def test_missing_samples_leave_everything_finite_and_pass():
    user = SimulatedUser()
    samples = user.read(750)
    samples[[0, 400, -1], :3] = np.nan, np.inf, 1e300
    check = checked(samples)
    assert states(check) == ["good"] * 8
    assert np.isfinite([contact[3:] for contact in check.contacts()]).all()
    check.push(Chunk(user.read(1000)))
    assert np.abs(check.traces()).max() < 200


def test_it_waits_at_first_and_after_a_silence_and_leaves_out_unused_inputs():
    check, user = ContactCheck(stream(["C3", "-", "C4", *"-----"])), SimulatedUser()
    assert [contact[:2] for contact in check.contacts()] == [("C3", "waiting"), ("C4", "waiting")]
    assert check.traces() == [[0] * 200] * 2
    samples = user.read(500)
    samples[:, 1] = CYTON_RAIL_UV
    check.push(Chunk(samples))
    assert states(check) == ["good", "good"]
    for _ in range(5):
        check.push(Chunk(user.read(0), stale=True))
    assert states(check) == ["waiting", "waiting"]


@pytest.mark.parametrize("rate_hz", RATES)
def test_traces_keep_the_rhythm_without_offset_drift_or_mains(rate_hz):
    count = round(7 * rate_hz)
    hum = wave(50, 200, count, rate_hz) + wave(60, 200, count, rate_hz)
    samples = np.column_stack([np.linspace(1e5, 1.05e5, count) + hum, wave(10, 20, count, rate_hz)])
    nothing, rhythm = np.array(checked(samples, rate_hz).traces())
    assert np.abs(nothing).max() <= 5
    assert rhythm.std() == pytest.approx(20, rel=0.1)
    assert np.abs(np.fft.rfft(rhythm)).argmax() == 10 * 4


def test_traces_scroll_without_changing_however_the_samples_come():
    samples = SimulatedUser().read(1500)
    check = checked(samples[:1250])
    before = np.array(check.traces())
    for piece in np.array_split(samples[1250:], 37):
        check.push(Chunk(piece))
    np.testing.assert_array_equal(np.array(check.traces())[:, :150], before[:, 50:])


@pytest.mark.parametrize(
    ("found", "words"),
    [
        ([], "Waiting"),
        (["waiting"] * 8, "Waiting"),
        (["good"] * 8, "All electrodes are good"),
        (["rail"], "FC3 is not making contact"),
        (["good", "good", "mains", "good"], "C3 is picking up hum"),
        (["noisy", "good", "rail", "good"], "Of 2 electrodes to fix, start with C3"),
        (["rail"] * 7 + ["good"], "reference ear clip"),
        (["mains"] * 8, "bias and reference ear clips"),
        (["rail", "noisy", "mains", "noisy"], "reference and bias ear clips"),
    ],
)
def test_the_summary_names_what_to_fix_first(found, words):
    sentence = summary([Contact(n, s, "", 0, 0) for n, s in zip(SIXTEEN, found, strict=False)])
    assert words in sentence
    assert sentence.index(".") == len(sentence) - 1


def gui_samples(path):
    return microvolts_of(Recording(path))


def test_real_eeg_is_good(data):
    daisy = microvolts_of(Recording(data / "daisy-days/day2-run1.xdf", DAISY_CHANNELS))
    assert (states_throughout(daisy, 125) == "good").mean() > 0.995
    blinks_and_jaw = gui_samples(data / "openbci/gui-v5-blinks-jaw-alpha.txt")
    assert (states_throughout(blinks_and_jaw, 250) == "good").mean() > 0.99
    for person in ("S015", "S020"):  # the largest EEG and the smallest
        source = Recording(data / f"eegmmidb/{person}/{person}R04.edf").source(MOTOR_MONTAGE)
        samples = np.concatenate([chunk.samples for chunk in source.chunks()])
        assert (states_throughout(samples, 160) == "good").mean() > 0.995


def test_a_real_cyton_with_loose_inputs_is_never_good(data):
    samples = gui_samples(data / "openbci/gui-v5-cyton-railed.txt")
    assert set(states_throughout(samples, 250).flat) == {"rail", "mains"}
    assert "ear clip" in summary(checked(samples).contacts())


class Paced:
    """A signal that waits for its reader, so that a busy machine cannot make a command late."""

    def __init__(self, rate_hz):
        self._user = SimulatedUser(SIXTEEN[: 8 * 250 // rate_hz], rate_hz)
        self._hops = threading.Semaphore(8)
        self._hop, self._unpaid = rate_hz // 25, 0

    def __call__(self, count):
        self._hops.acquire(timeout=0.5)
        return self._user.read(count)

    def follow(self, board):
        for chunk in board.chunks():
            yield chunk
            hops, self._unpaid = divmod(self._unpaid + len(chunk.samples), self._hop)
            for _ in range(hops):
                self._hops.release()


@pytest.mark.parametrize(("name", "rate_hz"), [("cyton", 250), ("cyton-daisy", 125)])
def test_impedance_through_brainflow(name, rate_hz):
    inputs, signal = 8 * 250 // rate_hz, Paced(rate_hz)
    montage, kilohms = ["-"] * inputs, [50.0] * inputs
    for index, channel, value in [(0, "C3", 5), (2, "Cz", math.inf), (-1, "C4", 900)]:
        montage[index], kilohms[index] = channel, value
    with (
        CytonEmulator(signal, name != "cyton", speed=10, kilohms=kilohms) as emulator,
        Board(name, emulator.port, montage) as board,
    ):
        check, chunks = ImpedanceCheck(board.info, board.send), signal.follow(board)
        counters, order = list(next(chunks).counters), {}
        check.start()
        while check.running:
            order[check.testing] = list(check.kilohms)
            chunk = next(chunks)
            counters.extend(chunk.counters)
            check.push(chunk)
        while emulator.current_on:
            next(chunks)
    assert order == {"C3": [], "Cz": ["C3"], "C4": ["C3", "Cz"]}
    assert check.kilohms == pytest.approx({"C3": 5, "Cz": math.inf, "C4": 900}, abs=0.7)
    after_jumps = np.array(counters[1:])[np.diff(counters) % 256 != inputs // 8]
    assert set(after_jumps) == {0}


def test_stopping_is_safe_once_the_port_has_gone():
    with (
        CytonEmulator(SimulatedUser().read, speed=5) as emulator,
        Board("cyton", emulator.port, MOTOR_MONTAGE) as board,
    ):
        check = ImpedanceCheck(board.info, board.send)
        next(board.chunks())
        check.start()
        emulator.inject("unplug")
        emulator.wait()
        wait_until(lambda: not os.path.exists(emulator.port))
        check.stop()
        with pytest.raises(MubridgeError, match="does not answer"):
            check.start()
        assert not check.running
    check.stop()


def test_the_commands_drive_one_n_pin_at_a_time_and_end_with_the_defaults():
    sent = []
    check = ImpedanceCheck(stream(["-"] * 7 + ["C3", "C4"] + ["-"] * 6 + ["Cz"], 125), sent.append)
    check.stop()
    check.start()
    for _ in range(2):
        check.push(Chunk(np.zeros((5000, 16))))
    check.stop()
    check.stop()
    assert sent == ["z801Z", "z800ZzQ01Z", "zQ00ZzI01Z", "d"]
    assert (check.running, check.testing, list(check.kilohms)) == (False, None, ["C3", "C4"])


def measured(samples):
    check = ImpedanceCheck(stream(["C3", *"-------"]), lambda _: None)
    check.start()
    check.push(Chunk(samples))
    return check.kilohms["C3"]


def test_mains_and_a_lost_packet_do_not_move_the_impedance():
    samples = SimulatedUser().read(500)
    samples[:, 0] += wave(31.25, 6 * 12.2 / math.sqrt(2), 500) + wave(50, 500, 500)
    assert measured(np.delete(samples, 300, axis=0)) == pytest.approx(10, abs=0.7)


@pytest.mark.parametrize("value", [CYTON_RAIL_UV, 0.0, math.nan, None])
def test_a_channel_without_the_test_current_does_not_read_low(value):
    assert (
        measured(np.full((500, 8), value) if value is not None else SimulatedUser().read(500))
        == math.inf
    )


def test_other_boards_have_no_impedance_check():
    with pytest.raises(MubridgeError, match="Only a Cyton"):
        ImpedanceCheck(stream(MOTOR_MONTAGE[:4], 200), pytest.fail).start()


def test_the_emulator_takes_no_letter_of_a_lead_off_command_for_another():
    with CytonEmulator(SimulatedUser().read) as emulator:
        port = os.open(emulator.port, os.O_RDWR | os.O_NOCTTY)

        def reply(command):
            os.write(port, command)
            return os.read(port, 100)

        assert reply(b"zQ01Z").startswith(b"Success")
        assert reply(b"zbvdZ").startswith(b"Failure")
        assert (emulator.current_on, emulator.time_s) == (True, 0)
        assert reply(b"d").endswith(b"$$$")
        assert not emulator.current_on
        os.close(port)


def test_ports_are_known_by_their_usb_ids(monkeypatch, tmp_path):
    listed = [
        SimpleNamespace(device=str(tmp_path / name), vid=vid, pid=pid, product=product)
        for name, vid, pid, product in [
            ("ttyAMA0", None, None, None),
            ("ttyUSB0", 0x0403, 0x6015, "FT231X USB UART"),
            ("ttyUSB1", 0x10C4, 0xEA60, None),
            ("ttyACM0", 0x2458, 0x0001, "Low Energy Dongle"),
            ("ttyACM1", 0x2E8A, 0x0005, "Board in FS mode"),
            ("ttyACM2", 0x1546, 0x01A8, "A GPS"),
            ("ttyACM3", 0x1234, 0x0001, None),
        ]
    ]
    monkeypatch.setattr(finding.list_ports, "comports", lambda: listed)
    monkeypatch.setattr(finding, "BY_ID", tmp_path / "by-id")
    assert finding.find_ports()[-2].path == str(tmp_path / "ttyUSB0")
    (tmp_path / "by-id").mkdir()
    (tmp_path / "by-id/usb-FTDI").symlink_to("../ttyUSB0")
    ports = finding.find_ports()
    assert {os.path.relpath(port.path, tmp_path): port.kind for port in ports} == {
        "by-id/usb-FTDI": "cyton",
        "ttyUSB1": "controller",
        "ttyACM0": "ganglion",
        "ttyACM1": "controller",
        "ttyACM2": "other",
        "ttyACM3": "other",
    }
    assert [p.description for p in ports if p.kind == "other"] == ["A GPS", "USB device 1234:0001"]
