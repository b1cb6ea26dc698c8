"""Percentiles with 95% intervals, for timings that are slow in spells.

An interval is a pair of order statistics, so it assumes no distribution. Their ranks are those of
as many independent hops as this series is worth, which is judged from batch means.
"""

import math
from collections.abc import Sequence

import numpy as np

from mubridge.bench.result import Interval, Timing

_TAIL = 0.025
_BATCHES = 10
_FEWEST = 2 * _BATCHES
# (t / z)² at nine degrees of freedom: the batches' variance is itself an estimate.
_DOUBT = (2.262 / 1.96) ** 2


def summarise(values: Sequence[float] | np.ndarray) -> Timing:
    """`values` are in the order of time."""
    series = np.asarray(values, float)
    p50, p99, worst = np.percentile(series, [50, 99, 100]).round(3).tolist()
    return Timing(p50, p99, worst, len(series), interval(series, 0.5), interval(series, 0.99))


def interval(series: np.ndarray, share: float) -> Interval:
    if len(series) < _FEWEST:
        return None, None
    count = _independent_count(series <= np.quantile(series, share), share)
    # The chance that at most k of them lie below the true percentile, for k from 0.
    below = np.arange(count)
    steps = np.log((count - below) / (below + 1) * share / (1 - share))
    chances = np.exp(count * np.log1p(-share) + np.cumsum([0, *steps])).cumsum()
    low, high = int((chances <= _TAIL).sum()), int((chances < 1 - _TAIL).sum()) + 1

    ordered, stretch = np.sort(series).round(3).tolist(), len(series) / count
    return (
        ordered[math.floor((low - 1) * stretch)] if low >= 1 else None,
        ordered[min(math.ceil(high * stretch), len(series)) - 1] if high <= count else None,
    )


def _independent_count(below: np.ndarray, share: float) -> int:
    means = [batch.mean() for batch in np.array_split(below, _BATCHES)]
    variance = _DOUBT * np.var(means, ddof=1) / _BATCHES
    return max(1, int(min(len(below), share * (1 - share) / max(variance, 1e-12))))
