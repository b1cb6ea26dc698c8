"""The kit's own Wi-Fi network, as a NetworkManager profile. See nm-settings-keyfile(5)."""

from __future__ import annotations

import configparser
import os
import re
import secrets
from pathlib import Path

from mubridge.atomic import atomic_write
from mubridge.errors import MubridgeError

ADDRESS = "10.42.0.1"
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"  # none that is easily taken for another
_PROFILE = f"""
[connection]
id=mubridge
uuid=6f0d8a52-3c1e-4b7a-9d54-6d7562726467
type=wifi
autoconnect=true
autoconnect-priority=100
autoconnect-retries=0

[wifi]
mode=ap
band=bg
powersave=2

[wifi-security]
key-mgmt=wpa-psk
proto=rsn;
pairwise=ccmp;
group=ccmp;
pmf=1

[ipv4]
method=shared
address1={ADDRESS}/24

[ipv6]
method=disabled
"""


def check(name: str, password: str | None) -> None:
    if not (name.strip() and name.isprintable() and len(name.encode()) <= 32):
        raise MubridgeError("A Wi-Fi network's name is visible text of up to 32 bytes. Change it.")
    if password is not None and not re.fullmatch("[ -~]{8,63}", password):
        raise MubridgeError(
            "A Wi-Fi password is 8 to 63 ASCII characters. Change it, or leave it out for a "
            "random one."
        )


def _read(path: Path) -> configparser.RawConfigParser:
    """The profile that is there, with any edits, or else a new one."""
    profile = configparser.RawConfigParser(delimiters="=", strict=False)
    try:
        profile.read_string(path.read_text("utf-8") if path.exists() else _PROFILE)
        if not (profile.has_section("wifi") and profile.has_section("wifi-security")):
            raise ValueError("it is no protected Wi-Fi network")
    except (configparser.Error, ValueError) as error:
        raise MubridgeError(f"{path} is damaged. Delete it, and install again.") from error
    return profile


def write(path: Path, name: str, password: str | None) -> None:
    """Without a password, the one that is there stays, or else one is made."""
    profile = _read(path)
    # As numbers, since a name such as "1;2;" would be read as these.
    profile["wifi"]["ssid"] = "".join(f"{byte};" for byte in name.encode())
    security = profile["wifi-security"]
    if password:
        security["psk"] = password.replace("\\", r"\\").replace(" ", r"\s")
    elif not security.get("psk"):
        groups = ("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(4))
        security["psk"] = "-".join(groups)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path, "w", encoding="utf-8") as file:
        os.fchmod(file.fileno(), 0o600)
        profile.write(file, space_around_delimiters=False)


def credentials(path: Path) -> tuple[str, str]:
    """(the network's name, its password)."""
    profile = _read(path)
    name = profile["wifi"].get("ssid", "")
    if re.fullmatch(r"(\d+;)+", name):  # or else nmcli has written it back as text
        name = bytes(map(int, name.split(";")[:-1])).decode(errors="replace")
    escaped = profile["wifi-security"].get("psk", "")
    return name, re.sub(r"\\(.)", lambda found: found[1].replace("s", " "), escaped)
