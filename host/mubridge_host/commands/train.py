from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options
from mubridge_host.commands.printing import print_bundle


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.FILE)
@host_options.events(required=True)
@host_options.bundle_output
@host_options.model
@host_options.population
@host_options.budget
@host_options.report
@host_options.channels
@click.option(
    "--hemisphere",
    type=click.Choice(["left", "right"], case_sensitive=False),
    help="Read only this side of the head, and the midline.",
)
@host_options.band()
@click.option(
    "--reference",
    metavar="average|A,B",
    help="Re-reference to the mean of all good electrodes, or of these.",
)
@click.option("--interpolate", is_flag=True, help="Rebuild bad channels from their neighbours.")
@click.option("--ica", is_flag=True, help="Remove the eyes' and the heart's components.")
@click.option("--wavelet", is_flag=True, help="Denoise each window with Coiflet-5.")
@host_options.reading
@host_options.trial_seconds
@host_options.seed
@click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"], case_sensitive=False),
    help="Where a network trains.  [default: cuda if there is one]",
)
def train(files: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Train a decoder on recordings, and score it on held-out trials."""
    from mubridge.atomic import check_output
    from mubridge_host import training

    check_output(output, [*files, settings["population"] or ""])
    if settings["report"] and settings["report"].resolve() == output.resolve():
        raise click.UsageError("--report and --output name one file. Give two.")
    bundle = training.train(files, progress=True, **settings)
    bundle.save(output)
    print_bundle(bundle, output)
