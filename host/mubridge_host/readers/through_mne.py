"""EDF, BDF, GDF, FIF, BrainVision and EEGLAB, which MNE reads a block at a time."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import mne
import numpy as np
from mne.io import BaseRaw

from mubridge.errors import MubridgeError
from mubridge.recorder import brainvision
from mubridge_host import units
from mubridge_host.events import BOUNDARY, Event, plain_label, read_events
from mubridge_host.readers import compression
from mubridge_host.readers.contents import Channel, Contents, kind_by_name
from mubridge_host.readers.hints import Hints

# EEGLAB's mark where data was cut out; BrainVision's after a pause, or a reset of its offsets.
_JOINS = ("boundary", "New Segment/", "DC Correction/")
_NUMBERED_JOIN = "-99"  # EEGLAB's `boundary`, where all types are numbers


@contextmanager
def explained(name: str) -> Iterator[list[warnings.WarningMessage]]:
    """Libraries meet a damaged file with almost any exception."""
    try:
        with mne.use_log_level("WARNING"), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield caught
    except (MubridgeError, ModuleNotFoundError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".")[:300] or type(error).__name__
        raise MubridgeError(
            f"Cannot read {name}: {cause}. Check that it is whole and is what its ending says."
        ) from error


@dataclass(frozen=True, eq=False)
class _RawSignal:
    raw: BaseRaw
    name: str

    def read(self, columns: np.ndarray, start: int, stop: int) -> np.ndarray:
        with explained(self.name):
            return np.asarray(self.raw.get_data(columns, start, stop)).T

    def counters(self, start: int, stop: int) -> np.ndarray:
        """Our own recordings keep them in their last channel."""
        return np.rint(self.read(np.array([len(self.raw.ch_names) - 1]), start, stop)[:, 0])


def open_raw(path: Path) -> BaseRaw:
    ending = path.suffix.lower()
    if path.suffix != ending == ".vhdr":
        raise MubridgeError(f"MNE needs this ending in lower case. Rename {path} to end in .vhdr.")
    if ending == ".gz":
        compression.check_gzip(path)
    return _open_eeglab(path) if ending == ".set" else mne.io.read_raw(path)


def _open_eeglab(path: Path) -> BaseRaw:
    compression.check_matlab(path)
    try:
        # MNE finds samples inside the file later only if its ending is in lower case.
        raw = mne.io.read_raw_eeglab(path, preload=path.suffix != ".set")
    except TypeError as error:
        if "number of trials" not in str(error):
            raise
        raise MubridgeError(
            f"{path.name} is cut into epochs. Give the continuous data set that they came from."
        ) from error
    samples = Path(raw.filenames[0] or path)
    if (
        samples.suffix == ".fdt"
        and (whole := samples.stat().st_size // 4 // len(raw.ch_names)) < raw.n_times
    ):
        raise MubridgeError(
            f"{samples.name} is cut short: it has {whole} of {raw.n_times} samples. Copy or "
            "download it again."
        )
    return raw


def read(path: Path, hints: Hints) -> Contents:
    with explained(path.name) as caught:
        contents = contents_of_raw(open_raw(path), path.name, hints, path)
        board = brainvision.read_board(path)
    if any("does not match the file size" in str(warning.message) for warning in caught):
        note = f"{path.name} is not as long as its header says; using the samples that it has."
        contents = replace(contents, notes=(note,))
    if path.suffix.lower() in (".set", ".vhdr"):
        # A join has no length: EEGLAB gives that of what is no longer there.
        events = (
            Event(event.onset_s, BOUNDARY)
            if event.label in _JOINS or plain_label(event.label) == _NUMBERED_JOIN
            else replace(event, label=plain_label(event.label))
            for event in contents.events
        )
        contents = replace(contents, events=tuple(events))
    rail_uv, counter = board or (math.inf, None)
    return replace(contents, rail_uv=rail_uv, counter=counter, is_ours=bool(board))


def contents_of_raw(raw: BaseRaw, name: str, hints: Hints, path: Path | None = None) -> Contents:
    rate_hz, files = float(raw.info["sfreq"]), raw.filenames
    if hints.rate and not math.isclose(hints.rate, rate_hz, rel_tol=1e-3):
        raise MubridgeError(f"{name} says that it is sampled at {rate_hz:g} Hz. Leave out --rate.")
    scales, assumed = units.microvolt_scales(raw, path, hints.unit)
    channels = tuple(
        Channel(
            own, kind_by_name(own, kind), float(scale), own in raw.info["bads"], assumed.get(row)
        )
        for row, (own, kind, scale) in enumerate(
            zip(raw.ch_names, raw.get_channel_types(), scales, strict=True)
        )
    )
    return Contents(
        channels,
        rate_hz,
        int(raw.n_times),
        _RawSignal(raw, name),
        read_events(raw),
        hashed=Path(files[0]) if len(files) == 1 and files[0] else None,
        start_s=float(raw.first_time),
    )
