import hashlib
import json
import sys
from contextlib import contextmanager
from dataclasses import replace

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator, ModelT
from click.testing import CliRunner
from onnx import helper, numpy_helper
from scipy import signal, special

from kit import SIMULATED_EVENTS, acting, commands, decide, filtered, mubridge, succeeds
from mubridge import Bundle, MubridgeError
from mubridge.cli import main
from mubridge.decoders.imported_resampling import samples_needed, window_resampler
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.emulator.user import SimulatedUser
from mubridge.front_end import FrontEnd
from mubridge.policy import PolicySettings
from mubridge_host import band_pass, import_model, replay
from mubridge_host.calibration import record_calibration
from mubridge_host.tflite import Graph, Quantisation

CLASSES = ["rest", "left", "right"]
DECLARED = {
    "channels": MOTOR_MONTAGE,
    "classes": CLASSES,
    "rate_hz": 125,
    "window_seconds": 1,
    "band_hz": (8, 30),
}
OPTIONS = f"--channels {','.join(MOTOR_MONTAGE)} --classes rest,left,right --rate 125 --window 1"
OPTIONS += " --band 8-30"
EEG = acting([("rest", 2)])
WEIGHTS = np.random.default_rng(0).normal(0, 0.004, (3, 8, 125))  # classes, channels, samples


def last_window(band_hz=(8, 30)):
    return filtered(band_pass.design(band_hz, 125).real, EEG, 250)[-125:].T


def expected(window, weights=WEIGHTS):
    return special.softmax(np.einsum("kct,ct->k", weights, window))


def linear_onnx(path, shape=(1, 8, 125), weights=WEIGHTS, then=(), dtype=np.float32, **saving):
    """A weighted sum of the whole input, so that any sample out of place shows in its scores."""
    nodes = [
        helper.make_node("Flatten", ["eeg"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["y0"]),
        *(helper.make_node(name, [f"y{n}"], [f"y{n + 1}"]) for n, name in enumerate(then)),
    ]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        nodes,
        "linear",
        [helper.make_tensor_value_info("eeg", kind, shape)],
        [helper.make_tensor_value_info(f"y{len(then)}", kind, None)],
        [numpy_helper.from_array(weights.reshape(len(weights), -1).T.astype(dtype), "weights")],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, path, **saving)
    return path


def linear_tflite(path, quantised=False):
    graph, weights = Graph(), WEIGHTS.reshape(3, -1)
    into, out_of = (Quantisation(0.3, -9), Quantisation(0.05, 20)) if quantised else (None, None)
    if quantised:
        step = np.abs(weights).max() / 127
        kernel = graph.constant(np.rint(weights / step).astype(np.int8), np.array([step]))
    else:
        kernel = graph.constant(weights.astype(np.float32))
    eeg, logits = (
        graph.activation("eeg", (1, 8, 125, 1), into),
        graph.activation("y", (1, 3), out_of),
    )
    graph.operator("FULLY_CONNECTED", 6, [eeg, kernel], logits, "FullyConnectedOptions")
    path.write_bytes(graph.serialise([eeg], [logits]))
    return path


@contextmanager
def editing(path):
    model, builder = ModelT.InitFromPackedBuf(path.read_bytes()), flatbuffers.Builder()
    yield model
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    path.write_bytes(builder.Output())


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def imported(path, **changes):
    import_model(path, **DECLARED | changes).save(path.with_suffix(".mubridge"))
    return Bundle.load(path.with_suffix(".mubridge"))


def probabilities(path, **changes):
    return decide(imported(path, **changes), EEG)[-1].probabilities


def command_line(path, extra=""):
    output = str(path.with_suffix(".mubridge"))
    return CliRunner().invoke(
        main, ["import", str(path), *f"{OPTIONS} {extra}".split(), "-o", output]
    )


@pytest.mark.parametrize(
    ("shape", "time_first", "layout"),
    [
        ((1, 8, 125), False, None),
        ((1, 1, 8, 125), False, None),
        (("batch", 8, 125, 1), False, None),
        (("batch", 8, "time"), False, None),
        ((1, 125, 8), True, None),
        (("batch", "time", "channels"), True, "1tc"),
    ],
)
def test_each_layout_gets_its_samples_in_place(path, shape, time_first, layout):
    linear_onnx(path, shape, WEIGHTS.swapaxes(1, 2) if time_first else WEIGHTS)
    assert probabilities(path, layout=layout) == pytest.approx(expected(last_window()), abs=1e-5)


