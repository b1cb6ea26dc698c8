"""Calibration and therapy in lockstep, with the real loop, link, firmware and files."""

import random
import shutil
from collections import Counter
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise

import mne
import mne_bids
import pytest

from kit import read_rows
from mubridge import Bundle, MubridgeError
from mubridge.bundle import USABLE
from mubridge.emulator import pins
from mubridge.emulator.user import SimulatedUser
from mubridge_firmware import notices, protocol
from mubridge_host import replay
from mubridge_host.station import endings
from mubridge_host.station.live import intent, stage, therapy
from mubridge_host.station.live.difficulty import Difficulty
from mubridge_host.station.messages import FINISH, OPEN_HAND, PAUSE, RESUME, SCREEN_LOST
from mubridge_host.station.prescription import MODES, Prescription
from mubridge_host.station.protocol import SHIPPED, Protocol, shuffled
from mubridge_host.station.store.person import Person
from mubridge_host.station.today import Today
from station_lockstep import Lockstep, run_script, trying_only_once
from station_rig import enrol

TODAY = date.today()
ATTEMPT = Protocol.load(SHIPPED / "attempt.toml")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    person = enrol(tmp_path_factory.mktemp("station"), modes=tuple(MODES))
    session = Lockstep(person, SimulatedUser()).calibrate(
        replace(ATTEMPT, trials=12, stop_early=False)
    )
    assert (session.verdict, session.control, session.trials) == (USABLE, True, 24)
    return person


@pytest.fixture
def rig(trained, tmp_path):
    """Calibrated today, with a prescription of the test's own."""

    def make(**plan):
        person = Person(shutil.copytree(trained.folder, tmp_path / trained.id))
        plan = {"side": "right", "modes": tuple(MODES), "repetitions": 4, **plan}
        person.records.prescribe("Ada", str(TODAY), Prescription(**plan))
        return Lockstep(person, SimulatedUser())

    return make


def newcomer(tmp_path, user=None, **plan):
    return Lockstep(enrol(tmp_path, **plan), user or SimulatedUser())


def starts(rig):
    return [time_s for time_s, side in rig.motions if side]


def markers(rig, session):
    notes = mne.io.read_raw(rig.person.place(session).header, verbose="ERROR").annotations
    return [
        (note["description"].partition("/")[2], note["onset"], note["duration"]) for note in notes
    ]


def until(condition):
    while not condition():
        yield


def for_seconds(rig, seconds):
    end_s = rig.time_s + seconds
    yield from until(lambda: rig.time_s >= end_s)


def test_efforts_close_and_open_the_hand_and_the_recording_replays(rig):
    rig = rig(repetitions=8)
    session = rig.treat("brain")
    assert (session.brain, session.assisted, session.ending) == (8, 0, endings.REPETITIONS_DONE)
    assert (session.hits, session.cues, session.false_hits) == (8, 8, 0)
    assert session.catches >= 1
    assert session.opposite_db < session.same_db - 1 < 0
    moved = [trial for trial in rig.trials(session) if trial.moved_by]
    assert [trial.direction for trial in moved] == ["close", "open"] * 4
    assert all(trial.finished for trial in moved)
    assert moved[0].threshold < moved[-1].threshold
    assert [trial.moved_s for trial in moved] == pytest.approx(starts(rig), abs=0.004)
    marked = [onset for label, onset, _ in markers(rig, session) if label.startswith("brain")]
    assert marked == pytest.approx(starts(rig), abs=0.004)

    place = rig.person.place(session)
    replay(place.derived("model.mubridge"), place.header).save_decisions(
        out := place.root / "again"
    )
    again, live = read_rows(out), read_rows(place.derived("decisions.csv"))
    assert [(r["command"], r["fault"]) for r in again] == [(r["command"], r["fault"]) for r in live]
    rests = [[float(row["p_rest"] or -1) for row in rows] for rows in (again, live)]
    assert rests[0] == pytest.approx(rests[1], abs=1e-4)
    actions = Counter(int(row["action"]) for row in read_rows(place.derived("frames.csv")))
    assert (actions[protocol.CLOSE], actions[protocol.OPEN], actions[protocol.MOVE]) == (4, 4, 0)
    assert mne_bids.read_raw_bids(mne_bids.get_bids_path_from_fname(place.header), verbose="ERROR")


