"""Setting up and attending a MicroPythonBoard."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from install_programs import ROOT
from micropython_board import MicroPythonBoard
from mubridge import keyring
from mubridge_firmware import config, files, fitting, keys
from mubridge_host.controller.flashing import compile_firmware

KEY = b"the test kit key"
HOMING_SECONDS = 3.6
EXAMPLES = ROOT / "firmware/examples"


def install(board: MicroPythonBoard, document: dict) -> None:
    """What `flash` and `fit` would leave, for the whole travel."""
    compile_firmware(board.flash_folder)
    shutil.copy(ROOT / "firmware/mubridge_firmware/main.py", board.flash_folder)
    settings = config.check(document)
    fittings = {name: fitting.WHOLE_TRAVEL for name in fitting.HANDS if name in settings}
    for name, content in (
        (files.CONFIG, settings),
        (files.KEY, keys.stored(KEY)),
        (files.FITTING, fitting.stored(fittings, settings)),
    ):
        (board.flash_folder / name).write_text(json.dumps(content))
    keyring.save(KEY)
    board.reset()
    time.sleep(0.3)


def levels(board: MicroPythonBoard, name: int | str) -> list[int]:
    return [level for _, changed, level in board.changes if changed == str(name)]


def pulses(board: MicroPythonBoard) -> list[tuple[float, int]]:
    """(time, µs) of each new width on the servo's pin."""
    return [(at, level // 1000) for at, name, level in board.changes if name == "15" and level]


@contextmanager
def attended(board: MicroPythonBoard) -> Iterator[None]:
    """Somebody presses the arm button until the light has come on, once."""
    leaving = Event()

    def attend() -> None:
        while not leaving.is_set() and 1 not in levels(board, 6):
            board.click("arm", 0.08)

    attendant = Thread(target=attend)
    attendant.start()
    try:
        yield
    finally:
        leaving.set()
        attendant.join()
