"""Makes users' text safe to write into a CSV file."""

import re

FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+$)")


def escape_formula(cell: str) -> str:
    """Prefixes a quote to text such as =1+1, which a spreadsheet would run as a formula."""
    return "'" + cell if FORMULA.match(cell) else cell
