"""Where things are, in an archive and on a kit."""

from __future__ import annotations

from pathlib import Path

USER = "mubridge"
UNIT = "mubridge.service"

# In an archive. A release has them too, but for the wheels and the secrets.
MANIFEST, SETTINGS, BUNDLE = "manifest.json", "settings.toml", "bundle.mubridge"
WHEELS, SYSTEM, SECRETS = "wheels", "system", "secrets"
KEY, HOTSPOT_PASSWORD = f"{SECRETS}/key.json", f"{SECRETS}/hotspot-password"

#: Each is a symbolic link through `current`, so that one rename changes them all.
LINKS = {
    f"etc/systemd/system/{UNIT}": f"{SYSTEM}/{UNIT}",
    "etc/systemd/journald@mubridge.conf": f"{SYSTEM}/journald.conf",
    "etc/udev/rules.d/99-mubridge.rules": f"{SYSTEM}/udev.rules",
    "etc/polkit-1/rules.d/50-mubridge.rules": f"{SYSTEM}/polkit.rules",
    "etc/polkit-1/localauthority/50-local.d/mubridge.pkla": f"{SYSTEM}/polkit.pkla",
    "usr/local/bin/mubridge": "bin/mubridge",
    "usr/local/bin/mubridge-kit": "bin/mubridge-kit",
}


class Layout:
    def __init__(self, root: Path = Path("/")) -> None:
        self.root = root
        self.programs = root / "opt/mubridge"
        self.releases, self.current = self.programs / "releases", self.programs / "current"
        self.settings = root / "etc/mubridge/settings.toml"
        self.data = root / "var/lib/mubridge"  # the service's home
        self.keys = self.data / ".config/mubridge/keys"
        self.hotspot = root / "etc/NetworkManager/system-connections/mubridge.nmconnection"
        self.enabled = root / "etc/systemd/system/multi-user.target.wants" / UNIT

    def links(self) -> dict[Path, Path]:
        links = {self.root / link: self.current / target for link, target in LINKS.items()}
        return {**links, self.enabled: self.root / "etc/systemd/system" / UNIT}
