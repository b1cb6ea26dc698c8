from pathlib import Path
from typing import Any

import click

from mubridge.commands import options
from mubridge_host.commands import cohort_options


@click.command()
@click.argument("recordings", metavar="FOLDER|FILE...", nargs=-1, required=True, type=options.FILE)
@cohort_options.shared("T1=left,T2=right")
def analyze(recordings: tuple[Path, ...], output: Path, **settings: Any) -> None:
    """Report potentials, rhythms and scalp maps, for one person or a cohort."""
    from mubridge_host.analysis import analyzing

    results = analyzing.analyze(recordings, output=output, progress=True, **settings)
    cohort_options.print_results(results, output)
