import re
from pathlib import Path
from typing import Any

import click

from mubridge.commands import options


def _parse_numbers(context: click.Context, option: click.Parameter, text: str) -> list[int]:
    """`1-5,8`, where the files' own `S001` and `R04` are numbers too."""
    numbers: list[int] = []
    for item in options.parse_names(context, option, text) or ():
        found = re.fullmatch(r"[sr]?(\d{1,4})(?:\s*[-\u2013]\s*[sr]?(\d{1,4}))?", item.lower())
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise click.BadParameter(f"{item!r} is no number or rising range. Write 1-5,8.")
        numbers += span
    return numbers


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--people", metavar="1-5,8", default="1-109", show_default=True, callback=_parse_numbers
)
@click.option(
    "--runs",
    metavar="N,...",
    default="4,8,12",
    show_default=True,
    callback=_parse_numbers,
    help="Left or right fist: 4,8,12 imagined and 3,7,11 executed. Fists or feet: 6,10,14 "
    "imagined and 5,9,13 executed. Rest: 1,2.",
)
@click.option("--from", "mirror", metavar="URL", help="A site that mirrors PhysioNet's files/.")
def download(folder: Path, **settings: Any) -> None:
    """Fetch PhysioNet's motor imagery recordings, or those that FOLDER lacks."""
    from mubridge_host import downloading

    paths = downloading.download(folder, progress=True, **settings)
    people = len({path.parent for path in paths})
    who = "one person" if people == 1 else f"{people} people"
    click.echo(f"{folder} has the {len(paths)} recording(s) of {who}, with the right checksums.")
    click.echo(downloading.CREDIT)
