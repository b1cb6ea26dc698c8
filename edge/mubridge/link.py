"""The runtime's end of the link to the controller."""

import os
import select
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import serial

from mubridge.errors import MubridgeError
from mubridge_firmware import protocol

BAUD = 115_200
HELLO_ATTEMPTS = 8  # some boards reset when their port opens, and take a while to answer
HELLO_WAIT_SECONDS = 0.5
SILENCE_SECONDS = 1.0

ADVICE = {
    protocol.EXPIRED: "The controller stopped the hand because commands stopped coming.",
    protocol.LATE: "The controller ignored a command that came too late. Check the link.",
    protocol.REFUSED: "The controller refused a command that it does not know.",
}


class Status(NamedTuple):
    state: int
    notice: int
    percent_closed: int
    reserved: int
    acknowledged: int


class SerialLink:
    """Sending never blocks: a frame that does not fit is dropped, and its command with it."""

    def __init__(self, port: str) -> None:
        try:
            self._serial = serial.Serial(port, BAUD, timeout=0, exclusive=True)
        except serial.SerialException as error:
            cause = os.strerror(error.errno) if error.errno else "it is not a serial port"
            raise MubridgeError(
                f"Cannot open the controller's port {port}: {cause}. "
                "Check the cable and the name, and that no other program uses the port."
            ) from error
        self._port = port
        self._descriptor = self._serial.fileno()
        self._channel = protocol.Channel(is_controller=False)
        self._stamp = 0
        self._heard_at = 0.0
        self.status = Status(protocol.HOLDING, protocol.NO_NOTICE, 0, 0, 0)

    @property
    def connected(self) -> bool:
        return bool(self._channel.nonce)

    def connect(self) -> None:
        """Start a session. The controller stops any motion when it does."""
        for _ in range(HELLO_ATTEMPTS):
            if self._greet():
                return
        raise MubridgeError(
            f"No mubridge firmware answers on {self._port}. Check that this is the controller's "
            "port and that the firmware is running."
        )

    def _greet(self) -> bool:
        nonce = os.urandom(5)
        self._channel.begin(b"")
        self._write(protocol.HELLO, struct.pack(protocol.HELLO_FIELDS, protocol.VERSION, nonce))
        deadline = time.monotonic() + HELLO_WAIT_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            select.select([self._descriptor], [], [], left)
            for kind, _, payload in self._frames():
                if kind == protocol.STATUS:  # its tag proves that both ends share the nonce
                    return True
                version, device, its_nonce = struct.unpack(protocol.WELCOME_FIELDS, payload)
                if (version, device) != (protocol.VERSION, protocol.DEVICE_HAND):
                    raise MubridgeError(
                        f"The controller on {self._port} is device {device} with protocol version "
                        f"{version}, but this mubridge drives a hand with version "
                        f"{protocol.VERSION}. Install the firmware of this release."
                    )
                self._channel.begin(nonce + its_nonce)
        return False

    def send(self, action: int) -> None:
        """Send one command, stamped with the controller's newest status."""
        for _ in self._frames():
            pass
        if time.monotonic() - self._heard_at > SILENCE_SECONDS:
            raise self._lost("it stopped answering")
        self._write(protocol.COMMAND, protocol.command_payload(protocol.DEVICE_HAND, action))

    def close(self) -> None:
        try:
            if self.connected:
                self.send(protocol.STOP)
        except MubridgeError:
            pass  # the last command expires by itself
        finally:
            self._serial.close()

    def _frames(self) -> Iterator[tuple[int, int, bytes]]:
        try:
            self._channel.feed(os.read(self._descriptor, 4096))
        except BlockingIOError:
            return
        except OSError as error:
            raise self._lost(error.strerror) from error
        while frame := self._channel.next_frame():
            if frame[0] == protocol.STATUS:
                self._stamp, self._heard_at = frame[1], time.monotonic()
                self.status = Status(*struct.unpack(protocol.STATUS_FIELDS, frame[2]))
            yield frame

    def _write(self, kind: int, payload: bytes) -> None:
        try:
            os.write(self._descriptor, self._channel.encode(kind, self._stamp, payload))
        except BlockingIOError:
            pass
        except OSError as error:
            raise self._lost(error.strerror) from error

    def _lost(self, cause: str | None) -> MubridgeError:
        return MubridgeError(
            f"Lost the controller on {self._port}: {cause}. Check its cable and power, "
            "then run again."
        )


@contextmanager
def open_link(address: str) -> Iterator[SerialLink]:
    """`serial:PORT`, or `virtual` for the firmware running in this process."""
    kind, _, port = address.strip().partition(":")
    with ExitStack() as stack:
        if kind.lower() == "virtual":
            from mubridge.emulator.controller import VirtualController

            port = stack.enter_context(VirtualController()).port
        elif kind.lower() != "serial" or not port:
            raise MubridgeError(
                f"--link {address} is not understood. Give serial:PORT, such as "
                "serial:/dev/ttyACM0, or virtual."
            )
        link = SerialLink(port)
        stack.callback(link.close)
        yield link
