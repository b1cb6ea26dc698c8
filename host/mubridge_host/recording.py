"""Recordings, read through MNE a block at a time."""

import hashlib
import logging
import math
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import mne
import numpy as np
from mne.io import BaseRaw

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.recorder import brainvision
from mubridge.sources import Chunk, StreamInfo
from mubridge.units import check_plausible
from mubridge_host import units
from mubridge_host.events import read_events
from mubridge_host.readers.hints import Hints

SUFFIXES = (".edf", ".bdf", ".gdf", ".fif", ".fif.gz", ".vhdr")
_BLOCK_SECONDS = 60
_BLOCK_VALUES = 2**22
_STALE = f"{brainvision.BAD}/{brainvision.STALE}"
_NOT_EEG = re.compile(r"[hv]?(eog|ecg|ekg|emg)", re.IGNORECASE)

RecordingLike: TypeAlias = str | Path | BaseRaw
log = logging.getLogger("mubridge")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """MNE meets a damaged file with almost any exception."""
    try:
        with mne.use_log_level("WARNING"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    except MubridgeError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise MubridgeError(
            f"Cannot read {name}: {cause}. Check that it is whole and is what its ending says."
        ) from error
    if any("does not match the file size" in str(warning.message) for warning in caught):
        log.warning("%s is not as long as its header says; using the samples that it has.", name)


def open_raw(path: Path) -> BaseRaw:
    if not path.is_file():
        raise MubridgeError(f"There is no file {path}. Check the name.")
    if not path.name.lower().endswith(SUFFIXES):
        raise MubridgeError(
            f"Cannot read {path}: give an EDF, BDF, GDF or FIF file, or BrainVision's .vhdr."
        )
    if path.suffix != ".vhdr" and path.suffix.lower() == ".vhdr":
        raise MubridgeError(f"MNE needs this ending in lower case. Rename {path} to end in .vhdr.")
    with _reading(path.name):
        return mne.io.read_raw(path)


class Recording:
    """The EEG channels and events of a file or an MNE `Raw`.

    `montage` renames the EEG channels in order; `unit` says what the stored numbers are.
    """

    def __init__(
        self,
        source: RecordingLike,
        montage: Sequence[str] | None = None,
        unit: str | None = None,
        **hints: Any,
    ) -> None:
        Hints(unit, **hints)
        if not isinstance(source, str | Path | BaseRaw):
            raise MubridgeError("A recording must be a path or a continuous MNE Raw, not epochs.")
        self._path = None if isinstance(source, BaseRaw) else Path(source)
        origin = source.filenames[0] if isinstance(source, BaseRaw) else source
        self.name = Path(origin).name if origin else "the Raw object"
        with _reading(self.name):
            raw = self._raw = source if isinstance(source, BaseRaw) else open_raw(Path(source))
            kinds = raw.get_channel_types()
            rows = [
                row
                for row, name in enumerate(raw.ch_names)
                if kinds[row] == "eeg" and not _NOT_EEG.match(name)
            ]
            self._rows = np.array(rows, int)
            self._scales = units.microvolt_scales(raw, self._path, unit)[self._rows]
            self.eog, self.ecg = (
                tuple(
                    name
                    for name, own in zip(raw.ch_names, kinds, strict=True)
                    if own == kind or re.match(pattern, name, re.IGNORECASE)
                )
                for kind, pattern in (("eog", "[hv]?eog"), ("ecg", "e[ck]g"))
            )
            self.events = read_events(raw)
            board = self._path and brainvision.read_board(self._path)
            self._rail_uv, self._counter = board or (math.inf, None)
        self.rate_hz, self.samples = float(raw.info["sfreq"]), int(raw.n_times)
        if not rows or not self.samples:
            raise MubridgeError(f"There is no EEG in {self.name}. Give a recording that has some.")
        stored = [raw.ch_names[row] for row in rows]
        self.channels = electrodes.apply_montage(montage or stored, len(rows), self.name)
        self.bad_channels = [
            name for name, old in zip(self.channels, stored, strict=True) if old in raw.info["bads"]
        ]

    @property
    def seconds(self) -> float:
        return self.samples / self.rate_hz

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Which stretch of which file this is. Without one file, the hash is of the samples."""
        digest, files = hashlib.sha256(), self._raw.filenames
        if len(files) == 1 and files[0] and Path(files[0]).is_file():
            with open(files[0], "rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
        else:
            for samples in self.blocks(range(len(self.channels)), 0, self.samples):
                digest.update(samples.tobytes())
        start_s = float(self._raw.first_time)
        return {"sha256": digest.hexdigest(), "start_s": start_s, "end_s": start_s + self.seconds}

    def overlaps(self, other: Mapping[str, Any]) -> bool:
        """Whether this shares samples with the recording that has that `identity`."""
        own = self.identity
        shared_s = min(own["end_s"], other["end_s"]) - max(own["start_s"], other["start_s"])
        return own["sha256"] == other["sha256"] and shared_s > 0.1

    def blocks(self, picks: Sequence[int], start: int, stop: int) -> Iterator[np.ndarray]:
        """(samples, picked channels) in microvolts."""
        size = min(round(_BLOCK_SECONDS * self.rate_hz), _BLOCK_VALUES // len(picks))
        for first in range(start, stop, size):
            with _reading(self.name):
                stored = self._raw.get_data(self._rows[picks], first, min(first + size, stop))
            samples = np.multiply(np.asarray(stored).T, self._scales[picks], order="C")
            samples[np.isinf(samples)] = np.nan
            yield samples

    def read_others(self, names: Sequence[str], start: int, stop: int) -> np.ndarray:
        """(samples, names) of channels in `eog` and `ecg`, in microvolts."""
        with _reading(self.name):
            return np.asarray(self._raw.get_data(list(names), start, stop)).T * 1e6

    def source(
        self, channels: Sequence[str], start_s: float = 0.0, end_s: float | None = None
    ) -> "RecordingSource":
        picks = electrodes.pick(channels, self.channels, self.name)
        middle = self.samples // 2
        for samples in self.blocks(picks, middle, min(middle + 1000, self.samples)):
            check_plausible(samples, self.name)
        start = max(0, round(start_s * self.rate_hz))
        stop = self.samples if end_s is None else min(round(end_s * self.rate_hz), self.samples)
        info = StreamInfo(tuple(channels), self.rate_hz, self.name, self._rail_uv, self._counter)
        return RecordingSource(info, self, picks, start, stop)

    def chunks(self, picks: Sequence[int], start: int, stop: int) -> Iterator[Chunk]:
        """Of mubridge's own recordings, with the counters and late samples that the guard saw."""
        late = [
            (round(event.onset_s * self.rate_hz), round(event.duration_s * self.rate_hz))
            for event in self.events
            if event.label == _STALE
        ]
        for samples in self.blocks(picks, start, stop):
            counters, done, count = None, 0, len(samples)
            if self._counter:
                with _reading(self.name):
                    row = self._raw.get_data(slice(-1, None), start, start + count)
                counters = np.rint(np.asarray(row)[0])
            cuts = []
            for first, length in late:
                if first < start + count and first + length >= start:
                    cuts += [(first - start, False), (first + length - start, True)]
            for cut, stale in [*cuts, (count, False)]:
                part = slice(done, done := max(done, cut))
                yield Chunk(samples[part], None if counters is None else counters[part], stale)
            start += count


@dataclass(frozen=True)
class RecordingSource:
    info: StreamInfo
    recording: Recording
    picks: list[int]
    start: int
    stop: int

    def chunks(self) -> Iterator[Chunk]:
        return self.recording.chunks(self.picks, self.start, self.stop)


def seen_by(bundle: Bundle) -> list[dict[str, Any]]:
    """The identity of each recording that it, or the population it started from, learnt from."""
    return [*bundle.training.get("recordings", []), *bundle.training.get("inherited", [])]


def was_trained_on(bundle: Bundle, recording: Recording) -> bool:
    return any(map(recording.overlaps, seen_by(bundle)))


def default_channels(recording: Recording, *others: Recording) -> list[str]:
    """The sensorimotor electrodes; of a dense cap, the eight that a Cyton can also record."""
    bad = {name for each in (recording, *others) for name in each.bad_channels}
    usable = [name for name in recording.channels if name not in ("-", *bad)]
    motor = [name for name in usable if electrodes.is_sensorimotor(name)]
    if len(motor) > 16:
        return [name for name in electrodes.MOTOR_MONTAGE if name in motor] or motor
    if motor:
        return motor
    if not usable or any(map(electrodes.position, usable)):
        raise MubridgeError(
            f"There is no electrode over the motor cortex (such as C3 or C4) in {recording.name}, "
            f"which has {', '.join(usable) or 'no good channel'}. If those names are wrong, give "
            "--montage. To use them anyway, name them with --channels."
        )
    log.warning(
        "The channels of %s have no electrode names, so all are used, and nothing shows that "
        "they lie over the motor cortex. --montage names them.",
        recording.name,
    )
    return usable


def inspect(recording: RecordingLike, montage: Sequence[str] | None = None) -> dict[str, Any]:
    """What `mubridge inspect --json` prints."""
    opened = Recording(recording, montage)
    return {
        "channels": list(opened.channels),
        "rate_hz": opened.rate_hz,
        "samples": opened.samples,
        "seconds": opened.seconds,
        "events": dict(sorted(Counter(event.label for event in opened.events).items())),
        "sensorimotor": [name for name in opened.channels if electrodes.is_sensorimotor(name)],
    }
