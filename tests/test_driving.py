"""The driver and the check, on scripted decisions, with the real link and firmware."""

import math
import random
from datetime import date, timedelta
from itertools import groupby
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driving_trials import chance_unlocks
from kits import kit
from mubridge import Bundle, Decision, MubridgeError
from mubridge.driving import check, tries
from mubridge.driving.driver import Driver
from mubridge.driving.menus import Menus
from mubridge.driving.moves import MOVES, STAND
from mubridge.driving.ride import Ride
from mubridge.driving.schemes import schemes_for
from mubridge.emulator.chair import RADIUS_METRES, VirtualChair
from mubridge.guard.faults import Fault
from mubridge.status import Status
from mubridge.timing import HOP_SECONDS, hops
from mubridge_firmware import config, protocol
from mubridge_host.verdict import DEFAULT_BUDGET

CLASSES = {
    "direct": ("rest", "forward", "left", "right"),
    "two": ("rest", "left", "right"),
    "scan": ("rest", "any movement"),
}
DELAY_S = 2.0


def decision(classes, leading="rest", **more):
    probabilities = [0.94 if name == leading else 0.02 for name in classes]
    return Decision(0.0, probabilities, None, None)._replace(**more)


class Rider:
    def __init__(self, scheme="direct", delay_s=DELAY_S, **chair):
        self.classes, self.chair = CLASSES[scheme], VirtualChair(**chair)
        self.link, self.events, self.said = self.chair.link(), [], []
        self.link.connect()
        self.driver = Driver(self.classes, Menus(self.classes, scheme, delay_s), self.events.append)
        self.pins, self.delay_s = self.chair.controller.pins, delay_s

    def hop(self, made):
        self.chair.controller.advance(HOP_SECONDS)
        command = self.driver.step(made, self.link.poll())
        self.link.send(*command)
        if [shown := self.driver.announcement] != self.said[-1:]:
            self.said.append(shown)
        return command

    def rest(self, seconds):
        for _ in range(hops(seconds)):
            self.hop(decision(self.classes))

    def fire(self, name, after_s=0.0):
        for _ in range(hops(after_s)):
            self.hop(decision(self.classes, name))
        self.hop(decision(self.classes, name, command=name))

    def await_offer(self, action):
        for _ in range(hops(60)):
            for name, offered in self.driver.announcement.choices:
                if offered == action:
                    return name
            self.rest(HOP_SECONDS)
        raise AssertionError(f"{action} was not offered: {self.said}")

    def choose(self, *actions):
        for action in actions:
            self.fire(self.await_offer(action), self.delay_s)
        return self

    def unlock(self):
        self.choose("wake", "unlock", "confirm")
        assert not self.driver.parked
        return self

    @property
    def moving(self):
        return any(self.chair.deflection())


@pytest.mark.parametrize("scheme", CLASSES)
@pytest.mark.parametrize(
    ("move", "metres", "degrees"),
    [("forward", 1.0, 0), ("left", 0, -30), ("right", 0, 30), ("reverse", -0.3, 0)],
)
def test_each_scheme_makes_each_move_and_it_ends_by_itself(scheme, move, metres, degrees):
    rider = Rider(scheme).unlock()
    rider.choose(*["turn"] * (scheme == "two" and bool(degrees)), move)
    for _ in range(hops(10)):  # however long the effort is held
        rider.hop(decision(rider.classes, rider.classes[-1] if scheme == "scan" else "rest"))
    x, y, heading = rider.chair.pose
    assert (x, y, math.degrees(heading)) == pytest.approx((0, metres, degrees), abs=0.03, rel=0.02)
    assert rider.events == ["unlocked", move]


