"""Scores of decisions against the cues. docs/decoding.md defines them."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any

from mubridge.bundle import REST
from mubridge.pipeline import Decision
from mubridge.timing import HOP_SECONDS, REACTION_SECONDS
from mubridge_host.periods import Period

READ_AT_SECONDS = 2.5
_Z_95 = 1.959964


@dataclass(frozen=True)
class Stretch:
    """Consecutive decisions, and the periods that start among them. Hidden ones are blanked."""

    decisions: Sequence[Decision]
    periods: Sequence[Period]
    run: int = 0  #: which of the recordings they are from
    scored_hops: int = field(init=False)

    def __post_init__(self) -> None:
        hidden: set[int] = set()
        if spans := [span for period in self.periods for span in period.hidden]:
            times = [decision.time_s for decision in self.decisions]
            for start_s, end_s in spans:
                hidden.update(range(bisect_right(times, start_s), bisect_right(times, end_s)))
            blanked = [
                decision._replace(probabilities=None, command=None) if hop in hidden else decision
                for hop, decision in enumerate(self.decisions)
            ]
            object.__setattr__(self, "decisions", blanked)
        object.__setattr__(self, "scored_hops", len(self.decisions) - len(hidden))


def wilson_interval(correct: int, trials: int) -> tuple[float, float]:
    centre = correct + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(correct * (trials - correct) / trials + _Z_95**2 / 4)
    low, high = ((centre + sign * spread) / (trials + _Z_95**2) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def is_scored(period: Period) -> bool:
    """A short rest would be read when the next movement has begun."""
    length_s = period.end_s - period.onset_s
    return period.name != REST or length_s + REACTION_SECONDS + 1e-6 >= READ_AT_SECONDS


def readings(stretches: Sequence[Stretch]) -> Iterator[tuple[str, Decision]]:
    """Each period's class, and the last decision within 2.5 s of its onset."""
    for stretch in stretches:
        times = [decision.time_s for decision in stretch.decisions]
        for period in filter(is_scored, stretch.periods):
            read_at = period.onset_s + READ_AT_SECONDS
            if times and read_at <= times[-1] + HOP_SECONDS:
                yield period.name, stretch.decisions[bisect_right(times, read_at + 1e-6) - 1]


def score_trials(stretches: Sequence[Stretch], classes: Sequence[str]) -> dict[str, Any] | None:
    """Which movement was it? With only one cued, whether it was that or rest. None if no trials."""
    cued = {classes.index(period.name) for stretch in stretches for period in stretch.periods}
    rivals = list(range(len(classes) > 2, len(classes)))
    if len(cued) == 2 and 0 in cued:
        rivals = sorted(cued)
    counts: Counter[str] = Counter()
    correct = unreadable = 0
    for name, decision in readings(stretches):
        if (truth := classes.index(name)) in rivals:
            counts[name] += 1
            if (found := decision.probabilities) is None:
                unreadable += 1
            else:
                correct += all(found[truth] > found[rival] for rival in rivals if rival != truth)
    if not (trials := counts.total()):
        return None
    return {
        "classes": [classes[index] for index in rivals],
        "trials": trials,
        "correct": correct,
        "without_window": unreadable,
        "accuracy": correct / trials,
        "interval_95": list(wilson_interval(correct, trials)),
        "chance": max(counts.values()) / trials,
    }


def score_commands(stretches: Sequence[Stretch]) -> dict[str, Any]:
    """A cue with a command of its class is a hit. A command of any other class is unwanted."""
    fired = [[(d.time_s, d.command) for d in s.decisions if d.command] for s in stretches]
    return score_fired(stretches, fired)


def score_fired(
    stretches: Sequence[Stretch], fired: Sequence[Sequence[tuple[float, str]]]
) -> dict[str, Any]:
    """The same for these (time, class) commands in each stretch, in place of its own."""
    cues = wrong = unwanted = 0
    delays: list[float] = []
    for stretch, commands in zip(stretches, fired, strict=True):
        trials = [period for period in stretch.periods if period.name != REST]
        onsets = [trial.onset_s for trial in trials]
        first_hits: dict[int, float] = {}
        for time_s, command in commands:
            meant_at = time_s - REACTION_SECONDS
            index = bisect_left(onsets, meant_at) - 1
            cued = index >= 0 and meant_at <= trials[index].end_s
            if cued and trials[index].name == command:
                first_hits.setdefault(index, time_s - onsets[index])
            else:
                wrong, unwanted = wrong + cued, unwanted + 1
        cues += len(trials)
        delays += first_hits.values()
    minutes = max(sum(stretch.scored_hops for stretch in stretches), 1) * HOP_SECONDS / 60
    return {
        "cues": cues,
        "hits": len(delays),
        "wrong": wrong,
        "unwanted": unwanted,
        "minutes": minutes,
        "unwanted_per_minute": unwanted / minutes,
        "delay_s": median(delays) if delays else None,
    }


def describe(summary: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The headline rows, as (label, text), of whichever of trials, control and verdict it has."""
    rows = []
    if trials := summary.get("trials"):
        rows.append(("Accuracy", describe_trials(trials)))
    if control := summary.get("control"):
        if control["cues"]:
            delay = (
                f", {control['delay_s']:.1f} s after the cue (median)" if control["hits"] else ""
            )
            rows.append(("Hits", f"{control['hits']} of {control['cues']} cues{delay}"))
        rows.append(
            (
                "Unwanted",
                f"{control['unwanted_per_minute']:.1f} a minute: {control['wrong']} wrong during "
                f"a cue, {control['unwanted'] - control['wrong']} at rest",
            )
        )
    if verdict := summary.get("verdict"):
        rows.append(("Verdict", f"{verdict['verdict']}. {verdict['reason']}"))
    return rows


def describe_trials(score: dict[str, Any]) -> str:
    low, high = score["interval_95"]
    text = (
        f"{score['correct']} of {score['trials']} trials ({' / '.join(score['classes'])}): "
        f"{score['accuracy']:.0%}, 95% interval {low:.0%} to {high:.0%}, "
        f"chance {score['chance']:.0%}"
    )
    if score["without_window"]:
        text += f"; {score['without_window']} counted as wrong for want of a clean window"
    return text
