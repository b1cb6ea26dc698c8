"""Where each row of a file belongs in time, from its packet counters and time stamps.

Stamps mostly tell when a sample arrived, which is late by a varying amount. A delay is made up
later and a loss is not, so only lateness that stays counts as lost samples.
"""

from dataclasses import dataclass

import numpy as np

from mubridge.errors import MubridgeError
from mubridge_host.readers.hints import RATES_HZ

_USUAL_HZ = np.array([100, 125, 128, 160, 200, 250, 256, 300, 500, 512, 1000, 1024, 2000, 2048])
_SAME_RATE = 0.01  # the oscillator in a Cyton is this far off at worst
_BLOCK_SECONDS = 2
_LONGEST_DELAY_SECONDS = 60
_RESTART_SECONDS = 1.0  # stamps that go back further than this have started again
_LONGEST_GAP_SECONDS = 3600
_LEAST_PAST_COUNTERS = 60  # samples: a counter misses only whole cycles, and restarts
_MOST_LOST = 2**25


@dataclass(frozen=True, eq=False)
class Timeline:
    rate_hz: float
    places: np.ndarray  #: each row's sample, counting those that were lost
    clock: np.ndarray | None = None  #: each row's time on the file's own clock, without jitter
    numbers: np.ndarray | None = None  #: each row's running number, if the file has one
    restarts: tuple[int, ...] = ()  #: rows that do not follow on from the one before
    notes: tuple[str, ...] = ()

    @property
    def samples(self) -> int:
        return int(self.places[-1]) + 1

    def seconds_at(self, stamps: np.ndarray) -> np.ndarray:
        """From the first sample, for times on the file's own clock."""
        assert self.clock is not None
        beyond = stamps - np.clip(stamps, self.clock[0], self.clock[-1])
        return np.interp(stamps, self.clock, self.places) / self.rate_hz + beyond

    def seconds_of(self, rows: np.ndarray) -> np.ndarray:
        """From the first sample, for the numbers of rows."""
        numbers = np.arange(len(self.places)) if self.numbers is None else self.numbers
        beyond = rows - np.clip(rows, numbers[0], numbers[-1])
        return (np.interp(rows, numbers, self.places) + beyond) / self.rate_hz


def lay_out(
    name: str,
    rows: int,
    stated_hz: float | None,
    given_hz: float | None,
    stamps: np.ndarray | None = None,
    lost: np.ndarray | None = None,
) -> Timeline:
    """`stamps` are in seconds. `lost` is what the counters show before each row but the first."""
    if stated_hz is not None and not RATES_HZ[0] <= stated_hz <= RATES_HZ[1]:
        stated_hz = None
    rate_hz, notes, clock, restarts = given_hz or stated_hz, [], None, ()
    places = np.arange(rows) if lost is None else np.cumsum(np.r_[0, lost + 1])
    if stamps is not None and (steady := _steadied(stamps, rate_hz)):
        stamps, restarts = steady
        unseen = 0.75 if lost is None else _LEAST_PAST_COUNTERS
        if fitted := _fit_exact(stamps, places) or _fit_jittered(stamps, places, rate_hz, unseen):
            places, clock, real_hz, doubt = fitted
            if not rate_hz:
                rate_hz = _rounded(real_hz, doubt)
            elif abs(real_hz / rate_hz - 1) > max(_SAME_RATE, doubt):
                notes.append(
                    f"The time stamps of {name} show {real_hz:.4g} samples a second, not "
                    f"{rate_hz:g}. " + ("Check --rate." if given_hz else "They are believed.")
                )
                rate_hz = given_hz or _rounded(real_hz, doubt)
    if not rate_hz or not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise MubridgeError(
            f"{name} does not say how many samples it has a second. Give that with --rate, such "
            "as --rate 250."
        )
    if given_hz and stated_hz and abs(given_hz / stated_hz - 1) > _SAME_RATE:
        notes.append(f"{name} says {stated_hz:g} Hz, but is read at --rate {given_hz:g}.")
    steps, longest = np.diff(places), round(_LONGEST_GAP_SECONDS * rate_hz)
    if np.any(steps > longest):
        notes.append(f"{name} has a pause of over an hour, which is read as one hour.")
        places = np.cumsum(np.r_[0, np.minimum(steps, longest)])
    if places[-1] - rows > _MOST_LOST:
        raise MubridgeError(
            f"By its time stamps or counters, {name} has {rows} samples and lacks "
            f"{places[-1] + 1 - rows:.0f}. Split it at its pauses, or delete that column and give "
            "--rate."
        )
    return Timeline(float(rate_hz), places.astype(np.int64), clock, None, restarts, tuple(notes))


