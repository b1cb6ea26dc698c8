"""A board's serial port: whether it is free, and what is at its other end."""

import os
import re
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from mubridge.checkup import Finding
from mubridge.computer import read
from mubridge.errors import MubridgeError
from mubridge.sources.catalogue import CYTONS
from mubridge.sources.direct_driver import DirectDriver
from mubridge.sources.finding import find_ports
from mubridge.sources.holders import holders
from mubridge.sources.port import claim, in_use
from mubridge.wires.serial_port import SerialWire
from mubridge_firmware import protocol
from mubridge_firmware.channel import Channel

HELLO_SECONDS = 1.0


def check_dongle(board: str, port: str) -> Iterator[Finding]:
    """Raises where the board cannot be read at all."""
    device = os.path.realpath(port)
    found = next((one for one in find_ports() if os.path.realpath(one.path) == device), None)
    family = board.partition("-")[0]
    if found and {found.kind, family} == {"cyton", "ganglion"}:
        raise MubridgeError(
            f"By its USB ID, {port} is an {found.description}. Use --board {found.kind}, "
            "or another --port."
        )
    # A program that takes no lock would not stop `claim`, but would steal the bytes.
    if os.path.exists(port) and (users := holders(port)):
        raise MubridgeError(in_use(port, users))
    with ExitStack() as stack:
        claim(port, stack)
    yield Finding(True, f"{port} opens, and no other program is seen to have it.")
    if board in CYTONS:
        yield judge_greeting(_greet(port), board)


def _greet(port: str) -> str:
    """Always with the direct driver, since BrainFlow keeps the greeting to itself."""
    driver = DirectDriver(port, daisy=False)
    try:
        with ExitStack() as stack:
            claim(port, stack)
            driver.open()
            driver.close()
    except MubridgeError as error:
        # Only now, since a Cyton would take a frame's bytes for commands.
        if not driver.greeting and _is_controller(port):
            raise MubridgeError(
                f"{port} is a mubridge controller. Give it as --link serial:{port}, and the "
                "dongle as --port."
            ) from error
        raise
    return driver.greeting


def _is_controller(port: str) -> bool:
    """HELLO needs no key, and leaves any session as it is."""
    channel, deadline = Channel(is_controller=False), time.monotonic() + HELLO_SECONDS
    hello = struct.pack(protocol.HELLO_FIELDS, protocol.VERSION)
    with suppress(OSError), closing(SerialWire(port)) as wire:
        wire.write(bytes(channel.encode(protocol.HELLO, hello)))
        while (wait := deadline - time.monotonic()) > 0:
            if any(map(channel.push, wire.read(wait))):
                return True
    return False


def judge_greeting(greeting: str, board: str) -> Finding:
    version = re.search(r"Firmware: (v[\w.-]+)", greeting)
    answers = f"answers, with firmware {version[1]}" if version else "answers"
    daisy = "On Daisy" in greeting
    if not daisy and "On Board" not in greeting:  # it lists no converters: the samples will tell
        return Finding(True, f"A Cyton {answers}.")
    text = f"A Cyton {'with' if daisy else 'without'} a Daisy module {answers}."
    if daisy == CYTONS[board]:
        return Finding(True, text)
    if daisy:
        return Finding(False, f"{text} Use --board cyton-daisy, or take the module off.")
    return Finding(False, f"{text} Use --board cyton, or reseat the module.")


def check_latency_timer(port: str, root: Path = Path("/")) -> Iterator[Finding]:
    """Opening the port has already asked for 1 ms. Only an FTDI chip has this timer."""
    path = f"sys/bus/usb-serial/devices/{os.path.basename(os.path.realpath(port))}/latency_timer"
    if (milliseconds := read(root / path)).isdecimal():
        text = f"The dongle's latency timer is {milliseconds} ms"
        if int(milliseconds) <= 1:
            yield Finding(True, f"{text}.")
        else:
            yield Finding(
                False,
                f"{text}, so it holds samples back. Run `echo 1 | sudo tee /{path}`, which lasts "
                "until it is replugged. The udev rules of `mubridge deploy` last for good.",
            )
