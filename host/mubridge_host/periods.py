"""From events to the periods in which the person was resting or imagining a movement."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from mubridge.bundle import CLASS_NAME, REST
from mubridge.errors import MubridgeError
from mubridge.timing import REACTION_SECONDS
from mubridge_host.events import find_labels
from mubridge_host.observation import AOMI, MI, Span, hidden_spans, is_marked
from mubridge_host.recording import Recording

DEFAULT_TRIAL_SECONDS = 4.0
SHORTEST_TRIAL_SECONDS = 2.0  # an event shorter than this only marks a cue
_LABELS_SHOWN = 20


@dataclass(frozen=True)
class Period:
    name: str  #: its class
    onset_s: float
    end_s: float
    hidden: tuple[Span, ...] = ()  #: up to the next period: neither learnt from nor scored


def match_events(
    events: Mapping[Any, str], recordings: Sequence[Recording], allowed: Sequence[str] = ()
) -> dict[str, str]:
    """Each label in the recordings that the user gave a class, with that class in lower case.

    `allowed` holds a bundle's classes, if the events are to score one.
    """
    if not isinstance(events, Mapping):
        raise MubridgeError('Give the events as a dict, such as {"T1": "left", "T2": "right"}.')
    labels = [(recording.name, {e.label for e in recording.events}) for recording in recordings]
    classes: dict[str, str] = {}
    for typed, typed_class in events.items():
        name = str(typed_class).strip().lower()
        if not CLASS_NAME.fullmatch(name):
            raise MubridgeError(
                f"{typed_class!r} cannot name a class. Use up to 40 letters, digits, spaces, _ "
                "and -, starting with a letter or digit."
            )
        found = [label for owner, own in labels for label in find_labels(str(typed), own, owner)]
        if not found:
            present = sorted({label for _, own in labels for label in own})
            shown = present[:_LABELS_SHOWN] + ["..."] * (len(present) > _LABELS_SHOWN)
            raise MubridgeError(
                f"There is no event {typed} in {', '.join(owner for owner, _ in labels)}. "
                f"Found: {', '.join(shown) or 'no events'}. "
                "Correct --events, or use a recording that has trials of every class."
            )
        for label in found:
            if classes.setdefault(label, name) != name:
                raise MubridgeError(f"--events gives {label} two classes. Give it one.")
    if allowed and (unknown := set(classes.values()) - set(allowed)):
        raise MubridgeError(
            f"The bundle has no class {', '.join(sorted(unknown))}. Its classes are "
            f"{', '.join(allowed)}. Correct --events."
        )
    return classes


def find_periods(
    recording: Recording, classes: Mapping[str, str], trial_seconds: float | None = None
) -> list[Period]:
    """Periods in order. Without a rest event, the time between trials is rest."""
    cues = [e for e in recording.events if e.label in classes and e.onset_s < recording.seconds]
    if any(cue.onset_s <= 0 and cue.duration_s for cue in cues):
        # Cropping a Raw at a cue leaves an empty end of the period before it.
        cues = [cue for cue in cues if cue.onset_s > 0 or cue.duration_s]
    periods = []
    for cue, following in pairwise([*cues, None]):
        assert cue is not None
        name = classes[cue.label]
        next_onset = following.onset_s if following else recording.seconds
        if following and next_onset - cue.onset_s < 1 / recording.rate_hz:
            if classes[following.label] == name:
                continue
            raise MubridgeError(
                f"In {recording.name}, events {cue.label} and {following.label} both start at "
                f"{cue.onset_s:.2f} s but have different classes. Leave one out of --events."
            )
        length = cue.duration_s if cue.duration_s >= SHORTEST_TRIAL_SECONDS else None
        length = (length or trial_seconds) if name == REST else (trial_seconds or length)
        end = cue.onset_s + (length or DEFAULT_TRIAL_SECONDS)
        if next_onset - end < REACTION_SECONDS:
            end = next_onset
        onset = cue.onset_s
        if is_marked(cue.label, MI) and not any(is_marked(label, AOMI) for label in classes):
            # Its cue came earlier, so it needs no time to react; and rest follows no movement.
            onset, end = onset - REACTION_SECONDS * (1 + (name == REST)), end - REACTION_SECONDS
        periods.append(Period(name, onset, end))
        if following and end < next_onset and REST not in classes.values():
            periods.append(Period(REST, end, next_onset))
    return _with_hidden(periods, hidden_spans(recording.events, classes))


def _with_hidden(periods: list[Period], spans: Sequence[Span]) -> list[Period]:
    onsets = [period.onset_s for period in periods]
    for span in spans if periods else ():
        index = max(bisect_right(onsets, span[0]) - 1, 0)
        periods[index] = replace(periods[index], hidden=(*periods[index].hidden, span))
    return periods
