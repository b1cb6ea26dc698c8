"""The wire protocol, shared by the controller and the runtime. docs/protocol.md specifies it."""

import hashlib
import struct

VERSION = 1

FRAME_SIZE = 20  # one BLE write at the smallest MTU
SYNC = 0xA5
_BODY = "<BBHH6s"  # sync, kind, the counter's low half, stamp, payload
_BODY_SIZE = 12
_TAG_SIZE = FRAME_SIZE - _BODY_SIZE
STAMP_MASK = 0xFFFF

# Kinds. The top bit is the direction, so that a frame cannot be reflected to its sender.
HELLO = 0x01
COMMAND = 0x02
FROM_CONTROLLER = 0x80
WELCOME = 0x81
STATUS = 0x82

# Payloads.
HELLO_FIELDS = "<B5s"  # version, the runtime's nonce
WELCOME_FIELDS = "<BB4s"  # version, device, the controller's nonce
COMMAND_FIELDS = "<BBI"  # device, action, reserved
STATUS_FIELDS = "<BBBBH"  # state, notice, position in percent, reserved, last command's counter

DEVICE_HAND = 1

# Actions.
STOP = 0
CONTINUE = 1
OPEN = 2
CLOSE = 3

# States.
HOLDING = 0
OPENING = 1
CLOSING = 2

# Notices: why the controller last overruled the runtime.
NO_NOTICE = 0
EXPIRED = 1
LATE = 2
REFUSED = 3

#: A command counts until this long after the controller issued the stamp that it echoes.
LEASE_MS = 240


def command_payload(device: int, action: int) -> bytes:
    return struct.pack(COMMAND_FIELDS, device, action, 0)


class Channel:
    """One end of a session: it numbers and tags what it sends, and checks what it receives.

    HELLO and WELCOME belong to no session; all other frames are bound to its nonce.
    """

    def __init__(self, is_controller: bool) -> None:
        self._incoming = 0 if is_controller else FROM_CONTROLLER
        self._buffer = b""
        self.begin(b"")

    def begin(self, nonce: bytes) -> None:
        """Start a session, or with an empty nonce end it."""
        self.nonce = nonce
        self.sent = 0
        self.received = 0

    def _tag(self, body: bytes, counter: int) -> bytes:
        nonce = self.nonce if counter else b""
        return hashlib.sha256(nonce + struct.pack("<I", counter) + body).digest()[:_TAG_SIZE]

    def encode(self, kind: int, stamp: int, payload: bytes) -> bytes:
        counter = 0
        if kind not in (HELLO, WELCOME):
            counter = self.sent = self.sent + 1
        body = struct.pack(_BODY, SYNC, kind, counter & 0xFFFF, stamp & STAMP_MASK, payload)
        return body + self._tag(body, counter)

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def next_frame(self) -> "tuple[int, int, bytes] | None":
        """The next valid frame as (kind, stamp, payload). Anything else is skipped bytewise."""
        buffer, start, frame = self._buffer, 0, None
        while frame is None and len(buffer) - start >= FRAME_SIZE:
            if buffer[start] == SYNC and buffer[start + 1] & FROM_CONTROLLER == self._incoming:
                frame = self._accept(buffer[start : start + FRAME_SIZE])
            start += FRAME_SIZE if frame else 1
        self._buffer = buffer[start:]
        return frame

    def _accept(self, frame: bytes) -> "tuple[int, int, bytes] | None":
        body = frame[:_BODY_SIZE]
        _, kind, low_half, stamp, payload = struct.unpack(_BODY, body)
        counter = 0
        if kind not in (HELLO, WELCOME):
            if not self.nonce:
                return None
            # The first later counter with this low half. An old frame's tag cannot match it.
            counter = self.received + 1 + ((low_half - self.received - 1) & 0xFFFF)
        if self._tag(body, counter) != frame[_BODY_SIZE:]:
            return None
        if counter:
            self.received = counter
        return kind, stamp, payload
