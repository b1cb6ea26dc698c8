"""The confound audit: how much of a score needs no motor rhythm. docs/reports.md describes it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mubridge.bundle import Bundle
from mubridge.timing import REACTION_SECONDS
from mubridge_host.audit import features
from mubridge_host.audit.exposure import Exposure, exposures
from mubridge_host.audit.probe import cross_validate
from mubridge_host.periods import Period
from mubridge_host.recording import Recording
from mubridge_host.scoring import is_scored, wilson_interval

SIGNIFICANCE = 0.01
HARMLESS_SHARE = 0.3  # of the way from chance to 100%
FEWEST_TRIALS = 3
MOST_TRIALS = 600
TITLES = {
    "frontal": "frontal channels",
    "slow_waves": "slow waves",
    "first_half_second": "the first half second",
    "early_in_band": "the first half second in band",
    "muscle": "muscle",
}
HEADLINES = {
    "flagged": "Flagged: this score may not come from the brain's motor rhythms.",
    "inconclusive": "Not flagged, but these trials cannot rule everything out.",
    "clean": "Clean: these trials rule out each confound that can reach the decoder.",
}


def audit(bundle: Bundle, runs: Sequence[tuple[Recording, Sequence[Period]]]) -> dict[str, Any]:
    """Try the trial task on signals that are not motor rhythms, and judge `bundle` by the result.

    Give each stretch of EEG once: a copy would make every probe look good.
    """
    rivals = bundle.classes[len(bundle.classes) > 2 :]
    trials = _choose_trials(runs, rivals)
    names = np.array([period.name for _, period in trials], str)
    eyes = features.nearest_the_eyes(
        [name for each, _ in runs for name in each.channels if name not in each.bad_channels]
    )
    channels = list(dict.fromkeys([*bundle.channels, *eyes]))
    read = features.read_features(bundle, trials, channels)

    own = list(range(len(bundle.channels)))
    frontal = [index for index, name in enumerate(channels) if features.is_frontal(name)]
    inputs = {
        "frontal": (read.waves, frontal),
        "slow_waves": (read.waves, own),
        "first_half_second": (
            read.waves[:, : round(REACTION_SECONDS / features.STEP_SECONDS)],
            own,
        ),
        "early_in_band": (read.early, own),
        "muscle": (read.muscle, own),
    }
    named = {
        key: (values[..., columns], [channels[column] for column in columns])
        for key, (values, columns) in inputs.items()
    }
    return {"classes": list(rivals), **judge(named, exposures(bundle, bool(frontal)), names)}


def judge(
    inputs: Mapping[str, tuple[np.ndarray, Sequence[str]]],
    exposed: Mapping[str, Exposure],
    names: np.ndarray,
) -> dict[str, Any]:
    """`inputs` holds each probe's (trials, steps, channels) features, and those channels."""
    probes, flags, remarks, doubts = {}, [], [], False
    for key, exposure in exposed.items():
        values, channels = inputs[key]
        probe = probes[key] = {
            "channels": list(channels),
            **_measure(values, names),
            "exposed": exposure.exposed,
            "exposure": exposure.why,
        }
        doubt = exposure.exposed and probe["finding"] != "ruled out"
        probe["flagged"] = doubt and (exposure.by_choice or probe["finding"] == "found")
        if doubt or probe["finding"] == "found":
            (flags if probe["flagged"] else remarks).append(_explain(TITLES[key], probe, exposure))
        doubts |= doubt
    return {
        "trials": len(names),
        "probes": probes,
        "verdict": "flagged" if flags else "inconclusive" if doubts else "clean",
        "flagged": bool(flags),
        "reasons": flags,
        "remarks": remarks,
    }


def describe_audit(result: Mapping[str, Any]) -> list[str]:
    """The verdict, a line for each probe, then the reasons and remarks."""
    lines = [HEADLINES[result["verdict"]]]
    width = 2 + max(len(TITLES[key]) for key in result["probes"])
    for key, probe in result["probes"].items():
        figures = probe["not_measured"] or (
            f"{probe['accuracy']:.0%} of {probe['trials']} trials, chance {probe['chance']:.0%}, "
            f"p = {probe['p_value']:.2g}"
        )
        reach = "exposed" if probe["exposed"] else "not exposed"
        lines.append(f"  {TITLES[key].capitalize():<{width}}{figures}: {probe['finding']}; {reach}")
    return lines + result["reasons"] + result["remarks"]


def _choose_trials(
    runs: Sequence[tuple[Recording, Sequence[Period]]], rivals: Sequence[str]
) -> list[tuple[Recording, Period]]:
    trials = [
        (recording, period)
        for recording, periods in runs
        for period in periods
        if period.name in rivals and is_scored(period) and features.is_readable(recording, period)
    ]
    # At random, since a stride could keep step with the order of the classes.
    kept = np.random.default_rng(0).permutation(len(trials))[:MOST_TRIALS]
    return [trials[index] for index in sorted(kept)]


def _measure(values: np.ndarray, names: np.ndarray) -> dict[str, Any]:
    usable = np.isfinite(values).any(axis=(1, 2))
    counts = {name: n for name, n in Counter(names[usable].tolist()).items() if n >= FEWEST_TRIALS}
    if len(counts) < 2:
        why = f"fewer than {FEWEST_TRIALS} usable trials of two classes"
        return {
            **dict.fromkeys(["trials", "accuracy", "chance", "p_value", "at_most"]),
            "finding": "not measured",
            "not_measured": why if values.shape[2] else "no such channel was recorded",
        }
    usable &= np.isin(names, list(counts))
    labels = np.unique(names[usable], return_inverse=True)[1]
    correct, p_value = cross_validate(values[usable], labels)
    trials, commonest = len(labels), max(counts.values())
    chance = commonest / trials
    # A score below chance is luck, and must not help to clear a bundle.
    at_most = wilson_interval(max(correct, commonest), trials)[1]
    if p_value <= SIGNIFICANCE:
        finding = "found"
    else:
        harmless = at_most <= chance + HARMLESS_SHARE * (1 - chance)
        finding = "ruled out" if harmless else "not ruled out"
    return {
        "trials": trials,
        "accuracy": correct / trials,
        "chance": chance,
        "p_value": p_value,
        "at_most": at_most,
        "finding": finding,
        "not_measured": None,
    }


def _explain(title: str, probe: Mapping[str, Any], exposure: Exposure) -> str:
    if probe["finding"] == "found":
        fact = f"The class can be read from {title} alone ({probe['accuracy']:.0%})"
    elif probe["not_measured"]:
        fact = f"The audit could not test {title} ({probe['not_measured']})"
    else:
        fact = f"{probe['trials']} trials cannot rule out {probe['at_most']:.0%} from {title} alone"
    if exposure.exposed:
        return f"{fact}, and the decoder may read that: {exposure.why}."
    return f"{fact}, but the decoder does not read that: {exposure.why}."
