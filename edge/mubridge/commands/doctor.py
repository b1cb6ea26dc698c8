from collections.abc import Iterable

import click

from mubridge.checkup import Finding
from mubridge.commands import options


@click.command()
@click.option("--board", help="cyton, cyton-daisy, ganglion, or another BrainFlow board.")
@click.option("--port", help="The board's serial port, mac:ADDRESS or ip:ADDRESS:PORT.")
@options.montage()
@options.link("The controller.")
@click.option("--link-only", is_flag=True, help="Ask for no buttons, and move nothing.")
def doctor(
    board: str | None,
    port: str | None,
    montage: list[str] | None,
    link: str | None,
    link_only: bool,
) -> None:
    """Check this computer, a board and its electrodes, or a controller."""
    from mubridge.sources.choice import LSL

    if (port or montage) and not board:
        raise click.UsageError(
            "--port and --montage describe a board, so add --board. A controller takes --link."
        )
    if board and board.strip().lower() == LSL:
        raise click.UsageError("doctor checks boards. Try an LSL stream with `mubridge run`.")
    if link_only and not link:
        raise click.UsageError("--link-only needs --link, such as --link serial:/dev/ttyACM0.")
    if board or not link:
        _report(_computer_and_board(board, port, montage or []))
    if link:
        _check_controller(link, link_only)


def _report(findings: Iterable[Finding]) -> None:
    failed = False
    for finding in findings:
        click.echo(finding)
        failed = failed or finding.passed is False
    if failed:
        raise click.ClickException("Mend that, then run `mubridge doctor` again.")


def _computer_and_board(
    board: str | None, port: str | None, montage: list[str]
) -> Iterable[Finding]:
    from mubridge.checkup.machine import check_computer, check_ports
    from mubridge.checkup.stream import check_board

    yield from check_computer()
    if board:
        yield from check_board(board, port, montage)
    else:
        yield from check_ports()
        options.say("Add --board and --port to check a board, or --link to check a controller.")


def _check_controller(link: str, link_only: bool) -> None:
    from mubridge.advice import advise
    from mubridge.checkup import controller
    from mubridge.link import announce_search, is_virtual, open_link
    from mubridge.operator import Operator

    with open_link(link) as opened:
        announce_search(link)
        operator = Operator(opened, options.say)
        _report(controller.check_link(opened))
        if not link_only:
            if not is_virtual(link):  # which has no switch to press
                _report(controller.check_switches(operator, options.say))
            _report(controller.check_actuators(operator, options.say))
        elif not opened.status.armed:
            options.say(advise(opened.status))
