"""`train`'s cleaning options, from the recording to the running bundle."""

import io
import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from kit import SIMULATED_EVENTS, acting, commands, decide, filtered, mubridge, succeeds
from mubridge import Bundle, MubridgeError, stopwatch
from mubridge.bench.plain import plain_steps
from mubridge.decoders import DECODERS
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge.fixed_point import FixedPoint
from mubridge.guard.faults import Fault
from mubridge.service import self_test
from mubridge_host import dataset, export, replay, train, tune, validation
from mubridge_host.calibration import record_calibration
from mubridge_host.cleaning import fitting, wavelets
from mubridge_host.models.class_model import ClassModel
from mubridge_host.models.csp_svm import CspSvm
from mubridge_host.models.ensemble import inner_split
from mubridge_host.recording import Recording

AROUND = ("FC1", "FC2", "C1", "C2", "C5", "C6", "CP1", "CP2", "FCz")
CAP = ("Fp1", "Fp2", "F7", "F8", "T7", "T8", *AROUND, *MOTOR_MONTAGE)
SCRIPT = [("rest", 8), ("left", 4), ("rest", 5), ("right", 4)]


@pytest.fixture(scope="module")
def cap():
    return record_calibration(SimulatedUser(CAP, 125), trials=8)


def trained(raw, **options):
    return train(raw, SIMULATED_EVENTS, **{"model": "csp-lda", **options})


def reopened(bundle, folder):
    bundle.save(folder / "b.mubridge")
    return Bundle.load(folder / "b.mubridge")


def later(bundle):
    """The same person, on only the electrodes that the bundle needs."""
    return acting(SCRIPT, 125, channels=CAP)[:, list(map(CAP.index, bundle.channels))]


def flat(samples):
    return 0 * samples


def spoilt(raw, **changes):
    raw = raw.copy()
    for name, change in changes.items():
        raw.apply_function(change, name)
    return raw


def version(bundle):
    return json.loads(zipfile.ZipFile(io.BytesIO(bundle.to_bytes())).read("manifest.json"))[
        "version"
    ]


@pytest.fixture(scope="module")
def with_ica(cap, tmp_path_factory):
    bundle = trained(spoilt(cap, T8=flat), model="auto", ica=True, reference="average")
    return reopened(bundle, tmp_path_factory.mktemp("ica"))


def test_a_cleaned_bundle_decodes_with_a_population_and_without_the_dead_channel(with_ica):
    assert with_ica.model_channels == ClassModel.of(with_ica).channels == MOTOR_MONTAGE
    assert set(with_ica.channels) == set(CAP) - {"T8"}
    assert with_ica.training["cleaning"]["left_out"] == {"T8": "flat"}
    assert with_ica.training["cleaning"]["ica"]["removed"] == {"eye": 2}  # blinks, and gaze
    assert with_ica.training["population"] and version(with_ica) == 3
    assert with_ica.training["held_out"]["accuracy"] > 0.9
    assert commands(decide(with_ica, later(with_ica), 125)) == ["left", "right"]
    assert "its cleaning reads Fp1" in with_ica.training["audit"]["probes"]["frontal"]["exposure"]


def test_the_guard_judges_a_helper_by_its_contact_and_by_what_reaches_the_model(with_ica):
    def faults(name, change):
        samples = later(with_ica)[:1000]
        column = samples[500:, with_ica.channels.index(name)]
        column[...] = change(column)
        return {(d.fault, d.channel) for d in decide(with_ica, samples, 125) if d.fault}

    buzz = np.sin(2 * np.pi * 40 * np.arange(500) / 125) * np.hanning(500)
    assert (Fault.MUSCLE, "C3") in faults("C3", lambda x: x + 100 * buzz)
    assert faults("T7", lambda x: x + 100 * buzz) == set()
    assert any(name in MOTOR_MONTAGE for _, name in faults("T7", lambda x: x + 4000 * buzz))
    assert (Fault.FLAT, "T7") in faults("T7", lambda x: x[0])
    assert (Fault.QUIET, "T7") in faults("T7", lambda x: x[0] + (x - x[0]) / 50)
    assert (Fault.INVALID, "Fp1") in faults("Fp1", lambda x: np.nan)
    assert faults("T7", lambda x: np.where(np.arange(500) == 2, np.nan, x)) == {
        (Fault.INVALID, "T7")
    }


