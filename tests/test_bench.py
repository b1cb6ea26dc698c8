"""`mubridge bench`. No test here asserts how long anything took."""

import csv
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright
from scipy.signal import hilbert, lfilter
from scipy.stats import norm

from boards import attended, install, levels
from kit import MONTAGE, ROOT, acting, commands, decide, filtered, mubridge, succeeds, wait_until
from kits import kit
from mubridge import Bundle, StreamInfo, computer, stopwatch
from mubridge.bench import answers, compare, live, measuring, plain, progress, stages, wording
from mubridge.bench.computing import Computing, Contender
from mubridge.bench.delays import delays, group_delay_s
from mubridge.bench.devices import Arrival, Attached, DeviceBench, delivery
from mubridge.bench.intervals import interval, summarise
from mubridge.bench.stored import read_results, to_json
from mubridge.bench.table import COLUMNS
from mubridge.bench.workload import Workload
from mubridge.cli import main
from mubridge.decoders.imported_runtimes import OnnxNetwork
from mubridge.decoders.network import ONNX_WINDOW_FILE
from mubridge.emulator.cyton import CytonEmulator, play
from mubridge.guard.packets import CounterRule
from mubridge.policy import PolicySettings
from mubridge_firmware import protocol

STORED = ROOT / "tests/stored"
RESULT, UNVERSIONED = STORED / "bench-1.json", STORED / "bench-0.json"
CSP_LDA = STORED / "v1-csp-lda.mubridge"


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *map(str, arguments)])


@pytest.fixture(autouse=True)
def own_signal_handlers():
    handler = signal.getsignal(signal.SIGTERM)
    yield
    signal.signal(signal.SIGTERM, handler)


@pytest.fixture
def eager(tmp_path):
    """A bundle that commands as often as it can, and whose window fills quickly."""
    policy = PolicySettings(threshold=1e-30, evidence_hops=1, refractory_hops=1)
    bundle = replace(Bundle.load(CSP_LDA), window_hops=10, policy=policy)
    assert commands(decide(bundle, acting([("rest", 1.5)])))
    bundle.save(tmp_path / "eager.mubridge")
    return tmp_path / "eager.mubridge"


@pytest.fixture
def unpaced(monkeypatch):
    monkeypatch.setattr(stopwatch, "HOP_SECONDS", 0)


@pytest.mark.alone
def test_a_board_and_an_armed_hand_are_measured_and_nothing_moves(controller, eager, tmp_path):
    install(controller, kit("feedback servo"))
    outputs = [tmp_path / f"out.{ending}" for ending in ("json", "csv", "html")]
    with CytonEmulator(play(acting([("left", 60)]))) as board, attended(controller):
        board.inject("lost-packet", 0.5)
        printed = mubridge(
            *("bench", eager, UNVERSIONED, "--seconds", 1, "--load", 1, "--json"),
            *("--board", "cyton", "--port", board.port, "--montage", MONTAGE),
            *("--link", f"serial:{controller.port}"),
            *(part for path in outputs for part in ("-o", path)),
        )
    result, earlier = json.loads(succeeds(printed))
    assert 1 in levels(controller, 6)  # the armed light
    assert not any(levels(controller, 15))
    devices = result["devices"]
    assert (devices["board_origin"], devices["link_origin"]) == ("emulated", "emulated")
    assert devices["delivery"]["lost_samples"] == 1
    assert devices["driver"] == result["live"]["driver"] is not None
    assert devices["arrival_to_acknowledgement_ms"]["count"] + devices["unanswered"] == 25
    assert result["live"]["hop_to_acknowledgement_ms"]["count"] == 25
    assert (result["setting"]["load"], earlier["bundle"]) == (1, UNVERSIONED.name)

    released = json.loads(UNVERSIONED.read_text())
    for old, new in ((released, result), *((released[k], result[k]) for k in ("live", "step_us"))):
        assert {key: type(new[key]) for key in old} == {key: type(old[key]) for key in old}
    assert read_results(outputs[0])[0].bundle == "eager.mubridge"
    private = [str(tmp_path), str(ROOT), board.port, controller.port, str(Path.home()) + "/"]
    for text in map(Path.read_text, outputs):
        assert [name for name in private if name in text] == []
        assert not re.search(rf"\b{re.escape(socket.gethostname())}\b", text)