@pytest.mark.parametrize("then", [["Softmax"], ["LogSoftmax"]])
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_each_kind_of_output_gives_the_same_probabilities(path, then, dtype):
    linear_onnx(path, then=then, dtype=dtype)
    assert probabilities(path) == pytest.approx(expected(last_window()), abs=2e-3)


@pytest.mark.parametrize(
    ("options", "prepare"),
    [
        ({"unit": "V"}, lambda x: x * 1e-6),
        ({"standardise": "channel"}, lambda x: (x - x.mean(1)[:, None]) / x.std(1)[:, None]),
        ({"standardise": "window"}, lambda x: (x - x.mean()) / x.std()),
        ({"average_reference": True}, lambda x: x - x.mean(0)),
        ({"band_hz": (0.5, 40)}, lambda _: last_window((0.5, 40))),
    ],
)
def test_the_network_gets_the_declared_signal(path, options, prepare):
    window = prepare(last_window())
    weights = WEIGHTS * 8 / window.std()
    linear_onnx(path, weights=weights)
    assert probabilities(path, **options) == pytest.approx(expected(window, weights), abs=1e-5)


@pytest.mark.parametrize(("quantised", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_tflite_runs_in_float_or_int8(tmp_path, quantised, tolerance):
    path = linear_tflite(tmp_path / "net.tflite", quantised)
    assert probabilities(path) == pytest.approx(expected(last_window()), abs=tolerance)


def test_rest_may_be_any_output_or_none(path):
    first, second, third = expected(last_window())
    bundle = imported(linear_onnx(path), classes=["Left", "right", "REST"])
    assert bundle.classes == tuple(CLASSES)
    assert decide(bundle, EEG)[-1].probabilities == pytest.approx([third, first, second], abs=1e-5)
    without = probabilities(path, classes=["left", "right", "feet"])
    assert without == pytest.approx([0, first, second, third], abs=1e-5)


@pytest.mark.parametrize(("then", "scores"), [([], None), (["Sigmoid"], "probabilities")])
def test_a_lone_output_is_the_second_class(path, then, scores):
    linear_onnx(path, weights=WEIGHTS[:1], then=then)
    grip = special.expit(np.sum(WEIGHTS[0] * last_window()))
    found = probabilities(path, classes=["rest", "grip"], scores=scores)
    assert found == pytest.approx([1 - grip, grip], abs=1e-5)


@pytest.mark.parametrize(("rate_hz", "outputs"), [(100, 200), (128, 256), (160, 321), (256, 1024)])
def test_resampling_is_true_up_to_the_newest_sample(rate_hz, outputs):
    def tones(count, hz):
        return np.cos(2 * np.pi * np.arange(1 - count, 1)[:, None] / hz * [1, 11, 27, 40] + 1)

    inputs = samples_needed(outputs, 125, rate_hz)
    resampled = window_resampler(inputs, outputs, 125, rate_hz)(tones(inputs, 125))
    errors = np.abs(resampled - tones(outputs, rate_hz))
    assert errors.max() < 0.03
    assert errors[8:-8].max() < 0.01


def test_resampling_down_does_not_fold_high_frequencies_in():
    tone = np.sin(2 * np.pi * 42 * np.arange(250) / 125)[:, None]
    assert np.abs(window_resampler(250, 128, 125, 64)(tone)[8:-8]).max() < 0.05


def test_an_mne_epoch_s_extra_sample_is_accepted(path):
    linear_onnx(path, (1, 8, 125))
    assert probabilities(path, window_seconds=124 / 125) == pytest.approx(
        expected(last_window()), abs=1e-5
    )


def test_a_wide_band_is_not_cut_short_by_the_front_end(path):
    bundle = imported(linear_onnx(path), rate_hz=250, window_seconds=0.5, band_hz=(4, 100))
    front_end = FrontEnd(bundle.biquads.real, np.eye(1), bundle.rate_hz, 1000)
    tone = np.sin(2 * np.pi * 85 * np.arange(2000) / 1000)[:, None]
    assert np.abs([front_end.step(hop) for hop in np.split(tone, 50)][25:]).max() > 0.9


def test_an_untested_threshold_never_fires(path):
    """A network that is always sure of a movement is the worst case."""
    weights = np.stack([WEIGHTS[0] * 1e4, WEIGHTS[0] * 0])
    result = command_line(
        linear_onnx(path, weights=weights, then=["Abs"]), "--classes a,b --unit uV"
    )
    assert "no rest class" in result.stdout
    assert "no commands" in result.stdout
    bundle, eeg = Bundle.load(path.with_suffix(".mubridge")), acting([("rest", 4)])
    assert commands(decide(bundle, eeg)) == []
    assert commands(decide(replace(bundle, policy=PolicySettings(0.9)), eeg)) == ["a"]


@pytest.mark.parametrize("then", [["Log"], ["Exp"] * 5, ["Abs"]])
def test_outputs_that_are_not_probabilities_are_no_evidence(path, then):
    good = imported(linear_onnx(path, then=["Softmax"] if then == ["Abs"] else []))
    bad = linear_onnx(
        path, weights=np.stack([WEIGHTS[0], -WEIGHTS[0], WEIGHTS[0]]) * 1e4, then=then
    )
    files = {**good.files, "model.onnx": bad.read_bytes()}
    decisions = decide(replace(good, files=files, policy=PolicySettings(0.51, 1)), EEG)
    assert {(d.probabilities, d.command, d.fault) for d in decisions} == {(None, None, None)}


def test_external_weights_are_copied_in_and_never_read_by_a_bundle(path, monkeypatch):
    linear_onnx(path, save_as_external_data=True, location="net.onnx.data")
    bundle = imported(path)
    assert bundle.training["source_sha256"] == hashlib.sha256(path.read_bytes()).hexdigest()

    monkeypatch.chdir(path.parent)
    replace(bundle, files={**bundle.files, "model.onnx": path.read_bytes()}).save("linked.mubridge")
    with pytest.raises(MubridgeError, match="files outside itself"):
        Bundle.load("linked.mubridge")

    path.with_name("net.onnx.data").unlink()
    assert decide(bundle, EEG)[-1].probabilities == pytest.approx(expected(last_window()), abs=1e-5)
    with pytest.raises(MubridgeError, match=r"net\.onnx\.data.*same folder"):
        imported(path)


def test_a_tflite_input_may_be_dynamic(tmp_path):
    path = linear_tflite(tmp_path / "net.tflite")
    with editing(path) as model:
        (graph,) = model.subgraphs
        eeg = graph.tensors[graph.inputs[0]]
        eeg.shape, eeg.shapeSignature = [1, 8, 1, 1], [-1, 8, -1, 1]
    assert probabilities(path) == pytest.approx(expected(last_window()), abs=1e-5)


def test_custom_tflite_operators_are_refused(tmp_path):
    path = linear_tflite(tmp_path / "net.tflite")
    with editing(path) as model:
        (code,) = model.operatorCodes
        code.builtinCode = code.deprecatedBuiltinCode = BuiltinOperator.CUSTOM
        code.customCode = "FlexMatMul"
    with pytest.raises(MubridgeError, match="custom operator 'FlexMatMul'"):
        imported(path)


def test_a_missing_onnx_runtime_is_not_called_corruption(path, monkeypatch):
    imported(linear_onnx(path))
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(MubridgeError, match=r"^An ONNX network needs .*mubridge\[onnx\]"):
        Bundle.load(path.with_suffix(".mubridge"))


@pytest.mark.parametrize(
    "change", [{"samples": 500}, {"outputs": ["rest", "left"]}, {"layout": "1C"}, {"file": "x"}]
)
def test_an_interface_that_does_not_fit_is_corrupt(path, change):
    bundle = imported(linear_onnx(path))
    interface = json.dumps(json.loads(bundle.files["interface.json"]) | change).encode()
    replace(bundle, files={**bundle.files, "interface.json": interface}).save(path)
    with pytest.raises(MubridgeError, match="corrupt"):
        Bundle.load(path)


@pytest.mark.parametrize(
    ("network", "extra", "message"),
    [
        ({}, "--window 2", "(1, 8, 125), which is not one window of 8 channel(s) by 250"),
        ({}, "--channels C3,C4", "Correct --channels"),
        ({}, "--channels C3,c3", "named twice"),
        ({}, "--classes rest,left", "3 score(s), but --classes names 2"),
        ({}, "--classes rest,left,LEFT", "--classes must"),
        ({}, "--rate nan", "--rate is nan"),
        ({}, "--window 11", "--window is 11"),
        ({}, "--band 8-70", "End --band below"),
        ({}, "--calibrate a.edf", "--calibrate and --events"),
        ({}, "--unit furlong", "--unit furlong"),
        ({}, "--layout 1TC", "--layout 1CT"),
        ({}, "--scores probabilities", "not probabilities"),
        ({"shape": (32, 8, 125)}, "", "batch of 1"),
        ({"shape": ("n", "a", "b")}, "", "--layout 1CT or 1TC"),
        ({"shape": ("n", 8, "t")}, "--window 2", "ONNX Runtime cannot run"),
        ({"then": ["Sigmoid"]}, "", "--scores logits or"),
        ({"then": ["Log"]}, "", "NaN or infinity"),
        ({"then": ["RandomNormalLike"]}, "", "evaluation mode"),
        ({"then": ["NoSuchOperator"]}, "", "NoSuchOperator"),
        ({"weights": WEIGHTS * 1e6}, "", "--unit V"),
        ({"weights": WEIGHTS * 1e6, "then": ["Softmax"]}, "", "--unit V"),
        ({"dtype": np.int64}, "", "float input"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(path, network, extra, message, capfd):
    result = command_line(linear_onnx(path, **network), extra)
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    assert message in line
    assert capfd.readouterr().err == ""
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("name", ["net.onnx", "net.tflite", "net.pt"])
@pytest.mark.parametrize("content", [None, b"", b"not a network at all"])
def test_a_file_that_is_no_network_is_refused(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    result = command_line(tmp_path / name)
    assert result.stderr.startswith("Error: ")
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize("band_hz", [(0.1, 45), (0.5, 40), (4, 38), (0, 38), (8, 12), (13, 30)])
def test_every_band_is_a_butterworth(band_hz):
    edges, kind = (band_hz, "band") if band_hz[0] else (band_hz[1], "low")
    _, theirs = signal.sosfreqz(signal.butter(4, edges, kind, fs=125, output="sos"), 4096)
    _, ours = signal.sosfreqz(band_pass.to_scipy(band_pass.design(band_hz, 125).real), 4096)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("band_hz", [(30, 8), (10, 10.2), (-1, 30), (8, 50), (np.nan, 30)])
def test_a_senseless_band_is_refused(band_hz):
    with pytest.raises(MubridgeError, match="--band"):
        band_pass.design(band_hz, 125)


@pytest.mark.filterwarnings("ignore")  # of deprecations, in braindecode and in torch's exporter
@pytest.mark.alone
def test_a_braindecode_network_is_imported_replayed_and_benchmarked(path, calibration):
    import torch
    from braindecode.models import EEGNetv4

    def at_128_hz(samples):
        """SciPy's resampling of the front end's output, whose nth sample is at (n + 1) / 125 s."""
        band = filtered(band_pass.design((4, 38), 125).real, samples, 250)
        return signal.resample_poly(np.vstack([band[:1] * 0, band]), 128, 125, window=("kaiser", 8))

    def windows(stream, ends_s):
        cut = [stream[128 * end - 255 : 128 * end + 1].T for end in ends_s]
        return torch.tensor(np.array(cut), dtype=torch.float32)

    cues = calibration.annotations
    ends_s = [int(onset) + after for onset in cues.onset[:-1] for after in (3, 4)]
    inputs = windows(at_128_hz(calibration.get_data().T * 1e6), ends_s)
    targets = torch.tensor(
        [CLASSES.index(name) for name in cues.description[:-1]]
    ).repeat_interleave(2)
    torch.manual_seed(0)
    network = EEGNetv4(n_chans=8, n_outputs=3, n_times=256, F1=4, F2=8, kernel_length=32)
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for batch in torch.randint(len(inputs), (150, 16)):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs[batch]), targets[batch]).backward()
        optimiser.step()
    torch.optim.swa_utils.update_bn([inputs], network)  # its averages lag so short a training
    torch.onnx.export(network.eval(), (inputs[:1],), path, dynamo=False)

    fresh, user = path.with_name("fresh_raw.fif"), SimulatedUser()
    user.read(400 * user.rate_hz)
    record_calibration(user, trials=5, seed=1).save(fresh, verbose="ERROR")
    tuning = f"--calibrate {fresh} --events rest=rest,left=left,right=right"
    result = command_line(path, f"--rate 128 --window 2 --band 4-38 {tuning}")
    assert "256 samples at 128 Hz" in result.stdout, result.output
    bundle_path = path.with_suffix(".mubridge")
    bundle = Bundle.load(bundle_path)
    eeg = acting([("rest", 6), ("left", 4), ("rest", 6), ("right", 4)])
    ours = {round(d.time_s, 2): d.probabilities for d in decide(bundle, eeg)}
    theirs = network(windows(at_128_hz(eeg), range(3, 20))).softmax(1).detach().numpy()
    np.testing.assert_allclose([ours[end] for end in range(3, 20)], theirs, atol=0.002)
    assert set(theirs.argmax(1)) == {0, 1, 2}

    assert commands(decide(bundle, eeg)) == ["left", "right"]
    assert replay(bundle, fresh, SIMULATED_EVENTS).summary["trials"]["accuracy"] >= 0.9
    timing = json.loads(succeeds(mubridge("bench", bundle_path, "--seconds", 1, "--json")))
    assert timing["model"] == "imported"
    assert timing["live"]["hop_to_firmware_ms"]["count"] == 25
