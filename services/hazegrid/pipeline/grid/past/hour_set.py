"""A set of hours that is stored as intervals, so that long periods take little space."""

from pydantic import BaseModel


class HourSet(BaseModel):
    """A set of hours, stored as half-open intervals that are sorted and do not touch."""

    spans: list[tuple[int, int]] = []

    def __contains__(self, hour: int) -> bool:
        return any(start <= hour < stop for start, stop in self.spans)

    def __len__(self) -> int:
        return sum(stop - start for start, stop in self.spans)

    @property
    def first(self) -> int:
        return self.spans[0][0]

    def add(self, start: int, stop: int) -> None:
        """Adds the hours from `start` up to, but not including, `stop`."""
        if start >= stop:
            return
        before = [span for span in self.spans if span[1] < start]
        after = [span for span in self.spans if span[0] > stop]
        if touching := self.spans[len(before) : len(self.spans) - len(after)]:
            start, stop = min(start, touching[0][0]), max(stop, touching[-1][1])
        self.spans = [*before, (start, stop), *after]

    def remove(self, start: int, stop: int) -> None:
        """Removes the hours from `start` up to, but not including, `stop`."""
        if start < stop:
            sides = (((a, min(b, start)), (max(a, stop), b)) for a, b in self.spans)
            self.spans = [(a, b) for both in sides for a, b in both if a < b]
