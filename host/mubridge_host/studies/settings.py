"""What every recipe is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mubridge_host.analysis.crowd import Crowd


@dataclass(frozen=True)
class Settings:
    crowd: Crowd
    scratch: Path  #: a folder that is removed afterwards
    networks: bool
    reference: str | Sequence[str] | None
    ica: bool
    seed: int
    reading: Mapping[str, Any]
