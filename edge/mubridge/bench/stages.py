"""Each stage's share of a hop.

The timers go round the parts of one real `Pipeline`, so the live path has no hook to pay for.
"""

from collections.abc import Callable
from dataclasses import fields
from time import perf_counter_ns
from typing import Any

import numpy as np

from mubridge import stopwatch
from mubridge.bench.intervals import summarise
from mubridge.bench.result import Stages
from mubridge.bundle import Bundle
from mubridge.pipeline import Pipeline
from mubridge.sources import StreamInfo

_NAMES = [field.name for field in fields(Stages)]


class StagedHop:
    """Called like a whole hop."""

    def __init__(self, bundle: Bundle, info: StreamInfo) -> None:
        self._spent = [0] * (len(_NAMES) - 1)
        self._rows: list[tuple[int, ...]] = []
        self._valid: list[bool] = []
        pipeline = Pipeline(bundle, info)
        intake = pipeline._intake
        for stage, owner, part in (
            ("guard", intake, "_check_raw"),
            ("guard", intake, "_check_power"),
            ("front_end", intake._front_end, "step"),
            ("decoder", pipeline, "_decode"),
            ("decoder", pipeline, "_adapt"),
            ("policy", pipeline, "_decide"),
        ):
            if function := getattr(owner, part):
                setattr(owner, part, self._timed(stage, function))
        sign = self._timed("frame", stopwatch.frame_signer(bundle))
        self._hop = stopwatch.hop_through(pipeline, sign)

    def _timed(self, stage: str, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        spent, index = self._spent, _NAMES.index(stage)

        def timed(argument: Any) -> Any:
            start = perf_counter_ns()
            result = function(argument)
            spent[index] += perf_counter_ns() - start
            return result

        return timed

    def __call__(self, raw: np.ndarray) -> None:
        decision = self._hop(raw)
        self._rows.append(tuple(self._spent))
        self._valid.append(decision.probabilities is not None)

    def stages(self, whole_us: list[float]) -> Stages:
        """For the last hops, whose whole times are given."""
        spent_us = np.diff(self._rows[-len(whole_us) - 1 :], axis=0) / 1000
        return Stages(*map(summarise, [*spent_us.T, whole_us - spent_us.sum(axis=1)]))

    def without_window(self, hops: int) -> int:
        return self._valid[-hops:].count(False)
