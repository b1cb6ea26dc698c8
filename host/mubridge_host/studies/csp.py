"""Two-class CSP from each trial's covariance, which is all that it needs of the EEG."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from mubridge.fixed_point import FixedPoint
from mubridge_host.models.csp_lda import csp_filters
from mubridge_host.studies.trials import Trials, all_folds, all_labels

BAND_HZ = (8.0, 30.0)
SHRINKAGE = 0.01
CSP_LDA = "CSP-LDA"
_SILENT = 1e-12

#: From all trials' features, and the labels and mask of those to learn from, a score for each
#: trial that is positive for the second class.
Classifier = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def covariances(windows: np.ndarray) -> np.ndarray:
    return windows @ windows.transpose(0, 2, 1) / np.float32(windows.shape[2])


def lda(
    features: np.ndarray, labels: np.ndarray, known: np.ndarray, fixed: bool = False
) -> np.ndarray:
    fitted = LinearDiscriminantAnalysis().fit(features[known], labels)
    weights = np.append(fitted.coef_, fitted.intercept_)
    weights = FixedPoint.quantise(weights).real if fixed else weights
    return features @ weights[:-1] + weights[-1]


def svm(features: np.ndarray, labels: np.ndarray, known: np.ndarray) -> np.ndarray:
    scaled = np.asarray(StandardScaler().fit(features[known]).transform(features))
    return LinearSVC().fit(scaled[known], labels).decision_function(scaled)


@dataclass(frozen=True)
class Csp:
    per_end: int
    normalised: bool = False  #: each trial's power as a share of its sum over the filters
    fixed: bool = False  #: with the filters in a bundle's Q31

    def fit(self, people: Sequence[Trials], fold: int) -> tuple[np.ndarray, np.ndarray]:
        """(channels, filters) filters and their patterns, from the trials outside `fold`."""
        sums, counts = np.zeros((2, 1, 1)), np.zeros((2, 1, 1))
        for own in people:
            member = (own.labels == [[0], [1]]) & (own.folds != fold)
            if member.any():
                values = own.values(fold)
                scale = np.trace(values, axis1=1, axis2=2) + _SILENT if self.normalised else 1
                sums = sums + np.tensordot((member / scale).astype(np.float32), values, 1)
                counts += member.sum(axis=1)[:, None, None]
        means = sums / counts
        level = np.trace(means, axis1=1, axis2=2)[:, None, None] / means.shape[1] + _SILENT
        means = (1 - SHRINKAGE) * means + SHRINKAGE * level * np.eye(means.shape[1])
        filters = csp_filters(means, self.per_end)
        patterns = means.sum(axis=0) @ filters
        return FixedPoint.quantise(filters).real if self.fixed else filters, patterns

    def scores(
        self, people: Sequence[Trials], classifiers: Mapping[str, Classifier]
    ) -> dict[str, np.ndarray]:
        """Each trial's held-out score, all people's end to end."""
        folds, labels = all_folds(people), all_labels(people)
        scores = {name: np.empty(len(folds)) for name in classifiers}
        for fold in np.unique(folds).tolist():
            filters, known = self.fit(people, fold)[0], folds != fold
            power = np.vstack(
                [(own.values(fold) @ filters * filters).sum(axis=1) for own in people]
            )
            power = np.maximum(power, _SILENT)
            features = np.log(
                power / power.sum(axis=1, keepdims=True) if self.normalised else power
            )
            for name, classify in classifiers.items():
                scores[name][~known] = classify(features, labels[known], known)[~known]
        return scores

    def predictions(self, people: Sequence[Trials]) -> np.ndarray:
        return (self.scores(people, {CSP_LDA: lda})[CSP_LDA] > 0).astype(int)
