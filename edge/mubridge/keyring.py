"""The keys of the kits that this computer may command, one file each."""

import json
import os
from pathlib import Path

from mubridge.atomic import atomic_write
from mubridge.errors import MubridgeError
from mubridge_firmware import keys

FOLDER_VARIABLE = "MUBRIDGE_KEYS"


def _folder() -> Path:
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return Path(os.environ.get(FOLDER_VARIABLE) or settings / "mubridge" / "keys")


def key_path(identity: bytes, folder: Path | None = None) -> Path:
    return (folder or _folder()) / f"{keys.kit_name(identity)}.json"


def save(key: bytes, folder: Path | None = None) -> Path:
    path = key_path(keys.kit_id(key), folder)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with atomic_write(path, "w") as file:
        os.fchmod(file.fileno(), 0o600)
        json.dump(keys.stored(key), file)
    return path


def load(identity: bytes) -> bytes:
    path = key_path(identity)
    remedy = "Copy it from the computer that flashed the controller, or run `mubridge flash` here."
    try:
        key = keys.parse(json.loads(path.read_bytes()))
    except FileNotFoundError as error:
        raise MubridgeError(f"This computer lacks the kit's key, {path}. {remedy}") from error
    except ValueError:
        key = b""
    if keys.kit_id(key) != identity:
        raise MubridgeError(f"The kit's key {path} is damaged. {remedy}")
    return key


def choose(name: str | None) -> bytes | None:
    """A key to hand on, by its kit's name or its file. With neither, the only one, if any."""
    known = {path.stem: path for path in sorted(_folder().glob("mubridge-*.json"))}
    listed = ", ".join(known) or "none"
    if name is None and len(known) > 1:  # one home must not be given another's key
        raise MubridgeError(f"This computer has the keys of {listed}. Choose one with --key.")
    name = name or next(iter(known), "none")
    if name.lower() == "none":
        return None
    path = known.get(name.lower(), Path(name))
    if not path.is_file():
        raise MubridgeError(f"There is no key {name}. This computer has {listed}.")
    try:
        return keys.parse(json.loads(path.read_bytes()))
    except ValueError as error:
        raise MubridgeError(f"{path} is not a kit's key. Give one that `flash` made.") from error
