"""Keeps action observation out of a control model's training and scores.

In the navigation paradigm, imagery (MI) goes on while the view makes the movement (AOMI). That view
is absent when a rider starts a move, so a decoder that read it would score well and drive nothing.
"""

from collections.abc import Collection, Sequence

from mubridge_host.events import Event

MI, AOMI = "MI-", "AOMI-"
_TAIL_SECONDS = 3.0  # until a window holds none of it

Span = tuple[float, float]


def is_marked(label: str, *phases: str) -> bool:
    return label.rpartition("/")[2].upper().startswith(phases)


def hidden_spans(events: Sequence[Event], chosen: Collection[str]) -> list[Span]:
    """When a decision may rest on a phase that has no class. None, if AOMI itself is asked for."""
    if any(is_marked(label, AOMI) for label in chosen):
        return []
    return [
        (event.onset_s, event.onset_s + event.duration_s + _TAIL_SECONDS)
        for event in events
        if event.label not in chosen and is_marked(event.label, MI, AOMI)
    ]
