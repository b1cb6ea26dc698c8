"""Sets the policy's threshold from held-out decisions, to meet a budget of unwanted commands."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from mubridge.bundle import REST, Bundle
from mubridge.decoders.network import STREAMING_FILE
from mubridge.errors import MubridgeError
from mubridge.policy import Evidence, PolicySettings, Trigger
from mubridge.timing import HOP_SECONDS, hops
from mubridge_host.scoring import Stretch, score_fired
from mubridge_host.verdict import assess

BUDGET_RANGE = (0.01, 10.0)
POLICY = PolicySettings(None, hops(0.4), hops(3), baseline_hops=hops(2.6), release=0.4)
# From strict to loose, in finer steps where a weak decoder's evidence lies.
_THRESHOLDS = expit(np.sinh(np.linspace(3.0, -0.3, 45))).tolist()
# The multiples of the budget that cued recordings are held to, as a whole and in their pauses. The
# stricter of the two, with the margin that follows, brings the rate to just under the budget.
_CUED_AIMS = (1.4, 1.3)
# A network's last fit is not quite like its folds', and it does not re-centre.
_NETWORK_SHARE = 0.6
_KEPT_HITS = 0.8
_TAIL_EVENTS = 10
_LEAST_TAIL_SCALE = 0.1  # in log odds for each e-fold fall of the rate


def check_budget(unwanted_per_minute: float) -> None:
    low, high = BUDGET_RANGE
    if not low <= unwanted_per_minute <= high:
        raise MubridgeError(
            f"A budget of {unwanted_per_minute:g} unwanted commands a minute is not possible. "
            f"Give one from {low:g} to {high:g}."
        )


class _Sweep:
    """The same decisions under any threshold."""

    def __init__(
        self, stretches: Sequence[Stretch], settings: PolicySettings, classes: Sequence[str]
    ) -> None:
        self._stretches, self._settings, self._classes = stretches, settings, classes
        self._readings = [
            list(map(Evidence(settings).update, (d.evidence for d in stretch.decisions)))
            for stretch in stretches
        ]

    def fired(self, threshold: float | None) -> Iterator[list[int | None]]:
        for readings in self._readings:
            yield list(map(Trigger(replace(self._settings, threshold=threshold)).update, readings))

    def point(self, threshold: float) -> dict[str, Any]:
        commands = [
            [(s.decisions[hop].time_s, self._classes[k]) for hop, k in enumerate(fired) if k]
            for s, fired in zip(self._stretches, self.fired(threshold), strict=True)
        ]
        return {"threshold": threshold, **score_fired(self._stretches, commands)}

    def curve(self, budget: float) -> list[dict[str, Any]]:
        """Down to a threshold that is well past the budget."""
        points = []
        for threshold in _THRESHOLDS:
            points.append(point := self.point(threshold))
            if point["unwanted"] > max(_TAIL_EVENTS, 2 * budget * point["minutes"]):
                break
        return points


def control_curve(stretches: Sequence[Stretch], bundle: Bundle) -> list[dict[str, Any]]:
    """`score_commands` and its `threshold`, from the strictest to the loosest."""
    return _Sweep(stretches, bundle.policy, bundle.classes).curve(BUDGET_RANGE[1])


def _lowest_within(
    thresholds: Sequence[float], unwanted: Sequence[int], allowed: float
) -> float | None:
    """The threshold at which `allowed` commands are expected; None if even the strictest fails.

    A few minutes hold only a few unwanted commands, so their rate is taken to fall exponentially
    with the log odds, and all of the strongest count towards its estimate.
    """
    levels, counts = logit(thresholds), np.maximum.accumulate(unwanted)
    if counts[0] > allowed:
        return None
    middles = np.r_[levels[0], (levels[1:] + levels[:-1]) / 2]
    peaks = np.repeat(middles, np.diff(counts, prepend=0))  # each command's, strongest first
    ranks = np.arange(1, len(peaks) + 1)
    near = ranks >= allowed / 2
    if not near.any():
        return thresholds[-1]
    scale = max(float(np.mean(peaks - levels[-1])), _LEAST_TAIL_SCALE)
    level = np.mean(peaks[near] + scale * np.log(ranks[near] / allowed))
    return float(expit(np.clip(level, logit(_THRESHOLDS[-1]), 2 * levels[0])))


def _exposure_minutes(stretches: Sequence[Stretch]) -> tuple[float, float]:
    """How long a command could have come at all, and how much of that was outside the cues."""
    decisions = [decision for stretch in stretches for decision in stretch.decisions]
    valid_s = HOP_SECONDS * sum(decision.evidence is not None for decision in decisions)
    cued_s = sum(p.end_s - p.onset_s for s in stretches for p in s.periods if p.name != REST)
    resting = 1 - cued_s / (HOP_SECONDS * max(sum(s.scored_hops for s in stretches), 1))
    return valid_s / 60, valid_s / 60 * max(resting, 0.0)


def choose_policy(
    stretches: Sequence[Stretch], classes: Sequence[str], budget: float
) -> PolicySettings:
    """The budget must hold in cued recordings, in their pauses, and in recordings of pure rest."""
    cued = {s.run for s in stretches if any(period.name != REST for period in s.periods)}
    lowest, curves = [], []
    for is_cued in (True, False):
        if group := [s for s in stretches if (s.run in cued) == is_cued]:
            curves.append(curve := _Sweep(group, POLICY, classes).curve(budget))
            thresholds = [point["threshold"] for point in curve]
            unwanted = [point["unwanted"] for point in curve]
            at_rest = [point["unwanted"] - point["wrong"] for point in curve]
            aims, exposures = _CUED_AIMS if is_cued else (1, 1), _exposure_minutes(group)
            for counts, aim, minutes in zip((unwanted, at_rest), aims, exposures, strict=True):
                if minutes:
                    lowest.append(_lowest_within(thresholds, counts, aim * budget * minutes))
    if None in lowest or not lowest:
        return POLICY
    threshold = max(filter(None, lowest))
    # Pure rest is nearer to a movement than the rest between cues is, with its rebound. So go on
    # half-way to where a fifth of the hits would be lost: far, for those who can afford it.
    stricter = [point for point in curves[0] if point["threshold"] >= threshold]
    kept = [p["threshold"] for p in stricter if p["hits"] >= _KEPT_HITS * stricter[-1]["hits"]]
    return replace(POLICY, threshold=float(expit(logit([threshold, *kept[:1]]).mean())))


def tuned(
    bundle: Bundle, held_out: Sequence[Stretch], budget: float, **record: Any
) -> tuple[Bundle, list[Stretch]]:
    """The bundle with its policy and scores set, and the decisions under that policy."""
    aim = budget * (_NETWORK_SHARE if STREAMING_FILE in bundle.files else 1)
    policy, names = choose_policy(held_out, bundle.classes, aim), bundle.classes
    refired = []
    for stretch, fired in zip(
        held_out, _Sweep(held_out, policy, names).fired(policy.threshold), strict=True
    ):
        pairs = zip(stretch.decisions, fired, strict=True)
        decisions = [d._replace(command=names[k] if k else None) for d, k in pairs]
        refired.append(replace(stretch, decisions=decisions))
    scores = assess(refired, names, budget)
    record |= {"unwanted_per_minute": budget, "held_out": scores.pop("trials"), **scores}
    return replace(bundle, policy=policy, training={**bundle.training, **record}), refired
