"""Learning from cued trials during a session, in the pause after each."""

from collections import deque
from dataclasses import replace

import numpy as np

from mubridge.bundle import NO_CONTROL, Bundle
from mubridge.decoders.riemann import RiemannDecoder, RiemannModel
from mubridge.errors import MubridgeError
from mubridge.pipeline import Decision, Pipeline
from mubridge.sources import Chunk, StreamInfo
from mubridge.timing import HOP_SECONDS, hops
from mubridge_host.bundles import BundleLike, open_bundle
from mubridge_host.models.class_model import to_vectors
from mubridge_host.models.riemann import deployed_files
from mubridge_host.periods import Period
from mubridge_host.priors import class_model
from mubridge_host.windows import window_ends_s

MEMORY_SECONDS = 120
#: What the bundle's own class means are worth, and the most that they and the new trials ever are.
START_TRIALS, MOST_TRIALS = 30, 100


class Learner(Pipeline):
    """A `Pipeline` that can be told, afterwards, what the person was asked to do.

    Decisions never depend on a cue that is not yet over. Rest's scores keep their level and
    spread, so that the bundle's threshold keeps its meaning even if the person stops trying.
    """

    def __init__(self, bundle: BundleLike, info: StreamInfo) -> None:
        bundle = open_bundle(bundle)
        self._model = class_model(bundle, "The bundle")
        super().__init__(bundle, info)
        assert isinstance(self.decoder, RiemannDecoder)
        self._riemann, self._bundle, self._start = self.decoder, bundle, RiemannModel.of(bundle)
        self._seen: deque[tuple[float, np.ndarray]] = deque(maxlen=hops(MEMORY_SECONDS))
        self._trials = np.full(len(bundle.classes), START_TRIALS)
        self._now_s = self._taught_until_s = 0.0
        adapt = self._riemann.adapt

        def remember(probabilities: list[float]) -> tuple[list[float], bool]:
            probabilities, burst = adapt(probabilities)
            if not burst:
                self._fresh.append(self._riemann.tangent)
            return probabilities, burst

        self._fresh: list[np.ndarray] = []
        self._adapt = remember

    def push(self, chunk: Chunk) -> list[Decision]:
        decisions = super().push(chunk)
        times = [decision.time_s for decision in decisions if decision.evidence]
        self._seen += zip(times, self._fresh, strict=True)
        self._fresh.clear()
        if decisions:
            self._now_s = decisions[-1].time_s
        return decisions

    def learn(self, name: str, onset_s: float, end_s: float) -> bool:
        """Learn from a finished trial or rest, timed as decisions are. False if none was clean."""
        if (name := name.strip().lower()) not in self._classes:
            raise MubridgeError(f"There is no class {name}. They are {', '.join(self._classes)}.")
        if not self._taught_until_s - HOP_SECONDS <= onset_s < end_s <= self._now_s + HOP_SECONDS:
            raise MubridgeError(
                f"The trial from {onset_s:g} to {end_s:g} s must follow the last one learnt, and "
                f"be over: the signal has reached {self._now_s:g} s."
            )
        self._taught_until_s = end_s
        first_s, last_s = window_ends_s(Period(name, onset_s, end_s))
        tangents = [tangent for time_s, tangent in self._seen if first_s <= time_s <= last_s]
        if not tangents:
            return False
        index, means = self._classes.index(name), self._model.means.copy()
        self._trials[index] = min(self._trials[index] + 1, MOST_TRIALS)
        means[index] += (to_vectors(np.mean(tangents, axis=0)) - means[index]) / self._trials[index]
        self._model = replace(self._model, means=means)
        learnt = RiemannModel.of(self.bundle())
        self._riemann.set_classifier(learnt.weights, learnt.bias)
        return True

    def bundle(self) -> Bundle:
        """What has been learnt, to save. It has no scores, since nothing was held out."""
        model, start = self._model, self._start
        shifts = model.means[1:] - model.means[0]
        recentring = start.trusted_s, start.drift_bound
        files = deployed_files(model, shifts, start.bank, recentring, start.rest_score)
        stale = ["held_out", "control", "audit"]
        if self._bundle.verdict != NO_CONTROL:  # only a test can lift that one
            stale.append("verdict")
        training = {key: value for key, value in self._bundle.training.items() if key not in stale}
        return replace(self._bundle, files=files, training=training)
