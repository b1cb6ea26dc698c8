"""A real `mubridge run`, between an emulated board and the firmware on CPython."""

import csv
import logging
import os
import subprocess
import sys
import tempfile
import time
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from mubridge import keyring
from mubridge.bench.answers import Answers
from mubridge.bench.devices import driver_of
from mubridge.bench.intervals import summarise
from mubridge.bench.result import Live
from mubridge.bench.workload import Workload
from mubridge.emulator.controller import VirtualController
from mubridge.emulator.cyton import CytonEmulator, board_for, play
from mubridge.errors import MubridgeError
from mubridge.sources.choice import choose_source
from mubridge.timing import HOP_SECONDS, hops

log = logging.getLogger("mubridge")

_SPARE_HOPS = hops(1)
_CLOSING_FRAMES = 3
_STOPPING_SECONDS = 40  # longer than the recorder waits for a slow disk


class _Usage(NamedTuple):
    at: float
    cpu_s: float
    peak_mb: float


class Round(NamedTuple):
    hops: int
    to_firmware_ms: list[float]
    to_acknowledgement_ms: list[float]
    without_window: int
    start_up_s: float
    first: _Usage
    last: _Usage
    driver: str | None


class _WatchedController(VirtualController):
    def __init__(self) -> None:
        self.applied: list[float] = []
        self.answers = Answers()
        super().__init__(lambda: self.applied.append(time.monotonic()))

    def write(self, frame: bytearray) -> None:
        super().write(frame)
        self.answers.hear(bytes(frame))  # it is now in the runtime's port


def play_round(workload: Workload, count: int) -> Round:
    bundle, warm_up = workload.bundle, workload.warm_up_hops
    board_name, _ = board_for(len(bundle.channels))
    if not Path("/proc/self/schedstat").exists():
        raise MubridgeError("Measuring the live loop needs Linux.")
    written: list[float] = []
    signal = play(workload.samples(count + _SPARE_HOPS))
    with (
        CytonEmulator(
            signal, board_name != "cyton", on_hop=lambda: written.append(time.monotonic())
        ) as board,
        _WatchedController() as controller,
        tempfile.TemporaryFile("w+") as messages,
        tempfile.TemporaryDirectory() as scratch,
    ):
        keyring.save(controller.key, Path(scratch))
        environment = os.environ | {keyring.FOLDER_VARIABLE: scratch}
        montage = [*bundle.channels]
        command = [sys.executable, "-m", "mubridge", "run", str(workload.path)]
        command += ["--board", board_name, "--port", board.port, f"--montage={','.join(montage)}"]
        command += ["--link", f"serial:{controller.port}", "--allow-no-control"]
        command += ["--actions", f"{bundle.classes[1]}=toggle", "--record", scratch]
        started = time.monotonic()
        runtime = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=messages, env=environment
        )
        try:
            first = _usage_when(runtime, lambda: len(written) >= warm_up)
            last = _usage_when(runtime, lambda: len(written) >= warm_up + count)
            enough = len(controller.applied) + _CLOSING_FRAMES
            _usage_when(runtime, lambda: len(controller.applied) >= enough)
        finally:
            _stop(runtime)
        frames, decisions = (_rows(Path(scratch), name) for name in ("frames", "decisions"))
        if not (first and last and frames and board.first_greeted_at):
            messages.seek(0)
            log.warning("%s", messages.read().strip())  # apart, since it may quote a path
            raise MubridgeError("`mubridge run` stopped early.")
        driver = driver_of(choose_source(board_name, board.port, montage))
    ends = {hop: written[hop] for hop in range(warm_up, warm_up + count)}
    to_firmware, to_answer = delays_ms(ends, frames, controller.applied, controller.answers)
    if not to_answer:
        raise MubridgeError("No frame was acknowledged. Try again with less load.")
    valid = sum(bool(row["p_rest"]) for row in decisions[warm_up : warm_up + count])
    start_up_s = board.first_greeted_at - started
    return Round(count, to_firmware, to_answer, count - valid, start_up_s, first, last, driver)


def delays_ms(
    ends: dict[int, float], frames: list[dict[str, str]], applied: list[float], answers: Answers
) -> tuple[list[float], list[float]]:
    """From each hop's last byte, to the firmware and to its answer. Lost hops are left out.

    A late runtime sends one stop for several hops, so counting cannot pair frames with hops.
    A hop's frame is the first that the recording shows was sent after it had been read.
    """
    sent = [(float(row["time_s"]), int(row["frame"])) for row in frames if row["frame"]]
    to_firmware, to_answer = [], []
    for hop, written_at in ends.items():
        index = bisect_left(sent, ((hop + 1) * HOP_SECONDS - 1e-6,))
        if index < len(sent) and (answered_at := answers.time_of(sent[index][1], written_at)):
            applied_at = applied[bisect_right(applied, answered_at) - 1]
            to_firmware.append(1000 * max(0.0, applied_at - written_at))
            to_answer.append(1000 * (answered_at - written_at))
    return to_firmware, to_answer


def combine(rounds: Sequence[Round]) -> Live:
    to_answer = [delay for each in rounds for delay in each.to_acknowledgement_ms]
    cpu_s = sum(each.last.cpu_s - each.first.cpu_s for each in rounds)
    total = sum(each.hops for each in rounds)
    return Live(
        hop_to_firmware_ms=summarise([delay for each in rounds for delay in each.to_firmware_ms]),
        start_up_s=round(median(each.start_up_s for each in rounds), 3),
        peak_memory_mb=round(max(each.last.peak_mb for each in rounds), 1),
        cpu_percent=round(100 * cpu_s / sum(each.last.at - each.first.at for each in rounds), 1),
        hop_to_acknowledgement_ms=summarise(to_answer),
        missed_deadlines=total - sum(delay <= 1000 * HOP_SECONDS for delay in to_answer),
        hops=total,
        hops_without_window=sum(each.without_window for each in rounds),
        driver=rounds[0].driver,
    )


def _stop(runtime: subprocess.Popen[bytes]) -> None:
    runtime.terminate()
    try:
        runtime.wait(_STOPPING_SECONDS)
    except subprocess.TimeoutExpired:
        runtime.kill()
        runtime.wait()


def _rows(recordings: Path, table: str) -> list[dict[str, str]]:
    paths = recordings.rglob(f"*_{table}.csv")
    return [row for path in paths for row in csv.DictReader(path.read_text("utf-8").splitlines())]


def _usage_when(runtime: subprocess.Popen[bytes], reached: Callable[[], bool]) -> _Usage | None:
    """What the runtime has used by then; None if it ended."""
    while runtime.poll() is None and not reached():
        time.sleep(0.1)
    process = Path(f"/proc/{runtime.pid}")
    try:
        cpu_ns = sum(int(task.read_text().split()[0]) for task in process.glob("task/*/schedstat"))
        peak_kib = int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
    except (OSError, IndexError):
        return None
    return _Usage(time.monotonic(), cpu_ns / 1e9, peak_kib * 1024 / 1e6)
