"""Real liblsl, kept to this machine: its discovery would otherwise multicast."""

import atexit
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pylsl
import pytest

from kit import MUBRIDGE, acting, commands, decide, mubridge, read_rows, wait_until
from mubridge import Bundle, Decision, MubridgeError, Pipeline
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.guard.faults import Fault
from mubridge.outlet import Outlet
from mubridge.recorder.bids import Place
from mubridge.sources import lsl
from mubridge.sources.lsl import LslStream, StampCounter
from mubridge_host import inspect, replay
from mubridge_host.station.store.settings import Settings
from station_rig import ScriptedScreen, StationProcess, enrol

PORTS = 16
SESSION = uuid.uuid4().hex


def free_ports():
    """The first of a block that nothing uses, since discovery asks at every one of them."""
    for first in range(20_000 + os.getpid() % 500 * 20, 32_000, 20):
        with suppress(OSError), ExitStack() as stack:
            for port in range(first, first + PORTS + 1):
                stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            return first
    raise OSError("no free ports")


def confine():
    first = free_ports()
    descriptor, path = tempfile.mkstemp("-lsl_api.cfg")
    atexit.register(os.unlink, path)
    with open(descriptor, "w") as file:
        file.write(
            f"[ports]\nIPv6 = disable\nMulticastPort = {first + PORTS}\n"
            f"BasePort = {first}\nPortRange = {PORTS}\n"
            "[multicast]\nResolveScope = machine\nMachineAddresses = {127.0.0.1}\n"
            "ListenAddress = 127.0.0.1\nInterfaces = {127.0.0.1}\n"
            f"[lab]\nKnownPeers = {{127.0.0.1}}\nSessionID = {SESSION}\n"
            "[tuning]\nMulticastMinRTT = 0.002\nUnicastMinRTT = 0.1\n"
            "MulticastMaxRTT = 0.1\nUnicastMaxRTT = 0.1\n"
            "TimeProbeInterval = 0.002\nTimeProbeMaxRTT = 0.05\nTimeUpdateInterval = 0.2\n"
            "[log]\nlevel = -3\n"
        )
    os.environ["LSLAPICFG"] = path


confine()  # liblsl reads its settings once, at its first use


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    monkeypatch.setattr(lsl, "SEARCH_SECONDS", 0.05)


@pytest.fixture
def patient(monkeypatch):
    """However busy the machine is, nothing is stale."""
    monkeypatch.setattr(lsl, "STALE_SECONDS", 60)
    monkeypatch.setattr("mubridge.sources.STALE_SECONDS", 60)


@pytest.fixture
def amplifier():
    """Opens streams, each channel with the fields given for it, until the test ends."""
    streams = []

    def open_stream(channels=None, name="cap", kind="EEG", rate_hz=250, form="double64", count=0):
        channels = described(MOTOR_MONTAGE) if channels is None else channels
        info = pylsl.StreamInfo(name, kind, count or len(channels), rate_hz, form, "")
        parent = info.desc().append_child("channels")
        for fields in channels:
            node = parent.append_child("channel")
            for field, value in fields.items():
                node.append_child_value(field, value)
        streams.append(pylsl.StreamOutlet(info))
        return streams[-1]

    open_stream.streams = streams
    yield open_stream
    streams.clear()


@pytest.fixture
def bundle(simulated_bundle):
    return simulated_bundle("csp-lda")


def described(labels, **fields):
    return [{"label": label, "type": "EEG", "unit": "microvolts"} | fields for label in labels]


@contextmanager
def sending(send):
    """Runs `send(stop)` in a thread."""
    stop = threading.Event()
    thread = threading.Thread(target=send, args=[stop])
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def carried(outlet, source, samples, seconds=None):
    """The chunks in which `samples` arrive, when they are stamped `seconds` from now."""
    seconds = np.arange(len(samples)) / 250 if seconds is None else seconds
    subscribed = threading.Event()

    def send(_):
        subscribed.wait(60)
        outlet.push_chunk(samples, (pylsl.local_clock() + seconds).tolist())

    chunks = []
    with source, sending(send):
        flush = source._inlet.flush
        source._inlet.flush = lambda: (flush(), subscribed.set())
        for chunk in source.chunks():
            chunks.append(chunk)
            if sum(len(chunk.samples) for chunk in chunks) == len(samples):
                del source._inlet.flush
                return chunks


def decoded(bundle, source, chunks):
    pipeline = Pipeline(bundle, source.info)
    return [decision for chunk in chunks for decision in pipeline.push(chunk)]


