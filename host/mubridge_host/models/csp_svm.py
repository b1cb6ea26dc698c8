"""Common spatial patterns, log power, and a linear support vector machine."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from mubridge_host.models.csp_lda import CspLda, class_weights

_CALIBRATION_FOLDS = 3


class CspSvm(CspLda):
    """`cost` is the SVM's C, on standardised features. Classes are equally likely beforehand.

    A logistic regression on held-out margins makes them probabilities (Platt scaling). All three
    steps are linear, so they deploy as one matrix, as LDA does.
    """

    def __init__(
        self, filters_per_end: int = 2, shrinkage: float = 0.01, cost: float = 1.0
    ) -> None:
        super().__init__(filters_per_end, shrinkage)
        self.cost = cost

    def _weights(self, features: np.ndarray, targets: np.ndarray) -> np.ndarray:
        scaler = StandardScaler().fit(features)
        scaled = scaler.transform(features)

        def machine(rows: np.ndarray | slice) -> LinearSVC:
            svm = LinearSVC(C=self.cost, dual=False, class_weight="balanced")  # pyright: ignore
            return svm.fit(scaled[rows], targets[rows])

        whole = machine(slice(None))
        margins = whole.decision_function(scaled)
        folds = self._folds(targets)
        for held in (folds == fold for fold in np.unique(folds)):
            if set(targets[~held]) == set(targets):
                margins[held] = machine(~held).decision_function(scaled[held])
        platt = LogisticRegression(class_weight="balanced")
        calibration = class_weights(platt.fit(margins.reshape(len(targets), -1), targets))

        slopes = whole.coef_ / scaler.scale_
        weights = calibration[:, :-1] @ np.c_[slopes, whole.intercept_ - slopes @ scaler.mean_]
        weights[:, -1] += calibration[:, -1]
        return weights

    def _folds(self, targets: np.ndarray) -> np.ndarray:
        """Each class's trials in blocks of time, so that overlapping windows stay together."""
        folds = np.zeros(len(targets), int)
        for target in np.unique(targets):
            trials, order = np.unique(self.trials_[targets == target], return_inverse=True)
            folds[targets == target] = order * _CALIBRATION_FOLDS // len(trials)
        return folds
