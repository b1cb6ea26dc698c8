"""Hands the loop's results to a slow consumer, so that the loop never waits for it."""

import socket
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, TypeVar

from mubridge.timing import hops

_Item = TypeVar("_Item")
CAPACITY = hops(600)
EVERY_SECONDS = 0.12


class Relay(Generic[_Item]):
    """A context manager. A thread gives `consume` what has been put since its last call."""

    def __init__(
        self,
        consume: Callable[[list[_Item]], None],
        capacity: int = CAPACITY,
        every_seconds: float = EVERY_SECONDS,
    ) -> None:
        self._consume, self._capacity, self._every_seconds = consume, capacity, every_seconds
        self._items: deque[_Item] = deque()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._deliver, daemon=True)
        self.dropped = 0

    def put(self, item: _Item) -> None:
        """Raises what the consumer raised: a full disk must not go unnoticed."""
        if self._failure:
            raise self._failure
        if len(self._items) < self._capacity:
            self._items.append(item)
        else:
            self.dropped += 1

    def __enter__(self) -> "Relay[_Item]":
        # Not an Event: on Python 3.10 its wait follows the wall clock, which may jump back.
        self._closer, self._closing = socket.socketpair()
        self._closing.settimeout(self._every_seconds)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, patience_seconds: float | None = None) -> bool:
        """Deliver what is left. False if the consumer is still at it."""
        with self._closer, suppress(OSError):  # a forked child may hold a copy of it
            self._closer.shutdown(socket.SHUT_WR)
        self._thread.join(patience_seconds)
        if self._failure:
            raise self._failure
        return not self._thread.is_alive()

    def _deliver(self) -> None:
        closing = False
        try:
            while not closing:
                with suppress(TimeoutError):
                    closing = not self._closing.recv(1)
                if batch := [self._items.popleft() for _ in range(len(self._items))]:
                    self._consume(batch)
        except Exception as error:
            self._failure = error
        finally:
            self._closing.close()
