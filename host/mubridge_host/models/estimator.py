"""What all models share: scikit-learn's interface over windows of band-passed EEG."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from mubridge.errors import MubridgeError
from mubridge.fixed_point import FixedPoint
from mubridge_host.windows import WINDOW_HOPS

#: Told what share of one fit has been done since it was last called.
Progress = Callable[[float], object]
_Fitted = TypeVar("_Fitted", bound="WindowClassifier")


def _as_windows(X: Any) -> np.ndarray:
    windows = np.asarray(X.get_data("eeg", units="uV") if hasattr(X, "get_data") else X)
    if windows.ndim != 3 or not np.isfinite(windows).all():
        raise MubridgeError("X must be finite, and shaped (windows, channels, samples).")
    return windows


class WindowClassifier(ClassifierMixin, BaseEstimator):
    """`X` is (windows, channels, samples) of band-passed microvolts, or MNE `Epochs`."""

    window_hops = WINDOW_HOPS

    def fit(
        self: _Fitted, X: Any, y: Any, progress: Progress = lambda _: None, trials: Any = None
    ) -> _Fitted:
        """Where a trial gives several windows, `trials` numbers each window's, in time order."""
        windows = _as_windows(X)
        self.classes_, targets = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2 or len(targets) != len(windows):
            raise MubridgeError("y must have one label for each window, and two or more classes.")
        self.trials_ = np.arange(len(targets)) if trials is None else np.asarray(trials)
        self._fit(windows, targets, progress)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return softmax(self._scores(_as_windows(X)), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def deploy(self) -> tuple[FixedPoint, dict[str, bytes]]:
        """The front end's spatial matrix, and the model's files for a bundle."""
        raise NotImplementedError

    def choices(self) -> dict[str, Any]:
        """What the last fit decided for itself, for a bundle's record."""
        return {}

    def _fit(self, windows: np.ndarray, targets: np.ndarray, progress: Progress) -> None:
        raise NotImplementedError

    def _scores(self, windows: np.ndarray) -> np.ndarray:
        """(windows, classes) log probabilities, up to a constant."""
        raise NotImplementedError
