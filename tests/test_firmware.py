import re
import struct
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from install_programs import MICROPYTHON
from kit import ROOT
from micropython_hand import ENVIRONMENT
from mubridge_firmware import protocol
from mubridge_firmware.controller import SESSION_TIMEOUT_MS, Controller
from mubridge_firmware.protocol import CLOSE, CONTINUE, OPEN, STOP
from mubridge_firmware.servo_hand import ServoHand

TICKS_PERIOD = 2**30  # as on the RP2040


class Bench:
    """The clock, pin and transport of a controller, and the runtime's end of its session."""

    def __init__(self, start_ms=0):
        self.now, self.incoming, self.pulses = start_ms, b"", []
        self.runtime = protocol.Channel(is_controller=False)
        self.controller = Controller(ServoHand(self), self, self)
        self.stamp = self.status = None

    def ticks_ms(self):
        return self.now % TICKS_PERIOD

    def ticks_diff(self, later, earlier):
        return (later - earlier + TICKS_PERIOD // 2) % TICKS_PERIOD - TICKS_PERIOD // 2

    def duty_ns(self, value):
        self.pulses.append((self.now, value // 1000))

    def read(self, wait_ms):
        data, self.incoming = self.incoming, b""
        return data

    def write(self, frame):
        self.runtime.feed(frame)
        kind, self.stamp, payload = self.runtime.next_frame()
        if kind == protocol.WELCOME:
            self.runtime.begin(b"nonce" + payload[2:])
        else:
            self.status = struct.unpack(protocol.STATUS_FIELDS, payload)

    def connect(self, version=protocol.VERSION):
        hello = struct.pack(protocol.HELLO_FIELDS, version, b"nonce")
        self.deliver(self.runtime.encode(protocol.HELLO, 0, hello))
        return self

    def frame(self, action, device=protocol.DEVICE_HAND):
        payload = protocol.command_payload(device, action)
        return self.runtime.encode(protocol.COMMAND, self.stamp, payload)

    def deliver(self, data):
        self.incoming += data
        self.controller.run_pass()

    def wait(self, milliseconds):
        for _ in range(milliseconds // 10):
            self.now += 10
            self.controller.run_pass()

    def hops(self, first, count):
        for action in [first] + [CONTINUE] * (count - 1):
            self.deliver(self.frame(action))
            self.wait(40)

    @property
    def pulse(self):
        return self.pulses[-1][1]


def test_no_pulses_until_a_stroke_is_commanded():
    bench = Bench().connect()
    bench.hops(CONTINUE, 50)
    assert bench.pulses == [(0, 0)]


def test_strokes_run_end_to_end_at_the_set_speed():
    bench = Bench().connect()
    bench.hops(CLOSE, 50)
    assert bench.pulses[-1] == (1500, 2000)
    assert bench.status[:3] == (protocol.HOLDING, protocol.NO_NOTICE, 100)
    bench.hops(OPEN, 50)
    assert bench.pulses[-1] == (3500, 1000)


@pytest.mark.parametrize("start_ms", [0, 2**16 - 300, TICKS_PERIOD - 300])
def test_a_command_expires_and_old_intent_never_resumes(start_ms):
    bench = Bench(start_ms).connect()
    bench.hops(CLOSE, 5)
    last_frame_at = bench.now - 40
    bench.wait(1000)
    stopped_at, pulse = bench.pulses[-1]
    assert 150 < stopped_at - last_frame_at <= 240
    assert bench.status[1] == protocol.EXPIRED
    bench.hops(CONTINUE, 20)
    assert bench.pulse == pulse


def test_a_frame_that_follows_a_hang_does_not_revive_the_stroke():
    bench = Bench().connect()
    bench.hops(CLOSE, 5)
    pulse = bench.pulse
    bench.now += 500
    bench.stamp = bench.now
    bench.hops(CONTINUE, 5)
    assert bench.pulse == pulse


@pytest.mark.parametrize("delay_ms", [240, 5000, SESSION_TIMEOUT_MS + 100, 2**16 + 4])
def test_a_delayed_command_moves_nothing(delay_ms):
    bench = Bench().connect()
    frame = bench.frame(CLOSE)
    bench.wait(delay_ms)
    bench.deliver(frame)
    bench.wait(100)
    assert bench.pulse == 0


def test_a_replayed_command_moves_nothing_in_this_session_or_the_next():
    bench = Bench().connect()
    frame = bench.frame(CLOSE)
    bench.deliver(frame + bench.frame(STOP))
    bench.deliver(frame)
    bench.wait(20)
    bench.connect().deliver(frame)
    bench.wait(20)
    assert bench.pulse == 0


@pytest.mark.parametrize(
    "interrupt",
    [
        lambda bench: bench.deliver(bench.frame(STOP)),
        lambda bench: bench.deliver(bench.frame(CONTINUE, device=2)),
        lambda bench: bench.deliver(bench.frame(99)),
        lambda bench: bench.connect(),
    ],
    ids=["stop", "another device's command", "unknown action", "new session"],
)
def test_these_end_a_stroke_at_once(interrupt):
    bench = Bench().connect()
    bench.hops(CLOSE, 5)
    pulse = bench.pulse
    interrupt(bench)
    bench.hops(CONTINUE, 5)
    assert 1000 < pulse == bench.pulse


def test_another_protocol_version_gets_no_session():
    bench = Bench().connect(version=2)
    bench.hops(CLOSE, 5)
    assert bench.pulse == 0


def test_any_flipped_bit_voids_a_frame():
    for bit in range(8 * protocol.FRAME_SIZE):
        bench = Bench().connect()
        damaged = int.from_bytes(bench.frame(CLOSE), "big") ^ 1 << bit
        bench.deliver(damaged.to_bytes(protocol.FRAME_SIZE, "big"))
        bench.wait(20)
        assert bench.pulse == 0


@settings(max_examples=200)
@given(noise=st.binary(max_size=60), cut=st.integers(0, 19), split=st.integers(0, 99))
def test_a_frame_is_found_after_any_noise(noise, cut, split):
    bench = Bench().connect()
    stream = noise + bench.frame(OPEN)[:cut] + bench.frame(CLOSE)
    bench.deliver(stream[:split])
    bench.deliver(stream[split:])
    assert bench.controller.supervisor.state == protocol.CLOSING


def test_counters_go_on_past_their_low_half():
    bench = Bench().connect()
    bench.runtime.sent = bench.controller.channel.received = 2**16 - 3
    bench.hops(CLOSE, 10)
    assert bench.controller.channel.received == 2**16 + 7


@given(st.lists(st.tuples(st.sampled_from([STOP, CONTINUE, OPEN, CLOSE]), st.integers(0, 300))))
def test_the_pulse_stays_in_range_and_never_jumps(script):
    bench = Bench().connect()
    for action, hang_ms in script:
        bench.hops(action, 3)
        bench.now += hang_ms
    widths = [1000] + [width for _, width in bench.pulses[1:]]
    assert all(1000 <= width <= 2000 for width in widths)
    assert all(abs(widths[i] - widths[i - 1]) <= 14 for i in range(1, len(widths)))


def test_a_crash_drives_the_pin_low():
    bench = Bench().connect()
    bench.hops(CLOSE, 5)
    bench.read = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        bench.controller.run()
    assert bench.pulse == 0


@pytest.mark.parametrize("setting", [{"open_us": 100}, {"closed_us": 3000}, {"stroke_ms": 10}])
def test_an_unsafe_servo_setting_is_refused(setting):
    with pytest.raises(ValueError, match="must be within"):
        ServoHand(Bench(), **setting)


def test_micropython_encodes_the_documented_frames(program):
    code = """
from mubridge_firmware import protocol
channel = protocol.Channel(False)
print(channel.encode(protocol.HELLO, 0, b"\\x01ABCDE").hex())
channel.begin(b"ABCDEwxyz")
print(channel.encode(protocol.COMMAND, 1000, protocol.command_payload(1, protocol.CLOSE)).hex())
"""
    printed = subprocess.check_output(
        [program(MICROPYTHON), "-c", code], env=ENVIRONMENT, text=True
    )
    assert printed.split() == re.findall(
        r"`(a5[0-9a-f]{38})`", (ROOT / "docs/protocol.md").read_text()
    )
