"""Parses numbers that may have a decimal point or a decimal comma, and thousands separators."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Literal

DecimalMark = Literal[".", ","]

GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
DECIMAL = {mark: re.compile(rf"[+-]?[\d.,'\s]*\{mark}\d+([eE][+-]?\d+)?") for mark in ".,"}
SPACED = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3}\b)")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Returns the marks (point or comma) that at least one cell clearly uses as a decimal mark."""
    return {
        mark
        for cell in cells
        for mark in ".,"
        if mark in cell and DECIMAL[mark].fullmatch(cell) and not GROUPED[mark].fullmatch(cell)
    }


def plain_number(cell: str, is_decimal: Callable[[str, str], bool]) -> str:
    """Rewrites a number with a decimal point and no thousands separators.

    For an ambiguous cell such as 1,200, `is_decimal(mark, cell)` decides what the mark means.

    >>> plain_number("1.234,5", lambda mark, cell: False)
    '1234.5'
    """
    text = SPACED.sub("", unicodedata.normalize("NFKC", cell).replace("−", "-"))
    if "," in text and "." in text:
        grouping, decimal = sorted(",.", key=text.rindex)
        if not GROUPED[grouping].fullmatch(text.rpartition(decimal)[0]):
            return cell
        return text.replace(grouping, "").replace(",", ".")
    mark = "," if "," in text else "."
    if GROUPED[mark].fullmatch(text) and (text.count(mark) > 1 or not is_decimal(mark, cell)):
        return text.replace(mark, "")
    return text.replace(",", ".") if DECIMAL[mark].fullmatch(text) else text
