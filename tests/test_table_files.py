"""Plain CSV, tables of events, BIDS, EEGLAB, and what no reader may choke on."""

import gzip
import random
import struct
import traceback
import zlib

import h5py
import mne
import numpy as np
import pytest

from kit import SIMULATED_EVENTS, as_raw
from mubridge import MubridgeError
from mubridge.atomic import check_output
from mubridge.recorder import bids, brainvision
from mubridge.sources import Chunk, StreamInfo
from mubridge_host import evaluate
from mubridge_host.cohort import find_people
from mubridge_host.events import find_labels
from mubridge_host.periods import match_events
from mubridge_host.recording import Recording
from mubridge_host.tables import read_table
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

SAMPLES = noise(1500, 3)
NAMES = ("C3", "Cz", "C4")
CUES = [(0, "rest"), (2, "left hand"), (4, "2")]
SIGNAL = [["Time", "C3 (uV)", "Cz (uV)", "C4 (uV)", "Label"]] + [
    [f"{n / 250:.3f}", *map(str, row), CUES[n // 500][1]] for n, row in enumerate(SAMPLES.tolist())
]
EVENTS = [["Onset", "Duration", "Trial type"], *([f"{t}.0", "1.5", label] for t, label in CUES)]


def joined(table, separator=",", cell=str):
    return [separator.join(map(cell, row)) for row in table]


def european(cell):
    return cell.replace(".", ",")


SAVED = {
    "plain": joined,
    "semicolons and decimal commas": lambda t: joined(t, ";", european),
    "tabs and decimal commas": lambda t: joined(t, "\t", european),
    "bars": lambda t: joined(t, " | "),
    "quoted decimal commas": lambda t: joined(t, ",", lambda cell: f'"{european(cell)}"'),
    "spaces": lambda t: joined(t, "  ", lambda cell: f'"{cell}"' if " " in cell else cell),
    "capitals": lambda t: [joined(t)[0].upper(), *joined(t[1:])],
    "byte-order mark": lambda t: ["\ufeff" + joined(t)[0], *joined(t[1:])],
    "carriage returns": lambda t: [line + "\r" for line in joined(t)],
    "blank rows": lambda t: ["", *joined(t[:2]), "", "," * (len(t[0]) - 1), *joined(t[2:]), " "],
    "titles": lambda t: ["Time of each cue", "Person,7" + "," * (len(t[0]) - 2), "", *joined(t)],
    "a comment and the header again": lambda t: [*joined(t[:3]), "# pause", *joined(t[:1] + t[3:])],
    "a row of dashes": lambda t: joined([t[0], ["-"] * len(t[0]), *t[1:]]),
    "an empty last column": lambda t: [line + "," for line in joined(t)],
    "pandas's index": lambda t: [f"{n - 1 if n else ''},{own}" for n, own in enumerate(joined(t))],
}


@pytest.mark.parametrize("saved", SAVED)
def test_tables_as_people_save_them(tmp_path, saved):
    recording, samples = read(write(tmp_path / "a.CSV", SAVED[saved](SIGNAL)))
    assert (recording.channels, recording.rate_hz, timed(recording)) == (NAMES, 250, CUES)
    np.testing.assert_array_equal(samples, SAMPLES)
    table = write(tmp_path / "cues.csv", SAVED[saved](EVENTS))
    beside = Recording(as_raw(SAMPLES, 250, NAMES), event_table=table)
    assert (timed(beside), beside.events[1].duration_s) == (CUES, 1.5)


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("t", lambda s: f"{s:.3f}"),
        ("time_ms", lambda s: f"{s * 1000:.0f}"),
        ("Timestamp", lambda s: f"{1.7e12 + s * 1000:.0f}"),
        ("timestamps", lambda s: f"{1.7e15 + s * 1e6:.0f}"),
        ("Date", lambda s: f"2024-03-01T10:00:{s:09.6f}"),
    ],
)
def test_a_time_column_gives_the_rate_and_the_losses(tmp_path, name, time):
    rows = [[time(n / 256), *row[1:]] for n, row in enumerate(SIGNAL[1:]) if not 700 <= n < 750]
    recording, samples = read(write(tmp_path / "a.csv", joined([[name, *SIGNAL[0][1:]], *rows])))
    assert (recording.rate_hz, recording.samples) == (256, 1500)
    assert np.flatnonzero(np.isnan(samples[:, 0])).tolist() == list(range(700, 750))
    assert recording.events[-1].onset_s == 1000 / 256


