"""TOML files that users write."""

import re
from collections.abc import Mapping
from typing import IO, Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from mubridge.errors import MubridgeError

LARGEST_BYTES = 100_000


def read_toml(file: IO[bytes], name: str) -> tomlkit.TOMLDocument:
    data = file.read(LARGEST_BYTES + 1)
    if len(data) > LARGEST_BYTES:
        raise MubridgeError(f"{name} is too large for a configuration. Give a .toml file.")
    try:
        return tomlkit.parse(data.decode("utf-8-sig"))
    except (UnicodeDecodeError, TOMLKitError) as error:
        raise MubridgeError(f"{name} is not TOML in UTF-8: {error}. Correct it.") from error


def tidy_key(written: str) -> str:
    """`Arm-Pin` and `"arm pin"` are `arm_pin`."""
    return re.sub(r"[ -]", "_", written.lower())


def tidy_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    tidied = {}
    for written, value in table.items():
        if (name := tidy_key(written)) in tidied:
            raise ValueError(f"{name} is given twice")
        tidied[name] = value
    return tidied
