import mne
import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from torch.nn import functional

import accuracy
from kit import acting, filtered
from mubridge import Bundle, MubridgeError
from mubridge.decoders import DECODERS
from mubridge.decoders.softmax import softmax
from mubridge_host import CspLda, EegNet, replay
from mubridge_host.models import MODELS
from mubridge_host.models.eegnet_network import Network
from mubridge_host.recording import Recording

ESTIMATORS = {"csp-lda": CspLda(), "eegnet": EegNet(steps=40, device="cpu")}


def windows(classes=3, channels=6, count=90, seed=0):
    """Class k has half the amplitude in source k."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    sources = random.normal(size=(count, channels, 250))
    sources[np.arange(count), labels] *= 0.5
    return (np.eye(channels) + 0.3) @ sources * 10, labels


def test_every_model_has_a_decoder_and_is_tested_here():
    assert set(MODELS) == set(DECODERS) == set(ESTIMATORS)


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_estimators_work_with_scikit_learn(model, classes):
    signals, labels = windows(classes)
    names = np.array(["a", "b", "c", "d"])[labels]
    assert cross_val_score(ESTIMATORS[model], signals, names, cv=2).min() > 0.9


@pytest.mark.parametrize(
    "degrade",
    [
        lambda x: x - x.mean(axis=1, keepdims=True),
        lambda x: np.concatenate([x, x[:, :2]], axis=1),
        lambda x: np.concatenate([x, 0 * x[:, :1]], axis=1),
    ],
    ids=["average reference", "copied channels", "flat channel"],
)
def test_rank_deficient_data_is_decoded(model, degrade):
    (signals, labels), (unseen, truth) = windows(), windows(seed=1)
    fitted = clone(ESTIMATORS[model]).fit(degrade(signals), labels)
    assert fitted.score(degrade(unseen), truth) > 0.9


def test_one_channel_and_mne_epochs_are_enough(model):
    signals, labels = windows(classes=2, channels=2)
    info = mne.create_info(["C3"], 125, "eeg")
    epochs = mne.EpochsArray(signals[:, :1] * 1e-6, info, verbose="ERROR")
    assert clone(ESTIMATORS[model]).fit(epochs, labels).score(signals[:, :1], labels) > 0.9


def test_eegnet_is_seeded_and_leaves_torch_s_seed_alone():
    signals, labels = windows()
    state = torch.get_rng_state()
    first, again, other = (
        EegNet(steps=5, seed=seed, device="cpu").fit(signals, labels).deploy()[1]
        for seed in (1, 1, 2)
    )
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_cuda_trains_or_is_refused_clearly():
    estimator, (signals, labels) = EegNet(steps=40, device="cuda"), windows()
    if torch.cuda.is_available():
        assert estimator.fit(signals, labels).score(*windows(seed=1)) > 0.9
    else:
        with pytest.raises(MubridgeError, match="no CUDA"):
            estimator.fit(signals, labels)


def test_spatial_first_equals_the_published_order():
    torch.manual_seed(0)
    network, batch = Network(6, 3, 5, dropout=0).train(), torch.randn(16, 6, 250)
    temporal = functional.conv2d(batch[:, None], network.temporal[:, None, None])
    temporal = functional.batch_norm(temporal, None, None, training=True)
    spatial = functional.conv2d(temporal, network.spatial[:, None, :, None], groups=8)
    published = functional.batch_norm(spatial, None, None, training=True)[:, :, 0]
    torch.testing.assert_close(network.stages(batch)[0], published, atol=1e-3, rtol=1e-3)


def interpreter(content):
    loaded = Interpreter(model_content=content)
    loaded.allocate_tensors()
    return loaded


@pytest.mark.parametrize("name", ["streaming.tflite", "window.tflite"])
def test_the_network_is_wholly_int8(simulated_bundle, name):
    tensors = interpreter(Bundle.load(simulated_bundle("eegnet")).files[name]).get_tensor_details()
    assert {tensor["dtype"] for tensor in tensors} == {np.int8, np.int32}


@pytest.mark.parametrize("gain", [1, 20], ids=["usual", "saturating"])
def test_streaming_equals_the_full_window_bit_for_bit(simulated_bundle, gain):
    bundle = Bundle.load(simulated_bundle("eegnet"))
    samples = acting([("rest", 5), ("left", 10), ("right", 10)])
    signal = gain * filtered(bundle.biquads.real, samples, 250, bundle.spatial.real)
    counts = np.rint(signal).clip(-128, 127).astype(np.int8)
    streaming, window = DECODERS["eegnet"](bundle), interpreter(bundle.files["window.tflite"])
    (into,), (out_of,) = window.get_input_details(), window.get_output_details()
    distinct = set()
    for end in range(5, len(signal) + 1, 5):
        streamed = streaming.step(signal[end - 5 : end])
        if end >= 250:
            window.set_tensor(into["index"], counts[None, None, end - 250 : end])
            window.invoke()
            logits = window.get_tensor(out_of["index"])[0].tolist()
            assert streamed == softmax(logits, out_of["quantization"][0])
            distinct.add(tuple(logits))
    assert len(distinct) > 10


def test_fixed_point_agrees_with_float_on_real_eeg(real_bundle, model, data):
    bundle, path = Bundle.load(real_bundle(model)), data / "eegmmidb/S002/S002R12.edf"
    fixed = replay(bundle, path).decisions
    pairs = zip(fixed, accuracy.float_decisions(bundle, Recording(path), fixed), strict=True)
    same = [np.argmax(a.probabilities) == np.argmax(b.probabilities) for a, b in pairs if a[1]]
    assert np.mean(same) >= 0.98
