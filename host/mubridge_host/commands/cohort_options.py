"""What `analyze` and `study` share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mubridge.commands.options import FILE, parse_pairs
from mubridge_host.commands import options

if TYPE_CHECKING:
    from mubridge_host.analysis.results import Results


def shared(example: str) -> Callable[[Any], Any]:
    decorators = [
        click.option(
            "-o",
            "--output",
            required=True,
            type=FILE,
            metavar="FOLDER",
            help="For the report, its tables and its figures.",
        ),
        click.option(
            "--events",
            metavar=example,
            callback=parse_pairs,
            help="What each cue means. PhysioNet's and the station's own need none.",
        ),
        options.files,
        click.option(
            "--participants",
            type=FILE,
            metavar="TABLE",
            help="Groups, affected sides and conditions.  [default: FOLDER/participants.tsv]",
        ),
        click.option(
            "--reference",
            metavar="A,B|average|none",
            help="For potentials, spectra and maps.  [default: the method's, or the nearest]",
        ),
        click.option(
            "--ica/--no-ica", default=True, help="Whether those lose eye and heart components."
        ),
        options.reading,
        options.seed,
        options.jobs,
    ]

    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def print_results(results: "Results", output: Path) -> None:
    from mubridge_host.analysis.results import REPORT

    click.echo(f"{results.summary()}\n\nWrote {output / REPORT}, with its tables and figures.")
