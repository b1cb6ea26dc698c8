"""The station as a deployed kit's service. `mubridge service` finds it by an entry point."""

import io
from contextlib import redirect_stdout
from importlib import import_module

from mubridge.errors import MubridgeError
from mubridge.fields import Fields
from mubridge.folders import make_private
from mubridge.installer.layout import BUNDLE
from mubridge.service.deployment import Deployment
from mubridge.service.notifier import Notifier
from mubridge.service.settings import Settings
from mubridge_host.station import serving
from mubridge_host.station.store import settings as stored
from mubridge_host.station.store.access import Access
from mubridge_host.station.store.folder import Folder
from mubridge_host.station.web import kit

# The two processes, and what they import only once a calibration is under way.
_LATER = (
    "mubridge_host.station.live.__main__",
    "mubridge_host.station.live.training_process",
    "mubridge_host.training",
    "mubridge_host.replaying",
    "mubridge_host.models.riemann",
    "pyriemann.tangentspace",
)


def check(settings: Settings) -> None:
    if not settings.link_address:
        raise MubridgeError("The station always has a link. To move nothing, give virtual.")
    if not settings.record:
        raise MubridgeError("The station records its sessions, so it cannot take record = false.")
    _devices(settings)
    serving.split_listen(settings.listen)


def try_out() -> None:
    """Sessions and training run in other processes, and would fail only on the day."""
    for name in _LATER:
        import_module(name)


def pairing_link(deployment: Deployment, host: str) -> str:
    address = serving.address(*serving.split_listen(deployment.settings.listen), host)
    token = Access(_folder(deployment).access).token
    return kit.pairing_link(address, token, deployment.settings.https)


def run(deployment: Deployment, notifier: Notifier) -> None:
    settings, folder = deployment.settings, _folder(deployment)
    if not folder.settings.exists():  # from then on, they are the Kit page's
        _devices(settings).save(folder.settings)
    status = f"Serving the station on {settings.listen}. For its link: sudo mubridge-kit status"
    with redirect_stdout(io.StringIO()):  # the link holds the token, and must stay out of the log
        serving.serve(
            folder.path,
            settings.listen,
            bundle=deployment.release / BUNDLE if deployment.bundle else None,
            https=settings.https,
            heartbeat=lambda: notifier.alive(status),
        )


def _folder(deployment: Deployment) -> Folder:
    folder = Folder(deployment.folder / "station")
    make_private(folder.path)
    return folder


def _devices(settings: Settings) -> stored.Settings:
    devices = {name: getattr(settings, name) for name in ("board", "port", "montage")}
    return stored.Settings.read(Fields({**devices, "link": settings.link}))  # pyright: ignore[reportArgumentType]
