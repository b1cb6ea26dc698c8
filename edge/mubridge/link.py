"""The runtime's end of the link to the controller."""

import os
import struct
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from mubridge import keyring
from mubridge.advice import advice_for
from mubridge.errors import MubridgeError
from mubridge.status import Health, Kit, Status, read_status
from mubridge.wires import Wire
from mubridge.wires.serial_port import SerialWire, port_error
from mubridge_firmware import protocol
from mubridge_firmware.channel import Channel

RETRY_SECONDS = 0.5
SILENCE_SECONDS = 1.0
SERIAL_PATIENCE_SECONDS = 5  # some boards reset when their port opens
BLE_PATIENCE_SECONDS = 40

_HELLO = struct.pack(protocol.HELLO_FIELDS, protocol.VERSION)


def command(
    stamp: int, device: int, action: int, first: int = 0, second: int = 0, third: int = 0
) -> bytes:
    try:
        return struct.pack(protocol.COMMAND_FIELDS, stamp, device, action, first, second, third)
    except struct.error as error:
        raise MubridgeError(
            f"A command takes whole numbers from -100 to 100, not {first}, {second} and {third}."
        ) from error


class Frame(NamedTuple):
    """A command as it went, beside the newest status, which acknowledges earlier ones."""

    number: int | None  #: None if it could not be sent
    action: int
    hands: int
    status: Status


class Link:
    """Only `connect` waits. A lost link comes back by itself, with the controller disarmed."""

    def __init__(
        self,
        name: str,
        open_wire: Callable[[], Wire],
        find_key: Callable[[bytes], bytes] = keyring.load,
        patience_seconds: float = SERIAL_PATIENCE_SECONDS,
    ) -> None:
        self.status = Status()
        self.health: Health | None = None
        self._name, self._open_wire, self._find_key = name, open_wire, find_key
        self._patience_seconds = patience_seconds
        self._wire: Wire | None = open_wire()
        self._channel = Channel(is_controller=False)
        self._kit: Kit | None = None
        self._key = b""
        self._welcome = b""
        self._stamp = 0
        self._heard_at = self._retry_at = 0.0

    def connect(self) -> Kit:
        """Wait for a session, unless there is one."""
        deadline = time.monotonic() + self._patience_seconds
        while not (self._kit and self.status.connected):
            if time.monotonic() > deadline:
                raise MubridgeError(
                    f"No mubridge firmware answers on {self._name}. Check that this is the "
                    "controller, on the kind of link that it is configured for, and that "
                    "`mubridge flash` finished. Then reset it, with its maintenance jumper off."
                )
            try:
                self._exchange(0.05)
            except OSError as error:
                self._drop_wire()
                raise MubridgeError(
                    f"Cannot reach the controller on {self._name}: {error.strerror or error}. "
                    "If that is not this computer's doing, check the controller's name and "
                    "power, and that its maintenance jumper is off."
                ) from error
        return self._kit

    def poll(self, wait_seconds: float = 0.0) -> Status:
        """Read what has arrived, and work on reconnecting if the link is down."""
        try:
            self._exchange(wait_seconds)
        except OSError:
            self._drop_wire()
        return self.status

    def send(self, action: int, *arguments: int) -> int | None:
        """Send one command, or drop it. Returns what a status will say to acknowledge it."""
        # Without a recent stamp it would be late, and a restarting board might take it for typing.
        connected = self.poll().connected
        recent = time.monotonic() - self._heard_at < protocol.LEASE_MS / 1000
        if not (self._kit and connected and recent):
            return None
        try:
            content = command(self._stamp, self._kit.device, action, *arguments)
            self._write(protocol.COMMAND, content)
        except OSError:
            self._drop_wire()
            return None
        return self._channel.sent & 0xFF

    def send_frame(self, action: int, hands: int = 0, *arguments: int) -> Frame:
        """`send`, for a caller that keeps a record."""
        return Frame(self.send(action, hands, *arguments), action, hands, self.status)

    def wrap_wires(self, wrap: Callable[[Wire], Wire]) -> None:
        """The one that is open, and any that is opened after a loss."""
        open_wire = self._open_wire
        self._wire, self._open_wire = self._wire and wrap(self._wire), lambda: wrap(open_wire())

    def close(self) -> None:
        if self.status.connected:
            self.send(protocol.STOP)
        self._drop_wire()

    def _exchange(self, wait_seconds: float) -> None:
        if not self.status.connected and time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self._wire = self._wire or self._open_wire()
            self._write(protocol.HELLO, _HELLO)
        if self._wire is None:
            time.sleep(wait_seconds)
            return
        push = self._channel.push
        for byte in self._wire.read(wait_seconds):
            if push(byte):
                self._handle(self._channel.frame[1], self._channel.content())
        if self.status.connected and time.monotonic() - self._heard_at > SILENCE_SECONDS:
            self._end_session()

    def _handle(self, kind: int, content: bytes) -> None:
        if kind == protocol.STATUS:
            self._stamp, self.status = read_status(content)
            self._heard_at = time.monotonic()
        elif kind == protocol.HEALTH:
            self.health = Health(*struct.unpack(protocol.HEALTH_FIELDS, content)[:3])
        elif self.status.connected:
            pass  # greetings carry no key, so they must not disturb a session
        elif kind == protocol.WELCOME:
            self._meet(content)
        elif self._welcome:
            proof = os.urandom(protocol.CONTENT_SIZE)
            self._channel.offer(self._key, self._welcome, content)
            self._write(protocol.PROOF, proof)
            self._channel.begin(proof)
            self._welcome = b""

    def _meet(self, welcome: bytes) -> None:
        kit = Kit(*struct.unpack(protocol.WELCOME_FIELDS, welcome))
        where = f"The controller on {self._name}"
        if kit.version != protocol.VERSION:
            raise MubridgeError(
                f"{where} speaks protocol {kit.version}, but this mubridge speaks "
                f"{protocol.VERSION}. Install this release's firmware with `mubridge flash`."
            )
        if kit.device == protocol.DEVICE_STANDBY:
            raise MubridgeError(f"{where} is standing by. {advice_for(kit.capabilities)}")
        if self._kit is None:
            self._key, self._kit = self._find_key(kit.identity), kit
        elif kit != self._kit:
            raise MubridgeError(f"{where} is not the one that was there before. Start again.")
        self._welcome = welcome

    def _write(self, kind: int, content: bytes) -> None:
        if self._wire:
            self._wire.write(bytes(self._channel.encode(kind, content)))

    def _end_session(self) -> None:
        self._channel.end()
        self.status = Status(readings=self.status.readings)

    def _drop_wire(self) -> None:
        self._end_session()
        if self._wire:
            with suppress(OSError):
                self._wire.close()
        self._wire = None


