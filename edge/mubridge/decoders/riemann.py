"""A linear classifier on the tangent space of each band's covariance, re-centred as it runs."""

import json
import math
from dataclasses import dataclass, fields
from itertools import cycle
from operator import add
from typing import TYPE_CHECKING

import numpy as np

from mubridge.decoders.recentring import Reference, RestAnchor
from mubridge.decoders.softmax import softmax
from mubridge.timing import HOPS_PER_SECOND

if TYPE_CHECKING:
    from mubridge.bundle import Bundle

RIEMANN_FILE = "riemann.json"
#: Added to each covariance's diagonal, as a share of the trained power, so that its log is finite
#: under an average reference.
LOADING = 1e-5
MOST_COMPONENTS = 16
# Imagery lowers power. Nine times the usual power in any one direction is a blink, a clench
# or a loose electrode that was too small for the guard.
_BURST_LOG_POWER = math.log(9)
_ARRAYS = ("bank", "reference", "weights", "bias")


@dataclass(frozen=True, eq=False)
class RiemannModel:
    bank: np.ndarray  #: (bands, taps): FIR filters
    reference: np.ndarray  #: (bands, components, components)
    weights: np.ndarray  #: (classes, bands, components, components); rest's are zero
    bias: np.ndarray
    rest_score: float  #: the movements' mean score at rest, where its standard deviation is 1
    trusted_s: float  #: 0 for a model of other people
    drift_bound: float

    def to_bytes(self) -> bytes:
        stored = {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}
        return json.dumps(stored).encode()

    @classmethod
    def of(cls, bundle: "Bundle") -> "RiemannModel":
        stored = json.loads(bundle.files[RIEMANN_FILE])
        arrays = {name: np.array(stored.pop(name), float) for name in _ARRAYS}
        model = cls(**arrays, **stored)
        (bands, taps), size = model.bank.shape, bundle.components
        if (
            model.reference.shape != (bands, size, size)
            or model.weights.shape != (len(bundle.classes), bands, size, size)
            or model.bias.shape != (len(bundle.classes),)
            or (taps - 1) % bundle.hop_samples
            or taps > bundle.window_samples
        ):
            raise ValueError("the tangent-space model does not fit its classes and channels")
        if (
            not all(np.isfinite(value).all() for value in vars(model).values())
            or np.linalg.eigvalsh(model.reference).min() <= 0
            or min(model.trusted_s, model.drift_bound - 1) < 0
        ):
            raise ValueError("the tangent-space model holds an impossible number")
        return model


def loading(covariances: np.ndarray) -> np.ndarray:
    """What to add to (bands, size, size) covariances of about this power."""
    size = covariances.shape[1]
    return LOADING * np.trace(covariances, axis1=1, axis2=2)[:, None, None] / size * np.eye(size)


class RiemannDecoder:
    def __init__(self, bundle: "Bundle") -> None:
        model, hop = RiemannModel.of(bundle), bundle.hop_samples
        (bands, taps), size = model.bank.shape, bundle.components
        kept = bundle.window_samples - taps + 1
        # Row n of a band's matrix gives the hop's nth output, scaled so that sums become means.
        rows = [np.pad(model.bank[:, ::-1], ((0, 0), (n, hop - 1 - n))) for n in range(hop)]
        self._filters = np.stack(rows, axis=1) / np.sqrt(kept)
        self._recent = np.zeros((taps - 1 + hop, size))
        self._older, self._newer = self._recent[:-hop], self._recent[hop:]
        self._newest = self._recent[-hop:]
        # Constant rows after the signal's add the loading, for no work of their own.
        self._window = np.hstack([np.zeros((bands, kept, size)), np.sqrt(loading(model.reference))])
        self._transposed = self._window.swapaxes(1, 2)
        self._slots = cycle(np.split(self._window[:, :kept], kept // hop, axis=1))
        self._by_hop = self._window[:, :kept].reshape(bands, -1, hop, size)
        self._spans = np.arange(0, kept, hop)[:, None] + np.arange(len(self._recent))

        self._reference = Reference(model.reference, model.trusted_s, model.drift_bound)
        self._anchor = RestAnchor(model.rest_score, personal=model.trusted_s > 0)
        self._penalty, self._peak, self._valid_hops = 0.0, 0.0, 0
        self._covariances = model.reference
        self.tangent = np.zeros_like(model.reference)  #: the newest window's
        self.set_classifier(model.weights, model.bias)

    def set_classifier(self, weights: np.ndarray, bias: np.ndarray) -> None:
        flat = weights.reshape(len(bias), -1)
        self._classify, self._bias = flat.dot, bias.tolist()
        self._movement, self._movement_bias = flat[1:].mean(axis=0).dot, bias[1:].mean()

    def step(self, signal: np.ndarray) -> list[float]:
        self._older[...] = self._newer
        self._newest[...] = signal
        np.matmul(self._filters, self._recent, next(self._slots))
        self._covariances = self._transposed @ self._window
        self.tangent, self._peak = self._reference.tangent(self._covariances)
        return self._probabilities()

    def whole(self, window: np.ndarray) -> list[float]:
        np.matmul(self._filters[:, None], window[self._spans], self._by_hop)
        self._covariances = self._transposed @ self._window
        self.tangent, self._peak = self._reference.tangent(self._covariances)
        return self._probabilities()

    def _probabilities(self) -> list[float]:
        scores = list(map(add, self._classify(self.tangent.ravel()).tolist(), self._bias))
        scores[0] += self._penalty
        return softmax(scores)

    def adapt(self, probabilities: list[float]) -> tuple[list[float], bool]:
        """Learn from the newest window, which is clean.

        Returns its probabilities, and whether it holds a burst.
        """
        self._valid_hops += 1
        if self._valid_hops % HOPS_PER_SECOND == 1:
            self._reference.follow(self._covariances)
            if self._valid_hops == 1:  # the reference may have jumped
                self.tangent, self._peak = self._reference.tangent(self._covariances)
            score = self._movement(self.tangent.ravel()) + self._movement_bias
            lift = -self._movement(self._reference.drift.ravel())
            self._penalty = float(self._anchor.penalty(score, lift))
            probabilities = self._probabilities()
        return probabilities, self._peak > _BURST_LOG_POWER
