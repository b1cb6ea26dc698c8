"""How well each electrode sits, judged from the signal alone, in words for a carer."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from mubridge.front_end import FrontEnd
from mubridge.front_end.resampler import DC_CORNER_HZ, MAINS_HZ
from mubridge.guard.waveform import RAIL_SHARE
from mubridge.sources import Chunk, StreamInfo
from mubridge.timing import hop_sizes

# The last 2 s are judged as overlapping pieces. A blink touches too few to move their median.
PIECE_SECONDS = 0.5
PIECES = 7
BAND_HZ = (7.0, 41.0)  # above most of a blink
# All RMS. Real EEG has 2-45 µV in the band. Cytons have recorded it under 690 µV of mains, and
# their loose inputs pick up 1200 µV or more.
FLAT_UV = 1.0
NOISY_UV = 60.0
JUMP_UV = 200.0  # in any one piece: the guard would discard the window
MAINS_UV = 750.0
NEARLY_ALL = 0.75

TRACE_SECONDS = 4
TRACE_HZ = 50
# The front end cannot run as low as TRACE_HZ, so each hop's three values become two points.
_FILTER_HZ = 75
_THREE_TO_TWO = np.array([[1, 0, 0], [0, 0.5, 0.5]])
_MAINS_WIDTH_HZ = 3.5
_SILENT_CHUNKS = 5  # about a second of a board's silence
_LARGEST_UV = 1e9


class Contact(NamedTuple):
    name: str
    state: str  #: waiting, good, rail, flat, mains or noisy
    advice: str  #: empty when good
    rms_uv: float  #: in the band
    mains_uv: float  #: RMS at 50 or 60 Hz, whichever is larger


class _Problem(NamedTuple):
    symptom: str
    remedy: str
    shared_remedy: str  #: when nearly every electrode has it


#: The worst first.
_PROBLEMS = {
    "rail": _Problem(
        "is not making contact",
        "part the hair under it, add gel and press it down",
        "check that the reference ear clip is on the skin and plugged in, then the bias clip",
    ),
    "flat": _Problem(
        "shows no signal",
        "check that its wire is plugged in, and that its gel does not reach the reference clip",
        "check that the reference ear clip and the cap's wires are on the right pins",
    ),
    "mains": _Problem(
        "is picking up hum from the mains",
        "add gel, press it down and move its wire away from power cables",
        "add gel to the bias and reference ear clips, and move away from power cables",
    ),
    "noisy": _Problem(
        "is noisy",
        "press it down, keep its wire still and ask for a relaxed jaw",
        "check that the reference and bias ear clips are firm, and ask for a relaxed jaw",
    ),
}
_WAITING = "Waiting for the signal."
_ADVICE = {"waiting": _WAITING, "good": ""} | {
    state: f"This electrode {problem.symptom}. {problem.remedy.capitalize()}."
    for state, problem in _PROBLEMS.items()
}


def summary(contacts: Sequence[Contact]) -> str:
    """One sentence on what to fix first."""
    counts = Counter(contact.state for contact in contacts)
    present = [state for state in _PROBLEMS if counts[state]]
    if not present:
        return _WAITING if counts["waiting"] or not contacts else "All electrodes are good."
    bad, commonest = sum(counts[state] for state in present), max(present, key=counts.__getitem__)
    # Every channel is measured against the same two clips, so a fault in them shows everywhere.
    if bad > 1 and (counts[commonest] >= NEARLY_ALL * len(contacts) or bad == len(contacts)):
        problem = _PROBLEMS[commonest]
        how_many = "Every electrode" if bad == len(contacts) else "Nearly every electrode"
        return f"{how_many} has a poor signal, so {problem.shared_remedy}."
    first = next(contact for contact in contacts if contact.state == present[0])
    problem = _PROBLEMS[first.state]
    if bad == 1:
        return f"{first.name} {problem.symptom}: {problem.remedy}."
    return f"Of {bad} electrodes to fix, start with {first.name}: {problem.remedy}."


def _power_weights(size: int, rate_hz: float, taper: np.ndarray) -> np.ndarray:
    """From a piece's squared spectrum to its mean square in the band, at 50 Hz and at 60 Hz."""
    hertz = np.fft.rfftfreq(size, 1 / rate_hz)
    # Below 120 Hz, mains folds back to a lower frequency.
    away = np.array([np.abs(hertz - min(mains, abs(rate_hz - mains))) for mains in MAINS_HZ])
    band = (hertz >= BAND_HZ[0]) & (hertz <= BAND_HZ[1]) & (away.min(axis=0) > 2 * _MAINS_WIDTH_HZ)
    sides = np.where(2 * np.arange(len(hertz)) == size, 1, 2)
    return (np.vstack([band, away < _MAINS_WIDTH_HZ]) * sides / (size * taper @ taper)).T


