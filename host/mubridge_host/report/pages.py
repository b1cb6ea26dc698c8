"""Fills a report's template."""

import math
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def render(template: str, **values: Any) -> str:
    """`template` is a path inside this package."""
    pages = Environment(
        loader=PackageLoader("mubridge_host", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["percent"] = lambda share: "n/a" if math.isnan(share) else f"{share:.0%}"
    return pages.get_template(template).render(values)