def playing(outlet, samples, delay_s=0.0, speed=1):
    def send(stop):
        start = pylsl.local_clock()
        for end in range(10, len(samples) + 1, 10):
            if stop.wait(start + end / 250 / speed - pylsl.local_clock()):
                return
            outlet.push_chunk(samples[end - 10 : end], start + end / 250 - delay_s)

    return sending(send)


def inlet_of(name):
    (found,) = pylsl.resolve_byprop("name", name, timeout=60)
    inlet = pylsl.StreamInlet(found, recover=False)
    inlet.open_stream(60)
    return inlet


def test_liblsl_has_taken_the_settings(amplifier):
    assert amplifier().get_info().session_id() == SESSION


def test_a_stream_gives_the_decisions_of_its_samples(amplifier, bundle, patient):
    bundle, samples = Bundle.load(bundle), acting([("rest", 4), ("right", 4)])
    trigger = {"label": "C3", "type": "Trigger"}
    outlet = amplifier([trigger, *described(MOTOR_MONTAGE), *described(["marks"], unit="code")])
    source = LslStream(None)
    assert (source.info.channels, source.info.rate_hz) == (MOTOR_MONTAGE, 250)
    chunks = carried(outlet, source, np.insert(samples, [0, 8], 7, axis=1))
    assert decoded(bundle, source, chunks) == decide(bundle, samples)
    assert commands(decide(bundle, samples))[0] == "right"


def test_lost_samples_are_faults(amplifier, bundle, patient):
    samples = acting([("rest", 5)])
    kept = np.delete(np.arange(len(samples)), [805, *range(1106, 1115)])
    outlet, source = amplifier(), LslStream("cap")
    chunks = carried(outlet, source, samples[kept], kept / 250)
    decisions = decoded(Bundle.load(bundle), source, chunks)
    faults = {hop: decision.fault for hop, decision in enumerate(decisions) if decision.fault}
    assert faults == {80: Fault.DROP, 110: Fault.GAP}


@pytest.mark.parametrize("clock", [0.98, 1, 1.02])
def test_jitter_is_not_loss_and_does_not_hide_it(clock):
    # Stamped as sent, in bursts of eight that are up to 10 ms late.
    sent = np.arange(2000) * 0.032 * clock + np.random.default_rng(0).uniform(0, 0.01, 2000)
    stamps = np.repeat(sent, 8)
    stamps[8000:] += 0.2
    skips = np.flatnonzero(np.diff(StampCounter(250)(stamps)) > 1) + 1
    assert skips[skips > 250].tolist() == [8000]


def test_wild_timestamps_do_not_blind_the_counter():
    stamps = np.arange(1000) / 250
    stamps[[10, 20, 30]] = math.nan, math.inf, -1e9
    stamps[900:] += 0.2
    assert np.diff(StampCounter(250)(stamps))[899] > 1


def test_units_become_microvolts(amplifier, patient):
    spellings = {"microvolts": 1, "µV": 1, "uV": 1, "-6": 1, "mV": 1e3, "Volts": 1e6, "0": 1e6}
    channels = [{"label": f"C{i + 1}", "unit": unit} for i, unit in enumerate(spellings)]
    channels.append({"label": "EEG Cz-REF", "unit": "microvolts", "scaling_factor": "0.5"})
    outlet, ones = amplifier(channels, form="int16"), np.ones((10, 8))
    source = LslStream("cap")
    assert source.info.channels[-1] == "Cz"
    assert carried(outlet, source, ones)[0].samples[0].tolist() == [*spellings.values(), 0.5]

    source = LslStream("cap", ["c4", "-", "C3"], "mV")
    assert source.info.channels == ("C4", "-", "C3", *"-----")
    assert carried(outlet, source, ones)[0].samples[0, [0, 2]].tolist() == [1e3, 1e3]


def test_a_wrong_unit_ends_the_run(amplifier, patient):
    outlet = amplifier(described(MOTOR_MONTAGE, unit="V"))
    samples = acting([("rest", 2)])
    with (
        playing(outlet, np.tile(samples, (100, 1)), speed=10),
        LslStream("cap") as source,
        pytest.raises(MubridgeError, match=r"cannot be EEG.*--unit"),
    ):
        list(source.chunks())


