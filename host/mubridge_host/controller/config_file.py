"""A controller's configuration, as the user writes it."""

import re
from pathlib import Path
from typing import IO, Any

from mubridge.errors import MubridgeError
from mubridge.toml_file import read_toml, tidy_keys
from mubridge_firmware import config


def read_config(path: Path) -> dict[str, Any]:
    """Checked by the firmware's own rules, with the defaults filled in."""
    if not path.is_file():
        raise MubridgeError(f"There is no file {path}. Start from one in firmware/examples.")
    with path.open("rb") as file:
        return parse_config(file, str(path))


def parse_config(file: IO[bytes], name: str) -> dict[str, Any]:
    document = read_toml(file, name, ["board"]).unwrap()
    try:
        return config.check(_tidy(document))
    except ValueError as error:
        raise MubridgeError(f"{name} cannot be used: {error}.") from error


def _tidy(table: dict[str, Any]) -> dict[str, Any]:
    """Spellings that can mean only one thing: `Arm-Pin = "GP2"`, `board = "Pico W"`, `3000.0`."""
    tidied = {}
    for name, value in tidy_keys(table).items():
        if isinstance(value, dict):
            value = _tidy(value)
        elif isinstance(value, float) and value.is_integer():
            value = int(value)
        elif isinstance(value, str):
            value = re.sub(r"[ _]", "-", value.strip().lower())
            prefix = "(?:gpio|gp|io)?" if name.endswith("_pin") else ""
            if number := re.fullmatch(prefix + r"(-?[0-9]{1,9})", value):
                value = int(number[1])
        tidied[name] = value
    return tidied
