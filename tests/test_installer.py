"""The installer, on a root in a temporary folder. tools/arm_kit.py runs it on a real one."""

import json
import os
import shutil
import site
import subprocess
import zipfile
from dataclasses import replace

import pytest

from install_programs import OLDEST_PYTHON
from kit import ROOT, mubridge
from mubridge import MubridgeError
from mubridge.electrodes import MOTOR_MONTAGE
from mubridge.installer import hotspot, kit, release, targets
from mubridge.installer.kit import Kit
from mubridge.installer.layout import Layout
from mubridge.installer.machine import Machine
from mubridge.installer.manifest import Manifest
from mubridge.installer.targets import TARGETS, Platform
from mubridge.service.settings import Settings
from mubridge_host.deploy import deploy, wheels

STORED = ROOT / "tests/stored"
KEY = bytes(range(16))
SETTINGS = Settings(montage=MOTOR_MONTAGE)


def borrow_packages(own_wheel, *_):
    """In place of the real wheels, one that points at this environment's packages."""
    members = {
        "borrowed.pth": "\n".join(site.getsitepackages()),
        **{
            f"{name}.py": "raise ImportError('a kit lacks this')"
            for name in ("brainflow", "pip", "torch", "uv")
        },
        "borrowed-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
    }
    members["borrowed-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in members)
    with zipfile.ZipFile(own_wheel.with_name("borrowed-1-py3-none-any.whl"), "w") as wheel:
        for name, text in members.items():
            wheel.writestr(name, text)


class Sandbox(Machine):
    """Runs the releases' programs, and only notes those of the system."""

    def __init__(self, root):
        super().__init__(Layout(root))
        self.running, self.failing = None, set()

    def has(self, program):
        return True

    def is_booted(self):
        return True

    def account(self):
        return os.getuid(), os.getgid()

    def sync(self):
        pass

    def run(self, *command, **options):
        if not isinstance(command[0], str):
            return super().run(*command, **options)
        if command[:2] == ("systemctl", "stop"):
            self.running = None
        if command[:2] == ("systemctl", "restart"):
            self.running = Manifest.load(self.layout.current).bundle
            if self.running in self.failing:
                self.running = None
                raise MubridgeError("Job for mubridge.service failed.")
        return ""


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's $a `folder`")
    recipes = {
        "first": ("v1-csp-lda", SETTINGS, "Zoë's;\\kit"),
        "second": ("v1-eegnet", replace(SETTINGS, subject="ann"), "1;2;"),
        "station": ("v2-riemann", replace(SETTINGS, station=True, https=True), None),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(TARGETS, "here", Platform.here())
        patch.setattr(wheels, "fetch", borrow_packages)
        for name, (bundle, settings, network) in recipes.items():
            bundle = shutil.copy(STORED / f"{bundle}.mubridge", folder / f"{name}.mubridge")
            deploy(bundle, folder / name, "here", settings, key=KEY, hotspot_name=network)
    return folder


@pytest.fixture
def machine(archives, tmp_path):
    machine = Sandbox(tmp_path / "root")
    Kit(machine).install(archives / "first", compiled=False)
    return machine


@pytest.fixture
def second(archives, tmp_path):
    return shutil.copytree(archives / "second", tmp_path / "second")


def everything(machine):
    paths = (path for path in machine.layout.root.rglob("*") if "__pycache__" not in path.parts)
    return machine.running, {
        path: path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in paths
    }


def test_an_update_and_a_rollback_keep_what_is_the_kit_s_own(machine, archives, capsys):
    layout = machine.layout
    assert [link for link in layout.links() if not link.exists()] == []
    (key,) = layout.keys.iterdir()
    assert json.loads(key.read_text())["key"] == KEY.hex()
    assert [path.stat().st_mode & 0o77 for path in (key, layout.data, layout.hotspot)] == [0] * 3
    assert not list(layout.programs.rglob("key.json"))
    name, password = hotspot.credentials(layout.hotspot)
    assert (name, len(password)) == ("Zoë's;\\kit", 19)
    (layout.data / "kept").write_text("EEG")
    layout.settings.write_text('subject = "bob"')

    Kit(machine).install(archives / "second")
    assert machine.running == "second.mubridge"
    assert "own settings override the archive's subject" in capsys.readouterr().err
    assert hotspot.credentials(layout.hotspot) == ("1;2;", password)
    assert list(layout.current.rglob("flashing.*.pyc"))
    for expected in ("first.mubridge", "second.mubridge"):
        Kit(machine).rollback()
        assert machine.running == expected

    Kit(machine).uninstall()
    left = {path for path in layout.root.rglob("*") if not path.is_dir()}
    assert (machine.running, left) == (None, {key, layout.data / "kept", layout.settings})
    assert layout.settings.read_text() == 'subject = "bob"'


def test_a_unit_that_was_made_by_hand_is_not_replaced(tmp_path, archives):
    machine = Sandbox(tmp_path)
    unit = machine.layout.root / "etc/systemd/system/mubridge.service"
    unit.parent.mkdir(parents=True)
    unit.write_text("[Service]")
    with pytest.raises(MubridgeError, match="back its people up"):
        Kit(machine).install(archives / "station", compiled=False)
    assert unit.read_text() == "[Service]" and not machine.layout.programs.exists()


def test_the_station_s_link_lasts_and_stays_out_of_its_log(machine, archives):
    layout, links = machine.layout, []
    for _ in range(2):
        Kit(machine).install(archives / "station", compiled=False)
        links.append(Kit(machine).status()[-1])
    assert links[0] == links[1] and links[0].startswith("Pairing link: https://10.42.0.1:8750/?")
    assert sorted(path.name for path in layout.releases.iterdir()) == ["1", "3"]
    assert "power-off" in (layout.root / "etc/polkit-1/rules.d/50-mubridge.rules").read_text()
    layout.settings.write_text('listen = "127.0.0.1:0"')
    command = [layout.current / "bin/mubridge", "service", "--settings", layout.settings]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*command, "--folder", layout.data], **pipes) as service:
        assert "Keeping its data" in service.stdout.readline()
        service.terminate()
        assert "token" not in service.stdout.read()
    assert service.returncode == 0
    assert "/dev/mubridge-eeg" in (layout.data / "station/settings.toml").read_text()


