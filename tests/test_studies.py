import tracemalloc
from dataclasses import replace

import mne
import numpy as np
import pytest

from kit import mubridge, read_rows, succeeds
from mubridge.errors import MubridgeError
from mubridge_host import simulate_cohort, study
from mubridge_host.studies import RECIPES, ica_wavelet, navigation, networks, studying
from mubridge_host.studies.csp import Csp, covariances
from mubridge_host.studies.scores import Scores
from mubridge_host.studies.trials import Trials, stratified_folds, with_people_held_out
from study_nulls import null_cohort
from test_analysis import find, planted


@pytest.fixture
def brief_training(monkeypatch):
    monkeypatch.setattr("mubridge_host.models.network_classifier.usual_steps", lambda _: 20)
    monkeypatch.setattr(networks, "usual_steps", lambda _: 24)


def test_exoskeleton_recovers_what_was_planted():
    results = study("exoskeleton", simulate=True, people=9, networks=False)
    tables = results.tables
    assert results.is_simulated and {row["same_data"] for row in tables["published"]} == {
        "no: simulated"
    }
    passive = {"group": "healthy", "condition": "passive"}
    for site, wave_uv in (("Cc", -6), ("Ci", -3)):
        row = find(tables["tests"], **passive, measure="slow wave", site=site)
        assert row["mean"] == pytest.approx(wave_uv, abs=1.2) and row["q"] < 0.01
    for measure, sign in (("mu during", -1), ("beta during", -1), ("beta after", 1)):
        row = find(tables["tests"], **passive, measure=measure, site="Cc-Ci")
        assert sign * row["mean"] > 0.5 and row["q"] < 0.05
    pair = {"first": "healthy, passive, both hands", "second": "healthy, voluntary, both hands"}
    spread = find(tables["comparisons"], **pair, measure="slow wave", site="Cc")
    assert spread["second_sd"] > 3 * spread["first_sd"] and spread["spread_p"] < 0.05
    pair = {"first": "stroke, passive, affected", "second": "stroke, passive, unaffected"}
    weaker = find(tables["comparisons"], **pair, measure="beta during", site="Cc")
    assert weaker["difference"] > 1 and weaker["p"] < 0.05
    assert all(row["eye_components"] and row["heart_components"] for row in tables["people"])
    assert (
        len(tables["accuracy"]) == 8 and min(r["accuracy_percent"] for r in tables["accuracy"]) > 70
    )


def test_navigation_recovers_what_was_planted():
    tables = study("navigation", simulate=True, people=6, networks=False).tables
    for action in ("forward", "left", "right"):
        for measure in ("MI", "AOMI", "AOMI - MI"):
            row = find(tables["tests"], action=action, band="alpha", measure=measure)
            assert row["mean"] < -0.5 and row["q"] < 0.05
    assert min(row["q"] for row in tables["tests"] if row["measure"] == "MI, left - right") > 0.05
    at_the_vertex = {"phase": "AOMI", "band": "alpha", "channel": "Cz"}
    assert find(tables["channels"], action="forward", **at_the_vertex)["q"] < 0.01
    assert find(tables["channels"], action="left", **at_the_vertex)["mean"] > -2
    (gain,) = tables["observation"]
    assert gain["points"] > 5 and gain["p"] < 0.05


@pytest.mark.parametrize("recipe", ["exoskeleton", "navigation"])
def test_a_null_cohort_gives_few_discoveries_and_chance_accuracy(recipe):
    found = null_cohort(recipe, 6, seed=0)
    assert abs(np.mean(found.pop("accuracy"))) < 7
    families = [each for own in found.values() for each in own]
    assert len(families) >= 25 and np.mean(families) < 0.15


def test_ica_wavelet_from_the_command_line(tmp_path):
    arguments = "--simulate", "--people", 3, "--no-networks", "-o", tmp_path / "out"
    printed = succeeds(mubridge("study", "ICA-wavelet", *arguments))
    assert "64.1" in printed and "These people are simulated" in printed
    accuracy = read_rows(tmp_path / "out/accuracy.csv")
    assert len(accuracy) == 12 and all(float(row["accuracy_percent"]) > 70 for row in accuracy)
    each = read_rows(tmp_path / "out/accuracy-each-person.csv")
    whole = {"fitted": "pooled", "cleaning": "ICA + wavelets", "model": "CSP-LDA"}
    correct = sum(int(row["correct"]) for row in each if whole.items() <= row.items())
    confusion = read_rows(tmp_path / "out/confusion.csv")
    left, right = (find(confusion, fitted="pooled", cued=side) for side in ("left", "right"))
    assert int(left["decoded_left"]) + int(right["decoded_right"]) == correct
    snr = {row["cleaning"]: float(row["snr_db"]) for row in read_rows(tmp_path / "out/snr.csv")}
    assert snr["none"] == pytest.approx(9, abs=0.01) and snr["ICA + wavelets"] > 11
    figures = {path.stem for path in (tmp_path / "out").glob("*.svg")}
    assert figures == {"accuracy", "components", "before-after", "patterns", "projection"}


