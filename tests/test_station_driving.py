"""The forest, the courses, the check and the chair in lockstep, with a simulated user."""

import io
import shutil
from collections import Counter
from datetime import date, timedelta
from itertools import pairwise

import mne
import numpy as np
import pytest

from boards import EXAMPLES
from mubridge import Bundle, MubridgeError
from mubridge.driving.schemes import SCHEMES
from mubridge.driving.tries import MOST_CHECKS
from mubridge.emulator.user import SimulatedUser
from mubridge_host import replay, train
from mubridge_host.events import Event
from mubridge_host.observation import hidden_spans
from mubridge_host.station import endings, spreadsheet
from mubridge_host.station.messages import ANSWER, FINISH, PAUSE, RESUME, SCREEN_LOST
from mubridge_host.station.riding import Riding
from mubridge_host.station.store.folder import Folder
from mubridge_host.station.store.person import Person
from mubridge_host.station.store.records import CHECK, COURSE, DRIVE, Ride
from mubridge_host.station.store.settings import Settings
from mubridge_host.station.today import Today
from station_lockstep import Lockstep, run_script
from station_rig import enrol, stored_person

TODAY = date.today()
MOVES = ("forward", "left", "right")
MI = {f"MI-{name}": name for name in MOVES} | {"MI-stand": "rest"}


def able():
    return SimulatedUser(strength=0.85)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    person = enrol(tmp_path_factory.mktemp("station"))
    session = Lockstep(person, able()).navigate()
    assert (session.control, session.trials, session.ending) == (True, 48, endings.ALL_DONE)
    return person


@pytest.fixture(scope="module")
def unable(tmp_path_factory):
    """Imagines nothing, but their brain answers strongly to the moving view."""
    rig = Lockstep(enrol(tmp_path_factory.mktemp("station")), SimulatedUser(strength=0))
    return rig, rig.navigate()


@pytest.fixture
def rig(trained, tmp_path):
    return Lockstep(Person(shutil.copytree(trained.folder, tmp_path / trained.id)), able())


def riding(rig, day=TODAY, deployed=None, simulated=True):
    return Riding(rig.person, str(day), deployed, simulated)


def markers(person, number):
    header = person.place(person.records.session(number)).header
    notes = mne.io.read_raw(header, verbose="ERROR").annotations
    return [(n["description"].partition("/")[2], n["onset"], n["duration"]) for n in notes]


def judged(rig, scheme, passed, day=TODAY, simulated=True):
    """A check in the records, without its six minutes."""
    number = rig.person.records.begin(str(day), CHECK, scheme, "", simulated)
    digest = riding(rig, simulated=simulated).models[scheme].digest
    rig.person.records.save_rides(Ride(number, scheme, digest, passed, efforts=12))


def test_a_trial_has_the_paradigm_s_phases_and_times(trained):
    marked = markers(trained, 1)
    counts = Counter(label for label, _, _ in marked)
    assert [counts[f"{phase}-{name}"] for phase in ("MI", "AOMI") for name in MOVES] == [12] * 6
    assert (counts["standing"], counts["MI-stand"], counts["AOMI-stand"]) == (48, 12, 0)
    for (label, onset, duration), (following, next_onset, _) in pairwise(marked):
        phase = label.partition("-")[0]
        if following != "standing":
            assert duration == {"standing": 2, "cue": 1, "MI": 2}[phase]
            assert 0 <= next_onset - onset - duration < 0.1


def test_the_view_moves_only_in_aomi(tmp_path):
    rig, seen = Lockstep(enrol(tmp_path), able()), []

    def watch(_):
        if rig.view:
            seen.append((rig.view["prompt"], rig.view["scene"]["pose"], rig.view["motion"]))
        if rig.time_s > 80:
            rig.order(FINISH)

    rig.each_hop = watch
    assert rig.navigate().verdict is None
    for (_, before, was), (prompt, pose, motion) in pairwise(seen):
        assert pose == before or motion or was
        assert not (prompt["beep"] and motion)
    assert len({pose for _, pose, _ in seen}) > 50


def test_a_response_to_the_moving_view_is_no_control(unable):
    rig, session = unable
    assert not session.control
    assert [ride.passed for ride in rig.scores(session).values()] == [False] * 3
    assert riding(rig).recommended is None
    observed = {f"AOMI-{name}": name for name in MOVES} | {"MI-stand": "rest"}
    leaky = train(rig.person.place(session).header, observed)
    assert leaky.training["held_out"]["accuracy"] > 0.8


