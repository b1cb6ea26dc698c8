"""Keeps action observation out of a control model's training and scores.

In the navigation paradigm, imagery (MI) goes on while the view makes the movement (AOMI). That view
is absent when a rider starts a move, so a decoder that read it would score well and drive nothing.
"""

import math
from collections.abc import Collection, Sequence

from mubridge_host.events import Event

MI, AOMI = "MI-", "AOMI-"
_TAIL_SECONDS = 3.0  # until a window holds none of it
_ROUNDING_SECONDS = 1e-6  # so that the decision at the very end of MI is kept

Span = tuple[float, float]


def is_marked(label: str, *phases: str) -> bool:
    return label.rpartition("/")[2].upper().startswith(phases)


def hidden_spans(events: Sequence[Event], chosen: Collection[str]) -> list[Span]:
    """When a decision may rest on a phase that has no class. None, if AOMI itself is asked for."""
    phases = [event for event in events if is_marked(event.label, MI, AOMI)]
    if not phases or any(is_marked(label, AOMI) for label in chosen):
        return []
    # A trial that was broken off is marked as bad, and holds imagery too.
    spans = [(e.onset_s, e.onset_s + e.duration_s + _TAIL_SECONDS) for e in events if e.is_bad]
    imagined_until_s = math.inf
    for event in phases:
        end_s, is_mi = event.onset_s + event.duration_s, is_marked(event.label, MI)
        if event.label not in chosen:
            # A command in the moment between the two phases is late, but not unwanted.
            start_s = event.onset_s if is_mi else min(event.onset_s, imagined_until_s)
            spans.append((start_s + _ROUNDING_SECONDS, end_s + _TAIL_SECONDS))
        imagined_until_s = end_s if is_mi else math.inf
    return spans
