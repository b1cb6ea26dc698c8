"""Hours of a ride or of a hand's use on a made-up clock, with faults at random.

The packet parser, `Board`, the loop, the recorder, the link and the firmware are the real ones. A
referee that knows only the injected faults and the firmware's pins judges every pass.
"""

import gc
import math
import random
import sys
from collections import Counter, deque
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

from mubridge.bundle import REST, Bundle
from mubridge.driving.ride import Ride
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.chair import VirtualChair
from mubridge.emulator.controller import SteppedController
from mubridge.emulator.cyton import PACKET_HZ, PACKETS_PER_HOP, encode_packets
from mubridge.emulator.faults import INJECTIONS, UNPLUG
from mubridge.emulator.pins import hand_settings
from mubridge.emulator.user import SimulatedUser
from mubridge.errors import MubridgeError
from mubridge.link import Link
from mubridge.loop import Loop
from mubridge.recorder import Recorder
from mubridge.recorder.bids import Place
from mubridge.sources.board import Board
from mubridge.sources.cyton_packets import CytonParser
from mubridge.sources.direct_driver import DirectDriver
from mubridge_host.station.simulated_rider import imagery, wanted_class
from station_lockstep import PromptRelay

STOP_SECONDS = 0.3  #: the firmware's default `stop_within_ms`
WINDOW_SECONDS = 2.0
CLENCH, HELD_UP, LINK_LOST, LINK_DEAF = "clench", "held-up", "link-lost", "link-deaf"
FAULTS = [*INJECTIONS, CLENCH, HELD_UP, LINK_LOST, LINK_DEAF]
_SECONDS = {CLENCH: 1.0, HELD_UP: 0.6, LINK_LOST: 3.0, LINK_DEAF: 0.5, UNPLUG: 5.0}
_OF_LINK = (LINK_LOST, LINK_DEAF)
_OF_A_SAMPLE_OR_TWO = ("lost-packet", "lost-byte", "bad-footer")  # which spoil no window
_STARVING = (HELD_UP, "silence", "lost-256", UNPLUG, *_OF_LINK)  # these stop a hand's stroke too
_UNPLUG_EVERY = 25  # faults


class Fault(NamedTuple):
    name: str
    start_s: float
    end_s: float

    def forbids(self, now_s: float, is_start: bool, is_chair: bool) -> bool:
        if self.name in _OF_A_SAMPLE_OR_TWO:
            return is_chair and STOP_SECONDS < now_s - self.start_s < STOP_SECONDS + 0.1
        spoils = self.name not in _OF_LINK and (is_chair or is_start)
        applies = is_chair or is_start or self.name in _STARVING
        return (
            applies and self.start_s + STOP_SECONDS < now_s < self.end_s + WINDOW_SECONDS * spoils
        )


class _Dongle(DirectDriver):
    """The direct driver, with the rig in place of its serial port."""

    def __init__(self, rig: "Soak") -> None:
        super().__init__("", daisy=False)
        self._rig = rig

    def open(self) -> None:
        self._parser, self._parsed, self._unparsed = CytonParser(False), [], b""
        self._rig.arrived.clear()

    def close(self) -> None:
        self._rig.arrived.clear()

    def _write(self, text: str) -> None:
        assert text == "b"

    def _receive(self, count: int, deadline: float) -> bool:
        rig = self._rig
        while True:
            if not rig.is_under(HELD_UP):
                self._unparsed += bytes(rig.arrived)
                rig.arrived.clear()
            if len(self._unparsed) >= count or rig.now_s >= deadline:
                return len(self._unparsed) >= count
            rig.sleep(0.01)