def test_an_electrode_bridged_to_the_reference_makes_no_command(cap, tmp_path):
    bundle = reopened(trained(cap, reference="T7"), tmp_path)
    samples = acting([("rest", 24)], 125, channels=bundle.channels)
    own, reference = (samples[1250:, bundle.channels.index(name)] for name in ("C3", "T7"))
    bridged = reference - reference.mean() + np.random.default_rng(0).normal(0, 0.3, len(own))
    own += np.minimum(np.arange(len(own)) / 60, 1) * (bridged + own.mean() - own)
    decisions = decide(bundle, samples, 125)
    assert not commands(decisions)
    assert {(d.fault, d.channel) for d in decisions if d.fault} == {(Fault.QUIET, "C3")}
    blind = replace(bundle, cleaning=replace(bundle.cleaning, quiet_uv=()))
    assert commands(decide(blind, samples, 125))


def test_blinks_that_ica_removes_do_not_stop_a_broadband_bundle(cap):
    bundle = trained(cap, ica=True, band=(1, 30))
    samples = later(bundle)[:1000]
    user = SimulatedUser(bundle.channels)
    samples[500:530] += 4 * np.outer(np.hanning(30), user._blink_lead)
    assert not any(d.fault for d in decide(bundle, samples, 125))
    assert any(d.fault for d in decide(replace(bundle, cleaning=None), samples, 125))


@pytest.mark.parametrize(("model", "channels"), [("csp-svm", None), ("riemann", MOTOR_MONTAGE)])
def test_an_interpolated_channel_is_not_needed(cap, model, channels, tmp_path):
    dead = spoilt(cap, C3=lambda x: x * np.nan)
    bundle = reopened(trained(dead, model=model, channels=channels, interpolate=True), tmp_path)
    assert bundle.training["cleaning"] == {"interpolated": {"C3": "non-finite"}}
    assert "C3" in bundle.model_channels and "C3" not in bundle.channels
    assert set(bundle.channels) < set(channels or CAP) - {"Fp1", "Fp2"}
    assert commands(decide(bundle, later(bundle), 125)) == ["left", "right"]


def test_cleaning_that_finds_nothing_leaves_the_plain_bundle(cap):
    plain = trained(cap, channels=MOTOR_MONTAGE)
    same = trained(cap, channels=MOTOR_MONTAGE, ica=True, interpolate=True)
    assert replace(same, training=plain.training).to_bytes() == plain.to_bytes()
    assert same.training["held_out"] == plain.training["held_out"]
    assert version(plain) == 2


def test_a_reference_equals_one_made_beforehand(cap):
    ours = trained(cap, reference="t7, T8")
    before = trained(cap.copy().set_eeg_reference(["T7", "T8"], verbose="ERROR"))
    assert ours.channels == (*MOTOR_MONTAGE, "T7", "T8")
    samples = later(ours)
    referenced = samples[:, :8] - samples[:, 8:].mean(axis=1, keepdims=True)
    np.testing.assert_allclose(
        [d.probabilities for d in decide(ours, samples, 125)[70:]],
        [d.probabilities for d in decide(before, referenced, 125)[70:]],
        atol=1e-3,
    )


