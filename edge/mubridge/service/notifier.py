"""Tells systemd that the service is up, alive, and what it is doing. See sd_notify(3)."""

import os
import socket
from contextlib import suppress


class Notifier:
    """Never waits, since the loop calls it. Without systemd it does nothing."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no child can speak for the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def alive(self, status: str) -> None:
        """Says that it is ready each time too, since a message may be dropped."""
        self.status(status, "READY=1\nWATCHDOG=1\n")

    def status(self, text: str, before: str = "") -> None:
        if self._address:
            message = f"{before}STATUS={' '.join(text.split())}".encode(errors="replace")
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
                line.sendto(message, socket.MSG_DONTWAIT, self._address)
