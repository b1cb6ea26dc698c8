"""Common spatial patterns, log power, and linear discriminant analysis."""

import json
from itertools import combinations
from typing import Any

import numpy as np
from scipy.linalg import eigh
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from mubridge.decoders.csp_lda import LDA_FILE
from mubridge.fixed_point import FixedPoint
from mubridge_host.models.covariance import class_covariances
from mubridge_host.models.estimator import Progress, WindowClassifier


def csp_filters(covariances: np.ndarray, per_end: int) -> np.ndarray:
    """(channels, filters): for each pair of classes, the extreme w of A w = λ (A + B) w.

    With three or more classes the first is rest. Imagery lowers power, so against rest only the
    end where rest is the stronger is kept.
    """
    filters = []
    for first, second in combinations(range(len(covariances)), 2):
        _, vectors = eigh(covariances[first], covariances[first] + covariances[second])
        order = range(len(vectors))
        against_rest = first == 0 and len(covariances) > 2
        chosen = {*order[-per_end:], *(() if against_rest else order[:per_end])}
        filters.append(vectors[:, sorted(chosen)])
    return np.hstack(filters)


def class_weights(linear: Any) -> np.ndarray:
    """A fitted linear classifier's (classes, features + 1) weights, with the bias last."""
    weights = np.column_stack([linear.coef_, linear.intercept_])
    # For two classes scikit-learn keeps only the second's score less the first's.
    return np.vstack([-weights, weights]) / 2 if len(linear.classes_) == 2 else weights


class CspLda(WindowClassifier):
    """Classes are equally likely beforehand, however many windows each has."""

    def __init__(self, filters_per_end: int = 2, shrinkage: float = 0.01) -> None:
        self.filters_per_end = filters_per_end
        self.shrinkage = shrinkage

    def _fit(self, windows: np.ndarray, targets: np.ndarray, progress: Progress) -> None:
        basis, covariances = class_covariances(windows, targets, self.shrinkage)
        self.filters_ = basis @ csp_filters(covariances, self.filters_per_end)
        self.weights_ = self._weights(self._log_power(windows), targets)
        progress(1)

    def _weights(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(classes, features + 1): each class's log probability, up to a constant."""
        count = len(self.classes_)
        lda = LinearDiscriminantAnalysis("lsqr", "auto", np.full(count, 1 / count))
        return class_weights(lda.fit(features, targets))

    def _log_power(self, windows: np.ndarray) -> np.ndarray:
        projected = self.filters_.T.astype(windows.dtype) @ windows
        energy = np.einsum("wfs,wfs->wf", projected, projected).astype(np.float64)
        return np.log(np.maximum(energy / windows.shape[2], np.finfo(np.float32).tiny))

    def _scores(self, windows: np.ndarray) -> np.ndarray:
        return self._log_power(windows) @ self.weights_[:, :-1].T + self.weights_[:, -1]

    def deploy(self) -> tuple[FixedPoint, dict[str, bytes]]:
        weights = json.dumps(FixedPoint.quantise(self.weights_).to_json())
        return FixedPoint.quantise(self.filters_), {LDA_FILE: weights.encode()}
