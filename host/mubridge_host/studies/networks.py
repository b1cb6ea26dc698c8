"""Cross-validates the networks, on more trials than memory holds if need be."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
import torch

from mubridge_host.analysis.crowd import Crowd
from mubridge_host.models.eegnet import EegNet
from mubridge_host.models.ensemble import Ensemble
from mubridge_host.models.estimator import Progress
from mubridge_host.models.network import Network, Start
from mubridge_host.models.network_classifier import NetworkClassifier
from mubridge_host.models.network_descent import usual_steps
from mubridge_host.studies.cue_locked import CueLockedNetwork
from mubridge_host.studies.trials import Trials, all_folds

_SHARD_TRIALS = 256
_STEPS_A_SHARD = 8


class _Undeployed(NetworkClassifier):
    def _calibrate(self, inputs: torch.Tensor) -> None:
        """No int8 ranges are needed."""


class _Hierarchy(_Undeployed, Ensemble):
    pass


class _EegNet(_Undeployed, EegNet):
    #: Reads other training trials, where they did not all fit in the first lot.
    draw: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None

    def _train(
        self, inputs: torch.Tensor, targets: np.ndarray, progress: Progress
    ) -> list[Network]:
        if not (self.draw and self.steps):
            return super()._train(inputs, targets, progress)
        starts = self._first_filters(inputs, targets)
        (descent,) = self._begin(starts, inputs, len(self.classes_), 1.0, progress)
        shards = math.ceil(self.steps / _STEPS_A_SHARD)
        for shard in range(shards):
            windows, targets = self.draw()
            descent.advance(self._whiten(windows).to(inputs.device), targets, (shard + 1) / shards)
        return [descent.network]


class _CueLockedEegNet(_EegNet):
    """With a few trials' slow waves, whitening and fitted first filters learn the noise."""

    def _input_matrix(self, windows: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.eye(windows.shape[1]) / (windows.std() or 1)

    def _first_filters(self, inputs: torch.Tensor, targets: np.ndarray) -> list[Start]:
        return []

    def _new_networks(
        self, starts: list[Start], inputs: torch.Tensor, outcomes: int
    ) -> list[Network]:
        _, channels, samples = inputs.shape
        return [CueLockedNetwork(channels, samples, outcomes, self._hop_samples, self.dropout)]


_FORMS = {"streaming": _EegNet, "cue-locked": _CueLockedEegNet, "hierarchy": _Hierarchy}


@dataclass(frozen=True)
class Net:
    rate_hz: int
    band_hz: tuple[float, float]
    seed: int
    form: Literal["streaming", "cue-locked", "hierarchy"] = "streaming"

    def predictions(
        self, people: Sequence[Trials], crowd: Crowd | None = None, text: str = ""
    ) -> np.ndarray:
        """Each trial's held-out class, all people's end to end."""
        folds, test = all_folds(people), partial(self._test, people)
        numbers, predicted = np.unique(folds).tolist(), np.empty(len(folds), int)
        found = crowd.map(test, numbers, text) if crowd else map(test, numbers)
        for fold, classes in zip(numbers, found, strict=True):
            predicted[folds == fold] = classes
        return predicted

    def _test(self, people: Sequence[Trials], fold: int) -> np.ndarray:
        known = np.array(
            [
                (who, row)
                for who, own in enumerate(people)
                for row in np.flatnonzero(own.folds != fold)
            ]
        )

        def read(chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rows = {who: chosen[chosen[:, 0] == who, 1] for who in np.unique(chosen[:, 0])}
            windows = np.concatenate([people[who].values(fold, own) for who, own in rows.items()])
            return windows, np.concatenate([people[who].labels[own] for who, own in rows.items()])

        settings: dict[str, Any] = {"band_hz": self.band_hz, "seed": self.seed}
        model = _FORMS[self.form](self.rate_hz, **settings)
        if isinstance(model, _EegNet) and len(people) > 1 and len(known) > _SHARD_TRIALS:
            chance = np.random.default_rng(self.seed)
            model.steps = usual_steps(len(known))
            model.draw = lambda: read(chance.choice(known, _SHARD_TRIALS, replace=False))
            model.fit(*model.draw())
        else:
            model.fit(*read(known))
        tested = (own.values(fold, own.folds == fold) for own in people if fold in own.folds)
        return np.concatenate([model.predict(windows) for windows in tested])
