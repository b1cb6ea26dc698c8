import json
from pathlib import Path

import click

from mubridge.commands import options


@click.command()
@click.argument("config", type=options.FILE)
@options.controller_port(required=False)
@click.option("--new-key", is_flag=True, help="Replace the key, which locks other computers out.")
@click.option("--check", is_flag=True, help="Only check CONFIG, and print it with its defaults.")
def flash(config: Path, port: str | None, new_key: bool, check: bool) -> None:
    """Install the firmware, a configuration and a key on a controller."""
    from mubridge_host.controller import flashing
    from mubridge_host.controller.config_file import read_config

    if check:
        click.echo(json.dumps(read_config(config), indent=2))
        options.say(f"{config} can be used. Nothing was flashed.")
        return
    if not port:
        raise click.UsageError(
            "Give --port, or --check to check the file alone. `mubridge doctor` lists the ports."
        )
    flashed = flashing.flash(config, port, new_key=new_key, say=options.say, progress=True)
    click.echo(f"--link {flashed.link}")
    options.say(f"Flashed {flashed.name}. Its key is in {flashed.key_path}; keep that private.")
    if flashed.unfitted:
        options.say(
            "It will not arm until it is fitted. With the maintenance jumper on, reset it and "
            f"run: mubridge fit --port {port}"
        )
    else:
        options.say(
            f"Take the jumper off, reset it, and run: mubridge doctor --link {flashed.link}"
        )
