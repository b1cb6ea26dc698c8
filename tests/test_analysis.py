import json
import re
import shutil
import tracemalloc
from xml.etree import ElementTree

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from kit import as_raw, mubridge, read_rows, succeeds
from mubridge.errors import MubridgeError
from mubridge_host import analyze, simulate_cohort
from mubridge_host.analysis import layout, responses, signals, spectra, statistics
from mubridge_host.analysis.participants import read_participants
from mubridge_host.analysis.people import Run
from mubridge_host.analysis.sample import Sample, contrast

SPARSE = ("FC3", "FC4", "C3", "Cz", "C4", "CP3", "CPz", "CP4")


def planted(seed=0, wave_uv=-5.0, gain=0.5, trials=12, labels=("left", "right"), rate_hz=200):
    """A steady 10 Hz whose amplitude changes, and a step, opposite the cued hand."""
    chance = np.random.default_rng(seed)
    times = np.arange((10 * trials + 10) * rate_hz) / rate_hz
    amplitude, wave = np.ones((2, len(times), len(SPARSE)))
    onsets = 6 + 10 * np.arange(trials)
    for trial, onset in enumerate(onsets):
        site = SPARSE.index(("C4", "C3")[trial % 2])
        amplitude[(times > onset - 0.25) & (times < onset + 2.25), site] = gain
        wave[(times > onset + 0.1) & (times < onset + 2.2), site] += wave_uv
    rhythm = 20 * amplitude * np.sin(20 * np.pi * times)[:, None]
    raw = as_raw(rhythm + wave + chance.normal(size=wave.shape), rate_hz, SPARSE)
    return raw.set_annotations(mne.Annotations(onsets, 2, [labels[n % 2] for n in range(trials)]))


def find(rows, **wanted):
    (row,) = (row for row in rows if wanted.items() <= row.items())
    return row


@pytest.mark.parametrize("rate_hz", [125, 200, 1000])
def test_a_known_wave_and_rhythm_come_back_at_the_contralateral_site(rate_hz):
    tests = analyze(planted(rate_hz=rate_hz), ica=False).tables["tests"]
    assert find(tests, measure="slow wave", site="Cc")["mean"] == pytest.approx(-5, abs=0.25)
    assert find(tests, measure="slow wave", site="Ci")["mean"] == pytest.approx(0, abs=0.4)
    assert find(tests, measure="mu during", site="Cc")["mean"] == pytest.approx(-6.02, abs=0.15)
    assert find(tests, measure="mu during", site="Ci")["mean"] == pytest.approx(0, abs=0.05)
    assert find(tests, measure="mu during", site="Cc-Ci")["q"] < 1e-6
    assert {row["n"] for row in tests} == {"12 trials"}


def test_morlet_power_is_mne_s():
    epochs = np.random.default_rng(0).normal(size=(3, 2, 1400)).astype(np.float32)
    hertz, at = tuple(map(float, range(3, 41))), np.arange(300, 1100, 10)
    theirs = mne.time_frequency.tfr_array_morlet(
        epochs.astype(float), 200, np.array(hertz), spectra.CYCLES, zero_mean=True, output="power"
    )
    ours = spectra.morlet_power(epochs, 200, hertz, at)
    np.testing.assert_allclose(ours, theirs[..., at], atol=1e-3)


