"""Live traces and each electrode's contact, while the cap goes on. Nothing is recorded."""

import math
import time
from contextlib import ExitStack
from typing import Any

from mubridge import contact, impedance
from mubridge.contact import Contact, ContactCheck
from mubridge.impedance import ImpedanceCheck
from mubridge.sources import LiveSource
from mubridge.sources.board import Board
from mubridge_host.station.live.screen import Screen
from mubridge_host.station.messages import FINISH, IMPEDANCE, PAUSE

UNWATCHED_SECONDS = 120
_RECOVERY_SECONDS = 2.5  # until the test current has left the judged stretch


def check_signal(source: LiveSource, board: str, screen: Screen) -> None:
    contacts, began_at, tested_at = ContactCheck(source.info), time.monotonic(), -math.inf
    test = None
    with ExitStack() as stack:
        if isinstance(source, Board) and board in impedance.BOARDS:
            test = ImpedanceCheck(source.info, source.send)
            stack.callback(test.stop)
        for chunk in source.chunks():
            orders, now = {order.name for order in screen.listen()}, time.monotonic()
            unwatched = min(screen.silent_s, now - began_at) > UNWATCHED_SECONDS
            if orders & {FINISH, PAUSE} or screen.station_has_gone or unwatched:
                return
            contacts.push(chunk)
            if test:
                test.push(chunk)
                if IMPEDANCE in orders:
                    test.start()
                tested_at = now if test.running else tested_at
            if screen.wants_view:
                screen.show(_view(contacts, test, now - tested_at < _RECOVERY_SECONDS))


def _view(check: ContactCheck, test: ImpedanceCheck | None, testing: bool) -> dict[str, Any]:
    kilohms = test.kilohms if test else {}
    contacts = [
        _judged(each._replace(state="waiting", advice="") if testing else each, kilohms)
        for each in check.contacts()
    ]
    summary = contact.summary(contacts)
    if testing:
        summary = (
            f"Measuring the impedance of {test.testing}." if test and test.testing else summary
        )
    elif high := [each.name for each in contacts if each.state == "impedance"]:
        poor = any(each.state not in ("good", "impedance") for each in contacts)
        summary = summary if poor else f"High impedance at {', '.join(high)}: add gel, and measure."
    return {
        "electrodes": [
            {**each._asdict(), "impedance": _in_words(kilohms.get(each.name)), "trace": trace}
            for each, trace in zip(contacts, check.traces(), strict=True)
        ],
        "summary": summary,
        "has_test": bool(test),
        "testing": testing,
    }


def _judged(each: Contact, kilohms: dict[str, float]) -> Contact:
    if each.state == "good" and kilohms.get(each.name, 0) > impedance.FAIR_KILOHMS:
        advice = "Its impedance is high. Part the hair, add gel, then measure again."
        return each._replace(state="impedance", advice=advice)
    return each


def _in_words(kilohms: float | None) -> str:
    if kilohms is None:
        return ""
    if math.isinf(kilohms):
        return "no contact"
    limits = {"good": impedance.GOOD_KILOHMS, "fair": impedance.FAIR_KILOHMS, "high": math.inf}
    return f"{kilohms:.0f} kΩ, {next(word for word, top in limits.items() if kilohms <= top)}"
