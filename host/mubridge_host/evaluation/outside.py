"""A factory's model has no bundle, so it is fitted and read on the intake's windows directly."""

import random
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from mubridge.intake import Intake
from mubridge_host.dataset import Layout
from mubridge_host.evaluation.factories import Factory
from mubridge_host.evaluation.settings import Settings
from mubridge_host.recording import Recording
from mubridge_host.windows import RATE_HZ

#: From (windows, channels, samples) to (windows, classes). Only the scores' order matters.
Predict = Callable[[np.ndarray], np.ndarray]
#: When it ends, and its hops' filtered signals; None where it is not clean.
Window = tuple[float, Sequence[np.ndarray] | None]


def fit(factory: Factory, windows: np.ndarray, targets: np.ndarray, settings: Settings) -> Predict:
    _, n_chans, n_times = windows.shape
    n_outputs = int(targets.max()) + 1
    sizes = {"n_chans": n_chans, "n_outputs": n_outputs, "n_times": n_times, "sfreq": RATE_HZ}
    had_torch = "torch" in sys.modules
    _seed(settings.seed)
    model = factory.build(**sizes)
    if (torch := sys.modules.get("torch")) and not had_torch:  # too late for the first seeding
        _seed(settings.seed)
        model = factory.build(**sizes)
    with threadpool_limits(1):  # the factory may have loaded libraries with pools of their own
        if torch and isinstance(model, torch.nn.Module):
            from mubridge_host.evaluation.networks import fit_network

            return fit_network(model, windows, targets, settings.epochs)
        return _fit_classifier(model, windows, targets)


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed % 2**32)  # scikit-learn draws from this where `random_state` is None
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
        torch.set_num_threads(1)


def _fit_classifier(model: Any, windows: np.ndarray, targets: np.ndarray) -> Predict:
    if not hasattr(model, "fit") or not hasattr(model, "predict"):
        raise TypeError(f"it returned {type(model).__name__}")
    # skorch's networks need single precision, and covariances deserve double.
    precision = np.float32 if hasattr(model, "initialize_module") else np.float64
    model.fit(windows.astype(precision), targets)
    n_outputs = targets.max() + 1

    def predict(windows: np.ndarray) -> np.ndarray:
        inputs = windows.astype(precision)
        if hasattr(model, "predict_proba"):
            return model.predict_proba(inputs)
        if hasattr(model, "decision_function"):
            scores = model.decision_function(inputs)
            return scores if scores.ndim == 2 else np.column_stack([-scores, scores])
        return np.eye(n_outputs)[model.predict(inputs)]

    return predict


@dataclass(frozen=True)
class _Decision:
    """Runs the model only for the hops that are scored.

    It gets one window at a time: in a batch, it could learn something from the later ones.
    """

    time_s: float
    hops: Sequence[np.ndarray] | None
    predict: Predict

    @property
    def probabilities(self) -> list[float] | None:
        if self.hops is None:
            return None
        return self.predict(np.concatenate(self.hops).T[None].copy())[0].tolist()


def decide(predict: Predict, windows: Sequence[Window]) -> list[Any]:
    """A decision for every hop, with as much of a `Decision` as `score_trials` reads."""
    return [_Decision(time_s, hops, predict) for time_s, hops in windows]


def read_windows(recording: Recording, layout: Layout) -> list[Window]:
    """Every hop's window, valid when `Pipeline`'s would be. No cue has a say in it."""
    source, unmixed = recording.source(layout.channels), np.eye(len(layout.channels))
    intake = Intake(source.info, layout.channels, layout.biquads.real, unmixed, RATE_HZ)
    hops, windows = [], []
    for chunk in source.chunks():
        for time_s, signal, clean_hops, fault, _ in intake.push(chunk):
            hops = [*hops[1 - layout.window_hops :], signal.astype(np.float32)]
            valid = clean_hops >= layout.window_hops and not fault
            windows.append((time_s, hops if valid else None))
    return windows
