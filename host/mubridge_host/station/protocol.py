"""A calibration's cues and timing, from a TOML file."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from mubridge.fields import Fields
from mubridge.status import SIDES
from mubridge.toml_file import read_toml
from mubridge_host.station.prescription import PASSIVE, other_side

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent / "shipped_protocols"
RELAX = "relax"
TASKS = ("attempt", "imagine", "move", PASSIVE)
FEWEST_TRIALS = 6
LONGEST_MINUTES = 90
_IN_A_BLOCK = 3


@dataclass(frozen=True)
class Protocol:
    title: str
    explanation: str
    task: str
    cues: tuple[str, ...]
    trials: int  #: of each cue, in each run
    runs: int
    warning_s: float
    trial_s: float
    rest_s: float
    jitter_s: float
    stop_early: bool

    @classmethod
    def read(cls, file: IO[bytes], name: str) -> "Protocol":
        fields = Fields(read_toml(file, name, cls.__dataclass_fields__).unwrap(), name)
        fields.check_format(FORMAT_VERSION)
        task = fields.choice("task", TASKS, "attempt")
        usual_cues = ("affected",) if task == PASSIVE else ("affected", RELAX)
        protocol = cls(
            title=fields.text("title", 60),
            explanation=fields.text("explanation", 200, ""),
            task=task,
            cues=fields.choices("cues", ("affected", "unaffected", RELAX), usual_cues),
            trials=fields.whole("trials", FEWEST_TRIALS, 100, 24),
            runs=fields.whole("runs", 1, 10, 1),
            warning_s=fields.number("warning_s", 0, 5, 0),
            trial_s=fields.number("trial_s", 2, 10, 4),
            rest_s=fields.number("rest_s", 3, 30, 3),
            jitter_s=fields.number("jitter_s", 0, 5, 1),
            stop_early=fields.flag("stop_early", True),
        )
        fields.refuse_others()
        if "affected" not in protocol.cues:
            raise fields.error("cues must include affected")
        if task == PASSIVE and RELAX in protocol.cues:
            raise fields.error("a passive task is all relaxing. Take relax out of cues")
        if protocol.minutes > LONGEST_MINUTES:
            raise fields.error(f"the trials take over {LONGEST_MINUTES} minutes. Ask for fewer")
        return protocol

    @classmethod
    def load(cls, path: Path) -> "Protocol":
        with path.open("rb") as file:
            return cls.read(file, path.name)

    @property
    def minutes(self) -> int:
        each_s = self.warning_s + self.trial_s + self.rest_s + self.jitter_s / 2
        return max(1, round(self.runs * self.trials * len(self.cues) * each_s / 60))

    def labels(self, affected: str) -> list[str]:
        """Its cues as a recording names them: left, right or relax."""
        assert affected in SIDES
        names = {"affected": affected, "unaffected": other_side(affected), RELAX: RELAX}
        return [names[cue] for cue in self.cues]


def shuffled(labels: list[str], trials: int, chance: random.Random) -> list[str]:
    """Balanced in short blocks, so that drift and an early stop favour no cue."""
    order = []
    for done in range(0, trials, _IN_A_BLOCK):
        block = labels * min(_IN_A_BLOCK, trials - done)
        order += chance.sample(block, len(block))
    return order