def test_ica_never_sees_the_trials_that_it_is_tested_on(monkeypatch):
    fitted, fit = [], ica_wavelet.fit_filtered

    def watched(samples, *arguments, **options):
        fitted.append({epoch.tobytes() for epoch in samples[0].reshape(-1, 640)})
        return fit(samples, *arguments, **options)

    monkeypatch.setattr(ica_wavelet, "fit_filtered", watched)
    study("ica-wavelet", simulate=True, people=1, networks=False)
    every = set().union(*fitted)
    held_out = [epoch for own in fitted for epoch in every - own]
    assert len(fitted) == 5 and len(held_out) == len({*held_out}) == len(every) == 44


def test_mains_does_not_make_the_wavelets_erase_the_rhythms(monkeypatch):
    kept, denoise = [], ica_wavelet.denoise

    def watched(epochs, rate_hz):
        denoised = denoise(epochs, rate_hz)
        kept.append(ica_wavelet._windows(denoised).var() / ica_wavelet._windows(epochs).var())
        return denoised

    monkeypatch.setattr(ica_wavelet, "denoise", watched)
    raw = planted()
    raw.apply_function(lambda values: values + 2e-4 * np.sin(2 * np.pi * 50.1 * raw.times))
    study("ica-wavelet", raw, networks=False)
    assert min(kept) > 0.9


def test_people_who_score_alike_leave_doubt():
    scores, labels = Scores("model"), np.arange(10) % 2
    for person in "ab":
        scores.add(("any",), person, labels, labels)
    assert scores.parts()[0].rows[0]["low_95_percent"] == pytest.approx(83.9, abs=0.1)


def random_people(count, trials=20, shift=0.0):
    chance, labels = np.random.default_rng(0), np.arange(trials) % 2
    windows = chance.normal(size=(count, trials, 4, 200)).astype(np.float32)
    windows[:, :, 0] += shift * (2 * labels[:, None] - 1)
    return [Trials(labels, stratified_folds(labels, 5), (own,)) for own in windows]


def test_a_fold_s_predictions_do_not_depend_on_its_labels():
    people = with_people_held_out(random_people(4), 10)
    people = [replace(own, versions=(covariances(own.values(0)),)) for own in people]
    flipped = [replace(people[0], labels=1 - people[0].labels), *people[1:]]
    ours, changed = (Csp(1, normalised=True).predictions(each) for each in (people, flipped))
    assert (ours[:20] == changed[:20]).all() and (ours[20:] != changed[20:]).any()


def test_a_network_learns_from_disk_in_bounded_memory(tmp_path, brief_training, monkeypatch):
    monkeypatch.setattr(networks, "_SHARD_TRIALS", 32)

    def peak(count):
        people = [
            own.shelved(tmp_path) for own in with_people_held_out(random_people(count, 40, 0.5), 2)
        ]
        tracemalloc.start()
        predicted = networks.Net(100, (0.01, 50), 0).predictions(people)
        assert (predicted == np.tile(people[0].labels, count)).mean() > 0.9
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)
    assert peak(40) < 1.5 * peak(4)


@pytest.mark.parametrize(("microvolts", "least", "most"), [(1, 0.9, 1), (0, 0.3, 0.7)])
def test_the_exoskeleton_s_network_reads_when_a_wave_comes(microvolts, least, most):
    """Both classes have the same wave, a second apart."""
    labels, times = np.arange(60) % 2, np.arange(300) / 100
    waves = np.exp(-(((times - 1 - labels[:, None]) / 0.1) ** 2))
    windows = np.random.default_rng(0).normal(size=(60, 8, 300)) + microvolts * waves[:, None]
    trials = Trials(labels, stratified_folds(labels, 2), (windows,))
    predicted = networks.Net(100, (0.01, 50), 0, "cue-locked").predictions([trials])
    assert least <= (predicted == labels).mean() <= most


def test_a_trial_s_windows_share_a_fold_and_the_classes_are_even():
    actions = np.random.default_rng(0).permutation(np.arange(36) % 3)
    values = np.arange(36)[:, None] + np.array([0.0, 0.1, 0.2])
    for (classes, phase), trials in navigation._tasks(actions, {"any": values}):
        own = trials["any"]
        trial, window = np.divmod(np.rint(10 * own.values(0)).astype(int), 10)
        assert np.bincount(own.labels).tolist() == [12] * int(classes[0])
        assert (window == (own.labels > 0) * {"MI": 1, "AOMI": 2}[phase]).all()
        assert (own.labels == (window > 0) * (1 + actions[trial])).all()
        assert len({*zip(trial, own.folds, strict=True)}) == len({*trial})