class _Traces:
    """Filters each sample once, so that a point keeps its value as it scrolls."""

    def __init__(self, channels: int, source_hz: float) -> None:
        # The front end's own DC blocker turns drift into an offset, which this second one removes.
        leak = math.exp(-2 * math.pi * DC_CORNER_HZ / _FILTER_HZ)
        blocker = np.array([[(1 + leak) / 2, -(1 + leak) / 2, 0, leak, 0]])
        self._front_end = FrontEnd(blocker, np.eye(channels), _FILTER_HZ, source_hz)
        self._sizes = cycle(hop_sizes(source_hz))
        self._size = next(self._sizes)
        self._pending = np.empty((0, channels))
        self.points = np.zeros((TRACE_SECONDS * TRACE_HZ, channels))

    def push(self, samples: np.ndarray) -> None:
        pending, points = np.concatenate([self._pending, samples]), [self.points]
        while len(pending) >= self._size:
            points.append(_THREE_TO_TWO @ self._front_end.step(pending[: self._size]))
            pending, self._size = pending[self._size :], next(self._sizes)
        self._pending, self.points = pending, np.concatenate(points)[-len(self.points) :]

    def restart(self) -> None:
        self._front_end.restart()
        self._pending, self.points = self._pending[:0], np.zeros_like(self.points)


class ContactCheck:
    """Follows a stream's named channels. One thread may push while another reads."""

    def __init__(self, info: StreamInfo) -> None:
        self._inputs = [index for index, name in enumerate(info.channels) if name != "-"]
        self._names = [info.channels[index] for index in self._inputs]
        self._rail_uv = RAIL_SHARE * info.rail_uv
        size = round(PIECE_SECONDS * info.rate_hz)
        self._pieces = np.arange(PIECES)[:, None] * (size // 2) + np.arange(size)
        self._length = int(self._pieces.max()) + 1
        self._taper = np.sin(np.pi * np.arange(size) / size) ** 2
        self._trend = np.linalg.qr(np.vander(np.arange(size), 2))[0]
        self._weights = _power_weights(size, info.rate_hz, self._taper)
        self._traces = _Traces(len(self._inputs), info.rate_hz)
        self._recent = np.empty((0, len(self._inputs)))
        self._silent_chunks = 0

    def push(self, chunk: Chunk) -> None:
        if not len(chunk.samples):
            self._silent_chunks += chunk.stale
            if self._silent_chunks == _SILENT_CHUNKS:  # a dead board must not go on looking good
                self._recent = self._recent[:0]
                self._traces.restart()
            return
        self._silent_chunks = 0
        samples = self._hold_over_gaps(chunk.samples[:, self._inputs])
        self._recent = np.concatenate([self._recent, samples])[-self._length :]
        self._traces.push(samples)

    def _hold_over_gaps(self, samples: np.ndarray) -> np.ndarray:
        """The last number stands in for a missing one, so a channel without any is flat."""
        known = np.abs(samples, dtype=float) < _LARGEST_UV
        if known.all():
            return samples
        before = self._recent[-1] if len(self._recent) else np.zeros(len(self._inputs))
        latest = np.maximum.accumulate(known * np.arange(1, len(samples) + 1)[:, None])
        return np.take_along_axis(np.vstack([before, samples]), latest, axis=0)

    def contacts(self) -> list[Contact]:
        recent = self._recent
        if len(recent) < self._length:
            return [Contact(name, "waiting", _WAITING, 0.0, 0.0) for name in self._names]
        pieces = recent.T[:, self._pieces]
        pieces -= pieces @ self._trend @ self._trend.T
        levels = np.sqrt(np.abs(np.fft.rfft(pieces * self._taper)) ** 2 @ self._weights)
        levels.sort(axis=1)
        contacts = []
        for name, peak, (band, *hums), jump in zip(
            self._names,
            np.abs(recent).max(axis=0).tolist(),
            levels[:, PIECES // 2].tolist(),
            levels[:, -1, 0].tolist(),
            strict=True,
        ):
            state = self._state(peak, band, max(hums), jump)
            contacts.append(Contact(name, state, _ADVICE[state], band, max(hums)))
        return contacts

    def _state(self, peak_uv: float, band_uv: float, mains_uv: float, jump_uv: float) -> str:
        if peak_uv >= self._rail_uv:
            return "rail"
        if mains_uv > MAINS_UV:
            return "mains"
        if band_uv < FLAT_UV:
            return "flat"
        return "noisy" if band_uv > NOISY_UV or jump_uv > JUMP_UV else "good"

    def traces(self) -> list[list[int]]:
        """Each channel's last 4 s as 200 whole microvolts, oldest first; 0 before the start."""
        return np.rint(self._traces.points.T).astype(np.int64).tolist()
