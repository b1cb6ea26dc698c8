"""A Cyton, with or without Daisy, read from its dongle with no thread and no native library."""

import os
import re
import select
import time
from contextlib import suppress

import numpy as np
import serial

from mubridge.errors import MubridgeError
from mubridge.sources.cyton_packets import PACKET_HZ, CytonParser

BAUD = 115_200
GREETING_SECONDS = 5.0  # the board resets first
REPLY_SECONDS = 1.0
_STOP_SECONDS = 0.01
_DEAD_PORT_SECONDS = 0.01
_MOST_BYTES = 1 << 18  # more than the kernel keeps, so that only a flood reaches it
_GREETING = re.compile(rb"(OpenBCI|Failure).*?\$\$\$", re.DOTALL)
_REPLY = re.compile(rb".*?\$\$\$", re.DOTALL)


class DirectDriver:
    name = "direct"
    # Waking for each packet costs the most. Sleeping delays only a hop that follows a later one.
    early_seconds = 1.5 / PACKET_HZ

    def __init__(self, port: str, daisy: bool) -> None:
        self._port, self._daisy = port, daisy
        self.inputs, self.rate_hz = (16, PACKET_HZ / 2) if daisy else (8, float(PACKET_HZ))
        #: What the board said of itself on its reset.
        self.greeting = ""

    def open(self) -> None:
        self._parser = CytonParser(self._daisy)
        self._parsed: list[tuple[np.ndarray, np.ndarray]] = []
        self._unparsed = b""
        self._streaming = False
        try:
            self._serial = serial.Serial(self._port, BAUD, timeout=0, write_timeout=REPLY_SECONDS)
        except OSError as error:
            raise self._lost(error) from error
        try:
            self._write("s")  # a run that was killed leaves the board streaming
            self._receive(_MOST_BYTES, time.monotonic() + _STOP_SECONDS)
            self._unparsed = b""
            self.greeting = self._ask("v", _GREETING, GREETING_SECONDS)
            if not self.greeting:
                raise MubridgeError(
                    f"The board does not answer: no Cyton greets from {self._port}. Check that "
                    "--port names its dongle, that the dongle's switch is at GPIO6, and that the "
                    "board's is at PC."
                )
            if "Failure" in self.greeting or "Failure" in self._ask("d", _REPLY, REPLY_SECONDS):
                raise MubridgeError(
                    "The board does not answer, though its dongle does. Put the board's switch at "
                    "PC, and check its battery, its distance and its radio channel."
                )
        except BaseException:
            self._serial.close()
            raise

    def close(self) -> None:
        with suppress(MubridgeError):  # the port may be gone
            self._write("s")
        self._serial.close()

    def send(self, text: str) -> None:
        if self._streaming:
            self._write(text)
        else:
            self._ask(text, _REPLY, REPLY_SECONDS)
        self._parser.follow(text)

    def start(self) -> None:
        self._write("b")
        self._streaming = True

    def read(self, wanted: int, deadline: float) -> tuple[np.ndarray, np.ndarray] | None:
        while (missing := wanted - sum(len(counters) for _, counters in self._parsed)) > 0:
            if not self._receive(self._parser.bytes_for(missing), deadline):
                return None
            data, self._unparsed = self._unparsed, b""
            samples, counters = self._parser.feed(data)
            if len(samples):
                self._parsed.append((samples, counters))
            elif time.monotonic() > deadline:  # bytes keep coming, and none is a packet
                return None
        parts, self._parsed = self._parsed, []
        if len(parts) == 1:
            return parts[0]
        samples, counters = zip(*parts, strict=True)
        return np.concatenate(samples), np.concatenate(counters)

    def _receive(self, count: int, deadline: float) -> bool:
        """Wait until `count` bytes are unparsed. Takes all that have come, however late it is."""
        descriptor = self._serial.fileno()
        while True:
            wait = max(0.0, deadline - time.monotonic()) if len(self._unparsed) < count else 0.0
            if not select.select([descriptor], [], [], wait)[0]:
                break
            data = b""
            with suppress(OSError):
                data = os.read(descriptor, 4096)
            self._unparsed += data
            if not data and wait:
                # Unplugged, or another program took the bytes. `Board` judges the silence.
                time.sleep(min(wait, _DEAD_PORT_SECONDS))
            elif not data or len(self._unparsed) >= _MOST_BYTES:
                break
        return len(self._unparsed) >= count

    def _ask(self, command: str, reply: re.Pattern[bytes], seconds: float) -> str:
        self._write(command)
        deadline, heard = time.monotonic() + seconds, b""
        while time.monotonic() < deadline and self._receive(1, deadline):
            heard, self._unparsed = (heard + self._unparsed)[-1024:], b""
            if match := reply.search(heard):
                return match[0].decode(errors="replace")
        return ""

    def _write(self, text: str) -> None:
        try:
            self._serial.write(text.encode())
        except OSError as error:
            raise self._lost(error) from error

    def _lost(self, error: OSError) -> MubridgeError:
        return MubridgeError(
            f"The board does not answer on {self._port} ({error}). "
            "Plug the dongle in, then run again."
        )
