"""An air-quality scale that a city defines for itself, in the `[scale]` table of `city.toml`."""

from functools import cached_property
from itertools import pairwise
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hazegrid.domain.advice import YOUNG_OLD_OR_ILL, Advice
from hazegrid.domain.scales import MAX_LEVELS, Scale, custom_name, palette

MAX_TEXT = 500  # characters


class OwnLevel(BaseModel):
    """One level of a city's own scale."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: str = Field(min_length=1, max_length=60)
    up_to: float | None = Field(None, gt=0, le=2000, multiple_of=0.1)  # µg/m³, as the map rounds
    advice: str = Field(min_length=1, max_length=MAX_TEXT)
    sensitive: str | None = Field(None, min_length=1, max_length=MAX_TEXT)  # else `advice`
    colour: str | None = Field(None, pattern=r"^#[0-9a-fA-F]{6}$")


class OwnScale(BaseModel):
    """A city's own scale, with its levels from cleanest to dirtiest. It has no numeric index."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    title: str = Field(min_length=1, max_length=100)
    sensitive_groups: str = Field(YOUNG_OLD_OR_ILL, min_length=1, max_length=MAX_TEXT)
    levels: tuple[OwnLevel, ...] = Field(max_length=MAX_LEVELS)

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if len({level.name for level in self.levels}) < max(len(self.levels), 2):
            raise ValueError("give at least two levels, each with a name of its own")
        if len(self._edges) != len(self.levels) - 1 or self.levels[-1].up_to:
            raise ValueError("give up_to for every level but the last, which has no upper limit")
        if any(lower >= higher for lower, higher in pairwise(self._edges)):
            raise ValueError("list the levels from the cleanest, each with a higher up_to")
        if len({bool(level.colour) for level in self.levels}) > 1:
            raise ValueError("give a colour for every level, or for none")
        return self

    @property
    def _edges(self) -> tuple[float, ...]:
        return tuple(round(level.up_to, 1) for level in self.levels if level.up_to)

    @property
    def name(self) -> str:
        return custom_name(self._edges)

    @cached_property
    def scale(self) -> Scale:
        given = tuple(level.colour.lower() for level in self.levels if level.colour)
        return Scale(
            self.title,
            tuple(level.name for level in self.levels),
            self._edges,
            advice=tuple(
                Advice(everyone=level.advice, sensitive=level.sensitive or level.advice)
                for level in self.levels
            ),
            sensitive_groups=self.sensitive_groups,
            colours=given or palette(len(self.levels)),
        )
