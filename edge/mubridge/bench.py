"""How fast a bundle runs on this machine, with a simulated user and emulated devices."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from mubridge import electrodes, keyring, stopwatch
from mubridge.bundle import Bundle, locate
from mubridge.emulator.controller import VirtualController
from mubridge.emulator.cyton import MAX_CHANNELS, CytonEmulator, board_for, play
from mubridge.emulator.user import SimulatedUser
from mubridge.errors import MubridgeError
from mubridge.intake import SETTLE_HOPS
from mubridge.timing import HOP_SECONDS, hops

BACK_TO_BACK_HOPS = 1000


class _Usage(NamedTuple):
    at: float
    cpu_s: float
    peak_mb: float


def measure(path: Path, seconds: float = 10.0) -> dict[str, Any]:
    """Time the step and the whole hop in this process, then a real `mubridge run`."""
    bundle = Bundle.load(path)
    _, rate_hz = board_for(min(len(bundle.channels), MAX_CHANNELS))
    warm_up, paced_hops = SETTLE_HOPS + bundle.window_hops, hops(seconds / 2)
    samples = _user(bundle, rate_hz).read(
        round((warm_up + BACK_TO_BACK_HOPS + paced_hops) * HOP_SECONDS * rate_hz)
    )
    result: dict[str, Any] = {
        "model": bundle.model,
        "channels": len(bundle.channels),
        "source_rate_hz": rate_hz,
        "machine": f"{platform.machine()}, Python {platform.python_version()}",
        "signal": "simulated",
    }
    for name, build in (("step", stopwatch.decoder_step), ("whole_hop", stopwatch.whole_hop)):
        step, stream = build(bundle, rate_hz), stopwatch.split_hops(samples, rate_hz)
        stopwatch.time_calls(step, islice(stream, warm_up), paced=False)
        fast = stopwatch.time_calls(step, islice(stream, BACK_TO_BACK_HOPS), paced=False)
        result[f"{name}_us"] = stopwatch.summarise(fast)
        result[f"{name}_paced_us"] = stopwatch.summarise(stopwatch.time_calls(step, stream, True))
    try:
        result["live"] = _measure_live(path, bundle, warm_up, hops(seconds))
    except MubridgeError as error:  # the figures above still hold without a board
        result["live"], result["live_error"] = None, str(error)
    return result


def _user(bundle: Bundle, rate_hz: int) -> SimulatedUser:
    """Timing does not depend on where the electrodes are, so an unknown one sits at Cz."""
    places = [name if electrodes.position(name) else "Cz" for name in bundle.channels]
    return SimulatedUser(places, rate_hz)


def _measure_live(path: Path, bundle: Bundle, warm_up: int, count: int) -> dict[str, Any]:
    board_name, rate_hz = board_for(len(bundle.channels))
    signal_seconds = (warm_up + count) * HOP_SECONDS
    samples = _user(bundle, rate_hz).read(round((signal_seconds + 1) * rate_hz))
    written: list[float] = []
    applied: list[float] = []
    board = CytonEmulator(
        play(samples), board_name != "cyton", on_hop=lambda: written.append(time.monotonic())
    )
    controller = VirtualController(lambda: applied.append(time.monotonic()))
    with (
        board,
        controller,
        tempfile.TemporaryFile("w+") as messages,
        tempfile.TemporaryDirectory() as scratch,
    ):
        keyring.save(controller.key, Path(scratch))
        environment = os.environ | {keyring.FOLDER_VARIABLE: scratch}
        command = [sys.executable, "-m", "mubridge", "run", str(locate(path).resolve())]
        command += ["--board", board_name, "--port", board.port]
        command += ["--montage", ",".join(bundle.channels), "--link", f"serial:{controller.port}"]
        command += ["--actions", f"{bundle.classes[1]}=toggle", "--allow-no-control"]
        command += ["--record", scratch]
        started = time.monotonic()
        runtime = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=messages, env=environment
        )
        try:
            first = _usage_at(runtime, written, warm_up)
            last = _usage_at(runtime, written, warm_up + count + 1)
        finally:
            runtime.terminate()
            runtime.wait()
        messages.seek(0)
        if first is None or last is None or board.first_greeted_at is None:
            raise MubridgeError(f"`mubridge run` stopped early. {messages.read().strip()}")
    # The runtime sends one frame a hop, so the nth frame answers the nth hop.
    delays = [1000 * (end - start) for start, end in zip(written, applied, strict=False)]
    delays = delays[warm_up : warm_up + count]
    return {
        "hop_to_firmware_ms": stopwatch.summarise(delays),
        "start_up_s": round(board.first_greeted_at - started, 3),
        "peak_memory_mb": round(last.peak_mb, 1),
        "cpu_percent": round(100 * (last.cpu_s - first.cpu_s) / (last.at - first.at), 1),
    }


def _usage_at(runtime: subprocess.Popen[bytes], written: list[float], hop: int) -> _Usage | None:
    """What the runtime has used once that hop is written; None if it ended."""
    while len(written) < hop:
        if runtime.poll() is not None:
            return None
        time.sleep(0.1)
    process = Path(f"/proc/{runtime.pid}")
    if not process.exists():
        raise MubridgeError("Measuring the live loop needs Linux.")
    cpu_ns = sum(int(task.read_text().split()[0]) for task in process.glob("task/*/schedstat"))
    peak_kib = int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
    return _Usage(time.monotonic(), cpu_ns / 1e9, peak_kib * 1024 / 1e6)
