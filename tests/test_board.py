"""BrainFlow's real drivers, and the direct one, against the emulator."""

import gc
import time
from itertools import islice

import numpy as np
import pytest

from kit import acting
from mubridge import Board, Bundle, MubridgeError, Pipeline
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.cyton import UV_PER_COUNT, CytonEmulator, play, to_counts
from mubridge.emulator.faults import INJECTIONS
from mubridge.emulator.user import SimulatedUser
from mubridge.guard.faults import Fault
from mubridge.sources import board as board_module
from mubridge.sources import drivers

SIXTEEN = (*MOTOR_MONTAGE, "F3", "F4", "P3", "P4", "O1", "O2", "T7", "T8")
CYTON, DAISY = ("cyton", MOTOR_MONTAGE, 250), ("cyton-daisy", SIXTEEN, 125)


@pytest.fixture(params=[drivers.BRAINFLOW, drivers.DIRECT])
def driver(request, monkeypatch):
    monkeypatch.setenv(drivers.VARIABLE, request.param)
    return request.param


def read(board, count):
    samples = []
    for chunk in board.chunks():
        samples.extend(chunk.samples)
        if len(samples) >= count:
            return np.array(samples[:count])


@pytest.mark.parametrize(("name", "montage", "rate_hz"), [CYTON, DAISY])
def test_samples_arrive_as_sent(name, montage, rate_hz, driver):
    sent = SimulatedUser(montage, rate_hz).read(4 * rate_hz)
    with (
        CytonEmulator(play(sent), name != "cyton", speed=5) as emulator,
        Board(name, emulator.port, montage) as board,
    ):
        assert (board.info.channels, board.info.rate_hz, board.driver) == (montage, rate_hz, driver)
        np.testing.assert_allclose(read(board, len(sent)), to_counts(sent) * UV_PER_COUNT, 1e-6)


EXPECTED = {
    "lost-packet": Fault.DROP,
    "lost-packets": Fault.GAP,
    "lost-256": Fault.STALE,
    "silence": Fault.STALE,
    "flipped-bit": Fault.SPIKE,
    "lost-byte": Fault.DROP,
    "bad-footer": Fault.DROP,
    "false-header": Fault.STALE,
    "rail": Fault.RAIL,
    "flat": Fault.FLAT,
    "repeat": Fault.REPEATED,
}


def faults_after(bundle, layout, injections):
    """For each injection, the faults from it until the decoder has recovered."""
    name, montage, rate_hz = layout
    user = SimulatedUser(montage, rate_hz)
    with (
        CytonEmulator(user.read, name != "cyton", speed=3) as emulator,
        Board(name, emulator.port, montage) as board,
    ):
        pipeline = Pipeline(bundle, board.info)
        decisions = (decision for chunk in board.chunks() for decision in pipeline.push(chunk))
        next(decision for decision in decisions if decision.probabilities)
        found = {}
        for injection in injections:
            emulator.inject(injection)
            over_at = emulator.time_s + INJECTIONS[injection].packets / 250 + 1.2
            found[injection] = set()
            for decision in decisions:
                found[injection] |= {decision.fault} - {None}
                if decision.probabilities and emulator.time_s > over_at:
                    break
        return found


def test_every_cyton_fault_is_caught(simulated_bundle, driver):
    found = faults_after(Bundle.load(simulated_bundle("csp-lda")), CYTON, INJECTIONS)
    assert {name: found[name] for name in INJECTIONS if EXPECTED[name] not in found[name]} == {}


def test_a_lost_even_daisy_packet_is_a_gap(simulated_bundle, driver):
    found = faults_after(Bundle.load(simulated_bundle("csp-lda")), DAISY, ["lost-packet"])
    assert Fault.GAP in found["lost-packet"]