@pytest.mark.parametrize(
    ("stream", "options", "message"),
    [
        ({"channels": [], "count": 8}, {"unit": "uV"}, "not name its 8 channels.*--montage"),
        ({"count": 9}, {"unit": "uV"}, "not name its 9 channels.*--montage"),
        ({"channels": [], "count": 8}, {"montage": ["C3"]}, "no unit for C3.*--unit"),
        ({"channels": described(["C3"], unit="counts")}, {}, "'counts' for C3.*--unit"),
        ({"channels": described(["C3"], scaling_factor="0,1"), "form": "int16"}, {}, "no number"),
        ({"channels": described(["X"], type="Aux")}, {}, "no EEG channels, only Aux"),
        ({}, {"unit": "counts"}, "--unit counts is not understood"),
        ({}, {"montage": ["C3"] * 9}, "--montage names 9 channels"),
        ({"rate_hz": 0}, {}, "no sampling rate"),
        ({"rate_hz": 50}, {}, "sampled at 50 Hz"),
        ({"form": "string"}, {}, "holds text"),
    ],
)
def test_nothing_is_guessed(amplifier, stream, options, message):
    amplifier(**stream)
    with pytest.raises(MubridgeError, match=message):
        LslStream(None, **options)


def test_a_stream_is_chosen_only_if_there_is_no_doubt(amplifier, monkeypatch):
    with pytest.raises(MubridgeError, match=r"no LSL stream of type EEG\. Start"):
        LslStream(None)
    amplifier(name="Ann's cap")
    amplifier(name="eyes", kind="Gaze")
    assert "Ann's cap" in LslStream(None).info.name
    assert "Ann's cap" in LslStream("Ann's cap").info.name
    with pytest.raises(MubridgeError, match=r"no LSL stream called.*'eyes' on"):
        LslStream("x' or type='EEG")

    amplifier(name="twin")
    amplifier(name="twin")
    monkeypatch.setattr(lsl, "SEARCH_SECONDS", 0.4)  # every one must have answered
    with pytest.raises(MubridgeError, match=r"several.*Ann's cap.*'twin'.*--port"):
        LslStream(None)
    with pytest.raises(MubridgeError, match=r"several.*called 'twin'.*rename"):
        LslStream("twin")


def test_silence_is_stale_and_so_is_the_rush_after_it(amplifier, monkeypatch):
    outlet, samples = amplifier(), acting([("rest", 0.2)])
    with LslStream("cap") as source:
        outlet.push_chunk(samples)  # before anything reads
        chunks = source.chunks()
        silence = next(chunks)
        assert (silence.samples.shape, silence.stale) == ((0, 8), True)
        outlet.push_chunk(samples)
        assert next(chunk for chunk in chunks if len(chunk.samples)).stale
        monkeypatch.setattr(lsl, "GIVE_UP_SECONDS", 0.2)
        with pytest.raises(MubridgeError, match="no samples for"):
            list(chunks)


def test_a_stalled_reader_gets_stale_samples_and_then_fresh_ones(amplifier):
    # On Unix time, so that only their arrival can tell.
    sender = playing(amplifier(), acting([("rest", 30)]), pylsl.local_clock() - time.time())
    with sender, LslStream("cap") as source:
        chunks = source.chunks()
        next(chunk for chunk in chunks if not chunk.stale)
        time.sleep(0.25)
        assert next(chunks).stale
        assert len(next(chunk for chunk in chunks if not chunk.stale).samples)


@pytest.mark.parametrize(("delay_s", "stale"), [(0.3, True), (1e5, False)])
def test_old_timestamps_are_stale_unless_on_another_clock(amplifier, delay_s, stale):
    with playing(amplifier(), acting([("rest", 30)]), delay_s), LslStream("cap") as source:
        chunks = islice(source.chunks(), 10 if stale else 500)
        assert all(chunk.stale for chunk in chunks) == stale


def test_a_stream_that_goes_ends_the_run(amplifier):
    amplifier()
    with LslStream("cap") as source:
        chunks = source.chunks()
        next(chunks)
        amplifier.streams.clear()
        with pytest.raises(MubridgeError, match="'cap' has gone"):
            list(chunks)


def test_a_missing_liblsl_is_explained():
    environment = os.environ | {"PYLSL_LIB": str(Path(__file__))}
    result = mubridge(command=[sys.executable, "-c", "import mubridge.outlet"], env=environment)
    assert "MubridgeError: pylsl cannot load liblsl" in result.stderr


