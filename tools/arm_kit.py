"""Deploys a kit, installs it offline into an emulated arm64 Debian, and decodes there."""

import argparse
import csv
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np

import arm_root
from mubridge import Bundle, keyring
from mubridge.decoders.network import NetworkDecoder
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.controller import VirtualController
from mubridge.emulator.cyton import CytonEmulator
from mubridge.emulator.user import SimulatedUser
from mubridge.front_end import FrontEnd
from mubridge.stopwatch import split_hops
from mubridge_host import replay

BUNDLE = Path(__file__).resolve().parent.parent / "tests/stored/v1-eegnet.mubridge"
RELEASE, UNIT = "/opt/mubridge/current", "/etc/systemd/system/mubridge.service"
KEY = bytes(range(16))
LIVE_HOPS = 100
PATIENCE_SECONDS = 240
LOGITS = """
import json, platform, numpy
from mubridge import Bundle
from mubridge.decoders.network import NetworkDecoder
network = NetworkDecoder(Bundle.load("/opt/mubridge/current/bundle.mubridge"))
print(json.dumps([platform.machine(), [network.logits(hop) for hop in numpy.load("/hops.npy")]]))
"""
_STARTED = time.monotonic()


def check(holds: object, claim: str, details: object = "") -> None:
    if not holds:
        sys.exit(f"FAILED: {claim}\n{details}")
    print(f"{time.monotonic() - _STARTED:4.0f} s  {claim}", flush=True)


def wait_for(condition: Callable[[], object], service: subprocess.Popen[str]) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline or service.poll() is not None:
            return False
        time.sleep(0.2)
    return True


def build(root: Path, suite: str, station: bool) -> None:
    arm_root.extract(root, suite)
    command = [sys.executable, "-m", "mubridge", "deploy", BUNDLE, "--target", f"pi-{suite}"]
    command += ["--montage", ",".join(MOTOR_MONTAGE), "--key", keyring.save(KEY, root.parent)]
    command += ["--hotspot", "Zoë's kit; $HOME", "-o", root / "root/kit.tar"]
    done = subprocess.run([*command, *["--station"] * station], capture_output=True, text=True)
    check(not done.returncode, "deploy made the archive", done.stderr)


def install(root: Path, compiled: bool) -> str:
    check([name for _, name in socket.if_nameindex()] == ["lo"], "there is no network")
    line = "cd /root && tar xf kit.tar && sh kit/install" + " --no-compile" * (not compiled)
    status, printed = arm_root.run(root, "sh", "-c", line)
    check(status == 0 and "self-test passed" in printed, "the installer succeeded", printed)
    (key,) = (root / "var/lib/mubridge/.config/mubridge/keys").iterdir()
    owner = key.stat()
    check(owner.st_uid and owner.st_mode & 0o777 == 0o600, "the key is the service's alone")
    return printed


def verify_system_files(root: Path) -> None:
    # systemd-analyze only warns of most mistakes, so anything that it prints is a failure.
    verify = ("systemd-analyze", "verify", "--man=no")
    result = arm_root.run(root, *verify, UNIT)
    check(result == (0, ""), "systemd-analyze verify accepts the unit", result)
    system = root / (root / RELEASE[1:]).readlink().relative_to("/") / "system"
    unit = (system / "mubridge.service").read_text()
    (root / "tmp/bad.service").write_text(unit.replace("WatchdogSec", "WatchdogSex"))
    result = arm_root.run(root, *verify, "/tmp/bad.service")
    check("WatchdogSex" in result[1], "and objects to a misspelt one", result)
    if "verify" in arm_root.run(root, "udevadm", "--help")[1]:  # from systemd 254
        result = arm_root.run(root, "udevadm", "verify", "/etc/udev/rules.d/99-mubridge.rules")
        check(result[0] == 0, "udevadm verify accepts the rules", result)
        (root / "tmp/bad.rules").write_text((system / "udev.rules").read_text().replace("==", "="))
        result = arm_root.run(root, "udevadm", "verify", "/tmp/bad.rules")
        check(result[0], "and objects to broken ones", result)


