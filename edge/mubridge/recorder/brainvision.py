"""BrainVision's header, markers and samples, with what a replay needs to see the same faults."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mubridge.errors import MubridgeError
from mubridge.guard.packets import CounterRule
from mubridge.sources import Chunk, StreamInfo

FORMAT_VERSION = 1
CUE, RESPONSE, BAD = "Stimulus", "Response", "Bad Interval"
STALE = "stale"
_FULL_SCALE = 2**23 - 1
_NOTE = re.compile(rb"^mubridge=(\{.*\})\s*$", re.MULTILINE)


class Marker(NamedTuple):
    kind: str  #: CUE, RESPONSE or BAD
    label: str
    onset_s: float
    duration_s: float = 0.0

    @property
    def text(self) -> str:
        """The label, on one line and in one column."""
        return " ".join(self.label.split())


def counter_name(channels: Sequence[str]) -> str:
    """Of the last channel, which holds the packet counter."""
    name = "counter"
    while name in channels:
        name += "_"
    return name


def _escape(text: str) -> str:
    return text.replace(",", r"\1")


class Encoder:
    """Inputs with no electrode are left out."""

    def __init__(self, info: StreamInfo, stem: str) -> None:
        self._info, self._stem = info, stem
        self._picks = [index for index, name in enumerate(info.channels) if name != "-"]
        self.channels = [info.channels[index] for index in self._picks]
        # Stored as the converter's counts, which a 32-bit float holds exactly.
        self._step_uv = info.rail_uv / _FULL_SCALE if math.isfinite(info.rail_uv) else 1.0
        self._markers = 1

    def header(self) -> str:
        info = self._info
        channels = [f"{_escape(name)},,{self._step_uv!r},µV" for name in self.channels]
        channels += [f"{counter_name(self.channels)},,1,n/a"] if info.counter else []
        note = {
            "version": FORMAT_VERSION,
            "rail_uv": info.rail_uv if math.isfinite(info.rail_uv) else None,
            "counter": info.counter and asdict(info.counter),
        }
        lines = [
            *self._opening("Header File Version"),
            f"MarkerFile={self._stem}.vmrk",
            "DataFormat=BINARY",
            "DataOrientation=MULTIPLEXED",
            f"NumberOfChannels={len(channels)}",
            f"SamplingInterval={1e6 / info.rate_hz!r}",
            *("", "[Binary Infos]", "BinaryFormat=IEEE_FLOAT_32", "", "[Channel Infos]"),
            *(f"Ch{number}={text}" for number, text in enumerate(channels, 1)),
            *("", "[Comment]", f"mubridge={json.dumps(note)}", ""),
        ]
        return "\n".join(lines)

    def marker_header(self) -> str:
        opening = self._opening("Marker File, Version")
        return "\n".join([*opening, "", "[Marker Infos]", "Mk1=New Segment,,1,1,0", ""])

    def _opening(self, kind: str) -> list[str]:
        title = f"Brain Vision Data Exchange {kind} 1.0"
        return [title, "", "[Common Infos]", "Codepage=UTF-8", f"DataFile={self._stem}.eeg"]

    def marker(self, marker: Marker) -> str:
        self._markers += 1
        first, count = (round(s * self._info.rate_hz) for s in (marker.onset_s, marker.duration_s))
        return f"Mk{self._markers}={marker.kind},{_escape(marker.text)},{first + 1},{count},0\n"

    def samples(self, chunks: list[Chunk]) -> bytes:
        stored = np.concatenate([chunk.samples for chunk in chunks])[:, self._picks] / self._step_uv
        if self._info.counter:
            counters = [chunk.counters for chunk in chunks if chunk.counters is not None]
            stored = np.column_stack([stored, np.concatenate(counters)])
        return stored.astype("<f4").tobytes()


def read_board(header: Path) -> tuple[float, CounterRule | None] | None:
    """The rail and counter rule of the board that it came from; None if we did not write it."""
    if header.suffix != ".vhdr" or not (found := _NOTE.search(header.read_bytes())):
        return None
    note = json.loads(found[1])
    if note["version"] > FORMAT_VERSION:
        raise MubridgeError(f"{header.name} was recorded by a later mubridge. Upgrade this one.")
    return float(note["rail_uv"] or math.inf), note["counter"] and CounterRule(**note["counter"])