@pytest.mark.parametrize(
    ("attached", "chosen", "advice"),
    [(DAISY, "cyton", "Use --board cyton-daisy"), (CYTON, "cyton-daisy", "Use --board cyton,")],
)
def test_the_wrong_board_type_is_refused_before_any_decision(attached, chosen, advice, driver):
    name, montage, rate_hz = attached
    with (
        CytonEmulator(SimulatedUser(montage, rate_hz).read, name != "cyton", speed=3) as emulator,
        Board(chosen, emulator.port, MOTOR_MONTAGE) as board,
        pytest.raises(MubridgeError, match=advice),
    ):
        read(board, 2 * board.info.rate_hz)


def test_samples_that_waited_for_a_stalled_reader_never_fire(simulated_bundle, driver):
    bundle = Bundle.load(simulated_bundle("csp-lda"))
    with (
        CytonEmulator(play(acting([("right", 20)])), speed=5) as emulator,
        Board("cyton", emulator.port, MOTOR_MONTAGE) as board,
    ):
        pipeline, chunks = Pipeline(bundle, board.info), board.chunks()
        pipeline.push(next(chunks))
        time.sleep(1.5)
        backlog = pipeline.push(next(chunks))
    # BrainFlow's thread has gone on reading. For the direct driver, only the kernel keeps bytes.
    assert len(backlog) > (150 if driver == drivers.BRAINFLOW else 25)
    assert {decision.fault for decision in backlog} == {Fault.STALE}


def test_a_stream_that_falls_behind_is_stale_without_any_silence(driver):
    with (
        CytonEmulator(SimulatedUser().read, speed=0.7) as emulator,
        Board("cyton", emulator.port, MOTOR_MONTAGE) as board,
    ):
        assert any(chunk.stale for chunk in islice(board.chunks(), 30))


def test_a_second_reader_is_refused_and_does_not_end_the_first(driver):
    with (
        CytonEmulator(SimulatedUser().read, speed=5) as emulator,
        Board("cyton", emulator.port, MOTOR_MONTAGE) as board,
    ):
        with pytest.raises(MubridgeError, match="in use"):
            Board("cyton", emulator.port, MOTOR_MONTAGE).__enter__()
        gc.collect()
        assert len(read(board, 250)) == 250


def test_an_earlier_board_being_collected_does_not_end_a_later_one():
    with CytonEmulator(SimulatedUser().read, speed=5) as emulator:
        with Board("cyton", emulator.port, MOTOR_MONTAGE) as earlier:
            read(earlier, 10)
        with Board("cyton", emulator.port, MOTOR_MONTAGE) as later:
            del earlier
            gc.collect()
            assert len(read(later, 250)) == 250


def test_a_long_silence_ends_with_advice(monkeypatch, driver):
    monkeypatch.setattr(board_module, "GIVE_UP_SECONDS", 0.5)
    with (
        CytonEmulator(play(SimulatedUser().read(50))) as emulator,
        Board("cyton", emulator.port, MOTOR_MONTAGE) as board,
        pytest.raises(MubridgeError, match="no samples"),
    ):
        read(board, 100)


def test_unplugging_the_direct_driver_gives_a_stale_chunk_and_then_advice(monkeypatch):
    monkeypatch.setenv(drivers.VARIABLE, drivers.DIRECT)
    with (
        CytonEmulator(SimulatedUser().read) as emulator,
        Board("cyton", emulator.port, MOTOR_MONTAGE) as board,
    ):
        emulator.inject("unplug", 0.1)
        chunks, started_at = board.chunks(), time.thread_time()
        assert not len(next(chunk for chunk in chunks if chunk.stale).samples)
        assert time.thread_time() - started_at < board_module.STALE_SECONDS / 3  # it does not spin
        with pytest.raises(MubridgeError, match="disappeared"):
            next(chunks)


def test_other_boards_go_by_brainflow_s_name():
    with Board("SYNTHETIC_BOARD", None, ["c3", "-", "C4"]) as board:
        assert board.info.channels[:4] == ("C3", "-", "C4", "-")
        assert read(board, 50).shape == (50, 16)


def test_the_ganglion_has_four_channels_at_200_hz():
    info = Board("Ganglion", "/dev/ttyACM0", ["C3", "C4", "Cz", "CPz"]).info
    assert (len(info.channels), info.rate_hz) == (4, 200)