def edit_manifest(folder, **changes):
    stored = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(stored | changes))


DAMAGE = {
    "does not match its checksum": lambda kit: os.truncate(min(kit.glob("wheels/*")), 100),
    "lacks secrets/key.json": lambda kit: (kit / "secrets/key.json").unlink(),
    "missing or damaged": lambda kit: os.truncate(kit / "manifest.json", 100),
    "later mubridge": lambda kit: edit_manifest(kit, version=2),
    "is for riscv64": lambda kit: edit_manifest(
        kit, platform=Platform.here()._replace(machine="riscv64")._asdict()
    ),
    "failed its self-test.*differ": lambda kit: edit_manifest(kit, answers=[[0, 1, 0]] * 5),
}


def test_a_bad_archive_changes_nothing(machine, second, tmp_path):
    before = everything(machine)
    for number, (cause, damage) in enumerate(DAMAGE.items()):
        damage(damaged := shutil.copytree(second, tmp_path / str(number)))
        with pytest.raises(MubridgeError, match=cause):
            Kit(machine).install(damaged, compiled=False)
        assert everything(machine) == before
    with pytest.raises(MubridgeError, match="no earlier release"):
        Kit(machine).rollback()


def test_a_release_that_does_not_start_is_taken_back(machine, second):
    before = everything(machine)
    machine.failing.add("second.mubridge")
    with pytest.raises(MubridgeError, match="back on release 1"):
        Kit(machine).install(second, compiled=False)
    assert everything(machine) == before


