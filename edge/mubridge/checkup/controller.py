"""The controller: its link, each switch, and each actuator."""

import statistics
import time
from collections.abc import Callable, Iterator

from mubridge.advice import advise
from mubridge.checkup import Finding
from mubridge.link import Link
from mubridge.operator import PATIENCE_SECONDS, Interrupted, Operator
from mubridge.timing import HOP_SECONDS
from mubridge_firmware import notices, protocol

ROUND_TRIPS = 50
# A command must outlive its stamp's way out, a hop's wait, its own way back, and the next hop.
SLOWEST_TRIP_MS = protocol.LEASE_MS - 2 * 1000 * HOP_SECONDS
STOP_SECONDS = 0.5
CHECK_SECONDS = 1.5
_TRIAL_PERCENT = 40

_SWITCH_NAMES = {
    protocol.EMERGENCY_STOP: "emergency stop",
    protocol.RELEASE_BUTTON: "release button",
    protocol.BUMPER: "bumper",
    protocol.STOP_SWITCH: "stop switch",
    protocol.HOLD_TO_RUN: "hold-to-run button",
}
_DIRECTIONS = {"forward": (100, 0), "reverse": (-100, 0), "right": (0, 100), "left": (0, -100)}


def check_link(link: Link) -> Iterator[Finding]:
    kit = link.connect()
    parts = " and ".join(f"a {side} hand" for side in kit.hands()) or "a chair"
    yield Finding(True, f"{kit.name} drives {parts}, and both ends hold its key.")
    trips = [trip for _ in range(ROUND_TRIPS) if (trip := _round_trip_ms(link)) is not None]
    text = f"{len(trips)} of {ROUND_TRIPS} commands were answered"
    if trips:
        text += f", in {statistics.median(trips):.1f} ms as a rule and {max(trips):.1f} at worst"
    if len(trips) >= 0.95 * ROUND_TRIPS and max(trips) < SLOWEST_TRIP_MS:
        yield Finding(True, f"{text}.")
    else:
        yield Finding(False, f"{text}. Motion would stutter: come closer, or use a short cable.")
    if health := link.health:
        text = (
            f"The controller's longest pass took {health.longest_pass_ms} ms, and its longest "
            f"garbage collection {health.longest_collection_us / 1000:.1f} ms. "
            f"It has skipped {health.noise_bytes} bytes of noise."
        )
        if health.longest_pass_ms > protocol.LONGEST_PASS_MS:
            text += f" Over {protocol.LONGEST_PASS_MS} ms, a stop can come late by the difference."
        yield Finding(health.longest_pass_ms < protocol.WATCHDOG_MS / 2, text)


def _round_trip_ms(link: Link) -> float | None:
    sent_at = time.monotonic()
    counter = link.send(protocol.STOP)
    while (waited := time.monotonic() - sent_at) < protocol.LEASE_MS / 1000:
        if link.poll(0.01).acknowledged == counter:
            trip_ms = 1000 * (time.monotonic() - sent_at)
            time.sleep(max(HOP_SECONDS - waited, 0))
            return trip_ms
    return None


def check_switches(operator: Operator, say: Callable[[str], None]) -> Iterator[Finding]:
    """Each must be seen to change both ways, which finds a bridged one as well as a broken one."""
    kit = operator.kit
    present = protocol.EMERGENCY_STOP
    present |= protocol.RELEASE_BUTTON if kit.hands() else protocol.BUMPER | protocol.HOLD_TO_RUN
    present |= protocol.STOP_SWITCH if kit.capabilities & protocol.HAS_STOP_SWITCH else 0
    for bit, name in _SWITCH_NAMES.items():
        if not bit & present:
            continue
        for wanted, request in ((0, "Let go of"), (bit, "Press"), (0, "Let go of")):
            if operator.link.status.switches & bit != wanted:
                say(f"{request} the {name}.")
            if not operator.keep(
                (protocol.STOP,),
                lambda status, bit=bit, wanted=wanted: status.switches & bit == wanted,
                PATIENCE_SECONDS,
            ):
                seen = "never reads as pressed" if wanted else "always reads as pressed"
                yield Finding(False, f"The {name} {seen}. Check its wires and its pin.")
                return
        yield Finding(True, f"The {name} works.")


def check_actuators(operator: Operator, say: Callable[[str], None]) -> Iterator[Finding]:
    try:
        if operator.kit.hands():
            say("Arming will move each hand part-way. Nobody should be wearing it.")
            for side in operator.kit.hands():
                yield from _check_hand(operator, side)
        else:
            say("Arming will try the chair's outputs. Switch the chair itself off first.")
            yield from _check_chair(operator, say)
    except Interrupted as error:
        yield Finding(False, str(error))


def _check_hand(operator: Operator, side: str) -> Iterator[Finding]:
    axis, reached = operator.kit.hands()[side], []
    for percent in (0, _TRIAL_PERCENT, 0):
        operator.move(side, percent)
        reached.append(operator.link.status.readings[axis])
    if operator.kit.capabilities & protocol.MEASURES_POSITION:
        text = f"Sent to {_TRIAL_PERCENT}% and back, the {side} hand reached {reached[1]}%"
        yield Finding(reached[1] - reached[2] > _TRIAL_PERCENT / 2, f"{text} and {reached[2]}%.")
    else:
        text = f"The {side} hand was sent to {_TRIAL_PERCENT}% closed and back."
        yield Finding(True, f"{text} It has no sensor, so check that this is what you saw.")
    operator.start_stroke(side, 100, 2 * protocol.SLOWEST_MOVE)
    yield _check_expiry(operator.link, f"The {side} hand")
    operator.move(side, 0)


def _check_chair(operator: Operator, say: Callable[[str], None]) -> Iterator[Finding]:
    def hold(*command: int) -> None:
        operator.wait_until_ready()
        if operator.keep(command, lambda status: status.state != protocol.READY, CHECK_SECONDS):
            raise Interrupted(advise(operator.link.status) or "The check was interrupted.")

    for name, levels in _DIRECTIONS.items():
        operator.wait_until_ready()
        say(f"Now {name}, with the enable relay open: watch that output's lamp or meter.")
        hold(protocol.CHECK, *levels)
        percent = max(abs(reading) for reading in operator.link.status.readings)
        yield Finding(True, f"The {name} output was set to {percent}%.")
        operator.keep((protocol.STOP,), lambda status: not status.moving, 2 * STOP_SECONDS)
    say("Now the enable relay closes on neutral: listen for it.")
    hold(protocol.DRIVE, 0, 0)
    yield Finding(True, "The enable relay was closed and opened. Check that you heard it.")
    hold(protocol.CHECK, 100, 100)
    yield _check_expiry(operator.link, "The chair's output")


def _check_expiry(link: Link, what: str) -> Finding:
    """Fall silent in mid-motion."""
    silent_at, was_moving = time.monotonic(), link.status.moving
    while link.poll(0.01).moving and time.monotonic() - silent_at < 3 * STOP_SECONDS:
        pass
    seconds = time.monotonic() - silent_at
    # The news takes a status period and the link's delay to arrive.
    in_time = seconds < STOP_SECONDS + protocol.LEASE_MS / 1000
    if was_moving and in_time and link.status.notice == notices.EXPIRED:
        return Finding(True, f"{what} was reported still {1000 * seconds:.0f} ms after silence.")
    return Finding(False, f"{what} was not seen to stop in time on silence. {advise(link.status)}")
