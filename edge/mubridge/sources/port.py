"""A board's address, and sole use of its serial port."""

import array
import errno
import fcntl
import grp
import os
import stat
import termios
from contextlib import ExitStack, suppress
from typing import NamedTuple

from mubridge.errors import MubridgeError

_FLAGS_INDEX, _LOW_LATENCY = 4, 0x2000  # in Linux's struct serial_struct


class Address(NamedTuple):
    """The fields are named as BrainFlow's input parameters are."""

    serial_port: str = ""
    mac_address: str = ""
    ip_address: str = ""
    ip_port: int = 0


def parse_address(port: str | None) -> Address:
    kind, _, address = (port or "").partition(":")
    if kind == "mac":
        return Address(mac_address=address)
    if kind == "ip":
        host, _, number = address.rpartition(":")
        if not number.isdecimal():
            raise MubridgeError(f"--port {port} has no port number. Give ip:ADDRESS:PORT.")
        return Address(ip_address=host, ip_port=int(number))
    return Address(port or "")


def claim(port: str, stack: ExitStack) -> None:
    """Two readers of one port steal each other's bytes, and nothing else prevents it."""
    try:
        descriptor = os.open(port, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EWOULDBLOCK, errno.EBUSY):
            from mubridge.sources.holders import holders

            raise MubridgeError(in_use(port, holders(port))) from error
        remedy = "Check the dongle and the name. `mubridge doctor` lists the ports."
        if error.errno == errno.EACCES:
            remedy = permission_remedy(port)
        raise MubridgeError(
            f"Cannot open the board's port {port}: {error.strerror}. {remedy}"
        ) from error
    if not os.isatty(descriptor):
        raise MubridgeError(
            f"{port} is not a serial port. Give the dongle's, such as /dev/ttyUSB0."
        )
    _ask_for_low_latency(descriptor)


def _ask_for_low_latency(descriptor: int) -> None:
    """This sets an FTDI chip's latency timer to 1 ms, and unlike sysfs needs no root."""
    with suppress(OSError, AttributeError):  # another kind of port, or not Linux
        settings = array.array("i", [0] * 32)
        fcntl.ioctl(descriptor, termios.TIOCGSERIAL, settings)
        settings[_FLAGS_INDEX] |= _LOW_LATENCY
        fcntl.ioctl(descriptor, termios.TIOCSSERIAL, settings)


def in_use(port: str, holders: list[str]) -> str:
    return (
        f"The board's port {port} is in use by {' and '.join(holders) or 'another program'}. "
        "Close it, and check that --port and --link name different ports."
    )


def permission_remedy(port: str) -> str:
    with suppress(OSError, KeyError):
        status = os.stat(port)
        if status.st_gid and status.st_mode & stat.S_IRGRP and status.st_mode & stat.S_IWGRP:
            group = grp.getgrgid(status.st_gid).gr_name
            return f"Join its group with `sudo usermod -aG {group} $USER`, then log in again."
    return (
        f"Only its owner may use it. `sudo chown $USER {port}` helps until it is replugged, and "
        "the udev rules of `mubridge deploy` help for good."
    )
