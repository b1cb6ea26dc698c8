"""Values that a person typed, into a form or a TOML file."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

from mubridge.errors import MubridgeError
from mubridge.toml_file import tidy_keys

_NUMBER = re.compile(r"[+-]?(\d{1,9}([.,]\d{1,2})?|[.,]\d{1,2})")
_CHANGES_DIRECTION = ("LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")


class Fields:
    """A missing or empty value gives the default, and is an error where there is none."""

    def __init__(self, values: Mapping[str, Any], owner: str = "") -> None:
        self._owner = owner
        try:
            self._values = tidy_keys(values)
        except ValueError as error:
            raise self.error(str(error)) from error
        self._asked: list[str] = []

    def error(self, problem: str) -> MubridgeError:
        if self._owner:
            return MubridgeError(f"In {self._owner}, {problem}.")
        return MubridgeError(f"{problem[0].upper()}{problem[1:]}.")

    def _wrong(self, name: str, wanted: str) -> MubridgeError:
        label = name if self._owner else re.sub("_s$", " time", name).replace("_", " ")
        return self.error(f"{label} must be {wanted}")

    def _get(self, name: str, default: Any) -> Any:
        self._asked.append(name)
        value = self._values.get(name, "")
        value = " ".join(value.split()) if isinstance(value, str) else value
        if value == "" and default is None:
            raise self._wrong(name, "given" if self._owner else "filled in")
        return default if value == "" else value

    def text(self, name: str, longest: int, default: str | None = None) -> str:
        value = self._get(name, default)
        if not isinstance(value, str) or len(value) > longest or any(map(_is_control, value)):
            raise self._wrong(name, f"plain text of up to {longest} letters")
        if value and all(unicodedata.category(letter) in ("Cf", "Zs") for letter in value):
            raise self._wrong(name, "visible")
        return unicodedata.normalize("NFC", value)

    def number(self, name: str, low: float, high: float, default: float | None = None) -> float:
        value = self._get(name, default)
        if isinstance(value, str) and _NUMBER.fullmatch(value):
            value = float(value.replace(",", "."))
        if (
            isinstance(value, bool)
            or not isinstance(value, int | float)
            or not low <= value <= high
        ):
            raise self._wrong(name, f"a number from {low:g} to {high:g}")
        return float(value)

    def whole(self, name: str, low: int, high: int, default: int | None = None) -> int:
        value = self.number(name, low, high, default)
        if not value.is_integer():
            raise self._wrong(name, "a whole number")
        return int(value)

    def choice(self, name: str, options: Collection[str], default: str | None = None) -> str:
        value = str(self._get(name, default)).lower()
        if value not in options:
            raise self._wrong(name, f"one of {', '.join(options)}")
        return value

    def flag(self, name: str, default: bool) -> bool:
        return self.choice(name, ("true", "false", "yes", "no"), str(default)) in ("true", "yes")

    def words(self, name: str, default: tuple[str, ...] | None = None) -> tuple[str, ...]:
        """A list, or one text with separators. An empty place would shift those after it."""
        value = self._get(name, default)
        if isinstance(value, str):
            value = re.split(" ?[,;] ?" if re.search("[,;]", value) else " ", value.strip(",; "))
        if not isinstance(value, list | tuple) or not all(
            isinstance(word, str) and word.strip() for word in value
        ):
            raise self._wrong(name, "a list of names, with no empty place")
        return tuple(word.strip() for word in value)

    def choices(
        self, name: str, options: Collection[str], default: tuple[str, ...] | None = None
    ) -> tuple[str, ...]:
        chosen = tuple(dict.fromkeys(word.lower() for word in self.words(name, default)))
        if not chosen or not set(chosen) <= set(options):
            raise self._wrong(name, f"some of {', '.join(options)}")
        return chosen

    def check_format(self, known: int) -> None:
        if self.whole("format", 1, 9999, 1) > known:
            raise self.error("the format is that of a later mubridge. Upgrade this one")

    def refuse_others(self) -> None:
        """A misspelt name must not pass for its default."""
        if unknown := [name for name in self._values if name not in self._asked]:
            known = ", ".join(self._asked)
            raise self.error(f"{unknown[0][:40]} is not known. The names are {known}")


def _is_control(letter: str) -> bool:
    return (
        unicodedata.category(letter) in ("Cc", "Cs")
        or unicodedata.bidirectional(letter) in _CHANGES_DIRECTION
    )
