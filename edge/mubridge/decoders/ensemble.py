"""Two stages, rest or movement and then which movement, each a weighted vote of two networks.

All the networks are one graph, whose logits lie side by side: stage by stage, EEGNet's first.
"""

import json
from typing import TYPE_CHECKING

import numpy as np

from mubridge.decoders.network import StreamingNetwork
from mubridge.decoders.softmax import softmax
from mubridge.fixed_point import FixedPoint

if TYPE_CHECKING:
    from mubridge.bundle import Bundle

VOTES_FILE = "votes.json"


def stage_sizes(classes: int) -> list[int]:
    """The outcomes of each stage. One movement leaves nothing for a second stage to choose."""
    return [2] if classes == 2 else [2, classes - 1]


def vote_weights(bundle: "Bundle") -> FixedPoint:
    """(stages, 2): EEGNet's share of the vote, and ShallowConvNet's."""
    votes = FixedPoint.from_json(json.loads(bundle.files[VOTES_FILE]))
    if votes.q31.shape != (len(stage_sizes(len(bundle.classes))), 2):
        raise ValueError("the vote weights do not fit its classes")
    if votes.real.min() < 0 or not np.allclose(votes.real.sum(axis=1), 1):
        raise ValueError("a stage's vote weights are not shares of 1")
    return votes


class Vote:
    """The members' logits to class probabilities."""

    def __init__(self, bundle: "Bundle") -> None:
        self._stages: list[tuple[slice, slice, float, float]] = []
        start, votes = 0, vote_weights(bundle).real.tolist()
        for size, (first, second) in zip(stage_sizes(len(bundle.classes)), votes, strict=True):
            middle, end = start + size, start + 2 * size
            self._stages.append((slice(start, middle), slice(middle, end), first, second))
            start = end
        self.inputs = start

    def count(self, logits: list[float], scale: float = 1.0) -> list[float]:
        probabilities = [1.0]
        for one, other, first, second in self._stages:
            # Each stage shares out the last outcome of the one before.
            whole = probabilities.pop()
            ballots = zip(softmax(logits[one], scale), softmax(logits[other], scale), strict=True)
            probabilities += [whole * (first * p + second * q) for p, q in ballots]
        return probabilities


class EnsembleDecoder(StreamingNetwork):
    def __init__(self, bundle: "Bundle") -> None:
        vote = Vote(bundle)
        self._count = vote.count
        super().__init__(bundle, vote.inputs)

    def step(self, signal: np.ndarray) -> list[float]:
        return self._count(self.logits(signal), self.logit_scale)
