"""A release's bundle and settings, with the kit's own settings laid over them."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Protocol

from mubridge.bundle import Bundle
from mubridge.driving.ride import Ride
from mubridge.errors import MubridgeError
from mubridge.installer.layout import BUNDLE, SETTINGS
from mubridge.link import parse_link
from mubridge.loop import Loop
from mubridge.service.notifier import Notifier
from mubridge.service.settings import Settings
from mubridge.session import refuse_no_control
from mubridge.sources import LiveSource
from mubridge.sources.choice import choose_source

BAD_SETTINGS = 78  #: the exit status after which a restart would not help


class StationService(Protocol):
    """The host's part, found by an entry point since imports run from host to edge."""

    def check(self, settings: Settings) -> None: ...
    def try_out(self) -> None: ...
    def pairing_link(self, deployment: "Deployment", host: str) -> str: ...
    def run(self, deployment: "Deployment", notifier: Notifier) -> None: ...


@dataclass(frozen=True)
class Deployment:
    release: Path
    folder: Path
    shipped: Settings
    settings: Settings
    bundle: Bundle | None  #: only a station can do without

    @classmethod
    def open(cls, release: Path, own_settings: Path, folder: Path) -> "Deployment":
        if not (release / SETTINGS).is_file():
            raise MubridgeError(
                f"{release} holds no deployed kit. Make one with `mubridge deploy`, and install "
                "it or give its folder with --release."
            )
        shipped = Settings().with_file(release / SETTINGS)
        settings = shipped.with_file(own_settings) if own_settings.exists() else shipped
        bundle = Bundle.load(release / BUNDLE) if (release / BUNDLE).exists() else None
        check(settings, bundle, release / BUNDLE)
        return cls(release, folder, shipped, settings, bundle)

    def station(self) -> StationService | None:
        return _station() if self.settings.station else None


def _station() -> StationService:
    try:
        return entry_points(group="mubridge.services")["station"].load()
    except ModuleNotFoundError as error:
        raise MubridgeError(
            f"The station needs {error.name}, which this kit lacks. Deploy with --station."
        ) from error


def source(settings: Settings) -> LiveSource:
    return choose_source(settings.board, settings.port, settings.montage)


def check(settings: Settings, bundle: Bundle | None, name: object) -> None:
    """Refuse what no device, once plugged in, could mend. This opens none."""
    if bundle and not settings.allow_no_control:
        refuse_no_control(bundle, name, settings.link_address)
    if settings.link_address and parse_link(settings.link_address) == ("serial", settings.port):
        raise MubridgeError(f"The board and the link are both {settings.port}. Give each its own.")
    if settings.station:
        _station().check(settings)
    elif bundle:
        _check_device_kind(settings)
        Loop(bundle, source(settings).info, settings.meanings)
        if settings.scheme:
            Ride(bundle, settings.scheme.lower(), True)
    else:
        raise MubridgeError("Without the station, a kit needs a bundle. Deploy with one.")


def _check_device_kind(settings: Settings) -> None:
    """A real controller says whether it is a hand or a chair only once it is plugged in."""
    if settings.scheme and settings.actions:
        raise MubridgeError("A scheme is for a chair, and actions are for a hand. Give only one.")
    kind, chair = parse_link(settings.link_address or "virtual")
    if kind == "virtual" and settings.scheme and not chair:
        raise MubridgeError(f"A scheme needs a chair's link, and the link is {settings.link}.")
    if kind == "virtual" and settings.actions and chair:
        raise MubridgeError(f"Actions need a hand's link, and the link is {settings.link}.")
