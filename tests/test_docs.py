import io
import re
import shlex

from boards import EXAMPLES
from kit import ROOT, mubridge, succeeds
from mubridge_host.controller.config_file import read_config
from mubridge_host.station.protocol import Protocol


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in blocks("docs/python.md", "python"):
        exec(example, names)
    assert names["result"].summary["control"]["hits"] >= 25
    assert names["link"].status.percent_closed > 0


def test_the_readme_s_commands_run(data, tmp_path):
    for recording in (data / "eegmmidb/S002").iterdir():
        (tmp_path / recording.name).symlink_to(recording)
    lines = re.findall(r"^mubridge (.*)", "".join(blocks("README.md", "sh")), re.MULTILINE)
    assert len(lines) == 5
    for line in lines:
        assert succeeds(
            mubridge(*shlex.split(line.replace("--speed 3", "--speed 8")), cwd=tmp_path)
        )


def test_each_test_in_the_hazard_table_exists():
    named = re.findall(r"`(test_\w+)`", (ROOT / "docs/safety.md").read_text())
    source = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(named) > 30
    assert [name for name in named if f"def {name}(" not in source] == []


def test_each_setting_of_the_examples_is_documented():
    page = (ROOT / "docs/configuration.md").read_text()
    for example in EXAMPLES.iterdir():
        sections = [value for value in read_config(example).values() if isinstance(value, dict)]
        names = [example.name, *(name for section in sections for name in section)]
        assert [name for name in names if f"`{name}`" not in page] == []


def test_the_documented_protocol_has_every_key():
    (example,) = blocks("docs/station-files.md", "toml")
    protocol = Protocol.read(io.BytesIO(example.encode()), "example")
    assert [name for name in vars(protocol) if f"\n{name} = " not in example] == []


def test_each_wiring_diagram_has_its_example_s_pins():
    page = (ROOT / "docs/wiring.md").read_text()
    diagrams = re.findall(r"`(\S+\.toml)`\n.*?```(.*?)```", page, re.DOTALL)
    assert len(diagrams) == 2
    for name, diagram in diagrams:
        pins = re.findall(r"_pin = (\d+)", (EXAMPLES / name).read_text())
        assert sorted(re.findall(r"GP(\d+)", diagram)) == sorted(pins)