def test_no_fold_s_cleaning_sees_what_the_fold_is_tested_on(cap, monkeypatch):
    """Changing a held-out stretch must not change the bundle that is tested on it."""

    def first_fold(raw):
        def stop(bundle, _):
            raise InterruptedError(bundle)

        monkeypatch.setattr(validation, "decode", stop)
        with pytest.raises(InterruptedError) as caught:
            trained(raw, ica=True, interpolate=True, reference="average")
        return caught.value.args[0].cleaning

    def stuck(start_s, end_s):
        moments = (cap.times > start_s) & (cap.times < end_s)
        return spoilt(cap, C4=lambda x: np.where(moments, 0, x))

    assert first_fold(stuck(0, 20)).equals(first_fold(cap))
    assert "C4" not in first_fold(stuck(100, 120)).recorded


@pytest.mark.parametrize("model", ["csp-lda", "riemann", "eegnet", "ensemble"])
def test_the_wavelet_step_scores_the_host_s_denoised_window(simulated_bundle, model, tmp_path):
    plain = Bundle.load(simulated_bundle(model))
    step = wavelets.deployed(plain.window_samples, 125, plain.spatial)
    unmixed = FixedPoint.quantise(np.eye(8))
    bundle = reopened(replace(plain, spatial=unmixed, wavelet=step), tmp_path)
    samples = acting([("left", 4)])
    window = filtered(bundle.biquads.real, samples, 250)[-bundle.window_samples :]
    decoder = DECODERS[model](plain)

    def scores(window):
        hops = np.split(window @ plain.spatial.real, bundle.window_hops)
        return np.log([decoder.step(hop) for hop in hops][-1])

    run = stopwatch.decoder_step(bundle, 250)
    ours = np.log([run(raw) for raw in stopwatch.split_hops(samples, 250)][-1])
    apart = np.abs(ours - scores(wavelets.denoise(window.T, 125).T)).max()
    assert apart < (0.02 if "window.tflite" in plain.files else 1e-4)  # int8 may round otherwise
    assert np.abs(ours - scores(window)).max() > 3 * apart
    assert self_test.answers(bundle) != self_test.answers(plain)
    assert plain_steps(bundle, 250)[0] == {}
    with pytest.raises(MubridgeError, match="without --wavelet"):
        export(bundle, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_exports_hold_the_cleaning(with_ica, tmp_path):
    with_ica.save(tmp_path / "a.mubridge")
    export(tmp_path / "a.mubridge", tmp_path)
    described = json.loads((tmp_path / "front_end.json").read_text())
    assert described["channels"] == list(with_ica.channels)
    np.testing.assert_allclose(described["spatial"], with_ica.cleaning.matrix.real, atol=1e-8)


def test_tune_and_replay_keep_the_cleaning(with_ica, tmp_path):
    user = SimulatedUser(CAP, 125)
    user.read(300 * 125)
    new = spoilt(record_calibration(user, trials=5, seed=1), T8=flat)
    tuned = tune(with_ica, new, SIMULATED_EVENTS)
    assert tuned.cleaning.equals(with_ica.cleaning)
    assert tuned.cleaning.quiet_uv not in ((), with_ica.cleaning.quiet_uv)
    np.testing.assert_allclose(tuned.quiet_uv, with_ica.quiet_uv, rtol=0.4)
    summary = replay(with_ica, new, SIMULATED_EVENTS, report=tmp_path / "r.html").summary
    assert summary["trials"]["accuracy"] >= 0.9
    assert "<svg" in (tmp_path / "r.html").read_text()


def test_the_command_says_what_it_removed(cap, tmp_path):
    spoilt(cap, C3=flat, T8=flat).save(tmp_path / "a_raw.fif", verbose="ERROR")
    line = "train a_raw.fif --events rest=rest,left=left,right=right -o a.mubridge --model csp-svm"
    options = "--reference Cz --interpolate --ica --wavelet"
    printed = succeeds(mubridge(*line.split(), *options.split(), cwd=tmp_path))
    for row in ("Left out   T8 (flat)", "Rebuilt    C3 (flat)", "eye of 15", "Coiflet-5"):
        assert row in printed
    bundle = Bundle.load(tmp_path / "a.mubridge")
    assert "Cz" in bundle.channels and "Cz" not in bundle.model_channels
    assert commands(decide(bundle, later(bundle), 125)) == ["left", "right"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reference": "TP9"}, "no channel TP9"),
        ({"reference": ""}, "empty"),
        ({"reference": "average", "channels": ["C3"]}, "own reference"),
        ({"reference": "C4", "channels": ["C4"]}, "own reference"),
        ({"ica": True, "channels": ["C4"]}, "two good channels"),
        ({"interpolate": True, "channels": ["C3", "C4"]}, "from 1 good"),
        ({"ica": True}, "--interpolate"),
    ],
)
def test_cleaning_that_cannot_work_says_why(cap, options, cause):
    with pytest.raises(MubridgeError, match=cause):
        trained(spoilt(cap, C3=flat), **options)


