"""The whole loop with nothing attached: emulated Cyton, BrainFlow, runtime, firmware."""

import sys
import tempfile
from bisect import bisect_right
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from mubridge.bundle import REST, Bundle
from mubridge.emulator.cyton import CytonEmulator, Signal, board_for, play
from mubridge.emulator.user import SimulatedUser
from mubridge.session import run_live
from mubridge.sources.board import Board
from mubridge_host.calibration import record_calibration
from mubridge_host.exports import export
from mubridge_host.periods import find_periods
from mubridge_host.playback import board_samples
from mubridge_host.recording import Recording
from mubridge_host.scoring import describe_trials
from mubridge_host.training import train

_CLENCH = "clench the jaw (this must move nothing)"
_SCRIPT = {0: REST, 4: "right", 8: REST, 12: _CLENCH, 13: REST, 17: "left", 21: REST}
_SCRIPT_SECONDS = 24


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _scripted_cue(time_s: float) -> str:
    starts = list(_SCRIPT)
    return _SCRIPT[starts[bisect_right(starts, time_s) - 1]]


def simulated(folder: Path | None, speed: float) -> None:
    user = SimulatedUser()
    _say("1. Calibrating a simulated user: 30 imagined hand movements.")
    calibration = record_calibration(user)
    _say("2. Training CSP-LDA.")
    bundle = train(calibration, {name: name for name in (REST, "left", "right")}, model="csp-lda")
    print(f"   Held out, on simulated EEG: {describe_trials(bundle.training['held_out'])}")
    with tempfile.TemporaryDirectory() as scratch:
        target = folder or Path(scratch)
        names = [path.name for path in export(bundle, target)]
        bundle.save(target / "demo.mubridge")
        bundle = Bundle.load(target / "demo.mubridge")
    kept = f"to {folder}" if folder else "(--output keeps them)"
    _say(f"3. Exported demo.mubridge, {', '.join(names)} {kept}.")
    played = 0

    def obey_script(count: int) -> np.ndarray:
        nonlocal played
        cue = _scripted_cue(played / user.rate_hz)
        played += count
        if cue == _CLENCH:
            user.clench(count / user.rate_hz)
        else:
            user.intent = cue
        return user.read(count)

    _say("4. Live: emulated Cyton > driver > decoder > serial link > firmware > servo.")
    _go_live(bundle, obey_script, _SCRIPT_SECONDS, _scripted_cue, speed)
    _say("Done. Real EEG is much harder than this simulation: see docs/decoding.md.")


def recorded(
    bundle: Bundle, recording: Recording, actions: Mapping[str, str] | None, speed: float
) -> None:
    """Cues are shown where the recording has the events that the bundle was trained with."""
    _, rate_hz = board_for(len(bundle.channels))
    samples = board_samples(recording, bundle.channels, rate_hz)
    periods = find_periods(recording, bundle.training.get("events", {}))

    def cue(time_s: float) -> str:
        return next((p.name for p in periods if p.onset_s <= time_s < p.end_s), "none")

    _say(f"Playing {recording.name} ({recording.seconds:.0f} s) through an emulated board.")
    # The last hop may be incomplete, and the run would wait for it.
    _go_live(
        bundle,
        play(samples),
        len(samples) / rate_hz - 0.1,
        cue if periods else None,
        speed,
        actions,
    )


def _go_live(
    bundle: Bundle,
    signal: Signal,
    seconds: float,
    cue: Callable[[float], str] | None,
    speed: float,
    actions: Mapping[str, str] | None = None,
) -> None:
    name, _ = board_for(len(bundle.channels))
    with CytonEmulator(signal, name != "cyton", speed) as emulator:
        board = Board(name, emulator.port, bundle.channels)
        run_live(bundle, board, "virtual", actions=actions, seconds=seconds, cue=cue)
