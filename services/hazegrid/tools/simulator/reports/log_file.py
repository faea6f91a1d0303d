"""Reads a CSV log of a real crowd's reports, to fit the simulator's parameters to."""

from datetime import datetime
from pathlib import Path

import numpy as np

from hazegrid.cityfiles.tables import SimpleTable
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import parse_zone
from hazegrid.runtime.console import REFUSALS_SHOWN, echo
from hazegrid.tools.simulator.reports.fitting import ReportLog
from hazegrid.tools.simulator.reports.parameters import BIN_HOURS

LOG_COLUMNS = ("user", "time", "place", "type")
MAX_NAME_LENGTH = 200  # NumPy pads every string in an array to the longest


def read_log(path: Path, timezone: str | None) -> ReportLog:
    """Reads a log with the columns user, time, place and type, and prints the rows left out.

    Days and time bins follow the times as written. If `timezone` is given, times that have a UTC
    offset are first converted to that zone.
    """
    try:
        zone = parse_zone(timezone) if timezone else None
    except ValueError as error:
        raise UserError(str(error)) from None
    rows, errors = [], []
    for row in SimpleTable(path, LOG_COLUMNS):
        try:
            user, written, place, kind = (row.cells[column] for column in LOG_COLUMNS)
            time = datetime.fromisoformat(written)
            time = time.astimezone(zone) if zone and time.tzinfo else time
        except KeyError as missing:
            errors.append(f"{row.ref}: {row.error or f'{missing.args[0]} is missing'}")
        except (ValueError, OverflowError):
            errors.append(f"{row.ref}: time is {written[:40]!r}: write it as 2025-03-01 08:00")
        else:
            user, place, kind = (text[:MAX_NAME_LENGTH] for text in (user, place, kind))
            rows.append((user, time.toordinal() - 1, time.hour // BIN_HOURS, place, kind))
    if errors:
        echo(f"{len(errors):,} rows left out:")
    for fault in errors[:REFUSALS_SHOWN]:
        echo(f"  {fault}")
    if not rows:
        raise UserError(f"{path} holds no usable report")
    return ReportLog(*(np.array(column) for column in zip(*rows, strict=True)))