def test_a_noisy_channel_is_found_among_lost_samples(cap):
    noise = 3e-4 * np.random.default_rng(0).normal(size=cap.n_times)
    raw = spoilt(cap, T8=lambda x: x + noise)
    raw.apply_function(lambda x: np.where(np.arange(len(x)) % 1000 == 9, np.nan, x))
    cleaner = fitting.Cleaner([Recording(raw)], MOTOR_MONTAGE, CAP, fitting.Steps("average"))
    assert cleaner.fit()[1]["left_out"] == {"T8": "noisy"}


def test_the_ensemble_s_vote_is_judged_on_other_trials_after_denoising():
    stream = np.random.default_rng(0).normal(size=(3, 2000))
    windows = wavelets.denoise(np.array([stream[:, s : s + 250] for s in range(0, 1500, 25)]), 125)
    trials = np.arange(60) // 10
    kept, held = inner_split(windows, trials % 2, trials)
    assert set(trials[held]) == {4, 5} and set(trials[kept]) == {0, 1, 2, 3}


def test_an_excerpt_that_overlaps_a_hidden_stretch_at_all_is_left_out(cap):
    recording = Recording(cap)
    (_, second, *_) = fitting.excerpts.read_excerpts([recording], CAP)
    spans = [(0, 8), (0, 8.1), (10, 11), (15.9, 30), (16, 30)]
    touched = [fitting._touches(second, [(recording, *span)]) for span in spans]
    assert touched == [False, True, True, True, False]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_svm_s_probabilities_are_calibrated_whatever_the_class_sizes(classes):
    random = np.random.default_rng(0)

    def windows(labels):
        gains = np.exp(random.normal(0, 0.3, (len(labels), 4)) - 0.4 * np.eye(4)[labels])
        return gains[..., None] * random.normal(size=(len(labels), 4, 50))

    labels = np.minimum(np.arange(2000) % 5, classes - 1)
    svm = CspSvm().fit(windows(labels), labels)
    labels = np.arange(6000) % classes
    probabilities = svm.predict_proba(windows(labels))
    sureness, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == labels
    for part in np.array_split(np.argsort(sureness), 3):
        assert right[part].mean() == pytest.approx(sureness[part].mean(), abs=0.05)
    np.testing.assert_allclose(probabilities.mean(axis=0), 1 / classes, atol=0.03)


def test_windows_past_the_memory_limit_are_thinned_and_every_trial_is_kept(cap, monkeypatch):
    layout = dataset.Layout(("rest", "left", "right"), MOTOR_MONTAGE, (8, 30), 50)
    (whole,) = dataset.cut_runs([Recording(cap)], SIMULATED_EVENTS, layout, None)
    monkeypatch.setattr(dataset, "MOST_VALUES", whole.windows.signals.size // 3)
    (thinned,) = dataset.cut_again([whole], layout)
    assert thinned.windows.signals.size <= 1.1 * dataset.MOST_VALUES
    assert set(thinned.windows.period) == set(whole.windows.period)
    kept = np.isin(whole.windows.end_s, thinned.windows.end_s)
    assert (whole.windows.signals[kept] == thinned.windows.signals).all()
