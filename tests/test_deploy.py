import os
import re
import shutil
import tarfile
from dataclasses import fields, replace
from pathlib import Path

import pytest
from click.testing import CliRunner

from kit import MONTAGE, ROOT, mubridge
from mubridge import Bundle, keyring
from mubridge.bundle import NO_CONTROL
from mubridge.cli import main
from mubridge.installer.manifest import Manifest
from mubridge.installer.targets import TARGETS, Platform
from mubridge.service.settings import Settings
from mubridge_host.deploy import wheels
from mubridge_host.deploy.own_wheel import write_own_wheel

USUAL = f"a.mubridge --target pi-trixie --montage {MONTAGE} -o kit.tar.gz"


@pytest.fixture
def deploy(tmp_path, monkeypatch):
    """The command, with no wheels but mubridge's own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(wheels, "fetch", lambda *_: None)
    monkeypatch.setattr("mubridge.commands.options.prepare_live_process", lambda: None)
    bundle = Bundle.load(shutil.copy(ROOT / "tests/stored/v1-csp-lda.mubridge", "a.mubridge"))
    replace(bundle, training={"verdict": {"verdict": NO_CONTROL}}).save("chance.mubridge")
    return lambda line, *more: CliRunner().invoke(main, ["deploy", *line.split(), *more])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.mubridge --target pi-trixie -o kit", "needs --montage"),
        ("--target pi-trixie -o kit", "Give BUNDLE or --station"),
        (USUAL.replace("a.mubridge", "chance.mubridge"), "found no control"),
        (USUAL.replace("a.mubridge", "chance.mubridge --station"), "found no control"),
        (f"{USUAL} --montage C3,C4", "no channel FC3"),
        (f"{USUAL} --board ganglion", "no wheel for ARM"),
        (f"{USUAL} --link COM3", "Give serial:PORT"),
        (f"{USUAL} --link serial:/dev/mubridge-eeg", "are both"),
        (f"{USUAL} --scheme scan --actions left=open", "Give only one"),
        (f"{USUAL} --scheme scan --link none", "needs a chair's link"),
        (f"{USUAL} --scheme scan --link virtual", "needs a chair's link"),
        (f"{USUAL} --actions left=open --link virtual:chair", "need a hand's link"),
        (f"{USUAL} --subject a/b", "letters and digits"),
        (f"{USUAL} --recordings-limit-mb 0", "from 1 to"),
        (f"{USUAL} --station --link none", "always has a link"),
        (f"{USUAL} --https", "needs --station"),
        (f"{USUAL} --station --no-record", "not for the station"),
        (f"{USUAL} --hotspot {'é' * 17}", "32 bytes"),
        (f"{USUAL} --hotspot kit --hotspot-password short", "8 to 63"),
        (f"{USUAL} --hotspot-password longenough", "needs --hotspot"),
        (f"{USUAL} --key mubridge-000000", "no key mubridge-000000"),
        (f"{USUAL} --key a.mubridge", "not a kit's key"),
        (f"{USUAL} -o kit.zip", "Give a .tar.gz"),
        (f"{USUAL} -o .", "exists"),
        (f"{USUAL} -o none/kit", "no folder none"),
    ],
)
def test_bad_input_is_refused_and_writes_nothing(deploy, line, cause):
    result = deploy(line)
    assert result.exit_code and cause in result.stderr
    assert sorted(os.listdir()) == ["a.mubridge", "chance.mubridge"]


def test_an_archive_with_a_secret_is_private_and_says_so(deploy):
    assert "no controller's key" in deploy(USUAL).stderr
    assert Path("kit.tar.gz").stat().st_mode & 0o44
    name = keyring.save(bytes(16)).stem
    for output in ("kit.tar.gz", "kit"):
        assert f"holds the key of {name}" in deploy(USUAL, "-o", output).stderr
        assert Path(output).stat().st_mode & 0o77 == 0
    with tarfile.open("kit.tar.gz") as archive:
        assert archive.getmember("kit/secrets/key.json").mode == 0o600
    assert "holds the key" not in deploy(f"{USUAL} --link none").stderr
    keyring.save(bytes(range(16)))
    assert "Choose one with --key" in deploy(USUAL).stderr
    assert f"holds the key of {name}" in deploy(f"{USUAL} --key {name}").stderr


def test_users_text_reaches_no_script_or_unit(deploy):
    text = "%n \"$(MARK)\" 'x' \\"
    shutil.copy("a.mubridge", f"{text}.mubridge")
    line = f"--target jetpack-6 --montage {MONTAGE} -o kit"
    result = deploy(line, f"{text}.mubridge", "--port", text, "--hotspot", text)
    assert result.exit_code == 0, result.stderr
    files = (path for path in Path("kit").rglob("*") if path.is_file())
    holding = {path.name for path in files if b"MARK" in path.read_bytes()}
    assert holding == {"settings.toml", "manifest.json"}
    assert Settings().with_file(Path("kit/settings.toml")).port == text
    assert Manifest.load(Path("kit")).hotspot == text


def test_the_launcher_refuses_another_system_or_a_damaged_installer(deploy, monkeypatch):
    # No computer is this one, so the real installer goes no further.
    monkeypatch.setitem(TARGETS, "pi-trixie", Platform("nothing", "3.13", 40))
    deploy(f"{USUAL} -o kit")
    (message,) = mubridge("kit/install", command=["sh"]).stderr.splitlines()
    assert "is for nothing with Python 3.13" in message
    os.truncate(next(Path("kit/wheels").iterdir()), 1000)
    result = mubridge("kit/install", command=["sh"])
    assert result.returncode and result.stderr.endswith("nothing was changed. Copy it again.\n")


def test_without_an_index_it_says_so_and_writes_nothing(tmp_path):
    offline = os.environ | {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    line = "deploy --station --target pi-trixie -o kit"
    result = mubridge(*line.split(), cwd=tmp_path, env=offline)
    assert "Cannot get the kit's wheels" in result.stderr.splitlines()[-1]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("target", TARGETS)
def test_the_wheels_are_chosen_for_the_target_s_python(target, tmp_path):
    pins = wheels.resolve(write_own_wheel(tmp_path), ["host"], TARGETS[target])
    names = {pin.partition("==")[0] for pin in pins}
    assert {"dbus-fast", "aiohttp", "installer"} <= names and not {"uv", "torch"} & names
    assert "brainflow" not in names
    assert ("async-timeout" in names) == (TARGETS[target].python == "3.10")


def test_each_setting_is_documented():
    documented = re.findall(r"`(\w+)`", (ROOT / "docs/deploying.md").read_text())
    assert [
        f.name for f in (*fields(Settings), *fields(Manifest)) if f.name not in documented
    ] == []
