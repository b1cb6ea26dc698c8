"""What `mubridge doctor` tries. Each check yields findings, and a failure's text has its remedy."""

from typing import NamedTuple


class Finding(NamedTuple):
    passed: bool | None  #: None for a note: a plain fact, or something that could not be checked
    text: str

    def __str__(self) -> str:
        mark = "note" if self.passed is None else "ok" if self.passed else "FAIL"
        return f"{mark:4}  {self.text}"