@pytest.mark.alone
def test_an_armed_chair_stays_armed_and_still(controller, eager):
    install(controller, kit("switches"))
    workload = Workload.open(eager)
    with DeviceBench(Attached(link=f"serial:{controller.port}"), [(workload, 25)]) as devices:
        with attended(controller):
            wait_until(lambda: devices._link.send(protocol.STOP) and 1 in levels(controller, 6))
        controller.set_switch("hold_to_run", True)
        devices.play()
        assert devices._link.status.state == protocol.READY
    assert {name for _, name, level in controller.changes if level} == {"6"}
    assert devices.result(workload).frame_to_acknowledgement_ms


def test_each_plain_model_gives_our_probabilities(simulated_bundle, model, unpaced):
    computing = Computing(Workload.open(simulated_bundle(model)), 4)
    computing.play_round(0, 1)
    found = {each.runtime: each.largest_difference for each in computing.plain()}
    if model in ("csp-lda", "csp-svm", "riemann"):
        assert found == {"NumPy": 0}
        assert "no graph" in computing.plain_notes[0]
    else:
        assert list(found) == ["LiteRT int8", "LiteRT fp32", "ONNX Runtime CPU"]
        assert found["LiteRT int8"] == 0
        assert found["LiteRT fp32"] == pytest.approx(found["ONNX Runtime CPU"], abs=2e-4)
        assert found["LiteRT fp32"] < 0.05


def test_an_old_network_has_its_int8_graph_and_says_what_it_lacks():
    steps, (note,) = plain.plain_steps(Bundle.load(STORED / "v1-eegnet.mubridge"), 250)
    assert list(steps) == ["LiteRT int8"]
    assert "Train it again" in note


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_falls_back_is_not_reported(simulated_bundle, monkeypatch):
    """As on a Jetson whose CUDA libraries are missing: it is listed, and the CPU does the work."""
    assert "CUDAExecutionProvider" not in onnxruntime.get_available_providers()
    listed = ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    bundle = Bundle.load(simulated_bundle("eegnet"))
    for _ in ("ONNX Runtime refuses", "it does not"):
        steps, (note,) = plain.plain_steps(bundle, 250)
        assert [name for name in steps if "ONNX" in name] == ["ONNX Runtime CPU"]
        assert note.startswith("ONNX Runtime CUDA is left out")
        monkeypatch.setattr(onnxruntime.SessionOptions, "add_session_config_entry", lambda *_: None)


def test_another_provider_is_given_each_new_window(simulated_bundle):
    """The CPU stands in for it."""
    model = Bundle.load(simulated_bundle("eegnet")).files[ONNX_WINDOW_FILE]
    bound, copied = OnnxNetwork(model), OnnxNetwork(model)
    copied._on_cpu = False
    scores = []
    for window, run in (network.bind((1, 8, 250)) for network in (bound, copied)):
        silent = run()
        window[...] = np.random.default_rng(0).normal(0, 9, window.shape)
        scores.append(run())
    assert scores[0] == scores[1] != silent


def test_each_part_of_the_pipeline_is_charged_to_its_stage(monkeypatch):
    ticks = iter(range(0, 10**9, 1000))
    monkeypatch.setattr(stages, "perf_counter_ns", lambda: next(ticks))
    workload = Workload.open("builtin:hands-8")
    hop = stages.StagedHop(workload.bundle, workload.info)
    for raw in stopwatch.split_hops(workload.samples(5), 250):
        hop(raw)
    calls = {name: timing.worst for name, timing in vars(hop.stages([10.0] * 5)).items()}
    assert calls == dict(guard=2, front_end=1, decoder=2, policy=1, frame=1, between=3)
    assert (hop.without_window(5), hop.without_window(10)) == (0, 4)


