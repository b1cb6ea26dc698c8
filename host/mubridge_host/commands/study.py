from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import cohort_options
from mubridge_host.studies import RECIPES


@click.command()
@click.argument("recipe", type=click.Choice(list(RECIPES), case_sensitive=False))
@click.argument("recordings", metavar="[FOLDER|FILE...]", nargs=-1, type=options.FILE)
@click.option("--simulate", is_flag=True, help="Use a simulated cohort with known effects.")
@click.option("--people", type=int, metavar="N", help="How many people to simulate.")
@click.option("--effect", type=float, help="Scales the simulated effects; 0 is none.  [default: 1]")
@click.option(
    "--networks/--no-networks",
    default=None,
    help="They take most of the time.  [default: if mubridge[deep] is installed]",
)
@cohort_options.shared("LABEL=CLASS,...")
def study(recipe: str, recordings: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Run a published study's method, and show its results beside ours."""
    from mubridge_host.studies import studying

    results = studying.study(recipe, recordings or None, output=output, progress=True, **settings)
    cohort_options.print_results(results, output)
