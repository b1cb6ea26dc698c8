"""One sitting: every bundle takes its turn in each round, so that drift favours none."""

import platform
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext

from mubridge.bench import live
from mubridge.bench.computing import Computing, portion
from mubridge.bench.delays import delays
from mubridge.bench.devices import Attached, DeviceBench
from mubridge.bench.intervals import summarise
from mubridge.bench.load import busy_processes
from mubridge.bench.progress import progress_bar
from mubridge.bench.result import SIMULATED, Devices, Live, Result, Setting
from mubridge.bench.surroundings import Surroundings
from mubridge.bench.workload import Workload
from mubridge.errors import MubridgeError
from mubridge.timing import HOP_SECONDS, hops

_MOST_ROUNDS = 20
_MOST_LIVE_ROUNDS = 3  # each must fill a window first
_SECONDS_A_LIVE_ROUND = 4
_START_UP_SECONDS = 2  # of a live round, with the board's handshake

Turn = tuple[Workload, int]


def measure_all(
    workloads: Sequence[Workload],
    seconds: float,
    load: int = 0,
    attached: Attached | None = None,
    progress: bool = False,
) -> list[Result]:
    turns = _live_turns(workloads, seconds)
    bench = DeviceBench(attached, turns) if attached else None
    computings = [Computing(workload, hops(seconds)) for workload in workloads]
    turns_s = sum(map(_length_s, turns))
    paced_s = HOP_SECONDS * sum(each.paced_hops for each in computings)
    total_s = turns_s * (2 if bench else 1) + paced_s + _START_UP_SECONDS * len(turns)
    rounds, surroundings = min(_MOST_ROUNDS, max(1, round(seconds))), Surroundings()
    with busy_processes(load), ExitStack() as stack:
        with bench or nullcontext():
            # Only now, since a device may have been refused.
            begin = stack.enter_context(progress_bar(total_s)) if progress else lambda _: None
            if bench:
                begin(turns_s)
                bench.play()
        for turn in range(rounds):
            begin(paced_s / rounds)
            for computing in computings:
                computing.play_round(turn, rounds)
                surroundings.read()
        lives = _live(turns, surroundings, begin)
        setting = surroundings.setting(seconds, load)
    devices = {workload: bench.result(workload) for workload in workloads} if bench else {}
    return [
        _result(workload, computing, lives[workload], devices.get(workload), setting)
        for workload, computing in zip(workloads, computings, strict=True)
    ]


def _live_turns(workloads: Sequence[Workload], seconds: float) -> list[Turn]:
    most = _MOST_LIVE_ROUNDS if len(workloads) > 1 else 1
    rounds = min(most, max(1, int(seconds / _SECONDS_A_LIVE_ROUND)))
    counts = [portion(hops(seconds), turn, rounds) for turn in range(rounds)]
    return [(workload, count) for count in counts for workload in workloads]


def _length_s(turn: Turn) -> float:
    workload, count = turn
    return HOP_SECONDS * (workload.warm_up_hops + count)


def _live(
    turns: Sequence[Turn], surroundings: Surroundings, begin: Callable[[float], None]
) -> dict[Workload, Live | str]:
    """For each, its figures or why it has none. The others still hold without them."""
    rounds: dict[Workload, list[live.Round]] = {}
    failures: dict[Workload, str] = {}
    for workload, count in turns:
        begin(_START_UP_SECONDS + _length_s((workload, count)))
        try:
            rounds.setdefault(workload, []).append(live.play_round(workload, count))
        except MubridgeError as error:
            failures[workload] = str(error)
        surroundings.read()
    return {each: failures.get(each) or live.combine(played) for each, played in rounds.items()}


def _result(
    workload: Workload,
    computing: Computing,
    loop: Live | str,
    devices: Devices | None,
    setting: Setting,
) -> Result:
    bundle, rate_hz, paced_us = workload.bundle, workload.info.rate_hz, computing.whole_paced_us
    step_us, step_paced_us = computing.step.timings()
    return Result(
        model=bundle.model,
        channels=len(bundle.channels),
        source_rate_hz=int(rate_hz),
        machine=f"{platform.machine()}, Python {platform.python_version()}",
        signal=SIMULATED,
        step_us=step_us,
        step_paced_us=step_paced_us,
        whole_hop_us=summarise(computing.whole_us),
        whole_hop_paced_us=summarise(paced_us),
        live=loop if isinstance(loop, Live) else None,
        bundle=workload.name,
        bundle_sha256=workload.sha256,
        stages_us=computing.staged.stages(paced_us),
        hops_without_window=computing.staged.without_window(len(paced_us)),
        plain=computing.plain(),
        plain_notes=tuple(computing.plain_notes),
        live_error=loop if isinstance(loop, str) else None,
        devices=devices,
        delays=delays(bundle, rate_hz),
        setting=setting,
    )
