import json
import tracemalloc
from dataclasses import replace
from itertools import pairwise

import mne
import numpy as np
import pytest

from kit import PHYSIONET_EVENTS, ROOT, as_raw
from mubridge.bundle import Bundle
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge_host.audit import audit, describe_audit
from mubridge_host.audit.probe import cross_validate
from mubridge_host.periods import Period, find_periods
from mubridge_host.recording import Recording

CAP = (*MOTOR_MONTAGE, "F7", "F8")
GAZE = {"left": -1.0, "right": 1.0}


@pytest.fixture(scope="module")
def default():
    return Bundle.load(ROOT / "tests/stored/v1-csp-lda.mubridge")


@pytest.fixture(scope="module")
def broadband(default):
    return replace(default, band_hz=(1.0, 40.0))


def simulate(trials=15, gaze=0.0, clench=None, channels=CAP, rate_hz=125, **traits):
    """(samples, periods) of a user who may look at the cued side, or clench for one class."""
    user = SimulatedUser(channels, rate_hz, **{"strength": 0.0, **traits})
    order = np.random.default_rng(traits.get("seed", 0)).permutation(["left", "right"] * trials)
    blocks, periods = [], []
    for index, name in enumerate(name for cue in order.tolist() for name in ("rest", cue)):
        user.intent = name if user.strength else "rest"
        user.gaze = gaze * GAZE.get(name, 0)
        if name == clench:
            user.clench(3)
        blocks.append(user.read(3 * rate_hz))
        periods.append(Period(name, 3.0 * index, 3.0 * index + 3))
    return np.concatenate(blocks), periods


def run(samples, periods, channels=CAP, rate_hz=125):
    return Recording(as_raw(samples, rate_hz, channels)), periods


def findings(result):
    return {key for key, probe in result["probes"].items() if probe["finding"] == "found"}


@pytest.fixture(scope="module")
def looking():
    return simulate(gaze=1)


@pytest.fixture(scope="module")
def blank():
    """White noise, with 400 trials."""
    samples = np.random.default_rng(0).normal(0, 10, (1201 * 125, len(CAP)))
    return samples, [Period(("left", "right")[n % 2], 3.0 * n + 1, 3.0 * n + 4) for n in range(400)]


def test_gaze_flags_a_broadband_bundle(broadband, looking):
    result = audit(broadband, [run(*looking)])
    assert findings(result) == {"frontal", "slow_waves", "first_half_second"}
    assert result["flagged"]
    assert "slow waves" in " ".join(result["reasons"])
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    assert result == audit(broadband, [run(*looking)])


def test_gaze_is_reported_but_does_not_flag_a_default_bundle(default, looking):
    result = audit(default, [run(*looking)])
    assert result["probes"]["frontal"]["accuracy"] > 0.9
    assert result["probes"]["frontal"]["channels"] == ["F7", "F8"]
    assert not result["flagged"]
    assert "does not read that: it uses no frontal channel" in "\n".join(describe_audit(result))


def test_gaze_flags_a_bundle_on_frontal_channels(default, looking):
    probes = audit(replace(default, channels=CAP[2:]), [run(*looking)])["probes"]
    assert [name for name, probe in probes.items() if probe["flagged"]] == ["frontal"]


def test_a_long_window_is_flagged_only_for_a_response_to_the_cue_in_its_band(default, looking):
    samples, periods = looking[0].copy(), looking[1]
    longer = replace(default, window_hops=60)
    assert not audit(longer, [run(samples, periods)])["flagged"]
    burst = 40 * np.hanning(25) * np.sin(2 * np.pi * 15 * np.arange(25) / 125)
    for period in periods:
        if period.name == "left":
            samples[round(125 * period.onset_s) + 20 :][:25, 2] += burst
    assert audit(longer, [run(samples, periods)])["probes"]["early_in_band"]["flagged"]
    assert not audit(default, [run(samples, periods)])["flagged"]


def test_muscle_flags_only_a_band_that_it_reaches(default):
    runs = [run(*simulate(clench="left"))]
    assert audit(default, runs)["probes"]["muscle"]["flagged"]
    assert not audit(replace(default, band_hz=(8.0, 13.0)), runs)["flagged"]


def test_strong_imagery_is_not_taken_for_muscle(default):
    assert not audit(default, [run(*simulate(strength=0.9))])["flagged"]


