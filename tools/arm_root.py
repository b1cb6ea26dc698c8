"""An arm64 Debian root that runs under qemu-user, in namespaces with no network.

Its mounts, and qemu's registration with the kernel, end with those namespaces.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

APT_PACKAGES = {"qemu-aarch64-static": "qemu-user-static", "mmdebstrap": "mmdebstrap"}
# No pip and no python3-venv, as on a fresh image.
PACKAGES = "base-files,base-passwd,coreutils,dash,libc-bin,libstdc++6,python3,systemd,tar,udev"
# qemu-user shows the host's file, on which LiteRT crashes. This is a Raspberry Pi 4's core.
_CORE = """processor\t: {}
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd08
CPU revision\t: 3

"""
_CORES = os.cpu_count() or 1
_BINFMT = Path("/proc/sys/fs/binfmt_misc")
# That core again. On qemu 7.2's default one, which has SME, NumPy 2.6 multiplies matrices wrongly.
ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "QEMU_CPU": "cortex-a72"}


def require_tools() -> None:
    if missing := [apt for program, apt in APT_PACKAGES.items() if not shutil.which(program)]:
        sys.exit(f"The arm64 root needs more programs: apt install {' '.join(missing)}")
    if os.geteuid() != 0:
        sys.exit("The arm64 root needs root, to give the service a user of its own. Use sudo.")


def extract(root: Path, suite: str) -> None:
    options = ["--quiet", "--variant=extract", "--arch=arm64", f"--include={PACKAGES}"]
    subprocess.run(["mmdebstrap", *options, suite, root], check=True)
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "etc/machine-id").write_text(f"{os.urandom(16).hex()}\n")


def in_namespaces(command: Sequence[str | Path]) -> int:
    """unshare maps many users only through /etc/subuid, so they are mapped from here."""
    unshare = ["unshare", "--user", "--mount", "--net", "--pid", "--kill-child"]
    wait = ["sh", "-c", 'echo; read mapped; exec "$@" >&2', "sh"]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*unshare, *wait, *command], **pipes) as child:
        if child.stdout and child.stdout.readline():
            for name in ("uid_map", "gid_map"):
                Path(f"/proc/{child.pid}/{name}").write_text("0 0 65536")
            child.communicate(b"\n")  # pyright: ignore[reportArgumentType]
    return child.returncode


def mount(root: Path) -> None:
    """Call inside the namespaces."""

    def run(*arguments: str | Path) -> None:
        subprocess.run(["mount", *arguments], check=True)

    if not (_BINFMT / "qemu-aarch64").exists():
        run("-t", "binfmt_misc", "none", _BINFMT)  # a private one, from Linux 6.7
        rule = Path("/usr/lib/binfmt.d/qemu-aarch64.conf").read_text()
        (_BINFMT / "register").write_text(rule.strip())
    run("-t", "proc", "proc", root / "proc")
    (root / "cpuinfo").write_text("".join(map(_CORE.format, range(_CORES))))
    run("--bind", root / "cpuinfo", root / "proc/cpuinfo")
    (cores := root / "sys/devices/system/cpu").mkdir(parents=True, exist_ok=True)
    for name in ("possible", "present"):
        (cores / name).write_text(f"0-{_CORES - 1}\n")
    for name in ("dev/null", "dev/urandom", "dev/pts"):
        run("--rbind", f"/{name}", root / name)


def start(root: Path, *command: str, user: str = "0:0", **options: Any) -> subprocess.Popen[str]:
    environment = ENVIRONMENT | options.pop("env", {})
    chroot = ["chroot", f"--userspec={user}", root, *command]
    return subprocess.Popen(chroot, env=environment, text=True, **options)


def run(root: Path, *command: str, **options: Any) -> tuple[int, str]:
    """(its status, all that it printed)."""
    with start(root, *command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options) as done:
        printed, _ = done.communicate()
    return done.returncode, printed