def _rounded(rate_hz: float, doubt: float) -> float:
    """The plainest rate that the stamps allow."""
    usual = _USUAL_HZ[np.argmin(np.abs(_USUAL_HZ - rate_hz))]
    plain = (float(hz) for hz in (usual, round(rate_hz)) if abs(hz / rate_hz - 1) <= doubt)
    return next(plain, round(rate_hz, 4))


def _steadied(
    stamps: np.ndarray, rate_hz: float | None
) -> tuple[np.ndarray, tuple[int, ...]] | None:
    """The stamps without blanks, lone wild values and restarts; and the rows that restart."""
    stamps = np.where(np.abs(stamps) < 1e11, stamps, np.nan)
    steps = np.diff(stamps)
    out, back = steps[:-1], steps[1:]
    wild = np.r_[False, (out * back < 0) & (np.minimum(abs(out), abs(back)) > 10), False]
    if len(stamps) < 3 or np.count_nonzero(good := np.isfinite(stamps) & ~wild) < 3:
        return None
    if not good.all():
        rows, known = np.arange(len(stamps)), np.flatnonzero(good)
        period = np.median(np.diff(stamps[known]) / np.diff(known))
        outside = rows - np.clip(rows, known[0], known[-1])
        stamps = np.interp(rows, known, stamps[known]) + outside * period
        steps = np.diff(stamps)
    if len(restarts := np.flatnonzero(steps < -_RESTART_SECONDS)):
        steps[restarts] = np.median(steps)
        stamps = stamps[0] + np.cumsum(np.r_[0, steps])
    # A spreadsheet rounds Unix time to minutes or worse.
    changes, seconds = np.count_nonzero(steps), len(stamps) / (rate_hz or 1000)
    if stamps[-1] <= stamps[0] or changes < max(2, seconds / 4):
        return None
    return stamps, tuple((restarts + 1).tolist())


#: Each row's place, its time without jitter, the real rate, and that rate's relative doubt.
_Fit = tuple[np.ndarray, np.ndarray, float, float]


def _fit_exact(stamps: np.ndarray, places: np.ndarray) -> _Fit | None:
    """For stamps that lie on a grid, where each longer step is a loss."""
    steps = np.diff(stamps)
    if (period := np.quantile(steps, 0.3, method="lower")) <= 0:
        return None
    period = steps[np.abs(steps / period - 1) < 0.4].mean()
    whole = np.rint(steps / period)
    off_grid = np.abs(steps / period - whole) > 0.3
    if whole.min() < 1 or np.mean(off_grid) > 0.002 or np.any(off_grid & (whole < 4)):
        return None
    places = np.cumsum(np.r_[0, whole])
    span, wobble = stamps[-1] - stamps[0], np.ptp(steps[whole == 1])
    doubt = 1e-6 + 2 * wobble * np.sqrt(1 + np.count_nonzero(whole > 1)) / span
    return places, stamps, 1 / period, min(doubt, _SAME_RATE)


