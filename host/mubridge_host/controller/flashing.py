"""Installs the firmware, a configuration and the kit's key on a board."""

import secrets
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import mpy_cross

import mubridge_firmware
from mubridge import keyring
from mubridge.checksum import checksum
from mubridge.errors import MubridgeError
from mubridge_firmware import files, fitting, keys, pins
from mubridge_firmware.fitting import HANDS
from mubridge_host.controller.config_file import read_config
from mubridge_host.controller.remote import Remote
from mubridge_host.progress import progress_bar

# Before 1.26, an ESP32's PWM pin may pulse as it is set up.
OLDEST_MICROPYTHON = [1, 26]
_BYTECODE_VERSION = 6
_BATCHES = 4  # steps of the progress bar; each costs a start of mpremote
_SOURCE = Path(mubridge_firmware.__file__).parent
_PACKAGE = _SOURCE.name

_IDENTIFY = """
import sys
result = [list(sys.implementation.version[:2]), getattr(sys.implementation, '_mpy', 0) & 255, True]
try:
    import {port}
except ImportError:
    result[2] = False
"""
# main.py goes first and comes back last, so that a half-written firmware never runs.
_CLEAR = """
import os
def remove(path):
    if os.stat(path)[0] & 0x4000:
        for name in os.listdir(path):
            remove(path + '/' + name)
        os.rmdir(path)
    else:
        os.remove(path)
result, present = None, os.listdir()
if 'main.py' in present:
    with open('main.py', 'rb') as file:
        is_ours = b'`mubridge flash`' in file.read(100)
    if is_ours:
        remove('main.py')
    else:
        result = 'main.py.old'
        while result in present:
            result += '.old'
        os.rename('main.py', result)
if {package!r} in present:
    remove({package!r})
os.mkdir({package!r})
"""
_DIGESTS = """
import hashlib
result = []
for name in {names!r}:
    digest = hashlib.sha256()
    with open(name, 'rb') as file:
        while block := file.read(256):
            digest.update(block)
    result.append(digest.digest().hex())
"""


@dataclass(frozen=True)
class Flashed:
    name: str
    key_path: Path
    link: str
    unfitted: tuple[str, ...]


def flash(
    config: str | Path,
    port: str,
    *,
    new_key: bool = False,
    say: Callable[[str], None] = lambda _: None,
    progress: bool = False,
) -> Flashed:
    """The board keeps its key unless `new_key`, and its fitting while that still applies."""
    settings, remote = read_config(Path(config)), Remote(port)
    _check_board(remote, settings["board"])
    stored_key, stored_fitting = remote.read_json(files.KEY, files.FITTING)
    key = secrets.token_bytes(keys.KEY_SIZE)
    if not new_key:
        with suppress(ValueError):
            key = keys.parse(stored_key)
    key_path = keyring.save(key)  # first, or a failure could leave a board that nobody can command

    if kept := remote.evaluate(_CLEAR.format(package=_PACKAGE)):
        say(f"The board's own main.py is now {kept}.")
    with progress_bar(_BATCHES + 1, "Copying the firmware", progress) as bar:
        _copy_package(remote, bar.update)
        remote.write_json(files.CONFIG, settings)
        remote.write_json(files.KEY, keys.stored(key))
        remote.run("cp", "main.py", ":main.py", "+", "reset", cwd=_SOURCE)
        bar.update()

    name, kind = keys.kit_name(keys.kit_id(key)), settings["link"]["kind"]
    links = {"usb": f"serial:{remote.port}", "uart": "serial:/dev/serial0", "ble": f"ble:{name}"}
    fitted = fitting.parse(stored_fitting, settings)
    unfitted = tuple(hand for hand in HANDS if hand in settings and hand not in fitted)
    return Flashed(name, key_path, links[kind], unfitted)


def _check_board(remote: Remote, board: str) -> None:
    version, bytecode, matches = remote.evaluate(_IDENTIFY.format(port=pins.BOARDS[board][0]))
    if not matches:
        raise MubridgeError(
            f"The board on {remote.port} is not the {board} that the configuration names. "
            "Correct `board` and check every pin."
        )
    if version < OLDEST_MICROPYTHON or bytecode != _BYTECODE_VERSION:
        raise MubridgeError(
            f"The board's MicroPython {version[0]}.{version[1]} does not suit. Install 1.29."
        )


def compile_firmware(folder: Path) -> None:
    """Bytecode, because compiling on the board would take seconds and most of its heap."""
    for source in _SOURCE.rglob("*.py"):
        name = source.relative_to(_SOURCE.parent)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if mpy_cross.run("-s", name, "-o", folder / name.with_suffix(".mpy"), source).wait():
            raise MubridgeError(f"mpy-cross cannot compile {source}. Install mubridge again.")


def _copy_package(remote: Remote, after_batch: Callable[[], object]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        compile_firmware(folder)
        digests = {
            path.relative_to(folder).as_posix(): checksum(path) for path in folder.rglob("*.mpy")
        }
        package = folder / _PACKAGE
        names = sorted(path.name for path in package.iterdir())
        for first in range(_BATCHES):
            batch = names[first::_BATCHES]
            remote.run("cp", "-r", *batch, f":{_PACKAGE}/", is_long=True, cwd=package)
            after_batch()
    if remote.evaluate(_DIGESTS.format(names=list(digests))) != list(digests.values()):
        raise MubridgeError(
            "The firmware did not arrive intact, so it will not start. Try another cable."
        )
