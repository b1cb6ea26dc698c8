"""The public recordings that the decoding benchmarks and tests use, from MUBRIDGE_DATA."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import mne
import numpy as np
from scipy import signal
from scipy.signal.windows import tukey

from mubridge.electrodes import MOTOR_MONTAGE
from mubridge_host.recording import Recording

EVENTS = {"T0": "rest", "T1": "left", "T2": "right"}
IMAGERY_RUNS = (4, 8, 12)
REST_RUNS = {1: "eyes open", 2: "eyes closed"}
DAISY_EVENTS = {"1": "rest", "2": "left", "3": "right"}
DAISY_CHANNELS = ("C3", "C4", "Cz", "FC1", "FC2", "FC5", "FC6", "CP1", "CP2", "CP5", "CP6")
_OPENBCI_HZ = 250
# Model-labelled from a plot of the recording, in seconds.
ARTEFACT_SPANS = {
    "blinks": [(4.0, 6.8), (13.6, 14.2), (15.0, 17.0), (79.3, 81.3)],
    "jaw clenches": [(8.1, 9.7), (9.7, 11.4), (11.5, 12.9), (12.9, 14.5), (81.9, 85.7)],
    "electrode pops": [(24.0, 26.0), (86.0, 86.7), (86.0, 89.0)],
}
_ARTEFACT_EVERY_SECONDS = 8.3
#: The recorded channel that each of the motor montage's gets: in order, or the nearest.
PLACEMENTS = {
    "in order": range(8),
    "nearest": (0, 1, 2, 2, 3, 4, 4, 5),
    "central": (2, 3, 2, 2, 3, 2, 3, 3),
}


def run_path(person: Path, run: int) -> Path:
    return person / f"{person.name}R{run:02d}.edf"


def imagery_people(data: Path) -> list[Path]:
    folders = sorted((data / "eegmmidb").glob("S*"))
    return [own for own in folders if all(run_path(own, run).exists() for run in IMAGERY_RUNS)]


def read(path: Path, channels: Sequence[str] = MOTOR_MONTAGE) -> mne.io.BaseRaw:
    raw = mne.io.read_raw(path, verbose="ERROR")
    wanted = [name.upper() for name in channels]
    names = {name.strip(".").upper(): name for name in raw.ch_names}
    return raw.pick([names[name] for name in wanted]).load_data(verbose="ERROR")


def shuffled(path: Path, seed: int) -> mne.io.BaseRaw:
    """Left and right in a random order. Rest stays where it was, which is the harder test."""
    raw = mne.io.read_raw(path, verbose="ERROR")
    notes = raw.annotations
    labels = np.array(notes.description)
    labels[labels != "T0"] = np.random.default_rng(seed).permutation(labels[labels != "T0"])
    return raw.set_annotations(
        mne.Annotations(notes.onset, notes.duration, labels), verbose="ERROR"
    )


def microvolts_of(recording: Recording) -> np.ndarray:
    """(samples, named channels)."""
    named = [index for index, name in enumerate(recording.channels) if name != "-"]
    return np.concatenate(list(recording.blocks(named, 0, recording.samples)))


def daisy_day(data: Path, day: int) -> list[mne.io.BaseRaw]:
    """As `Raw`, which the peers take too."""
    runs: list[mne.io.BaseRaw] = []
    for path in sorted((data / "daisy-days").glob(f"day{day}-run*.xdf")):
        run = Recording(path, DAISY_CHANNELS)
        info = mne.create_info(list(DAISY_CHANNELS), run.rate_hz, "eeg")
        raw = mne.io.RawArray(1e-6 * microvolts_of(run).T, info, verbose="ERROR")
        onsets, labels = zip(*((event.onset_s, event.label) for event in run.events), strict=True)
        runs.append(raw.set_annotations(mne.Annotations(onsets, 0, labels), verbose="ERROR"))
    return runs


def artefact_clips(data: Path, rate_hz: int) -> dict[str, list[np.ndarray]]:
    """Each is (8, samples) in volts, from Fp1 Fp2 C3 C4 P7 P8 O1 O2, with faded ends."""
    path = data / "openbci/gui-v5-blinks-jaw-alpha.txt"
    microvolts = microvolts_of(Recording(path)).T
    slow = signal.butter(2, 0.5, "highpass", fs=_OPENBCI_HZ, output="sos")
    level = signal.sosfiltfilt(slow, microvolts)
    volts = 1e-6 * signal.resample_poly(level, rate_hz, _OPENBCI_HZ, axis=1)

    def clip(start_s: float, end_s: float) -> np.ndarray:
        part = volts[:, round(start_s * rate_hz) : round(end_s * rate_hz)]
        return part * tukey(part.shape[1], 0.2)

    return {kind: [clip(*span) for span in spans] for kind, spans in ARTEFACT_SPANS.items()}


def with_artefacts(
    rest: mne.io.BaseRaw, clips: Sequence[np.ndarray], sources: Sequence[int], gain: float = 1.0
) -> mne.io.BaseRaw:
    """A clip every few seconds. `sources` names the clips' row that each channel gets."""
    volts, rate_hz = np.array(rest.get_data()), rest.info["sfreq"]
    starts = range(round(5 * rate_hz), rest.n_times, round(_ARTEFACT_EVERY_SECONDS * rate_hz))
    for start, clip in zip(starts, cycle(clips)):
        target = volts[:, start : start + clip.shape[1]]
        target += gain * clip[list(sources), : target.shape[1]]
    return mne.io.RawArray(volts, rest.info, verbose="ERROR")
