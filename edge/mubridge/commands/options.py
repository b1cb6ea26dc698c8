"""Options that several commands take, and how their text is read."""

import math
import os
import re
import signal
from pathlib import Path
from typing import Any

import click

from mubridge.atomic import refuse_bundle_name
from mubridge.errors import MubridgeError

FILE = click.Path(path_type=Path, readable=False)


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split(r"[,;\n]", text.strip(",; \r\n"))]


def parse_names(_: click.Context, option: click.Parameter, text: str | None) -> list[str] | None:
    """`A,B,C`. An empty place is an error, since it would shift every name after it."""
    if text is None:
        return None
    names = _items(text)
    if not all(names):
        raise click.BadParameter(f"{text!r} has an empty name. Write - for an unused input.")
    return names


def parse_pairs(
    _: click.Context, option: click.Parameter, text: str | None
) -> dict[str, str] | None:
    """`A=x,B=y`."""
    if text is None:
        return None
    pairs: dict[str, str] = {}
    for item in filter(None, _items(text)):
        key, _equals, value = (part.strip() for part in item.rpartition("="))
        if not key or not value or "=" in key:
            raise click.BadParameter(f"{item!r} is not one pair. Write {option.metavar}.")
        if pairs.setdefault(key, value) != value:
            raise click.BadParameter(f"{key} is given two meanings. Give it one.")
    if not pairs:
        raise click.BadParameter(f"it is empty. Write {option.metavar}.")
    return pairs


class Number(click.FloatRange):
    """A range that also refuses `nan`, which passes every comparison."""

    name = "number"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def montage() -> Any:
    return click.option(
        "--montage",
        metavar="A,B,...",
        callback=parse_names,
        help="The electrode on each input, in order; - marks an unused one.",
    )


def link(purpose: str, required: bool = False) -> Any:
    metavar = "serial:PORT|ble:NAME|virtual[:chair]"
    return click.option("--link", required=required, metavar=metavar, help=purpose)


def controller_port(required: bool) -> Any:
    purpose = "The controller's USB port, such as /dev/ttyACM0."
    return click.option("--port", required=required, metavar="PORT", help=purpose)


def _not_a_bundle(_: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    try:
        if path:
            refuse_bundle_name(path)
    except MubridgeError as error:
        raise click.BadParameter(str(error)) from error
    return path


actions = click.option(
    "--actions",
    metavar="CLASS=open|close|toggle,...",
    callback=parse_pairs,
    help="What each class does. With two hands, add the side: toggle-left.  "
    "[default: left=open,right=close]",
)
bundle = click.argument("bundle", type=FILE)
decisions = click.option(
    "--decisions",
    type=FILE,
    metavar="OUT.csv",
    callback=_not_a_bundle,
    help="Write a row for every 40 ms hop.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def say(text: str) -> None:
    click.echo(text, err=True)


def prepare_live_process() -> None:
    """Call before NumPy is imported."""
    # A hop's products are tiny: a BLAS thread pool would cost start-up time and add jitter.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