def test_a_bundle_of_a_person_with_strong_rhythms_is_still_decoded():
    workload = Workload.open(CSP_LDA)
    usual = workload.samples(100)
    strong = replace(workload, bundle=replace(workload.bundle, quiet_uv=(40.0,) * 8))
    assert decide(strong.bundle, usual)[-1].probabilities is None
    assert decide(strong.bundle, strong.samples(100))[-1].probabilities


def test_bundles_take_turns_and_one_that_cannot_run_live_keeps_the_rest(monkeypatch, unpaced):
    order, time = [], Contender.time
    monkeypatch.setattr(
        Contender, "time", lambda self, *a, **k: (order.append(id(self)), time(self, *a, **k))
    )
    turns = []

    def no_board(workload, count):
        turns.append((workload.name, count))
        raise measuring.MubridgeError("There is no board.")

    monkeypatch.setattr(live, "play_round", no_board)
    temperatures = iter([41.0, 63.5, *[50.0] * 99])
    monkeypatch.setattr(computer, "temperature_c", lambda: next(temperatures))
    first, earlier, second = compare([Path("builtin:hands-8"), RESULT, CSP_LDA], seconds=8)
    assert order == order[: len(order) // 8] * 8
    assert turns == [("builtin:hands-8", 100), (CSP_LDA.name, 100)] * 2
    assert (first.model, earlier.model, second.model) == ("riemann", "eegnet", "csp-lda")
    assert (second.whole_hop_paced_us.count, second.step_paced_us.count) == (200, 50)
    assert "The live loop was not measured. There is no board." in wording.caveats(first)
    assert (first.setting.temperature_start_c, first.setting.temperature_peak_c) == (41, 63.5)


def test_the_bar_follows_the_clock_and_waits_for_a_slow_part(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0.01)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    shown = set()

    def read_bar():
        shown.update(map(int, re.findall(r"(\d+)%", capsys.readouterr().err)))
        return shown

    with progress.progress_bar(0.1) as begin:
        begin(0.05)
        wait_until(lambda: 49 in read_bar())
        time.sleep(0.1)
        assert (max(read_bar()), len(shown) > 2) == (49, True)
    assert "100%" in capsys.readouterr().err


def test_with_no_file_the_shipped_model_is_measured(monkeypatch):
    def refuse(workloads, *_):
        raise measuring.MubridgeError(workloads[0].name)

    monkeypatch.setattr("mubridge.bench.measure_all", refuse)
    assert bench().stderr == "Error: builtin:hands-8\n"


@pytest.mark.parametrize(("share", "count"), [(0.5, 500), (0.99, 3000)])
@pytest.mark.parametrize("memory", [0, 0.9])
def test_intervals_cover_the_truth_through_slow_spells(share, count, memory):
    noise = np.random.default_rng(0).normal(size=(400, count + 100))
    runs = 100 * np.exp(lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)[:, 100:])
    truth = 100 * np.exp(norm.ppf(share))
    ends = [interval(run, share) for run in runs]
    covered = [(low or 0) <= truth <= (high or np.inf) for low, high in ends]
    assert 0.92 <= np.mean(covered) < 0.995
    assert np.mean([high is not None for _, high in ends]) > 0.5


def test_a_p99_of_too_few_hops_is_marked():
    spread_out = np.arange(368) * 101 % 368 + 1
    few, enough = summarise(spread_out[:367]), summarise(spread_out)
    assert (few.p99_interval[1], enough.p99_interval[1]) == (None, 368)
    assert [wording.p99(each)[-1] == wording.TOO_FEW for each in (few, enough)] == [True, False]
    assert summarise([3.0]).p50_interval == (None, None)


def test_hops_keep_their_own_frames_after_a_stall(monkeypatch):
    heard, now = answers.Answers(), [0.0]
    monkeypatch.setattr(answers.time, "monotonic", lambda: now[0])
    for now[0], acknowledged in ((10.001, 254), (10.02, 254), (10.25, 255), (10.3, 1)):
        frame = bytes([protocol.SYNC, protocol.STATUS, *[0] * 9, acknowledged, *[0xA5] * 8])
        heard.hear(b"\xa5noise" + frame[:7])
        heard.hear(frame[7:])
    # Hops 1 and 2 came late and share one stop. Hop 3's frame was not sent, and hop 5 has none.
    sent = [("0.04", "254"), ("0.12", "255"), ("0.16", ""), ("0.2", "0")]
    frames = [{"time_s": time_s, "frame": frame} for time_s, frame in sent]
    ends = {hop: 10 + 0.04 * hop for hop in range(6)}
    to_firmware, to_answer = live.delays_ms(ends, frames, [10.0005, 10.249, 10.299], heard)
    assert to_answer == pytest.approx([1, 210, 170, 180, 140])
    assert to_firmware == pytest.approx([0.5, 209, 169, 179, 139])