@pytest.mark.parametrize("scheme", CLASSES)
def test_parking_and_calling(scheme):
    rider = Rider(scheme).unlock().choose("park")
    assert rider.driver.parked
    rider.choose("wake", "call").rest(30)
    assert rider.driver.calling
    rider.unlock().choose("call").rest(1)
    assert rider.driver.calling and rider.driver.parked
    rider.pins.attended = False
    rider.rest(1)
    assert rider.driver.calling
    rider.pins.attended = True  # a new press of the attendant's button answers it
    rider.rest(1)
    assert not rider.driver.calling
    assert rider.chair.metres == 0


@pytest.mark.parametrize("scheme", CLASSES)
def test_a_rider_who_chooses_nothing_is_parked(scheme):
    rider = Rider(scheme).unlock()
    rider.rest(55)
    assert rider.events == ["unlocked", "parked idle"]


@pytest.mark.parametrize("scheme", CLASSES)
def test_a_rider_who_keeps_talking_is_parked_and_can_then_call(scheme):
    rider = Rider(scheme).unlock()
    for _ in range(4):
        rider.rest(12)
        for _ in range(hops(2.3)):
            rider.hop(Decision(0.0, None, None, Fault.MUSCLE))
    assert rider.events == ["unlocked", "parked idle"]
    assert rider.choose("wake", "call").driver.calling


def test_a_disarmed_chair_offers_the_call_and_no_unlocking():
    rider = Rider()
    rider.pins.pressed.add("emergency_stop")
    rider.choose("wake", "call")
    assert rider.driver.calling
    assert "Unlock" not in [shown.words for shown in rider.said]
    assert any("emergency stop" in shown.detail for shown in rider.said)


@pytest.mark.parametrize("every_s", [3.1, 4, 5, 6.5])
def test_efforts_that_keep_coming_do_not_unlock(every_s):
    rider = Rider("scan")
    for _ in range(20):
        rider.rest(every_s - HOP_SECONDS)
        rider.fire("any movement")
    assert "unlocked" not in rider.events


def test_chance_seldom_unlocks():
    assert chance_unlocks(1.0, hours=1) == 0
    assert chance_unlocks(6.0, hours=1) > 0


def test_a_clench_in_the_rest_before_confirming_keeps_it_parked():
    rider = Rider().choose("wake", "unlock")
    rider.rest(2)
    for _ in range(hops(1)):
        rider.hop(Decision(0.0, None, None, Fault.MUSCLE))
    rider.rest(20)
    assert "Confirm" not in [shown.words for shown in rider.said]


def bad(**fields):
    return lambda rider: rider.hop(decision(rider.classes, "forward")._replace(**fields))


def pressing(switch):
    return lambda rider: (rider.pins.pressed.add(switch), rider.rest(0.08))


def letting_go(rider):
    rider.pins.attended = False
    rider.rest(0.08)


def changing_mind(rider):
    for _ in range(hops(0.28)):
        rider.hop(decision(rider.classes, "left"))


@pytest.mark.parametrize(
    ("mishap", "speech", "parks"),
    [
        (bad(probabilities=None, fault=Fault.MUSCLE), "Stopped: jaw clench", False),
        (bad(probabilities=None, fault=Fault.RAIL, channel="C3"), "Stopped: bad signal", False),
        (bad(probabilities=None, fault=Fault.DROP), "Stopped: signal lost", False),
        (bad(burst=True), "Stopped: the signal is unlike your usual one", False),
        (bad(probabilities=[math.nan] * 4), "Stopped: the signal is unlike your usual one", False),
        (bad(command="forward"), "Stopped: not sure what you meant", False),
        (lambda rider: rider.hop(None), "Stopped: signal lost", False),
        (changing_mind, "Stopped: not sure what you meant", False),
        (letting_go, "Stopped: the attendant is not holding the button", False),
        (pressing("emergency_stop"), "Parked: emergency stop", True),
        (pressing("stop"), "Parked: stop switch", True),
        (pressing("bumper"), "Parked: the bumper hit something", True),
    ],
)
def test_each_stop_is_prompt_is_announced_and_does_not_resume(mishap, speech, parks):
    rider = Rider().unlock().choose("forward")
    rider.rest(0.8)
    assert rider.moving
    mishap(rider)
    assert (rider.driver.announcement.speech, rider.driver.parked) == (speech, parks)
    rider.rest(HOP_SECONDS)
    assert not rider.moving
    metres, rider.pins.attended, rider.pins.pressed = rider.chair.metres, True, set()
    rider.rest(len(speech) / 14)
    assert rider.driver.announcement.speech == speech  # nothing cuts it short
    rider.rest(30)
    assert rider.chair.metres == metres


