import shlex
from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge.installer.targets import TARGETS

_NOT_WITH_STATION = ("actions", "scheme", "subject", "no_record", "recordings_limit_mb")


@click.command()
@click.argument("bundle", type=options.FILE, required=False)
@click.option(
    "--target", type=click.Choice(list(TARGETS), False), required=True, help="The kit's system."
)
@click.option("-o", "--output", type=options.FILE, required=True, help="A .tar.gz, or a folder.")
@click.option("--board", help="cyton or cyton-daisy.  [default: cyton]")
@click.option("--port", help="The dongle on the kit.  [default: /dev/mubridge-eeg]")
@options.montage()
@options.link("The controller, or none.  [default: serial:/dev/mubridge-controller]")
@options.actions
@click.option("--scheme", help="How a chair is steered: direct, two or scan.")
@click.option("--key", metavar="NAME|FILE|none", help="The controller's.  [default: the only one]")
@click.option("--subject", help="Whose recordings they are.  [default: the bundle's name]")
@click.option("--no-record", is_flag=True, help="Keep no EEG.")
@click.option("--recordings-limit-mb", type=int, help="Where recording stops.  [default: 8000]")
@click.option(
    "--allow-no-control", is_flag=True, help="Drive a device even if training found no control."
)
@click.option("--station", is_flag=True, help="Serve the station. BUNDLE is then optional.")
@click.option("--https", is_flag=True, help="Serve it with a self-signed certificate.")
@click.option("--hotspot", metavar="NAME", help="Give the kit a Wi-Fi network of its own.")
@click.option("--hotspot-password", help="[default: the kit's last, or a random one]")
def deploy(
    bundle: Path | None,
    target: str,
    output: Path,
    key: str | None,
    hotspot: str | None,
    hotspot_password: str | None,
    **given: Any,
) -> None:
    """Make an archive that installs a kit on a Pi or Jetson, with no network."""
    given = {
        name: value for name, value in given.items() if value is not None and value is not False
    }
    if hotspot_password is not None and hotspot is None:
        raise click.UsageError("--hotspot-password needs --hotspot.")
    if "station" not in given and (not bundle or "https" in given):
        raise click.UsageError(
            "--https needs --station." if bundle else "Give BUNDLE or --station."
        )
    if "station" in given and (unused := [name for name in _NOT_WITH_STATION if name in given]):
        option = f"--{unused[0].replace('_', '-')}"
        raise click.UsageError(f"{option} is not for the station, which has its own settings.")
    options.prepare_live_process()  # so that SIGTERM leaves nothing half-written
    import uv  # noqa: F401 - a base install is told of the extra before anything else

    from mubridge import keyring
    from mubridge.link import is_virtual
    from mubridge.recorder.bids import subject_label
    from mubridge.service.settings import Settings
    from mubridge_firmware import keys
    from mubridge_host import deploy as deploying
    from mubridge_host.deploy.packing import folder_name, is_tar

    given["record"] = not given.pop("no_record", False)
    given["actions"] = [f"{name}={action}" for name, action in given.get("actions", {}).items()]
    given["subject"] = subject_label(given.get("subject"), bundle)
    settings = Settings(**given)
    address = settings.link_address
    needs_key = settings.station or bool(address and not is_virtual(address))
    chosen = keyring.choose(key) if key or needs_key else None
    deploying.deploy(
        bundle,
        output,
        target,
        settings,
        key=chosen,
        hotspot_name=hotspot,
        hotspot_password=hotspot_password,
        say=options.say,
        progress=True,
    )
    click.echo(output)
    secrets = [f"the key of {keys.kit_name(keys.kit_id(chosen))}"] if chosen else []
    secrets += ["the Wi-Fi password"] if hotspot_password else []
    if secrets:
        options.say(
            f"It holds {' and '.join(secrets)}, so only you can read it. Keep it private, and "
            "delete it from the kit afterwards."
        )
    if needs_key and not chosen:
        options.say(
            "It holds no controller's key, so it moves nothing unless the kit has one. For a new "
            "kit, run `mubridge flash` on this computer, and deploy again."
        )
    unpack = f"tar xf {shlex.quote(output.name)} && " * is_tar(output)
    launcher = shlex.quote(f"{folder_name(output)}/install")
    options.say(f"Copy it to the kit, and there run: {unpack}sudo sh {launcher}")
