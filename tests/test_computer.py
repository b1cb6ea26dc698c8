"""Made-up /proc and /sys trees. No real Pi or Jetson has been read."""

import pytest

from mubridge import computer
from mubridge.computer import Throttling

CPU = "sys/devices/system/cpu/cpu{}/cpufreq/scaling_{}"
PI = {
    "proc/device-tree/model": "Raspberry Pi 5 Model B Rev 1.0\0",
    "proc/cpuinfo": "".join(f"processor\t: {n}\nCPU part\t: 0xd0b\n\n" for n in range(4)),
    "proc/sys/kernel/osrelease": "6.12.25+rpt-rpi-2712\n",
    "etc/os-release": 'NAME="Debian"\nPRETTY_NAME="Debian GNU/Linux 12 (bookworm)"\n',
    CPU.format(0, "governor"): "ondemand\n",
    CPU.format(0, "cur_freq"): "1500000\n",
    CPU.format(1, "cur_freq"): "1800000\n",
    CPU.format(0, "max_freq"): "2400000\n",
    "sys/class/thermal/thermal_zone0/type": "cpu-thermal\n",
    "sys/class/thermal/thermal_zone0/temp": "47400\n",
    "sys/class/hwmon/hwmon3/name": "rpi_volt\n",
    "sys/class/hwmon/hwmon3/in0_lcrit_alarm": "0\n",
}
OC = "sys/class/hwmon/hwmon4/oc{}_event_cnt"
JETSON = {
    "var/lib/nvpmodel/status": "pmode:0001 fmode:quiet",
    "etc/nvpmodel.conf": "< POWER_MODEL ID=10 NAME=25W >\n< POWER_MODEL ID=1 NAME=7W >\n",
    "sys/class/thermal/thermal_zone0/type": "CPU-therm\n",
    "sys/class/thermal/thermal_zone0/temp": "51000\n",
    "sys/class/thermal/thermal_zone1/type": "PMIC-Die\n",
    "sys/class/thermal/thermal_zone1/temp": "100000\n",
    "sys/class/thermal/cooling_device0/type": "cpufreq-cpu0\n",
    "sys/class/thermal/cooling_device0/cur_state": "0\n",
    "sys/class/thermal/cooling_device1/type": "pwm-fan\n",
    "sys/class/thermal/cooling_device1/cur_state": "3\n",
    "sys/class/hwmon/hwmon4/name": "soctherm_oc\n",
} | {OC.format(n): "0\n" for n in (1, 2, 3)}


def tree(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    return root


def vcgencmd(answer):
    return {"usr/bin/vcgencmd": f'#!/bin/sh\n[ "$1" = get_throttled ] && echo "{answer}"\n'}


def test_a_pi_is_described(tmp_path):
    assert computer.describe(tree(tmp_path, PI)) == (
        *("Raspberry Pi 5 Model B Rev 1.0", "Cortex-A76", 4, "Debian GNU/Linux 12 (bookworm)"),
        *("6.12.25+rpt-rpi-2712", "ondemand", None, 1800, 2400),
    )
    assert computer.temperature_c(tmp_path) == 47.4


def test_a_jetson_has_a_power_mode_and_a_sensor_to_ignore(tmp_path):
    assert computer.describe(tree(tmp_path, JETSON)).power_mode == "7W"
    assert computer.temperature_c(tmp_path) == 51


def test_a_pc_is_described(tmp_path):
    files = {
        "sys/class/dmi/id/sys_vendor": "Acme\n",
        "sys/class/dmi/id/product_name": "Desk 3\n",
        "proc/cpuinfo": "processor\t: 0\nmodel name\t: Fast CPU\ncpu MHz\t\t: 2100.5\n",
    }
    found = computer.describe(tree(tmp_path, files))
    assert (*found[:3], found.clock_mhz) == ("Acme Desk 3", "Fast CPU", 1, 2100.5)


def test_what_cannot_be_read_is_unknown(tmp_path):
    found = computer.describe(tmp_path)
    assert {found.model, *found[5:], computer.temperature_c(tmp_path)} == {None}
    assert set(computer.throttling(tmp_path)) == {None}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (PI | vcgencmd("throttled=0x0"), (False, False, False, False)),
        (PI | vcgencmd("throttled=0x50005"), (True, True, True, True)),
        (PI | vcgencmd("throttled=0x10000"), (False, True, False, False)),
        (PI | vcgencmd("throttled=0x80008"), (False, False, True, True)),
        (PI | vcgencmd("throttled=0x20000"), (False, False, False, True)),
        (PI | vcgencmd("Can't open device file: /dev/vcio"), (False, None, None, None)),
        (PI | {"sys/class/hwmon/hwmon3/in0_lcrit_alarm": "1\n"}, (True, True, None, None)),
        (JETSON, (None, False, False, None)),
        (JETSON | {OC.format(1): "2\n"}, (None, True, False, True)),
        (JETSON | {OC.format(3): "179\n"}, (None, False, False, True)),
        (JETSON | {"sys/class/thermal/cooling_device0/cur_state": "4"}, (None, False, True, True)),
    ],
)
def test_throttling(tmp_path, files, expected):
    assert computer.throttling(tree(tmp_path, files)) == Throttling(*expected)