def test_the_moment_between_the_phases_is_not_scored():
    events = [Event(10, "Stimulus/MI-left", 2), Event(12.1, "Stimulus/AOMI-left", 2)]
    events += [Event(20, "Stimulus/MI-right", 2)]
    assert hidden_spans(events, ["Stimulus/MI-left"]) == [
        pytest.approx((12, 17.1)),
        pytest.approx((20, 25)),
    ]
    assert hidden_spans(events, ["Stimulus/AOMI-left"]) == []


def test_a_trial_that_is_broken_off_is_no_rest_and_costs_the_model_nothing(tmp_path, trained):
    def script(_):
        for _ in range(3):
            yield from [None] * 1000
            while not rig.view["motion"]:
                yield
            rig.order(PAUSE)
            yield from [None] * 50
            rig.order(RESUME)

    rig = Lockstep(enrol(tmp_path), able())
    run_script(rig, script)
    assert rig.navigate().trials == 48
    assert [label for label, _, _ in markers(rig.person, 1)].count("broken off") == 3
    for person in (trained, rig.person):
        bundle = Bundle.load(person.model(1, "direct"))
        assert bundle.policy.threshold < 0.99
        assert bundle.training["held_out"]["without_window"] == 0


def test_no_window_from_the_moving_view_reaches_a_model_or_its_scores(trained):
    header = trained.place(trained.records.session(1)).header
    raw = mne.io.read_raw(header, preload=True, verbose="ERROR")
    altered = raw.copy()
    for label, onset, duration in markers(trained, 1):
        if label.startswith("AOMI"):
            first, last = raw.time_as_index([onset + 0.02, onset + duration])
            wave = 1e-5 * np.sin(2 * np.pi * 11 * raw.times[first:last])
            altered[2:3, first:last] = altered[2:3, first:last][0] + wave
    ours, other = (train(each, MI, model="csp-lda") for each in (raw, altered))
    assert ours.training["held_out"] == other.training["held_out"]
    assert np.allclose(ours.spatial.real, other.spatial.real, rtol=1e-3, atol=1e-6)
    scores = [replay(ours, each, MI).summary["control"] for each in (raw, altered)]
    # The default model's re-centring does see it, and learns no class from it.
    usual, shifted = (train(each, MI).training["held_out"]["correct"] for each in (raw, altered))
    assert abs(usual - shifted) <= 1
    assert scores[0]["hits"] == scores[1]["hits"]
    assert scores[0]["minutes"] < 0.7 * raw.times[-1] / 60