def test_a_command_that_could_not_be_sent_ends_the_move():
    rider = Rider().unlock().choose("forward")
    assert rider.driver.step(decision(rider.classes), rider.link.poll(), False) == STAND
    assert rider.driver.announcement.speech == "Stopped: lost the controller"


def test_nothing_starts_unless_the_attendant_is_holding():
    rider = Rider().unlock()
    rider.pins.attended = False
    rider.choose("forward")
    assert rider.driver.announcement.speech.startswith("Not moving: the attendant")
    rider.pins.attended = True
    rider.rest(5)
    assert rider.chair.metres == 0


def test_a_command_with_a_close_rival_moves_nothing():
    rider = Rider().unlock()
    rider.await_offer("left")
    torn = Decision(0.0, [0.05, 0.05, 0.6, 0.3], None, None)
    for _ in range(hops(1)):
        rider.hop(torn)
    rider.hop(torn._replace(command="left"))
    rider.rest(3)
    assert (rider.events[1:], rider.chair.pose.heading) == (["refused doubt"], 0)


@pytest.mark.parametrize("delay_s", [1.0, 2.0, 3.5])
def test_the_scan_allows_for_the_delay_and_a_late_effort_takes_no_other_item(delay_s):
    for lateness_s in (-0.4, 0, 1, 1.9, 2.2, 2.4):
        rider = Rider("scan", delay_s).unlock()
        rider.fire(rider.await_offer("left"), delay_s + lateness_s)
        assert rider.events[1:] == ["left"] or (
            lateness_s > 2 and rider.events[1:] == ["refused doubt"]
        ), lateness_s


def test_an_effort_that_misses_the_driving_page_only_carries_on():
    rider = Rider().unlock()
    rider.await_offer("forward")
    rider.rest(9.5)
    rider.fire("forward", 2.5)
    rider.rest(3)
    assert (rider.events, rider.driver.announcement.words) == (["unlocked"], "Ready")


def test_nothing_is_offered_until_the_response_to_a_move_has_gone():
    rider = Rider().unlock().choose("forward")
    for _ in range(hops(8)):
        rider.hop(decision(rider.classes, "forward"))
    rider.fire("forward")
    assert rider.events[1:] == ["forward", "unwanted"]


def test_a_move_that_the_controller_forbids_says_so():
    rider = Rider(settings=config.check(kit("proportional", reverse_percent=0))).unlock()
    rider.choose("reverse").rest(1)
    assert rider.driver.announcement.speech == "Stopped: that move is switched off"


@pytest.mark.parametrize(("kind", "metres"), [("switches", 0.96), ("proportional", 2.6)])
def test_the_virtual_chair_has_the_limits_of_its_configuration(kind, metres):
    rider = Rider(settings=config.check(kit(kind))).unlock().choose("forward")
    rider.rest(3)
    assert rider.chair.pose.y == pytest.approx(metres, abs=0.05)


def test_a_collision_trips_the_bumper_and_the_chair_is_pulled_clear():
    rider = Rider(clearance=lambda x, y: 0.9 - y).unlock().choose("forward")
    rider.rest(5)
    assert (rider.chair.collisions, rider.driver.parked) == (1, True)
    assert rider.chair.pose.y == pytest.approx(0.9 - RADIUS_METRES - 0.15, abs=0.02)
    rider.unlock()


