"""A region's photo model: a reader for each kind of photo, as far as it has earned one."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from hazegrid.crowd.album import Snap
from hazegrid.crowd.comparison import LEAST_OF_A_VIEW, Comparison, Table
from hazegrid.crowd.reader import Reader, earn
from hazegrid.domain.photos import PhotoModelReport

# Errors that no held-out record can show, on the log scale.
OTHER_CAMERA = 0.2  # the view is known only through other devices
NO_STATION = 0.1  # the view's usual air was interpolated
SAMPLE = 400


class Measurement(NamedTuple):
    air: float  # the log concentration
    error: float


class PhotoModel(BaseModel):
    readers: dict[str, Reader] = {}
    report: PhotoModelReport = PhotoModelReport()

    @classmethod
    def fit(cls, snaps: Sequence[Snap]) -> Self:
        table = Table(snaps)
        by_view, by_device = table.by_view(), table.by_device()
        model = cls(report=PhotoModelReport(labelled_photos=int(table.labelled.sum())))
        for kind, comparison, held_out in (
            ("labelled_view", by_view, None),
            ("repeated_view", by_view, table.views),
            ("first_view", by_device, table.devices),
        ):
            rows = table.labelled & (comparison.compared >= LEAST_OF_A_VIEW)
            reader, record = earn(
                comparison.change[rows],
                (table.air - comparison.usual_air)[rows],
                table.days[rows],
                None if held_out is None else held_out[rows],
            )
            setattr(model.report, kind, record)
            if reader:
                model.readers[kind], model.report.ready = reader, True
        return model

    def measure(self, snap: Snap, earlier: Sequence[Snap]) -> Measurement | None:
        """By the surest reader that applies. None if none has earned a say."""
        known = [each for each in earlier if each.air is not None and each.day != snap.day]
        found: list[Measurement | None] = []
        if same_view := [each for each in known if each.view == snap.view]:
            table = Table([*same_view, snap])
            labelled = sum(each.labelled for each in same_view) >= LEAST_OF_A_VIEW
            kind, doubt = ("labelled_view", 0.0) if labelled else ("repeated_view", NO_STATION)
            found.append(self._read(kind, table.by_view(), doubt))
            found.append(self._read(kind, table.by_view(own_device=False), doubt + OTHER_CAMERA))
        if "first_view" in self.readers:
            own = [each for each in known if each.device == snap.device]
            others = [each for each in known if each.device != snap.device]
            # A few hundred give the usual photo well enough, at a fixed cost.
            table = Table([*own[-SAMPLE:], *others[:: len(others) // SAMPLE + 1], snap])
            found.append(self._read("first_view", table.by_device(), 0.0))
        return min(filter(None, found), key=lambda each: each.error, default=None)

    def _read(self, kind: str, comparison: Comparison, doubt: float) -> Measurement | None:
        """Of the comparison's last photo."""
        reader = self.readers.get(kind)
        if not reader or comparison.compared[-1] < LEAST_OF_A_VIEW:
            return None
        air = float(comparison.usual_air[-1]) + reader.read(comparison.change[-1])
        return Measurement(air, float(np.hypot(reader.error, doubt)))
