"""A recording put through the live signal check and the live guard."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mubridge.contact import PIECE_SECONDS, PIECES, Contact, ContactCheck
from mubridge.guard.faults import Fault
from mubridge.guard.waveform import RAIL_SHARE
from mubridge.intake import SETTLE_HOPS, Intake
from mubridge.sources import Chunk, StreamInfo
from mubridge.timing import HOP_SECONDS
from mubridge_host import band_pass
from mubridge_host.recording import Recording
from mubridge_host.windows import BAND_HZ, RATE_HZ, WINDOW_HOPS, WINDOW_SECONDS

LOST = "lost"
#: A channel that fails the check for this share of the time gets a verdict other than good.
POOR_SHARE = 0.25
# A file with more than this in it is sampled, in evenly spread stretches.
MOST_SECONDS, MOST_VALUES = 1200, 50_000_000
STRETCH_SECONDS, FEWEST_STRETCHES = 12, 3
_LEAD_IN_HOPS = SETTLE_HOPS + WINDOW_HOPS - 1  # no signal has a valid window sooner
_MOST_LOST = 0.1  # of a moment that is still judged


@dataclass(frozen=True, eq=False)
class Channel:
    pick: int  #: its place in the recording
    contact: Contact  #: the verdict, with the median levels
    states: list[str]  #: at each moment: the signal check's, or LOST
    offset_uv: float
    railed: float | None  #: share of samples; None where the file does not give the limit
    lost: float

    def share(self, state: str) -> float:
        """Of the moments that were not lost."""
        return self.states.count(state) / max(1, len(self.states) - self.states.count(LOST))


@dataclass(frozen=True, eq=False)
class Survey:
    info: StreamInfo
    seconds: float  #: how much was read
    stretches: int
    lost: float  #: share of samples that are missing from every channel, or marked as bad
    moments_s: np.ndarray  #: when each judged moment starts
    channels: list[Channel]
    guarded: list[int]
    hops_s: np.ndarray  #: when each hop after a lead-in ends
    valid: np.ndarray  #: whether a decoder would be given its window
    faults: Counter[tuple[Fault, str | None]]

    @property
    def hops(self) -> int:
        return len(self.valid)

    @property
    def accepted(self) -> float:
        return float(self.valid.mean())


class _Marks:
    """The stretches that a file marks as bad."""

    def __init__(self, recording: Recording) -> None:
        bad = [event for event in recording.events if event.is_bad]
        self._starts = np.sort([event.onset_s for event in bad])
        self._ends = np.sort([event.onset_s + event.duration_s for event in bad])

    def touch(self, times_s: np.ndarray, before_s: float = 0.0) -> np.ndarray:
        """Whether one lies at each time, or up to `before_s` earlier."""
        begun = np.searchsorted(self._starts, times_s, "right")
        return begun > np.searchsorted(self._ends, times_s - before_s, "right")


class _Electrodes:
    """Gathers the signal check's view of each moment, which is as much as it holds at once."""

    def __init__(self, info: StreamInfo, marks: _Marks) -> None:
        self._info, self._marks, self._check = info, marks, ContactCheck(info)
        self.size = (PIECES + 1) // 2 * round(PIECE_SECONDS * info.rate_hz)
        self._pending = np.empty((0, len(info.channels)))
        self._railed, self._missing = np.zeros((2, len(info.channels)), int)
        self._contacts: list[list[Contact]] = []
        self._too_lost: list[np.ndarray] = []
        self._offsets: list[np.ndarray] = []
        self.moments_s: list[float] = []
        self.samples = self.lost = 0
        self._next = 0

    def push(self, samples: np.ndarray, first: int) -> None:
        if first != self._next:
            self._pending = self._pending[:0]
        self._next = first + len(samples)
        missing = self._find_missing(samples, first)
        self.samples += len(samples)
        self.lost += int(missing.all(axis=1).sum())
        self._missing += missing.sum(axis=0)
        if math.isfinite(self._info.rail_uv):
            self._railed += (np.abs(samples) >= RAIL_SHARE * self._info.rail_uv).sum(axis=0)
        pending = np.concatenate([self._pending, samples])
        while len(pending) >= self.size:
            self._judge(pending[: self.size], self._next - len(pending))
            pending = pending[self.size :]
        self._pending = pending.copy()

    def _find_missing(self, samples: np.ndarray, first: int) -> np.ndarray:
        middles_s = (first + 0.5 + np.arange(len(samples))) / self._info.rate_hz
        return np.isnan(samples) | self._marks.touch(middles_s)[:, None]

    def _judge(self, moment: np.ndarray, first: int) -> None:
        self._check.push(Chunk(moment))
        self._contacts.append(self._check.contacts())
        self._too_lost.append(self._find_missing(moment, first).mean(axis=0) > _MOST_LOST)
        self._offsets.append(moment.mean(axis=0))
        self.moments_s.append(first / self._info.rate_hz)

    def channel(self, column: int, pick: int) -> Channel:
        moments = [
            (contacts[column], too_lost[column])
            for contacts, too_lost in zip(self._contacts, self._too_lost, strict=True)
        ]
        judged = [each for each, lost in moments if not lost] or [each for each, _ in moments]
        poor = Counter(each.state for each in judged if each.state != "good")
        state = poor.most_common(1)[0][0] if poor.total() >= POOR_SHARE * len(judged) else "good"
        verdict = next(each for each in judged if each.state == state)._replace(
            rms_uv=_median([each.rms_uv for each in judged]),
            mains_uv=_median([each.mains_uv for each in judged]),
        )
        knows_rail = math.isfinite(self._info.rail_uv)
        return Channel(
            pick,
            verdict,
            [LOST if lost else each.state for each, lost in moments],
            _median([offsets[column] for offsets in self._offsets]),
            int(self._railed[column]) / self.samples if knows_rail else None,
            int(self._missing[column]) / self.samples,
        )


