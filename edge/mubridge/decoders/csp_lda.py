"""CSP-LDA and CSP-SVM. The CSP filters are the front end's spatial matrix; the rest is here."""

import json
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from mubridge.decoders.softmax import softmax
from mubridge.fixed_point import FixedPoint

if TYPE_CHECKING:
    from mubridge.bundle import Bundle

LDA_FILE = "lda.json"


def lda_weights(bundle: "Bundle") -> FixedPoint:
    """(classes, components + 1): each class's weights on the log mean squares, then its bias."""
    weights = FixedPoint.from_json(json.loads(bundle.files[LDA_FILE]))
    if weights.q31.shape != (len(bundle.classes), bundle.components + 1):
        raise ValueError("the LDA weights do not fit its classes and filters")
    return weights


class CspLdaDecoder:
    def __init__(self, bundle: "Bundle") -> None:
        # Summing the whole window afresh is one small product, and cannot drift.
        squares = np.ones((bundle.window_samples, bundle.components))
        self._squares = squares
        self._slots = cycle(np.split(squares, bundle.window_hops))
        self._mean = np.full(len(squares), 1 / len(squares)).dot
        self._features = np.ones(bundle.components + 1)
        self._log_power = self._features[:-1]
        self._classify = lda_weights(bundle).real.dot

    def step(self, signal: np.ndarray) -> list[float]:
        np.multiply(signal, signal, next(self._slots))
        np.log(self._mean(self._squares), self._log_power)
        return softmax(self._classify(self._features).tolist())

    def whole(self, window: np.ndarray) -> list[float]:
        np.log(self._mean(window * window), self._log_power)
        return softmax(self._classify(self._features).tolist())