def test_stamps_that_show_no_one_rate_ask_for_it(tmp_path):
    times = np.cumsum(np.repeat(np.random.default_rng(0).uniform(0.004, 0.009, 30), 500))
    rows = np.column_stack([times, noise(15_000, 3)])
    with pytest.raises(MubridgeError, match="--rate"):
        Recording(write(tmp_path / "a.csv", joined([SIGNAL[0][:4], *rows])))


def test_a_bare_table_asks_for_what_it_lacks_and_its_labels_are_no_channel(tmp_path):
    rows = [[*row[1:4], str(n // 500)] for n, row in enumerate(SIGNAL[1:])]
    path = write(tmp_path / "a.csv", joined(rows))
    with pytest.raises(MubridgeError, match="--rate"):
        Recording(path)
    with pytest.raises(MubridgeError, match="--unit"):
        read(path, rate=250)
    recording, samples = read(path, rate=250, unit="mV")
    np.testing.assert_allclose(samples, SAMPLES * 1000)
    assert timed(recording) == [(0, "0"), (2, "1"), (4, "2")]
    titled = write(tmp_path / "b.csv", ["# Sampling rate: 250 Hz", "# unit = µV", *joined(rows)])
    assert read(titled)[0].rate_hz == 250


def test_labels_as_pulses_and_as_trials(tmp_path):
    header = ["C3", "Cz", "C4", "HEOG", "AccX", "trial", "marker", "class"]
    rows = [
        [*row[1:4], row[1], row[2], n // 750, {300: "2.0", 900: "S  2"}.get(n, 0), "left"]
        for n, row in enumerate(SIGNAL[1:])
    ]
    path = write(tmp_path / "a.csv", joined([header, *rows]))
    with pytest.raises(MubridgeError, match=r"marker or class.*--label-column"):
        Recording(path, rate=250)
    recording = Recording(path, rate=250, label_column="Marker")
    assert (recording.channels, recording.eog) == (NAMES, ("HEOG",))
    assert timed(recording) == [(1.2, "2"), (3.6, "S  2")]
    assert timed(Recording(path, rate=250, label_column="8")) == [(0, "left"), (3, "left")]


@pytest.mark.parametrize("typed", ["2", "2.0", "S  2", "s2", "2,0"])
def test_one_event_has_many_spellings(typed):
    assert find_labels(typed, ["2", "2.00", "S  2", "20", "R  2"], "a") == ["2", "2.00", "S  2"]


def test_a_bad_cell_is_named_an_empty_one_is_missing_and_a_cut_line_is_left_out(tmp_path):
    lines = joined(SIGNAL)
    lines[9], lines[-1] = "0.032,,n/a,3000,rest", "5.996,1"
    _, samples = read(write(tmp_path / "a.csv", lines))
    assert (len(samples), np.argwhere(np.isnan(samples)).tolist()) == (1499, [[8, 0], [8, 1]])
    lines[700] = "2.796,1,oops,3,rest"
    with pytest.raises(MubridgeError, match="line 701 has 'oops'"):
        Recording(write(tmp_path / "b.csv", lines))


@pytest.fixture
def stamped(tmp_path):
    """Its clock starts at 1000 s, and it lacks 0.4 s between the second and third cue."""
    rows = [[f"{1000 + n / 250:.3f}", *row[1:4]] for n, row in enumerate(SIGNAL[1:])]
    return write(tmp_path / "run1.csv", joined([SIGNAL[0][:4], *rows[:600], *rows[700:]]))


@pytest.mark.parametrize(
    ("column", "onsets", "counted"),
    [
        ("onset", (0, 2, 4), None),
        ("Time (ms)", (0, 2000, 4000), None),
        ("sample", (0, 500, 900), None),
        ("timestamp", (1000, 1002, 1004), None),
        ("latency", (0, 500, 900), "samples"),
        ("time", (0, 2000, 4000), "ms"),
    ],
)
def test_onsets_in_any_unit(stamped, column, onsets, counted):
    rows = [[label, onset] for onset, (_, label) in zip(onsets, CUES, strict=True)]
    write(stamped.with_name("run1_events.csv"), joined([["what", column], *rows]))
    assert timed(Recording(stamped, event_times=counted)) == CUES
    if counted:
        with pytest.raises(MubridgeError, match="--event-times"):
            Recording(stamped)


def test_tables_for_many_files(stamped):
    write(stamped.parent / "cues/run1.txt", joined(EVENTS, "\t"))
    assert timed(Recording(stamped, event_table="cues/{name}.txt")) == CUES
    lines = ["file,start,end,label", "run1.csv,1,3,left", "run10.csv,2,3,right"]
    (event,) = Recording(stamped, event_table=write(stamped.with_name("all.csv"), lines)).events
    assert (event.onset_s, event.label, event.duration_s) == (1, "left", 2)
    with pytest.raises(MubridgeError, match=r"no file .*run1-cues.csv"):
        Recording(stamped, event_table="{name}-cues.csv")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["when,what", "1,left"], "no column named onset"),
        (["onset,label", "1,left", "soon,right"], "line 3, onset is 'soon'"),
        (["onset,label", "#REF!,left"], "line 2, onset is '#REF!'"),
        (["onset,label", "1,5,left"], "line 2.*3 cells"),
        (["onset,label", '1,"left', "2,right"], "line 2"),
        (["onset,hand,foot", "1,left,right"], "hand or foot.*--label-column"),
    ],
)
def test_an_unclear_table_is_refused(stamped, lines, cause):
    with pytest.raises(MubridgeError, match=cause):
        Recording(stamped, event_table=write(stamped.with_name("cues.csv"), lines))


def annotated():
    raw = as_raw(noise(1500, 4), 250, [*NAMES, "Fp1"])
    return raw.set_annotations(mne.Annotations([0.5, 2, 4], 1.5, ["left", "right", "left"]))


@pytest.mark.parametrize("form", ["BrainVision", "EDF", "EEGLAB"])
def test_a_tree_that_mne_bids_wrote(tmp_path, form):
    from mne_bids import BIDSPath, write_raw_bids

    raw = annotated().set_channel_types({"Fp1": "eog"})
    raw.info["bads"] = ["Cz"]
    place = BIDSPath("01", "2", "hands", root=tmp_path, datatype="eeg")
    settings = {"event_id": {"left": 1, "right": 2}, "allow_preload": True, "verbose": "ERROR"}
    write_raw_bids(raw, place, format=form, **settings)
    ((path,),) = find_people(tmp_path)["sub-01"].values()
    for _ in ("beside it", "inherited"):
        recording, samples = read(path)
        assert (recording.channels, recording.eog) == (NAMES, ("Fp1",))
        assert recording.bad_channels == ["Cz"]
        assert timed(recording) == [(0.5, "left"), (2, "right"), (4, "left")]
        assert match_events({"S  1": "a", 2: "b"}, [recording]) == {"left": "a", "right": "b"}
        np.testing.assert_allclose(samples, noise(1500, 4)[:, :3], atol=0.1)
        for table in path.parent.glob("*.tsv"):
            table.rename(tmp_path / f"task-hands_{table.name.rpartition('_')[2]}")
        write(tmp_path / "task-feet_events.tsv", ["onset\tduration\ttrial_type", "1\t1\tfeet"])


def test_a_table_that_says_less_leaves_the_file_s_own_events(tmp_path):
    annotated().export(path := tmp_path / "sub-1_task-a_eeg.edf", verbose="ERROR")
    rows = ["onset\tduration\ttrial_type", *(f"{onset}\tn/a\tcue" for onset in (0.5, 2, 4))]
    write(tmp_path / "sub-1_task-a_events.tsv", rows)
    assert match_events({"left": "a", "cue": "b"}, [Recording(path)]) == {"left": "a", "cue": "b"}


def test_units_under_the_header_and_a_failed_formula(tmp_path):
    lines = joined([["t", *NAMES, "label"], ["s", "mV", "mV", "mV", ""], *SIGNAL[1:]])
    np.testing.assert_allclose(read(write(tmp_path / "a.csv", lines))[1], SAMPLES * 1000)
    lines[2] = "#DIV/0!,1,2,3,rest"
    with pytest.raises(MubridgeError, match="line 3 has '#DIV/0!'"):
        Recording(write(tmp_path / "b.csv", lines))


def test_bids_gives_the_unit_that_an_edf_lacks(tmp_path):
    annotated().export(path := tmp_path / "sub-1_task-a_eeg.edf", verbose="ERROR")
    path.write_bytes(path.read_bytes().replace(b"uV      ", b" " * 8, 4))
    rows = ["name\ttype\tunits", *(f"{name}\tEEG\tmicroV" for name in NAMES), "Fp1\tMISC\tn/a"]
    write(tmp_path / "sub-1_task-a_channels.tsv", rows)
    np.testing.assert_allclose(read(path)[1], noise(1500, 4)[:, :3], atol=0.1)


def test_our_own_events_do_not_double(tmp_path):
    place = bids.Place(tmp_path, "a", 1, "hands")
    encoder = brainvision.Encoder(StreamInfo(NAMES, 250), place.header.stem)
    markers = [
        brainvision.Marker(brainvision.CUE, "left", 1, 2),
        brainvision.Marker(brainvision.RESPONSE, 'a "b", c', 1),
        brainvision.Marker(brainvision.BAD, brainvision.STALE, 3, 1),
    ]
    write(place.header, [encoder.header()])
    write(place.raw("eeg.vmrk"), [encoder.marker_header(), *map(encoder.marker, markers)], "")
    place.raw("eeg.eeg").write_bytes(encoder.samples([Chunk(SAMPLES)]))
    alone = timed(Recording(place.header))
    rows = [bids.EVENTS_HEADER, *(bids.event_row(marker, 250) for marker in markers)]
    write(place.raw("events.tsv"), [*rows, "5\t0.5\tBAD cough\n"], "")
    assert len(alone) == 3
    assert timed(Recording(place.header)) == [*alone, (5, "BAD cough")]


def test_brainvision_s_pauses_and_offset_resets_are_joins(tmp_path):
    encoder = brainvision.Encoder(StreamInfo(NAMES, 250), "a")
    write(tmp_path / "a.vhdr", [encoder.header()])
    joins = ["Mk2=New Segment,,251,1,0,20260101120000000000\n", "Mk3=DC Correction,,751,1,0\n"]
    write(tmp_path / "a.vmrk", [encoder.marker_header(), *joins], "")
    (tmp_path / "a.eeg").write_bytes(encoder.samples([Chunk(SAMPLES)]))
    assert timed(Recording(tmp_path / "a.vhdr")) == [(1, "BAD boundary"), (3, "BAD boundary")]


@pytest.mark.parametrize("declared", ["µV", "mV", "V"])
def test_a_given_unit_replaces_brainvision_s_own(tmp_path, declared):
    encoder = brainvision.Encoder(StreamInfo(NAMES, 250), "a")
    path = write(tmp_path / "a.vhdr", [encoder.header().replace("µV", declared)])
    write(tmp_path / "a.vmrk", [encoder.marker_header()])
    (tmp_path / "a.eeg").write_bytes(encoder.samples([Chunk(SAMPLES)]))
    np.testing.assert_allclose(read(path, unit="uV")[1], SAMPLES, atol=0.001)


def test_a_table_may_end_in_a_footer_but_not_in_unreadable_samples(tmp_path):
    lines = [",".join(NAMES), *(",".join(map(str, row)) for row in SAMPLES)]
    path = write(tmp_path / "a.csv", [*lines, "Saved by,the ward's,laptop"])
    assert Recording(path, rate=250).samples == len(SAMPLES)
    lines[1000:] = [line.replace(",", ";") for line in lines[1000:]]
    with pytest.raises(MubridgeError, match="line 1001 has"):
        Recording(write(path, lines), rate=250)


def eeglab_fields(samples, boundary="boundary"):
    events = np.array([(2.0, 251.0, 0.0), (boundary, 751.0, 500.0)], "O,O,O")
    events.dtype.names = ("type", "latency", "duration")
    places = np.array([(name,) for name in NAMES], [("labels", "O")])
    sizes = {"nbchan": 3.0, "pnts": 1500.0, "trials": 1.0, "srate": 250.0, "xmin": 0.0}
    return {**sizes, "chanlocs": places, "event": events, "data": samples}


@pytest.mark.parametrize("boundary", ["boundary", -99.0])
@pytest.mark.parametrize("name", ["inside.set", "INSIDE.SET", "beside.set"])
def test_eeglab(tmp_path, name, boundary):
    from scipy.io import savemat

    SAMPLES.astype("<f4").tofile(tmp_path / "beside.fdt")
    fields = eeglab_fields("beside.fdt" if "beside" in name else SAMPLES.T, boundary)
    savemat(path := tmp_path / name, fields, appendmat=False, do_compression=True)
    recording, samples = read(path)
    np.testing.assert_allclose(samples, SAMPLES, atol=0.001)
    np.testing.assert_allclose(read(path, unit="mV")[1], samples * 1000)
    assert timed(recording) == [(1, "2"), (3, "BAD boundary")]
    cut = tmp_path / "beside.fdt" if "beside" in name else path
    cut.write_bytes(cut.read_bytes()[:5000])
    with pytest.raises(MubridgeError, match=f"{cut.name} is cut short"):
        Recording(path)


def test_eeglab_in_matlab_s_hdf5_format(tmp_path):
    from eeglabio.raw import export_set

    notes = [["left"], np.array([1.0]), np.array([2.0])]
    export_set(
        str(path := tmp_path / "a.set"), SAMPLES.T * 1e-6, 250, NAMES, None, notes, fmt="v7.3"
    )
    recording, samples = read(path)
    np.testing.assert_allclose(samples, SAMPLES, atol=0.001)
    assert (recording.channels, timed(recording)) == (NAMES, [(1, "left")])
    with h5py.File(path, "a") as file:
        file.create_dataset("icaact", (2**17, 2**17), "f8", compression="gzip")
    with pytest.raises(MubridgeError, match="unpacks to over"):
        Recording(path)


def test_compression_bombs_and_cut_archives(tmp_path):
    zeros = zlib.compress(bytes(2**24))
    matlab = (
        b"MATLAB 5.0".ljust(124) + b"\0\1IM" + (struct.pack("<II", 15, len(zeros)) + zeros) * 99
    )
    packed = gzip.compress(bytes(2**24)) * 99
    for name, content in {"a.set": matlab, "a_raw.fif.gz": packed, "a.xdfz": packed}.items():
        (path := tmp_path / name).write_bytes(content)
        with pytest.raises(MubridgeError, match="unpacks to over 100 times"):
            Recording(path)
        path.write_bytes(content[:9000])
        with pytest.raises(MubridgeError, match="cut short"):
            Recording(path)


def gui(count=300):
    stamps, counters = arrivals(count, 250), np.arange(count) % 256
    header, lines = gui_lines(6, noise(count, 8), 250, counters, stamps, counters == 99)
    return header + lines


def brainflow_rows():
    rows = np.zeros((300, 24))
    rows[:, 0], rows[:, 1:9], rows[:, 22] = np.arange(300) % 256, noise(300, 8), arrivals(300, 250)
    return joined(rows, "\t", "{:.6f}".format)


def mutated(content, chance):
    content = bytearray(content)
    for _ in range(chance.choice([1, 2, 20])):
        at = chance.randrange(min(len(content), chance.choice([400, len(content)])) + 1)
        piece = chance.choice(
            [
                b"",
                b"\n",
                b",",
                b";",
                b'"',
                b"%",
                b"-",
                b"nan",
                b"inf",
                b"1e308",
                b"9" * 12,
                b"\xff" * 4,
            ]
        )
        piece = chance.choice([piece, piece, chance.randbytes(3), content[at // 2 :][:90]])
        content[at : at + chance.choice([0, 1, len(piece), 40])] = piece
    return content[: chance.choice([None, None, chance.randrange(len(content) + 1)])]


@pytest.mark.parametrize("kind", ["gui", "sd", "brainflow", "csv", "events", "xdf"])
def test_fuzzed_files_open_or_get_our_own_message(tmp_path, kind, rounds=40):
    path = tmp_path / ("a.xdf" if kind == "xdf" else "a.csv")
    if kind == "xdf":
        stamps = np.arange(600) / 250
        cues = xdf_stream(2, "Cues", "Markers", 0, stamps[[9, 99]], ["a", "b"])
        write_xdf(path, cues, xdf_stream(1, "obci_eeg1", "EEG", 250, stamps, noise(600, 2)))
    else:
        texts = {
            "gui": gui(),
            "sd": sd_lines(noise(300, 8).astype(int)),
            "csv": joined(SIGNAL[:300]),
        }
        write(path, {**texts, "brainflow": brainflow_rows(), "events": joined(EVENTS)}[kind])
    sound, chance, opened = path.read_bytes(), random.Random(kind), 0
    for number in range(rounds):
        (path := path.with_stem(str(number))).write_bytes(mutated(sound, chance))
        try:
            if kind == "events":
                read_table(path, "onset")
                recording, samples = read(as_raw(SAMPLES, 250, NAMES), event_table=path)
            else:
                recording, samples = read(
                    path, **({"rate": 250, "gain": 24} if kind == "sd" else {})
                )
        except MubridgeError as error:
            # The net for the libraries' exceptions must not be hiding one of ours.
            frames = error.__cause__ and traceback.extract_tb(error.__cause__.__traceback__)
            assert "Check that it is whole" not in str(error) or "pyxdf" in str(frames), path
        else:
            assert len(samples) == recording.samples
            assert np.isfinite(
                [event.onset_s + event.duration_s for event in recording.events]
            ).all()
            opened += 1
    assert opened >= rounds / 20


def test_a_folder_s_recordings_are_told_from_its_other_tables(tmp_path):
    recordings = {
        "ann/OpenBCI-RAW-1.txt": gui(),
        "ann/OBCI_01.TXT": sd_lines(noise(300, 8).astype(int)),
        "bob/run1.csv": joined(SIGNAL),
        "bob/run2.csv": brainflow_rows(),
        "bob/run3.csv": joined(SAMPLES),
        "bob/run4.edf": [],
    }
    numbers = [f"{n / 25},{a},{b},{c}" for n, (a, b, c) in enumerate(SAMPLES)]
    others = {
        "README.txt": ["We recorded 2, 3, 4 runs.", "1, 2, 3"],
        "participants.tsv": ["participant_id\tage\tscore", *(f"{n}\t30\t{n}" for n in range(200))],
        "ann/BrainFlow-RAW_1_0.csv": brainflow_rows(),
        "ann/OpenBCI-RAW-2.txt": gui()[:5],
        "ann/decisions.csv": ["time_s,p_rest,p_left,p_right", *numbers],
        "bob/run1_events.csv": ["onset,duration,value,sample", *numbers],
        "bob/run4.csv": joined(SIGNAL),
    }
    for name, lines in {**recordings, **others}.items():
        write(tmp_path / name, lines)
    found = {path for days in find_people(tmp_path).values() for path in days[""]}
    assert found == {tmp_path / name for name in recordings}
    for name in ("ann/OpenBCI-RAW-1.txt", "bob/run2.csv"):
        with pytest.raises(MubridgeError, match="it is a recording"):
            check_output(tmp_path / name)
    check_output(tmp_path / "ann/decisions.csv")


def test_evaluate_passes_on_what_the_files_cannot_say(calibration, tmp_path):
    for number, start_s in enumerate((0, 80)):
        run = calibration.copy().crop(start_s, start_s + 79.9)
        write(tmp_path / f"ann/run{number}.csv", joined([run.ch_names, *run.get_data().T * 1e3]))
        cues = [(event.onset_s, event.duration_s, event.label) for event in Recording(run).events]
        write(tmp_path / f"ann/run{number}.cues.csv", joined([EVENTS[0], *cues]))
    reading = {"rate": 250, "unit": "mV", "event_table": "{name}.cues.csv"}
    result = evaluate(tmp_path, SIMULATED_EVENTS, models="csp-lda", **reading)
    assert [row.correct >= 0.8 * row.trials > 0 for row in result.rows] == [True, True]