def _median(values: Sequence[float]) -> float:
    return float(np.median([value for value in values if math.isfinite(value)] or 0))


def _plan(recording: Recording, channels: int) -> list[tuple[int, int]]:
    """Where each stretch to read starts and stops, in samples."""
    most = min(MOST_SECONDS * recording.rate_hz, MOST_VALUES / channels)
    size = math.ceil(STRETCH_SECONDS * recording.rate_hz)
    count = max(FEWEST_STRETCHES, int(most / size))
    if recording.samples <= max(most, count * size):
        return [(0, recording.samples)]
    starts = np.linspace(0, recording.samples - size, count).astype(int).tolist()
    return [(start, start + size) for start in starts]


@np.errstate(over="ignore", invalid="ignore")  # a wrong unit can make any number
def survey(
    recording: Recording, info: StreamInfo, picks: list[int], guarded: list[int]
) -> Survey | None:
    """`info` describes `picks`, which include `guarded`. None if there is too little to judge."""
    marks, sections = _Marks(recording), band_pass.design(BAND_HZ, RATE_HZ).real
    electrodes, plan = _Electrodes(info, marks), _plan(recording, len(picks))
    # The guard finds channels by name, and a file's own names may repeat.
    numbered = replace(info, channels=tuple(map(str, picks)))
    inputs = [str(pick) for pick in guarded]
    hops_s, valid = [], []
    faults: Counter[tuple[Fault, str | None]] = Counter()
    for start, stop in plan:
        intake = Intake(numbered, inputs, sections, np.eye(len(inputs)), RATE_HZ)
        first = start
        for chunk in recording.chunks(picks, start, stop):
            electrodes.push(chunk.samples, first)
            first += len(chunk.samples)
            for time_s, _, clean_hops, fault, number in intake.push(chunk):
                if time_s > (_LEAD_IN_HOPS + 0.5) * HOP_SECONDS:
                    hops_s.append(start / info.rate_hz + time_s)
                    valid.append(not fault and clean_hops >= WINDOW_HOPS)
                    if fault:
                        faults[fault, number and recording.channels[int(number)]] += 1
    if not valid:
        return None
    return Survey(
        info,
        electrodes.samples / info.rate_hz,
        len(plan),
        electrodes.lost / electrodes.samples,
        np.array(electrodes.moments_s),
        [electrodes.channel(column, pick) for column, pick in enumerate(picks)],
        guarded,
        np.array(hops_s),
        np.array(valid) & ~marks.touch(np.array(hops_s), WINDOW_SECONDS),
        faults,
    )
