"""Truncated files and zip bombs, given as a bundle, a backup, a kit's archive or a network."""

import io
import os
import struct
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import pytest

from mubridge import Bundle, MubridgeError
from mubridge.bundle import locate
from mubridge.checksum import checksum
from mubridge.installer.manifest import Manifest
from mubridge.installer.targets import Platform
from mubridge_host import import_model
from mubridge_host.station.store import backup
from mubridge_host.station.store.folder import Folder
from station_rig import enrol
from test_import import DECLARED, linear_onnx, linear_tflite

BOMB_MIB = 80


@contextmanager
def refused_cheaply(message):
    """Memory stands for time, since a bomb that is unpacked at all shows in it."""
    tracemalloc.start()
    try:
        with pytest.raises(MubridgeError, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


def with_bomb(data, name, method=zipfile.ZIP_DEFLATED, claimed=None):
    """The zip with zeros as one member, which may claim to be small."""
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        with zipfile.ZipFile(io.BytesIO(data)) as given:
            for other in sorted(set(given.namelist()) - {name}):
                archive.writestr(other, given.read(other))
        archive.writestr(name, bytes(BOMB_MIB * 2**20))
    packed = bytearray(file.getvalue())
    if claimed:
        struct.pack_into("<I", packed, packed.rindex(b"PK\1\2") + 24, claimed)
    return bytes(packed)


def cuts(data):
    return [data[:size] for size in np.linspace(0, len(data) - 1, 40, dtype=int)]


BOMBS = {
    "honest": {},
    "lying": {"claimed": 100},
    "lying bzip2": {"claimed": 100, "method": zipfile.ZIP_BZIP2},
}


@pytest.fixture(scope="module")
def bundle():
    return locate("builtin:hands-8").read_bytes()


def test_a_cut_bundle(bundle, tmp_path):
    for data in cuts(bundle):
        (tmp_path / "a").write_bytes(data)
        with pytest.raises(MubridgeError, match="corrupt or is not a mubridge bundle"):
            Bundle.load(tmp_path / "a")


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_bomb_as_a_bundle(bundle, tmp_path, bomb):
    (tmp_path / "a").write_bytes(with_bomb(bundle, "manifest.json", **BOMBS[bomb]))
    with refused_cheaply("corrupt or is not a mubridge bundle"):
        Bundle.load(tmp_path / "a")


@pytest.fixture
def backed_up(tmp_path):
    backup.write_backup(enrol(tmp_path / "old"), file := io.BytesIO(), with_eeg=True)
    return file.getvalue()


@pytest.fixture
def restore(tmp_path):
    """From a real file, as the station has it. Nothing may be left behind."""

    def restore(data):
        (tmp_path / "upload").write_bytes(data)
        with (tmp_path / "upload").open("rb") as file:
            backup.restore(folder, file)

    with (folder := Folder(tmp_path / "new")).locked():
        yield restore
    assert list((folder.path / "people").iterdir()) == []


def test_a_backup_that_lacks_its_end_its_start_or_its_middle(backed_up, restore):
    holed = [backed_up[:at] + backed_up[at + 100 :] for at in range(0, len(backed_up) - 1, 150)]
    for data in cuts(backed_up) + holed:
        with pytest.raises(MubridgeError, match=r"damaged.*Nothing was changed"):
            restore(data)


@pytest.mark.parametrize(
    ("bomb", "cause"),
    [("honest", "over 100 times its size"), ("lying", "CRC"), ("lying bzip2", "usual Deflate")],
)
def test_a_bomb_as_a_backup(backed_up, restore, bomb, cause):
    data = with_bomb(backed_up, "eeg/a.eeg", **BOMBS[bomb])
    with refused_cheaply(f"{cause}.*Nothing was changed"):
        restore(data)


@pytest.mark.parametrize(
    "names", [("eeg/a", "eeg/a/b"), ("eeg/a", "eeg/a/b/c"), ("eeg/" + "é" * 200,)]
)
def test_a_backup_whose_files_cannot_all_exist(backed_up, restore, names):
    with zipfile.ZipFile(file := io.BytesIO(backed_up), "a") as archive:
        for name in names:
            archive.writestr(name, "x")
    with pytest.raises(MubridgeError, match="Nothing was changed"):
        restore(file.getvalue())


@pytest.fixture
def wheel(tmp_path):
    (path := tmp_path / "wheels/a.whl").parent.mkdir()
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.py", "")
    return path


def manifest_of(wheel):
    return Manifest("1", Platform.here(), None, None, [], {"wheels/a.whl": checksum(wheel)})


def test_a_kit_s_wheel_that_is_cut_or_swollen(wheel, tmp_path):
    (manifest := manifest_of(wheel)).verify(tmp_path)
    for size in (0, 50, 10**9):
        os.truncate(wheel, size)
        with refused_cheaply("does not match its checksum. Nothing was changed"):
            manifest.verify(tmp_path)


def test_a_kit_s_wheel_that_was_already_cut_or_a_bomb_when_it_was_listed(wheel, tmp_path):
    for data in (wheel.read_bytes()[:50], with_bomb(wheel.read_bytes(), "a.so")):
        wheel.write_bytes(data)
        with refused_cheaply("is no sound wheel.*Nothing was changed"):
            manifest_of(wheel).verify(tmp_path)


def test_a_kit_s_manifest_that_is_cut_swollen_or_nested(wheel, tmp_path):
    text, path = manifest_of(wheel).to_json(), tmp_path / "manifest.json"
    path.write_text(text)
    assert Manifest.load(tmp_path) == manifest_of(wheel)
    for damaged, size in ((text, 100), (text, 10**9), ("[" * 10**5, 10**5)):
        path.write_text(damaged)
        os.truncate(path, size)
        with refused_cheaply("missing or damaged"):
            Manifest.load(tmp_path)


@pytest.mark.parametrize(("name", "write"), [("a.onnx", linear_onnx), ("a.tflite", linear_tflite)])
def test_a_network_that_is_cut_swollen_or_a_bomb(bundle, tmp_path, name, write):
    whole = write(path := tmp_path / name).read_bytes()
    import_model(path, **DECLARED)
    for data in cuts(whole)[:-1]:  # a last byte may be padding
        path.write_bytes(data)
        with pytest.raises(MubridgeError, match=r"[Ee]xport it again"):
            import_model(path, **DECLARED)
    path.write_bytes(with_bomb(bundle, "model"))
    with refused_cheaply("cannot run the network"):
        import_model(path, **DECLARED)
    os.truncate(path, 10**10)
    with refused_cheaply("up to 60 MiB"):
        import_model(path, **DECLARED)
