"""A live run as the commands offer it: source, loop, link, terminal view and what is kept."""

import gc
import math
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path

from mubridge.bundle import Bundle
from mubridge.decision_log import DecisionLog
from mubridge.link import is_virtual, open_link
from mubridge.loop import Loop, Observer
from mubridge.operator import Operator
from mubridge.pipeline import Decision
from mubridge.recorder import Recorder
from mubridge.recorder.bids import Place
from mubridge.relay import Relay
from mubridge.sources import LiveSource
from mubridge.status import Status
from mubridge.view import Report, View


def run_live(
    bundle: Bundle,
    board: LiveSource,
    link_address: str | None,
    *,
    actions: Mapping[str, str] | None = None,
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
            kit = link.connect()
            if is_virtual(link_address):
                Operator(link).wait_until_ready()  # it arms itself, so do not ask the user to
            loop.hand.attach(kit)
        view = View(bundle.classes, loop.hand.actions, kit, cue)
        relays = [outputs.enter_context(Relay(view.show))]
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
            if outlet and decision:
                outlet.decision(decision, time.monotonic())
            for relay in relays:
                relay.put((decision, status))
            if observer:
                observer(decision, status)

        meanings = ", ".join(f"{name} = {action}" for name, action in loop.hand.actions.items())
        driving = f"Driving the hand: {meanings}." if link else "No --link, so nothing will move."
        print(f"{driving} Ctrl-C stops.", file=sys.stderr)
        gc.freeze()  # a full collection of start-up objects would delay a hop by milliseconds
        outputs.callback(gc.unfreeze)
        loop.run(board, link, observe, seconds, recorder)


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
