"""Facts about this computer, from Linux's /proc and /sys under `root`. None means unknown."""

import os
import platform
import re
import socket
import subprocess
from pathlib import Path
from typing import NamedTuple

_CPUS = "sys/devices/system/cpu"
# ARM's /proc/cpuinfo gives a part number for a name. These are the Pis' and the Jetsons'.
_ARM_PARTS = {
    "0xd03": "Cortex-A53",
    "0xd07": "Cortex-A57",
    "0xd08": "Cortex-A72",
    "0xd0b": "Cortex-A76",
    "0xd42": "Cortex-A78AE",
}
# In the answer of `vcgencmd get_throttled`. Sixteen bits up, the same flags mean "has occurred".
_PI_UNDER_VOLTAGE = 0b0001
_PI_THROTTLED = 0b1110  # the clock is capped, throttled, or at the soft temperature limit
_PI_HISTORY_SHIFT = 16


class Computer(NamedTuple):
    model: str | None  #: the board or machine, such as "Raspberry Pi 5 Model B Rev 1.0"
    cpu: str
    cores: int
    os: str
    kernel: str
    governor: str | None
    power_mode: str | None  #: a Jetson's nvpmodel mode
    clock_mhz: float | None  #: the fastest core's, now
    max_clock_mhz: float | None  #: the most that the governor may choose


class Throttling(NamedTuple):
    under_voltage_now: bool | None = None
    under_voltage_since_boot: bool | None = None
    throttled_now: bool | None = None
    throttled_since_boot: bool | None = None


def read(path: Path) -> str:
    """A kernel file's text, or nothing: some are absent, and some sensors fail when read."""
    try:
        return path.read_text(errors="replace").strip("\0 \n")
    except (OSError, TypeError):  # Python turns a sleeping sensor's EAGAIN into a TypeError
        return ""


def _numbers(folder: Path, pattern: str) -> list[int]:
    texts = map(read, folder.glob(pattern))
    return [int(text) for text in texts if text.removeprefix("-").isdecimal()]


def _find(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1].strip() if match else None


def _named(root: Path, pattern: str, name: str) -> list[Path]:
    """The folders whose naming file matches `name`."""
    return [path.parent for path in root.glob(pattern) if re.fullmatch(name, read(path))]


def describe(root: Path = Path("/")) -> Computer:
    cpuinfo = read(root / "proc/cpuinfo")
    dmi = (read(root / "sys/class/dmi/id" / name) for name in ("sys_vendor", "product_name"))
    part = _ARM_PARTS.get(_find(r"^CPU part\s*:(.*)", cpuinfo) or "")
    khz = _numbers(root / _CPUS, "cpu*/cpufreq/scaling_cur_freq")
    max_khz = _numbers(root / _CPUS, "cpu*/cpufreq/scaling_max_freq")
    mhz = [n / 1000 for n in khz] or map(float, re.findall(r"cpu MHz\s*: ([\d.]+)", cpuinfo))
    return Computer(
        model=read(root / "proc/device-tree/model") or " ".join(dmi).strip() or None,
        cpu=part or _find(r"^model name\s*:(.*)", cpuinfo) or platform.machine(),
        cores=len(re.findall(r"^processor\s*:", cpuinfo, re.MULTILINE)) or os.cpu_count() or 1,
        os=_find(r'^PRETTY_NAME="?([^"\n]*)', read(root / "etc/os-release")) or platform.system(),
        kernel=read(root / "proc/sys/kernel/osrelease") or platform.release(),
        governor=read(root / _CPUS / "cpu0/cpufreq/scaling_governor") or None,
        power_mode=_power_mode(root),
        clock_mhz=max(mhz, default=None),
        max_clock_mhz=max(max_khz) / 1000 if max_khz else None,
    )


def _power_mode(root: Path) -> str | None:
    """From nvpmodel's files, since `nvpmodel -q` can need sudo."""
    number = _find(r"pmode:0*(\d+)", read(root / "var/lib/nvpmodel/status"))
    if number is None:
        return None
    modes = read(root / "etc/nvpmodel.conf")
    return _find(rf"^<\s*POWER_MODEL\s+ID={number}\s+NAME=([^\s>]+)", modes) or f"mode {number}"


def temperature_c(root: Path = Path("/")) -> float | None:
    """The processor's hottest sensor. A Jetson's other zones include a constant 100 °C."""
    zones = _named(root, "sys/class/thermal/thermal_zone*/type", r"(?i).*(cpu|x86_pkg).*")
    chips = _named(root, "sys/class/hwmon/*/name", "coretemp|k10temp")
    readings = [n for zone in zones for n in _numbers(zone, "temp")]
    readings += [n for chip in chips for n in _numbers(chip, "temp*_input")]
    return max(readings) / 1000 if readings else None


def throttling(root: Path = Path("/")) -> Throttling:
    return _ask_pi_firmware(root) or _ask_kernel(root)


def _ask_pi_firmware(root: Path) -> Throttling | None:
    """Needs the video group. The sysfs file with the same flags is deprecated, or gone."""
    try:
        answer = subprocess.run(
            [root / "usr/bin/vcgencmd", "get_throttled"], capture_output=True, text=True, timeout=2
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return None
    if not (digits := _find(r"^throttled=(0x[0-9a-fA-F]+)", answer)):
        return None
    now = int(digits, 16)
    ever = now | now >> _PI_HISTORY_SHIFT
    return Throttling(
        *(
            bool(flags & bits)
            for bits in (_PI_UNDER_VOLTAGE, _PI_THROTTLED)
            for flags in (now, ever)
        )
    )


def _ask_kernel(root: Path) -> Throttling:
    def any_set(pattern: str, name: str, files: str) -> bool | None:
        values = [n for folder in _named(root, pattern, name) for n in _numbers(folder, files)]
        return any(values) if values else None

    chips, coolers = "sys/class/hwmon/*/name", "sys/class/thermal/cooling_device*/type"
    low_now = any_set(chips, "rpi_volt", "in0_lcrit_alarm")
    # A Jetson Orin counts three alarms, each of which throttles: OC1 is for under-voltage, and
    # OC2 and OC3 are for over-current. It keeps no count of throttling by heat.
    low_ever = any_set(chips, "soctherm_oc", "oc1_event_cnt")
    alarmed = any_set(chips, "soctherm_oc", "oc?_event_cnt")
    slowed_now = any_set(coolers, r".*cpufreq.*|.*cpu-throttle-alert|cpu-balanced", "cur_state")
    return Throttling(low_now, low_now or low_ever, slowed_now, slowed_now or alarmed or None)


def local_name() -> str:
    """By which others on its network find it."""
    return f"{socket.gethostname().partition('.')[0]}.local"