def test_installing_an_archive_again_keeps_the_way_back(machine, second):
    for _ in range(2):
        Kit(machine).install(second, compiled=False)
    machine.layout.settings.unlink()
    Kit(machine).rollback()
    assert machine.running == "first.mubridge"


def test_status_shows_the_rest_beside_a_mistake_in_the_settings(machine):
    machine.layout.settings.write_text("prot = 1")
    release, _, password, mistake = Kit(machine).status()
    assert "first.mubridge" in release and "password" in password
    assert "cannot start" in mistake and "prot is not known" in mistake


def test_the_self_test_finds_a_station_that_could_not_train(machine, archives, monkeypatch):
    def unpack(wheels, folder, real=release._unpack):
        real(wheels, folder)
        (next(folder.glob("lib/*/site-packages")) / "sklearn.py").write_text("1 / 0")

    monkeypatch.setattr(release, "_unpack", unpack)
    with pytest.raises(MubridgeError, match="failed its self-test"):
        Kit(machine).install(archives / "station", compiled=False)


def test_a_kill_at_any_step_leaves_a_whole_release(machine, archives, second):
    def killed_at(step):
        if pid := os.fork():
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9

        def fatal(function):
            def call(*arguments):
                nonlocal step
                if (step := step - 1) < 0:
                    os._exit(9)
                return function(*arguments)

            return call

        try:
            release._unpack, kit._point = fatal(release._unpack), fatal(kit._point)
            machine.restart = fatal(machine.restart)
            machine.ask_service = fatal(lambda *_: "")
            Kit(machine).install(second, compiled=False)
        finally:
            os._exit(0)

    layout, seen = machine.layout, []
    while killed_at(len(seen)):
        seen.append(Manifest.load(layout.current).bundle)
        assert [link for link in layout.links() if not link.exists()] == []
        assert len(list(layout.releases.iterdir())) <= 2
    assert len(seen) > 10 and seen == ["first.mubridge"] * (len(seen) - 1) + ["second.mubridge"]
    assert "passed" in machine.ask_service(layout.current, "--check")


def test_two_installers_do_not_run_at_once(machine, second):
    with Kit(machine)._locked(), pytest.raises(MubridgeError, match="Another installer"):
        Kit(machine).install(second)


@pytest.mark.parametrize(
    ("found", "remedy"),
    [
        (Platform("aarch64", "3.13", 41), "--target pi-trixie"),
        (Platform("aarch64", "3.10", 35), "--target jetpack-6"),
        (Platform("aarch64", "3.11", 31), "needs 64-bit"),
        (Platform("arm", "3.11", 36), "needs 64-bit"),
    ],
)
def test_another_system_is_told_its_target(found, remedy):
    with pytest.raises(MubridgeError, match=f"but this is {found}.*{remedy}"):
        targets.require(TARGETS["pi-bookworm"], found)


def test_the_installer_needs_only_the_standard_library(program, second):
    (wheel,) = second.glob("wheels/mubridge-*")
    script = "import sys; sys.path.insert(0, sys.argv[1]); import mubridge.installer.kit"
    result = mubridge("-IS", "-c", script, wheel, command=[program(OLDEST_PYTHON)])
    assert result.stderr == ""


@pytest.mark.parametrize("password", [" back\\slash ", "a=b;#c[d]%e\\s", "1;2;3;4;5;"])
def test_a_given_password_replaces_the_kit_s(tmp_path, password):
    hotspot.write(path := tmp_path / "profile", "kit", None)
    hotspot.write(path, "[kit]", password)
    assert hotspot.credentials(path) == ("[kit]", password)


def test_the_first_manifest_format_is_still_read():
    manifest = Manifest.load(STORED / "kit-1")
    assert manifest.platform == Platform("aarch64", "3.11", 36)
    assert str(manifest) == "mubridge 0.5.0 with v1-eegnet.mubridge"
    assert len(manifest.under("wheels")) > 10
