"""A recording in any format, a block at a time."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from mne.io import BaseRaw

from mubridge import electrodes
from mubridge.bundle import Bundle
from mubridge.errors import MubridgeError
from mubridge.recorder import brainvision
from mubridge.sources import Chunk, StreamInfo
from mubridge.units import check_plausible
from mubridge_host import readers
from mubridge_host.readers import sidecars, through_mne
from mubridge_host.readers.contents import ECG, EEG, EOG
from mubridge_host.readers.hints import Hints

_BLOCK_SECONDS = 60
_BLOCK_VALUES = 2**22
_STALE = f"{brainvision.BAD}/{brainvision.STALE}"
_NOTABLE_LOSS = 0.01

RecordingLike: TypeAlias = str | Path | BaseRaw
log = logging.getLogger("mubridge")


def open_raw(path: Path) -> BaseRaw:
    """Of a file that MNE reads."""
    if not path.is_file():
        raise MubridgeError(f"There is no file {path}. Check the name.")
    with through_mne.explained(path.name):
        return through_mne.open_raw(path)


class Recording:
    """The EEG channels and events of a file or an MNE `Raw`.

    `montage` renames the EEG channels in order; `unit` says what the stored numbers are. The
    `hints` are the other fields of `Hints`, and say what a file cannot.
    """

    def __init__(
        self,
        source: RecordingLike,
        montage: Sequence[str] | None = None,
        unit: str | None = None,
        **hints: Any,
    ) -> None:
        if not isinstance(source, str | Path | BaseRaw):
            raise MubridgeError("A recording must be a path or a continuous MNE Raw, not epochs.")
        given, path = Hints(unit, **hints), None if isinstance(source, BaseRaw) else Path(source)
        origin = source.filenames[0] if isinstance(source, BaseRaw) else source
        self.name = Path(origin).name if origin else "the Raw object"
        stem = readers.stem_of(self.name)
        table, is_bids = sidecars.find_event_table(path, stem, given)
        given = replace(given, event_table=table)
        if isinstance(source, BaseRaw):
            with through_mne.explained(self.name):
                contents = through_mne.contents_of_raw(source, self.name, given)
        else:
            contents = readers.read(Path(source), given)
        contents = self._contents = sidecars.with_tables(contents, path, stem, given, is_bids)
        self.rate_hz, self.samples, self.events = (
            contents.rate_hz,
            contents.samples,
            contents.events,
        )
        self.lost_samples = contents.lost

        kinds = np.array([channel.kind for channel in contents.channels])
        self._columns = np.flatnonzero(kinds == EEG)
        eeg = [contents.channels[column] for column in self._columns]
        if not eeg or not self.samples:
            raise MubridgeError(f"There is no EEG in {self.name}. Give a recording that has some.")
        stored = [channel.name for channel in eeg]
        self.channels = electrodes.apply_montage(montage or stored, len(eeg), self.name)
        named = list(zip(self.channels, eeg, strict=True))
        self.bad_channels = [name for name, channel in named if channel.is_bad]
        #: Without it, all but the samples can be read.
        self.has_unit = all(channel.microvolts for name, channel in named if name != "-")
        self.eog, self.ecg = (
            tuple(channel.name for channel in contents.channels if channel.kind == kind)
            for kind in (EOG, ECG)
        )
        for note in contents.notes:
            log.warning("%s", note)
        if (share := contents.lost / self.samples) >= _NOTABLE_LOSS:
            log.warning("%s lacks %.0f%% of its samples.", self.name, 100 * share)

    @property
    def seconds(self) -> float:
        return self.samples / self.rate_hz

    @cached_property
    def identity(self) -> dict[str, Any]:
        """Which stretch of which file this is. Of text, XDF or a bare Raw, it hashes samples."""
        digest, path = hashlib.sha256(), self._contents.hashed
        if path and path.is_file():
            with path.open("rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
        else:
            for samples in self.blocks(range(len(self.channels)), 0, self.samples):
                digest.update(samples.tobytes())
        start_s = self._contents.start_s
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
            yield self._microvolts(self._columns[picks], first, min(first + size, stop))

    def read_others(self, names: Sequence[str], start: int, stop: int) -> np.ndarray:
        """(samples, names) of channels in `eog` and `ecg`, in microvolts."""
        stored = [channel.name for channel in self._contents.channels]
        return self._microvolts(np.array(list(map(stored.index, names)), int), start, stop)

    def _microvolts(self, columns: np.ndarray, start: int, stop: int) -> np.ndarray:
        if not self.has_unit:
            raise MubridgeError(
                f"{self.name} does not say what unit its numbers are in. Give that with --unit, "
                "such as --unit uV."
            )
        scales = [self._contents.channels[column].microvolts or 1.0 for column in columns]
        stored = self._contents.signal.read(columns, start, stop)
        with np.errstate(over="ignore"):
            samples = np.multiply(stored, scales, order="C")
        samples[np.isinf(samples)] = np.nan
        return samples

    def source(
        self, channels: Sequence[str], start_s: float = 0.0, end_s: float | None = None
    ) -> "RecordingSource":
        picks = electrodes.pick(channels, self.channels, self.name)
        middle = self.samples // 2
        for samples in self.blocks(picks, middle, min(middle + 1000, self.samples)):
            check_plausible(samples, self.name)
        start = max(0, round(start_s * self.rate_hz))
        stop = self.samples if end_s is None else min(round(end_s * self.rate_hz), self.samples)
        rail_uv, counter = self._contents.rail_uv, self._contents.counter
        info = StreamInfo(tuple(channels), self.rate_hz, self.name, rail_uv, counter)
        return RecordingSource(info, self, picks, start, stop)

    def chunks(self, picks: Sequence[int], start: int, stop: int) -> Iterator[Chunk]:
        """With the losses, and in our own recordings the late samples, that the guard saw live."""
        late = [
            (round(event.onset_s * self.rate_hz), round(event.duration_s * self.rate_hz))
            for event in self.events
            if event.label == _STALE
        ]
        for samples in self.blocks(picks, start, stop):
            counters, done, count = None, 0, len(samples)
            if self._contents.counter:
                counters = self._contents.signal.counters(start, start + count)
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