def test_delivery_counts_bursts_and_losses():
    counters = np.delete(np.arange(200, 326, 2), [12, 13, 40]) % 256
    pieces = np.split(counters, [5, 10, 25, 30, 35, 40, 45, 50, 55])
    times = [0, 0.04, 0.16, 0.2, 0.24, 0.28, 0.32, 0.36, 0.4, 0.44]
    arrivals = [Arrival(at, len(piece), piece) for at, piece in zip(times, pieces, strict=True)]
    found = delivery(arrivals, StreamInfo(("C3",), 125, counter=CounterRule(256, 2)))
    assert (found.samples, found.lost_samples, found.rate_hz) == (60, 3, 125)
    assert (found.jitter_ms.count, found.jitter_ms.p50, found.jitter_ms.worst) == (11, 0, 80)


@pytest.mark.parametrize("source_hz", [125, 250])
def test_the_filter_s_delay_is_that_of_a_burst_of_rhythm(source_hz):
    bundle, tones = Bundle.load("builtin:hands-8"), np.array([10.0, 20.0])
    time_s = np.arange(12 * source_hz)[:, None] / source_hz
    bursts = np.exp(-((time_s - 6) ** 2)) * np.cos(2 * np.pi * tones * time_s)
    power = np.abs(hilbert(filtered(bundle.biquads.real, bursts, source_hz), axis=0)) ** 2
    centres_s = np.arange(1, len(power) + 1) / 125 @ power / power.sum(axis=0)
    assert group_delay_s(bundle, source_hz, tones) == pytest.approx(centres_s - 6, abs=0.001)
    slow = delays(replace(bundle, policy=PolicySettings(evidence_hops=26)), source_hz)
    assert (slow.window_ms, slow.evidence_ms) == (1200, 500)
    assert slow.total_ms == pytest.approx(slow.filter_ms + 1720)


HOLDER = """
import time
from mubridge.bench.load import busy_processes
with busy_processes(1) as ids:
    print(*ids, flush=True)
    time.sleep(300)
"""


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_the_load_ends_with_the_command(ending):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as holder:
        command_line = Path(f"/proc/{int(holder.stdout.readline())}/cmdline")
        wait_until(lambda: "getppid" in computer.read(command_line))
        holder.send_signal(ending)
    wait_until(lambda: not computer.read(command_line))


def test_stored_results_are_compared_and_survive_rewriting(tmp_path):
    """These files stand for users' results. Never regenerate them."""
    printed = bench(RESULT, UNVERSIONED, "-o", tmp_path / "both.json", "-o", tmp_path / "both.CSV")
    assert (printed.exit_code, printed.stderr) == (0, "")
    new, old = (json.loads(path.read_text()) for path in (RESULT, UNVERSIONED))
    ratio = old["step_us"]["p50"] / new["step_us"]["p50"]
    assert f"{ratio:.2f} x A" in printed.stdout
    assert "0.4 or earlier" in printed.stdout
    assert json.loads((tmp_path / "both.json").read_text())[0] == new
    assert read_results(tmp_path / "both.json") == read_results(RESULT) + read_results(UNVERSIONED)
    with (tmp_path / "both.CSV").open(encoding="utf-8-sig", newline="") as file:
        rows = {(row["result"], row["figure"]): row for row in csv.DictReader(file)}
    guard, row = new["stages_us"]["guard"], rows["A", "stages_us.guard"]
    assert [float(row[key]) for key in ("p50_low", "p50_high")] == guard["p50_interval"]
    assert (float(row["p99"]), row["origin"], row["unit"]) == (guard["p99"], "simulated", "µs")
    assert float(rows["B", "live.cpu_percent"]["value"]) == old["live"]["cpu_percent"]


