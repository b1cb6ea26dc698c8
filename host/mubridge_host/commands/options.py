"""Options that several host commands take."""

from typing import Any

import click

from mubridge.commands.options import Number, parse_names, parse_pairs


def events(required: bool) -> Any:
    return click.option(
        "--events",
        required=required,
        metavar="T0=rest,T1=left,T2=right",
        callback=parse_pairs,
        help="The class of each event. With no rest event, the time between trials is rest.",
    )


channels = click.option(
    "--channels",
    metavar="A,B,...",
    callback=parse_names,
    help="The channels to use.  [default: those over the motor cortex]",
)
unit = click.option(
    "--unit", metavar="V|mV|uV|nV", help="What the stored numbers are, if the file has it wrong."
)
trial_seconds = click.option(
    "--trial-seconds",
    type=Number(2, 60),
    help="How long imagery lasts after a cue.  [default: the event's duration, or else 4]",
)
speed = click.option(
    "--speed", type=Number(1, 10), default=1, help="Play this many times faster than real time."
)