def _fit_jittered(
    stamps: np.ndarray, places: np.ndarray, nominal_hz: float | None, unseen: float
) -> _Fit | None:
    """`unseen` is the fewest samples that may be lost without `places` showing it."""
    from scipy.ndimage import grey_opening, minimum_filter1d

    rough_hz = nominal_hz or places[-1] / (stamps[-1] - stamps[0])
    size = int(np.clip(_BLOCK_SECONDS * rough_hz, 2, max(2, len(stamps) // 4)))

    def blocks(values: np.ndarray) -> np.ndarray:
        return values[: len(values) // size * size].reshape(-1, size)

    elapsed = stamps - stamps[0]
    if not (period := _period(blocks(elapsed).mean(1), blocks(places).mean(1), nominal_hz)):
        return None
    if nominal_hz and period * nominal_hz > 1 + _SAME_RATE:
        # Losses that come like clockwork pass for a slower rate, but not between the gaps.
        steps, counts = np.diff(stamps), np.diff(places)
        unbroken = steps < 5 * period * counts
        between = steps[unbroken].sum() / max(counts[unbroken].sum(), 1)
        period = between if abs(between * nominal_hz - 1) < _SAME_RATE else period
    late = elapsed - places * period
    backwards = blocks(late)[:, ::-1]  # jitter is how far lateness falls again, which no loss does
    jitter = float(np.median(np.max(backwards - np.minimum.accumulate(backwards, 1), axis=1)))

    ahead = int(min(_LONGEST_DELAY_SECONDS / period, len(late))) | 1
    floor = minimum_filter1d(late, ahead, mode="nearest", origin=-(ahead // 2))
    rises = np.maximum(np.diff(floor), 0)
    # A sudden loss stands out from the jitter, and a gradual one from any drift of the clocks.
    least = max(1.5 * jitter, unseen * period)
    small = rises * (rises <= least)
    is_gradual = _around(small, 5 * size) > 3 * jitter + 10 * size * period * _SAME_RATE
    rises *= (rises > least) | (_around(small, size) > least) | is_gradual
    # At the very end, a delay has had no time to be made up.
    rises[-2 * size :] *= rises[-2 * size :] > min(10 * jitter, _BLOCK_SECONDS)
    places = places + np.rint(np.cumsum(np.r_[0, rises]) / period)

    usual = np.median(blocks(elapsed - places * period), axis=1)
    if jitter > period:
        reach = round(_LONGEST_DELAY_SECONDS / _BLOCK_SECONDS) | 1
        usual = grey_opening(np.pad(usual, (reach, 0), "edge"), reach, mode="reflect")[reach:]
    offsets = np.interp(places, np.median(blocks(places), axis=1), usual)
    clock = np.maximum.accumulate(stamps[0] + places * period + offsets)
    doubt = max(0.5 * _SAME_RATE, 2 * jitter / (len(stamps) * period))
    return places, clock, 1 / period, doubt


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    """The sum of those within reach of each."""
    sums = np.pad(np.cumsum(np.r_[0, values]), reach, "edge")
    return (sums[2 * reach :] - sums[: -2 * reach])[1:]


def _period(times: np.ndarray, places: np.ndarray, nominal_hz: float | None) -> float | None:
    """The seconds a sample takes while none is lost, from the means of blocks of rows."""
    lag = int(np.clip(len(times) // 8, 1, 5))
    periods = (times[lag:] - times[:-lag]) / (places[lag:] - places[:-lag])
    if not len(periods) or (typical := float(np.median(periods))) <= 0:
        return None
    spread = np.median(np.abs(periods / typical - 1))
    if nominal_hz:
        near = periods[np.abs(periods * nominal_hz - 1) < _SAME_RATE]
        # Losses come and go, while a wrong rate is wrong throughout.
        is_steady = spread < _SAME_RATE and len(periods) > 2
        if len(near) > 0.1 * len(periods) and abs(typical * nominal_hz - 1) > _SAME_RATE / 2:
            return float(np.median(near))
        if not is_steady:
            return 1 / nominal_hz
    return typical if spread < 3 * _SAME_RATE else None
