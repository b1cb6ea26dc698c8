"""The direct driver beside BrainFlow, and the choice between them."""

import ctypes
import os
import subprocess
import sys
import time
from contextlib import closing
from itertools import pairwise
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mubridge import Board, MubridgeError
from mubridge.emulator.cyton import MAX_COUNT, UV_PER_COUNT, CytonEmulator, encode_packets, play
from mubridge.emulator.faults import INJECTIONS
from mubridge.guard.faults import Fault
from mubridge.guard.packets import CounterCheck
from mubridge.sources import brainflow_driver, drivers
from mubridge.sources.brainflow_driver import BrainFlowDriver
from mubridge.sources.catalogue import CYTONS, GANGLIONS
from mubridge.sources.cyton_packets import PACKET_BYTES, CytonParser
from mubridge.sources.port import Address, parse_address

LAST_COUNT = 0x123456


def packets_of(counts, daisy):
    return encode_packets(counts * UV_PER_COUNT, 0, daisy)


def random_counts(rng, samples, daisy):
    return rng.integers(-MAX_COUNT - 1, MAX_COUNT + 1, (samples, 16 if daisy else 8))


def damaged_stream(daisy):
    """Clean packets, each of the emulator's faults on either half, then random damage."""
    rng = np.random.default_rng(0)
    counts = random_counts(rng, 300, daisy)
    counts[:4] = np.array([-MAX_COUNT - 1, MAX_COUNT, -1, 0])[:, None]
    clean = packets_of(counts, daisy)
    stream = clean[1:]  # with Daisy, the first sample has no other half
    for injection in INJECTIONS.values():
        for start in (10, 11):
            count = min(injection.packets, 30)
            hurt = [injection.damage(clean[start + n], n, clean[:start]) for n in range(count)]
            stream += [*clean[:start], *hurt, *clean[start + count : 50]]
    stream += [packet[:-1] + bytes([footer]) for footer, packet in enumerate(clean[:256])]
    for packet in clean * 3:
        start, end = sorted(rng.integers(0, PACKET_BYTES + 1, 2))
        noise = bytes(rng.choice([0xA0, 0xC0, 0x24, rng.integers(256)], rng.integers(4)).tolist())
        stream.append(packet[:start] + noise + packet[end:] if rng.random() < 0.3 else packet)
    last = packets_of(np.full((1, counts.shape[1]), LAST_COUNT), daisy)
    return b"".join([*stream, bytes(PACKET_BYTES), *last])


class Recital(CytonEmulator):
    """Sends given bytes, as fast as they are taken."""

    def __init__(self, stream, daisy):
        super().__init__(play(np.empty((0, 8))), daisy)
        self._stream = stream

    def _send_packet(self):
        self._transmit(self._stream, 60)
        self._due = None


def read_through(driver_name, board, command, monkeypatch):
    monkeypatch.setenv(drivers.VARIABLE, driver_name)
    with Recital(damaged_stream(CYTONS[board]), CYTONS[board]) as emulator:
        driver = drivers.make_driver(board, Address(emulator.port))
        assert driver.name == driver_name
        driver.open()
        try:
            driver.send(command)
            driver.start()
            rows = []
            while not rows or round(rows[-1][-1, 0] / UV_PER_COUNT) != LAST_COUNT:
                rows.append(np.column_stack(driver.read(1, time.monotonic() + 60)))
        finally:
            driver.close()
    return (driver.inputs, driver.rate_hz), np.concatenate(rows)


@pytest.mark.parametrize(
    ("board", "gains"), [("cyton", "x3020110X"), ("cyton-daisy", "x2000110XxW050110X")]
)
def test_both_drivers_give_the_same_bits_from_clean_and_damaged_bytes(board, gains, monkeypatch):
    layout, ours = read_through("direct", board, gains, monkeypatch)
    their_layout, theirs = read_through("brainflow", board, gains, monkeypatch)
    assert layout == their_layout
    assert len(ours) > 1000
    np.testing.assert_array_equal(ours.view(np.uint64), theirs.view(np.uint64))


def parse(pieces, daisy):
    parser = CytonParser(daisy)
    return np.concatenate([np.column_stack(parser.feed(piece)) for piece in [b"", *pieces]])


GARBAGE = st.lists(st.sampled_from([0xA0, 0xC0, 0xC6, 0xC7, 0x0A, 0, 1]), max_size=70).map(bytes)


@settings(max_examples=150)
@given(st.booleans(), st.integers(0, 99), GARBAGE, st.lists(st.integers(0, 500)))
def test_splits_change_nothing_and_garbage_spares_what_follows(daisy, seed, garbage, cuts):
    counts = random_counts(np.random.default_rng(seed), 6, daisy)
    stream = garbage + bytes(PACKET_BYTES) + b"".join(packets_of(counts, daisy))
    edges = [0, *sorted(cuts), None]
    rows = parse([stream[a:b] for a, b in pairwise(edges)], daisy)
    np.testing.assert_array_equal(rows, parse([stream], daisy))
    np.testing.assert_array_equal(np.rint(rows[-6:, :-1] / UV_PER_COUNT), counts)
    np.testing.assert_array_equal(rows[-6:, -1], np.arange(6) * (1 + daisy))


