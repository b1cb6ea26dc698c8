import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from browsing import browser, page  # noqa: F401  (fixtures)
from install_programs import MICROPYTHON
from kit import PHYSIONET_EVENTS, SIMULATED_EVENTS, require
from micropython_board import MicroPythonBoard
from mubridge import keyring
from mubridge.emulator.user import SimulatedUser
from mubridge_host import train
from mubridge_host.calibration import record_calibration
from mubridge_host.models import MODELS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=25,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


# These run against the wall clock. `make test` runs them one at a time, and gives the rest only
# the processor time that they leave.
ALONE = ("board", "contact", "controller", "docs", "install", "live", "lsl", "recorder")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem.removeprefix("test_") in ALONE:
            item.add_marker(pytest.mark.alone)


@pytest.fixture(autouse=True)
def no_collection_in_real_time(request):
    """A full one takes 200 ms here, and would stall the emulated boards' threads."""
    if request.node.get_closest_marker("alone"):
        gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="session")
def data():
    return Path(require(os.environ.get("MUBRIDGE_DATA"), "real recordings in MUBRIDGE_DATA"))


@pytest.fixture(scope="session")
def program():
    return lambda name: require(shutil.which(str(name)), f"the program {name}")


@pytest.fixture(autouse=True)
def key_folder(tmp_path_factory, monkeypatch):
    """No test may touch the user's own keys or recordings."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
    folder = tmp_path_factory.mktemp("keys")
    monkeypatch.setenv(keyring.FOLDER_VARIABLE, str(folder))
    return folder


@pytest.fixture
def controller(program, request):
    """A blank board on real MicroPython."""
    program(MICROPYTHON)
    with MicroPythonBoard(getattr(request, "param", "rp2")) as board:
        yield board


@pytest.fixture(scope="session")
def calibration():
    return record_calibration(SimulatedUser(), trials=10)


def _trainer(folder, recordings, events):
    """Trains each model once, when a test first asks for it."""

    def bundle_path(model):
        path = folder / f"{model}.mubridge"
        if not path.exists():
            train(recordings, events, model=model, device="cpu").save(path)
        return path

    return bundle_path


@pytest.fixture(scope="session")
def simulated_bundle(tmp_path_factory, calibration):
    return _trainer(tmp_path_factory.mktemp("simulated"), calibration, SIMULATED_EVENTS)


@pytest.fixture(scope="session")
def real_bundle(tmp_path_factory, data):
    runs = [data / f"eegmmidb/S002/S002R{run}.edf" for run in ("04", "08")]
    return _trainer(tmp_path_factory.mktemp("real"), runs, PHYSIONET_EVENTS)


@pytest.fixture(params=list(MODELS))
def model(request):
    return request.param
