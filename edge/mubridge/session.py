"""A live run as the commands offer it: source, loop, link, terminal view and what is kept."""

import gc
import math
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from mubridge.bundle import NO_CONTROL, Bundle
from mubridge.decision_log import DecisionLog
from mubridge.errors import MubridgeError
from mubridge.link import announce_search, is_virtual, open_link
from mubridge.loop import Loop, Observer
from mubridge.operator import Operator
from mubridge.pipeline import Decision
from mubridge.recorder import Recorder
from mubridge.recorder.bids import Place
from mubridge.relay import Relay
from mubridge.sources import LiveSource
from mubridge.status import Kit, Status
from mubridge.view import Report, View


def refuse_no_control(bundle: Bundle, name: object, link: str | None) -> None:
    if bundle.verdict == NO_CONTROL and link and not is_virtual(link):
        raise MubridgeError(
            f"Training found no control with {name}, so its commands would come by chance. "
            "Calibrate again, or try it with --link virtual."
        )


def run_live(
    bundle: Bundle,
    board: LiveSource,
    link_address: str | None,
    *,
    actions: Mapping[str, str] | None = None,
    scheme: str | None = None,
    decisions: Path | None = None,
    record: Callable[[], Place] | None = None,
    outlet_name: str | None = None,
    seconds: float = math.inf,
    cue: Callable[[float], str] | None = None,
    observer: Observer | None = None,
) -> None:
    """`record` is called once the devices have answered, so that a false start leaves nothing."""
    loop = Loop(bundle, board.info, actions)
    # The link is entered on the inner stack, so the hand stops before anything slow is closed.
    with ExitStack() as outputs, ExitStack() as devices:
        link = devices.enter_context(open_link(link_address)) if link_address else None
        outputs.enter_context(board)
        kit = None
        if link and link_address:
            announce_search(link_address)
            kit = link.connect()
            if is_virtual(link_address):
                Operator(link).wait_until_ready()  # it arms itself, so do not ask the user to
        if kit and link_address and kit.is_chair:
            if actions:
                raise MubridgeError(f"{kit.name} drives a chair, which takes no --actions.")
            show, driving = _ride(loop, bundle, scheme, is_virtual(link_address), outputs)
        elif scheme:
            raise MubridgeError("--scheme needs a chair's --link, such as virtual:chair.")
        else:
            show, driving = _hands(loop, bundle, kit, cue, outputs)
        relays = []
        recorder = outlet = None
        if outlet_name:
            from mubridge.outlet import Outlet

            outlet = outputs.enter_context(Outlet(outlet_name, bundle.classes))
        if record:
            recorder = outputs.enter_context(Recorder(place := record(), board.info, bundle))
            print(f"Recording to {place.header}", file=sys.stderr)
        if decisions:
            relays.append(_log_relay(decisions, bundle, outputs))

        def observe(decision: Decision | None, status: Status | None) -> None:
            for relay in relays:  # first, so that after Ctrl-C the log holds all that others saw
                relay.put((decision, status))
            if outlet and decision:
                outlet.decision(decision, time.monotonic())
            show(decision, status)
            if observer:
                observer(decision, status)

        print(f"{driving} Ctrl-C stops.", file=sys.stderr)
        gc.freeze()  # a full collection of start-up objects would delay a hop by milliseconds
        outputs.callback(gc.unfreeze)
        loop.run(board, link, observe, seconds, recorder)


def _hands(
    loop: Loop,
    bundle: Bundle,
    kit: Kit | None,
    cue: Callable[[float], str] | None,
    stack: ExitStack,
) -> tuple[Observer, str]:
    """What shows each hop, and what to say first."""
    if kit:
        loop.hand.attach(kit)
    relay = stack.enter_context(Relay(View(bundle.classes, loop.hand.actions, kit, cue).show))
    meanings = ", ".join(f"{name} = {action}" for name, action in loop.hand.actions.items())
    opening = f"Driving the hand: {meanings}." if kit else "No --link, so nothing will move."
    return lambda decision, status: relay.put((decision, status)), opening


def _ride(
    loop: Loop, bundle: Bundle, scheme: str | None, virtual: bool, stack: ExitStack
) -> tuple[Observer, str]:
    from mubridge.driving.console import Console
    from mubridge.driving.ride import SUPERVISED, Ride

    ride = loop.steering = Ride(bundle, scheme, virtual)
    relay = stack.enter_context(Relay(stack.enter_context(Console(virtual)).show))
    checking = "" if virtual else " First comes the self-paced check, of about six minutes."
    opening = f"Driving a chair by the {ride.scheme} scheme.{checking} {SUPERVISED}"
    return lambda *_: relay.put((ride.time_s, ride.announcement, ride.calling)), opening


def _log_relay(path: Path, bundle: Bundle, stack: ExitStack) -> Relay[Report]:
    """Rows go to the file as they come, so that a killed run keeps its log."""
    file = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
    log = DecisionLog(file, bundle.classes)

    def write(reports: list[Report]) -> None:
        for decision, _ in reports:
            if decision:
                log.write(decision)
        file.flush()

    def report_losses() -> None:
        if relay.dropped:
            print(f"{path} lacks {relay.dropped} rows: the disk was too slow.", file=sys.stderr)

    relay = Relay(write)
    stack.callback(report_losses)
    return stack.enter_context(relay)