def compare_logits(root: Path) -> None:
    bundle, user = Bundle.load(BUNDLE), SimulatedUser()
    front_end = FrontEnd(bundle.biquads.real, bundle.spatial.real, bundle.rate_hz, user.rate_hz)
    hops = []
    for user.intent in ("rest", "left", "right", "rest"):
        hops += map(front_end.step, split_hops(user.read(10 * user.rate_hz), user.rate_hz))
    np.save(root / "hops.npy", hops)
    network = NetworkDecoder(bundle)
    here = [network.logits(hop) for hop in hops]
    status, printed = arm_root.run(root, f"{RELEASE}/bin/python", "-c", LOGITS)
    check(status == 0 and len({*map(tuple, here)}) > 100, "the network ran", printed)
    check(
        json.loads(printed.splitlines()[-1]) == ["aarch64", here],
        f"its int8 outputs on aarch64 equal those on {os.uname().machine}, in {len(hops)} hops",
    )


def start_service(root: Path, notices: socket.socket) -> subprocess.Popen[str]:
    """As its unit would."""
    notices.bind("\0notify")
    notices.setblocking(False)
    environment = {"HOME": "/var/lib/mubridge", "NOTIFY_SOCKET": "@notify"}
    home = (root / "var/lib/mubridge").stat()
    return arm_root.start(
        root,
        *(f"{RELEASE}/bin/mubridge", "service"),
        user=f"{home.st_uid}:{home.st_gid}",
        env=environment,
    )


def hears(notices: socket.socket, words: str) -> bool:
    try:
        while words not in notices.recv(4096).decode():
            pass
    except BlockingIOError:
        return False
    return True


def decode_live(root: Path, service: subprocess.Popen[str], notices: socket.socket) -> None:
    def decided() -> dict[float, list[float]]:
        logs = (root / "var/lib/mubridge/recordings").rglob("*_decisions.csv")
        rows = csv.reader(max(logs, default=Path(os.devnull)).read_text().splitlines()[1:])
        return {float(r[0]): [*map(float, r[1:4])] for r in rows if len(r) > 4 and r[1]}

    check(wait_for(lambda: hears(notices, "Waiting for"), service), "it waits for its devices")
    commands: list[None] = []
    with mock.patch("os.urandom", return_value=KEY):
        controller = VirtualController(lambda: commands.append(None))
    with CytonEmulator(SimulatedUser().read) as board, controller:
        for name, device in {"eeg": board, "controller": controller}.items():
            os.chmod(device.port, 0o666)
            (root / f"dev/mubridge-{name}").symlink_to(device.port)
        found = wait_for(lambda: len(decided()) >= LIVE_HOPS, service)
        service.terminate()
        check(service.wait() == 0 and found, "it decodes the emulated board, and stops in order")
    check(len(commands) >= LIVE_HOPS, "the firmware took its frames, signed with the deployed key")
    header = max((root / "var/lib/mubridge/recordings").rglob("*.vhdr"))
    there = decided()
    here = {d.time_s: d.probabilities for d in replay(BUNDLE, header).decisions if d.probabilities}
    check(
        list(there) == list(here) and np.allclose([*there.values()], [*here.values()], 0, 1e-6),
        f"a replay of its recording here gives the same {len(there)} probabilities",
    )


def visit_station(printed: str, service: subprocess.Popen[str], notices: socket.socket) -> None:
    check(wait_for(lambda: hears(notices, "Serving"), service), "the station is up")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    link = printed.partition("Pairing link: ")[2].strip().replace("10.42.0.1", "127.0.0.1")
    browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor)
    check(browser.open(link).status == 200, "the installer's link pairs a screen")
    service.terminate()
    check(service.wait() == 0, "it stops in order")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=("bookworm", "trixie"), default="trixie")
    parser.add_argument("--station", action="store_true")
    parser.add_argument("--compile", action="store_true", help="as a real install does; slow")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not (root := arguments.inside):
        arm_root.require_tools()
        with tempfile.TemporaryDirectory() as folder:
            build(root := Path(folder, "root"), arguments.suite, arguments.station)
            return arm_root.in_namespaces([sys.executable, *sys.argv, "--inside", root])
    arm_root.mount(root)
    printed = install(root, arguments.compile)
    verify_system_files(root)
    compare_logits(root)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        service = start_service(root, notices)
        if arguments.station:
            visit_station(printed, service, notices)
        else:
            decode_live(root, service, notices)
    return 0


if __name__ == "__main__":
    sys.exit(main())
