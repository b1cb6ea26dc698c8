import mne
import numpy as np
import pytest

from kit import SIMULATED_EVENTS, as_raw
from mubridge import MubridgeError, electrodes
from mubridge_host import inspect, train
from mubridge_host.events import find_labels
from mubridge_host.periods import Period, find_periods
from mubridge_host.recording import Recording, default_channels


def samples_of(recording):
    return np.concatenate(
        [chunk.samples for chunk in recording.source(recording.channels).chunks()]
    )


def save(raw, path):
    if ".fif" in path.name:
        raw.save(path, verbose="ERROR")
    else:
        raw.export(path, verbose="ERROR")
    return path


@pytest.fixture
def centred(calibration):
    """Without the offsets, which 16-bit formats cannot hold."""
    return calibration.copy().apply_function(lambda x: x - x.mean())


@pytest.mark.parametrize("name", ["a.edf", "a.bdf", "a.vhdr", "a_raw.fif", "a_raw.fif.gz"])
def test_every_format_gives_the_same_samples_and_trains(centred, tmp_path, name):
    path = save(centred, tmp_path / name)
    np.testing.assert_allclose(samples_of(Recording(path)), centred.get_data().T * 1e6, atol=0.1)
    score = train(path, SIMULATED_EVENTS).training["held_out"]
    assert (score["correct"], score["trials"]) == (20, 20)


@pytest.mark.parametrize(
    ("file", "channels", "rate_hz", "samples", "event", "count"),
    [
        ("eegmmidb/S002/S002R04.edf", 64, 160, 19680, "T2", 8),
        ("graz/imagery.gdf", 4, 256, 97419, "769", 20),
        ("formats/stim-channel.bdf", 3, 500, 5000, "1", 7),
        ("formats/biosemi.bdf", 72, 2048, 2048, "128", 1),
        ("formats/test.vhdr", 26, 1000, 7900, "Stimulus/S255", 5),
    ],
)
def test_inspect_on_real_files(data, file, channels, rate_hz, samples, event, count):
    found = inspect(data / file)
    assert (len(found["channels"]), found["rate_hz"], found["samples"]) == (
        channels,
        rate_hz,
        samples,
    )
    assert found["events"][event] == count


def test_a_real_gdf_with_cue_markers_and_no_rest_event(data):
    path = data / "graz/imagery.gdf"
    assert 3 < samples_of(Recording(path))[:, 0].std() < 6  # MNE takes this file's µV for volts
    bundle = train(
        path, {769: "left", 770: "right"}, channels=["channel 1", "Channel 2", "Channel 3"]
    )
    assert bundle.training["held_out"]["trials"] == 40
    assert bundle.training["held_out"]["accuracy"] >= 0.9


@pytest.mark.parametrize("unit", [b"uv", b"UV", b"\xb5V", b"  "])
def test_an_edf_s_unit_is_read_or_asked_for(centred, tmp_path, unit):
    path = save(centred, tmp_path / "a.edf")
    expected = samples_of(Recording(path))
    path.write_bytes(path.read_bytes().replace(b"uV      ", unit + b"      ", 8))
    if unit.isspace():
        with pytest.raises(MubridgeError, match="--unit"):
            samples_of(Recording(path))
    np.testing.assert_allclose(
        samples_of(Recording(path, unit="uV" if unit.isspace() else None)), expected
    )


@pytest.mark.parametrize("pulse_samples", [1, 1000], ids=["pulses", "levels"])
def test_a_stimulus_channel_gives_the_same_periods(calibration, pulse_samples):
    codes = np.zeros((1, calibration.n_times))
    for note in calibration.annotations:
        start = round(note["onset"] * 250)
        codes[0, start : start + pulse_samples] = {"rest": 0, "left": 1, "right": 2}[
            note["description"]
        ]
    stimulus = mne.io.RawArray(codes, mne.create_info(["STI"], 250, "stim"), verbose="ERROR")
    coded = calibration.copy().set_annotations(None).add_channels([stimulus])
    annotated = find_periods(Recording(calibration), SIMULATED_EVENTS)
    assert find_periods(Recording(coded), {"1": "left", "2": "right"}) == annotated[1:-1]


