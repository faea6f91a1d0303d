"""Faults, in words for the person who sent the data."""

import reprlib
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import ValidationError

RefusalCode = Literal[
    "malformed", "invalid", "unknown", "too-late", "ahead", "limit", "value-dropped",
    "withdrawn", "retired",
    # Of what phones send.
    "blocked", "erased", "impossible-travel",
    # Of photos only.
    "unreadable", "too-large", "night", "indoors", "close-up", "screenshot", "blurred", "no-sky",
    "no-time", "no-position", "outside-region", "too-old", "seen-before", "new-view",
    "no-photo-model",
]  # fmt: skip


def describe(fault: Mapping[str, Any], quote: bool = True) -> str:
    """One entry of `ValidationError.errors()`: the field, its value, and what is wrong."""
    field = ".".join(str(part)[:64] for part in fault["loc"])
    if fault["type"] == "missing":
        return f"{field} is missing"
    if fault["type"] == "extra_forbidden":
        return f"{field} is not a known field"
    cause = str(fault["msg"]).removeprefix("Value error, ")[:300]
    value = f" is {reprlib.repr(fault['input'])}" if quote else ""
    return f"{field}{value}: {cause}" if field else cause


def explain(error: ValidationError, quote: bool = True) -> str:
    return "; ".join(describe(fault, quote) for fault in error.errors()[:5])


class UserError(Exception):
    """Something that the operator can mend. The command prints the message, and no traceback."""


class Refused(Exception):
    """One record cannot be used."""

    def __init__(self, code: RefusalCode, reason: str) -> None:
        super().__init__(reason)
        self.code, self.reason = code, reason
