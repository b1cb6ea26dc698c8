"""Times that are written as dates or times of day."""

import re
import warnings
from contextlib import suppress

import numpy as np

_CLOCK = re.compile(
    r"(?:(\d{4}-\d\d-\d\d)[ T])?(\d\d?:\d\d:\d\d)([.,]\d+)?\s*(Z|[-+]\d\d:?\d\d)?", re.ASCII
)


def is_clock(text: str) -> bool:
    return bool(_CLOCK.fullmatch(text.strip()))


def clock_seconds(cells: list[str]) -> np.ndarray:
    """Since 1970, or since midnight where there is no date. NaN for what is neither."""
    texts = [text.strip().replace(",", ".") for text in cells]
    dated = [
        text if text[4:5] == "-" else f"1970-01-01T{'0' * (text[1:2] == ':')}{text}"
        for text in texts
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy warns of a time zone, and then applies it
        try:
            stamps = np.array(dated, "datetime64[us]")
        except ValueError:
            stamps = np.full(len(dated), "NaT", "datetime64[us]")
            for index, text in enumerate(dated):
                with suppress(ValueError):
                    stamps[index] = text
    return (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def past_midnight(seconds: np.ndarray) -> np.ndarray:
    """Times of day, counted on into the next."""
    return seconds + 86400 * np.cumsum(np.diff(seconds, prepend=seconds[:1]) < -80000)
