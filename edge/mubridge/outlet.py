"""Decisions and markers as Lab Streaming Layer streams, for recorders and other programs."""

import math
import socket
import time
import zlib
from collections.abc import Sequence

from mubridge.errors import MubridgeError
from mubridge.pipeline import Decision
from mubridge.sources.lsl import pylsl  # that module explains a missing liblsl

# liblsl drops what it has not yet sent when the process ends.
_LINGER_SECONDS = 0.1


class _Stream(pylsl.StreamOutlet):
    def __del__(self) -> None:
        """liblsl crashes if it closes a stream whose reader has fallen behind."""

    def close(self) -> None:
        super().__del__()


#: By identity, the streams that still had readers. The next outlet like them takes them over.
_idle: dict[str, _Stream] = {}


class Outlet:
    """A context manager for the streams "`name` decisions" and "`name` markers".

    Times are on `time.monotonic()`'s clock. Nothing waits for a reader: liblsl's threads do the
    sending, from a queue for each reader that drops its oldest sample when full.
    """

    def __init__(self, name: str, classes: Sequence[str]) -> None:
        if not name.strip() or not name.isprintable():
            raise MubridgeError(f"An LSL outlet cannot be called {name!r}. Give it a plain name.")
        self._name, self._classes = name, list(classes)
        self._no_window = [math.nan] * len(classes)
        self._streams: dict[str, _Stream] = {}
        self._identities: dict[str, str] = {}

    def __enter__(self) -> "Outlet":
        # A pause between the two readings can only lower their difference.
        self._to_lsl = max(pylsl.local_clock() - time.monotonic() for _ in range(5))
        if self._classes:
            self._open("decisions", pylsl.cf_float32, [*self._classes, "command"])
        self._open("markers", pylsl.cf_string, ["marker"])
        return self

    def _open(self, kind: str, channel_format: int, labels: list[str]) -> None:
        name = f"{self._name} {kind}"
        # By this, a recorder picks the stream up again after a restart with the same channels.
        checksum = zlib.crc32(ascii((socket.gethostname(), name, labels)).encode())
        identity = self._identities[kind] = f"mubridge-{checksum:08x}"
        # Hops stop in a silence, and readers would smooth the times of a stream with a rate.
        info = pylsl.StreamInfo(
            name,
            kind.title(),
            len(labels),
            pylsl.IRREGULAR_RATE,
            channel_format,
            identity,
        )
        info.set_channel_labels(labels)
        try:
            self._streams[kind] = _idle.pop(identity, None) or _Stream(info)
        except RuntimeError as error:
            self.__exit__()
            raise MubridgeError(
                f"liblsl cannot open the outlet {name!r}. Check that the network is up, and the "
                "ports in lsl_api.cfg."
            ) from error

    def __exit__(self, *_: object) -> None:
        if any(stream.have_consumers() for stream in self._streams.values()):
            time.sleep(_LINGER_SECONDS)
        while self._streams:
            kind, stream = self._streams.popitem()
            if stream.have_consumers():
                _idle[self._identities[kind]] = stream
            else:
                stream.close()

    def decision(self, decision: Decision, at: float) -> None:
        """A command also gives the marker `command <class>`."""
        # Class 0 is the one that never fires.
        fired = 0 if decision.command is None else self._classes.index(decision.command)
        sample = [*(decision.probabilities or self._no_window), fired]
        self._streams["decisions"].push_sample(sample, at + self._to_lsl)
        if decision.command:
            self.marker(f"command {decision.command}", at)

    def marker(self, label: str, at: float) -> None:
        self._streams["markers"].push_sample([label], at + self._to_lsl)
