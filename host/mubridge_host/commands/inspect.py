import json
from pathlib import Path

import click

from mubridge.commands import options


@click.command()
@click.argument("file", type=options.FILE)
@options.montage()
@options.as_json
def inspect(file: Path, montage: list[str] | None, as_json: bool) -> None:
    """Show a recording's channels, rate and events."""
    from mubridge_host import recording

    found = recording.inspect(file, montage)
    if as_json:
        click.echo(json.dumps(found, indent=2))
        return
    click.echo(
        f"Length    {found['seconds']:.1f} s: {found['samples']} samples at {found['rate_hz']:g} Hz"
    )
    click.echo(f"Channels  {len(found['channels'])}: {', '.join(found['channels'])}")
    click.echo(f"Motor     {', '.join(found['sensorimotor']) or 'none named'}")
    counts = [f"{label} ({count})" for label, count in found["events"].items()]
    click.echo(f"Events    {', '.join(counts) or 'none'}")
