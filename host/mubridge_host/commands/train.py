from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options
from mubridge_host.models import MODELS


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.FILE)
@host_options.events(required=True)
@click.option("-o", "--output", required=True, type=options.FILE, metavar="OUT.mubridge")
@click.option(
    "--model",
    type=click.Choice(list(MODELS), case_sensitive=False),
    default="csp-lda",
    show_default=True,
)
@host_options.channels
@options.montage()
@host_options.unit
@host_options.trial_seconds
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="EEGNet's random seed.")
@click.option(
    "--device",
    type=click.Choice(["cpu", "cuda"], case_sensitive=False),
    help="Where EEGNet trains.  [default: cuda if there is one]",
)
def train(files: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Train a decoder on recordings, and score it on held-out trials."""
    from mubridge.atomic import check_output
    from mubridge_host import training
    from mubridge_host.scoring import describe_trials

    check_output(output, files)
    bundle = training.train(files, progress=True, **settings)
    bundle.save(output)
    score = bundle.training["held_out"]
    click.echo(f"Wrote {output}: {bundle.model} for {', '.join(bundle.classes)}")
    click.echo(f"Channels   {','.join(bundle.channels)}")
    click.echo(f"Threshold  {bundle.policy.threshold:g}")
    click.echo(f"Held out   {describe_trials(score)}")
    if score["interval_95"][0] <= score["chance"]:
        click.echo("The interval includes chance: this does not yet show any control.")
