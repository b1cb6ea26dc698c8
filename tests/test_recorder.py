"""What a live run leaves on the disk, however it ends. The EEG is simulated."""

import errno
import json
import os
import subprocess
import threading
import time
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import mne
import mne_bids
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kit import MONTAGE, MUBRIDGE, ROOT, acting, mubridge, read_rows, require, succeeds, wait_until
from mubridge import Bundle, Chunk, MubridgeError, StreamInfo, recorder
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.cyton import UV_PER_COUNT, CytonEmulator, play, to_counts
from mubridge.guard.packets import CounterRule
from mubridge.loop import Loop
from mubridge.recorder import Recorder
from mubridge.recorder.appending import drop_broken_line
from mubridge.recorder.bids import Place
from mubridge.recorder.brainvision import CUE, Marker
from mubridge.relay import CAPACITY
from mubridge.sources.catalogue import CYTON_RAIL_UV
from mubridge_firmware import protocol
from mubridge_host import recording, replay
from mubridge_host.recording import Recording

BUNDLE = ROOT / "tests/stored/v2-riemann.mubridge"
CYTON = StreamInfo(MOTOR_MONTAGE, 250, "The board", CYTON_RAIL_UV, CounterRule(256))
SIXTEEN = (*MOTOR_MONTAGE, "F3", "F4", "P3", "P4", "O1", "O2", "T7", "T8")


@pytest.fixture(scope="module")
def eeg():
    return to_counts(acting([("rest", 4), ("right", 3), ("rest", 3)])) * UV_PER_COUNT


@pytest.fixture
def place(tmp_path):
    return Place.claim_next(tmp_path / "tree", "ann", "run")


@pytest.fixture
def eager(monkeypatch):
    monkeypatch.setattr(recorder, "COMMIT_SECONDS", 0.005)


def run_arguments(emulator, *options, board="cyton", montage=MONTAGE):
    devices = "--board", board, "--port", emulator.port, "--montage", montage
    return ["run", *map(str, (BUNDLE, *devices, *options))]


def default_root():
    return Path(os.environ["XDG_DATA_HOME"], "mubridge", "recordings")


def hops_of(samples, start=0, stop=None):
    for first in range(start, stop or len(samples), 10):
        yield Chunk(samples[first : first + 10], np.arange(first, first + 10) % 256.0)


def record(place, samples, *markers):
    with Recorder(place, CYTON) as recording:
        for chunk in hops_of(samples):
            recording.hop(chunk, [], [])
        for marker in markers:
            recording.mark(marker)


def open_both_ways(place):
    """The EEG in µV, once MNE and MNE-BIDS have agreed on it."""
    raw = mne.io.read_raw_brainvision(place.header, verbose="ERROR")
    through_bids = mne_bids.read_raw_bids(
        mne_bids.get_bids_path_from_fname(place.header), verbose="ERROR"
    )
    assert through_bids.get_channel_types() == raw.get_channel_types()
    assert len(through_bids.annotations) == len(raw.annotations)
    np.testing.assert_array_equal(through_bids.get_data(), raw.get_data())
    return raw.get_data("eeg").T * 1e6


def assert_same_decisions(rows, expected):
    assert len(rows) == len(expected)
    for column in expected[0]:
        ours, theirs = ([row[column] for row in table] for table in (rows, expected))
        if column.startswith("p_"):
            ours, theirs = ([float(cell or "nan") for cell in cells] for cells in (ours, theirs))
            np.testing.assert_allclose(ours, theirs, atol=1e-7)
        else:
            assert ours == theirs


def replayed(place, folder):
    replay(place.derived("model.mubridge"), place.header).save_decisions(folder / "replayed.csv")
    return read_rows(folder / "replayed.csv")


def everything_in(folder):
    return sorted(path.relative_to(folder) for path in folder.rglob("*"))


