import math
from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from mubridge.commands import options
from mubridge.driving.schemes import SCHEMES


@click.command()
@options.bundle
@click.option(
    "--board",
    required=True,
    help="cyton, cyton-daisy, ganglion, ganglion-native, another BrainFlow board, or lsl.",
)
@click.option(
    "--port", help="The board's serial port, mac:ADDRESS or ip:ADDRESS:PORT; or a stream's name."
)
@options.montage()
@click.option("--unit", metavar="V|mV|uV|nV", help="An LSL stream's unit, if it does not say.")
@options.link("The controller. Without it, commands are only shown.")
@options.actions
@click.option(
    "--scheme",
    type=click.Choice(list(SCHEMES), case_sensitive=False),
    help="How a chair is steered.  [default: the quickest that the bundle's classes allow]",
)
@options.decisions
@click.option(
    "--record",
    type=options.FILE,
    metavar="FOLDER",
    help="The BIDS tree to record into.  [default: ~/.local/share/mubridge/recordings]",
)
@click.option("--no-record", is_flag=True, help="Keep no EEG.")
@click.option("--subject", help="Whose recording it is.  [default: the bundle's name]")
@click.option("--lsl-outlet", metavar="NAME", help="Offer the decisions to the network, over LSL.")
@click.option("--seconds", type=options.Number(min=0), help="Stop after this much signal.")
@click.option(
    "--allow-no-control", is_flag=True, help="Drive a device even if training found no control."
)
def run(
    bundle: Path,
    board: str,
    port: str | None,
    montage: list[str] | None,
    unit: str | None,
    link: str | None,
    actions: dict[str, str] | None,
    scheme: str | None,
    decisions: Path | None,
    record: Path | None,
    no_record: bool,
    subject: str | None,
    lsl_outlet: str | None,
    seconds: float | None,
    allow_no_control: bool,
) -> None:
    """Decode a live board and drive the actuator."""
    options.prepare_live_process()
    from mubridge.atomic import check_output
    from mubridge.bundle import Bundle
    from mubridge.errors import MubridgeError
    from mubridge.folders import data_folder
    from mubridge.recorder.bids import Place, subject_label
    from mubridge.session import refuse_no_control, run_live
    from mubridge.sources.choice import choose_source

    if no_record and record:
        raise click.UsageError("--record and --no-record contradict each other. Give one.")
    subject = subject_label(subject, bundle)
    root = record or data_folder() / "recordings"
    claim = partial(Place.claim_next, root, subject, "run")
    if decisions:
        check_output(decisions, [bundle])
    with suppress(KeyboardInterrupt):
        loaded = Bundle.load(bundle)
        if not allow_no_control:
            try:
                refuse_no_control(loaded, bundle, link)
            except MubridgeError as error:
                raise MubridgeError(f"{error} Or add --allow-no-control.") from error
        if loaded.policy.threshold is None:
            options.say(f"{bundle} has no threshold, so it will make no command.")
        run_live(
            loaded,
            choose_source(board, port, montage, unit),
            link,
            actions=actions,
            scheme=scheme,
            decisions=decisions,
            record=None if no_record else claim,
            outlet_name=lsl_outlet,
            seconds=math.inf if seconds is None else seconds,
        )
