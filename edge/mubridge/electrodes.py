"""Channel names: how they match, and where on the head they are."""

import re
from collections.abc import Sequence

from mubridge.errors import MubridgeError

MOTOR_MONTAGE = ("FC3", "FC4", "C3", "Cz", "C4", "CP3", "CPz", "CP4")

# Rows of the 10-05 system, in steps of 10% of the head from the vertex towards the nose.
_ROWS = {
    "N": 5, "Fp": 4, "AFp": 3.5, "AF": 3, "AFF": 2.5, "F": 2, "FFC": 1.5, "FFT": 1.5, "FC": 1,
    "FT": 1, "FCC": 0.5, "FTT": 0.5, "C": 0, "T": 0, "CCP": -0.5, "TTP": -0.5, "CP": -1, "TP": -1,
    "CPP": -1.5, "TPP": -1.5, "P": -2, "PPO": -2.5, "PO": -3, "POO": -3.5, "O": -4, "I": -5,
}  # fmt: skip
_ROW_SPELLING = {row.casefold(): row for row in _ROWS}
_OLD_NAMES = {"T3": "T7", "T4": "T8", "T5": "P7", "T6": "P8"}
_DECORATION = re.compile(r"^eeg[\s:_-]+|[\s_-]+(ref|le|ar|avg|a1|a2|m1|m2)$", re.IGNORECASE)
_ELECTRODE = re.compile(r"([a-z]+?)(z|[1-9]|10)(h?)", re.IGNORECASE)


def clean_name(name: str) -> str:
    """`C3..`, `EEG C3-REF` and `c3` all give `C3`. Other names keep their spelling."""
    name = "".join(filter(str.isprintable, name))
    bare = _DECORATION.sub("", name.strip(" ."))
    match = _ELECTRODE.fullmatch(bare)
    if match and match[1].casefold() in _ROW_SPELLING:
        return _ROW_SPELLING[match[1].casefold()] + (match[2] + match[3]).lower()
    return name.strip()


def _identity(name: str) -> str:
    cleaned = clean_name(name)
    return _OLD_NAMES.get(cleaned, cleaned).casefold()


def position(name: str) -> tuple[float, float] | None:
    """Grid steps (rightward, forward) from Cz, or None if the name is no 10-05 electrode."""
    match = _ELECTRODE.fullmatch(_identity(name))
    if not match or match[1] not in _ROW_SPELLING:
        return None
    number = 0 if match[2] == "z" else int(match[2])
    outward = (number + 1) // 2 - (0.5 if match[3] else 0)
    return (-outward if number % 2 else outward), _ROWS[_ROW_SPELLING[match[1]]]


def is_sensorimotor(name: str) -> bool:
    """True from FC5 to CP6: the strip over the motor and somatosensory cortex."""
    place = position(name)
    return place is not None and abs(place[0]) <= 3 and abs(place[1]) <= 1


def shared(names: Sequence[str], others: Sequence[str]) -> list[str]:
    """Those of `names` that are also among `others`."""
    identities = set(map(_identity, others))
    return [name for name in names if _identity(name) in identities]


def pick(wanted: Sequence[str], available: Sequence[str], owner: str) -> list[int]:
    """Where each wanted channel is among those that `owner` has."""
    if len({_identity(name) for name in wanted}) < len(wanted):
        raise MubridgeError(f"A channel is named twice in {', '.join(wanted)}. Name each once.")
    identities = [_identity(name) for name in available]
    if missing := [name for name in wanted if _identity(name) not in identities]:
        raise MubridgeError(
            f"{owner} has no channel {', '.join(missing)}. It has {', '.join(available)}. "
            "If those names are wrong, give the right ones with --montage."
        )
    if twice := [name for name in wanted if identities.count(_identity(name)) > 1]:
        raise MubridgeError(
            f"{owner} has more than one channel {', '.join(twice)}. "
            "Give each channel its own name with --montage."
        )
    return [identities.index(_identity(name)) for name in wanted]


def apply_montage(montage: Sequence[str], inputs: int, owner: str) -> tuple[str, ...]:
    """Names for all of a source's inputs. Those past the montage's end are unused (`-`)."""
    if len(montage) > inputs:
        raise MubridgeError(
            f"--montage names {len(montage)} channels, but {owner} has {inputs}. "
            "Give one name for each input, in order."
        )
    return tuple(map(clean_name, montage)) + ("-",) * (inputs - len(montage))


def has_all(wanted: Sequence[str], available: Sequence[str]) -> bool:
    return len(shared(wanted, available)) == len(wanted)