@pytest.mark.parametrize("daisy", [False, True], ids=["cyton", "daisy"])
def test_a_run_is_recorded_privately_and_replays_with_its_faults(daisy, tmp_path):
    names, rate_hz = (SIXTEEN, 125) if daisy else (MOTOR_MONTAGE, 250)
    script = [("rest", 5), ("right", 4), ("rest", 3), ("left", 4)] * 2 + [("rest", 30)]
    samples = acting(script, rate_hz, channels=names)
    if daisy:
        names = (*names[:9], "-", *names[10:])
    with CytonEmulator(play(samples), daisy, speed=12) as emulator:
        # Twice, since a busy machine can make one of them stale instead.
        for fault, times in (("lost-packets", (2, 18)), ("rail", (19, 33)), ("silence", (24,))):
            for at_s in times:
                emulator.inject(fault, at_s)
        options = "--link", "virtual", "--seconds", 34, "--decisions", tmp_path / "live.csv"
        board = "cyton-daisy" if daisy else "cyton"
        arguments = run_arguments(emulator, *options, board=board, montage=",".join(names))
        result = mubridge(*arguments, umask=0)
    succeeds(result)
    place = Place(default_root(), "v2riemann", 1, "run")
    assert f"Recording to {place.header}" in result.stderr
    for path in Path(os.environ["XDG_DATA_HOME"]).rglob("*"):
        assert path.stat().st_mode & 0o777 == (0o700 if path.is_dir() else 0o600), path

    stored, used = open_both_ways(place), [name != "-" for name in names]
    sent = to_counts(samples[:rate_hz, used]) * UV_PER_COUNT
    np.testing.assert_allclose(stored[:rate_hz], sent, rtol=1e-12)

    kept, live = read_rows(place.derived("decisions.csv")), read_rows(tmp_path / "live.csv")
    assert len(live) == 34 * 25
    assert kept[: len(live)] == live
    assert {"gap", "rail", "stale"} <= {row["fault"] for row in kept}
    fired = [row for row in kept if row["command"]]
    assert fired
    if daisy:
        assert_same_decisions(replayed(place, tmp_path), kept)
    else:
        model, again = place.derived("model.mubridge"), tmp_path / "again.csv"
        succeeds(mubridge("replay", model, place.header, "--decisions", again))
        assert_same_decisions(read_rows(again), kept)
    marked = [event for event in Recording(place.header).events if "command" in event.label]
    assert [(round(event.onset_s, 2), event.label) for event in marked] == [
        (float(row["time_s"]), f"Response/command {row['command']}") for row in fired
    ]

    frames = [row for row in read_rows(place.derived("frames.csv")) if row["frame"]]
    actions = [int(row["action"]) for row in frames]
    assert {protocol.STOP, protocol.CONTINUE} < set(actions)
    assert actions.count(protocol.OPEN) + actions.count(protocol.CLOSE) <= len(fired)
    answered = [
        later["acknowledged"] in {row["frame"] for row in frames[max(0, at - 100) : at]}
        for at, later in enumerate(frames)
    ]
    assert np.mean(answered) > 0.9
    assert len({row["acknowledged"] for row in frames}) > 10


@pytest.mark.alone
def test_a_killed_run_loses_at_most_a_second(eeg, tmp_path):
    place = Place(tmp_path, "ann", 1, "run")
    with CytonEmulator(play(eeg)) as emulator:
        arguments = run_arguments(emulator, "--record", tmp_path, "--subject", "sub-ann")
        with subprocess.Popen([*MUBRIDGE, *arguments]) as runtime:
            try:
                wait_until(lambda: emulator.time_s > 1.9 or runtime.poll() is not None)
                lags = []
                while emulator.time_s < 3 and runtime.poll() is None:  # a kill at any moment
                    lags.append(emulator.time_s - place.raw("eeg.eeg").stat().st_size / 36 / 250)
                    time.sleep(0.01)
            finally:
                runtime.kill()
            sent_s = emulator.time_s
    stored = open_both_ways(place)
    assert max(sent_s - len(stored) / 250, *lags) <= 1
    np.testing.assert_allclose(stored, eeg[: len(stored)], rtol=1e-12)
    kept = read_rows(place.derived("decisions.csv"))
    assert len(kept) >= 50
    assert_same_decisions(replayed(place, tmp_path)[: len(kept)], kept)


