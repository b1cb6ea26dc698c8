"""A recording's events, and how the labels that users type match them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mubridge.errors import MubridgeError

_COMBINED_STIMULUS_CHANNELS = ("STI 014", "STI101")
_BIOSEMI_TRIGGER_BITS = 0xFFFF  # the bits above hold the amplifier's status


@dataclass(frozen=True, order=True)
class Event:
    onset_s: float
    label: str
    duration_s: float = 0.0

    @property
    def is_bad(self) -> bool:
        """MNE's convention for a stretch that must not be used."""
        return self.label.casefold().startswith("bad")


def read_events(raw: Any) -> tuple[Event, ...]:
    """Annotations and stimulus codes together, in order, timed from the first sample."""
    rate_hz, notes = raw.info["sfreq"], raw.annotations
    events = [
        Event(float(onset - raw.first_time), str(label).strip(), float(duration))
        for onset, label, duration in zip(
            notes.onset, notes.description, notes.duration, strict=True
        )
    ]
    kinds = zip(raw.ch_names, raw.get_channel_types(), strict=True)
    stimulus = [name for name, kind in kinds if kind == "stim"]
    for name in [name for name in stimulus if name in _COMBINED_STIMULUS_CHANNELS] or stimulus:
        codes = np.rint(np.nan_to_num(raw.get_data([name])[0])).astype(np.int64)
        if name.casefold() == "status":
            codes &= _BIOSEMI_TRIGGER_BITS
        edges = np.flatnonzero(np.diff(codes, prepend=0, append=0)).tolist()
        events += [
            Event(start / rate_hz, str(codes[start]), (end - start) / rate_hz)
            for start, end in pairwise(edges)
            if codes[start]
        ]
    # Some files hold an event both ways; the longer one comes last, and stays.
    events.sort(key=lambda event: event.duration_s)
    return tuple(sorted({(round(e.onset_s * rate_hz), e.label): e for e in events}.values()))


def _loose(label: str) -> str:
    """`Stimulus/S  2`, `s2`, `2.0` and `2` are all `2`."""
    bare = "".join(label.split()).casefold().rpartition("/")[2]
    number = re.fullmatch(r"s?0*(\d+)(\.0*)?", bare)
    return number[1] if number else bare


def find_labels(typed: str, labels: Collection[str], owner: str) -> list[str]:
    """What a typed label means in one file: itself in any case, or else its other spellings."""
    found = sorted(label for label in labels if label.casefold() == typed.casefold())
    found = found or sorted(label for label in labels if _loose(label) == _loose(typed))
    if len({label.rpartition("/")[0].casefold() for label in found} - {""}) > 1:
        raise MubridgeError(
            f"In {owner}, event {typed} could be {' or '.join(found)}. Give the whole label."
        )
    return found
