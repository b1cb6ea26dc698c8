"""OpenBCI's text and SD-card files, BrainFlow's files and XDF."""

import gzip
import json
import re
from collections import Counter

import numpy as np
import pytest

from kit import mubridge, succeeds
from mubridge import MubridgeError
from mubridge.guard.faults import Fault
from mubridge.intake import Intake
from mubridge.sources.brainflow_driver import BoardShim
from mubridge_host import band_pass
from mubridge_host.playback import board_samples
from mubridge_host.readers import keeping
from mubridge_host.recording import Recording
from real_eeg import DAISY_CHANNELS
from recording_files import (
    arrivals,
    gui_lines,
    noise,
    read,
    sd_lines,
    timed,
    write,
    write_xdf,
    xdf_stream,
)

CYTON = np.arange(3000) % 256
COUNTERS = {
    "cyton": (8, 250, CYTON),
    "daisy": (16, 125, CYTON * 2 % 256),
    "daisy, odd": (16, 125, (CYTON * 2 + 1) % 256),
    "old ganglion": (4, 200, np.arange(3000) % 201),
    "ganglion 2": (4, 200, np.resize([0, *np.repeat(range(101, 201), 2)], 3000)),
    "ganglion 3": (4, 200, np.arange(3000) // 2 % 100),
}
SD = {"rate": 250, "gain": 24}
REAL = {
    "openbci/gui-2016-header-only.txt": "header but no samples",
    "openbci/gui-2016-no-timestamps.txt": (8, 250, 7765, 4),
    "openbci/gui-v3-ganglion-emg.txt": (4, 200, 26207, 0),
    **{f"openbci/gui-v{n}-blinks-jaw-alpha.txt": (8, 250, 22490, 0) for n in (4, 5, 6)},
    "openbci/gui-v5-cyton-railed.txt": (8, 250, 2841, 0),
    "openbci/gui-v5-daisy-railed.txt": (16, 125, 1265, 1),
    "openbci/sd-card-hex.TXT": "--rate 250 --gain 24",
    "openbci/sd-converted-2014.txt": "--rate 250",
    "formats/empty-streams.xdf": "no stream of EEG.*--stream",
    "formats/minimal.xdf": (3, 10, 9, 0),
    "formats/test.eeg": "test.vhdr",
    "formats/test.vmrk": "test.vhdr",
    "daisy-days/day1-run1.xdf": (16, 125, 31590, 0),
}


def faults(recording):
    source, count = recording.source(recording.channels), len(recording.channels)
    sections = band_pass.design((8, 30), 125).real
    intake = Intake(source.info, recording.channels, sections, np.eye(count), 125)
    return [(hop[0], hop[3]) for chunk in source.chunks() for hop in intake.push(chunk) if hop[3]]


def test_every_real_file_opens_or_is_refused_with_its_cause(data):
    paths = [*data.glob("[dfgo]*/*"), *data.glob("eegmmidb/*/*R1[02].edf")]
    assert set(REAL) < {path.relative_to(data).as_posix() for path in paths}
    for path in paths:
        expected = REAL.get(path.relative_to(data).as_posix())
        if isinstance(expected, str):
            with pytest.raises(MubridgeError, match=expected):
                Recording(path)
            continue
        own = Recording(path)
        found = len(own.channels), own.rate_hz, own.samples - own.lost_samples, own.lost_samples
        assert found == expected if expected else own.seconds >= 1, path


def test_three_layouts_of_one_recording_give_the_same_samples(data):
    paths = [data / f"openbci/gui-v{n}-blinks-jaw-alpha.txt" for n in (4, 5, 6)]
    expected = np.loadtxt(paths[0], delimiter=",", comments="%", usecols=range(1, 9))
    for recording, samples in map(read, paths):
        np.testing.assert_array_equal(samples, expected)
        assert recording.overlaps(Recording(paths[0]).identity)


def test_real_sd_card_files(data):
    _, samples = read(data / "openbci/sd-card-hex.TXT", **SD)
    assert samples.shape == (3282, 8)
    assert samples[0, 2] == pytest.approx((0xFB52DD - 2**24) * 4.5e6 / 24 / (2**23 - 1))
    _, samples = read(data / "openbci/sd-converted-2014.txt", rate=250)
    assert (samples.shape, samples[-1, 0]) == ((3471, 8), -5721.488)


@pytest.mark.parametrize("board", ["cyton", "daisy"])
def test_real_rails_reach_the_guard_at_any_gain(data, board):
    recording = Recording(data / f"openbci/gui-v5-{board}-railed.txt")
    assert (
        Counter(fault for _, fault in faults(recording))[Fault.RAIL] > 0.95 * 25 * recording.seconds
    )


@pytest.mark.parametrize("name", ["day1-dropouts", "day1-run2", "day3-run1"])
def test_real_trials_keep_their_length_through_losses_and_delays(data, name):
    recording, samples = read(data / f"daisy-days/{name}.xdf", montage=DAISY_CHANNELS)
    starts, ends = ([e.onset_s for e in recording.events if e.label == n] for n in ("1111", "9"))
    assert len(starts) == 30
    assert np.mean(abs(np.subtract(ends, starts) - 5.55) < 0.3) >= 0.85
    assert np.isnan(samples).mean() == pytest.approx(0.24 * ("drop" in name), abs=0.02)


def test_a_real_stream_with_a_clock_reset_and_a_wrong_rate(data):
    recording = Recording(data / "formats/clock-resets.xdf")
    assert (recording.rate_hz, len(recording.events)) == (93, 175)
    assert recording.lost_samples / 93 == pytest.approx(273.6, abs=2)
    with pytest.raises(MubridgeError, match="--unit"):
        recording.source(recording.channels)


def test_the_commands_need_only_a_montage(data, tmp_path):
    options = ["--montage", ",".join(DAISY_CHANNELS), "--events", "1=rest,2.0=left,S  3=right"]
    runs, bundle = sorted(data.glob("daisy-days/day1-run*.xdf")), tmp_path / "a.mubridge"
    succeeds(mubridge("train", runs[0], *options, "--model", "csp-lda", "-o", bundle))
    summary = json.loads(succeeds(mubridge("replay", bundle, runs[1], *options, "--json")))
    assert (summary["trials"]["trials"], summary["trained_on_this"]) == (20, False)


def gui_file(version, board):
    count, rate_hz, counters = COUNTERS[board]
    samples, markers = noise(3000, count), np.zeros(3000)
    markers[[400, 2400]] = 1, 2
    stamps = arrivals(3000, rate_hz)
    return samples, *gui_lines(version, samples, rate_hz, counters, stamps, markers)


@pytest.mark.parametrize("board", COUNTERS)
@pytest.mark.parametrize("version", [2, 3, 4, 5, 6])
def test_each_generation_and_board_keeps_time_through_a_loss(tmp_path, version, board):
    expected, header, lines = gui_file(version, board)
    del lines[1410:1450]
    recording, samples = read(write(tmp_path / "a.TXT", header + lines, "\r\n"))
    expected[1410:1450] = np.nan
    np.testing.assert_array_equal(samples, expected)
    rate_hz = COUNTERS[board][1]
    assert recording.rate_hz == rate_hz
    assert timed(recording) == [(400 / rate_hz, "1"), (2400 / rate_hz, "2")] * (version >= 5)


@pytest.mark.parametrize("switch", [0, 100, 170, 220, 280, 1000])
@pytest.mark.parametrize("mode", ["marker", "digital"])
@pytest.mark.parametrize("version", [3, 4])
def test_an_old_gui_follows_the_board_into_another_mode(tmp_path, caplog, version, mode, switch):
    expected, header, lines = gui_file(version, "cyton")
    for at in range(3000):
        other = f"{2 * (at == 2400)}" if mode == "marker" else "1, 0, 1, 0, 0"
        lines[at] = lines[at].replace("0.000, 0.000, 0.000", "1, 2, 3" if at < switch else other)
    recording, samples = read(write(tmp_path / "a.txt", header + lines))
    np.testing.assert_array_equal(samples, expected)
    assert timed(recording) == [(9.6, "2")] * (mode == "marker")
    assert not caplog.text


def test_a_long_unreadable_end_is_not_called_one_line(tmp_path, caplog):
    _, header, lines = gui_file(6, "cyton")
    lines[1000:] = [line[:30] for line in lines[1000:]]
    assert Recording(write(tmp_path / "a.txt", header + lines)).samples == 1000
    assert "The last 2000 lines" in caplog.text


def test_labels_added_to_a_gui_file(tmp_path):
    _, header, lines = gui_file(6, "cyton")
    lines = [f"{line},{'rest' if n < 1000 else 'left'}" for n, line in enumerate(lines)]
    path = write(tmp_path / "a.csv", [header[-1] + ",Label", *lines])
    assert timed(Recording(path)) == [(0, "rest"), (4, "left")]
    assert timed(Recording(path, label_column="marker channel")) == [(1.6, "1"), (9.6, "2")]


def test_playback_holds_the_last_sample_through_a_loss(tmp_path):
    expected, header, lines = gui_file(6, "cyton")
    del lines[1000:1040]
    recording = Recording(write(tmp_path / "a.txt", header + lines))
    expected[1000:1040] = expected[999]
    np.testing.assert_array_equal(board_samples(recording, recording.channels, 250), expected)


def test_the_guard_sees_losses_as_it_does_live(tmp_path):
    expected, header, lines = gui_file(6, "cyton")
    del lines[2000:2020], lines[1000]
    recording, samples = read(write(tmp_path / "a.txt", header + lines))
    np.testing.assert_allclose(samples[1000], expected[[999, 1001]].mean(0))
    assert faults(recording) == [(4.04, Fault.DROP), (8.04, Fault.GAP), (8.08, Fault.GAP)]


@pytest.mark.parametrize("version", [3, 6])
def test_a_stream_that_is_stopped_and_started_keeps_its_pause(tmp_path, version):
    samples, stamps, markers = noise(6000, 8), arrivals(6000, 250), np.zeros(6000)
    stamps[3000:] += 7.3
    header, lines = gui_lines(version, samples, 250, np.tile(CYTON, 2), stamps, markers)
    lines = [*header, *lines[:3000], "", *header, *lines[3000:]]
    recording, found = read(write(tmp_path / "a.txt", lines))
    assert recording.seconds == pytest.approx(24 + 7.3, abs=0.1)
    np.testing.assert_array_equal(found[:3000], samples[:3000])
    np.testing.assert_array_equal(found[-2900:], samples[-2900:])


@pytest.mark.parametrize("version", [2, 3, 4])
def test_an_old_gui_in_a_european_language(tmp_path, version):
    expected, header, lines = gui_file(version, "cyton")
    lines = [re.sub(r"(, -?\d+)\.", r"\1,", line) for line in lines]
    np.testing.assert_array_equal(read(write(tmp_path / "a.txt", header + lines))[1], expected)


def test_damaged_lines_are_losses_and_a_garbled_counter_is_none(tmp_path, caplog):
    expected, header, lines = gui_file(6, "cyton")
    lines[500] = lines[500][:40] + lines[501]
    lines[900] = "7" + lines[900][lines[900].index(",") :]
    lines[-1] = lines[-1][:30] + "\0" * 200_000
    del lines[501]
    recording, samples = read(write(tmp_path / "a.txt", header + lines))
    assert (recording.samples, recording.lost_samples) == (2999, 2)
    np.testing.assert_array_equal(samples[502:], expected[502:-1])
    assert "line 506 has" in caplog.text
    assert "cut short" in caplog.text


@pytest.mark.parametrize("inputs", [8, 16])
def test_an_sd_card_s_stamps_give_its_rate_and_pauses(tmp_path, inputs):
    counts = np.random.default_rng(0).integers(-(2**23), 2**23, (1000, inputs))
    lines = []
    for start_ms in (5000, 10_000):
        lines += ["%STOP AT", f"{start_ms:08X}", *sd_lines(counts)]
        lines += ["%START AT", f"{start_ms + 2003:08X}"]
    lines += ["", "%Total time mS:", "00001B5B", "%block, uS", "0000001A,00000BB8", lines[5]]
    path = write(tmp_path / "OBCI_0A.TXT", [*lines, "\0" * 100_000])
    with pytest.raises(MubridgeError, match=r"its gain. Give --gain 24"):
        Recording(path)
    recording, samples = read(path, gain=8)
    assert (recording.rate_hz, round(recording.seconds, 2)) == (500, 7)
    for part in (samples[:1000], samples[-1000:]):
        np.testing.assert_allclose(part, counts * 4.5e6 / 8 / (2**23 - 1))


def brainflow_file(path, board_id, counters):
    from brainflow import data_filter

    from mubridge.sources.brainflow_driver import board_shim

    data_filter.files = board_shim.files
    layout = BoardShim.get_board_descr(board_id)
    rows, samples = np.zeros((layout["num_rows"], 3000)), noise(3000, len(layout["eeg_channels"]))
    rows[layout["package_num_channel"]], rows[layout["eeg_channels"]] = counters, samples.T
    rows[layout["timestamp_channel"]] = arrivals(3000, layout["sampling_rate"])
    rows[layout["marker_channel"], 1000] = 2.5
    data_filter.DataFilter.write_file(rows, str(path), "w")
    return layout, samples


@pytest.mark.parametrize(
    ("board_id", "counting", "reading"),
    [
        (0, "cyton", {}),
        (2, "daisy", {}),
        (1, "ganglion 3", {}),
        (-1, "cyton", {}),
        (5, "cyton", {}),
        (8, "cyton", {"recorded_with": "Unicorn"}),
    ],
)
def test_files_that_brainflow_wrote(tmp_path, board_id, counting, reading):
    layout, expected = brainflow_file(path := tmp_path / "a.csv", board_id, COUNTERS[counting][2])
    recording, samples = read(path, **reading)
    np.testing.assert_array_equal(samples, expected)
    assert recording.rate_hz == layout["sampling_rate"]
    assert timed(recording) == [(1000 / recording.rate_hz, "2.5")]
    assert ("C3" in recording.channels) == (board_id == 8)  # a headset's electrodes are fixed
    with pytest.raises(MubridgeError, match="Correct --recorded-with"):
        Recording(path, recorded_with="muse-2")


def test_a_counter_that_is_not_in_the_first_column_shows_losses(tmp_path):
    brainflow_file(path := tmp_path / "a.csv", 8, np.arange(3000))
    lines = path.read_text().splitlines()
    del lines[1500:1502]
    assert Recording(write(path, lines), recorded_with="unicorn").lost_samples == 2


CHANNELS = [
    ("C3", "EEG", "microvolts"),
    ("C4", "EEG", "mV"),
    ("Eye", "EOG", "-6"),
    ("T", "TRG", ""),
    ("Tilt", "EEG", "g"),
]


def lab_recording(real_hz, lost=slice(0)):
    samples, times = noise(15_000, 5), 100 + np.arange(15_000) / real_hz
    samples[:, 3] = 5 * (np.arange(15_000) == 9000)
    stamps = times + np.random.default_rng(1).normal(0, 0.002, len(times))
    kept = np.delete(np.arange(15_000), lost)
    eeg = xdf_stream(1, "Amp", "EEG", 250, stamps[kept], samples[kept], CHANNELS, -3000)
    cues = xdf_stream(2, "Cues", "Markers", 0, times[[500, 14_000]], ["2.000", "left"], (), 77)
    return samples, eeg, cues


@pytest.mark.parametrize(("real_hz", "rate_hz"), [(250, 250), (250.8, 250), (256, 256), (231, 231)])
@pytest.mark.parametrize("lost", [slice(0), slice(6000, 6020), slice(6000, 8000)])
def test_xdf_markers_land_on_their_samples(tmp_path, real_hz, rate_hz, lost):
    expected, *streams = lab_recording(real_hz, lost)
    recording, samples = read(write_xdf(tmp_path / "a.XDF", *streams))
    assert (recording.channels, recording.eog, recording.rate_hz) == (
        ("C3", "C4"),
        ("Eye",),
        rate_hz,
    )
    assert abs(recording.samples - 15_000) <= 2
    assert [event.label for event in recording.events] == ["2", "5", "left"]
    places = [round(event.onset_s * rate_hz) for event in recording.events]
    np.testing.assert_allclose(places, [500, 9000, 14_000], atol=2)
    np.testing.assert_allclose(samples[:5000], expected[:5000, :2] * [1, 1000], rtol=1e-6)
    np.testing.assert_allclose(recording.read_others(["Eye"], 0, 9), expected[:9, 2:3], rtol=1e-6)


def test_regular_losses_are_not_a_slower_rate(tmp_path):
    _, *streams = lab_recording(250, np.flatnonzero(np.arange(15_000) % 500 // 125 == 2))
    recording = Recording(write_xdf(tmp_path / "a.xdf", *streams))
    assert (recording.rate_hz, recording.lost_samples) == (250, pytest.approx(3750, abs=30))
    assert recording.events[-1].onset_s == pytest.approx(56, abs=0.1)


def test_xdf_with_two_amplifiers_asks_which(tmp_path):
    other = xdf_stream(7, "obci_eeg2", "EEG", 125, 100 + np.arange(600) / 125, noise(600, 8))
    path = write_xdf(tmp_path / "a.xdf", *lab_recording(250)[1:], other)
    with pytest.raises(MubridgeError, match=r"more than one.*'Amp'.*'obci_eeg2'.*--stream"):
        Recording(path)
    (packed := tmp_path / "a.xdfz").write_bytes(gzip.compress(path.read_bytes(), 1))
    assert read(packed, stream="7")[1].shape == read(path, stream="OBCI_eeg2")[1].shape == (600, 8)


def test_the_gui_s_marker_stream_gives_events_and_its_focus_does_not(tmp_path):
    times, (marks, focus) = 100 + np.arange(3000) / 250, np.zeros((2, 3000, 1))
    marks[[500, 1500], 0], focus[1000:1200] = (1, 2), 1
    streams = (
        xdf_stream(number, f"obci_eeg{number}", "EEG", 250, times, values)
        for number, values in enumerate((noise(3000, 8), marks, focus), 1)
    )
    recording = Recording(write_xdf(tmp_path / "a.xdf", *streams))
    assert (len(recording.channels), timed(recording)) == (8, [(2, "1"), (6, "2")])


@pytest.mark.parametrize("trigger", [("triggerStream", "EEG", "code"), ("Markers", "Marker", "")])
def test_a_trigger_channel_that_idles_at_minus_one(tmp_path, trigger):
    samples, times = noise(3000, 2), 100 + np.arange(3000) / 250
    samples[:, 1] = -1
    samples[[500, 503, 1500, 1503], 1] = 1, 0, 2, 0
    stream = xdf_stream(1, "Amp", "EEG", 250, times, samples, [CHANNELS[0], trigger])
    assert timed(Recording(write_xdf(tmp_path / "a.xdf", stream))) == [(2, "1"), (6, "2")]


@pytest.mark.parametrize("claim", [slice(1, 5), slice(12, 16)], ids=["length", "count"])
def test_an_xdf_chunk_that_claims_too_much_is_a_loss(tmp_path, caplog, claim):
    _, eeg, cues = lab_recording(250)
    eeg[11] = bytearray(eeg[11])
    eeg[11][claim] = b"\xff" * 4
    recording = Recording(path := write_xdf(tmp_path / "a.xdf", cues, eeg))
    assert recording.lost_samples == pytest.approx(500, abs=2)
    assert "damaged" in caplog.text
    path.write_bytes(path.read_bytes()[:35_000])
    assert Recording(path).samples == 1000
    assert "cut short" in caplog.text


def test_many_open_files_share_a_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "MOST_BYTES", 300_000)
    expected, header, lines = gui_file(6, "cyton")
    opened = [Recording(write(tmp_path / f"{n}.txt", header + lines)) for n in range(4)]
    assert len(keeping._kept) == 1
    np.testing.assert_array_equal(next(opened[0].blocks(range(8), 0, 3000)), expected)
    write(tmp_path / "1.txt", header + lines[5:])
    with pytest.raises(MubridgeError, match="changed while in use"):
        opened[1].source(opened[1].channels)
