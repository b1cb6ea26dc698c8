"""Helpers that several test modules share."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import mne
import numpy as np
import pytest

from mubridge import Chunk, Pipeline, StreamInfo
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge.front_end import FrontEnd
from mubridge.stopwatch import split_hops

ROOT = Path(__file__).resolve().parent.parent
PHYSIONET_EVENTS = {"T0": "rest", "T1": "left", "T2": "right"}
SIMULATED_EVENTS = {name: name for name in ("rest", "left", "right")}
MONTAGE = ",".join(MOTOR_MONTAGE)
MUBRIDGE = [sys.executable, "-m", "mubridge"]


def require(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return present


def mubridge(*arguments, command=MUBRIDGE, timeout=240, **options):
    return subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, timeout=timeout, **options
    )


def succeeds(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def acting(script, rate_hz=250, **traits):
    """The calibrated simulated user, later on, following (intent, seconds) pairs."""
    user = SimulatedUser(rate_hz=rate_hz, **traits)
    user.read(200 * rate_hz)
    parts = []
    for intent, seconds in script:
        user.intent = intent
        parts.append(user.read(round(seconds * rate_hz)))
    return np.concatenate(parts)


def decide(bundle, samples, rate_hz=250, counters=None, **info):
    pipeline = Pipeline(bundle, StreamInfo(bundle.channels, rate_hz, **info))
    return pipeline.push(Chunk(samples, counters))


def commands(decisions):
    return [decision.command for decision in decisions if decision.command]


def filtered(sections, samples, rate_hz, spatial=None):
    spatial = np.eye(samples.shape[1]) if spatial is None else spatial
    front_end = FrontEnd(sections, spatial, 125, rate_hz)
    return np.concatenate([front_end.step(raw) for raw in split_hops(samples, rate_hz)])


def as_raw(samples, rate_hz=250, channels=MOTOR_MONTAGE):
    info = mne.create_info(list(channels), rate_hz, "eeg")
    return mne.io.RawArray(samples.T * 1e-6, info, verbose="ERROR")


def read_rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
