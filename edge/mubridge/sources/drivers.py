"""Which driver reads a board: BrainFlow where its library loads, or else the direct one."""

import ctypes
import os
import platform
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from mubridge.errors import MubridgeError
from mubridge.sources.catalogue import CYTONS
from mubridge.sources.port import Address

VARIABLE = "MUBRIDGE_DRIVER"
DIRECT, BRAINFLOW = "direct", "brainflow"
BUILD_ADVICE = (
    "build BrainFlow from source: https://brainflow.readthedocs.io/en/stable/BuildBrainFlow.html"
)


class Driver(Protocol):
    name: str
    inputs: int
    rate_hz: float
    early_seconds: float  #: how long before a hop is due `read` should be called

    def open(self) -> None: ...

    def close(self) -> None: ...

    def send(self, text: str) -> None: ...

    def start(self) -> None: ...

    def read(self, wanted: int, deadline: float) -> tuple[np.ndarray, np.ndarray] | None:
        """Every sample so far, with its counter, once there are `wanted`. None at the deadline."""
        ...


class Choice(NamedTuple):
    driver: str
    reason: str


def brainflow_problem() -> str | None:
    """Tries the library by itself, which spares the package's import where it is of no use."""
    package = find_spec("brainflow")
    if not package or not package.origin:
        return "BrainFlow is not installed"
    suffix = "dylib" if sys.platform == "darwin" else "so"
    try:
        ctypes.CDLL(str(Path(package.origin).parent / f"lib/libBoardController.{suffix}"))
    except OSError:  # for another processor's library, dlopen only says "No such file"
        return f"BrainFlow's library does not load on this {platform.machine()} computer"
    return None


def brainflow_remedy() -> str:
    """For an owner of a board that the direct driver, which is in use, cannot read."""
    return BUILD_ADVICE if brainflow_problem() else f"unset {VARIABLE}."


def choose_driver() -> Choice:
    forced = os.environ.get(VARIABLE, "").strip().lower()
    if forced not in ("", DIRECT, BRAINFLOW):
        raise MubridgeError(
            f"{VARIABLE} is {forced}. Set it to {DIRECT} or {BRAINFLOW}, or unset it."
        )
    if forced != DIRECT and (problem := brainflow_problem()):
        if forced:
            raise MubridgeError(f"{problem}. Unset {VARIABLE}, or {BUILD_ADVICE}")
        return Choice(DIRECT, problem)
    if forced:
        return Choice(forced, f"{VARIABLE} is {forced}")
    return Choice(BRAINFLOW, "its library loads")


def make_driver(board: str, address: Address) -> Driver:
    choice = choose_driver()
    if choice.driver == BRAINFLOW:
        from mubridge.sources.brainflow_driver import BrainFlowDriver

        return BrainFlowDriver(board, address)
    if board not in CYTONS:
        raise MubridgeError(
            f"The {board} board needs BrainFlow, but {choice.reason}. "
            f"To use it, {brainflow_remedy()}"
        )
    from mubridge.sources.direct_driver import DirectDriver

    return DirectDriver(address.serial_port, CYTONS[board])
