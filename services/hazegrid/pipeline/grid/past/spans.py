"""Sets of hours."""

from pydantic import BaseModel


class Spans(BaseModel):
    spans: list[tuple[int, int]] = []  # each a start and a stop; in order, and apart

    def __contains__(self, hour: int) -> bool:
        return any(start <= hour < stop for start, stop in self.spans)

    def __len__(self) -> int:
        return sum(stop - start for start, stop in self.spans)

    @property
    def first(self) -> int:
        return self.spans[0][0]

    def add(self, start: int, stop: int) -> None:
        if start >= stop:
            return
        before = [span for span in self.spans if span[1] < start]
        after = [span for span in self.spans if span[0] > stop]
        if touching := self.spans[len(before) : len(self.spans) - len(after)]:
            start, stop = min(start, touching[0][0]), max(stop, touching[-1][1])
        self.spans = [*before, (start, stop), *after]

    def remove(self, start: int, stop: int) -> None:
        if start < stop:
            sides = (((a, min(b, start)), (max(a, stop), b)) for a, b in self.spans)
            self.spans = [(a, b) for both in sides for a, b in both if a < b]

    def drop_first(self) -> None:
        start, stop = self.spans[0]
        self.spans[:1] = [(start + 1, stop)] if start + 1 < stop else []
