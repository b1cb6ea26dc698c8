"""FastICA as MNE fits it, with the PCA taken from the covariance."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from mne.filter import create_filter
from scipy.signal import oaconvolve
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from mubridge.errors import MubridgeError
from mubridge_host.cleaning.artefacts import find_artefacts

COMPONENTS = 15
HIGH_PASS_HZ = 1.0
SHORTEST_SECONDS = 20
MOST_ITERATIONS = 200
_THINNED_HZ = 50
_MOST_SAMPLES = 30_000
_RANK_TOLERANCE = 1e-6  # of the largest variance


@dataclass(frozen=True, eq=False)
class Ica:
    """Components come in falling order of the variance that they explain."""

    mixing: np.ndarray  #: (channels, components): microvolts for a source of unit variance
    unmixing: np.ndarray  #: (components, channels)
    rejected: Mapping[int, str]  #: component to "eye" or "heart"
    converged: bool = True

    @property
    def matrix(self) -> np.ndarray:
        """Takes the rejected components away, and leaves all else, modelled or not."""
        gone = list(self.rejected)
        return np.eye(len(self.mixing)) - self.mixing[:, gone] @ self.unmixing[gone]


def thinning(samples: int, rate_hz: float) -> int:
    """MNE's `decim`: to about 50 samples a second, and at most 30,000 in all."""
    return max(int(rate_hz // _THINNED_HZ), -(-samples // _MOST_SAMPLES))


def high_pass(samples: np.ndarray, rate_hz: float) -> np.ndarray:
    """MNE's `raw.filter(1, None)`, in single precision."""
    taps = np.asarray(create_filter(None, rate_hz, HIGH_PASS_HZ, None, verbose="ERROR"), "f4")
    centred = np.empty(samples.shape, np.float32)
    np.subtract(samples, samples.mean(axis=1, keepdims=True), centred, casting="same_kind")
    padded = np.pad(centred, ((0, 0), (len(taps) // 2,) * 2), "reflect", reflect_type="odd")
    return oaconvolve(padded, taps[None], "valid", axes=1)


def fit_ica(
    samples: np.ndarray,
    rate_hz: float,
    channels: Sequence[str],
    *,
    eog: np.ndarray | None = None,
    ecg: np.ndarray | None = None,
    components: int | None = None,
    seed: int = 0,
) -> Ica:
    """At most `components` (15), and no more than the data's rank.

    `eog` and `ecg` are (leads, samples). Moments at which any channel is NaN are left out.
    """
    if samples.ndim != 2 or len(samples) != len(channels):
        raise MubridgeError("ICA needs samples shaped (channels, samples), with a name for each.")
    leads = [np.empty((0, samples.shape[1])) if x is None else np.atleast_2d(x) for x in (eog, ecg)]
    if any(lead.shape[1] != samples.shape[1] for lead in leads):
        raise MubridgeError("The EOG and ECG must have as many samples as the EEG.")
    if components is not None and components < 2:
        raise MubridgeError("ICA needs 2 components or more.")
    # Each unbroken stretch is filtered alone, so that the step across a loss does not ring.
    edges = np.flatnonzero(np.diff(np.isfinite(samples.sum(axis=0)), prepend=False, append=False))
    spans = [slice(*span) for span in edges.reshape(-1, 2) if span[1] - span[0] >= rate_hz]
    _check_length(sum(span.stop - span.start for span in spans) / rate_hz)

    def filtered(rows: np.ndarray) -> np.ndarray:
        parts = [high_pass(rows[:, span], rate_hz) for span in spans]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    eog, ecg = (filtered(np.nan_to_num(lead)) if len(lead) else None for lead in leads)
    return fit_filtered(filtered(samples), rate_hz, channels, eog, ecg, components, seed)


def _check_length(seconds: float) -> None:
    if seconds < SHORTEST_SECONDS:
        raise MubridgeError(
            f"ICA needs {SHORTEST_SECONDS} s of EEG with numbers in every channel, and there are "
            f"{seconds:.0f} s. Record more, or interpolate the bad channels first."
        )


def fit_filtered(
    samples: np.ndarray,
    rate_hz: float,
    channels: Sequence[str],
    eog: np.ndarray | None = None,
    ecg: np.ndarray | None = None,
    components: int | None = None,
    seed: int = 0,
) -> Ica:
    """`fit_ica` for finite samples that have been through `high_pass` already."""
    _check_length(samples.shape[1] / rate_hz)
    thinned = samples[:, :: thinning(samples.shape[1], rate_hz)].astype(np.float64)
    thinned -= thinned.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(thinned @ thinned.T / (thinned.shape[1] - 1))
    rank = np.count_nonzero(variances > _RANK_TOLERANCE * variances[-1])
    if rank < 2:
        raise MubridgeError("ICA needs two channels that differ and are not flat. Check the EEG.")
    count = min(components or COMPONENTS, int(rank))
    axes, spread = axes[:, ::-1][:, :count], np.sqrt(variances[::-1][:count])
    white = (axes / spread).T @ thinned  # in single precision, a quarter of fits end elsewhere
    # The signs that MNE's PCA chooses, so that a seed starts from the same place as there.
    signs = np.sign(white[np.arange(count), np.abs(white).argmax(axis=1)])
    rotation, converged = _rotation(white * signs[:, None], seed)

    unmixing = rotation @ (axes * signs / spread).T
    mixing = axes * signs * spread @ np.linalg.inv(rotation)
    order = np.argsort(-np.square(mixing).sum(axis=0))
    mixing, unmixing = mixing[:, order], unmixing[order]
    sources = unmixing.astype(np.float32) @ samples
    rejected = find_artefacts(sources, mixing, rate_hz, channels, eog, ecg)
    return Ica(mixing, unmixing, rejected, converged)


def _log_cosh(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """scikit-learn's own contrast, in two passes over the samples."""
    squashed = np.tanh(sources, out=sources)
    return squashed, 1 - np.einsum("cs,cs->c", squashed, squashed) / sources.shape[1]


def _rotation(white: np.ndarray, seed: int) -> tuple[np.ndarray, bool]:
    solver = FastICA(whiten=False, fun=_log_cosh, max_iter=MOST_ITERATIONS, random_state=seed)  # pyright: ignore
    with warnings.catch_warnings():
        # What goes on turning is the Gaussian part. Eyes and heart settle in the first steps.
        warnings.simplefilter("ignore", ConvergenceWarning)
        solver.fit(white.T)
    return solver.components_, solver.n_iter_ < MOST_ITERATIONS