def moved_without_trying(rig, mode, linger_s, seconds):
    rig.each_hop = trying_only_once(linger_s, seconds)
    return rig.treat(mode)


@pytest.mark.parametrize("linger_s", [0, 8])
@pytest.mark.parametrize("mode", ["brain", "assist", "self-paced"])
def test_being_moved_sets_off_no_chain_of_triggers(rig, mode, linger_s):
    rig = rig(repetitions=100, rest_s=3)
    session = moved_without_trying(rig, mode, linger_s, 130 if mode == "assist" else 60)
    assert session.brain == 1
    assert len(starts(rig)) == session.repetitions
    if mode == "assist":  # and yet the bare decoder takes nearly every stroke for an effort
        rows = read_rows(rig.person.place(session).derived("decisions.csv"))
        assert sum(bool(row["command"]) for row in rows) >= session.assisted >= 6


def test_without_its_guards_being_moved_does_trigger(rig, monkeypatch):
    guarded = intent.Intent.push

    def unguarded(self, chunk, moved_s):
        self.relaxed = True
        return guarded(self, chunk, -100)

    monkeypatch.setattr(intent.Intent, "push", unguarded)
    assert moved_without_trying(rig(repetitions=100, rest_s=3), "assist", 8, 130).brain > 1


def test_no_trigger_reads_eeg_from_a_moving_hand(rig):
    rig = rig(rest_s=3, repetitions=6)
    session = rig.treat("self-paced")
    assert session.brain == 6
    stops = [time_s for time_s, side in rig.motions if not side]
    cues = [trial.onset_s for trial in rig.trials(session) if trial.moved_by]
    assert min(cue - stop for stop, cue in zip(stops, cues[1:], strict=False)) >= 4.4


def test_a_catch_trial_looks_like_rest_and_moves_nothing(rig):
    rig, seen = rig(repetitions=100), set()

    def tries_only_in_catch_trials(rig):
        watch = watches[-1] if watches else None
        if watch and rig.look == "rest" and watch.start_s - 0.5 < rig.time_s < watch.end_s:
            rig.user.intent = "right"
            seen.add((rig.view["prompt"]["effort"], rig.view["feedback"]))
        if rig.time_s > 110:
            rig.order(FINISH)

    watches, begin = [], therapy.Therapy._begin

    def noting(*arguments):
        trial, watch = begin(*arguments)
        watches.append(watch if trial.kind == "catch" else None)
        return trial, watch

    rig.obeys, rig.each_hop = False, tries_only_in_catch_trials
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(therapy.Therapy, "_begin", noting)
        session = rig.treat("brain")
    assert session.false_hits == session.catches >= 2
    assert (session.hits, rig.motions, seen) == (0, [], {(False, None)})


def test_guided_moves_on_the_cue_and_scores_without_triggering(rig):
    rig = rig()
    session = rig.treat("guided")
    assert (session.brain, session.assisted, session.hits, session.rhythm_trials) == (0, 4, 4, 0)
    cued = [trial.onset_s for trial in rig.trials(session) if trial.moved_by]
    assert starts(rig) == pytest.approx(cued, abs=0.05)


def test_without_control_the_decoder_scores_but_the_timeout_moves(tmp_path):
    rig = newcomer(tmp_path, SimulatedUser(strength=0.9), repetitions=4)
    today = Today.of(rig.person.records, rig.day)
    assert [mode for mode in MODES if not today.obstacle(mode)] == ["assist", "guided", "passive"]
    session = rig.treat("assist")
    assert (session.brain, session.assisted) == (0, 4)
    assert session.hits
    waits = [trial.moved_s - trial.onset_s for trial in rig.trials(session) if trial.moved_by]
    assert waits == pytest.approx([5] * 4, abs=0.05)


def test_with_other_electrodes_today_s_model_triggers_nothing_and_assisted_goes_on(
    rig, monkeypatch
):
    rig = rig(repetitions=2)
    montage = ("FC3", "FC4", "C3", "Cz", "C4", "CP3", "-", "CP4")
    monkeypatch.setattr("station_lockstep.MOTOR_MONTAGE", montage)
    with pytest.raises(MubridgeError, match="Calibrate again"):
        rig.treat("brain")
    session = rig.treat("assist")
    assert (session.brain, session.assisted, session.cues) == (0, 2, 0)


