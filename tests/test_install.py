"""Real installs into fresh environments, used from outside the checkout."""

import json
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from install_programs import OLDEST_PYTHON
from kit import ROOT, acting, as_raw, decide, filtered, mubridge, read_rows, succeeds
from mubridge import Bundle
from mubridge.decoders.softmax import softmax
from mubridge_host import export
from mubridge_host.deploy.own_wheel import write_own_wheel
from station_rig import ScriptedScreen, StationProcess, enrol


def install(python, folder, *requirements):
    subprocess.run([python, "-m", "venv", folder], check=True)
    pip = [folder / "bin/python", "-m", "pip", "install", "--no-compile", "--upgrade"]
    succeeds(mubridge(*requirements, command=pip))
    return folder / "bin"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    succeeds(mubridge("-m", "build", "--wheel", "--outdir", folder, ROOT, command=[sys.executable]))
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installs(wheel, program, tmp_path_factory):
    """Each environment's programs, as a future. They install side by side."""
    folder = tmp_path_factory.mktemp("installs")

    def from_git():
        program("git")
        requirement = f"mubridge[host] @ git+file://localhost{ROOT}"
        return install(program(OLDEST_PYTHON), folder / "git", requirement)

    def base():
        return install(program(OLDEST_PYTHON), folder / "base", wheel, "setuptools")

    with ThreadPoolExecutor() as pool:
        return {
            "wheel": pool.submit(install, sys.executable, folder / "wheel", f"{wheel}[host]"),
            "git": pool.submit(from_git),
            "base": pool.submit(base),
        }


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return set(archive.namelist())


def test_deploy_makes_the_same_wheel_from_an_editable_install(wheel, tmp_path):
    assert members(write_own_wheel(tmp_path)) == members(wheel)


OWN_WHEEL = "import pathlib, mubridge_host.deploy as d; print(d.write_own_wheel(pathlib.Path()))"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_and_the_station_run_from_a_host_install(origin, installs, tmp_path):
    programs = installs[origin].result()
    installed = {"command": [programs / "mubridge"], "cwd": tmp_path}
    as_raw(acting([("rest", 10)])).save(tmp_path / "rest_raw.fif", verbose="ERROR")
    succeeds(
        mubridge("replay", "builtin:hands-8", "rest_raw.fif", "--decisions", "a.csv", **installed)
    )
    assert 0 < float(read_rows(tmp_path / "a.csv")[-1]["p_left"]) < 1
    result = mubridge("demo", "--speed", 2, "-o", "kept", **installed)
    fired = [line.split("command  ")[1] for line in succeeds(result).splitlines()[1:]]
    assert fired == ["right -> close", "left -> open"]
    assert "Muscle activity" in result.stderr
    assert Bundle.load(tmp_path / "kept/demo.mubridge").model == "csp-lda"
    refused = mubridge(
        "train", "a.edf", "--events", "1=a", "--model", "eegnet", "-o", "a", **installed
    )
    assert "mubridge[deep]" in refused.stderr
    own = succeeds(mubridge("-c", OWN_WHEEL, command=[programs / "python"], cwd=tmp_path)).strip()
    assert "mubridge_host/deploy/system/mubridge.service" in members(tmp_path / own)

    person = enrol(tmp_path / "kit", repetitions=1)
    station = StationProcess(tmp_path / "kit", "--simulate", "--speed", 5, **installed)
    with station, ScriptedScreen(station) as screen:
        screen.start(person, "therapy", "guided")
        result_page = screen.wait_for_end()["page"]
        pages = (f"/people/{person.id}/{page}" for page in ("calibrate", "report", "backup.zip"))
        assert {screen.get(path)[0] for path in (result_page, "/static/main.js", *pages)} == {200}
    assert person.records.session(1).assisted == 1


def test_the_base_install_runs_bundles_on_python_3_10(installs, simulated_bundle, tmp_path):
    programs = installs["base"].result()
    listed = json.loads(succeeds(mubridge("list", "--format=json", command=[programs / "pip"])))
    assert not {"scipy", "torch", "mne", "scikit-learn"} & {entry["name"] for entry in listed}
    installed = {"command": [programs / "mubridge"], "cwd": tmp_path}
    for bundle in ("builtin:hands-8", simulated_bundle("eegnet")):
        bench = mubridge("bench", bundle, "--seconds", 1, "--json", **installed)
        result = json.loads(succeeds(bench))
        assert result["live"]["hop_to_firmware_ms"]["count"] == 25
    assert "train" in succeeds(mubridge("--help", **installed))
    assert "mubridge_model.h" in succeeds(mubridge("export", "builtin:hands-8", **installed))
    for line in (
        "demo",
        "inspect a.edf",
        "train a.edf --events 1=a -o a",
        "replay a a.edf",
        "analyze a --events 1=a -o a",
        "study navigation --simulate -o a",
        "download eegmmidb --people 1",
        "flash a --check",
        "fit --port a",
        "station",
        "deploy a --target pi-trixie -o a",
    ):
        (message,) = mubridge(*line.split(), **installed).stderr.splitlines()
        assert "mubridge[host]" in message


OLD_RUNTIME = """
import json, numpy, tflite_runtime.interpreter as tflite
model = tflite.Interpreter("window.tflite")
model.allocate_tensors()
(into,), (out_of,) = model.get_input_details(), model.get_output_details()
model.set_tensor(into["index"], numpy.load("window.npy"))
model.invoke()
print(json.dumps([model.get_tensor(out_of["index"])[0].tolist(), out_of["quantization"][0]]))
"""


def test_the_full_window_eegnet_runs_in_tflite_runtime_2_14(program, simulated_bundle, tmp_path):
    programs = install(
        program(OLDEST_PYTHON), tmp_path / "env", "tflite-runtime==2.14.0", "numpy<2"
    )
    bundle, samples = Bundle.load(simulated_bundle("eegnet")), acting([("rest", 3), ("left", 1.2)])
    export(bundle, tmp_path)
    window = filtered(bundle.biquads.real, samples, 250, bundle.spatial.real)[-250:]
    np.save(tmp_path / "window.npy", np.rint(window).clip(-128, 127).astype(np.int8)[None, None])
    printed = succeeds(mubridge("-c", OLD_RUNTIME, command=[programs / "python"], cwd=tmp_path))
    expected = decide(bundle, samples)[-1].probabilities
    np.testing.assert_allclose(np.log(softmax(*json.loads(printed))), np.log(expected), atol=0.3)