def test_the_wavelet_has_pywavelets_bandwidth():
    import pywt

    wavelet = mne.time_frequency.morlet(100, 1.0, spectra.CYCLES, zero_mean=False)
    theirs, times = pywt.ContinuousWavelet("cmor1.5-1.0").wavefun(12)
    ours = np.interp(times, (np.arange(len(wavelet)) - len(wavelet) // 2) / 100, np.abs(wavelet))
    np.testing.assert_allclose(ours / ours.max(), np.abs(theirs) / np.abs(theirs).max(), atol=1e-3)


@given(st.integers(0, 1000), st.integers(3, 30), st.integers(3, 30))
def test_the_statistics_are_scipy_s_and_mne_s(seed, count, other):
    chance = np.random.default_rng(seed)
    first, second = chance.normal(0.4, 1, (count, 9)), chance.normal(0, 2, (other, 9))
    test, theirs = statistics.against_zero(first), stats.ttest_1samp(first, 0)
    np.testing.assert_allclose(test.p, theirs.pvalue)
    np.testing.assert_allclose(test.mean + test.margin, theirs.confidence_interval().high)
    lower = stats.ttest_1samp(first, 0, alternative="less").pvalue
    np.testing.assert_allclose(test.p_below_zero, lower)
    np.testing.assert_allclose(statistics.q_values(test.p), mne.stats.fdr_correction(test.p)[1])
    unequal = stats.ttest_ind(first, second, equal_var=False).pvalue
    np.testing.assert_allclose(statistics.welch(first, second).p, unequal)
    one, two = first[:, :2].T
    pitman = stats.pearsonr(one + two, one - two).pvalue
    assert statistics.spread_p(one, two, paired=True) == pytest.approx(pitman, abs=1e-6)


def test_identical_observations_make_no_discovery():
    assert np.isnan(statistics.against_zero(np.array([37.5, 37.5 + 1e-14])).p)


def test_a_short_window_against_a_long_baseline_is_not_biased():
    chance = np.random.default_rng(0)
    power, baseline = chance.gamma(2, 1 / 2, (40, 4000)), chance.gamma(10, 1 / 10, (40, 4000))
    whole, shares = statistics.decibels(power, baseline)
    np.testing.assert_allclose(shares.mean(axis=0), whole)
    assert (statistics.against_zero(shares).p < 0.05).mean() < 0.07
    assert (statistics.against_zero(10 * np.log10(power / baseline)).p < 0.05).mean() > 0.2


def test_two_people_s_trials_are_never_compared():
    def sample(*people):
        made = Sample()
        for person in people:
            made.add(person, np.arange(6.0))
        return made

    assert contrast(sample("a"), sample("b")) is None
    assert contrast(sample("a"), sample("b", "c")) is None
    assert contrast(sample("a"), sample("a")).across == "trials"
    assert contrast(sample("a", "b"), sample("a", "b", "c")).is_paired
    assert not contrast(sample("a", "b"), sample("c", "d")).is_paired


@pytest.mark.parametrize("rate_hz", [160, 5000])
def test_blocks_resample_as_the_whole_does_under_a_large_offset(rate_hz, monkeypatch):
    monkeypatch.setattr(signals, "_BLOCK_VALUES", 2 * rate_hz * 3)
    samples = np.random.default_rng(0).normal(0, 20, (20 * rate_hz, 2))
    raw = as_raw(samples + 150_000, rate_hz, ("C3", "C4"))
    (loaded,) = signals.load([Run(raw, "")], ("C3", "C4"), 200, {})
    whole = signal.resample_poly(samples, 200, rate_hz, padtype="reflect").T
    assert np.ptp(loaded.samples - whole, axis=1).max() < 0.05


def test_lost_marked_and_wild_trials_are_left_out_and_counted():
    raw = planted(trials=16)
    raw[:, 16 * 200 : 17 * 200] = np.nan
    raw[2, 46 * 200 : 47 * 200] = 2e-3
    raw.annotations.append(77, 1, "BAD movement")
    tables = analyze(raw, ica=False).tables
    assert find(tables["people"], cues=16, incomplete=2, outliers=1)
    assert find(tables["tests"], measure="mu during", site="Cc")["mean"] == pytest.approx(
        -6, abs=0.3
    )


@pytest.mark.parametrize(("rate_hz", "seconds"), [(125, 0), (1000, 0), (200, 0.5)])
def test_a_marked_jump_does_not_reach_the_other_trials_slow_waves(rate_hz, seconds):
    raw = planted(rate_hz=rate_hz)
    raw.apply_function(lambda values: values + 5e-3 * (raw.times > 32.6), "C3")
    raw.annotations.append(32.6 - seconds / 2, seconds, "BAD jump")
    wave = find(analyze(raw, ica=False).tables["tests"], measure="slow wave", site="Cc")
    assert wave["mean"] == pytest.approx(-5, abs=0.4) and wave["sd"] < 1


def test_a_dead_channel_is_interpolated():
    raw = planted()
    raw[SPARSE.index("CPz"), :] = np.nan
    (person,) = analyze(raw, ica=False).tables["people"]
    assert person["interpolated"].startswith("CPz") and person["incomplete"] == 0


def test_what_stands_in_for_absent_electrodes_is_said():
    dense = [f"{row}{place}" for row in ("F", "FC", "C", "P") for place in "1234z"]
    brainamp = layout.for_movement([*{*dense} - {"FCz"}, "TP9", "TP10"], None)
    assert brainamp.reference == ("TP9", "TP10") and "FCz" in brainamp.shown
    assert brainamp.notes == ("There is no FCz, so it is interpolated from the others.",)
    assert layout.for_movement([*dense, "M1", "M2"], None).reference == ("M1", "M2")
    assert "average" in layout.for_movement(dense, None).notes[0]
    odd = layout.for_movement(["CP3", "CP4", "F3"], None)
    assert odd.hand_sites == odd.shown == ("CP3", "CP4") and len(odd.notes) == 3
    with pytest.raises(MubridgeError, match="--montage"):
        layout.for_movement(["1", "2"], None)
    with pytest.raises(MubridgeError, match="no channel A1"):
        layout.for_movement(dense, "A1,A2")
    with pytest.raises(MubridgeError, match="--reference"):
        layout.for_movement(dense, "C3")


CLEAN = [
    ["participant_id", "group", "affected_side", "condition", "files"],
    ["sub-01", "healthy", "n/a", "voluntary", "*run-1*"],
    ["sub-01", "healthy", "n/a", "passive", "*run-2*"],
    ["sub-02", "stroke", "left", "passive", ""],
]


def described(path):
    return {k: (p.group, p.affected, p.conditions) for k, p in read_participants(path).items()}


@pytest.mark.parametrize("separator", [",", ";", "\t", " ; "])
@pytest.mark.parametrize(
    "change",
    [
        str,
        str.upper,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Our cohort, 2026\n\n" + text.replace("\n", "\n\n"),
        lambda text: text.replace("sub-0", "").replace("left", "L").replace("_", " "),
        lambda text: text.replace("affected_side", "Paretic arm"),
        lambda text: text.replace("participant_id", "Subject").replace("left", "Left hand"),
    ],
)
def test_a_participants_table_survives_how_it_is_saved(tmp_path, separator, change):
    (path := tmp_path / "table.csv").write_bytes(
        change("\n".join(map(separator.join, CLEAN))).encode()
    )
    assert described(path) == {
        "1": ("healthy", "", [("voluntary", ["*run-1*"]), ("passive", ["*run-2*"])]),
        "2": ("stroke", "left", [("passive", [])]),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,affected\n1,both", "line 2, affected is 'both'"),
        ("id,lesion side\n1,left", "opposite the lesion"),
        ("id,group\n1,a\nS01,b", "line 3 gives S01 another group"),
        ("id,group\n,a", "line 2 names nobody"),
        ("age,group\n1,a", "no column named participant_id"),
    ],
)
def test_a_doubtful_participants_table_is_refused(tmp_path, text, cause):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(MubridgeError, match=cause):
        read_participants(path)


@given(st.lists(st.sampled_from([*CLEAN[0], *CLEAN[3], *',;\t\n"\0é', "1,5"])))
def test_no_participants_table_crashes_its_reader(tmp_path_factory, pieces):
    (path := tmp_path_factory.mktemp("fuzz") / "t").write_text("id," + "".join(pieces))
    try:
        assert all(row.affected in ("", "left") for row in read_participants(path).values())
    except MubridgeError as error:
        assert re.search(r"\bt\b", str(error))


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    for person in range(1, 5):
        (folder / f"p{person}").mkdir()
        for run in (1, 2):
            raw = planted(10 * person + run, wave_uv=-run * (3 + person), labels=("S  1", "S  2"))
            raw.save(folder / f"p{person}/run-{run}_raw.fif", verbose="error")
    rows = ["Participant;Group;Affected side;Condition;Files"]
    for person, about in enumerate(["=control;"] * 2 + ["<b>stroke</b>;R"] * 2, 1):
        rows += [f"P0{person};{about};Voluntary;run-1*", f"P0{person};{about};Passive;run-2*"]
    (folder / "cohort.csv").write_text("\n".join(rows))
    return folder


def test_the_command_reports_groups_sides_and_conditions(clinic, tmp_path, browser):
    out = tmp_path / "out"
    options = "--events", "1=left,2.0=right", "--participants", clinic / "cohort.csv", "--no-ica"
    assert "slow wave" in succeeds(mubridge("analyze", clinic, *options, "-o", out))
    waves = [
        r for r in read_rows(out / "tests.csv") if (r["measure"], r["site"]) == ("slow wave", "Cc")
    ]
    assert {(r["group"], r["condition"], r["movement"]): float(r["mean"]) for r in waves} == {
        (group, condition, movement): pytest.approx(-times * wave, abs=0.4)
        for condition, times in (("voluntary", 1), ("passive", 2))
        for group, movement, wave in [
            ("'=control", "both hands", 4.5),
            ("<b>stroke</b>", "affected", 6.5),
            ("<b>stroke</b>", "unaffected", 6.5),
        ]
    }
    assert {row["test"] for row in read_rows(out / "comparisons.csv")} == {
        "paired",
        "Welch, people",
    }
    index = json.loads((out / "results.json").read_text())
    assert index["format"] == 1 and {*index["files"], "results.json"} == {
        p.name for p in out.iterdir()
    }
    assert all(ElementTree.parse(path).getroot().tag.endswith("svg") for path in out.glob("*.svg"))

    with browser.new_context() as context:
        page, heard = context.new_page(), []
        page.on("console", lambda message: heard.append(message.text))
        page.on("request", lambda request: heard.append(request.url))
        page.goto((out / "report.html").as_uri())
        assert [each for each in heard if not each.startswith("data:")] == [page.url]
        assert page.locator("svg[role=img]").count() == 13 and page.locator("b").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_one_patient_s_sides_are_compared_across_trials(tmp_path):
    (table := tmp_path / "t.csv").write_text("id,affected\nAda,left")
    raw = planted()
    raw[SPARSE.index("C4"), :] = planted(gain=0.8)[SPARSE.index("C4"), :][0]
    rows = analyze(raw, participants=table, ica=False).tables["comparisons"]
    row = find(rows, first="affected", second="unaffected", measure="mu during", site="Cc")
    assert (
        row["difference"] == pytest.approx(20 * np.log10(0.8 / 0.5), abs=0.2) and row["q"] < 0.001
    )


def test_patients_are_a_group_and_passive_may_be_part_of_a_word(tmp_path):
    (table := tmp_path / "t.csv").write_text("id,affected,condition\na,L,PassiveGrasp\nb,,grasp")
    results = analyze({"a": planted(1), "b": planted(2)}, participants=table, ica=False)
    kinds = {(row["group"], row["condition"]) for row in results.tables["tests"]}
    assert kinds == {("patients", "passivegrasp"), ("others", "grasp")}
    rebounds = [responses.regions(name)[-1].seconds for name in ("passivegrasp", "grasp")]
    assert rebounds == [(2.1, 3.1), (2.6, 3.6)]


def test_a_class_can_name_its_condition_and_feet_are_not_mirrored():
    tests = analyze(planted(), {"left": "Passive Left", "right": "feet"}, ica=False).tables["tests"]
    assert find(tests, condition="passive", measure="mu during", site="Cc")["mean"] < -5
    assert find(tests, movement="feet", measure="mu during", site="C3")["mean"] < -5


def test_somebody_unusable_is_left_out_by_name():
    people = {"a": planted(1), "b": planted(2), "short": planted(3, trials=2)}
    results = analyze(people, ica=False)
    assert any("short is left out" in note for note in results.notes)
    assert results.tables["tests"][0]["n"] == "2 people"
    with pytest.raises(MubridgeError, match="fewer than 5 usable trials"):
        analyze(people["short"], ica=False)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (None, {"events": None}, "Their events are S  1, S  2"),
        (None, {"events": {"1": "left", "7": "right"}}, "has the event 7"),
        (None, {"events": {"1": "rest"}}, "rest alone"),
        (None, {"jobs": 0}, "--jobs"),
        ("id,arm\np1,a", {}, "gives nobody a group"),
        ("id,group\np1,a", {}, "no row for p2, p3, p4"),
        ("id,group,affected\np1,s,l\np2,s,\np3,h,\np4,h,", {}, "no affected side for p2"),
        ("id,condition,files\np1,a,*-1*\np2,a,\np3,a,\np4,a,", {}, "run-2_raw.fif no condition"),
        ("id,condition\np1,a\np1,b\np2,a\np3,a\np4,a", {}, "a and b"),
    ],
)
def test_a_doubtful_request_is_refused_and_writes_nothing(clinic, tmp_path, table, options, cause):
    if table:
        (tmp_path / "t.csv").write_text(table)
    settings = {"events": {1: "left", 2: "right"}, "participants": table and tmp_path / "t.csv"}
    with pytest.raises(MubridgeError, match=cause):
        analyze(clinic, output=tmp_path / "out", **settings | options)
    assert not (tmp_path / "out").exists()


