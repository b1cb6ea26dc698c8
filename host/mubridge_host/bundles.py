"""A bundle as the Python API takes it."""

from pathlib import Path
from typing import TypeAlias

from mubridge.bundle import Bundle

BundleLike: TypeAlias = Bundle | str | Path


def open_bundle(bundle: BundleLike) -> Bundle:
    return bundle if isinstance(bundle, Bundle) else Bundle.load(bundle)
