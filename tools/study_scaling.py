"""Whether ten times the people cost a study ten times the time, and no more memory."""

import sys
import tempfile
from pathlib import Path

import click

from processes import measure
from study_speed import RECIPES

MOST_TIME, MOST_MEMORY = 11, 1.1


@click.command(help=__doc__)
@click.argument("recipes", nargs=-1, type=click.Choice(RECIPES))
@click.option("--people", type=click.IntRange(2), default=9, show_default=True, help="The fewer.")
@click.option("--networks", is_flag=True, help="Train them too. This is slow.")
def main(recipes: tuple[str, ...], people: int, networks: bool) -> None:
    faults = []
    for recipe in recipes or RECIPES:
        costs = []
        for count in (people, 10 * people):
            with tempfile.TemporaryDirectory() as scratch:
                folder = str(Path(scratch, "people"))
                call = f"simulate_cohort({recipe!r}, {folder!r}, people={count})"
                measure(
                    [sys.executable, "-c", f"from mubridge_host import simulate_cohort; {call}"]
                )
                options = [
                    "-o",
                    Path(scratch, "out"),
                    "--networks" if networks else "--no-networks",
                ]
                cost = measure(
                    [sys.executable, "-m", "mubridge", "study", recipe, folder, *options]
                )
            click.echo(f"{recipe}, {count} people: {cost.cpu_s:.1f} s CPU, {cost.megabytes:.0f} MB")
            costs.append(cost)
        few, many = costs
        if many.cpu_s > MOST_TIME * few.cpu_s or many.megabytes > MOST_MEMORY * few.megabytes:
            faults.append(f"{recipe} grows faster than its cohort.")
    if faults:
        raise click.ClickException(" ".join(faults))


if __name__ == "__main__":
    main()
