"""Makes the folder or archive that installs a kit with no network."""

import json
import shutil
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from mubridge.bundle import Bundle, locate
from mubridge.checksum import checksum
from mubridge.decoders.imported_runtimes import ONNX_FILE
from mubridge.errors import MubridgeError
from mubridge.fields import Fields
from mubridge.installer import hotspot, layout
from mubridge.installer.manifest import Manifest
from mubridge.installer.targets import TARGETS
from mubridge.service import deployment, self_test
from mubridge.service.settings import Settings
from mubridge.sources.catalogue import CYTONS
from mubridge_firmware import keys
from mubridge_host.deploy import system_files, wheels
from mubridge_host.deploy.own_wheel import write_own_wheel
from mubridge_host.deploy.packing import packed


def deploy(
    bundle: str | Path | None,
    output: str | Path,
    target: str,
    settings: Settings,
    *,
    key: bytes | None = None,
    hotspot_name: str | None = None,
    hotspot_password: str | None = None,
    say: Callable[[str], None] = lambda _: None,
    progress: bool = False,
) -> Manifest:
    """`output` is a folder, a .tar or a .tar.gz. With a secret in it, it is its owner's alone."""
    if target not in TARGETS:
        raise MubridgeError(f"There is no target {target}. Give one of {', '.join(TARGETS)}.")
    if hotspot_name is not None:
        hotspot.check(hotspot_name, hotspot_password)
    settings = Settings().with_fields(Fields(vars(settings)))
    if settings.board not in CYTONS:
        raise MubridgeError(
            f"The {settings.board} board needs BrainFlow's library, which has no wheel for ARM. "
            f"A deployed kit reads {' or '.join(CYTONS)}."
        )
    loaded = Bundle.load(bundle) if bundle else None
    deployment.check(settings, loaded, bundle)
    if loaded and loaded.policy.threshold is None:
        say(f"{bundle} has no threshold, so it will make no command.")
    extras = ["host"] * settings.station + ["onnx"] * bool(loaded and ONNX_FILE in loaded.files)
    secrets = {
        layout.KEY: key and json.dumps(keys.stored(key)),
        layout.HOTSPOT_PASSWORD: hotspot_name and hotspot_password,
    }
    with packed(Path(output), private=any(secrets.values())) as folder:
        (folder / layout.SETTINGS).write_text(settings.to_toml(), "utf-8")
        if bundle:
            shutil.copyfile(locate(bundle), folder / layout.BUNDLE)
        for name, text in secrets.items():
            if text:
                (folder / layout.SECRETS).mkdir(0o700, exist_ok=True)
                (folder / name).touch(0o600)
                (folder / name).write_text(text)
        system_files.write(folder / layout.SYSTEM, settings.station)
        own = write_own_wheel(folder / layout.WHEELS)
        say(f"Choosing the wheels for {TARGETS[target]}.")
        wheels.fetch(own, extras, TARGETS[target], progress)
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        manifest = Manifest(
            mubridge=version("mubridge"),
            platform=TARGETS[target],
            bundle=Path(bundle).name if bundle else None,
            hotspot=hotspot_name,
            answers=self_test.answers(loaded or Bundle.load(self_test.STAND_IN)),
            sha256={path.relative_to(folder).as_posix(): checksum(path) for path in files},
        )
        (folder / layout.MANIFEST).write_text(manifest.to_json())
        system_files.write_launcher(folder, own, manifest)
    return manifest