@pytest.mark.parametrize("course", ["forest", "indoor"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme_finishes_each_course(rig, scheme, course):
    session = rig.ride(COURSE, scheme, course)
    ride = rig.scores(session)[scheme]
    assert (session.ending, ride.passed, ride.collisions) == (endings.COURSE_DONE, True, 0)
    assert 15 <= ride.moves <= 20 and 8 < ride.metres < 12
    assert 20 < ride.watched_s < ride.driving_s < session.seconds
    assert ride.off_course == 0 and ride.unwanted <= 1
    assert not [label for label, _, _ in markers(rig.person, 2) if label.endswith("paused")]
    assert not any(side for _, side in rig.motions)  # the real controller, which is also there


def test_a_rider_who_turns_off_the_path_collides(rig, monkeypatch):
    def astray(_, pose, checkpoint):
        return "right" if pose.heading < 1.4 else "forward"

    monkeypatch.setattr("mubridge_host.station.simulated_rider.next_move", astray)
    rig.each_hop = lambda _: rig.time_s > 110 and rig.order(FINISH)
    ride = rig.scores(rig.ride(COURSE, "direct", "forest"))["direct"]
    assert not ride.passed and ride.collisions >= 1 and ride.off_course >= 3


def test_being_moved_sets_off_no_further_move(rig):
    def script(_):
        while not rig.view.get("motion"):
            yield
        rig.obeys, until_s = False, rig.time_s + 4
        while rig.time_s < until_s + 25:
            rig.user.moved = "feet" if rig.time_s < until_s else None
            yield
        rig.order(FINISH)

    run_script(rig, script)
    assert rig.scores(rig.ride(COURSE, "direct", "forest"))["direct"].moves == 1


def test_a_call_shows_until_it_is_answered(rig, monkeypatch):
    def script(_):
        while not rig.view.get("calling"):
            yield
        rig.obeys = False
        yield from [None] * 500
        assert rig.view["calling"]
        rig.order(ANSWER)
        yield from [None] * 5
        rig.order(FINISH)

    monkeypatch.setattr("mubridge_host.station.simulated_rider.next_move", lambda *_: "call")
    run_script(rig, script)
    assert rig.scores(rig.ride(COURSE, "scan", "forest"))["scan"].moves == 0
    assert rig.view["calling"] is False


def test_the_motors_need_today_s_check_and_then_move(rig):
    with pytest.raises(MubridgeError, match="Pass today's check"):
        rig.ride(DRIVE, "two")
    assert rig.scores(rig.ride(CHECK, "two"))["two"].passed
    assert rig.motions == []
    rig.each_hop = lambda _: rig.time_s > 50 and rig.order(FINISH)
    session = rig.ride(DRIVE, "two")
    assert rig.scores(session)["two"].moves == sum(bool(side) for _, side in rig.motions) >= 2
    assert riding(rig).obstacle(DRIVE, "direct")
    assert riding(rig, TODAY + timedelta(1)).obstacle(DRIVE, "two")
    assert riding(rig, simulated=False).obstacle(DRIVE, "two")
    # None of this is the hand's.
    today = Today.of(rig.person.records, str(TODAY))
    assert (today.calibration, today.seconds, today.repetitions) == (None, 0, 0)


def test_no_control_gets_the_simulator_and_never_the_motors(unable):
    rig, _ = unable
    for scheme in SCHEMES:
        for _ in range(MOST_CHECKS):
            assert not rig.scores(rig.ride(CHECK, scheme))[scheme].passed
        assert "try tomorrow" in riding(rig).obstacle(CHECK, scheme)
        with pytest.raises(MubridgeError, match="motors stay off"):
            rig.ride(DRIVE, scheme)
    rig.each_hop = lambda _: rig.time_s > 20 and rig.order(FINISH)
    assert rig.ride(COURSE, "direct", "forest").ending == endings.FINISHED_EARLY


def test_made_up_eeg_may_not_drive_a_real_chair(rig):
    rig.person.model(1, "two").unlink()  # so that the simulated and the real station have one model
    judged(rig, "two", True, simulated=False)
    real = "serial:/dev/ttyACM0"
    for settings, simulated in (
        (Settings(link=real), True),
        (Settings("synthetic", link=real), False),
    ):
        with pytest.raises(MubridgeError, match="not a person's"):
            rig.ride(DRIVE, "two", settings=settings, simulated=simulated)


def test_checks_that_were_broken_off_while_going_well_cost_no_try(rig):
    rig.each_hop = lambda _: rig.view.get("done") and rig.order(FINISH)
    for _ in range(MOST_CHECKS):
        assert rig.scores(rig.ride(CHECK, "two"))["two"][3:6] == (None, 1, 1)
    assert not riding(rig).obstacle(CHECK, "two")


def test_a_ride_ends_when_its_check_is_old_and_any_other_ending_is_announced(rig, monkeypatch):
    judged(rig, "two", True)
    monkeypatch.setattr("mubridge_host.station.live.chair.driving.LONGEST_RIDE_SECONDS", 5)
    assert rig.ride(DRIVE, "two").ending == endings.RIDE_TOO_LONG

    def unplug(_):
        if rig.time_s > 2:
            raise MubridgeError("The port has gone.")

    rig.each_hop = unplug
    monkeypatch.setattr("time.sleep", lambda _: None)
    rig.ride(DRIVE, "two")
    assert rig.view["prompt"]["speech"] == "Stopped. The port has gone."


def test_a_check_counts_for_its_own_model_until_one_fails(rig, simulated_bundle):
    judged(rig, "scan", True)
    judged(rig, "scan", None)
    assert not riding(rig).obstacle(DRIVE, "scan")
    shutil.copy(simulated_bundle("auto"), path := riding(rig).models["scan"].path)
    assert riding(rig).obstacle(DRIVE, "scan")
    judged(rig, "scan", True)
    judged(rig, "scan", False)
    assert riding(rig).obstacle(DRIVE, "scan")
    assert path.exists() and riding(rig).models["scan"].origin == "made from other people"
    models = riding(rig, deployed=simulated_bundle("auto"), simulated=False).models
    assert [model.origin[:4] for model in models.values()] == ["made", "inst", "inst"]


def test_the_recommendation_follows_what_was_measured(rig):
    assert riding(rig).recommended == "direct"
    judged(rig, "direct", False)
    for hits, recommended in (22, "scan"), (23, "two"):
        rig.person.records.save_rides(riding(rig).models["two"].scores._replace(hits=hits))
        assert riding(rig).recommended == recommended
    judged(rig, "two", False)
    assert riding(rig).recommended == "scan"
    judged(rig, "two", True, TODAY + timedelta(1))
    assert riding(rig).recommended == "two"


def test_one_kind_of_imagery_is_recommended_the_scan(tmp_path, monkeypatch):
    monkeypatch.setattr("mubridge_host.station.simulation.imagery", lambda _: "right")
    rig = Lockstep(enrol(tmp_path), able())
    scores = rig.scores(rig.navigate())
    assert [bool(scores[scheme].passed) for scheme in SCHEMES] == [False, False, True]
    assert riding(rig).recommended == "scan"
    assert Bundle.load(riding(rig).models["scan"].path).classes == ("rest", "any movement")
    assert rig.scores(rig.ride(COURSE, "scan", "forest"))["scan"].passed


@pytest.mark.parametrize("mishap", ["stop", "screen", "stale", "clench"])
def test_a_real_move_stops_and_does_not_resume(rig, mishap):
    def script(_):
        while not rig.moving:
            yield
        yield from [None] * 5
        began_s, rig.obeys = rig.time_s, False
        rig.answering, rig.stale = mishap != "screen", mishap == "stale"
        if mishap == "stop":
            rig.order(PAUSE)
        elif mishap == "clench":
            rig.user.clench()
        while rig.moving:
            yield
        assert rig.time_s - began_s < (1.2 if mishap == "screen" else 0.15)
        yield from [None] * 3
        said = rig.view["prompt"]["speech"], rig.view["reason"]
        assert (
            said
            == {
                "stop": ("Stopped", "Told to."),
                "screen": ("Stopped", SCREEN_LOST),
                "stale": ("Stopped: signal lost", ""),
                "clench": ("Stopped: jaw clench", ""),
            }[mishap]
        )
        rig.answering, rig.stale = True, False
        yield from [None] * 5
        rig.order(RESUME)
        yield from [None] * 200
        assert (rig.view["prompt"]["words"] == "Parked") == (mishap in ("stop", "screen"))
        rig.order(FINISH)

    judged(rig, "direct", True)
    run_script(rig, script)
    assert rig.scores(rig.ride(DRIVE, "direct"))["direct"].stops == 1
    assert len(rig.motions) == 2


def test_the_simulator_takes_only_a_chair_s_configuration(tmp_path):
    folder = Folder(tmp_path)
    assert folder.chair_settings() is None
    with pytest.raises(MubridgeError, match="a hand's configuration"):
        folder.keep_chair(io.BytesIO((EXAMPLES / "pico-w-hand.toml").read_bytes()), "hand.toml")
    folder.keep_chair(io.BytesIO((EXAMPLES / "pico-w-chair-switches.toml").read_bytes()), "a.toml")
    assert folder.chair_settings()["chair"]["kind"] == "switches"


def test_version_1_records_gain_rides_and_lose_nothing(tmp_path):
    records = stored_person(tmp_path, 1).records
    before = list(records.each_with_trials()), records.prescriptions()
    assert records.rides() == []
    ride = Ride(records.begin(str(TODAY), CHECK, "two", "", False), "two", "", True)
    records.save_rides(ride)
    records.check()
    assert (list(records.each_with_trials())[:-1], records.prescriptions()) == before
    assert records.rides() == [ride]


def test_version_2_records_open(tmp_path):
    person = stored_person(tmp_path, 2)
    stored = Riding(person, "2027-01-04", None, True)
    assert (stored.recommended, stored.obstacle(DRIVE, "direct")) == ("direct", "")
    assert Bundle.load(stored.models["direct"].path).classes == ("rest", *MOVES)
    rows = spreadsheet.rides_csv(person.records).decode("utf-8-sig").splitlines()
    assert len(rows) == 6 and '"course",1,2,"two"' in rows[4] and '"indoor"' in rows[4]