def changed(path, original=RESULT, **keys):
    path.write_text(json.dumps(json.loads(original.read_text()) | keys))
    return path


def test_an_old_result_s_error_is_not_published(tmp_path):
    old = changed(tmp_path / "a.json", UNVERSIONED, live=None, live_error="No /home/ann/x.")
    assert "/home/ann" not in bench(old, "--json").stdout
    assert "The live loop was not measured" in bench(old).stdout


TIMING = {"p50": 1, "p99": 2, "worst": 3, "count": 4}


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (b"", "", "not whole JSON"),
        (b'{"model": "riem', "", "not whole JSON"),
        (b"\xff\x00\x01", "", "not whole JSON"),
        pytest.param(b"[" * 100_000, "", "not whole JSON", id="nested"),
        (b"[]", "", "another format"),
        (b'{"channels": ["C3"]}', "", "lacks model"),
        ({"format": "mubridge-bundle"}, "", "another format"),
        ({"version": 2}, "", "Upgrade mubridge"),
        ({"version": "1"}, "", "version has an impossible value"),
        ({"step_us": TIMING | {"p50": float("nan")}}, "", "p50 has an impossible value"),
        ({"step_us": TIMING | {"p99": -1}}, "", "p99 has an impossible value"),
        ({"step_us": TIMING | {"p50_interval": [1]}}, "", "p50_interval has an impossible"),
        ({"live": {}}, "", "live lacks hop_to_firmware_ms"),
        ({}, "none.json", "no result none.json"),
        ({}, "builtin:feet", "The shipped ones"),
        ({}, "-o a.json", "one of the inputs"),
        ({}, "-o out.png", "ends in .json, .csv or .html"),
        ({}, "-o none/out.html", "no folder none"),
        ({}, "--port none", "Add --board"),
        ({}, "--board cyton --port none", "needs --montage"),
        ({}, "--board cyton --port none --montage C3,C4", "no channel FC3"),
        ({}, "--link serial:none", "Cannot open the controller's port none"),
        ({}, "--link COM3", "Give serial:PORT"),
    ],
)
def test_bad_input_is_refused_before_measuring(content, options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if isinstance(content, dict):
        changed(tmp_path / "a.json", **content)
    else:
        (tmp_path / "a.json").write_bytes(content)
    result = bench(CSP_LDA, "a.json", "-o", "out.csv", *options.split())
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert cause in result.stderr.splitlines()[-1]
    assert "Measuring" not in result.stderr
    assert os.listdir() == ["a.json"]


def test_names_stay_text_and_the_page_fits_a_phone(program, tmp_path):
    name = '=1+1"><script>document.title=1</script><img src=x>\x1b[2J' + "w" * 90
    stored = json.loads(RESULT.read_text())
    stored["setting"]["computer"]["model"] = stored["devices"]["board"] = name
    stored["plain"][0]["runtime"] = stored["bundle"] = stored["model"] = name
    awkward = changed(tmp_path / "a.json", **stored)
    printed = bench(awkward, UNVERSIONED, "-o", tmp_path / "a.html", "-o", tmp_path / "a.csv")
    shown = name.replace("\x1b", "?")
    assert shown in printed.stdout
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert f"'{shown}" in cells
    assert not any(cell.startswith("=") for cell in cells)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.goto((tmp_path / "a.html").as_uri())
        assert page.locator("script, img, link, [src], [href]").count() == 0
        text = page.inner_text("body")
        assert all(each in text for each in (shown, stored["bundle_sha256"], "emulated"))
        for width in (320, 768, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_each_key_and_column_is_documented():
    page = (ROOT / "docs/benchmarking.md").read_text()
    (result,) = read_results(RESULT)
    stored = json.loads(to_json([result]))
    stored["setting"] |= {"versions": None, "throttling": None}
    names = [*re.findall(r'"(\w+)":', json.dumps(stored)), *COLUMNS]
    assert [name for name in names if f"`{name}`" not in page] == []