@given(st.booleans(), st.integers(0, 150), st.integers(1, 5))
def test_the_parser_knows_the_byte_that_completes_a_hop(daisy, fed, wanted):
    stream = b"".join(packets_of(random_counts(np.random.default_rng(0), 12, daisy), daisy))
    parser = CytonParser(daisy)
    parser.feed(stream[:fed])
    last = fed + parser.bytes_for(wanted) - 1
    assert len(parser.feed(stream[fed:last])[0]) == wanted - 1
    assert len(parser.feed(stream[last : last + 1])[0]) == 1


def test_the_default_settings_restore_the_gain():
    parser = CytonParser(daisy=False)
    parser.follow("x1000110Xx2000110Xdx3050110X")
    samples, _ = parser.feed(packets_of(np.ones((1, 8)), False)[0])
    assert list(samples[0] / UV_PER_COUNT) == pytest.approx([1, 1, 2, 1, 1, 1, 1, 1])


# A cycle of packet numbers, as BrainFlow passes them on, by firmware and accelerometer.
GANGLION_CYCLES = {
    "2": [0, *np.repeat(range(101, 201), 2)],
    "2 with": [0, *np.repeat(range(1, 101), 2)],
    "3": np.repeat(range(100, 200), 2),
    "3 with": np.repeat(range(100), 2),
}


@pytest.mark.parametrize("name", GANGLIONS)
@pytest.mark.parametrize("firmware", GANGLION_CYCLES)
def test_a_ganglion_of_either_firmware_shows_its_losses_and_no_others(name, firmware, monkeypatch):
    def faults(numbers):
        rows = np.zeros((15, len(numbers)))
        rows[0] = numbers
        reads = np.split(rows, range(7, len(numbers), 7), axis=1)  # some end within a packet
        shim = Mock(get_board_data=iter(reads).__next__, get_board_data_count=lambda: 1)
        monkeypatch.setattr(brainflow_driver, "_Shim", lambda *_: shim)
        driver = BrainFlowDriver(name, Address())
        driver.open()
        driver.start()
        check = CounterCheck(Board(name, "port", ["C3"]).info.counter, 200)
        return [fault for _ in reads if (fault := check(driver.read(1, 0)[1].tolist()))]

    cycle = GANGLION_CYCLES[firmware]
    numbers, start = np.tile(cycle, 5), 2 * len(cycle)
    first_packet = range(start, start + 2 - len(cycle) % 2)
    assert faults(numbers) == []
    assert faults(np.delete(numbers, first_packet)) == [Fault.DROP]
    assert faults(np.delete(numbers, [start - 2, start - 1])) == [Fault.DROP]
    assert faults(np.delete(numbers, range(start - 10, start))) == [Fault.GAP]
    assert faults(np.insert(numbers, start, cycle[-2:])) == [Fault.GAP]


@pytest.mark.parametrize("lack", ["library", "package"])
def test_without_brainflow_a_cyton_is_read_directly_and_a_ganglion_is_advised(lack, tmp_path):
    (tmp_path / "brainflow/lib").mkdir(parents=True)
    (tmp_path / "brainflow/__init__.py").write_text("raise SystemExit('imported for nothing')")
    (tmp_path / "brainflow/lib/libBoardController.so").write_text("for another processor")
    script = f"""
import sys
if {lack == "package"}: sys.modules["brainflow"] = None
from mubridge import Board
print(Board("daisy", "port", ["C3"]).driver)
Board("ganglion", "port", ["C3"])
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path), drivers.VARIABLE: ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "direct\n"
    assert ("does not load" if lack == "library" else "not installed") in done.stderr
    assert done.stderr.endswith("BuildBrainFlow.html\n")


def test_brainflow_is_the_driver_where_it_loads(monkeypatch):
    monkeypatch.delenv(drivers.VARIABLE, raising=False)
    assert Board("cyton", "port", ["C3"]).driver == "brainflow"


@pytest.mark.parametrize(
    ("forced", "board", "advice"),
    [
        ("fast", "cyton", "Set it to direct or brainflow"),
        ("Direct", "ganglion", "unset MUBRIDGE_DRIVER"),
        ("brainflow", "cyton", "It is broken. Unset MUBRIDGE_DRIVER, or build"),
    ],
)
def test_a_forced_driver_that_cannot_serve_is_refused(forced, board, advice, monkeypatch):
    monkeypatch.setenv(drivers.VARIABLE, forced)
    if forced == "brainflow":
        monkeypatch.setattr(drivers, "brainflow_problem", lambda: "It is broken")
    with pytest.raises(MubridgeError, match=advice):
        Board(board, "port", ["C3"])


def test_an_interrupt_inside_brainflow_s_call_is_still_an_interrupt(monkeypatch):
    class Interrupted:
        @classmethod
        def from_param(cls, _):
            raise KeyboardInterrupt

    call = ctypes.CDLL(None)["abs"]
    call.argtypes = [Interrupted]
    driver = BrainFlowDriver("synthetic", parse_address(None))
    driver.open()
    with closing(driver), pytest.raises(KeyboardInterrupt):
        monkeypatch.setattr(driver._shim, "get_board_data_count", lambda: call(1))
        driver.read(1, 0)
