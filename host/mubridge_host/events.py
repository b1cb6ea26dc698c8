"""A recording's events, and how the labels that users type match them."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from mubridge.errors import MubridgeError

_COMBINED_STIMULUS_CHANNELS = ("STI 014", "STI101")
_BIOSEMI_TRIGGER_BITS = 0xFFFF  # the bits above hold the amplifier's status
_NUMBER = re.compile(r"[-+]?\d{1,15}([.,]\d{0,30})?|[-+]?\d\.\d{1,30}[eE][-+]?\d\d?", re.ASCII)

BOUNDARY = "BAD boundary"  #: where two stretches that do not follow on were joined


class Label(str):
    """A label that answers to other names too, such as the trigger code beside it in a table."""

    aliases: tuple[str, ...] = ()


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
    return in_order(events, rate_hz)


def in_order(events: Iterable[Event], rate_hz: float) -> tuple[Event, ...]:
    # Some files hold an event in two ways; the longer one comes last, and stays.
    events = sorted(events, key=lambda event: event.duration_s)
    return tuple(sorted({(round(e.onset_s * rate_hz), e.label): e for e in events}.values()))


def plain_label(text: str) -> str:
    """`2.000` and `2,0` are `2`. Other labels keep their spelling."""
    text = unicodedata.normalize("NFC", text).strip().strip("\0")
    # `1,2` and `1.10` may well be lists or levels, so only whole numbers are rewritten.
    if _NUMBER.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return str(int(number))
    return text


def loose_label(label: str) -> str:
    """`Stimulus/S  2`, `s2`, `2.0` and `2` are all `2`."""
    bare = "".join(unicodedata.normalize("NFKC", label).split()).casefold().rpartition("/")[2]
    number = bare.removeprefix("s")
    return f"{float(number.replace(',', '.')):.15g}" if _NUMBER.fullmatch(number) else bare


def find_labels(typed: str, labels: Collection[str], owner: str) -> list[str]:
    """What a typed label means in one file: itself in any case, and its other spellings."""
    wanted = loose_label(typed)
    found = sorted(label for label in labels if loose_label(label) == wanted)
    if any(label.casefold() == typed.casefold() for label in found):
        kind = typed.rpartition("/")[0].casefold()
        found = [label for label in found if label.rpartition("/")[0].casefold() == kind]
    if not found:
        aliased = (label for label in labels if isinstance(label, Label))
        return sorted(label for label in aliased if wanted in map(loose_label, label.aliases))
    if len({label.rpartition("/")[0].casefold() for label in found} - {""}) > 1:
        raise MubridgeError(
            f"In {owner}, event {typed} could be {' or '.join(found)}. Give the whole label."
        )
    return found
