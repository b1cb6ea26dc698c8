"""Each electrode's impedance, from the test current that a Cyton can send through it."""

import math
import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from mubridge.errors import MubridgeError
from mubridge.guard.waveform import RAIL_SHARE
from mubridge.sources import Chunk, StreamInfo
from mubridge.sources.catalogue import CYTONS
from mubridge.sources.cyton_packets import INPUT_LETTERS, PACKET_HZ

BOARDS = tuple(CYTONS)
# The green and yellow limits of the OpenBCI GUI (CytonElectrodeStatus.pde). They allow for dry
# electrodes; a gelled one reads far lower.
GOOD_KILOHMS = 750.0
FAIR_KILOHMS = 2500.0

TEST_NANOAMPS = 6.0  # taken as a sine's amplitude, as in the GUI, so each kilohm gives 6 µV
TEST_HZ = 31.25
SERIES_KILOHMS = 2.2

SETTLE_SECONDS = 0.5  # the command crosses the radio, and the board restarts its converter
# A lost packet shifts the phase, so the amplitude is the median of short pieces.
PIECE_SECONDS = 8 / TEST_HZ
PIECES = 5


def _switch(index: int, on: bool) -> str:
    """Electrodes are on the N pins. The P pins are all joined to the reference."""
    return f"z{INPUT_LETTERS[index]}0{on:d}Z"


def _to_kilohms(samples: np.ndarray, info: StreamInfo) -> float:
    if not np.abs(samples).max() < RAIL_SHARE * info.rail_uv:
        return math.inf
    pieces = samples.reshape(PIECES, -1)
    steps = np.arange(pieces.shape[1])
    taper = np.sin(np.pi * steps / len(steps)) ** 2
    probe = taper * np.exp(2j * np.pi * TEST_HZ / info.rate_hz * steps) * 2 / taper.sum()
    microvolts = float(np.median(np.abs(pieces @ probe)))
    if info.rate_hz < PACKET_HZ:  # with Daisy, each sample is the mean of two
        microvolts /= math.cos(math.pi * TEST_HZ / PACKET_HZ)
    total = microvolts / TEST_NANOAMPS
    # Less than the board's own resistor is only EEG: the current never flowed.
    return total - SERIES_KILOHMS if total > SERIES_KILOHMS else math.inf


class ImpedanceCheck:
    """Tests the named channels in turn, for 1.8 s each. Their EEG is unusable meanwhile.

    `send` passes a command to the streaming board. Any thread may call any method.
    """

    def __init__(self, info: StreamInfo, send: Callable[[str], None]) -> None:
        self._info, self._send = info, send
        self._settle = round(SETTLE_SECONDS * info.rate_hz)
        self._needed = self._settle + PIECES * round(PIECE_SECONDS * info.rate_hz)
        self._lock = threading.RLock()
        self._untested: list[int] = []
        self._samples: list[float] = []
        self._current_on = False
        #: The channel under test.
        self.testing: str | None = None
        #: Infinite where the channel railed or showed no test current.
        self.kilohms: dict[str, float] = {}

    @property
    def running(self) -> bool:
        return self.testing is not None

    def start(self) -> None:
        """Forget any results, and begin with the first channel."""
        channels = self._info.channels
        if (len(channels), self._info.rate_hz) not in ((8, 250), (16, 125)):
            raise MubridgeError(
                "Only a Cyton, with or without Daisy, can measure impedance. "
                "Judge this board's electrodes by their signal."
            )
        with self._lock:
            self.stop()
            self.kilohms = {}
            self._untested = [index for index, name in enumerate(channels) if name != "-"]
            self._test_next()

    def push(self, chunk: Chunk) -> None:
        with self._lock:
            if self.testing is None or not len(chunk.samples):
                return
            self._samples += chunk.samples[:, self._untested[0]].tolist()
            if len(self._samples) < self._needed:
                return
            # The rest of this chunk was sampled before the next command, so it is dropped.
            newest = np.array(self._samples[self._settle - self._needed :])
            # A new dict, since another thread may be going through the old one.
            self.kilohms = self.kilohms | {self.testing: _to_kilohms(newest, self._info)}
            self._test_next(_switch(self._untested.pop(0), False))

    def _test_next(self, switch_off: str = "") -> None:
        if not self._untested:
            self.stop()
            return
        self.testing, self._samples = self._info.channels[self._untested[0]], []
        self._current_on = True
        try:
            self._send(switch_off + _switch(self._untested[0], True))
        except MubridgeError:
            self.stop()
            raise

    def stop(self) -> None:
        """Switch the current off, and keep the results so far."""
        with self._lock:
            self.testing = None
            if self._current_on:
                # If the port has gone, connecting again resets the board.
                with suppress(MubridgeError, OSError):
                    self._send("d")  # the defaults: off on every input, even after a lost command
                    self._current_on = False
