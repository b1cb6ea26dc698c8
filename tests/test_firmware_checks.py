"""The firmware under real MicroPython, and the checks on its own tests."""

import json
import re
import subprocess
import sys

import pytest

import campaign
from install_programs import MICROPYTHON, MICROPYTHON_ENVIRONMENT
from kit import ROOT, mubridge, succeeds
from mubridge_host.controller.flashing import compile_firmware

SOURCE = ROOT / "firmware/mubridge_firmware"


@pytest.fixture
def micropython(program):
    program(MICROPYTHON)
    return lambda *arguments, **options: succeeds(
        mubridge(*arguments, command=[MICROPYTHON], env=MICROPYTHON_ENVIRONMENT, **options)
    )


def test_every_module_compiles_with_mpy_cross(tmp_path):
    compile_firmware(tmp_path)
    assert len(list(tmp_path.rglob("*.mpy"))) == len(list(SOURCE.rglob("*.py"))) > 20


def test_micropython_encodes_the_documented_frames(micropython):
    code = """
import struct
from mubridge_firmware import keys, protocol as p
from mubridge_firmware.channel import Channel
key, runtime, controller = bytes(range(16)), Channel(False), Channel(True)
welcome = struct.pack(p.WELCOME_FIELDS, 2, p.DEVICE_HAND, p.RIGHT_HAND, keys.kit_id(key))
def show(channel, kind, content):
    print(channel.encode(kind, content).hex())
show(runtime, p.HELLO, struct.pack(p.HELLO_FIELDS, 2))
show(controller, p.WELCOME, welcome)
show(controller, p.CHALLENGE, b"ABCDEFGH")
for channel in runtime, controller:
    channel.offer(key, welcome, b"ABCDEFGH")
show(runtime, p.PROOF, b"stuvwxyz")
for channel in runtime, controller:
    channel.begin(b"stuvwxyz")
show(controller, p.STATUS, struct.pack(p.STATUS_FIELDS, 1000, p.DISARMED, 16, 0, 25, 0, 0))
runtime.sent = 65536
show(runtime, p.COMMAND, struct.pack(p.COMMAND_FIELDS, 1000, 1, p.CLOSE, p.RIGHT_HAND, 0, 0))
"""
    documented = re.findall(r"`(a5[0-9a-f]{38})`", (ROOT / "docs/protocol.md").read_text())
    assert micropython("-c", code).split() == documented


def test_in_the_steady_loop_only_the_hash_allocates(micropython):
    kits = [json.loads(line) for line in micropython(ROOT / "tools/rig/heap_check.py").splitlines()]
    assert len(kits) == 6
    assert all(passes > 1000 and motions >= 5 for _, passes, motions in kits)


@pytest.mark.parametrize(("arrives_ms", "expected"), [(99, "0 5"), (2, "1 2"), (0, "1 0")])
def test_a_serial_stream_waits_no_longer_than_asked_where_a_poll_sleeps_in_ticks(
    program, arrives_ms, expected
):
    code = f"""
import io, sys
class Esp32:  # its select and time modules
    POLLIN = POLLOUT = now = 0
    def poll(self): return self
    def register(self, stream, events): pass
    def sleep_ms(self, duration): self.now += duration
    def ipoll(self, wait_ms):
        if wait_ms and self.now < {arrives_ms}:
            self.now += 10
        return [1] * (self.now >= {arrives_ms})
from mubridge_firmware import serial_stream
board = serial_stream.select = serial_stream.time = Esp32()
stream = serial_stream.SerialStream(io.BytesIO(b"a"), None, coarse_poll=True)
print(stream.read_into(bytearray(9), 5), board.now)
"""
    command = [program(MICROPYTHON), "-c", code]
    printed = subprocess.check_output(command, env=MICROPYTHON_ENVIRONMENT, text=True)
    assert printed.strip() == expected


