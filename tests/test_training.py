import mne
import numpy as np
import pytest
from scipy.signal import welch
from scipy.stats import binomtest

from kit import PHYSIONET_EVENTS, SIMULATED_EVENTS, acting, commands, decide
from mubridge import Decision, MubridgeError
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge_host import band_pass, replay, train, validation
from mubridge_host.calibration import record_calibration
from mubridge_host.periods import Period, find_periods
from mubridge_host.recording import Recording
from mubridge_host.scoring import Stretch, score_commands, score_trials, wilson_interval
from mubridge_host.windows import Windows, cut_windows


def as_run(raw):
    recording = Recording(raw)
    periods = find_periods(recording, SIMULATED_EVENTS)
    biquads = band_pass.design((8, 30), 125)
    return validation.Run(
        recording, periods, cut_windows(recording, MOTOR_MONTAGE, biquads, periods)
    )


def test_folds_cover_everything_once_and_share_no_sample_with_training(calibration):
    run = as_run(calibration)
    folds = validation.plan_folds([run])
    spans = sorted((span.start_s, span.end_s) for fold in folds for span in fold)
    assert [start for start, _ in spans] == [0, *(end for _, end in spans[:-1])]
    assert spans[-1][1] == run.recording.seconds
    # Stand each window's time in for its signal, to see which ones a fold trains on.
    end_s = run.windows.end_s
    timed = validation.Run(
        run.recording, run.periods, Windows(end_s, end_s, run.windows.period, {})
    )
    for fold in folds:
        ends, labels, _ = validation.training_windows([timed], fold)
        assert set(labels) == set(SIMULATED_EVENTS)
        for span in fold:
            assert not np.any((ends > span.start_s - 2) & (ends - 2 < span.end_s))


def test_a_user_with_no_control_scores_chance_and_seldom_fires():
    correct = fired = 0
    for seed in range(4):
        user = SimulatedUser(strength=0, seed=seed)
        bundle = train(record_calibration(user, seed=seed), SIMULATED_EVENTS)
        correct += bundle.training["held_out"]["correct"]
        fired += len(commands(decide(bundle, user.read(120 * 250))))
    assert binomtest(correct, 120, alternative="greater").pvalue > 0.05
    assert fired <= 8


def test_bad_stretches_are_left_out_of_training(calibration):
    raw = calibration.copy()
    raw.annotations.append(20, 30, "BAD_cable")
    end_s = as_run(raw).windows.end_s
    assert not np.any((end_s > 20) & (end_s < 52))
    assert np.any((end_s >= 52) & (end_s < 60))


def test_one_movement_against_rest():
    raw = record_calibration(SimulatedUser(), ["right"], trials=10)
    bundle = train(raw, {"right": "Grasp"})
    assert bundle.classes == tuple(bundle.training["held_out"]["classes"]) == ("rest", "grasp")
    assert commands(decide(bundle, acting([("rest", 6), ("right", 4)]))) == ["grasp"]


def test_four_classes_with_rest_in_a_file_of_its_own():
    user = SimulatedUser()
    raw = record_calibration(user, ["left", "right", "feet"], trials=8)
    resting = record_calibration(user, ["rest"], trials=5)
    bundle = train([raw, resting], SIMULATED_EVENTS | {"feet": "feet"})
    score = bundle.training["held_out"]
    assert (score["trials"], score["chance"]) == (24, 1 / 3)
    assert score["correct"] >= 22


def test_training_is_repeatable_and_replay_knows_its_files(calibration, tmp_path):
    for name in "ab":
        bundle = train(calibration, SIMULATED_EVENTS)
        bundle.save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert replay(bundle, calibration).summary["trained_on_this"]
    assert not replay(bundle, calibration.copy().crop(0, 20)).summary["trained_on_this"]


@pytest.mark.parametrize(
    "given",
    [
        lambda raw: [raw, raw.copy()],
        lambda raw: [raw, raw.copy().crop(30.013).filter(1, 45).resample(250)],
        lambda raw: [mne.concatenate_raws([raw.copy(), raw.copy()])],
    ],
    ids=["twice", "processed copy", "within one file"],
)
def test_eeg_given_twice_counts_once(data, given, caplog):
    raw = mne.io.read_raw(data / "eegmmidb/S005/S005R04.edf", preload=True)
    once = train(raw, PHYSIONET_EVENTS, model="csp-lda").training["held_out"]
    assert "repeat EEG" not in caplog.text
    twice = train(given(raw), PHYSIONET_EVENTS, model="csp-lda").training["held_out"]
    assert twice["trials"] == once["trials"] == 15
    assert abs(twice["correct"] - once["correct"]) <= 1
    assert "repeat EEG" in caplog.text