def test_an_interruption_parks_and_forgets_the_move():
    rider = Rider().unlock().choose("forward")
    rider.driver.interrupt()
    assert rider.hop(decision(rider.classes)) == STAND
    assert rider.events[2:] == ["stopped paused", "parked paused"]


@given(
    st.sampled_from(list(CLASSES)),
    st.lists(
        st.tuples(st.integers(1, 80), st.sampled_from(["rest", "fire", "burst", None, *Fault])),
        min_size=30,
        max_size=60,
    ),
)
def test_only_a_clean_hop_drives_and_only_for_one_move_s_time(scheme, script):
    rider, driven = Rider(scheme).unlock().choose("forward"), 1
    for count, kind in script:
        made = decision(rider.classes, burst=kind == "burst")
        if kind is None or isinstance(kind, Fault):
            made = kind and Decision(0.0, None, None, kind)
        for hop in range(count):
            fires = kind == "fire" and hop == count - 1
            command = rider.hop(made._replace(command=rider.classes[1]) if fires else made)
            assert command == STAND or kind in ("rest", "fire")
            driven = 0 if command == STAND else driven + 1
            assert driven <= hops(max(move.seconds for move in MOVES.values()))


def run_check(bundle, scheme="two", missed=0, efforts=check.EFFORTS + 1):
    """A new start of `run`, whose rider misses the first efforts, and which may be cut short."""
    ride, ready = Ride(bundle, scheme), Status(True, protocol.READY)
    classes, shown, age = CLASSES["two"], None, 0
    while ride.check and not ride.check.result.reason and ride.check.result.efforts < efforts:
        age, shown = age + 1 if ride.announcement == shown else 0, ride.announcement
        name = shown.choices[0][0] if shown.choices else "rest"
        answers = shown.choices and age == 45 and ride.check.result.efforts >= missed
        made = decision(classes, name, command=name if answers else None)
        assert ride.step(made, ready, True) == STAND
    return ride


def test_restarting_a_run_gives_no_more_tries(monkeypatch):
    bundle = Bundle.load("builtin:hands-8")
    assert run_check(bundle, missed=1).driver
    assert "(2 of 12 efforts, 0 of 4 quiet" in run_check(bundle, efforts=2).announcement.detail
    assert run_check(bundle, missed=1, efforts=1).check  # broken off while going badly
    for _ in range(tries.MOST_CHECKS - 1):
        assert run_check(bundle, missed=4).check.result.passed is False
    refused = run_check(Bundle.load("builtin:hands-8"))
    assert refused.step(decision(CLASSES["two"]), Status(True, protocol.READY), True) == STAND
    assert (refused.driver, refused.announcement.detail) == (None, tries.USED_UP)
    assert Ride(bundle, "two", virtual=True).driver
    assert Ride(bundle, "scan").check
    assert Ride(Bundle.load("builtin:hands-16"), "two").check
    monkeypatch.setattr(tries, "date", SimpleNamespace(today=lambda: date.today() + timedelta(1)))
    assert Ride(bundle, "two").check


def test_a_check_that_cannot_be_counted_ends_the_run(tmp_path, monkeypatch):
    (tmp_path / "mubridge").touch()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with pytest.raises(MubridgeError, match="Cannot count this check"):
        run_check(Bundle.load("builtin:hands-8"), missed=1)


def test_in_a_run_the_check_comes_first_and_again_when_it_is_old(monkeypatch):
    monkeypatch.setattr("mubridge.driving.ride.LONGEST_RIDE_SECONDS", 60)
    ride, ready = Ride(Bundle.load("builtin:hands-8")), Status(True, protocol.READY)
    classes, shown, age, drivers = CLASSES["two"], None, 0, []
    for _ in range(hops(400)):
        age, shown = age + 1 if ride.announcement == shown else 0, ride.announcement
        name = shown.choices[0][0] if shown.choices else "rest"
        made = decision(classes, name, command=name if shown.choices and age == 45 else None)
        assert ride.step(made, ready, True) == STAND or ride.check.result.passed
        drivers.append(bool(ride.driver))
    assert [key for key, _ in groupby(drivers)] == [False, True, False]


