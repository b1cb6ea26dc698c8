"""Cells for a CSV file that somebody will open in a spreadsheet."""

from typing import Any


def as_text(value: Any) -> Any:
    """Marks a string that would otherwise be run as a formula. Other values pass unchanged."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value