@pytest.mark.parametrize("mains_hz", [50, 60])
def test_mains_that_follows_the_class_is_not_taken_for_anything(default, mains_hz):
    samples, periods = simulate(rate_hz=250)
    left = np.repeat([period.name == "left" for period in periods], 750)
    samples[:, 2] += 100 * left * np.sin(2 * np.pi * mains_hz * np.arange(len(samples)) / 250)
    assert not findings(audit(default, [run(samples, periods, rate_hz=250)]))


def test_only_enough_trials_clear_an_exposed_bundle(default, broadband, blank):
    samples, periods = blank
    assert audit(broadband, [run(samples, periods)])["verdict"] == "clean"
    for count in (0, 4, 30):
        few = [run(samples, periods[:count])]
        assert audit(broadband, few)["verdict"] == "flagged"
        assert audit(default, few)["verdict"] == "inconclusive"
        assert len(describe_audit(audit(default, few))) > 5


def test_one_movement_is_told_from_rest(broadband, looking):
    samples, periods = looking
    # Looking back from the right is the same step as looking left, so those rests go too.
    periods = [periods[0]] + [
        now for before, now in pairwise(periods) if "right" not in (before.name, now.name)
    ]
    result = audit(replace(broadband, classes=("rest", "left")), [run(samples, periods)])
    slow = result["probes"]["slow_waves"]
    assert result["classes"] == ["rest", "left"]
    assert slow["trials"] == len(periods) - 1  # the first rest has no baseline
    assert slow["finding"] == "found"


def test_broken_channels_and_trials_do_not_hide_gaze(broadband, looking):
    samples, periods = looking[0].copy(), looking[1]
    samples[:, 3] = np.nan
    samples[:, 6] = 7.0
    samples[1200:1300] = np.inf
    samples[2000:2200, :2] += 150_000
    result = audit(broadband, [run(samples, periods)])
    assert result["probes"]["slow_waves"]["accuracy"] > 0.85
    json.dumps(result, allow_nan=False)


def test_bad_stretches_are_left_out(default, looking):
    raw = as_raw(looking[0], 125, CAP).set_annotations(mne.Annotations(0, 30, "BAD_lead"))
    assert audit(default, [(Recording(raw), looking[1])])["trials"] == 25


def test_runs_may_differ_in_rate_and_channels(default, looking):
    channels = MOTOR_MONTAGE[::-1]
    bare = run(*simulate(8, gaze=1, channels=channels, rate_hz=250, seed=1), channels, 250)
    probes = audit(default, [run(*looking), bare])["probes"]
    assert (probes["frontal"]["trials"], probes["slow_waves"]["trials"]) == (30, 46)
    assert probes["slow_waves"]["accuracy"] > 0.9
    assert audit(default, [bare])["probes"]["frontal"]["not_measured"]


def test_unnamed_channels_are_never_called_clean(default, blank):
    names = tuple("ABCDEFGH")
    result = audit(replace(default, channels=names), [run(blank[0][:, :8], blank[1][:200], names)])
    assert result["probes"]["muscle"]["finding"] == "ruled out"
    assert result["verdict"] == "inconclusive"


def test_noise_scores_chance_and_has_honest_p_values():
    """Plain leave-one-out scores far below a half on so few trials."""
    random, labels = np.random.default_rng(0), np.arange(12) % 2
    correct, p_values = np.transpose(
        [cross_validate(random.normal(size=(12, 25, 4)), labels) for _ in range(100)]
    )
    assert correct.mean() / 12 == pytest.approx(0.5, abs=0.04)
    assert np.mean(p_values <= 0.05) <= 0.08


def test_memory_does_not_follow_the_length_of_the_recording(default):
    samples = np.random.default_rng(0).normal(0, 10, (1000 * 600, 8))
    periods = [Period(("left", "right")[n % 2], 3.0 * n + 1, 3.0 * n + 4) for n in range(0, 199, 3)]
    runs = [run(samples, periods, MOTOR_MONTAGE, 1000)]
    tracemalloc.start()
    try:
        audit(default, runs)
        assert tracemalloc.get_traced_memory()[1] < samples.nbytes / 3
    finally:
        tracemalloc.stop()


def test_a_broadband_model_of_physionet_is_flagged(data, default, broadband):
    recordings = [Recording(data / f"eegmmidb/S002/S002R{run}.edf") for run in ("04", "08")]
    runs = [(recording, find_periods(recording, PHYSIONET_EVENTS)) for recording in recordings]
    result = audit(broadband, runs)
    assert result["flagged"]
    assert {"slow_waves", "first_half_second"} <= findings(result)
    assert audit(broadband, runs[:1])["flagged"]
    assert not audit(default, runs)["flagged"]
