import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from scipy.special import softmax
from sklearn.base import clone

from kit import ROOT, acting, decide, filtered, mubridge, succeeds
from mubridge import Bundle, MubridgeError
from mubridge.decoders import DECODERS
from mubridge_host import export
from mubridge_host.exports.onnx_models import ONNX_MODELS
from mubridge_host.exports.tflite_models import TFLITE_MODELS
from test_models import ESTIMATORS, NETWORKS, windows


def test_every_network_has_both_forms():
    assert set(NETWORKS) <= set(ONNX_MODELS) & set(TFLITE_MODELS)


@pytest.mark.parametrize(
    ("model", "classes"), [*((model, 4) for model in ONNX_MODELS), ("ensemble", 2)]
)
def test_onnx_and_the_decoder_match_the_trained_estimator(
    simulated_bundle, model, classes, tmp_path
):
    """For a network the estimator runs in torch."""
    estimator = clone(ESTIMATORS[model]).fit(*windows(classes, channels=8))
    spatial, files = estimator.deploy()
    bundle = replace(
        Bundle.load(simulated_bundle(model)),
        classes=("rest", "a", "b", "c")[:classes],
        spatial=spatial,
        files=files,
    )
    export(bundle, tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    unseen = np.random.default_rng(1).normal(0, 9, (40, 8, 250)).astype(np.float32)
    (logits,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"signal": unseen})
    np.testing.assert_allclose(softmax(logits, axis=1), estimator.predict_proba(unseen), atol=1e-4)
    step, (alike, _) = DECODERS[model](bundle).step, windows(classes, channels=8, count=8, seed=1)
    decoded = [list(map(step, np.split(each.T @ spatial.real, 50)))[-1] for each in alike]
    np.testing.assert_allclose(decoded, estimator.predict_proba(alike), atol=0.02)


def voted(logits, folder):
    """The ensemble's rule for three classes, as docs/networks.md gives it."""
    header = (folder / "mubridge_model.h").read_text()
    shift = int(re.search(r"VOTES_SHIFT \((-?\d+)\)", header)[1])
    votes = np.array(re.search(r"mubridge_votes\[4\] = {(.*?)}", header, re.DOTALL)[1].split(","))
    weights = np.ldexp(votes.astype(float), shift - 31).reshape(2, 2, 1)
    first, second = (weights * softmax(logits.reshape(2, 2, 2), axis=2)).sum(axis=1)
    return [first[0], *(first[1] * second)]


@pytest.mark.parametrize("model", TFLITE_MODELS)
def test_the_exported_files_reproduce_the_runtime(simulated_bundle, model, tmp_path):
    bundle, samples = Bundle.load(simulated_bundle(model)), acting([("rest", 3), ("left", 1)])
    export(bundle, tmp_path)
    front_end = json.loads((tmp_path / "front_end.json").read_text())
    sections = np.delete(front_end["sos"], 3, axis=1) * [1, 1, 1, -1, -1]
    window = filtered(sections, samples, 250, np.array(front_end["spatial"]))[-250:]
    runner = Interpreter(str(tmp_path / "window.tflite"))
    runner.allocate_tensors()
    (into,), (out_of,) = runner.get_input_details(), runner.get_output_details()
    if into["dtype"] == np.int8:
        window = np.rint(window).clip(-128, 127)
    runner.set_tensor(into["index"], window[None, None].astype(into["dtype"]))
    runner.invoke()
    logits = runner.get_tensor(out_of["index"]).mean(axis=0) * (out_of["quantization"][0] or 1.0)
    found = voted(logits, tmp_path) if model == "ensemble" else softmax(logits)
    np.testing.assert_allclose(found, decide(bundle, samples)[-1].probabilities, atol=1e-4)


def test_a_bundle_of_version_1_still_exports(tmp_path):
    printed = succeeds(mubridge("export", ROOT / "tests/stored/v1-eegnet.mubridge", "-o", tmp_path))
    assert len(printed.splitlines()) == len(list(tmp_path.iterdir())) == 5
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)


def test_a_riemannian_model_exports_its_matrices_and_says_it_has_no_graph(tmp_path, caplog):
    bundle = Bundle.load("builtin:hands-8")
    names = {path.name for path in export(bundle, tmp_path)}
    assert names == {"front_end.json", "mubridge_model.h", "riemann.json"}
    assert np.shape(json.loads((tmp_path / "riemann.json").read_text())["weights"]) == (3, 2, 8, 8)
    assert "mubridge_tangent_weights[384]" in (tmp_path / "mubridge_model.h").read_text()
    assert "No .tflite or ONNX file" in caplog.text


MAIN = r"""
#include <stdio.h>
#include "mubridge_model.h"
int main(void) {
    puts(mubridge_channels[0]);
    puts(mubridge_classes[MUBRIDGE_CLASSES - 1]);
    printf("%d\n", MUBRIDGE_BIQUADS_SHIFT);
    for (int i = 0; i < 5 * MUBRIDGE_BIQUAD_STAGES; i++) printf("%ld\n", (long)mubridge_biquads[i]);
    printf("%ld\n", (long)mubridge_spatial[MUBRIDGE_CHANNELS * MUBRIDGE_COMPONENTS - 1]);
    return 0;
}
"""


def test_the_header_compiles_and_names_stay_text(simulated_bundle, model, program, tmp_path):
    bundle, awkward = Bundle.load(simulated_bundle(model)), 'a"}; */ \\ ??/ µ1'
    export(replace(bundle, channels=(awkward, *bundle.channels[1:])), tmp_path)
    (tmp_path / "main.c").write_text(MAIN)
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run([program("cc"), *flags, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    numbers = [bundle.biquads.shift, *bundle.biquads.q31.ravel(), bundle.spatial.q31[-1, -1]]
    printed = subprocess.check_output([tmp_path / "main"], encoding="utf-8").splitlines()
    assert printed == [awkward, "right", *map(str, numbers)]


def test_two_models_are_not_mixed_in_one_folder(simulated_bundle, tmp_path):
    export(Bundle.load(simulated_bundle("eegnet")), tmp_path)
    with pytest.raises(MubridgeError, match="another export"):
        export(Bundle.load(simulated_bundle("csp-lda")), tmp_path)
