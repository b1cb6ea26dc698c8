"""The usual decoders: a causal 8-30 Hz Butterworth, a 2 s window, and MNE's CSP or pyRiemann."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import mne
import numpy as np
from mne.decoding import CSP
from numpy.lib.stride_tricks import sliding_window_view
from pyriemann.estimation import Covariances
from pyriemann.tangentspace import TangentSpace
from scipy import signal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from mubridge.bundle import REST
from mubridge.pipeline import Decision
from mubridge.timing import HOPS_PER_SECOND
from mubridge_host.periods import Period, find_periods
from mubridge_host.recording import Recording
from mubridge_host.scoring import READ_AT_SECONDS, Stretch, score_fired
from mubridge_host.windows import window_ends_s

PEERS: dict[str, Callable[[], Any]] = {
    "MNE CSP + LDA": lambda: make_pipeline(CSP(4, log=True), LinearDiscriminantAnalysis()),
    "pyRiemann + LR": lambda: make_pipeline(
        Covariances(), TangentSpace(), LogisticRegression(max_iter=1000)
    ),
}
_WINDOW_SECONDS, _STEP_SECONDS, _REFRACTORY_SECONDS = 2.0, 0.2, 3.0
_SMOOTHING = (1.0, 0.5, 0.25)


@dataclass(frozen=True, eq=False)
class PeerRun:
    windows: np.ndarray  #: every one, by its first sample
    rate_hz: float
    periods: Sequence[Period]

    @classmethod
    def of(cls, raw: mne.io.BaseRaw, events: Mapping[str, str]) -> "PeerRun":
        rate_hz, volts = raw.info["sfreq"], np.array(raw.get_data())
        for row in volts:  # a peer has no guard, and cannot take lost samples
            lost = np.isnan(row)
            row[lost] = np.interp(np.flatnonzero(lost), np.flatnonzero(~lost), row[~lost])
        sections = signal.butter(4, (8, 30), "bandpass", fs=rate_hz, output="sos")
        band = np.asarray(signal.sosfilt(sections, 1e6 * (volts - volts[:, :1])))
        windows = sliding_window_view(band, round(_WINDOW_SECONDS * rate_hz), 1).swapaxes(0, 1)
        return cls(windows, rate_hz, find_periods(Recording(raw), events))

    @property
    def seconds(self) -> float:
        return (len(self.windows) - 1) / self.rate_hz + _WINDOW_SECONDS

    def ending(self, times_s: Any) -> np.ndarray:
        starts = np.rint((np.asarray(times_s) - _WINDOW_SECONDS) * self.rate_hz).astype(int)
        return self.windows[starts.clip(max=len(self.windows) - 1)]


def _trials(runs: Sequence[PeerRun]) -> tuple[np.ndarray, np.ndarray]:
    cues = [(run, period) for run in runs for period in run.periods if period.name != REST]
    windows = [run.ending(period.onset_s + READ_AT_SECONDS) for run, period in cues]
    return np.array(windows), np.array([period.name for _, period in cues])


def correct_trials(peer: str, learnt: Sequence[PeerRun], tested: Sequence[PeerRun]) -> int:
    windows, truth = _trials(tested)
    with mne.use_log_level("ERROR"):
        return int(np.sum(PEERS[peer]().fit(*_trials(learnt)).predict(windows) == truth))


def decide(peer: str, learnt: Sequence[PeerRun], tested: PeerRun) -> Stretch:
    """Probabilities of left, rest and right, five times a second."""
    spans = [(run, p, np.arange(*window_ends_s(p), 0.5)) for run in learnt for p in run.periods]
    windows = np.concatenate([run.ending(times) for run, _, times in spans])
    labels = [period.name for _, period, times in spans for _ in times]
    times = np.arange(_WINDOW_SECONDS, tested.seconds, _STEP_SECONDS)
    with mne.use_log_level("ERROR"):
        found = PEERS[peer]().fit(windows, labels).predict_proba(tested.ending(times))
    decisions = [Decision(t, p, None, None) for t, p in zip(times, found.tolist(), strict=True)]
    return Stretch(decisions, tested.periods)


def _fire(stretch: Stretch, smoothed: np.ndarray, threshold: float) -> list[tuple[float, str]]:
    fired: list[tuple[float, str]] = []
    for step in np.flatnonzero(smoothed[:, [0, 2]].max(axis=1) >= threshold).tolist():
        time_s = stretch.decisions[step].time_s
        if not fired or time_s - fired[-1][0] >= _REFRACTORY_SECONDS:
            fired.append((time_s, "left" if smoothed[step, 0] > smoothed[step, 2] else "right"))
    return fired


def best_control(stretches: Sequence[Stretch]) -> float:
    """The share of cues hit within one unwanted command a minute, tuned in hindsight."""
    steps_in_hops = _STEP_SECONDS * HOPS_PER_SECOND
    shares = [0.0]
    for weight, threshold in product(_SMOOTHING, 1 - np.geomspace(0.5, 1e-4, 80)):
        fired = []
        for stretch in stretches:
            found = [decision.probabilities for decision in stretch.decisions]
            smoothed = np.asarray(signal.lfilter([weight], [1, weight - 1], found, axis=0))
            fired.append(_fire(stretch, smoothed, threshold))
        score = score_fired(stretches, fired)
        if score["unwanted_per_minute"] / steps_in_hops <= 1:
            shares.append(score["hits"] / score["cues"])
    return max(shares)
