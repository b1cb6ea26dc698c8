"""The participants table: each person's group, affected side and conditions."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from mubridge.errors import MubridgeError
from mubridge_host.tables import MISSING, read_table

_NAME = ("participant_id", "participant", "subject_id", "subject", "person", "id")
_GROUP = ("group", "cohort", "diagnosis")
_WEAK = ("affected", "paretic", "paralysis", "impaired")
_LIMBS = ("_side", "side", "_hand", "hand", "_arm", "_limb")
_AFFECTED = (*(weak + limb for weak in _WEAK for limb in _LIMBS), "affected")
_CONDITION, _FILES = ("condition", "paradigm"), ("files", "file")
_SIDES = {"left": "left", "l": "left", "right": "right", "r": "right"}
_MOST_CONDITIONS = 100


@dataclass
class Participant:
    name: str
    group: str
    affected: str  #: the hand, or empty
    #: (condition, file patterns). Without patterns, it is the condition of every file.
    conditions: list[tuple[str, list[str]]] = field(default_factory=list)


def identity(name: str) -> str:
    """`sub-01`, `S001` and `1` are one person, since a spreadsheet drops leading zeros."""
    bare = re.sub(r"^(sub(ject)?[-_ ]*|s(?=\d))", "", name.strip().casefold())
    return re.sub(r"(?<!\d)0+(?=\d)", "", re.sub(r"(?<=\d)[.,]0+$", "", bare))


def read_participants(path: str | Path) -> dict[str, Participant]:
    """By `identity`. A person has one row, or one for each condition."""
    table = read_table(path, *_NAME)
    columns = [table.find(*names) for names in (_NAME, _GROUP, _AFFECTED, _CONDITION, _FILES)]
    lesion = next((name for name in table.columns if re.match("lesion.*(side|hemi)", name)), None)
    if lesion and not columns[2]:
        raise MubridgeError(
            f"{table.name} has {lesion} but no affected_side. Add that column, with the weak "
            "hand: left or right. It is usually opposite the lesion."
        )
    people: dict[str, Participant] = {}
    for row in table.rows:
        cells = [" ".join(row.cells[column].split()) if column else "" for column in columns]
        name, *rest = ("" if cell.casefold() in MISSING else cell for cell in cells)
        group, side, condition, files = (cell.lower() for cell in rest)
        where = f"In {table.name}, line {row.line}"
        if not name:
            raise MubridgeError(f"{where} names nobody. Fill in {columns[0]}, or delete the line.")
        affected = _SIDES.get(side.removesuffix(" hand").removesuffix(" side"), "")
        if side and not affected:
            raise MubridgeError(
                f"{where}, {columns[2]} is {side[:40]!r}. Write left or right, or leave it empty."
            )
        person = people.setdefault(identity(name), Participant(name, group, affected))
        if group not in ("", person.group) or affected not in ("", person.affected):
            raise MubridgeError(
                f"{where} gives {name} another group or side than an earlier line. Correct one."
            )
        if condition:
            patterns = [part.strip() for part in re.split("[,;|]", files) if part.strip()]
            person.conditions.append((condition, patterns))
        if len(person.conditions) > _MOST_CONDITIONS:
            raise MubridgeError(f"{where}, {name} has over {_MOST_CONDITIONS} rows. Use patterns.")
    return people
