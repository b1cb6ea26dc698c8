"""t-tests, and Benjamini and Hochberg's control of the false discovery rate."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.stats import false_discovery_control

FDR = 0.05


@dataclass(frozen=True, eq=False)
class TTest:
    """Arrays of one shape. With fewer than two observations all but the mean are NaN."""

    mean: np.ndarray
    error: np.ndarray  #: the standard error of the mean
    freedom: np.ndarray | float

    @property
    def _known_error(self) -> np.ndarray:
        """NaN where the observations are all alike, but for rounding."""
        return np.where(self.error > 1e-9 * np.abs(self.mean), self.error, np.nan)

    @property
    def t(self) -> np.ndarray:
        return self.mean / self._known_error

    @property
    def p(self) -> np.ndarray:
        return 2 * special.stdtr(self.freedom, -np.abs(self.t))

    @property
    def p_below_zero(self) -> np.ndarray:
        return special.stdtr(self.freedom, self.t)

    @property
    def margin(self) -> np.ndarray:
        """Half of the 95% interval."""
        return self._known_error * special.stdtrit(self.freedom, 0.975)


def deviation(values: np.ndarray) -> np.ndarray:
    return values.std(axis=0, ddof=1) if len(values) > 1 else np.full(values.shape[1:], np.nan)


def against_zero(values: np.ndarray) -> TTest:
    """Observations lie along the first axis."""
    return TTest(values.mean(axis=0), deviation(values) / len(values) ** 0.5, len(values) - 1)


def welch(first: np.ndarray, second: np.ndarray) -> TTest:
    one, other = against_zero(first), against_zero(second)
    variance = one.error**2 + other.error**2
    with np.errstate(invalid="ignore"):
        freedom = variance**2 / (one.error**4 / one.freedom + other.error**4 / other.freedom)
    return TTest(one.mean - other.mean, np.sqrt(variance), freedom)


def spread_p(first: np.ndarray, second: np.ndarray, paired: bool) -> float:
    """Whether two variances differ: Pitman and Morgan's test if paired, or else the F test."""
    if paired:
        if len(first) < 3 or not np.ptp(first + second) or not np.ptp(first - second):
            return np.nan
        r, freedom = np.corrcoef(first + second, first - second)[0, 1], len(first) - 2
        return float(special.betainc(freedom / 2, 0.5, max(1 - r**2, 0)))
    ratio = deviation(first) ** 2 / (deviation(second) ** 2 or np.nan)
    below = special.fdtr(len(first) - 1, len(second) - 1, ratio)
    return float(2 * min(below, 1 - below))


def q_values(p: np.ndarray) -> np.ndarray:
    """For one family of tests. A NaN is no test."""
    q, made = np.full(np.shape(p), np.nan), ~np.isnan(p)
    if made.any():
        q[made] = false_discovery_control(p[made])
    return q


def decibels(power: np.ndarray, baseline: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dB of the trials' mean power against their mean baseline, and each trial's share in it.

    A single trial's own dB is biased by up to 2.5 dB where the two windows differ in length. The
    shares are jackknife pseudo-values, whose mean is the whole and whose spread gives its error.
    """
    count = len(power)
    with np.errstate(divide="ignore", invalid="ignore"):
        whole = 10 * np.log10(power.sum(axis=0) / baseline.sum(axis=0))
        without = 10 * np.log10((power.sum(axis=0) - power) / (baseline.sum(axis=0) - baseline))
        return whole, whole + (count - 1) * (without.mean(axis=0) - without)
