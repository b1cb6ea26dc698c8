import json
import warnings
from dataclasses import replace

import mne
import numpy as np
import pytest
from click.testing import CliRunner

from kit import ROOT, acting, as_raw
from mubridge import Bundle, MubridgeError, StreamInfo
from mubridge.cli import main
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.recorder.brainvision import Encoder
from mubridge.sources import Chunk
from mubridge_host import inspect, replay
from mubridge_host.inspection import surveying
from mubridge_host.recording import Recording

RAIL_UV = 187_500.0
EEG = acting([("rest", 40)])
TIME_S = np.arange(len(EEG)) / 250


def by_name(found):
    json.dumps(found, allow_nan=False)
    return {channel["name"]: channel for channel in found["quality"]["channels"]}


def recorded(path, samples):
    """As mubridge records a Cyton, whose rail is known."""
    encoder = Encoder(StreamInfo(MOTOR_MONTAGE, 250, rail_uv=RAIL_UV), path.stem)
    path.write_text(encoder.header(), "utf-8")
    path.with_suffix(".vmrk").write_text(encoder.marker_header(), "utf-8")
    path.with_suffix(".eeg").write_bytes(encoder.samples([Chunk(samples)]))
    return path


def spoilt():
    samples = EEG.copy()
    samples[:5000, 0] = RAIL_UV
    samples[:, 1] = 1234
    samples[:, 2] += 2000 * np.sin(2 * np.pi * 60 * TIME_S)
    samples[:, 3] += np.random.default_rng(0).normal(0, 300, len(samples))
    samples[2500:3500, 4] = np.nan
    return samples


def test_levels_are_those_of_known_sines_whatever_the_offset():
    waves = np.sqrt(2) * np.sin(2 * np.pi * np.outer(TIME_S, [20, 50])) @ [12, 90]
    noise = np.random.default_rng(0).normal(0, 0.1, len(waves))
    (c3,) = by_name(inspect(as_raw((150_000 + waves + noise)[:, None], channels=["C3"]))).values()
    assert (c3["level_uv"], c3["mains_uv"]) == pytest.approx((12, 90), rel=0.02)
    assert (c3["offset_uv"], c3["railed"], c3["verdict"]) == (pytest.approx(150_000), None, "good")


def test_each_fault_is_named_on_its_own_channel(tmp_path):
    found = inspect(recorded(tmp_path / "a.vhdr", spoilt()))
    channels = list(by_name(found).values())
    assert [each["verdict"] for each in channels] == ["rail", "flat", "mains", "noisy"] + [
        "good"
    ] * 4
    assert [each["railed"] for each in channels] == [0.5] + [0] * 7
    assert [each["lost"] for each in channels] == [0] * 4 + [0.1] + [0] * 3
    assert [each["flat"] for each in channels] == [0, 1] + [0] * 6
    assert found["quality"]["summary"].startswith("Of 4 electrodes to fix, start with FC3")
    assert found["quality"]["guard"]["accepted"] == 0
    others = inspect(tmp_path / "a.vhdr", channels=["cp3", "CP4"])["quality"]["guard"]
    assert (others["channels"], others["accepted"], others["faults"]) == (["CP3", "CP4"], 1, {})
    mixed = inspect(tmp_path / "a.vhdr", channels=["FC4", "CP4"])["quality"]["guard"]
    assert (mixed["accepted"], mixed["accepted_without_poor"]) == (0, 1)


def test_the_guard_s_share_is_what_a_replay_decodes():
    samples = EEG.copy()
    samples[3000:3500, 2], samples[7000, 5] = samples[3000, 2], samples[7000, 5] + 9000
    raw = as_raw(samples)
    guard = inspect(raw)["quality"]["guard"]
    bundle = replace(Bundle.load(ROOT / "tests/stored/v1-csp-lda.mubridge"), quiet_uv=())
    decoded = [decision.probabilities is not None for decision in replay(bundle, raw).decisions]
    assert 0.5 < guard["accepted"] == np.mean(decoded[decoded.index(True) :]) < 0.9
    assert guard["advice"].startswith("C3: A channel shows no signal")


def test_lost_and_marked_stretches_count_as_lost_and_spoil_no_verdict():
    samples = EEG.copy()
    samples[1000:4000], samples[5000:7500] = np.nan, samples[5000]
    raw = as_raw(samples).set_annotations(mne.Annotations([20], [10], ["BAD_dropout"]))
    quality = inspect(raw)["quality"]
    assert (quality["lost"], quality["summary"]) == (0.55, "All electrodes are good.")
    assert 0.25 < quality["guard"]["accepted"] < 0.35


