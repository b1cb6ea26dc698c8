"""The budget, the verdict, and what must never pass for control."""

import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.signal import lfilter
from scipy.special import softmax

import real_eeg
from kit import MONTAGE, PHYSIONET_EVENTS, SIMULATED_EVENTS
from mubridge import Bundle, Decision, MubridgeError
from mubridge.bundle import NEEDS_CALIBRATION, NO_CONTROL, USABLE
from mubridge.cli import main
from mubridge.emulator.user import SimulatedUser
from mubridge.policy import Policy
from mubridge_host import replay, train, tune
from mubridge_host.calibration import record_calibration
from mubridge_host.periods import Period
from mubridge_host.scoring import Stretch
from mubridge_host.tuning import choose_policy
from mubridge_host.verdict import assess

CLASSES = ("rest", "left", "right")


def wandering(minutes, seed, cues=(), strength=0.0, run=0):
    """Scores that wander as a decoder's do, with `strength` added for each cue, every 8 s."""
    hops = round(minutes * 1500)
    white = np.random.default_rng(seed).normal(size=(hops + 50, 3))
    scores = lfilter(np.ones(50) / 50**0.5, 1, white, axis=0)[50:] + np.array([1.5, 0, 0])
    periods = []
    for index, cue in enumerate(cues):
        periods += [
            Period("rest", 8 * index, 8 * index + 4),
            Period(cue, 8 * index + 4, 8 * index + 8),
        ]
        scores[200 * index + 130 : 200 * index + 210, CLASSES.index(cue)] += strength
    found = softmax(scores, axis=1).tolist()
    return Stretch(
        [Decision((n + 1) / 25, p, None, None) for n, p in enumerate(found)], periods, run
    )


def fired(policy, stretch):
    update = Policy(policy).update
    return sum(update(decision.probabilities) is not None for decision in stretch.decisions)


@pytest.mark.parametrize("budget", [0.1, 1, 3])
def test_four_minutes_set_a_threshold_that_meets_the_budget(budget):
    rates = []
    for seed in range(12):
        policy = choose_policy([wandering(4, seed, CLASSES[1:] * 15, 1.5)], CLASSES, budget)
        rates.append(fired(policy, wandering(10, 100 + seed)) / 10)
    assert 0.3 * budget < np.mean(rates) < 1.5 * budget


def test_a_recording_of_pure_rest_must_meet_the_budget_by_itself():
    cued = wandering(4, 0, ["left", "right"] * 15, strength=2)
    calm = [d._replace(probabilities=[0.98, 0.01, 0.01]) for d in cued.decisions]
    restless = wandering(2, 1, run=1)
    policy = choose_policy([replace(cued, decisions=calm * 10), restless], CLASSES, 1)
    assert fired(policy, restless) <= 3 < fired(replace(policy, threshold=0.45), restless)


def test_no_threshold_is_set_where_none_is_strict_enough():
    stretch = wandering(2, 0, ["left", "right"] * 7, strength=50)
    assert choose_policy([replace(stretch, periods=[])], CLASSES, 1).threshold is None


def test_the_permutation_test_keeps_its_size_and_has_power():
    def p_values(strength):
        cues = (np.random.default_rng(seed).permutation(CLASSES[1:] * 15) for seed in range(40))
        stretches = (wandering(4, n, order.tolist(), strength) for n, order in enumerate(cues))
        return np.array([assess([each], CLASSES, 1)["verdict"]["p_value"] for each in stretches])

    null = p_values(0)
    assert 0.35 < null.mean() < 0.65
    assert (null <= 0.02).sum() <= 3
    assert (p_values(1.5) <= 0.02).all()


def test_a_class_in_a_file_of_its_own_shows_no_control():
    apart = [wandering(2, run, [cue] * 14, 5, run) for run, cue in enumerate(CLASSES[1:])]
    scores = assess(apart, CLASSES, 1)
    assert scores["trials"]["accuracy"] > 0.9
    assert scores["verdict"]["verdict"] == NO_CONTROL


@pytest.mark.parametrize(
    ("strength", "verdict"), [(0, NO_CONTROL), (0.2, NEEDS_CALIBRATION), (0.7, USABLE)]
)
def test_the_verdict_of_a_user_who_looks_at_the_cue(strength, verdict):
    raw = record_calibration(SimulatedUser(rate_hz=125, strength=strength), looks=True)
    assert train(raw, SIMULATED_EVENTS).verdict == verdict


