"""Every page's commands, options, Python examples and links."""

import re
import shlex
from pathlib import Path

import click
import numpy as np
import pytest
import torch
from click.testing import CliRunner

from kit import PHYSIONET_EVENTS, ROOT
from mubridge import Bundle
from mubridge.cli import main
from mubridge.emulator.user import SimulatedUser
from mubridge_host.calibration import record_calibration

PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
COMMANDS = {name: main.get_command(None, name) for name in main.list_commands(None)}
# These need devices, a network or the wall clock. Their own tests run them.
LIVE = ("bench", "demo", "deploy", "doctor", "download", "emulate", "fit", "flash", "run")
LIVE += ("service", "station")
PLACEHOLDER = re.compile(r"\.\.\.|…|[\[$]|\b(BUNDLE|FILE|FOLDER|OUT)\b")


def examples(page):
    """In order: ("python", code) and ("command", its words after `mubridge`)."""
    for language, block in re.findall(r"```(\w*)\n(.*?)```", PAGES[page].read_text(), re.DOTALL):
        if language == "python":
            yield "python", block
        for line in re.findall(r"^(?:\$ )?mubridge (.*)", block.replace("\\\n", " "), re.MULTILINE):
            yield "command", line


def runs_here(kind, text):
    return kind == "python" or not (text.split()[0] in LIVE or PLACEHOLDER.search(text))


def option_names(command):
    options = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
    return [{*option.opts, *option.secondary_opts} for option in options]


def test_each_documented_command_has_its_options():
    lines = [text for page in PAGES for kind, text in examples(page) if kind == "command"]
    for page in PAGES.values():
        lines += re.findall(r"`mubridge ([a-z][^`]*)`", page.read_text())
    assert len(lines) > 80
    for line in lines:
        known = {"--help"}.union(*option_names(COMMANDS[line.split()[0]]))
        assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", line.split("#")[0])) <= known, line


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_documented(name):
    written = set(re.findall(r"--?[a-z][\w-]*", "".join(p.read_text() for p in PAGES.values())))
    assert [names for names in option_names(COMMANDS[name]) if not names & written] == []


def test_each_link_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page in [*PAGES.values(), ROOT / "CHANGELOG.md", *ROOT.glob("models/*/*.md")]:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []
    assert [name for name in PAGES if f"/{name})" not in PAGES["README.md"].read_text()] == [
        "README.md"
    ]


def write_tables(raw, name):
    header = ",".join(["time", *raw.ch_names])
    rows = np.column_stack([raw.times, raw.get_data(units="uV").T])
    np.savetxt(f"{name}.csv", rows, "%.3f", ",", header=header, comments="")
    cues = [f"{each['onset']},{each['duration']},{each['description']}" for each in raw.annotations]
    Path("cues").mkdir(exist_ok=True)
    Path(f"cues/{name}.csv").write_text("\n".join(["onset,duration,label", *cues]))


@pytest.fixture
def reader_s_files(data, tmp_path, monkeypatch):
    """What the pages suppose that their reader has, kept small."""
    monkeypatch.chdir(tmp_path)
    links = {"mine.edf": "eegmmidb/S002/S002R12.edf", "OBCI_0A.TXT": "openbci/sd-card-hex.TXT"}
    links |= {f"S002R{run}.edf": f"eegmmidb/S002/S002R{run}.edf" for run in ("04", "08", "12")}
    links |= {f"day1-run{run}.xdf": f"daisy-days/day1-run{run}.xdf" for run in (1, 2)}
    for person, runs in {"S001": (3, 4), "S002": (7, 8), "S004": (11, 12)}.items():
        Path("eegmmidb", person).mkdir(parents=True)
        links |= {f: f for f in (f"eegmmidb/{person}/{person}R{run:02d}.edf" for run in runs)}
    for name, source in links.items():
        Path(name).symlink_to(data / source)
    user = SimulatedUser()
    for name in ("run1", "run2"):
        raw = record_calibration(user, trials=5)
        write_tables(raw, name)
        raw.annotations.rename({"rest": "Stimulus/S  3", "left": "Stimulus/S  1"})
        raw.annotations.rename({"right": "Stimulus/S  2"})
        raw.export(f"{name}.vhdr", verbose="ERROR")


# test_docs.py runs these two, since they hold live examples.
RUN_HERE = [
    page
    for page in PAGES
    if page not in ("README.md", "python.md") and any(runs_here(*e) for e in examples(page))
]


@pytest.mark.parametrize("page", RUN_HERE)
def test_the_examples_run(page, reader_s_files):
    names = {
        "torch": torch,
        "network": torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(8 * 320, 3)),
        "bundle": Bundle.load("builtin:hands-8"),
        "folder": "eegmmidb/S002",
        "events": PHYSIONET_EVENTS,
    }
    for kind, text in filter(lambda example: runs_here(*example), examples(page)):
        if kind == "python":
            exec(text, names)
            continue
        words = []
        for word in shlex.split(text.replace("--jobs 4", "--jobs 1"), comments=True):
            words += sorted(map(str, Path().glob(word))) or [word] if "*" in word else [word]
        if words[0] == "study":  # kept short; test_studies.py trains the networks
            words += ["--no-networks"] + ["--people", "3"] * ("--simulate" in words)
        result = CliRunner().invoke(main, words)
        assert result.exit_code == 0, (text, result.output, result.exception)
        assert result.stdout
