"""Times mubridge beside its peers, and fails if a floor is missed.

One thread; the median of interleaved rounds; simulated EEG and emulated devices. PARTS are steps,
descent, runtime and commands by default. `interfaces` times the other commands and the Python API,
on usual inputs and on ten times those.
"""

import json
import logging
from collections.abc import Iterator, Sequence

import click
import torch
from threadpoolctl import threadpool_limits

from timings.commands import interface_rows, target_rows
from timings.descent import descent_row
from timings.rows import HEADER, Row
from timings.runtime import runtime_rows
from timings.steps import RATES_HZ, step_rows

PARTS = ("steps", "descent", "runtime", "commands", "interfaces")


def all_rows(parts: Sequence[str], sizes: Sequence[int], rounds: int) -> Iterator[Row]:
    if "steps" in parts:
        for channels in sizes:
            yield from step_rows(channels, rounds)
    if "descent" in parts:
        yield from (descent_row(channels, rounds) for channels in sizes)
    if "runtime" in parts:
        yield from runtime_rows(rounds)
    if "commands" in parts:
        yield from target_rows(rounds)
    if "interfaces" in parts:
        yield from interface_rows()


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--channels", multiple=True, type=click.Choice(list(map(str, RATES_HZ))))
@click.option("--rounds", type=click.IntRange(1), default=5, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with the table on stderr.")
def main(parts: Sequence[str], channels: Sequence[str], rounds: int, as_json: bool) -> None:
    def show(cells: Sequence[str]) -> None:
        click.echo(f"| {' | '.join(cells)} |", err=as_json)

    torch.set_num_threads(1)
    logging.getLogger("mubridge").setLevel(logging.ERROR)
    show(HEADER)
    show(["---"] * len(HEADER))
    rows = []
    with threadpool_limits(1):
        for row in all_rows(parts or PARTS[:-1], list(map(int, channels or RATES_HZ)), rounds):
            rows.append(row)
            show(row.cells())
    if as_json:
        click.echo(json.dumps([row.to_json() for row in rows], indent=2))
    if missed := [f"{row.name} ({row.input})" for row in rows if row.reaches(row.floor) is False]:
        raise click.ClickException(f"Below the floor: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
