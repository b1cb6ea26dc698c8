"""The controller's loop: frames in, supervisor, status out."""

import os
import struct

from mubridge_firmware import protocol
from mubridge_firmware.supervisor import Supervisor

TYPE_CHECKING = False  # MicroPython has no typing module
if TYPE_CHECKING:
    from mubridge_firmware.ports import Clock, Transport
    from mubridge_firmware.servo_hand import ServoHand

PASS_MS = 10
STATUS_EVERY_MS = 50  # unprompted; each command is also answered at once
# Well short of the stamp's 65 s cycle, so a frame held back that long cannot look fresh.
SESSION_TIMEOUT_MS = 10_000


class Controller:
    def __init__(self, hand: "ServoHand", transport: "Transport", clock: "Clock") -> None:
        self.supervisor = Supervisor(hand, clock)
        self.channel = protocol.Channel(is_controller=True)
        self._transport = transport
        self._clock = clock
        self._heard_at = self._reported_at = clock.ticks_ms()

    def run(self) -> None:
        """Serve for ever. PWM outlives a crash, so every way out switches it off."""
        try:
            while True:
                self.run_pass()
        finally:
            self.supervisor.hand.switch_off()

    def run_pass(self) -> None:
        self.channel.feed(self._transport.read(PASS_MS))
        now = self._clock.ticks_ms()
        if self._clock.ticks_diff(now, self._heard_at) > SESSION_TIMEOUT_MS:
            self.channel.begin(b"")
        answer = self._clock.ticks_diff(now, self._reported_at) >= STATUS_EVERY_MS
        while frame := self.channel.next_frame():
            kind, stamp, payload = frame
            self._heard_at = now
            answer = True
            if kind == protocol.HELLO:
                self._welcome(payload, now)
            elif kind == protocol.COMMAND:
                device, action, _ = struct.unpack(protocol.COMMAND_FIELDS, payload)
                self.supervisor.command(device, action, stamp)
        self.supervisor.step()
        if answer and self.channel.nonce:
            self._report(now)

    def _welcome(self, hello: bytes, now: int) -> None:
        self.supervisor.stop()
        version, runtime_nonce = struct.unpack(protocol.HELLO_FIELDS, hello)
        nonce = os.urandom(4)
        self.channel.begin(runtime_nonce + nonce if version == protocol.VERSION else b"")
        device = self.supervisor.hand.device
        welcome = struct.pack(protocol.WELCOME_FIELDS, protocol.VERSION, device, nonce)
        self._transport.write(self.channel.encode(protocol.WELCOME, now, welcome))

    def _report(self, now: int) -> None:
        supervisor = self.supervisor
        status = struct.pack(
            protocol.STATUS_FIELDS,
            supervisor.state,
            supervisor.notice,
            supervisor.hand.percent_closed(),
            0,
            self.channel.received & 0xFFFF,
        )
        self._transport.write(self.channel.encode(protocol.STATUS, now, status))
        self._reported_at = now
