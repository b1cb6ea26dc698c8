"""The board's USB serial port as a transport. MicroPython only."""

import select
import sys
import time

import micropython

from mubridge_firmware import protocol
from mubridge_firmware.controller import Controller

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from mubridge_firmware.servo_hand import ServoHand


class UsbSerial:
    def __init__(self) -> None:
        # The binary streams, because the text ones rewrite CR and LF.
        self._input = sys.stdin.buffer
        self._output = sys.stdout.buffer
        self._readable = select.poll()
        self._readable.register(self._input, select.POLLIN)
        self._writable = select.poll()
        self._writable.register(self._output, select.POLLOUT)

    def read(self, wait_ms: int) -> bytes:
        # A read blocks until it is full, so take single bytes; a flood must not starve the pass.
        data = b""
        while len(data) < 4 * protocol.FRAME_SIZE and self._readable.poll(0 if data else wait_ms):
            byte = self._input.read(1)
            if not byte:
                raise EOFError
            data += byte
        return data

    def write(self, frame: bytes) -> None:
        if self._writable.poll(0):
            self._output.write(frame)


def serve(hand: "ServoHand") -> None:
    """Drive the hand from commands on the USB port until the board is reset."""
    micropython.kbd_intr(-1)  # or byte 03 in a frame would be Ctrl-C
    try:
        Controller(hand, UsbSerial(), time).run()
    finally:
        micropython.kbd_intr(3)
