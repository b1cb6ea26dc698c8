from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options


@click.command()
@click.argument("bundle", type=options.FILE, required=False)
@click.argument("file", type=options.FILE, required=False)
@host_options.reading
@options.actions
@host_options.speed
@click.option(
    "-o",
    "--output",
    type=options.FILE,
    metavar="FOLDER",
    help="Keep the simulated user's bundle and exports here.",
)
def demo(
    bundle: Path | None,
    file: Path | None,
    actions: dict[str, str] | None,
    speed: float,
    output: Path | None,
    **reading: Any,
) -> None:
    """Watch the whole loop move a hand, with no hardware.

    It trains on a simulated user, or plays FILE to your own BUNDLE.
    """
    if bundle and (not file or output):
        raise click.UsageError("With a BUNDLE, give a recording to play and no --output.")
    if not bundle and (actions or any(reading.values())):
        raise click.UsageError("--actions and options such as --montage need a BUNDLE and a FILE.")
    options.prepare_live_process()
    from mubridge.bundle import Bundle
    from mubridge_host import demonstration
    from mubridge_host.recording import Recording

    with suppress(KeyboardInterrupt):
        if bundle and file:
            demonstration.recorded(Bundle.load(bundle), Recording(file, **reading), actions, speed)
        else:
            demonstration.simulated(output, speed)
