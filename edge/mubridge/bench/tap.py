"""Times a link's answers as they come. The loop itself reads them only at its next hop."""

import threading
from queue import Empty, SimpleQueue

from mubridge.bench.answers import Answers
from mubridge.link import Link
from mubridge.wires import Wire

_WAIT_SECONDS = 0.05


class _TappedWire:
    def __init__(self, wire: Wire, answers: Answers) -> None:
        self._wire, self._answers = wire, answers
        self._received: SimpleQueue[bytes] = SimpleQueue()
        self._failure: OSError | None = None
        self._closing = False
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def _listen(self) -> None:
        try:
            while not self._closing:
                if data := self._wire.read(_WAIT_SECONDS):
                    self._answers.hear(data)
                    self._received.put(data)
        except OSError as error:
            self._failure = error

    def read(self, wait_seconds: float) -> bytes:
        if self._failure:
            raise self._failure
        data = b""
        try:
            data = self._received.get(timeout=max(wait_seconds, 0))
            while True:
                data += self._received.get_nowait()
        except Empty:
            return data

    def write(self, frame: bytes) -> None:
        self._wire.write(frame)

    def close(self) -> None:
        self._closing = True
        self._thread.join()
        self._wire.close()


def tap(link: Link) -> Answers:
    answers = Answers()
    link.wrap_wires(lambda wire: _TappedWire(wire, answers))
    return answers