@pytest.mark.parametrize("coarse_poll", [False, True])
def test_a_serial_stream_neither_allocates_nor_blocks_on_a_full_pipe(program, coarse_poll):
    code = f"""
import micropython, sys
from mubridge_firmware.serial_stream import SerialStream
stream, buffer = SerialStream(sys.stdin.buffer, sys.stdout.buffer, {coarse_poll}), bytearray(60)
def work():
    count = stream.read_into(buffer, 1000)
    for _ in range(5000):
        stream.write(buffer)
    return count
count = work()
micropython.heap_lock()
count = work()
micropython.heap_unlock()
sys.exit(count)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": MICROPYTHON_ENVIRONMENT}
    with subprocess.Popen([program(MICROPYTHON), "-c", code], **pipes) as child:
        child.stdin.write(b"\x03\r\n" * 20 + bytes(7))
        child.stdin.flush()
        assert child.wait(30) == 7
        assert child.stdout.read(60) == b"\x03\r\n" * 20


def test_the_short_campaign_finds_nothing(micropython):
    results = campaign.run(frames=24_000, sequences=480, seed=1)
    print(campaign.report(results))
    assert [result for result in results if result["findings"]] == []
    assert len({name for result in results for name in result["events"]}) == 18
    assert len({cause for result in results for cause in result["stops"]}) >= 12
    for kind in {result["kind"] for result in results}:
        assert sum(result["motions"] for result in results if result["kind"] == kind) > 100


@pytest.mark.parametrize(
    ("module", "sound", "broken", "finding"),
    [
        ("protocol", "LEASE_MS = 230", "LEASE_MS = 260", "stops begun late"),
        ("protocol", "WATCHDOG_MS = 200", "WATCHDOG_MS = 300", "stops ended late"),
        ("channel", "if difference:", "if False:", "bad frames accepted"),
        (
            "supervisor",
            "== PAUSED and actuator.is_neutral(action)",
            "== PAUSED",
            "unrequested motion",
        ),
        ("actuators/ramp", 'config["start_ms"]', "50", "limits passed"),
        ("actuators/hand", 'fitting["closed_percent"]', "100", "limits passed"),
    ],
)
def test_the_campaign_can_fail(micropython, tmp_path, module, sound, broken, finding):
    for path in SOURCE.rglob("*.py"):
        text, copy = path.read_text(), tmp_path / path.relative_to(SOURCE.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(text.replace(sound, broken) if path == SOURCE / f"{module}.py" else text)
    worker = ROOT / "tools/rig/campaign_worker.py"
    arguments = ("1", "1", "500") if module == "channel" else ("1", "40", "0")
    printed = subprocess.check_output(
        [MICROPYTHON, "-X", "heapsize=16M", worker, *arguments], env={"MICROPYPATH": str(tmp_path)}
    )
    assert sum(json.loads(line)["found"][finding] for line in printed.splitlines())


def test_the_guards_have_full_branch_coverage(tmp_path):
    guarded = "supervisor panel channel controller protocol actuators/*"
    include = ",".join(f"{SOURCE}/{name}.py" for name in guarded.split())
    coverage = {"command": [sys.executable, "-m", "coverage"], "cwd": ROOT}
    data = f"--data-file={tmp_path}/coverage"
    tests = "-m pytest --confcutdir tests/firmware tests/firmware"
    succeeds(mubridge("run", data, "--branch", f"--include={include}", *tests.split(), **coverage))
    excluded = tmp_path / "settings"
    excluded.write_text("[report]\nexclude_also = if TYPE_CHECKING:\n")
    report = mubridge("report", data, f"--rcfile={excluded}", "-m", "--fail-under=100", **coverage)
    assert report.returncode == 0, report.stdout


def test_removing_any_guard_of_the_supervisor_or_protocol_fails_a_test():
    modules = ["supervisor", "panel", "channel", "controller"]
    result = mubridge(ROOT / "tools/mutate.py", *modules, command=[sys.executable], timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert int(result.stdout.split()[0]) > 200
