import json
import subprocess
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter
from scipy.special import softmax
from sklearn.base import clone

from kit import acting, decide, filtered, mubridge, succeeds
from mubridge import Bundle, MubridgeError
from mubridge_host import export
from test_models import ESTIMATORS, windows


def test_onnx_matches_the_trained_estimator(simulated_bundle, model, tmp_path):
    """For EEGNet the estimator is the torch network."""
    signals, labels = windows(channels=8)
    estimator = clone(ESTIMATORS[model]).fit(signals, labels)
    spatial, files = estimator.deploy()
    export(replace(Bundle.load(simulated_bundle(model)), spatial=spatial, files=files), tmp_path)
    onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
    unseen = np.random.default_rng(1).normal(0, 9, (40, 8, 250)).astype(np.float32)
    (logits,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(None, {"signal": unseen})
    np.testing.assert_allclose(softmax(logits, axis=1), estimator.predict_proba(unseen), atol=1e-4)


def test_the_exported_files_reproduce_the_runtime(simulated_bundle, model, tmp_path):
    succeeds(mubridge("export", simulated_bundle(model), "-o", tmp_path))
    bundle, samples = Bundle.load(simulated_bundle(model)), acting([("rest", 3), ("left", 1)])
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
    logits = runner.get_tensor(out_of["index"])[0] * (out_of["quantization"][0] or 1.0)
    np.testing.assert_allclose(
        softmax(logits), decide(bundle, samples)[-1].probabilities, atol=1e-4
    )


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