def test_a_loose_electrode_is_named_by_its_wire_and_holds_the_cues_back(tmp_path):
    rig = newcomer(tmp_path)
    read = rig.user.read
    rig.user.read = lambda count: read(count) * [1, 1, 0, 1, 1, 1, 1, 1]
    rig.each_hop = lambda rig: rig.time_s > 20 and rig.order(FINISH)
    assert rig.calibrate().trials == 0
    assert rig.view["advice"].startswith("Check electrode 3 (C3)")


def test_a_second_finish_does_not_lose_the_trials(tmp_path):
    rig = newcomer(tmp_path)
    rig.each_hop = lambda rig: rig.view.get("done") == 24 and rig.order(FINISH)
    answers = iter([lambda: rig.order(FINISH), rig.answer])  # the first is not ready
    rig.answer = lambda: next(answers)()
    session = rig.calibrate(replace(ATTEMPT, stop_early=False))
    assert (session.ending, session.control) == (endings.FINISHED_EARLY, True)


def test_passive_therapy_needs_no_cap_and_leaves_the_hand_open(tmp_path):
    rig = newcomer(tmp_path, side="left", repetitions=3)
    session = rig.treat("passive")
    assert (session.passive, session.cues) == (3, 0)
    assert [side for _, side in rig.motions if side] == ["left"] * 4
    assert rig.firmware.supervisor.actuator.reading(0) <= 5
    assert not (rig.person.folder / "eeg").exists()


def test_the_day_s_limits_span_sessions_and_end_with_the_day(tmp_path):
    rig = newcomer(tmp_path, repetitions=5)
    rig.each_hop = lambda rig: len(rig.motions) == 4 and rig.order(FINISH)
    assert rig.treat("passive").passive == 2
    rig.each_hop = lambda rig: None
    assert rig.calibrate("passive").passive == 3
    assert Today.of(rig.person.records, rig.day).obstacle("passive") == "Today's therapy is done."
    assert Today.of(rig.person.records, str(TODAY + timedelta(1))).repetitions_left == 5


@pytest.mark.parametrize("mode", ["passive", "assist", "self-paced"])
def test_minutes_are_a_limit(rig, mode):
    rig = rig(repetitions=100, minutes=1, rest_s=9)
    rig.obeys = False
    session = rig.treat(mode)
    assert session.ending == endings.MINUTES_DONE
    assert 50 < session.seconds <= 60
    assert Today.of(rig.person.records, rig.day).is_complete


def lose_screen(rig):
    rig.answering = False


def disarm(rig):
    rig.firmware.supervisor._disarm(notices.STOP_SWITCH)


@pytest.mark.parametrize(
    ("mishap", "within_s", "reason"),
    [
        (lambda rig: rig.order(PAUSE), 0.12, "Told to."),
        (lose_screen, 1.15, SCREEN_LOST),
        (disarm, 0.12, "controller stopped"),
    ],
)
def test_a_stop_halts_the_stroke_and_nothing_resumes_by_itself(tmp_path, mishap, within_s, reason):
    rig = newcomer(tmp_path, repetitions=2, rest_s=3)

    def script(rig):
        yield from until(lambda: rig.moving)
        yield from for_seconds(rig, 0.5)
        before = rig.view["stamp"]
        mishap(rig)
        yield from for_seconds(rig, within_s)
        assert not rig.moving
        rig.answering = True
        yield from for_seconds(rig, 1)
        rig.order(RESUME, before)  # it was on its way when the stop came
        yield from for_seconds(rig, 20)
        assert (rig.look, len(starts(rig)), rig.view["can_open"]) == ("paused", 1, True)
        assert reason in rig.view["reason"]
        rig.order(RESUME)

    run_script(rig, script)
    session = rig.treat("passive")
    strokes = [(trial.direction, trial.finished) for trial in rig.trials(session)]
    assert strokes == [("close", False), ("open", True)]
    assert session.seconds < 16


def test_a_stop_outranks_an_order_that_came_with_it(tmp_path):
    rig = newcomer(tmp_path, rest_s=3)

    def script(rig):
        yield from until(lambda: len(rig.motions) == 2)
        rig.order(PAUSE)
        yield from for_seconds(rig, 1)
        for name in (PAUSE, RESUME, OPEN_HAND):
            rig.order(name)
        yield from for_seconds(rig, 10)
        assert len(starts(rig)) == 1
        rig.order(OPEN_HAND)
        yield from for_seconds(rig, 15)
        assert (rig.look, len(starts(rig)), rig.view["closed"]) == ("paused", 2, 0)
        rig.closed = True

    run_script(rig, script)
    session = rig.treat("passive")
    assert (session.passive, session.ending) == (1, endings.STATION_STOPPED)


