"""The systems that an archive can be made for."""

from __future__ import annotations

import os
import sys
import sysconfig
from typing import NamedTuple

from mubridge.errors import MubridgeError


class Platform(NamedTuple):
    machine: str
    python: str
    glibc: int  #: the number after "2."

    @classmethod
    def here(cls) -> Platform:
        # Not uname's: a 32-bit Raspberry Pi OS runs on a 64-bit kernel.
        machine = str(sysconfig.get_config_var("MULTIARCH")).partition("-")[0]
        glibc = (os.confstr("CS_GNU_LIBC_VERSION") or "2.0").split(".")[1]
        return cls(machine, "{}.{}".format(*sys.version_info), int(glibc))

    def runs(self, other: Platform) -> bool:
        return self[:2] == other[:2] and self.glibc >= other.glibc

    def __str__(self) -> str:
        return f"{self.machine} with Python {self.python} and glibc 2.{self.glibc}"


TARGETS = {
    "pi-bookworm": Platform("aarch64", "3.11", 36),
    "pi-trixie": Platform("aarch64", "3.13", 40),
    "jetpack-6": Platform("aarch64", "3.10", 35),
}


def require(wanted: Platform, found: Platform) -> None:
    if not found.runs(wanted):
        fitting = [name for name, platform in TARGETS.items() if found.runs(platform)]
        remedy = (
            f"Make it again with --target {fitting[0]}."
            if fitting
            else "A kit needs 64-bit Raspberry Pi OS (Bookworm or Trixie) or JetPack 6."
        )
        raise MubridgeError(f"The archive is for {wanted}, but this is {found}. {remedy}")
