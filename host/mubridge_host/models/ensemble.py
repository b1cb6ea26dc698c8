"""Rest or movement, then which movement: each by a weighted vote of EEGNet and ShallowConvNet."""

import json
import math

import numpy as np
import torch
from scipy.special import softmax

from mubridge.decoders.ensemble import VOTES_FILE, stage_sizes
from mubridge.fixed_point import FixedPoint
from mubridge_host.models.eegnet_network import EegNetNetwork
from mubridge_host.models.estimator import Progress
from mubridge_host.models.network import Network
from mubridge_host.models.network_classifier import NetworkClassifier, logits_of
from mubridge_host.models.shallow_network import ShallowNetwork

_HELD_OUT_SHARE = 0.2
_VOTE_AT = 0.5  # of the schedule; the rest of it uses the held-out windows too
_LEAST_MERIT = 0.1  # a handful of trials is too few to silence a member
_STEP_SHARE = 0.5  # a stage is a smaller problem than the whole


def inner_split(
    windows: np.ndarray, targets: np.ndarray, trials: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the windows to learn from, and of each class's last block, which is held out.

    A window that shares samples with that block is in neither. If a class would then be missing
    from either side, nothing is held out.
    """
    held = np.zeros(len(targets), bool)
    for target in np.unique(targets):
        rows = np.flatnonzero(targets == target)
        held[rows[len(rows) - int(_HELD_OUT_SHARE * len(rows)) :]] = True
    # Of two overlapping windows of one length, each has an end inside the other.
    marks = np.abs(windows).sum(axis=1, dtype=np.float64)
    kept = np.isin(marks[:, [0, -1]], marks[held]).sum(axis=1) == 0
    if trials is not None and (kept | held).all():  # denoised windows overlap in no exact sample
        kept = ~np.isin(trials, trials[held])
    if set(targets[kept]) == set(targets[held]) == set(targets):
        return kept, held
    return np.ones_like(held), np.zeros_like(held)


def _merit(network: Network, inputs: torch.Tensor, targets: np.ndarray) -> float:
    """Balanced accuracy above chance."""
    if not len(targets):
        return _LEAST_MERIT
    right = logits_of(network, inputs).argmax(axis=1) == targets
    recalls = np.bincount(targets, right) / np.bincount(targets)
    return _LEAST_MERIT + max(0.0, recalls.mean() - 1 / len(recalls))


class Ensemble(NetworkClassifier):
    """The first of `classes_` is rest, and windows must be given in time order.

    `steps` is for each member. `votes_` is (stages, 2): EEGNet's weight, and ShallowConvNet's.
    """

    architectures = (EegNetNetwork, ShallowNetwork)

    def _fit(self, windows: np.ndarray, targets: np.ndarray, progress: Progress) -> None:
        self._kept, self._held = inner_split(windows, targets, self.trials_)
        members = len(self.architectures) * len(stage_sizes(len(self.classes_)))
        super()._fit(windows, targets, lambda share: progress(share / members))

    def _train(
        self, inputs: torch.Tensor, targets: np.ndarray, progress: Progress
    ) -> list[Network]:
        networks, votes, moving = [], [], targets > 0
        # Both stages start from the filters of all the classes, since CSP leans on rest.
        starts = self._first_filters(inputs[torch.from_numpy(self._kept)], targets[self._kept])
        stages = [(np.ones_like(moving), moving.astype(np.int64)), (moving, targets - 1)]
        for size, (rows, outcomes) in zip(stage_sizes(len(self.classes_)), stages, strict=False):
            whole, kept, held = (
                (inputs[torch.from_numpy(mask)], outcomes[mask])
                for mask in (rows, rows & self._kept, rows & self._held)
            )
            merits = []
            for descent in self._begin(starts, whole[0], size, _STEP_SHARE, progress):
                descent.advance(*kept, until=_VOTE_AT)
                merits.append(_merit(descent.network, *held))
                descent.advance(*whole)
                networks.append(descent.network)
            votes.append(np.divide(merits, sum(merits)))
        self.votes_ = np.array(votes)
        # Stage 1 learnt even odds; every class is to be equally likely, as in the other models.
        for network in networks[: len(self.architectures)]:
            network.dense.bias.data[1] += math.log(len(self.classes_) - 1)
        return networks

    def _scores(self, windows: np.ndarray) -> np.ndarray:
        inputs, members = self._whiten(windows), iter(self.networks_)
        probabilities = np.ones((len(windows), 1))
        for votes in self.votes_:
            voted = sum(vote * softmax(logits_of(next(members), inputs), axis=1) for vote in votes)
            probabilities = np.hstack([probabilities[:, :-1], probabilities[:, -1:] * voted])
        return np.log(np.maximum(probabilities, np.finfo(float).tiny))

    def deploy(self) -> tuple[FixedPoint, dict[str, bytes]]:
        spatial, files = super().deploy()
        votes = json.dumps(FixedPoint.quantise(self.votes_).to_json())
        return spatial, {**files, VOTES_FILE: votes.encode()}
