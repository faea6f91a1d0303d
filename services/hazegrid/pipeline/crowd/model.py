"""A region's photo model: a reader for each kind of photo, as far as it has earned one."""

from typing import Self

import numpy as np
from pydantic import BaseModel

from hazegrid.domain.arrays import Array
from hazegrid.messages.grid import PhotoEstimate
from hazegrid.messages.photos import PhotoModelReport
from hazegrid.pipeline.crowd.comparison import LEAST_OF_A_VIEW, Comparison, Table
from hazegrid.pipeline.crowd.reader import Occasions, Reader, earn
from hazegrid.pipeline.crowd.snaps import Snaps

# Lasting errors that no held-out record can show, on the log scale.
OTHER_CAMERA = 0.2  # the view is known only through other devices
NO_STATION = 0.2  # the view's usual air was interpolated
LEAST_SCENE_BIAS = 0.1
SAMPLE = 400  # labelled photos give the usual one well enough, at a fixed cost


class PhotoModel(BaseModel):
    readers: dict[str, Reader] = {}
    report: PhotoModelReport = PhotoModelReport()

    @classmethod
    def fit(cls, snaps: Snaps) -> Self:
        """From labelled photos alone."""
        table = Table(snaps)
        by_view, by_device = table.by_view(), table.by_device()
        model = cls(report=PhotoModelReport(labelled_photos=len(snaps)))
        for kind, comparison, held_out in (
            ("labelled_view", by_view, None),
            ("repeated_view", by_view, snaps.view),
            ("first_view", by_device, snaps.device),
        ):
            rows = comparison.compared >= LEAST_OF_A_VIEW
            reader, record = earn(
                comparison.change[rows],
                (snaps.air - comparison.usual_air)[rows],
                Occasions(snaps.day[rows], snaps.hour[rows], snaps.view[rows]),
                None if held_out is None else held_out[rows],
            )
            setattr(model.report, kind, record)
            if reader:
                model.readers[kind], model.report.ready = reader, True
        return model

    def measure(self, snap: Snaps, earlier: Snaps) -> PhotoEstimate | None:
        """Of one photo. None if no reader that applies has earned a say."""
        if not self.readers:
            return None
        known = np.isfinite(earlier.air) & (earlier.day != snap.day)
        same_view = earlier.only(np.flatnonzero(known & (earlier.view == snap.view)))
        if by_view := self._by_view("labelled_view", snap, same_view.only(same_view.labelled)):
            return by_view
        by_view = self._by_view("repeated_view", snap, same_view)
        alone = self._alone(snap, earlier, known & earlier.labelled)
        if not by_view:
            return alone
        # The first shares the map's lasting error at this place; the second has the scene's own.
        air, lasting = by_view.air, NO_STATION**2
        if alone:
            scene = max(alone.error**2 - by_view.error**2, LEAST_SCENE_BIAS**2)
            share = lasting / (lasting + scene)
            air, lasting = air + share * (alone.air - air), (1 - share) * lasting
        return _with_bias(by_view.model_copy(update={"air": air}), lasting)

    def _by_view(self, kind: str, snap: Snaps, same_view: Snaps) -> PhotoEstimate | None:
        if kind not in self.readers or not same_view:
            return None
        table = Table(same_view + snap, last_only=True)
        own = self._read(kind, table.by_view(), 0.0)
        return own or self._read(kind, table.by_view(own_device=False), OTHER_CAMERA)

    def _alone(self, snap: Snaps, earlier: Snaps, among: Array) -> PhotoEstimate | None:
        if "first_view" not in self.readers:
            return None
        is_own = earlier.device == snap.device
        own, others = np.flatnonzero(among & is_own), np.flatnonzero(among & ~is_own)
        sample = np.concatenate([own[-SAMPLE:], others[:: len(others) // SAMPLE + 1]])
        table = Table(earlier.only(sample) + snap, last_only=True)
        return self._read("first_view", table.by_device(), 0.0)

    def _read(self, kind: str, comparison: Comparison, bias: float) -> PhotoEstimate | None:
        """Of the comparison's last photo."""
        reader = self.readers.get(kind)
        if not reader or comparison.compared[-1] < LEAST_OF_A_VIEW:
            return None
        change, error = reader.read(comparison.change[-1])
        air = float(comparison.usual_air[-1]) + change
        return _with_bias(PhotoEstimate(air=air, error=error, lasting=reader.lasting), bias**2)


def _with_bias(glimpse: PhotoEstimate, variance: float) -> PhotoEstimate:
    total = glimpse.error**2 + variance
    lasting = (glimpse.lasting * glimpse.error**2 + variance) / total
    return PhotoEstimate(air=glimpse.air, error=total**0.5, lasting=lasting)
