"""How often the station is fooled, and what a crash costs it. All of it is simulated.

.venv/bin/python tools/station_trials.py [verdicts] [chains] [kills]
"""

import random
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import median

import mne
import mne_bids
from threadpoolctl import threadpool_limits

from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.user import SimulatedUser
from mubridge_host.station.messages import FINISH
from mubridge_host.station.prescription import ASSIST, BRAIN, GUIDED, MODES, SELF_PACED
from mubridge_host.station.progress import Totals
from mubridge_host.station.protocol import SHIPPED, Protocol
from mubridge_host.station.store.records import CALIBRATION, THERAPY
from mubridge_host.station.store.settings import Settings
from station_lockstep import Lockstep, trying_only_once
from station_rig import ScriptedScreen, StationProcess, enrol

CHAIN_USERS, CHAIN_SECONDS = 10, 300
KILLS = 30


def _rig(folder: Path, seed: int, strength: float) -> Lockstep:
    plan = {"modes": tuple(MODES), "repetitions": 500, "minutes": 180, "rest_s": 3}
    person = enrol(folder, f"{seed} {strength}", **plan)  # pyright: ignore[reportArgumentType]
    rig = Lockstep(person, SimulatedUser(strength=strength, seed=seed))
    rig.seed = seed
    return rig


def verdicts(folder: Path) -> None:
    for strength, users in ((0.0, 100), (0.15, 20), (0.3, 20), (0.7, 20)):
        sessions = [_rig(folder, seed, strength).calibrate() for seed in range(100, 100 + users)]
        found, trials = sum(s.control for s in sessions), median(s.trials for s in sessions)
        print(f"Strength {strength}: control in {found} of {users}, {trials:g} trials", flush=True)


def chains(folder: Path) -> None:
    """The same users, unmoved, show what chance alone would give."""
    protocol = replace(Protocol.load(SHIPPED / "attempt.toml"), trials=12, stop_early=False)
    rigs = [_rig(folder, seed, 0.7) for seed in range(CHAIN_USERS)]
    assert all(rig.calibrate(protocol).control for rig in rigs)

    def never_moved(rig: Lockstep) -> None:
        rig.obeys, rig.user.moved = False, None
        if rig.time_s > CHAIN_SECONDS:
            rig.order(FINISH)

    def run(name: str, mode: str, script: Callable[[], Callable[[Lockstep], None]]) -> None:
        sessions, efforts = [], 0
        for rig in rigs:
            rig.obeys, rig.each_hop = True, script()
            sessions.append(session := rig.treat(mode))
            moved = [trial.moved_by for trial in rig.trials(session) if trial.moved_by]
            efforts += name != "never moved" and moved[:1] == ["brain"]
        totals = Totals(sessions)
        print(
            f"{mode}, {name}: {totals.brain - efforts} triggers without an effort, "
            f"{totals.assisted} assisted strokes, {totals.cued}, "
            f"{totals.opposite_db} dB beside {totals.chance_db}",
            flush=True,
        )

    for mode in (ASSIST, BRAIN, SELF_PACED):
        run("never moved", mode, lambda: never_moved)
        for linger_s in (0, 8):
            run(
                f"lingering {linger_s} s",
                mode,
                lambda s=linger_s: trying_only_once(s, CHAIN_SECONDS),
            )


def kills(folder: Path) -> None:
    person, chance, losses, trials = enrol(folder, rest_s=3, attempt_s=3), random.Random(0), [], 0
    for number in range(1, KILLS + 1):
        kind, choice = chance.choice([(THERAPY, GUIDED), (CALIBRATION, "attempt")])
        with CytonEmulator(SimulatedUser().read) as board, StationProcess(folder) as station:
            Settings(port=board.port, link="virtual").save(station.folder.settings)
            with ScriptedScreen(station) as screen:
                screen.start(person, kind, choice)
                screen.wait_for_look("rest")
                before = screen.view["done"]
                time.sleep(chance.uniform(0, 16))
                shown, sent_s = screen.view["done"] - before, board.time_s
                station.kill()
        session, kept_s = person.records.session(number), 0.0
        if (header := person.place(session).header).exists():
            path = mne_bids.get_bids_path_from_fname(header)
            kept_s = mne.io.read_raw(header, preload=True, verbose="ERROR").n_times / 250
            assert mne_bids.read_raw_bids(path, verbose="ERROR").n_times / 250 == kept_s
        assert (session.repetitions if kind == THERAPY else session.trials) >= shown
        losses.append(sent_s - kept_s)
        trials += shown
    print(
        f"{KILLS} kills: all {trials} counted trials kept; EEG lost {median(losses):.2f} s ", end=""
    )
    print(f"(median), {max(losses):.2f} s at most")


if __name__ == "__main__":
    parts = {"verdicts": verdicts, "chains": chains, "kills": kills}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
            parts[chosen](Path(scratch))