def test_a_copied_recording_is_refused(clinic, tmp_path):
    shutil.copy(original := clinic / "p1/run-1_raw.fif", copy := tmp_path / "again_raw.fif")
    with pytest.raises(MubridgeError, match=r"again_raw\.fif holds the same EEG as run-1"):
        analyze([original, copy], {1: "left", 2: "right"})


def test_saving_replaces_its_own_results_and_nothing_else(tmp_path):
    out = tmp_path / "out"
    analyze(planted(), {"left": "a", "right": "b"}, ica=False, output=out)
    (out / "mine.csv").write_text("kept")
    assert (out / "maps-2.svg").exists()
    analyze(planted(), ica=False, output=out)
    assert not (out / "maps-2.svg").exists() and (out / "mine.csv").read_text() == "kept"
    for taken in (tmp_path, tmp_path / "report.html", out / "mine.csv"):
        with pytest.raises(MubridgeError, match=r"Give a (new )?folder"):
            analyze(planted(), output=taken)


def test_memory_does_not_grow_with_the_cohort(tmp_path):
    def peak(people):
        simulate_cohort("ica-wavelet", folder := tmp_path / str(people), people=people)
        tracemalloc.start()
        assert analyze(folder, ica=False).is_simulated
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(6) < 1.05 * peak(2)


def test_real_movement_desynchronises_the_contralateral_mu_and_beta(data):
    results = analyze(data / "eegmmidb", files=["*R03.edf", "*R07.edf", "*R11.edf"], ica=False)
    for measure in ("mu during", "beta during"):
        row = find(results.tables["tests"], condition="executed", measure=measure, site="Cc")
        assert row["n"] == "16 people" and row["mean"] < -0.5 and row["q"] < 0.05


@pytest.mark.parametrize(
    ("events", "runs", "movements"),
    [
        ({"T1": "left", "T2": "right"}, "3, 4, 7, 8, 11, 12", {"both hands"}),
        ({"T1": "fists", "T2": "feet"}, "6, 10, 14", {"fists", "feet"}),
    ],
)
def test_physionet_s_other_tasks_are_not_mixed_in(data, events, runs, movements):
    results = analyze(sorted((data / "eegmmidb/S001").iterdir()), events, ica=False)
    assert f"Of PhysioNet's runs, this uses {runs}." in results.notes
    assert {row["movement"] for row in results.tables["tests"]} == movements
