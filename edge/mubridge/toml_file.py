"""TOML files that users write."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import IO, Any

import tomlkit
from tomlkit.exceptions import KeyAlreadyPresent, ParseError, TOMLKitError

from mubridge.errors import MubridgeError

LARGEST_BYTES = 100_000
_SETTING = r"""^([\w"' \t.-]+=[ \t]*)"""
_END = r"(?=[ \t]*(?:#|$))"
# With three digits after it, a comma could be marking thousands.
_DECIMAL_COMMA = re.compile(rf"{_SETTING}([+-]?\d+),(\d\d?){_END}", re.MULTILINE)
_TRUTH = re.compile(rf"{_SETTING}(true|false){_END}", re.MULTILINE | re.IGNORECASE)
#: By the look of the line that fails. The first that fits is given.
_REMEDIES = {
    "[\u2018-\u201f]": 'Use straight quotes, ", and not curly ones',
    "\u00a0": "Retype its spaces, since one is a no-break space",
    r"^\s*\[": "Write a section's name alone on its line, such as [link]",
    r"^[^=]*$": "Write a setting as name = value, or start a remark with #",
    r"^\s*\w+ +\w.*=": "Write the name with _ for each space",
    r"=\s*(#|$)": "Give it a value, or take the line out",
    r"=\s*[+-]?\d[\d.,' ]*(#|$)": "Write a number like 3000 or 3.5, with no mark for thousands",
    r"=\s*[+-]?\d[\d.,]*\s*[^\W\d]+\s*(#|$)": "Write the number without its unit",
    r"=\s*\[": 'Write a list like ["a", "b"]',
    r'=\s*".*\\': "Put text that holds a backslash in single quotes",
    "": 'Write each setting on its own line, with any text in quotes: name = "text"',
}


def read_toml(file: IO[bytes], name: str, keys: Iterable[str]) -> tomlkit.TOMLDocument:
    """Slips that can mean only one thing are mended. `keys` are the top level's known names."""
    data = file.read(LARGEST_BYTES + 1)
    if len(data) > LARGEST_BYTES:
        raise MubridgeError(f"{name} is too large for a configuration. Give a .toml file.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise MubridgeError(
            f"{name} is not TOML in UTF-8 at line {line}. Save it as plain text in UTF-8."
        ) from error
    with suppress(TOMLKitError, RecursionError):
        return tomlkit.parse(text)
    lines = re.split(r"\r\n?|\n", text)
    mended = "\n".join(_titles_as_comments(lines, ("format", *keys)))
    mended = _DECIMAL_COMMA.sub(r"\1\2.\3", mended)
    mended = _TRUTH.sub(lambda found: found[1] + found[2].lower(), mended)
    try:
        return tomlkit.parse(mended)
    except (TOMLKitError, RecursionError) as error:
        raise MubridgeError(f"{name} is not TOML{_explain(error, lines)}.") from error


def _titles_as_comments(lines: list[str], keys: Collection[str]) -> list[str]:
    """A line that starts with a known name is a setting that lacks its `=`, and is no title."""
    known = tuple(f"{key}_" for key in keys)
    for count, line in enumerate(map(str.strip, lines)):
        words = re.sub(r"\W+", "_", line.lower()) + "_"
        if re.match(r"\[|[^#=][^=]*=|[\w-]+ *:", line) or words.startswith(known):
            titles = [re.sub(r"^(?=\s*[^#\s])", "# ", above) for above in lines[:count]]
            return titles + lines[count:]
    return lines


def _explain(error: Exception, lines: list[str]) -> str:
    for cause in (error, error.__cause__):
        if isinstance(cause, KeyAlreadyPresent):  # found too late for its line to be right
            return f": {str(cause).rstrip('.')}. Give each name once"
    if not isinstance(error, ParseError):
        return f": {str(error).rstrip('.')}. Correct it"
    number = min(max(error.line, 1), len(lines))
    line = lines[number - 1].strip(" \t")[:200]
    remedy = next(words for look, words in _REMEDIES.items() if re.search(look, line))
    with suppress(TOMLKitError):
        tomlkit.parse(line)
        remedy = "Close the list or the quotes that start above it"
    return f" at line {number}, {line[:60]!r}. {remedy}"


def tidy_key(written: str) -> str:
    """`Arm-Pin` and `"arm pin"` are `arm_pin`."""
    return re.sub(r"[ -]", "_", written.lower())


def tidy_keys(table: Mapping[str, Any]) -> dict[str, Any]:
    tidied = {}
    for written, value in table.items():
        if (name := tidy_key(written)) in tidied:
            raise ValueError(f"{name} is given twice")
        tidied[name] = value
    return tidied
