"""Options that several host commands take."""

import re
from typing import Any

import click

from mubridge.commands.options import FILE, Number, montage, parse_names, parse_pairs
from mubridge_host.models import AUTO, MODEL_NAMES


def events(required: bool) -> Any:
    return click.option(
        "--events",
        required=required,
        metavar="T0=rest,T1=left,T2=right",
        callback=parse_pairs,
        help="The class of each event. With no rest event, the time between trials is rest.",
    )


def _parse_band(_: Any, __: Any, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    number = r"\s*(\d+(?:\.\d*)?|\.\d+)\s*(?:hz)?\s*"
    if not (found := re.fullmatch(rf"{number}(?:[-\u2013,:]|to){number}", text.lower())):
        raise click.BadParameter(f"{text!r} is not a band. Write LOW-HIGH in Hz, such as 8-30.")
    return float(found[1]), float(found[2])


def band(required: bool = False) -> Any:
    given: dict[str, Any] = {"required": True} if required else {"default": "8-30"}
    return click.option(
        "--band",
        metavar="LOW-HIGH",
        callback=_parse_band,
        help="The pass band in Hz. Below 7 Hz a decoder can learn gaze.",
        show_default=True,
        **given,
    )


model_names = click.Choice(MODEL_NAMES, case_sensitive=False)
model = click.option("--model", type=model_names, default=AUTO, show_default=True)
population = click.option(
    "--population",
    metavar="BUNDLE|none",
    help="A model of other people, or an earlier one of this person, to start from.",
)
budget = click.option(
    "--budget",
    "unwanted_per_minute",
    type=float,
    metavar="N",
    default=1,
    show_default=True,
    help="The unwanted commands a minute that the policy may make, such as 0.5.",
)
files = click.option(
    "--files",
    metavar="GLOB,...",
    callback=parse_names,
    help="Use only these recordings, such as '*R04.edf,*R08.edf'.  [default: all]",
)
bundle_output = click.option("-o", "--output", required=True, type=FILE, metavar="OUT.mubridge")
report = click.option("--report", type=FILE, metavar="OUT.html", help="Write a page of the scores.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For all that is random."
)
jobs = click.option(
    "--jobs", type=int, default=1, help="How many processes to use; -1 is one for each core."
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
_HINTS = {
    "rate": ("HZ", float, "The sampling rate, if the file does not say."),
    "gain": ("N", float, "A Cyton's gain, such as 24. SD-card files do not hold it."),
    "recorded-with": ("BOARD", str, "The board behind a BrainFlow file, such as cyton."),
    "stream": ("NAME", str, "Which stream of an XDF file is the EEG."),
    "label-column": ("NAME", str, "The column that holds the events, by name or number."),
    "event-table": ("FILE", str, "A table of events. In its name, {name} is each recording's."),
    "event-times": (
        "s|ms|samples|clock",
        str.lower,
        "What that table's onsets count, if it does not say.",
    ),
}
HINT_NAMES = tuple(name.replace("-", "_") for name in _HINTS)


def hints(command: Any, prefix: str = "") -> Any:
    """What a recording may not say. `prefix` is for a command that has a --rate of its own."""
    for name, (metavar, kind, purpose) in reversed(_HINTS.items()):
        flag = f"--{prefix if name == 'rate' else ''}{name}"
        command = click.option(flag, type=kind, metavar=metavar, help=purpose)(command)
    return command


def reading(command: Any) -> Any:
    """Every keyword of `Recording`."""
    return montage()(unit(hints(command)))


trial_seconds = click.option(
    "--trial-seconds",
    type=Number(2, 60),
    help="How long imagery lasts after a cue.  [default: the event's duration, or else 4]",
)
speed = click.option(
    "--speed", type=Number(1, 10), default=1, help="Play this many times faster than real time."
)