def test_a_long_file_is_sampled_from_end_to_end_and_says_so(tmp_path, monkeypatch):
    samples = acting([("rest", 200)])
    samples[len(samples) // 2 :, 0] = 0
    path, read = recorded(tmp_path / "a.vhdr", samples), []
    blocks = Recording.blocks

    def counted(*arguments):
        for block in blocks(*arguments):
            read.append(len(block))
            yield block

    monkeypatch.setattr(surveying, "MOST_SECONDS", 50)
    monkeypatch.setattr(Recording, "blocks", counted)
    found = inspect(path)
    assert sum(read) < 2 * 55 * 250  # once more without the flat channel
    assert (by_name(found)["FC3"]["flat"], found["quality"]["guard"]["accepted"]) == (0.5, 0.5)
    assert "from 48 of the 200 s" in CliRunner().invoke(main, ["inspect", str(path)]).stdout


ODD = {
    "volts as microvolts": (lambda: as_raw(EEG * 1e6), "unit is missing or wrong"),
    "microvolts as volts": (lambda: as_raw(EEG * 1e-6), "unit is missing or wrong"),
    "the largest numbers": (lambda: as_raw(EEG * 1e300), "unit is missing or wrong"),
    "nothing but NaN": (lambda: as_raw(EEG * np.nan), None),
    "nothing but zero": (lambda: as_raw(EEG * 0), None),
    "one second": (lambda: as_raw(EEG[:250]), "too short"),
    "one sample": (lambda: as_raw(EEG[:1]), "too short"),
    "too slow": (lambda: as_raw(EEG[::25], 10), "sampled at 10 Hz"),
    "one name twice": (lambda: as_raw(EEG[:, :2], channels=["C3", "c3"]), "named twice"),
    "odd names": (lambda: as_raw(EEG[:, :2], channels=["$\\x$ 朝", "_a"]), None),
}


@pytest.mark.parametrize("name", ODD)
def test_an_odd_recording_is_described_and_drawn_but_never_refused(name, tmp_path):
    make, warning = ODD[name]
    raw = make()
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        warnings.simplefilter("error", UserWarning)
        found = inspect(raw, plot=tmp_path / "a.svg", seconds=2)
    assert json.loads(json.dumps(found, allow_nan=False))["samples"] == raw.n_times
    assert (tmp_path / "a.svg").stat().st_size > 5000
    if warning:
        assert warning in found["warnings"][0]
    if "nothing" in name:
        assert found["quality"]["guard"]["accepted"] == 0
        assert {each["verdict"] for each in by_name(found).values()} == {"flat"}


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_command_prints_a_table_and_draws(tmp_path, name, start):
    path = recorded(tmp_path / "a.vhdr", spoilt())
    result = CliRunner().invoke(main, ["inspect", str(path), "--plot", str(tmp_path / name)])
    (row,) = [line.split() for line in result.stdout.splitlines() if line.startswith("FC3 ")]
    assert (row[4], row[-1]) == ("50%", "rail")
    assert (tmp_path / name).read_bytes().startswith(start)


def test_the_plot_has_the_chosen_channels_and_seconds(tmp_path):
    notes = mne.Annotations([2, 22, 22, 39], 0, ["early", "both", "at once", "late"])
    raw = as_raw(spoilt()).set_annotations(notes)
    inspect(raw, channels=["FC4", "CP4"], plot=tmp_path / "a.svg", start_s=20, seconds=5)
    drawn = (tmp_path / "a.svg").read_text()
    texts = ("FC4 (flat)", "CP4", "at once+both", "Cz", "early", "late")
    assert [f"<!-- {text} -->" in drawn for text in texts] == [True] * 3 + [False] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"plot": "a.jpg"}, "End its name in .png"),
        ({"plot": "none/a.png"}, "no folder"),
        ({"plot": "a.png", "start_s": 40}, "--start from 0 to under 40"),
        ({"plot": "a.png", "seconds": float("nan")}, "--seconds up to 120"),
        ({"channels": ["O1"]}, "no channel O1"),
    ],
)
def test_a_wrong_option_writes_nothing(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(MubridgeError, match=message):
        inspect(as_raw(EEG), **options)
    assert list(tmp_path.iterdir()) == []


def test_unused_inputs_are_not_judged():
    found = inspect(as_raw(spoilt()), ["-"] * 5 + ["C3", "C4"])
    assert list(by_name(found)) == found["quality"]["guard"]["channels"] == ["C3", "C4"]
    assert found["quality"]["guard"]["accepted"] == 1


def test_a_file_without_a_unit_is_described_and_judged_once_it_has_one(tmp_path):
    np.savetxt(path := tmp_path / "a.csv", EEG[:, 2:5], "%.2f", ",", header="C3,Cz,C4", comments="")
    found = inspect(path, rate=250)
    assert (found["samples"], found["quality"]) == (len(EEG), None)
    assert "--unit" in found["warnings"][0]
    assert inspect(path, rate=250, unit="uV")["quality"]["summary"] == "All electrodes are good."
    assert "warning first" in inspect(path, rate=250, unit="V")["quality"]["summary"]


def test_real_rails_dropouts_and_offsets(data):
    railed = by_name(inspect(data / "openbci/gui-v5-daisy-railed.txt"))
    assert [each["railed"] for each in railed.values()] == [1] * 6 + [0] * 2 + [1] * 8
    found = inspect(data / "daisy-days/day1-dropouts.xdf")
    channels = list(by_name(found).values())
    assert [each["verdict"] for each in channels] == ["good"] * 11 + ["flat"] * 5
    assert all(each["offset_uv"] < -100_000 for each in channels[:11])
    assert found["quality"]["lost"] == pytest.approx(0.25, abs=0.02)
    whole = inspect(data / "daisy-days/day1-run1.xdf")["quality"]["guard"]
    assert (
        found["quality"]["guard"]["accepted_without_poor"] < 0.75 < whole["accepted_without_poor"]
    )


def test_endless_or_unprintable_labels_do_not_flood_the_terminal(tmp_path):
    labels = ["\x1b[2J" + "x" * 500, *map(str, range(149))]
    raw = as_raw(EEG).set_annotations(mne.Annotations(np.arange(150) / 4, 0, labels))
    raw.save(path := tmp_path / "a_raw.fif", verbose="ERROR")
    printed = CliRunner().invoke(main, ["inspect", str(path)], color=True).stdout
    assert "x... (1)" in printed and "and 50 more" in printed and "\x1b" not in printed