def test_a_full_disk_ends_the_run_and_keeps_what_came_before(eeg, tmp_path, program):
    disk, copy = tmp_path / "disk", tmp_path / "copy"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=240k tmpfs {disk}"
    in_namespace = [program("unshare"), "-rm", "sh", "-c"]
    require(not subprocess.run([*in_namespace, mount]).returncode, "user namespaces")
    script = f'{mount} && "$@"; status=$?; cp -a {disk} {copy}; exit $status'
    samples = np.concatenate([eeg, eeg[::-1]])
    with CytonEmulator(play(samples), speed=12) as emulator:
        arguments = run_arguments(emulator, "--record", disk, "--subject", "ann")
        result = mubridge(*arguments, command=[*in_namespace, script, "sh", *MUBRIDGE])
    assert result.returncode == 1
    assert result.stderr.count("Error") == 1
    assert f"{disk}: No space left on device. What came before is kept." in result.stderr
    stored = open_both_ways(place := Place(copy, "ann", 1, "run"))
    assert len(stored) > 250
    np.testing.assert_allclose(stored, samples[: len(stored)], rtol=1e-12)
    assert place.derived("decisions.csv").read_text().endswith("\n")


def test_a_daisy_that_was_not_declared_leaves_nothing():
    with CytonEmulator(play(acting([("rest", 9)], 125, channels=SIXTEEN)), True, 2) as emulator:
        result = mubridge(*run_arguments(emulator))
    assert "a Daisy module is attached" in result.stderr
    assert list(default_root().glob("*")) == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--port", "gone"], "gone"),
        (["--link", "serial:gone"], "gone"),
        (["--record", "file/tree", "--decisions", "out.csv"], "or add --no-record"),
        (["--record", "tree", "--no-record"], "contradict"),
        (["--subject", "Zoë"], "letters and digits"),
        (["--no-record", "--seconds", 2], None),
    ],
)
def test_a_failed_start_and_no_record_leave_nothing(options, message, eeg, tmp_path):
    (tmp_path / "file").touch()
    with CytonEmulator(play(eeg), speed=20) as emulator:
        result = mubridge(*run_arguments(emulator, "--seconds", 2, *options), cwd=tmp_path)
    if message:
        assert result.returncode
        assert message in result.stderr.splitlines()[-1]
    else:
        succeeds(result)
    assert everything_in(tmp_path) == [Path("file")]
    assert everything_in(Path(os.environ["XDG_DATA_HOME"])) == []


def test_the_first_second_is_on_the_disk_before_it_has_been_judged(place, eeg):
    with Recorder(place, CYTON) as recording:
        recording.hop(Chunk(eeg[:100], np.arange(100)), [], [])
        wait_until(place.header.exists)
        assert len(open_both_ways(place)) == 100


def test_a_source_that_gives_no_sample_leaves_nothing(place):
    with Recorder(place, CYTON) as recording:
        recording.hop(Chunk(np.empty((0, 8)), np.empty(0), True), [], [])
    assert everything_in(place.root) == []


def test_a_stalled_disk_never_holds_the_loop(place, eeg, eager, monkeypatch):
    stalled, freed, fsync = threading.Event(), threading.Event(), os.fsync
    bundle = Bundle.load(BUNDLE)
    loop = Loop(bundle, CYTON)

    def stall(descriptor):
        stalled.set()
        assert freed.wait(20), "the loop waited for the disk"
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", stall)
    with Recorder(place, CYTON, bundle) as recording:
        for chunk in hops_of(eeg, 0, 500):
            loop.handle(chunk, None, recording)
        assert stalled.wait(20)
        for chunk in hops_of(eeg, 500):
            loop.handle(chunk, None, recording)
        assert not place.header.exists()
        freed.set()
    np.testing.assert_allclose(open_both_ways(place), eeg, rtol=1e-12)