def test_replay_knows_a_training_file_as_a_raw_object_and_by_its_parts(calibration, tmp_path):
    calibration.save(tmp_path / "a_raw.fif")
    raw = mne.io.read_raw(tmp_path / "a_raw.fif")
    bundle = train(raw.copy().crop(0, 140), SIMULATED_EVENTS)
    assert replay(bundle, tmp_path / "a_raw.fif").summary["trained_on_this"]
    assert not replay(bundle, raw.crop(140)).summary["trained_on_this"]


def test_files_may_spell_an_event_differently_and_mark_their_own_bad_channels():
    user = SimulatedUser()
    first, second = (record_calibration(user, trials=5) for _ in range(2))
    second.annotations.rename({"left": "Stimulus/Left", "right": "RIGHT"})
    second.info["bads"] = ["Cz"]
    bundle = train([first, second], {"left": "left", "right": "right"})
    assert bundle.training["held_out"]["trials"] == 20
    assert "Cz" not in bundle.channels


def without_pauses(raw):
    return raw.set_annotations(mne.Annotations(4 * np.arange(40), 4, ["left", "right"] * 20))


@pytest.mark.parametrize(
    ("prepare", "cause"),
    [
        (lambda raw: raw.crop(0, 40), "training needs 3"),
        (lambda raw: raw.apply_function(lambda x: 0 * x, "C3"), "C3: A channel shows no signal"),
        (lambda raw: raw.apply_function(lambda x: 1e6 * x), "--unit"),
        (without_pauses, "no clean rest"),
    ],
)
def test_unusable_recordings_name_their_cause(calibration, prepare, cause):
    with pytest.raises(MubridgeError, match=cause):
        train(prepare(calibration.copy()), {"left": "left", "right": "right"})


def test_the_interval_is_wilson_s():
    assert wilson_interval(11, 15) == pytest.approx(
        binomtest(11, 15).proportion_ci(method="wilson")
    )


def test_scores_follow_their_definitions():
    periods = [
        Period("left", 4, 8),
        Period("rest", 8, 12),
        Period("right", 12, 16),
        Period("left", 20, 24),
    ]
    read = {6.48: [0.8, 0.15, 0.05], 14.48: [0.1, 0.5, 0.4]}
    fired = {4.4: "left", 8.4: "left", 10: "right", 14: "left"}
    times = [round(0.04 * hop, 2) for hop in range(1, 751)]
    stretches = [Stretch([Decision(t, read.get(t), fired.get(t), None) for t in times], periods)]
    trials = score_trials(stretches, ["rest", "left", "right"])
    assert [trials[key] for key in ("trials", "correct", "without_window", "chance")] == [
        3,
        1,
        1,
        2 / 3,
    ]
    assert score_commands(stretches) == {
        "cues": 3,
        "hits": 1,
        "wrong": 1,
        "unwanted": 3,
        "minutes": 0.5,
        "unwanted_per_minute": 6,
        "delay_s": pytest.approx(4.4),
    }


def band_power(samples, low, high):
    hertz, power = welch(samples, 250, nperseg=500, axis=0)
    return power[(hertz >= low) & (hertz <= high)].mean(axis=0)


@pytest.mark.parametrize("band", [(8, 13), (16, 26)])
def test_the_simulated_user_desynchronises_the_opposite_side(band):
    rest = band_power(acting([("rest", 30)]), *band)
    none, weak, strong = (
        band_power(acting([("right", 30)], strength=strength), *band) / rest
        for strength in (0, 0.3, 0.7)
    )
    c3, c4 = MOTOR_MONTAGE.index("C3"), MOTOR_MONTAGE.index("C4")
    assert strong[c3] < weak[c3] < 0.8 < 0.99 < none[c3]
    assert strong[c3] < 0.6 * strong[c4]


def test_the_simulated_user_has_the_usual_artefacts():
    user, looking = (SimulatedUser(["Fp1", "F8", "C3"], mains_hz=60) for _ in range(2))
    looking.gaze, looking.intent, looking.strength = 1, "right", 0
    samples = user.read(15_000)
    assert np.array_equal(
        samples[:700],
        np.concatenate(
            [(twin := SimulatedUser(["Fp1", "F8", "C3"], mains_hz=60)).read(3), twin.read(697)]
        ),
    )
    _, gaze, slow_potential = (looking.read(15_000) - samples)[500:].mean(axis=0)
    assert gaze > 30
    assert slow_potential < -3
    assert np.all(band_power(samples, 60, 60) > 100 * band_power(samples, 40, 45))
    assert np.all(band_power(samples, 2, 4) > 3 * band_power(samples, 30, 40))
    blinks = band_power(samples, 1, 3)
    assert blinks[0] > 5 * blinks[2]
    assert np.abs(samples[-250:].mean(axis=0) - samples[:250].mean(axis=0)).max() > 100
