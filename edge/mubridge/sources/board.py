"""A live board, and whether its samples are fresh. A driver does the reading."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

import numpy as np

from mubridge import electrodes
from mubridge.errors import MubridgeError
from mubridge.sources import GIVE_UP_SECONDS, STALE_SECONDS, Chunk, Freshness, StreamInfo
from mubridge.sources.catalogue import find_board
from mubridge.sources.drivers import make_driver
from mubridge.sources.port import claim, parse_address
from mubridge.timing import HOP_SECONDS, hop_sizes


class Board:
    """A context manager. `montage` names the electrode on each input, in order.

    `port` is a serial port; for other boards it is `mac:ADDRESS` or `ip:ADDRESS:PORT`.
    """

    def __init__(self, name: str, port: str | None, montage: Sequence[str]) -> None:
        name, self._traits = find_board(name)
        address = parse_address(port)
        self._name, self._serial_port = name, address.serial_port
        if self._traits.needs_serial_port and not self._serial_port:
            raise MubridgeError(
                f"The {name} board needs --port, such as --port /dev/ttyUSB0. "
                "`mubridge doctor` alone lists the ports."
            )
        self._driver = make_driver(name, address)
        self.info = StreamInfo(
            electrodes.apply_montage(montage, self._driver.inputs, f"the {name} board"),
            self._driver.rate_hz,
            f"The {name} board's montage",
            self._traits.rail_uv,
            self._traits.counter,
        )

    @property
    def driver(self) -> str:
        """`brainflow` or `direct`."""
        return self._driver.name

    def __enter__(self) -> "Board":
        with ExitStack() as stack:
            if self._serial_port:
                claim(self._serial_port, stack)
            self._driver.open()
            stack.callback(self._driver.close)
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def send(self, text: str) -> None:
        """Pass a command to the board. Before `chunks` has begun, this waits 1 s for a reply."""
        self._driver.send(text)

    def chunks(self) -> Iterator[Chunk]:
        """Samples as each hop completes. In a silence, an empty stale chunk now and then."""
        second: list[np.ndarray] = []
        self._driver.start()
        for chunk in self._timed_chunks():
            yield chunk
            # After the yield, so that the hop's command is already on its way.
            if self._traits.check_wiring and len(chunk.samples):
                second.append(chunk.samples)
                if sum(map(len, second)) >= self.info.rate_hz:
                    self._traits.check_wiring(np.concatenate(second))
                    second.clear()

    def _timed_chunks(self) -> Iterator[Chunk]:
        sizes, hop = hop_sizes(self.info.rate_hz), 0
        missing = sizes[0]
        silence = Chunk(np.empty((0, self._driver.inputs)), np.empty(0), True)
        # BrainFlow's timestamps follow the wall clock, which can jump; these do not.
        now = time.monotonic()
        freshness = Freshness(self.info.rate_hz, now)
        while True:
            arrival = self._driver.read(missing, now + STALE_SECONDS)
            now = time.monotonic()
            stale = freshness.is_stale(len(arrival[0]) if arrival else 0, now, arrival is None)
            if arrival is None:
                yield silence
                self._check_alive(now - freshness.read_at)
                continue
            samples, counters = arrival
            missing -= len(samples)
            while missing <= 0:
                hop += 1
                missing += sizes[hop % len(sizes)]
            yield Chunk(samples, counters, stale)
            due = now + HOP_SECONDS * missing / sizes[hop % len(sizes)]
            time.sleep(max(0.0, due - self._driver.early_seconds - time.monotonic()))

    def _check_alive(self, silent_seconds: float) -> None:
        port = self._serial_port
        if port and not os.path.exists(port):
            raise MubridgeError(
                f"The board's port {port} has disappeared. Plug the dongle in, then run again."
            )
        if silent_seconds > GIVE_UP_SECONDS:
            raise MubridgeError(
                f"The {self._name} board has sent no samples for {GIVE_UP_SECONDS} s. "
                "Check its battery, its electrodes and its distance, then run again."
            )