def test_a_disk_that_stays_stalled_ends_the_run(place, eeg, eager, monkeypatch):
    monkeypatch.setattr(recorder, "CLOSING_SECONDS", 0.05)
    stalled, freed, done = threading.Event(), threading.Event(), threading.Event()

    def persist(write):
        stalled.set()
        freed.wait(3)
        done.set()

    with (
        pytest.raises(MubridgeError, match="has stalled"),
        Recorder(place, CYTON, persist=persist) as recording,
    ):
        for chunk in hops_of(eeg):
            recording.hop(chunk, [], [])
        assert stalled.wait(20)
        for _ in range(CAPACITY + 1):
            recording.hop(chunk, [], [])
        pytest.fail("the queue has no bound")
    assert not done.is_set()
    freed.set()


def test_any_write_may_fail_and_be_tried_again(tmp_path, eeg, monkeypatch):
    """Without a second try, a first write that fails leaves the whole recording or none of it."""
    bundle, countdown = Bundle.load(BUNDLE), [0]

    def fsync(_):
        countdown[0] -= 1
        if countdown[0] == 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    def twice(write):
        try:
            write()
        except OSError:
            write()

    def attempt(name, failing, *persist):
        countdown[0] = failing
        place = Place.claim_next(tmp_path / name, "ann", "run")
        with Recorder(place, CYTON, bundle, *persist) as recording:
            recording.hop(next(hops_of(eeg)), [], [])
        return {p.name: p.read_bytes() for p in place.root.rglob("*") if p.is_file()}

    monkeypatch.setattr(os, "fsync", fsync)
    whole = attempt("whole", 0)
    for failing in range(1, 1 - countdown[0]):
        assert attempt(f"retried{failing}", failing, twice) == whole
        with pytest.raises(MubridgeError, match="No space left"):
            attempt(f"failed{failing}", failing)
        left = {path.name for path in (tmp_path / f"failed{failing}").rglob("sub-*_*")}
        assert left in (set(), {name for name in whole if name.startswith("sub-")})


def test_a_job_runs_once_what_came_before_is_on_the_disk(place, eeg, eager):
    sizes = []
    with Recorder(place, CYTON) as recording:
        recording.hop(next(hops_of(eeg)), [], [])
        recording.afterwards(lambda: sizes.append(Recording(place.header).samples))
        wait_until(lambda: sizes, 20)
    assert sizes == [10]


@given(
    rate_hz=st.sampled_from([125, 160, 250, 300, 512.5]),
    parts=st.lists(st.tuples(st.integers(0, 60), st.booleans(), st.integers(0, 9)), max_size=25),
    block_values=st.integers(8 * 30, 8 * 300),
)
def test_any_chunks_replay_as_they_were_decided(
    tmp_path_factory, eeg, monkeypatch, rate_hz, parts, block_values
):
    monkeypatch.setattr(recording, "_BLOCK_VALUES", block_values)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    folder, bundle = tmp_path_factory.mktemp("any"), Bundle.load(BUNDLE)
    place, info = Place.claim_next(folder, "ann", "run"), replace(CYTON, rate_hz=rate_hz)
    loop, parts, lost = Loop(bundle, info), [*parts, (30, False, 0)], 0
    edges = pairwise(np.cumsum([0, *(count for count, *_ in parts)]))
    with Recorder(place, info, bundle) as recorded:
        for (start, stop), (_, stale, skip) in zip(edges, parts, strict=True):
            lost += max(0, skip - 5)
            counters = (np.arange(start, stop) + lost) % 256.0
            loop.handle(Chunk(eeg[start:stop], counters, stale), None, recorded)
    assert_same_decisions(replayed(place, folder), read_rows(place.derived("decisions.csv")))


