import hashlib
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kit import ROOT, decide
from mubridge import Bundle, MubridgeError
from mubridge.atomic import atomic_write

STORED = ROOT / "tests/stored"


def probe():
    """A signal that needs no random numbers, so that it is the same in every release."""
    time_s, channel = np.arange(1500)[:, None] / 250, np.arange(8)
    return sum(
        3 * np.sin(2 * np.pi * (7.3 + 1.37 * tone) * time_s + 0.21 * (tone + 1) ** 1.5 * channel)
        for tone in range(16)
    )


@pytest.mark.parametrize("name", [path.stem for path in sorted(STORED.glob("*.mubridge"))])
def test_stored_bundles_open_whole_and_decide_as_they_did(name, tmp_path):
    """These files were trained on the simulated user. Never regenerate them."""
    bundle = Bundle.load(STORED / f"{name}.mubridge")
    expected = json.loads((STORED / "expected.json").read_text())[name]
    logs = np.log([d.probabilities for d in decide(bundle, probe())[60::20] if d.probabilities])
    exact = 1e-3 if bundle.wavelet else 1e-5  # it is denoised in single precision
    np.testing.assert_allclose(
        logs, expected, atol=0.3 if "window.tflite" in bundle.files else exact
    )
    bundle.save(tmp_path / "again.mubridge")
    again = Bundle.load(tmp_path / "again.mubridge")
    assert (again.files, again.training, again.policy) == (
        bundle.files,
        bundle.training,
        bundle.policy,
    )
    assert decide(again, probe()) == decide(bundle, probe())


def rewritten(tmp_path, change, stored="v1-csp-lda"):
    with zipfile.ZipFile(STORED / f"{stored}.mubridge") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    change(manifest, members)
    with zipfile.ZipFile(tmp_path / "changed.mubridge", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in {"manifest.json": json.dumps(manifest), **members}.items():
            archive.writestr(name, data)
    return tmp_path / "changed.mubridge"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m, files: m.update(version=4), "Upgrade mubridge"),
        (lambda m, files: files.update({"lda.json": b"{}"}), "checksum"),
        (lambda m, files: files.pop("lda.json"), "lacks 'lda.json'"),
        (lambda m, files: files.update(padding=bytes(2**26)), "more than 64 MiB"),
        (lambda m, files: m["classes"].append("feet"), "do not fit"),
        (lambda m, files: m.update(classes=["rest", "=cmd()", "b"]), "plain text"),
        (lambda m, files: m["channels"].pop(), "does not fit"),
        (lambda m, files: m["policy"].update(threshold=0), "threshold"),
        (lambda m, files: m["policy"].update(evidence_hops=0), "spans"),
        (lambda m, files: m.update(window_hops=10**9), "window"),
        (lambda m, files: m.update(rate_hz=130), "rate"),
        (lambda m, files: m.update(model="pickle"), "unknown"),
        (lambda m, files: m.update(channels=None), "corrupt"),
    ],
)
def test_a_damaged_bundle_names_its_cause(tmp_path, change, cause):
    with pytest.raises(MubridgeError, match=cause):
        Bundle.load(rewritten(tmp_path, change))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda front: front["cleaning"]["channels"].pop(), "cleaning matrix"),
        (lambda front: front["wavelet"].update(levels=10**9), "levels"),
        (lambda front: front["wavelet"].update(low_pass=[float("nan")] * 30), "orthogonal"),
        (lambda front: front["wavelet"]["spatial"]["q31"].pop(), "spatial matrix"),
    ],
)
def test_impossible_cleaning_is_refused(tmp_path, change, cause):
    def changed(manifest, members):
        change(front := json.loads(members["front_end.json"]))
        members["front_end.json"] = data = json.dumps(front).encode()
        manifest["sha256"]["front_end.json"] = hashlib.sha256(data).hexdigest()

    with pytest.raises(MubridgeError, match=cause):
        Bundle.load(rewritten(tmp_path, changed, "v3-cleaned-csp-svm"))


@settings(max_examples=300)
@given(place=st.floats(0, 1), flip=st.integers(1, 255), truncate=st.booleans())
def test_any_damage_is_refused_or_harmless(tmp_path, place, flip, truncate):
    original = STORED / "v1-csp-lda.mubridge"
    data = bytearray(original.read_bytes())
    index = round(place * (len(data) - 1))
    data[index] ^= flip
    (tmp_path / "x").write_bytes(data[:index] if truncate else data)
    try:
        Bundle.load(tmp_path / "x").save(tmp_path / "y")
    except MubridgeError:
        return
    Bundle.load(original).save(tmp_path / "z")
    assert (tmp_path / "y").read_bytes() == (tmp_path / "z").read_bytes()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(MubridgeError, match="No space"), atomic_write(tmp_path / "a") as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
