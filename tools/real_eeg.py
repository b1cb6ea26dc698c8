"""The public recordings that the decoding benchmarks and tests use, from MUBRIDGE_DATA."""

from collections.abc import Sequence
from pathlib import Path

import mne
import numpy as np
import pyxdf
from scipy import signal

from mubridge.electrodes import MOTOR_MONTAGE

EVENTS = {"T0": "rest", "T1": "left", "T2": "right"}
IMAGERY_RUNS = (4, 8, 12)
REST_RUNS = {1: "eyes open", 2: "eyes closed"}
DAISY_EVENTS = {"1": "rest", "2": "left", "3": "right"}
DAISY_CHANNELS = ("C3", "C4", "Cz", "FC1", "FC2", "FC5", "FC6", "CP1", "CP2", "CP5", "CP6")
_DAISY_HZ, _OPENBCI_HZ = 125, 250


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


def daisy_day(data: Path, day: int) -> list[mne.io.BaseRaw]:
    runs: list[mne.io.BaseRaw] = []
    for path in sorted((data / "daisy-days").glob(f"day{day}-run*.xdf")):
        streams, _ = pyxdf.load_xdf(path)
        (eeg,) = (each for each in streams if each["info"]["name"] == ["obci_eeg1"])
        (marks,) = (each for each in streams if each["info"]["channel_format"] == ["string"])
        volts = 1e-6 * eeg["time_series"][:, : len(DAISY_CHANNELS)].T.astype(float)
        info = mne.create_info(list(DAISY_CHANNELS), _DAISY_HZ, "eeg")
        onsets = np.searchsorted(eeg["time_stamps"], marks["time_stamps"]) / _DAISY_HZ
        labels = [f"{float(text):g}" for (text,) in marks["time_series"]]
        raw = mne.io.RawArray(volts, info, verbose="ERROR")
        runs.append(raw.set_annotations(mne.Annotations(onsets, 0, labels), verbose="ERROR"))
    return runs


def artefacts(data: Path, rate_hz: int) -> np.ndarray:
    """(8, samples) in volts: Fp1 Fp2 C3 C4 P7 P8 O1 O2 of someone who blinks and clenches."""
    path = data / "openbci/gui-v5-blinks-jaw-alpha.txt"
    microvolts = np.loadtxt(path, delimiter=",", skiprows=5, usecols=range(1, 9)).T
    slow = signal.butter(2, 0.5, "highpass", fs=_OPENBCI_HZ, output="sos")
    level = signal.sosfiltfilt(slow, microvolts)
    return 1e-6 * signal.resample_poly(level, rate_hz, _OPENBCI_HZ, axis=1)
