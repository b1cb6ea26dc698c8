"""Whether decisions show control, by permutation tests. docs/training.md defines the verdicts."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

import numpy as np

from mubridge.bundle import NEEDS_CALIBRATION, NO_CONTROL, REST, USABLE, Bundle
from mubridge_host.scoring import Stretch, score_commands, score_trials
from mubridge_host.windows import window_ends_s

DEFAULT_BUDGET = 1.0  #: unwanted commands a minute
# Lower than the usual 5%: held-out folds share training data, which widens the null distribution.
SIGNIFICANCE = 0.02
PERMUTATIONS = 4999
USABLE_ACCURACY = 0.7
USABLE_GAIN = 0.4  # of the way from chance to no errors, for when one class is the commoner
FEWEST_TO_TELL = 12
USABLE_HITS = 0.3
BUDGET_MARGIN = 1.5
_BLOCK = 5
_MOST_PERIODS = 1000  # the tests take an even sample of more, which loses no power that matters


def budget_of(bundle: Bundle) -> float:
    return bundle.training.get("unwanted_per_minute", DEFAULT_BUDGET)


def assess(stretches: Sequence[Stretch], classes: Sequence[str], budget: float) -> dict[str, Any]:
    """`trials`, `control` and `verdict`. The first and last are None without cued trials."""
    trials, control = score_trials(stretches, classes), score_commands(stretches)
    verdict = None
    if trials and control["cues"]:
        means, targets, runs = _mean_probabilities(stretches, classes)
        moving = targets > 0
        from_rest = _p_value(np.c_[means[:, 0], 1 - means[:, 0]], moving.astype(int), runs)
        which = from_rest
        if REST not in trials["classes"]:
            shares = means[moving, 1:] + 1e-300
            shares /= shares.sum(axis=1, keepdims=True)
            which = _p_value(shares, targets[moving] - 1, runs[moving])
        word, reason = _judge(trials, control, budget, which, from_rest)
        verdict = {"verdict": word, "reason": reason, "p_value": which, "p_value_rest": from_rest}
    return {"trials": trials, "control": control, "verdict": verdict}


def _mean_probabilities(
    stretches: Sequence[Stretch], classes: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each period with a valid window, in order: its mean probabilities, class and recording."""
    means, targets, runs, onsets = [], [], [], []
    for stretch in stretches:
        times = [decision.time_s for decision in stretch.decisions]
        for period in stretch.periods:
            first, last = (bisect_left(times, edge) for edge in window_ends_s(period))
            if valid := [d.probabilities for d in stretch.decisions[first:last] if d.probabilities]:
                means.append(np.mean(valid, axis=0))
                targets.append(classes.index(period.name))
                runs.append(stretch.run)
                onsets.append(period.onset_s)
    kept = np.random.default_rng(0).permutation(len(runs))[:_MOST_PERIODS]
    kept = np.array(sorted(kept, key=lambda index: (runs[index], onsets[index])), int)
    stacked = np.reshape(means, (-1, len(classes)))
    return stacked[kept], np.array(targets, int)[kept], np.array(runs, int)[kept]


def _p_value(shares: np.ndarray, targets: np.ndarray, runs: np.ndarray) -> float:
    """How often shuffled labels get as much probability as the true ones.

    Labels move only among neighbours in one recording, so that drift does not pass for control.
    """
    random, observed, shuffled = np.random.default_rng(0), 0.0, np.zeros(PERMUTATIONS)
    by_run = (np.flatnonzero(runs == run) for run in np.unique(runs))
    for block in (b for own in by_run for b in np.array_split(own, max(1, len(own) // _BLOCK))):
        own, labels = shares[block], targets[block]
        rows = np.arange(len(own))
        observed += own[rows, labels].sum()
        shuffled += own[rows, random.permuted(np.tile(labels, (PERMUTATIONS, 1)), axis=1)].sum(1)
    return float((1 + np.count_nonzero(shuffled >= observed - 1e-9)) / (1 + PERMUTATIONS))


def _judge(
    trials: dict[str, Any], control: dict[str, Any], budget: float, which: float, from_rest: float
) -> tuple[str, str]:
    names = " from ".join(reversed(trials["classes"]))
    task = f"Telling {names}" if len(trials["classes"]) == 2 else "Telling the movements apart"
    if which > SIGNIFICANCE and control["cues"] < FEWEST_TO_TELL:
        return NEEDS_CALIBRATION, f"{control['cues']} trials are too few to tell. Record more."
    if which > SIGNIFICANCE:
        advice = (
            "Movement does differ from rest, so record more, or give all movements one class."
            if from_rest <= SIGNIFICANCE
            else "Check the electrodes, and record more, with the classes mixed in each file."
        )
        return NO_CONTROL, f"{task} is within chance (p = {which:.2g}). {advice}"
    enough = max(USABLE_ACCURACY, trials["chance"] + USABLE_GAIN * (1 - trials["chance"]))
    shortfalls = {
        f"movement is not told from rest (p = {from_rest:.2g})": from_rest > SIGNIFICANCE,
        f"accuracy is under {enough:.0%}": trials["accuracy"] < enough,
        f"under {USABLE_HITS:.0%} of cues are hit": control["hits"] < USABLE_HITS * control["cues"],
        f"unwanted commands exceed the budget of {budget:g} a minute": (
            control["unwanted_per_minute"] > BUDGET_MARGIN * budget
        ),
    }
    shown = f"{task} beats chance (p = {which:.2g})"
    if found := [text for text, holds in shortfalls.items() if holds]:
        return NEEDS_CALIBRATION, f"{shown}, but {' and '.join(found)}."
    return USABLE, f"{shown}."
