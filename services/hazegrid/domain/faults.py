"""Faults, in words for the person who sent the data."""

import reprlib
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from hazegrid.domain.messages import RefusalCode


def describe(fault: Mapping[str, Any]) -> str:
    """One entry of `ValidationError.errors()`: the field, its value, and what is wrong."""
    field = ".".join(str(part)[:64] for part in fault["loc"])
    if fault["type"] == "missing":
        return f"{field} is missing"
    if fault["type"] == "extra_forbidden":
        return f"{field} is not a known field"
    cause = str(fault["msg"]).removeprefix("Value error, ")[:300]
    return f"{field} is {reprlib.repr(fault['input'])}: {cause}" if field else cause


def explain(error: ValidationError) -> str:
    return "; ".join(describe(fault) for fault in error.errors()[:5])


class UserError(Exception):
    """Something that the operator can mend. The command prints the message, and no traceback."""


class Refused(Exception):
    """One record cannot be used."""

    def __init__(self, code: RefusalCode, reason: str) -> None:
        super().__init__(reason)
        self.code, self.reason = code, reason