def is_virtual(address: str) -> bool:
    return "".join(address.lower().split()) in ("virtual", "virtual:chair")


def parse_link(address: str) -> tuple[str, str]:
    """(`serial`, `ble` or `virtual`; the port or name)."""
    kind, _, name = (part.strip() for part in address.partition(":"))
    if not (is_virtual(address) or (kind.lower() in ("ble", "serial") and name)):
        raise MubridgeError(
            f"--link {address} is not understood. Give serial:PORT, such as "
            "serial:/dev/ttyACM0; ble:NAME; virtual; or virtual:chair."
        )
    return kind.lower(), name


def announce_search(address: str) -> None:
    """A command says this before `connect`, which a radio can keep waiting."""
    kind, name = parse_link(address)
    if kind == "ble":
        print(f"Looking for {name}, for up to {BLE_PATIENCE_SECONDS} s.", file=sys.stderr)


@contextmanager
def open_link(address: str, virtual_hands: Sequence[str] = ("right",)) -> Iterator[Link]:
    """`serial:PORT`, `ble:NAME`, or for the firmware in this process, `virtual[:chair]`."""
    kind, name = parse_link(address)
    with ExitStack() as stack:
        if kind == "virtual":
            from mubridge.emulator.controller import VirtualController
            from mubridge.emulator.pins import chair_settings, hand_settings

            settings = chair_settings() if name else hand_settings(*virtual_hands)
            virtual = stack.enter_context(VirtualController(settings=settings))
            link = Link(address, lambda: SerialWire(virtual.port), lambda _: virtual.key)
        elif kind == "ble":
            from mubridge.wires.ble import BleWire

            link = Link(name, lambda: BleWire(name), patience_seconds=BLE_PATIENCE_SECONDS)
        else:
            try:
                link = Link(name, lambda: SerialWire(name))
            except OSError as error:
                raise port_error(name, error) from error
        stack.callback(link.close)
        yield link