def test_a_bundle_s_classes_decide_its_schemes():
    assert schemes_for(("rest", "left", "right", "feet")) == ["direct", "two", "scan"]
    assert schemes_for(("rest", "a", "b", "c")) == ["two", "scan"]
    ready = Menus(("rest", "left", "right", "feet"), "direct", 2).driving()[0].shown
    assert dict(ready.choices) == {"feet": "forward", "left": "left", "right": "right"}
    turning = Menus(("rest", "right", "feet"), "two", 2).turning()[0].shown
    assert dict(turning.choices) == {"feet": "left", "right": "right"}
    with pytest.raises(MubridgeError, match="Choose scan"):
        Menus(CLASSES["scan"], "two", 2)


def checked(scheme="two", answer=lambda name, index: name, meanwhile=lambda shown, s: {}):
    """`answer` is the command for each effort; `meanwhile` changes any other hop's decision."""
    classes, shown, shown_s = CLASSES[scheme], None, 0
    taken = check.Check(classes, Menus(classes, scheme, DELAY_S), random.Random(0))
    while not taken.result.reason:
        shown_s = shown_s + 1 if taken.announcement == shown else 0
        shown, seconds = taken.announcement, round(shown_s * HOP_SECONDS, 2)
        made = decision(classes)._replace(**meanwhile(shown, seconds))
        if (
            shown.choices
            and seconds == 1.8
            and (name := answer(shown.choices[0][0], taken.result.efforts))
        ):
            made = decision(classes, name, command=name) if name else made
        elif shown.choices and seconds > 1:
            made = decision(classes, shown.choices[0][0])
        assert taken.step(made) == STAND
    return taken.result


@pytest.mark.parametrize("scheme", CLASSES)
def test_a_good_rider_passes_after_four_quiet_minutes(scheme):
    result = checked(scheme)
    assert result[:1] + result[2:] == (True, 12, 12, 0, 240, pytest.approx(1.84))
    assert check.MOST_UNWANTED / 4 == check.BUDGET_PER_MINUTE < DEFAULT_BUDGET


@pytest.mark.parametrize(
    ("answer", "passed"),
    [
        (lambda name, index: name if index % 4 else None, True),
        (lambda name, index: name if index % 3 else None, False),
        (lambda name, index: name if index else {"left": "right", "right": "left"}[name], True),
        (
            lambda name, index: name if index > 1 else {"left": "right", "right": "left"}[name],
            False,
        ),
    ],
)
def test_the_check_allows_three_misses_and_one_wrong_command(answer, passed):
    assert checked(answer=answer).passed is passed


def test_the_check_needs_each_class():
    skipped = []
    result = checked(
        "direct",
        lambda name, _: skipped.append(name) if name == "left" and len(skipped) < 3 else name,
    )
    assert result.reason == "The kit missed more than half of your efforts for left."


@pytest.mark.parametrize("words", ["Talk with your attendant", "Forward", "Relax"])
def test_commands_in_talk_from_the_menu_s_sound_or_after_an_effort_fail_it(words):
    def meanwhile(shown, seconds):
        return {"command": "left"} if (shown.words, seconds) == (words, 1) else {}

    result = checked(meanwhile=meanwhile)
    assert (result.passed, result.unwanted) == (False, 2)


@pytest.mark.parametrize(
    ("symbol", "fault", "passed"),
    [("talk", Fault.MUSCLE, True), ("talk", Fault.RAIL, False), ("stand", Fault.MUSCLE, False)],
)
def test_time_without_a_signal_is_not_quiet_time(symbol, fault, passed):
    def meanwhile(shown, _):
        return {"probabilities": None, "fault": fault} if shown.symbol == symbol else {}

    assert checked(meanwhile=meanwhile).passed is passed
