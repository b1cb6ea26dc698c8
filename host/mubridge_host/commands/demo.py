from contextlib import suppress
from pathlib import Path

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options


@click.command()
@click.argument("bundle", type=options.FILE, required=False)
@click.argument("file", type=options.FILE, required=False)
@options.montage()
@host_options.unit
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
    montage: list[str] | None,
    unit: str | None,
    actions: dict[str, str] | None,
    speed: float,
    output: Path | None,
) -> None:
    """Watch the whole loop move a hand, with no hardware.

    It trains on a simulated user, or plays FILE to your own BUNDLE.
    """
    if bundle and (not file or output):
        raise click.UsageError("With a BUNDLE, give a recording to play and no --output.")
    if not bundle and (montage or unit or actions):
        raise click.UsageError("--montage, --unit and --actions need a BUNDLE and a FILE.")
    options.prepare_live_process()
    from mubridge.bundle import Bundle
    from mubridge_host import demonstration
    from mubridge_host.recording import Recording

    with suppress(KeyboardInterrupt):
        if bundle and file:
            demonstration.recorded(
                Bundle.load(bundle), Recording(file, montage, unit), actions, speed
            )
        else:
            demonstration.simulated(output, speed)