def test_shuffled_sides_show_no_control_and_drive_nothing(data, tmp_path):
    runs = [real_eeg.shuffled(data / f"eegmmidb/S042/S042R0{run}.edf", run) for run in (4, 8)]
    bundle = train(runs, PHYSIONET_EVENTS)
    assert bundle.verdict == NO_CONTROL
    assert "give all movements one class" in bundle.training["verdict"]["reason"]
    bundle.save(tmp_path / "a")
    line = f"run {tmp_path}/a --board cyton --port none --montage {MONTAGE} --link serial:none"
    assert "found no control" in CliRunner().invoke(main, line.split()).stderr
    allowed = CliRunner().invoke(main, [*line.split(), "--allow-no-control"])
    assert "Cannot open the controller's port" in allowed.stderr


def test_a_broadband_model_of_real_eeg_is_flagged_and_never_usable(data, tmp_path):
    runs = [str(data / f"eegmmidb/S042/S042R{run}.edf") for run in ("04", "08", "12")]
    events, bundle, page = "T0=rest,T1=left,T2=right", str(tmp_path / "a"), tmp_path / "a.html"
    line = ["train", *runs[:2], "--events", events, "--band", "1 - 40 Hz", "-o", bundle]
    printed = CliRunner().invoke(main, [*line, "--report", str(page)]).stdout
    assert "Audit      Flagged" in printed
    assert Bundle.load(bundle).verdict == NEEDS_CALIBRATION
    assert NEEDS_CALIBRATION in page.read_text().lower()
    replayed = CliRunner().invoke(main, ["replay", bundle, runs[2], "--events", events, "--json"])
    assert json.loads(replayed.stdout)["audit"]["flagged"]


def test_real_artefacts_raise_no_more_commands_than_rest_alone(data):
    person = data / "eegmmidb/S015"
    bundle = train([real_eeg.run_path(person, run) for run in (4, 8)], PHYSIONET_EVENTS)
    eager = replace(bundle, policy=replace(bundle.policy, threshold=0.5))  # for more to count
    rests = [real_eeg.read(real_eeg.run_path(person, run)) for run in real_eeg.REST_RUNS]

    def count(recordings):
        return sum(len(replay(eager, raw).summary["commands"]) for raw in recordings)

    alone = count(rests)
    assert alone >= 4
    clips = [clip for own in real_eeg.artefact_clips(data, 160).values() for clip in own]
    mixed = [clips[offset::3] for offset in range(3)]
    for some in mixed:
        assert count(real_eeg.with_artefacts(raw, some, range(8)) for raw in rests) <= alone


def test_strong_real_imagery_is_not_taken_for_a_dead_channel(data):
    path = data / "graz/imagery.gdf"
    bundle = train(path, {"769": "left", "770": "right"})
    assert bundle.training["held_out"]["without_window"] == 0
    assert bundle.verdict == USABLE


@pytest.mark.parametrize("budget", [0, -1, 11, float("nan")])
def test_an_impossible_budget_is_refused(calibration, budget):
    with pytest.raises(MubridgeError, match="budget"):
        train(calibration, SIMULATED_EVENTS, unwanted_per_minute=budget)


def test_classes_in_two_long_blocks_show_no_control():
    blocked = wandering(4, 0, ["left"] * 15 + ["right"] * 15, strength=5)
    assert assess([blocked], CLASSES, 1)["verdict"]["verdict"] == NO_CONTROL


def test_one_of_a_bundle_s_movements_is_judged_against_rest():
    raw = record_calibration(SimulatedUser(rate_hz=125), ["left"], trials=12)
    tuned = tune("builtin:hands-8", raw, {"rest": "rest", "left": "left"})
    assert tuned.training["held_out"]["classes"] == ["rest", "left"]
    assert tuned.verdict == USABLE
    with pytest.raises(MubridgeError, match="trained on"):
        tune(tuned, raw, {"left": "left"})


def test_time_without_a_window_buys_no_unwanted_commands():
    cued = wandering(4, 0, CLASSES[1:] * 15, 1.5)
    flat = replace(cued, decisions=[d._replace(probabilities=None) for d in cued.decisions], run=1)
    alone, padded = (choose_policy(given, CLASSES, 1) for given in ([cued], [cued, flat]))
    assert padded.threshold == pytest.approx(alone.threshold, abs=0.01)


def test_a_handful_of_trials_is_too_few_for_a_verdict():
    verdict = assess([wandering(0.8, 0, CLASSES[1:] * 3, 9)], CLASSES, 1)["verdict"]
    assert (verdict["verdict"], verdict["reason"][:20]) == (
        NEEDS_CALIBRATION,
        "6 trials are too few",
    )


def test_a_bundle_that_was_flagged_is_audited_on_every_replay(simulated_bundle, calibration):
    clean = Bundle.load(simulated_bundle("csp-lda"))
    flagged = replace(clean, training={"audit": {"flagged": True}})
    assert replay(clean, calibration, SIMULATED_EVENTS).summary["audit"] is None
    assert replay(flagged, calibration, SIMULATED_EVENTS).summary["audit"]["trials"] == 20
