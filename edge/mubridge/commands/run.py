import math
from contextlib import suppress
from pathlib import Path

import click

from mubridge.commands import options


@click.command()
@options.bundle
@click.option(
    "--board",
    required=True,
    help="cyton, cyton-daisy, ganglion, ganglion-native, or another BrainFlow board's name.",
)
@click.option("--port", help="The board's serial port, mac:ADDRESS or ip:ADDRESS:PORT.")
@options.montage(required=True)
@options.link("The controller. Without it, commands are only shown.")
@options.actions
@options.decisions
@click.option("--seconds", type=options.Number(min=0), help="Stop after this much signal.")
@click.option(
    "--allow-no-control", is_flag=True, help="Drive a device even if training found no control."
)
def run(
    bundle: Path,
    board: str,
    port: str | None,
    montage: list[str],
    link: str | None,
    actions: dict[str, str] | None,
    decisions: Path | None,
    seconds: float | None,
    allow_no_control: bool,
) -> None:
    """Decode a live board and drive the actuator."""
    options.prepare_live_process()
    from mubridge.atomic import check_output
    from mubridge.bundle import NO_CONTROL, Bundle
    from mubridge.errors import MubridgeError
    from mubridge.link import is_virtual
    from mubridge.session import run_live
    from mubridge.sources.board import Board

    if decisions:
        check_output(decisions, [bundle])
    with suppress(KeyboardInterrupt):
        loaded = Bundle.load(bundle)
        if loaded.verdict == NO_CONTROL and link and not is_virtual(link) and not allow_no_control:
            raise MubridgeError(
                f"Training found no control with {bundle}, so its commands would come by chance. "
                "Calibrate again, try it with --link virtual, or add --allow-no-control."
            )
        if loaded.policy.threshold is None:
            options.say(f"{bundle} has no threshold, so it will make no command.")
        run_live(
            loaded,
            Board(board, port, montage),
            link,
            actions=actions,
            decisions=decisions,
            seconds=math.inf if seconds is None else seconds,
        )