def test_a_stop_that_came_while_connecting_holds(tmp_path):
    rig = newcomer(tmp_path)

    def script(rig):
        rig.order(PAUSE, 0)
        yield from for_seconds(rig, 20)
        assert rig.look == "paused"
        old = rig.view["stamp"]
        yield from for_seconds(rig, 3)
        rig.order(RESUME, old)  # held up on the way
        yield from for_seconds(rig, 20)
        rig.order(FINISH)

    run_script(rig, script)
    assert (rig.treat("passive").seconds, rig.motions) == (0, [])


def test_the_last_opening_is_made_again_if_it_is_cut_short(rig):
    rig = rig(repetitions=1)
    rig.each_hop = lambda rig: setattr(rig, "stale", len(rig.motions) == 3)
    assert rig.treat("guided").repetitions == 1
    assert (len(starts(rig)), rig.firmware.supervisor.actuator.reading(1)) == (3, 0)


def test_late_eeg_is_not_blamed_on_the_exoskeleton(rig):
    rig, reasons = rig(), set()

    def script(rig):
        rig.stale = True
        reasons.add(rig.view.get("reason", ""))
        if rig.time_s > 90:
            rig.order(FINISH)

    rig.each_hop = script
    assert (rig.treat("assist").assisted, rig.motions, reasons) == (0, [], {""})


def test_nothing_starts_until_a_screen_shows_it(tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "LONGEST_IDLE_SECONDS", 30)
    rig = newcomer(tmp_path)
    rig.each_hop = lose_screen
    assert (rig.treat("passive").seconds, rig.motions) == (0, [])


def test_stale_eeg_stops_a_stroke_and_starts_none(rig):
    rig = rig()

    def script(rig):
        yield from until(lambda: rig.moving)
        rig.stale = True
        yield from for_seconds(rig, 0.15)
        assert not rig.moving
        rig.stale = False
        yield from until(lambda: rig.look == "go")
        rig.stale = True
        yield from for_seconds(rig, 30)
        assert "EEG is not arriving" in rig.view["advice"]
        rig.order(FINISH)

    run_script(rig, script)
    session = rig.treat("brain")
    assert (len(starts(rig)), session.hits, session.cues, session.unfinished) == (1, 1, 2, 1)
    assert rig.trials(session)[-1].detected is None


def test_a_motor_at_its_duty_is_waited_for(tmp_path, monkeypatch):
    monkeypatch.setitem(pins._HAND, "duty_percent", 10)
    monkeypatch.setitem(pins._HAND, "longest_run_ms", 2500)
    rig, words = newcomer(tmp_path, repetitions=14, rest_s=3), set()
    rig.each_hop = lambda rig: words.add(rig.view.get("prompt", {}).get("words"))
    session = rig.treat("passive")
    assert "Rest while the motor cools" in words
    assert session.passive == len(starts(rig)) == 14 < session.trials


def test_the_other_hand_s_exoskeleton_is_refused_before_anything_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr("station_lockstep.SIDES", ("left",))
    rig = newcomer(tmp_path)
    with pytest.raises(MubridgeError, match="has no right hand"):
        rig.treat("passive")
    assert rig.person.records.sessions() == []


def test_difficulty_follows_success_but_never_eases_into_chance():
    difficulty = Difficulty(0.9)
    assert difficulty.threshold == pytest.approx(0.9)
    for _ in range(30):
        difficulty.cue(True)
    assert (difficulty.level, round(difficulty.threshold, 3)) == (3, 0.986)
    for _ in range(30):
        difficulty.cue(False)
    assert (difficulty.level, round(difficulty.threshold, 3)) == (-3, 0.755)
    difficulty.catch(True)
    for _ in range(30):
        difficulty.cue(False)
    assert difficulty.level == -2


def test_a_returning_user_needs_only_the_check_and_needs_it_each_day(rig):
    rig = rig()
    rig.day = str(TODAY + timedelta(1))
    assert "Calibrate first" in Today.of(rig.person.records, rig.day).obstacle("brain")
    session = rig.calibrate()
    assert (session.ending, session.trials, session.control) == (endings.CHECK_PASSED, 12, True)
    assert rig.person.model(session.number).read_bytes() == rig.person.model(1).read_bytes()
    assert not Today.of(rig.person.records, rig.day).obstacle("self-paced")