def test_markers_keep_their_time_whatever_their_label(place, eeg):
    labels = ["left", "öffnen, 50%", "two\nlines\tand a tab", '"quoted']
    record(place, eeg, *(Marker(CUE, label, at + 1, 0.5) for at, label in enumerate(labels)))
    labels[2] = "two lines and a tab"
    assert [(e.label, e.onset_s, e.duration_s) for e in Recording(place.header).events] == [
        (f"Stimulus/{label}", at + 1, 0.5) for at, label in enumerate(labels)
    ]
    path = mne_bids.get_bids_path_from_fname(place.header)
    notes = mne_bids.read_raw_bids(path, verbose="ERROR").annotations
    assert list(notes.onset) == [1, 2, 3, 4]
    assert list(notes.description[:3]) == labels[:3]


@pytest.mark.parametrize("rule", [None, CounterRule(2**20)])
def test_a_stream_with_no_rail_keeps_its_names_and_missing_samples(place, eeg, rule):
    samples, names = eeg[:300, :3].copy(), ("C3", "a,b", "counter")
    samples[7, 1] = np.nan
    counters = np.arange(2.0**20 - 300, 2**20)
    with Recorder(place, StreamInfo(names, 250, counter=rule)) as recorded:
        recorded.hop(Chunk(samples, counters), [], [])
    (chunk,) = Recording(place.header).source(names).chunks()
    np.testing.assert_allclose(chunk.samples, samples, rtol=1e-7)
    np.testing.assert_array_equal(chunk.counters, rule and counters)
    assert open_both_ways(place).shape == (300, 3)


def test_a_session_s_number_is_not_used_again_while_any_of_it_is_left(place, eeg):
    record(place, eeg[:10])
    for path in place.folder.iterdir():
        path.unlink()
    place.folder.rmdir()
    place.folder.parent.rmdir()
    assert Place.claim_next(place.root, "ann", "run").session == 2


def test_a_recording_is_never_overwritten(place, eeg):
    record(place, eeg[:20])
    with pytest.raises(MubridgeError, match="exists"):
        record(place, eeg[20:30])
    np.testing.assert_allclose(open_both_ways(place), eeg[:20], rtol=1e-12)


def test_somebody_else_s_tree_keeps_its_description_and_its_table(place, eeg):
    table, description = place.root / "participants.tsv", place.root / "dataset_description.json"
    table.write_bytes(b"participant_id\tname\nsub-01\tZo\xeb\n")
    table.chmod(0o640)
    description.write_text("{}")
    record(place, eeg[:10])
    record(Place.claim_next(place.root, "ann", "run"), eeg[:10])
    assert table.read_bytes() == b"participant_id\tname\nsub-01\tZo\xeb\nsub-ann\tn/a\n"
    assert (table.stat().st_mode & 0o777, description.read_text()) == (0o640, "{}")


def test_what_a_power_cut_leaves_opens(place, eeg):
    record(place, eeg, Marker(CUE, "left", 1, 2), Marker(CUE, "right", 4, 2))
    for ending in ("eeg.eeg", "eeg.vmrk", "events.tsv"):
        os.truncate(place.raw(ending), place.raw(ending).stat().st_size - 13)
    for ending in ("eeg.vmrk", "events.tsv"):
        drop_broken_line(place.raw(ending))
    np.testing.assert_allclose(open_both_ways(place), eeg[:-1], rtol=1e-12)
    assert [event.label for event in Recording(place.header).events] == ["Stimulus/left"]


def test_a_later_format_is_refused(place, eeg):
    record(place, eeg[:10])
    place.header.write_bytes(place.header.read_bytes().replace(b'"version": 1', b'"version": 2'))
    with pytest.raises(MubridgeError, match="later mubridge"):
        Recording(place.header)


def test_the_stored_recording_opens_and_replays_as_it_was_decided(tmp_path):
    place = Place(ROOT / "tests/stored/recording-1", "simulated", 1, "run")
    assert open_both_ways(place).shape == (1000, 2)
    assert json.loads(place.raw("eeg.json").read_text())["SamplingFrequency"] == 125
    kept = read_rows(place.derived("decisions.csv"))
    assert {row["fault"] for row in kept} >= {"stale", "gap", "rail"}
    assert [row["command"] for row in kept if row["command"]] == ["right"]
    assert_same_decisions(replayed(place, tmp_path), kept)
