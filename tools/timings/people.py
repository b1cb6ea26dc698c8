"""Simulated people and bundles of any shape. The timing is that of any other of that shape."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from mubridge.bundle import Bundle
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge_host.calibration import record_calibration
from mubridge_host.dataset import Layout, cut_runs, quiet_levels
from mubridge_host.models import make_estimator
from mubridge_host.recording import Recording
from mubridge_host.tuning import POLICY
from mubridge_host.validation import training_windows
from mubridge_host.windows import BAND_HZ

CLASSES = ("rest", "left", "right")
EVENTS = {name: name for name in CLASSES}
_ROWS = ("C", "FC", "CP", "F", "P", "AF", "PO", "FCC")
CAP = tuple(dict.fromkeys([*MOTOR_MONTAGE, *(f"{r}{n}" for r in _ROWS for n in range(1, 9))]))


@cache
def brief_bundle(model: str, channels: int) -> Bundle:
    opened = [Recording(record_calibration(SimulatedUser(CAP[:channels]), trials=5))]
    estimator = make_estimator(model, steps=30)
    layout = Layout(CLASSES, CAP[:channels], BAND_HZ, estimator.window_hops)
    signals, labels, _ = training_windows(cut_runs(opened, EVENTS, layout, None), [])
    deployed = estimator.fit(signals, layout.targets(labels)).deploy()
    bundle = layout.bundle(model, *deployed, quiet_levels(signals))
    return replace(bundle, policy=replace(POLICY, threshold=0.7))


def write_runs(folder: Path, runs: int, trials: int, seed: int) -> None:
    """`1.edf` and so on, shaped as PhysioNet's: 8 trials of each hand take about two minutes."""
    folder.mkdir(parents=True)
    user = SimulatedUser(CAP[:64], 160, seed=seed)
    for run in range(1, runs + 1):
        raw = record_calibration(user, trials=trials, seed=run)
        raw.export(f"{folder}/{run}.edf", physical_range="channelwise", verbose="ERROR")