def test_events_are_timed_from_the_first_sample_of_a_cropped_recording(calibration):
    periods = find_periods(Recording(calibration.copy().crop(3)), SIMULATED_EVENTS)
    assert [period.onset_s for period in periods[:3]] == [0, 1, 5]


def annotated(*notes):
    raw = as_raw(np.zeros((7500, 8)))
    return Recording(raw.set_annotations(mne.Annotations(*zip(*notes, strict=True))))


def test_trial_lengths():
    recording, classes = annotated((1, 1.25, "a"), (10, 6, "a"), (20, 0, "a")), {"a": "left"}
    assert find_periods(recording, classes) == [
        Period("left", 1, 5),
        Period("rest", 5, 10),
        Period("left", 10, 16),
        Period("rest", 16, 20),
        Period("left", 20, 24),
    ]
    assert [p.end_s for p in find_periods(recording, classes, 3)] == [4, 10, 13, 20, 23]


def test_two_classes_at_one_time_are_refused():
    with pytest.raises(MubridgeError, match="both start at 1"):
        find_periods(annotated((1, 4, "a"), (1, 4, "b")), {"a": "left", "b": "right"})


@pytest.mark.parametrize("typed", ["2", "2.0", "S  2", "s2", "Stimulus/S  2", "002"])
def test_spellings_of_one_event(typed):
    labels = ["Stimulus/S  2", "Stimulus/S 20", "Response/R  2"]
    assert find_labels(typed, labels, "a") == ["Stimulus/S  2"]


def test_an_ambiguous_event_is_refused():
    with pytest.raises(MubridgeError, match="could be"):
        find_labels("go", ["left/go", "right/go"], "a")


@pytest.mark.parametrize(
    ("stored", "clean"),
    [
        ("C3..", "C3"),
        ("EEG C3-REF", "C3"),
        ("cpz", "CPz"),
        ("C4\0\0", "C4"),
        ("FP1", "Fp1"),
        ("C3-C4", "C3-C4"),
    ],
)
def test_names(stored, clean):
    assert electrodes.clean_name(stored) == clean


def named(*channels):
    return as_raw(np.zeros((500, len(channels))), channels=channels)


def test_default_channels_are_sensorimotor_and_not_marked_bad():
    raw = named("Fp1", "F7", "C3", "C4", "CP5", "T7", "O1", "EOG left")
    raw.info["bads"] = ["CP5"]
    assert default_channels(Recording(raw)) == ["C3", "C4"]
    with pytest.raises(MubridgeError, match="no electrode over the motor cortex"):
        default_channels(Recording(named("Fp1", "O1")))


def test_a_montage_renames_in_order():
    assert Recording(named("1", "2", "3"), ["c4", "-", "C3"]).channels == ("C4", "-", "C3")
    with pytest.raises(MubridgeError, match="names 2 channels"):
        Recording(named("1"), ["C3", "C4"])
    with pytest.raises(MubridgeError, match="more than one channel C3"):
        Recording(named("C3", "c3.")).source(["C3"])


def test_a_file_cut_short_is_read_as_far_as_it_goes(centred, tmp_path, caplog):
    path = save(centred, tmp_path / "a.edf")
    path.write_bytes(path.read_bytes()[:100_000])
    assert 20 < Recording(path).seconds < 25
    assert "not as long as its header says" in caplog.text


def test_a_raw_cropped_exactly_at_a_cue_starts_with_that_cue(calibration):
    cropped = Recording(calibration.copy().crop(4))
    first = find_periods(cropped, {name: name for name in ("rest", "left", "right")})[0]
    assert (first.name != "rest", first.onset_s) == (True, 0)
