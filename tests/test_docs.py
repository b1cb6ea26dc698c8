import re
import shlex

from kit import ROOT, mubridge, succeeds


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