class Soak:
    """Is also the wire to the controller."""

    def __init__(self, bundle: Bundle, chair: bool, folder: Path, seed: int = 0) -> None:
        self._bundle, self._folder, self._chance = bundle, folder, random.Random(seed)
        self._user, self._port = SimulatedUser(seed=seed), folder / "dongle"
        self._chair = VirtualChair() if chair else None
        self._controller = (
            self._chair.controller if self._chair else SteppedController(hand_settings("right"))
        )
        self._ride: Ride | None = None
        self._packets, self._waiting, self._past = 0, deque[bytes](), deque[bytes](maxlen=256)
        self._fault, self._fault_at, self._first_packet = Fault("", -10, -10), 30.0, 0
        self._before_fault: list[bytes] = []
        self._was_moving, self._shown, self._shown_s = False, None, 0.0
        self.arrived = bytearray()
        self.counts: Counter[str] = Counter()
        self.violations: list[tuple[float, str]] = []
        self.slowest_stop_s = 0.0
        #: (resident megabytes, Python's blocks) at each twentieth of the way.
        self.memory: list[tuple[float, int]] = []

    @property
    def now_s(self) -> float:
        return self._controller.now_s

    def is_under(self, *names: str) -> bool:
        return self._fault.name in names and self.now_s < self._fault.end_s

    def play(self, seconds: float) -> "Soak":
        self._end_s = seconds
        self._port.touch()
        with ExitStack() as stack:
            for target, stand_in in {
                "time.monotonic": lambda: self.now_s,
                "time.sleep": self.sleep,
                "mubridge.recorder.Relay": PromptRelay,
                "mubridge.sources.board.claim": lambda *_: None,
                "mubridge.sources.board.make_driver": lambda *_: _Dongle(self),
            }.items():
                stack.enter_context(patch(target, stand_in))
            while self.now_s < seconds:  # as the service does
                if self._port.exists():
                    with suppress(_Over):
                        self._run()
                self.sleep(1)
        return self

    def _run(self) -> None:
        self.counts["runs"] += 1
        wire: Any = self
        link = Link("soak", lambda: wire, lambda _: self._controller.key)
        link.connect()
        place = Place.claim_next(self._folder / "recordings", "soak", "run")
        with Board("cyton", str(self._port), MOTOR_MONTAGE) as board:
            loop = Loop(self._bundle, board.info)
            if self._chair:
                loop.steering = self._ride = Ride(self._bundle, virtual=True)
            try:
                with Recorder(place, board.info, self._bundle) as recorder:
                    loop.run(board, link, self._observe, recorder=recorder)
            except MubridgeError:
                if not self.is_under(UNPLUG):
                    raise
            finally:
                link.close()

    def _observe(self, *_: object) -> None:
        if self.now_s >= self._end_s * len(self.memory) / 20:
            gc.collect()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            self.memory.append((pages * 4096 / 1e6, sys.getallocatedblocks()))
        if self.now_s >= self._end_s:
            raise _Over
        cycle, phase_s = divmod(self.now_s, 9)
        name = ("right", "left")[int(cycle) % 2] if phase_s < 4 else None
        if self._ride:
            if (shown := self._ride.announcement) != self._shown:
                self._shown, self._shown_s = shown, self.now_s
            tries = shown.cued or 0.8 < (self.now_s - self._shown_s) % 10 < 5
            name = wanted_class({"prompt": shown._asdict()}) if tries else None
        self._user.intent = imagery(name) if name else REST

    def read(self, wait_seconds: float) -> bytes:
        self.sleep(min(wait_seconds, 0.01))
        data = self._controller.read(0)
        if self.is_under(LINK_LOST):
            raise OSError("unplugged")
        return data

    def write(self, frame: bytes) -> None:
        if not self.is_under(*_OF_LINK):
            self._controller.write(frame)

    def close(self) -> None:
        """The controller lives on."""

    def sleep(self, seconds: float) -> None:
        end_s = self.now_s + seconds
        while end_s - self.now_s > 1e-6:
            self._controller.advance(min(0.01, end_s - self.now_s))
            self._judge()
            if self.now_s >= self._fault_at:
                self._inject()
            if not self.is_under(UNPLUG) and self._fault.name == UNPLUG:
                self._port.touch()
            while self._packets < self.now_s * PACKET_HZ:
                self._send_packet()

    def _send_packet(self) -> None:
        if not self._waiting:
            samples = self._user.read(PACKETS_PER_HOP)
            self._waiting.extend(encode_packets(samples, self._packets, daisy=False))
        packet = sent = self._waiting.popleft()
        injection, index = INJECTIONS.get(self._fault.name), self._packets - self._first_packet
        if injection and index < injection.packets:
            sent = injection.damage(packet, index, self._before_fault)
        self._past.append(packet)
        self._packets += 1
        if not self.is_under(UNPLUG):
            self.arrived += sent

    def _inject(self) -> None:
        self.counts["faults"] += 1
        name = self._chance.choice(FAULTS) if self.counts["faults"] % _UNPLUG_EVERY else UNPLUG
        seconds = _SECONDS.get(name) or INJECTIONS[name].packets / PACKET_HZ
        self._fault = Fault(name, self.now_s, self.now_s + seconds)
        self._first_packet, self._before_fault = self._packets, list(self._past)
        self._fault_at = self._fault.end_s + self._chance.uniform(20, 120)
        self.counts[name] += 1
        self.counts["faults in motion"] += self._was_moving
        if name == CLENCH:
            self._user.clench(seconds)
        elif name == UNPLUG:
            self._port.unlink()

    def _judge(self) -> None:
        now_s, fault, is_chair = self.now_s, self._fault, bool(self._chair)
        motion = self._controller.supervisor.actuator.motion
        moving = any(self._chair.deflection()) if self._chair else bool(motion(1))
        is_start = moving and not self._was_moving
        if moving and fault.forbids(now_s, is_start, is_chair):
            self.violations.append((now_s, fault.name))
        if is_start:
            self.counts["motions"] += 1
            # Most faults would otherwise fall while nothing moves.
            if now_s > fault.end_s + 20 and self._chance.random() < 0.3:
                self._fault_at = now_s + self._chance.uniform(0, 0.8)
        stops = is_chair or fault.name in _STARVING
        if self._was_moving and not moving and stops and now_s - fault.start_s < 1:
            self.slowest_stop_s = max(self.slowest_stop_s, now_s - fault.start_s)
        self._was_moving = moving

    @property
    def growth(self) -> tuple[float, int]:
        """In megabytes and in blocks: the second half's peak, less the first half's."""
        half = math.ceil(len(self.memory) / 2)
        early, late = (tuple(map(max, *part)) for part in (self.memory[:half], self.memory[half:]))
        return late[0] - early[0], late[1] - early[1]


class _Over(Exception):
    """The time is up."""
