"""Users' text in a CSV file."""

import re

FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+$)")


def as_text(cell: str) -> str:
    """A spreadsheet would run a name such as =1+1."""
    return "'" + cell if FORMULA.match(cell) else cell
