"""A Cyton, with or without Daisy, as its dongle's serial port shows it."""

import re
import time
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from mubridge.emulator.faults import INJECTIONS, UNPLUG, Injection
from mubridge.emulator.terminal import TerminalDevice
from mubridge.errors import MubridgeError
from mubridge.impedance import SERIES_KILOHMS, TEST_HZ, TEST_NANOAMPS
from mubridge.sources.cyton_packets import INPUT_LETTERS, PACKET_HZ
from mubridge.timing import HOPS_PER_SECOND

PACKETS_PER_HOP = PACKET_HZ // HOPS_PER_SECOND
MAX_COUNT = 2**23 - 1
UV_PER_COUNT = 4.5e6 / 24 / MAX_COUNT
MAX_CHANNELS = 16
GELLED_KILOHMS = (12, 9, 15, 7, 11, 18, 8, 14, 10, 16, 6, 13, 19, 9, 17, 12)
_REFERENCE_KILOHMS = 5.0
_OPEN_KILOHMS = 1e6  # enough to reach the rail
_LEAD_OFF = re.compile(f"z([{INPUT_LETTERS}])([01])([01])Z")

#: Given a count, returns that many samples as (samples, channels) in µV, or fewer at the end.
Signal = Callable[[int], np.ndarray]


def board_for(channels: int) -> tuple[str, int]:
    """The name and rate of the smallest board with that many inputs."""
    if channels > MAX_CHANNELS:
        raise MubridgeError(
            f"A Cyton with Daisy has {MAX_CHANNELS} inputs, too few for {channels} channels. "
            "Choose fewer with --channels."
        )
    return ("cyton", PACKET_HZ) if channels <= 8 else ("cyton-daisy", PACKET_HZ // 2)


def to_counts(microvolts: np.ndarray) -> np.ndarray:
    """What the board's converter reads, at its default gain."""
    return np.rint(np.nan_to_num(microvolts) / UV_PER_COUNT).clip(-MAX_COUNT - 1, MAX_COUNT)


def play(samples: np.ndarray) -> Signal:
    """A signal that gives these samples once."""

    def read(count: int) -> np.ndarray:
        nonlocal samples
        head, samples = samples[:count], samples[count:]
        return head

    return read


def encode_packets(samples: np.ndarray, first_counter: int, daisy: bool) -> list[bytes]:
    counts = np.zeros((len(samples), 16 if daisy else 8), ">i4")
    counts[:, : samples.shape[1]] = to_counts(samples)
    if daisy:  # an even packet holds inputs 9-16, and the next odd one inputs 1-8
        counts = np.ascontiguousarray(counts.reshape(-1, 2, 8)[:, ::-1])
    values = counts.view(np.uint8).reshape(-1, 8, 4)[:, :, 1:]
    return [
        bytes([0xA0, (first_counter + n) % 256]) + row.tobytes() + bytes(6) + b"\xc0"
        for n, row in enumerate(values)
    ]


class CytonEmulator(TerminalDevice):
    """Streams `signal`, which runs at 250 Hz, or at 125 Hz with Daisy. Silent once it ends.

    `kilohms` is each input's impedance, as the test current finds it. Inputs past its end are open.
    The dongle holds packets back for `burst_seconds`, and answers alone unless `switched_on`.
    """

    def __init__(
        self,
        signal: Signal,
        daisy: bool = False,
        speed: float = 1.0,
        on_hop: Callable[[], None] = lambda: None,
        kilohms: Sequence[float] = GELLED_KILOHMS,
        burst_seconds: float = 0.0,
        switched_on: bool = True,
    ) -> None:
        self._burst_packets = max(1, round(burst_seconds * PACKET_HZ))
        self._held, self._switched_on = b"", switched_on
        self._signal, self._daisy, self._on_hop = signal, daisy, on_hop
        self._packet_seconds = 1 / (PACKET_HZ * speed)
        self._due: float | None = None
        self._waiting: deque[bytes] = deque()
        self._history: deque[bytes] = deque(maxlen=256)
        self._scheduled: list[tuple[float, str]] = []
        self._fault: tuple[Injection, int, list[bytes]] | None = None
        self._packets = self._counter = 0
        self._command = ""
        self._driven: dict[int, tuple[bool, bool]] = {}  # by input: its P pin, its N pin
        self.kilohms = [*kilohms, *[_OPEN_KILOHMS] * (MAX_CHANNELS - len(kilohms))]
        self.first_greeted_at: float | None = None

    @property
    def time_s(self) -> float:
        """How much of the signal has been played."""
        return self._packets / PACKET_HZ

    @property
    def current_on(self) -> bool:
        """Whether the test current flows in any input."""
        return any(map(any, list(self._driven.values())))

    def inject(self, fault: str, at_s: float = 0.0) -> None:
        """Start a fault at that time in the signal, or at once if that has passed."""
        if fault != UNPLUG and fault not in INJECTIONS:
            raise MubridgeError(
                f"There is no fault {fault}. The faults are {', '.join([*INJECTIONS, UNPLUG])}."
            )
        self._scheduled.append((at_s, fault))

    def _serve(self) -> None:
        wait = 0.02 if self._due is None else min(self._due - time.monotonic(), 0.02)
        for command in self._receive(wait):
            self._obey(chr(command))
        while self._due is not None and self._due <= time.monotonic():
            self._due += self._packet_seconds
            self._send_packet()
            if not self._waiting:
                break

    def _obey(self, command: str) -> None:
        if not self._switched_on:
            self._transmit(b"Failure: Communications timeout - Device failed to poll Host$$$", 0.1)
        elif self._command or command == "z":
            self._continue_lead_off(command)
        elif command == "v":
            self._due = None
            self._driven.clear()
            self.first_greeted_at = self.first_greeted_at or time.monotonic()
            self._transmit(self._greeting(), 0.1)
        elif command == "d":
            self._driven.clear()
            self._acknowledge(b"updating channel settings to default$$$")
        elif command == "b":
            self._due = time.monotonic()
        elif command == "s":
            self._due = None

    def _greeting(self) -> bytes:
        places = ["Board", "Daisy"] if self._daisy else ["Board"]
        chips = "".join(f"On {place} ADS1299 Device ID: 0x3E\n" for place in places)
        return f"OpenBCI V3 8-16 channel\n{chips}Firmware: v3.1.2\n$$$".encode()

    def _continue_lead_off(self, letter: str) -> None:
        self._command += letter
        if len(self._command) < len("z101Z") and letter != "Z":
            return
        match, self._command = _LEAD_OFF.fullmatch(self._command), ""
        if match:
            self._driven[INPUT_LETTERS.index(match[1])] = match[2] == "1", match[3] == "1"
            self._acknowledge(b"Success: Lead off set$$$")
        elif self._due is None:
            self._transmit(b"Failure: bad lead off command$$$", 0.1)

    def _acknowledge(self, reply: bytes) -> None:
        """A streaming board says nothing. It restarts its converter, and the counter with it."""
        if self._due is None:
            self._transmit(reply, 0.1)
        else:
            self._counter = 0

    def _with_test_current(self, samples: np.ndarray) -> np.ndarray:
        averaged = 2 if self._daisy else 1
        seconds = (self._packets + np.arange(len(samples) * averaged)) / PACKET_HZ
        nanoamps = TEST_NANOAMPS * np.cos(2 * np.pi * TEST_HZ * seconds)
        kilohms = np.zeros(8 * averaged)
        for index, (p_pin, n_pin) in self._driven.items():
            if index < len(kilohms):
                # The P pins are joined, so their current shows the reference in every input.
                kilohms += p_pin * (_REFERENCE_KILOHMS + SERIES_KILOHMS)
                kilohms[index] += n_pin * (min(self.kilohms[index], _OPEN_KILOHMS) + SERIES_KILOHMS)
        microvolts = np.outer(nanoamps.reshape(-1, averaged).mean(axis=1), kilohms)
        microvolts[:, : samples.shape[1]] += samples
        return microvolts

    def _send_packet(self) -> None:
        if not self._waiting:
            samples = self._signal(PACKETS_PER_HOP // (2 if self._daisy else 1))
            if self.current_on:
                samples = self._with_test_current(samples)
            self._waiting.extend(encode_packets(samples, self._counter, self._daisy))
            self._counter += len(self._waiting)
        self._start_due_faults()
        if not self._waiting or self._unplugged.is_set():
            self._due = None
            return
        packet = sent = self._waiting.popleft()
        if self._fault:
            injection, start, past = self._fault
            if self._packets - start < injection.packets:
                sent = injection.damage(packet, self._packets - start, past)
        self._history.append(packet)
        self._packets += 1
        if self._packets % PACKETS_PER_HOP == 0:
            self._on_hop()
        self._held += sent
        if self._packets % self._burst_packets == 0:
            held, self._held = self._held, b""
            self._transmit(held, 0.1)

    def _start_due_faults(self) -> None:
        for at_s, fault in list(self._scheduled):
            # On an even packet, so that with Daisy a fault begins in the same half each time.
            if at_s <= self.time_s and self._packets % 2 == 0 and self._history:
                self._scheduled.remove((at_s, fault))
                if fault == UNPLUG:
                    self._unplugged.set()
                else:
                    self._fault = INJECTIONS[fault], self._packets, list(self._history)
