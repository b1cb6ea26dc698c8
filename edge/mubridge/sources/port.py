"""A board's address, and sole use of its serial port."""

import fcntl
import os
from contextlib import ExitStack

from brainflow.board_shim import BrainFlowInputParams

from mubridge.errors import MubridgeError


def input_parameters(port: str | None) -> BrainFlowInputParams:
    parameters = BrainFlowInputParams()
    kind, _, address = (port or "").partition(":")
    if kind == "mac":
        parameters.mac_address = address
    elif kind == "ip":
        parameters.ip_address, _, number = address.rpartition(":")
        if not number.isdecimal():
            raise MubridgeError(f"--port {port} has no port number. Give ip:ADDRESS:PORT.")
        parameters.ip_port = int(number)
    else:
        parameters.serial_port = port or ""
    return parameters


def lock(port: str, stack: ExitStack) -> None:
    """Two readers of one port steal each other's bytes, and nothing else prevents it."""
    try:
        descriptor = os.open(port, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        raise MubridgeError(
            f"The board's port {port} is in use. Close the program that has it, and check that "
            "--port and --link name different ports."
        ) from error
    except OSError as error:
        raise MubridgeError(
            f"Cannot open the board's port {port}: {error.strerror}. Check the dongle and the "
            "name, and that you are in the port's group (usually dialout)."
        ) from error
    if not os.isatty(descriptor):
        raise MubridgeError(
            f"{port} is not a serial port. Give the dongle's, such as /dev/ttyUSB0."
        )
