"""Following a new day, a shifted cap or a new person, causally and without labels."""

import math
from collections import deque

import numpy as np

# What `np.linalg.eigh` calls. With cold caches, its checks take a fifth of the decoder's step.
from numpy.linalg._umath_linalg import eigh_lo

from mubridge.decoders.tangent import inverse_root, spectral

MEMORY_SECONDS = 120
_DELAY_SECONDS = 3  # so that an effort is not measured against its own beginning
# Movement scores are in standard deviations of rest.
_LOW_SHARE, _LOW_BELOW_REST = 0.1, 0.7  # where a cued run's lowest tenth ends
_PAUSE_LIFT = 2.0  # about the most that a pause or drowsiness gives
_CLEAR_REST = -4.5  # rest as low as this is far enough from any threshold without that


class Reference:
    """The running Riemannian mean of each band's covariance, within a bound of the trained one.

    The trained mean counts for `trusted_s` of signal. No direction's power may move from it by more
    than the factor `bound`.
    """

    def __init__(self, trained: np.ndarray, trusted_s: float, bound: float) -> None:
        self._root = spectral(trained, np.sqrt)
        self._seconds, self._limit = trusted_s, math.log(bound)
        self.whitener = inverse_root(trained)
        self.drift = np.zeros_like(trained)  #: the running mean, as a tangent at the trained one
        self._waiting: deque[np.ndarray] = deque()

    def tangent(self, covariances: np.ndarray) -> tuple[np.ndarray, float]:
        """The matrix log of each band's whitened covariance, and the largest eigenvalue of any."""
        values, vectors = eigh_lo(self.whitener @ covariances @ self.whitener)
        # Rounding can take a value below zero when one direction is far stronger than the others.
        logs = np.log(np.maximum(values, 1e-12))
        return vectors * logs[:, None, :] @ vectors.swapaxes(1, 2), max(logs[:, -1].tolist())

    def follow(self, covariances: np.ndarray) -> None:
        """Take a clean window's covariances, once a second. A stranger's first counts at once."""
        self._waiting.append(covariances)
        if self._seconds and len(self._waiting) <= _DELAY_SECONDS:
            return
        self._seconds = min(self._seconds + 1, MEMORY_SECONDS)
        step = self.tangent(self._waiting.popleft())[0] / self._seconds
        values, vectors = np.linalg.eigh(self.drift + step)
        values = values.clip(-self._limit, self._limit)[:, None, :]
        self.drift = vectors * values @ vectors.swapaxes(1, 2)
        half = self._root @ (vectors * np.exp(values / 2))
        self.whitener = inverse_root(half @ half.swapaxes(1, 2))


class RestAnchor:
    """Keeps rest from becoming the average, and so half-way to a movement, in a long pause.

    It only ever lowers the movement score, whose mean at rest in training was `rest`. A `personal`
    reference knows this person's rest, so the first of any lift from re-centring is taken back.
    On another day that says little; but however often the person moves, the lowest scores are those
    of rest, so these are also held down to where they were.
    """

    def __init__(self, rest: float, personal: bool) -> None:
        self._ceiling = rest - _LOW_BELOW_REST
        self._pause_lift = personal * min(_PAUSE_LIFT, rest - _CLEAR_REST)
        self._scores: deque[float] = deque(maxlen=MEMORY_SECONDS)

    def penalty(self, score: float, lift: float) -> float:
        """Once a second, take a score and its lift. Returns what to take from such scores."""
        self._scores.append(score)
        low = sorted(self._scores)[int(_LOW_SHARE * len(self._scores))]
        return max(0.0, min(lift, self._pause_lift), low - self._ceiling)
