"""Which USB serial ports there are. None is opened, since that alone resets some controllers."""

import os
from pathlib import Path
from typing import NamedTuple

from serial.tools import list_ports

BY_ID = Path("/dev/serial/by-id")

# By vendor and product. Most are common chips, so a kind is a good guess and no more.
KNOWN_DEVICES: dict[tuple[int, int | None], tuple[str, str]] = {
    (0x0403, 0x6015): ("cyton", "OpenBCI Cyton dongle"),  # FTDI's FT231X
    (0x2458, 0x0001): ("ganglion", "OpenBCI Ganglion dongle"),  # Bluegiga's BLED112
    (0x2E8A, 0x0005): ("controller", "Raspberry Pi Pico with MicroPython"),
    (0x303A, 0x1001): ("controller", "ESP32"),  # the chip's own serial and JTAG port
    (0x303A, 0x4001): ("controller", "ESP32"),  # MicroPython's port on an S2 or S3
    (0x10C4, 0xEA60): ("controller", "ESP32 or another board with a CP210x"),
    (0x1A86, 0x7523): ("controller", "ESP32 or another board with a CH340"),
    (0x1A86, 0x55D3): ("controller", "ESP32 or another board with a CH343"),
    (0x1A86, 0x55D4): ("controller", "ESP32 or another board with a CH9102"),
}


class Port(NamedTuple):
    path: str  #: under /dev/serial/by-id if it can be, since that name survives replugging
    kind: str  #: cyton, ganglion, controller or other
    description: str


def find_ports() -> list[Port]:
    stable = {os.path.realpath(link): str(link) for link in BY_ID.glob("*")}
    ports = []
    for port in list_ports.comports():
        if port.vid is not None:
            unknown = "other", port.product or f"USB device {port.vid:04x}:{port.pid or 0:04x}"
            path = stable.get(os.path.realpath(port.device), port.device)
            ports.append(Port(path, *KNOWN_DEVICES.get((port.vid, port.pid), unknown)))
    return sorted(ports)
