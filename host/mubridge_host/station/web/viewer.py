"""One open page, and how its clock relates to the station's."""

import asyncio
import json
import math
import time
from collections import deque

from mubridge_host.station.messages import Beat

_EXCHANGES = 60  # a few seconds of them: a tablet's clock drifts, and stops while it sleeps
_BEAT_FIELDS = ("stamp", "prompt", "shown", "echo", "received", "sent")


class Viewer:
    def __init__(self) -> None:
        self.changed = asyncio.Event()
        self.heard_at = time.monotonic()
        self.run: object = None
        self.beat: Beat | None = None
        self._exchanges: deque[tuple[float, float]] = deque(maxlen=_EXCHANGES)

    def hear(self, text: str) -> None:
        """A page's account of a view that it has drawn. Raises ValueError for anything else."""
        now = time.monotonic()
        try:
            message = json.loads(text)
            numbers = [float(message[name]) for name in _BEAT_FIELDS]
        except (TypeError, LookupError, OverflowError) as error:
            raise ValueError("not a beat") from error
        stamp, prompt, shown, echo, received, sent = numbers
        if not all(map(math.isfinite, numbers)) or max(stamp, echo) > now:
            raise ValueError("not a beat")
        # As in NTP: the quickest exchange bounds the offset best, to half its round trip.
        round_trip = max(0.0, (now - echo) - (sent - received))
        self._exchanges.append((round_trip, now - round_trip / 2 - sent))
        round_trip, offset = min(self._exchanges)
        self.heard_at, self.run = now, message.get("run")
        self.beat = Beat(stamp, int(prompt), shown + offset, round_trip / 2)
