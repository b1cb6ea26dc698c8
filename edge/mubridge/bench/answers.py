"""When each frame was acknowledged, from the statuses that reached the host."""

import time
from bisect import bisect_left

from mubridge.status import Status, read_status
from mubridge_firmware import protocol

#: A frame that is not acknowledged within this long is lost. Frame numbers come round in 5 s.
PATIENCE_SECONDS = 2.0


class Answers:
    """Is given the controller's bytes as they come. It only watches, so it checks no tag."""

    def __init__(self) -> None:
        self._bytes = b""
        self._times: list[float] = []
        self._statuses: list[Status] = []

    def hear(self, data: bytes) -> None:
        now, waiting = time.monotonic(), self._bytes + data
        while 0 <= (start := waiting.find(protocol.SYNC)) <= len(waiting) - protocol.FRAME_SIZE:
            kind = waiting[start + 1]
            if kind == protocol.STATUS:
                content = waiting[start + protocol.CONTENT_AT : start + protocol.TAG_AT]
                self._statuses.append(read_status(content)[1])
                self._times.append(now)
            is_frame = protocol.WELCOME <= kind <= protocol.HEALTH
            waiting = waiting[start + (protocol.FRAME_SIZE if is_frame else 1) :]
        self._bytes = waiting[-protocol.FRAME_SIZE :]

    def time_of(self, frame: int, since: float) -> float | None:
        """When the first status came that acknowledges that frame, or a later one."""
        for index in range(bisect_left(self._times, since), len(self._times)):
            if self._times[index] > since + PATIENCE_SECONDS:
                break
            if self._statuses[index].acknowledges(frame):
                return self._times[index]
        return None
