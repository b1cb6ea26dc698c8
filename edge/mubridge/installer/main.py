"""The `mubridge-kit` command, which an archive's `install` also runs."""

from __future__ import annotations

import argparse
import os
import signal
import sys
from pathlib import Path

from mubridge.errors import MubridgeError
from mubridge.installer import targets
from mubridge.installer.layout import Layout
from mubridge.installer.manifest import Manifest


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("mubridge-kit", description="Look after a deployed kit.")
    commands = parser.add_subparsers(dest="command", required=True)
    install = commands.add_parser("install", help="install or update from an unpacked archive")
    install.add_argument("archive", type=Path)
    install.add_argument(
        "--no-compile", action="store_true", help="install sooner, and start more slowly"
    )
    commands.add_parser("status", help="show the releases, the Wi-Fi password and the pairing link")
    commands.add_parser("rollback", help="go back to the release before")
    commands.add_parser("uninstall", help="remove the programs, and keep people's data")
    return parser


def _run(arguments: argparse.Namespace) -> None:
    if arguments.command == "install":  # before the imports, which an older Python cannot do
        targets.require(Manifest.load(arguments.archive).platform, targets.Platform.here())
    if os.geteuid() != 0:
        raise MubridgeError("This needs root. Run it with sudo.")
    from mubridge.installer.kit import Kit
    from mubridge.installer.machine import Machine

    os.umask(0o022)
    kit = Kit(Machine(Layout()))
    if arguments.command == "uninstall":
        return kit.uninstall()
    if arguments.command == "install":
        kit.install(arguments.archive.resolve(), compiled=not arguments.no_compile)
    elif arguments.command == "rollback":
        kit.rollback()
    print("\n".join(kit.status()))


def main() -> None:
    arguments = _parser().parse_args()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        _run(arguments)
    except MubridgeError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        sys.exit(f"Error: {error.strerror or error}{where}. Check the disk, then try again.")
    except KeyboardInterrupt:
        sys.exit("Interrupted. `mubridge-kit status` shows which release the kit is on.")
