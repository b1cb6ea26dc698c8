"""The screen in control, as an activity sees it."""

import math
import time
from typing import Any

from mubridge_host.station.messages import Beat, Mailbox, Order

LEASE_SECONDS = 1.0
_VIEW_EVERY_SECONDS = 0.07  # so every other hop


class Screen:
    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._viewed_at = -math.inf
        self.beat = Beat(-math.inf, -1, 0.0, 0.0)

    def listen(self) -> list[Order]:
        orders = []
        while message := self._mailbox.take():
            if isinstance(message, Beat):
                self.beat = message
            else:
                orders.append(message)
        return orders

    @property
    def station_has_gone(self) -> bool:
        return self._mailbox.closed

    @property
    def silent_s(self) -> float:
        """The age of the newest view that it has drawn. A delay anywhere on the way counts."""
        return time.monotonic() - self.beat.stamp

    @property
    def wants_view(self) -> bool:
        return time.monotonic() - self._viewed_at >= _VIEW_EVERY_SECONDS

    def show(self, view: dict[str, Any]) -> None:
        self._viewed_at = time.monotonic()
        self._mailbox.post({**view, "stamp": self._viewed_at})