def test_navigation_s_networks_find_more_in_aomi_and_are_audited(brief_training):
    tables = study("navigation", simulate=True, people=1, effect=1.5, ica=False).tables
    for model in ("EEGNet", "hierarchy"):
        mi, aomi = (
            find(tables["accuracy"], classes="4 classes", model=model, phase=p)
            for p in ("MI", "AOMI")
        )
        assert aomi["accuracy_percent"] > max(mi["accuracy_percent"], 55)
    assert "not run" not in {row["ours"] for row in tables["published"]}
    assert len(tables["audit"]) == 16 and "found" not in {row["finding"] for row in tables["audit"]}


def test_real_executed_runs_are_the_voluntary_arm_and_gaze_is_flagged(data, brief_training):
    results = study("exoskeleton", data / "eegmmidb", files=["S002*", "S003*"], ica=False)
    notes = " ".join(results.notes)
    for said in (
        "3, 7, 11",
        "no TP9 and TP10",
        "T9 and T10",
        "voluntary arm: executed",
        "audit flags",
    ):
        assert said in notes
    assert {row["same_data"] for row in results.tables["published"]} == {"no: other recordings"}
    assert find(results.tables["audit"], read_from="frontal channels")["finding"] == "found"
    assert len(results.tables["accuracy"]) == 4
    assert find(results.tables["accuracy"], model="EEGNet", folds="within")["accuracy_percent"] > 65


def test_real_imagery_is_marked_as_part_of_the_study_s_data(data, brief_training):
    tables = study(
        "ica-wavelet", data / "eegmmidb", files=["S002*", "S042*"], jobs=2, networks=False
    ).tables
    assert tables["published"][0]["same_data"] == "in part: 6 runs of 2 of its 109 people"
    assert find(tables["accuracy"], fitted="singly", cleaning="ICA")["accuracy_percent"] > 65


def test_ica_wavelet_s_network_runs_and_unnamed_channels_are_said(data, brief_training):
    results = study("ica-wavelet", data / "graz/imagery.gdf", {769: "left", 770: "right"})
    assert find(results.tables["accuracy"], model="EEGNet")["accuracy_percent"] > 75
    assert any("--montage" in note for note in results.notes)


def test_navigation_needs_only_the_beeps(tmp_path):
    simulate_cohort("navigation", tmp_path, people=1)
    raw = mne.io.read_raw(next(tmp_path.rglob("*.fif")), verbose="error")
    marked = study("navigation", raw, networks=False, ica=False)
    codes = {"MI-forward": "1", "MI-left": "2", "MI-right": "3"}
    raw.annotations.delete(np.flatnonzero(~np.isin(raw.annotations.description, [*codes])))
    raw.annotations.rename(codes)
    bare = study(
        "navigation", raw, {1: "forward", 2: "left", 3: "right"}, networks=False, ica=False
    )
    assert bare.tables["tests"] == marked.tables["tests"]
    assert len(bare.notes) == len(marked.notes) + 2


def test_without_torch_the_networks_are_left_out_and_that_is_said(monkeypatch):
    monkeypatch.setattr(studying, "find_spec", lambda _: None)
    results = study("navigation", simulate=True, people=1, ica=False)
    assert "mubridge[deep]" in results.notes[0] and "audit" not in results.tables


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_kept_simulation_is_never_taken_for_real(recipe, tmp_path):
    simulate_cohort(recipe, tmp_path, people=1)
    assert study(recipe, sorted(tmp_path.rglob("*.fif")), networks=False).is_simulated
    with pytest.raises(MubridgeError, match="not empty"):
        simulate_cohort(recipe, tmp_path)


@pytest.mark.parametrize(
    ("recipe", "options", "cause"),
    [
        ("nap", {"simulate": True}, "The studies are"),
        ("navigation", {}, "either recordings or --simulate"),
        ("navigation", {"recordings": ".", "effect": 0}, "Add --simulate"),
        ("navigation", {"simulate": True, "people": 0}, "1 to 1000 people"),
        ("navigation", {"simulate": True, "effect": float("nan")}, "effect of 0 to 3"),
        ("navigation", {"simulate": True, "people": 1, "events": {1: "feet"}}, "cannot use feet"),
        ("ica-wavelet", {"simulate": True, "people": 1, "ica": False}, "with and without ICA"),
    ],
)
def test_a_wrong_request_is_refused(recipe, options, cause):
    with pytest.raises(MubridgeError, match=cause):
        study(recipe, **options)