def test_a_new_user_can_start_from_the_pretrained_model(tmp_path):
    rig = newcomer(tmp_path, SimulatedUser(strength=0.9))
    session = rig.calibrate("imagery")
    assert (session.ending, session.control) == (endings.CHECK_PASSED, True)
    assert Bundle.load(rig.person.model(1)).files == Bundle.load("builtin:hands-8").files


def test_after_a_failed_check_it_trains_on_the_last_model_and_stops_early(rig):
    rig = rig()
    last = Bundle.load(rig.person.model(1))
    replace(last, policy=replace(last.policy, threshold=None)).save(rig.person.model(1))
    session = rig.calibrate()
    assert (session.ending, session.control) == (endings.ENOUGH, True)
    assert 24 <= session.trials < 48
    model, header = rig.person.model(session.number), rig.person.place(session).header
    assert Bundle.load(model).training["population"] == "1.mubridge"
    assert replay(model, header).summary["trained_on_this"]


def test_an_answer_to_the_mere_cue_is_not_control(rig):
    rig = rig()

    def startled(rig):
        rig.user.intent = "right" if rig.look in ("go", "relax") else "rest"

    rig.each_hop = startled
    session = rig.calibrate(replace(ATTEMPT, trials=12))
    assert (session.verdict, session.control) == ("no control found", False)
    assert not rig.person.model(session.number).exists()
    today = Today.of(rig.person.records, rig.day)  # it replaces the morning's good one
    assert [mode for mode in MODES if not today.obstacle(mode)] == ["assist", "guided", "passive"]


def test_cues_are_marked_when_shown_and_an_interrupted_one_is_asked_again(tmp_path):
    rig, shown = newcomer(tmp_path), []
    voluntary = replace(Protocol.load(SHIPPED / "voluntary.toml"), trials=6)

    def script(rig):
        yield from until(lambda: rig.look == "go")
        yield from for_seconds(rig, 1)
        rig.order(PAUSE)
        yield from until(lambda: rig.look == "paused")
        while True:
            if rig.view["reason"]:
                shown.append(rig.view["reason"][:10])
                rig.order(RESUME)
                yield from until(lambda: not rig.view["reason"])
            if rig.look == "go":
                shown.append((rig.view["prompt"]["side"], rig.shown_s))
                yield from until(lambda: rig.look != "go")
            yield

    run_script(rig, script)
    session = rig.calibrate(voluntary)
    assert [shown.pop(13), shown.pop(0)] == ["Run 1 of 2", "Told to."]
    cues = [marker for marker in markers(rig, session) if marker[0] in ("left", "right")]
    assert [(side, length) for side, _, length in cues] == [(side, 2) for side, _ in shown]
    assert [onset for _, onset, _ in cues] == pytest.approx([at for _, at in shown], abs=0.0021)
    assert Counter(side for side, _ in shown) == {"left": 12, "right": 12}
    assert Bundle.load(rig.person.model(1)).classes == ("rest", "right", "left")
    assert rig.motions == []


def test_the_passive_protocol_marks_the_actuator_and_trains_nothing(tmp_path):
    rig = newcomer(tmp_path, repetitions=6, rest_s=7)
    session = rig.calibrate("passive")
    cues = [marker for marker in markers(rig, session) if marker[2] == 2]
    assert [label for label, *_ in cues] == [f"passive {side}" for _, side in rig.motions[::2]][
        : len(cues)
    ]
    assert [onset for _, onset, _ in cues] == pytest.approx(starts(rig)[: len(cues)], abs=0.004)
    assert session.passive == [label for label, *_ in cues].count("passive right") == 6 < len(cues)
    assert min(later[1] - cue[1] for cue, later in pairwise(cues)) > 9
    assert (session.verdict, session.control, session.rhythm_trials) == (None, False, 6)
    assert session.opposite_db < -2
    assert list((rig.person.folder / "models").iterdir()) == []


def test_a_run_is_balanced_at_every_block_and_is_not_periodic():
    order = shuffled(["right", "relax"], ATTEMPT.trials, random.Random(1))
    assert all(order[:end].count("right") == end / 2 for end in range(0, 49, 6))
    assert 8 < sum(first == second for first, second in pairwise(order)) < 32
