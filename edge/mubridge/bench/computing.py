"""The timings that are taken in this process, a round at a time."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from mubridge import stopwatch
from mubridge.bench.intervals import summarise
from mubridge.bench.plain import plain_steps
from mubridge.bench.result import Plain, Timing
from mubridge.bench.stages import StagedHop
from mubridge.bench.workload import Workload
from mubridge.stopwatch import Step

_BACK_TO_BACK_HOPS = (1000, 10_000)  # four for each paced one, within these
#: A step is paced for this share of the hops, since it is there to be compared by its median.
STEP_SHARE = 0.25
_COMPARED_HOPS = 25


def portion(total: int, turn: int, rounds: int) -> int:
    return total * (turn + 1) // rounds - total * turn // rounds


class Contender:
    def __init__(self, step: Step, hops: Iterator[np.ndarray], warm_up: int) -> None:
        self._step, self._hops = step, hops
        self.first_outputs = list(map(step, islice(hops, warm_up + _COMPARED_HOPS)))[warm_up:]
        self.times_us: dict[bool, list[float]] = {False: [], True: []}

    def time(self, calls: int, paced: bool) -> None:
        self.times_us[paced] += stopwatch.time_calls(self._step, islice(self._hops, calls), paced)

    def timings(self) -> tuple[Timing, Timing]:
        """Back to back, and paced."""
        return summarise(self.times_us[False]), summarise(self.times_us[True])


class Computing:
    def __init__(self, workload: Workload, hops: int) -> None:
        bundle, info = workload.bundle, workload.info
        self._fast_hops = int(np.clip(4 * hops, *_BACK_TO_BACK_HOPS))
        samples = workload.samples(_COMPARED_HOPS + self._fast_hops + hops)

        def contender(step: Step) -> Contender:
            stream = stopwatch.split_hops(samples, info.rate_hz)
            return Contender(step, stream, workload.warm_up_hops)

        self._hops, self._step_hops = hops, max(1, round(STEP_SHARE * hops))
        self.staged = StagedHop(bundle, info)
        self._staged = contender(self.staged)
        self._whole = contender(stopwatch.whole_hop(bundle, info.rate_hz))
        self.step = contender(stopwatch.decoder_step(bundle, info.rate_hz))
        steps, self.plain_notes = plain_steps(bundle, info.rate_hz)
        self._plain = {runtime: contender(step) for runtime, step in steps.items()}

    @property
    def paced_hops(self) -> int:
        return self._hops + self._step_hops * (1 + len(self._plain))

    def play_round(self, turn: int, rounds: int) -> None:
        steps = [self.step, *self._plain.values()]
        for contender in (self._whole, *steps):
            contender.time(portion(self._fast_hops, turn, rounds), paced=False)
        self._staged.time(portion(self._hops, turn, rounds), paced=True)
        for contender in steps:
            contender.time(portion(self._step_hops, turn, rounds), paced=True)

    @property
    def whole_us(self) -> list[float]:
        return self._whole.times_us[False]

    @property
    def whole_paced_us(self) -> list[float]:
        return self._staged.times_us[True]

    def plain(self) -> tuple[Plain, ...]:
        ours = self.step.first_outputs
        return tuple(
            Plain(runtime, *contender.timings(), _largest_difference(ours, contender.first_outputs))
            for runtime, contender in self._plain.items()
        )


def _largest_difference(ours: list[list[float] | None], theirs: list[list[float] | None]) -> float:
    """An answer that is missing, or not a number, differs by 1."""
    gaps = [
        np.abs(np.subtract(one, other)).max() if one and other else float(one != other)
        for one, other in zip(ours, theirs, strict=True)
    ]
    return round(float(np.nan_to_num(gaps, nan=1.0).max()), 4)