def test_an_inlet_receives_decisions_and_markers(monkeypatch):
    monotonic = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + 500)  # on Linux the clocks agree
    with Outlet("kit", ["rest", "left", "right"]) as outlet:
        decisions, markers = inlet_of("kit decisions"), inlet_of("kit markers")
        assert decisions.info(60).get_channel_labels() == ["rest", "left", "right", "command"]
        before, at, after = pylsl.local_clock(), time.monotonic(), pylsl.local_clock()
        outlet.decision(Decision(0.04, None, None, Fault.SPIKE), at - 2)
        outlet.decision(Decision(0.08, [0.125, 0.125, 0.75], "right", None), at - 1)
        outlet.marker("cue öffnen", at)
        samples, stamps = decisions.pull_chunk(60, 2)
        np.testing.assert_equal(samples, [[math.nan] * 3 + [0], [0.125, 0.125, 0.75, 2]])
        labels, (fired, stamp) = markers.pull_chunk(60, 2)
        assert (labels, fired) == ([["command right"], ["cue öffnen"]], stamps[1])
        assert before - 0.001 < stamp < after + 0.001
        assert stamps == pytest.approx([stamp - 2, stamp - 1], rel=0, abs=1e-6)
    with Outlet("kit", ["rest", "left", "right"]) as outlet:
        outlet.marker("again", at)
        assert markers.pull_sample(10)[0] == ["again"]


def test_without_classes_there_are_only_markers():
    def offered(seconds):
        return [s.name() for s in pylsl.resolve_streams(seconds) if s.name().startswith("cues")]

    with Outlet("cues", []):
        wait_until(lambda: offered(0.05))
        assert offered(0.2) == ["cues markers"]
    assert offered(0.05) == []
    with pytest.raises(MubridgeError, match="cannot be called"):
        Outlet(" ", [])


READER = """
import pylsl, sys
inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", "frozen markers")[0])
inlet.open_stream()
print(flush=True)
sys.stdin.read()
"""


def test_a_frozen_reader_neither_holds_up_nor_crashes_the_outlet():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", READER], **pipes) as reader:
        try:
            with Outlet("frozen", []) as outlet:
                reader.stdout.readline()
                reader.send_signal(signal.SIGSTOP)
                for _ in range(60_000):  # more than the sockets and the queue hold
                    outlet.marker("x" * 1000, time.monotonic())
        finally:
            reader.kill()


def test_run_decodes_a_stream_and_offers_its_decisions(amplifier, bundle, tmp_path):
    outlet, log = amplifier(), tmp_path / "decisions.csv"
    samples = np.tile(acting([("rest", 7), ("right", 3)]), (10, 1))
    options = "--board lsl --lsl-outlet x --subject ann --decisions"
    command = [*MUBRIDGE, "run", bundle, "--record", tmp_path, *options.split(), log]
    with subprocess.Popen(command) as run:
        try:
            assert outlet.wait_for_consumers(60)
            decisions, markers = inlet_of("x decisions"), inlet_of("x markers")
            with playing(outlet, samples, speed=15):
                sent = np.array(decisions.pull_chunk(60, 250)[0])
            marked = [markers.pull_sample(10)[0] for _ in np.flatnonzero(sent[:, -1])]
        finally:
            run.terminate()
    assert run.returncode == 0
    rows = read_rows(log)[:250]
    fired = [row["command"] for row in rows]
    classes = Bundle.load(bundle).classes
    assert sent[:, -1].tolist() == [classes.index(name) if name else 0 for name in fired]
    assert marked == [[f"command {name}"] for name in fired if name]
    again = replay(bundle, Place(tmp_path, "ann", 1, "run").header).decisions[:250]
    assert [(d.command or "", d.fault.label if d.fault else "") for d in again] == [
        (row["command"], row["fault"]) for row in rows
    ]


def test_the_station_takes_a_stream_and_offers_its_cues_and_strokes(amplifier, tmp_path):
    outlet, person = amplifier(), enrol(tmp_path, repetitions=2, rest_s=3, attempt_s=3)
    Settings("lsl", link="virtual", lsl_outlet="station").save(tmp_path / "settings.toml")
    with (
        playing(outlet, acting([("rest", 60)])),
        StationProcess(tmp_path) as station,
        ScriptedScreen(station) as screen,
    ):
        screen.start(person, "therapy", "guided")
        markers = inlet_of("station markers")
        heard = (markers.pull_sample(30)[0][0] for _ in range(20))
        wanted = (label for label in heard if label != "catch" and "command" not in label)
        assert list(islice(wanted, 2)) == ["right", "assisted close right"]
        screen.order("finish")
        assert screen.wait_for_end()["page"]
    session = person.records.session(1)
    assert session.assisted == 1
    assert inspect(person.place(session).header)["channels"] == list(MOTOR_MONTAGE)
