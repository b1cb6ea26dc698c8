"""Faults that show in the samples themselves.

The common path works on short Python lists: at one call every 40 ms the caches are cold, and
each further NumPy routine costs more than the arithmetic it saves.
"""

import math
from collections.abc import Sequence
from operator import add, eq, gt

import numpy as np

from mubridge.guard.faults import Fault
from mubridge.timing import HOPS_PER_SECOND, hop_sizes

RAIL_SHARE = 0.999
FLAT_HOPS = 3
REPEAT_HOPS = 3
REPEAT_MEMORY_SECONDS = 4
_SEARCHED_DIRECTLY_HZ = 1500  # above this, a search of the bytes costs more than NumPy's calls
DEAD_UV = 0.05  # below an amplifier's own noise
QUIET_SHARE = 1 / 3  # of the amplitude of training's quiet windows
LEVEL_SMOOTHING = 0.15  # follows the band's power within about a quarter of a second
SPIKE_UV = 250.0
SETTLING_SPIKE_UV = 2000.0  # strong mains also rings for a moment after a restart
MUSCLE_RATIO = 7.0
MUSCLE_FLOOR_UV = 15.0
MUSCLE_CEILING_UV = 100.0
BASELINE_RISE = 1.05  # at most, in power, each second


#: A fault, and the index of the channel that shows it most, if it is one channel's.
Finding = tuple[Fault, int | None]


class RawCheck:
    """Rails, stuck channels and repeated stretches."""

    def __init__(self, channels: int, source_hz: float, rail_uv: float) -> None:
        self._rail_uv = RAIL_SHARE * rail_uv
        self._newest = [math.nan] * channels
        self._flat_hops: np.ndarray | int = 0
        sample_bytes = np.dtype(np.float64).itemsize
        self._repeat_bytes = REPEAT_HOPS * max(hop_sizes(source_hz)) * sample_bytes
        self._memory_bytes = round(REPEAT_MEMORY_SECONDS * source_hz) * sample_bytes
        self._history = bytearray()
        self._short_history = source_hz <= _SEARCHED_DIRECTLY_HZ

    def __call__(self, raw: np.ndarray) -> Finding | None:
        previous, newest = self._newest, raw[-1].tolist()
        self._newest = newest
        history = self._history
        history += raw[:, 0].tobytes()
        del history[: -self._memory_bytes]

        if max(map(abs, newest)) >= self._rail_uv:
            return _in_largest(Fault.RAIL, np.abs(newest))
        if any(map(eq, newest, previous)):
            self._flat_hops = (self._flat_hops + 1) * (raw == previous).all(axis=0)
            if np.max(self._flat_hops) >= FLAT_HOPS:
                return _in_largest(Fault.FLAT, self._flat_hops)
        else:
            self._flat_hops = 0
        if math.isnan(sum(newest)):
            return _in_largest(Fault.INVALID, np.isnan(newest))
        # A stream repeats all its channels together, so one of them is enough to tell.
        size = self._repeat_bytes
        if (self._short_history or _may_repeat(history, size)) and (
            history.rfind(history[-size:], 0, -size) >= 0
        ):
            return Fault.REPEATED, None
        return None


def _may_repeat(history: bytearray, size: int) -> bool:
    """False if a few of the samples in the last `size` bytes show that these are new."""
    bits = np.frombuffer(history, np.int64)
    count = size // bits.itemsize
    newest = bits[-count:]
    starts = np.flatnonzero(bits[: max(0, len(bits) - 2 * count + 1)] == newest[0])
    for place in range(count - 1, 0, -count // 16):
        if not len(starts):
            return False
        starts = starts[bits[starts + place] == newest[place]]
    return True


def _in_largest(fault: Fault, by_channel: np.ndarray | list[float] | int) -> Finding:
    return fault, int(np.argmax(by_channel))


class PowerCheck:
    """Spikes, muscle bursts and dead channels, from the front end's mains-free bands.

    Muscle is judged against each channel's own recent level. A dead channel is judged against
    `quiet_uv` from training, since a decoder takes its lack of rhythm for strong imagery.
    """

    def __init__(self, bands: np.ndarray, quiet_uv: Sequence[float]) -> None:
        rows, channels = bands.shape
        self._bands = bands
        self._mean_of_each_band = np.kron(np.eye(2), np.full(rows // 2, 2 / rows)).dot
        self._floors = [max(QUIET_SHARE * uv, DEAD_UV) ** 2 for uv in quiet_uv or [0] * channels]
        self._levels = [floor / QUIET_SHARE**2 for floor in self._floors]
        self._baseline = [math.inf] * channels
        self._limits = [MUSCLE_CEILING_UV**2] * channels
        self._total, self._counted = [0.0] * channels, 0

    def __call__(self, settling: bool) -> Finding | None:
        band, muscle = self._mean_of_each_band(self._bands * self._bands).tolist()
        if math.isnan(sum(band)):
            return _in_largest(Fault.INVALID, np.isnan(band))
        if max(band) > (SETTLING_SPIKE_UV if settling else SPIKE_UV) ** 2:
            return _in_largest(Fault.SPIKE, band)
        if settling:
            return None
        if any(map(gt, muscle, self._limits)):
            # Only unbroken calm seconds count, so a long clench cannot become the new normal.
            self._total, self._counted = [0.0] * len(muscle), 0
            return _in_largest(Fault.MUSCLE, np.divide(muscle, self._limits))
        self._total = list(map(add, self._total, muscle))
        self._counted += 1
        if self._counted == HOPS_PER_SECOND:
            self._follow_baseline()
        pairs = zip(self._levels, band, strict=True)
        self._levels = [level + LEVEL_SMOOTHING * (power - level) for level, power in pairs]
        if any(map(gt, self._floors, self._levels)):
            return _in_largest(Fault.QUIET, -np.divide(self._levels, self._floors))
        return None

    def _follow_baseline(self) -> None:
        lowest = (MUSCLE_FLOOR_UV / MUSCLE_RATIO) ** 2
        levels = [max(total / self._counted, lowest) for total in self._total]
        self._baseline = [
            min(old * BASELINE_RISE, level if math.isinf(old) else 0.8 * old + 0.2 * level)
            for old, level in zip(self._baseline, levels, strict=True)
        ]
        self._limits = [min(MUSCLE_RATIO**2 * b, MUSCLE_CEILING_UV**2) for b in self._baseline]
        self._total, self._counted = [0.0] * len(levels), 0
