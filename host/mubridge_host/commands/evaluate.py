from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import options as host_options
from mubridge_host.evaluation.protocols import PROTOCOLS


@click.command()
@click.argument("folder", type=options.FILE)
@host_options.events(required=True)
@click.option("-o", "--output", required=True, type=options.FILE, metavar="OUT.csv")
@host_options.files
@click.option(
    "--protocol",
    "protocols",
    type=click.Choice(list(PROTOCOLS), case_sensitive=False),
    multiple=True,
    default=["within-person"],
    show_default=True,
    help="What is held out. May be repeated.",
)
@click.option(
    "--model",
    "models",
    type=host_options.model_names,
    multiple=True,
    help="May be repeated.  [default: auto, unless there is a --factory]",
)
@click.option(
    "--factory",
    "factories",
    metavar="MODULE|FILE.py:FUNCTION",
    multiple=True,
    help="Makes a PyTorch module or a scikit-learn classifier from any of n_chans, n_outputs, "
    "n_times and sfreq. May be repeated.",
)
@click.option(
    "--epochs",
    type=click.IntRange(1),
    default=20,
    show_default=True,
    help="Passes over the data for a factory's PyTorch module.",
)
@host_options.population
@host_options.budget
@host_options.channels
@host_options.band()
@host_options.reading
@host_options.trial_seconds
@host_options.seed
@host_options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster: tcp://HOST:8786.")
def evaluate(folder: Path, output: Path, **settings: Any) -> None:
    """Score models on a folder of people. Run it again to resume."""
    from mubridge.errors import MubridgeError
    from mubridge_host.evaluation import evaluating

    result = evaluating.evaluate(folder, output=output, progress=True, **settings)
    if result.reused:
        options.say(f"Reused {result.reused} finished fold(s) from {output}.folds.")
    click.echo(f"{result.summary()}\n\nWrote {output}")
    if errors := result.errors:
        raise MubridgeError(
            f"{len(errors)} of {len(result.rows)} rows have no score; see the table's error "
            f"column. The first is {errors[0].file}: {errors[0].error}"
        )
