"""This computer: its driver, its power, its cooling and its ports. No port is opened."""

import os
from collections.abc import Iterator
from pathlib import Path

from mubridge import computer
from mubridge.checkup import Finding
from mubridge.errors import MubridgeError
from mubridge.sources import drivers
from mubridge.sources.finding import find_ports
from mubridge.sources.holders import holders
from mubridge.sources.port import permission_remedy

_POWER_REMEDY = (
    "Use the maker's power supply or a fuller battery, with a short thick cable, and never power "
    "a motor from this computer."
)
_HEAT_REMEDY = "Mend any under-voltage first. Then fit a fan or a heat sink, and let air reach it."


def check_computer(root: Path = Path("/")) -> Iterator[Finding]:
    facts, celsius = computer.describe(root), computer.temperature_c(root)
    parts = [
        facts.model,
        f"{facts.cores} x {facts.cpu}",
        facts.os,
        facts.power_mode and f"power mode {facts.power_mode}",
        None if celsius is None else f"{celsius:.0f} °C",
    ]
    yield Finding(None, f"This computer: {', '.join(filter(None, parts))}.")
    yield from _check_driver()
    yield from _check_power(computer.throttling(root), "Raspberry Pi" in (facts.model or ""))


def _check_driver() -> Iterator[Finding]:
    try:
        driver, reason = drivers.choose_driver()
    except MubridgeError as error:
        yield Finding(False, str(error))
        return
    if driver == drivers.BRAINFLOW:
        yield Finding(True, f"Boards are read by the BrainFlow driver, since {reason}.")
        return
    yield Finding(True, f"A Cyton or Daisy is read by the direct driver, since {reason}.")
    yield Finding(None, f"For a Ganglion or any other board, {drivers.brainflow_remedy()}")


def _check_power(state: computer.Throttling, is_pi: bool) -> Iterator[Finding]:
    if state.under_voltage_now:
        yield Finding(False, f"There is under-voltage now. {_POWER_REMEDY}")
    elif state.under_voltage_since_boot:
        yield Finding(False, f"There has been under-voltage. {_POWER_REMEDY} Then restart it.")
    else:
        yield _absence("under-voltage", state.under_voltage_now, state.under_voltage_since_boot)
    if state.throttled_now:
        yield Finding(False, f"The processor is throttled now. {_HEAT_REMEDY}")
    elif state.throttled_since_boot:
        yield Finding(None, f"The processor has been throttled since it started. {_HEAT_REMEDY}")
    else:
        yield _absence("throttling", state.throttled_now, state.throttled_since_boot)
    if is_pi and None in state:
        yield Finding(
            None,
            "A Pi tells more through vcgencmd. Install it, run `sudo usermod -aG video $USER`, "
            "and log in again.",
        )


def _absence(what: str, now: bool | None, since_boot: bool | None) -> Finding:
    if since_boot is not None:
        return Finding(True, f"No {what} is on record since this computer started.")
    if now is not None:
        return Finding(True, f"There is no {what} now. Earlier {what} cannot be seen.")
    return Finding(None, f"This computer does not report {what}.")


def check_ports() -> Iterator[Finding]:
    ports = find_ports()
    if not ports:
        yield Finding(None, "No USB serial port was found. Plug in the dongle and the controller.")
    for path, kind, description in ports:
        text = f"{path} ({description})"
        if not os.access(path, os.R_OK | os.W_OK):
            passed = None if kind == "other" else False
            yield Finding(passed, f"{text} may not be opened by you. {permission_remedy(path)}")
        elif users := holders(path):
            yield Finding(None, f"{text} is in use by {' and '.join(users)}.")
        else:
            yield Finding(True, f"{text} may be opened by you.")
