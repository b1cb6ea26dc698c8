"""Runs the firmware under real MicroPython on a pseudo-terminal, and shows its servo pulses.

.venv/bin/python tools/micropython_hand.py
"""

import os
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from install_programs import MICROPYTHON
from mubridge.emulator.terminal import open_terminal

ENVIRONMENT = {"MICROPYPATH": str(Path(__file__).resolve().parent.parent / "firmware")}
# As on a board, the link is stdin and stdout. Only the pin is a stand-in.
_MAIN = """
import sys
from mubridge_firmware.servo_hand import ServoHand
from mubridge_firmware.usb import serve

class Pin:
    def duty_ns(self, value):
        sys.stderr.write("%d\\n" % (value // 1000))

serve(ServoHand(Pin()))
"""


class MicroPythonHand:
    """A context manager. `pulses` gathers (monotonic time, µs) for each write to the servo pin."""

    def __init__(self, on_line: Callable[[str], object] = lambda _: None) -> None:
        self.pulses: list[tuple[float, int]] = []
        self._on_line = on_line

    def __enter__(self) -> "MicroPythonHand":
        device, self._port_end = open_terminal()
        self.port = os.ttyname(self._port_end)
        self.process = subprocess.Popen(
            [MICROPYTHON, "-c", _MAIN],
            env=ENVIRONMENT,
            stdin=device,
            stdout=device,
            stderr=subprocess.PIPE,
            text=True,
        )
        os.close(device)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        return self

    def _read(self) -> None:
        for line in self.process.stderr or ():
            if line.strip().isdecimal():
                self.pulses.append((time.monotonic(), int(line)))
            self._on_line(line.strip())

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()
            self._reader.join()
        os.close(self._port_end)


if __name__ == "__main__":
    if not MICROPYTHON.exists():
        raise SystemExit("MicroPython is not installed. Run `make lint`, which installs it.")
    shown = MicroPythonHand(lambda line: print(f"\rServo pulse: {line:>4} us", end="", flush=True))
    with suppress(KeyboardInterrupt), shown:
        print(f"\r--link serial:{shown.port}    ")
        shown.process.wait()
