"""Lays out the report, with its findings first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hazegrid.domain.arrays import Array
from hazegrid.domain.limits import WHO, Limits
from hazegrid.pipeline.api.credits import Credit
from hazegrid.tools.analysis.population import population_note
from hazegrid.tools.analysis.report import figures, tables
from hazegrid.tools.analysis.report.summary import Summary
from hazegrid.tools.analysis.report.tables import HIGH, LOW, MEAN, VALID, days_over
from hazegrid.tools.documents.downloads import csv_link, data_table, figure
from hazegrid.tools.documents.markup import Html, document, tag
from hazegrid.tools.documents.plots import can_draw

UNIT = "µg/m³"
MIN_STATIONS_TO_CHECK = 5


@dataclass(frozen=True)
class Report:
    """All that a report shows. `now` counts the days over the WHO's and the `national` limits."""

    now: Summary
    before: Summary | None  # only if it is complete enough to compare with
    national: Limits
    people: Array | None  # by cell
    wind: tuple[Array, Array]
    credits: Sequence[Credit]

    def html(self) -> str:
        region = self.now.region
        title = f"PM2.5 in {region.shown_name}, {self.now.period.title}"
        title += " (simulated)" * region.simulated
        sections = {
            "map": ("The map", self._map()),
            "areas": ("Means and limits", self._areas()),
            "exposure": ("Population exposure", self._exposure()),
            "days": ("Day by day", self._days()),
            "episodes": ("The worst episodes", self._episodes()),
            "patterns": ("By hour and weekday", self._patterns()),
            "wind": ("By wind", self._wind()),
            "change": ("Change from the period before", self._change()),
            "stations": ("Completeness and the stations' health", self._stations()),
            "method": ("How these numbers were made", self._method()),
        }
        return document(title, self._opening(), sections)

    @property
    def _limits(self) -> tuple[Limits, Limits]:
        return WHO, self.national

    @cached_property
    def _means(self) -> pd.DataFrame:
        return tables.area_means(self.now, self._limits)

    def _opening(self) -> Iterator[Html]:
        city, districts = self._means.iloc[0], self._means[1:].dropna(subset=MEAN)
        if not self.now.is_complete:
            yield tag(
                "p",
                f"Only {city[VALID]:.0f}% of the hours have a valid map, so these numbers may not "
                "stand for the whole period.",
                class_="notice",
            )
        if not self.now.readings.reference.any():
            yield tag(
                "p",
                "No reference station reported. All the low-cost sensors may read too high or too "
                "low together, and the intervals are widened for that.",
                class_="notice",
            )
        yield from self._disputes()
        lead = (
            f"The city's mean was {city[MEAN]:.1f}\N{NO-BREAK SPACE}{UNIT}, with a 90% interval "
            f"from {city[LOW]:.1f} to {city[HIGH]:.1f}."
        )
        yield tag("p", lead, class_="lead")
        annual = " and ".join(f"the {each.annual_name} is {each.annual:g}" for each in self._limits)
        cards = [(f"{city[MEAN]:.1f}", f"{UNIT} on average", f"For a year, {annual}")]
        for each in self._limits:
            count = "–" if pd.isna(days := city[days_over(each)]) else str(days)
            of_all = f"Complete days: {city['Complete days']}"
            unit = "day" if count == "1" else "days"
            cards.append((count, f"{unit} over the {each.name} of {each.daily:g}", of_all))
        shown = (tag("p", tag("strong", a), b, tag("small", c)) for a, b, c in cards)
        yield tag("div", *shown, class_="cards")
        findings, days = [], tables.daily(self.now).dropna()
        if len(days):
            day, mean, _ = days.loc[days[MEAN].idxmax()]
            findings.append(f"The worst day was {day.day} {day:%B}, with {mean:.0f} {UNIT}.")
        if len(districts) > 1:
            low, high = (
                districts.loc[n] for n in (districts[MEAN].idxmin(), districts[MEAN].idxmax())
            )
            findings.append(
                f"The districts' means ran from {low[MEAN]:.1f} in {low['Area']} to "
                f"{high[MEAN]:.1f} in {high['Area']}."
                + " Their intervals overlap."
                * bool(low[HIGH] >= high[LOW])
            )
        if self.before:
            before = np.nanmean(self.before.area_hours[:, 0])
            findings.append(f"The mean of {self.before.period.title} was {before:.1f}.")
        yield tag("ul", *(tag("li", each) for each in findings))

    def _disputes(self) -> Iterator[Html]:
        """Says what the city's disputed hours showed, as they may have been the worst ones."""
        every = self.now.area_hours_with_disputed[:, 0]
        left_out = np.where(np.isnan(self.now.area_hours[:, 0]), every, np.nan)
        if count := int(np.isfinite(left_out).sum()):
            peak = int(np.nanargmax(left_out))
            yield tag(
                "p",
                f"Disputed hours, in which smoke could not be told from fog or a fault, are left "
                f"out: {count:,} in all. In them the map showed {np.nanmean(left_out):.0f} {UNIT} "
                f"on average, and up to {left_out[peak]:.0f} at {self.now.times[peak]:%F %H:%M}. "
                f"With them, the city's mean would be {np.nanmean(every):.1f}.",
                class_="notice",
            )

    def _map(self) -> Iterator[Html]:
        caption = "The mean of each cell. The colours span only this map's range."
        yield figure(figures.map_of_means(self.now), "map", caption)
        link = csv_link(tables.cell_means(self.now), "cells", "Save each cell's mean and interval")
        yield tag("p", link, class_="quiet")

    def _areas(self) -> Iterator[Html]:
        caption = f"Means over each area, in {UNIT}. A complete day has 75% of its hours."
        yield data_table(self._means, "areas", caption, marked="Whole city", max_rows=None)
        if self._means[MEAN][1:].notna().any():
            # Matplotlib cannot draw every script, so the caption gives such names.
            names = {n: name for n, name in self._means["Area"].items() if not can_draw(name)}
            key = "".join(f" No. {number} is {name}." for number, name in names.items())
            labelled = self._means.copy()
            labelled.loc[[*names], "Area"] = [f"No. {number}" for number in names]
            caption = f"The districts, by their means.{key}"
            yield figure(figures.ranked_areas(labelled), "areas", caption)

    def _exposure(self) -> Iterator[Html]:
        if self.people is None:
            yield tag("p", "No population was given for this report.")
            return
        caption = f"The outdoor air where the average resident lives, in {UNIT}. "
        caption += population_note(self.now.region, self.people)
        table = tables.exposure(self.now, self.people, self._limits)
        yield data_table(table, "exposure", caption, marked="Whole city", max_rows=None)
        caption = f"How many people live with each mean, in {UNIT}."
        yield data_table(tables.people_by_mean(self.now, self.people), "people", caption)

    def _days(self) -> Iterator[Html]:
        days = tables.daily(self.now)
        yield figure(figures.daily_means(days, self._limits), "days", "The city's daily means.")
        caption = "The same means as a calendar. A dash marks a day with too few valid hours."
        yield figure(figures.calendar_of(days), "calendar", caption)
        yield tag("p", csv_link(days, "days", "Save the daily means"), class_="quiet")

    def _episodes(self) -> Iterator[Html]:
        for limits in sorted(self._limits, key=lambda each: -each.daily):
            if len(found := tables.episodes(self.now, limits.daily)):
                caption = (
                    f"Runs of days with the city's mean over the {limits.name} of "
                    f"{limits.daily:g} {UNIT}, starting with the largest total excess."
                )
                yield data_table(found, "episodes", caption)
                return
        yield tag("p", "No complete day was over a limit.")

    def _patterns(self) -> Iterator[Html]:
        hours, days = tables.by_hour(self.now), tables.by_weekday(self.now)
        yield tag(
            "div",
            figure(figures.pattern(hours, [*hours["Hour"]]), "hours", "By the local hour."),
            figure(figures.pattern(days, [d[:3] for d in days["Day"]]), "weekdays", "By the day."),
            class_="pair",
        )
        yield tag(
            "p",
            "The bands are 90% intervals from resampling the days, so they show how much of a "
            "pattern may be chance. ",
            csv_link(hours, "hours", "Save the hours"),
            " ",
            csv_link(days, "weekdays", "Save the weekdays"),
            class_="quiet",
        )

    def _wind(self) -> Iterator[Html]:
        table = tables.by_wind(self.now, *self.wind)
        if not (table["Hours"] >= figures.MIN_WIND_HOURS).any():
            yield tag("p", "The period has too few records of the wind's speed and direction.")
            return
        caption = (
            f"The city's mean by where the wind came from, over {table['Hours'].sum():,} hours. "
            f"The centre is calm, and grey parts have under {figures.MIN_WIND_HOURS} hours."
        )
        yield figure(figures.wind_rose(table), "wind", caption)
        yield tag("p", csv_link(table, "wind", "Save the means by wind"), class_="quiet")

    def _change(self) -> Iterator[Html]:
        title = self.now.period.before.title
        if not self.before:
            yield tag("p", f"Too few hours of {title} have a valid map to compare with.")
            return
        caption = (
            f"Compared with {title}, in {UNIT}. The weather and the season move these means as "
            "much as emissions do, and so can a change of stations."
        )
        table = tables.change(self._means, tables.area_means(self.before))
        yield data_table(table, "change", caption, marked="Whole city", max_rows=None)

    def _stations(self) -> Iterator[Html]:
        city, reference = self._means.iloc[0], self.now.readings.reference
        yield tag(
            "p",
            f"The city's map was valid in {city[VALID]:.1f}% of the {len(self.now.hours):,} hours, "
            f"and {city['Complete days']} of the {len(self.now.days)} days are complete. "
            f"Reference stations that reported: {reference.sum():,}. "
            f"Low-cost sensors that reported: {(~reference).sum():,}.",
        )
        caption = f"Flagged readings were left out of the map. Means are in {UNIT}, uncalibrated."
        yield data_table(tables.station_health(self.now), "stations", caption)

    def _method(self) -> Iterator[Html]:
        region, inside = self.now.region, self.now.errors.held_out()
        check = "There are too few stations to check the intervals, so they are wide."
        if len(inside) >= MIN_STATIONS_TO_CHECK:
            check = (
                f"When each of {len(inside):,} stations was left out in turn, {inside.mean():.0%} "
                "of their means lay in the 90% interval that the others gave."
            )
        yield tag(
            "p",
            f"Hazegrid estimated each hour's PM2.5 in cells of {region.cell_km:g} km. An hour is "
            "left out of a cell's mean if its estimate is stale or disputed, and out of an area's "
            "if that is so in over a quarter of its cells. A disputed hour may have been a "
            f"polluted one. Days and hours are those of {region.timezone}.",
        )
        yield tag(
            "p",
            "A place that is dirtier than its neighbours suggest tends to stay so, and averaging "
            "does not remove that error. The intervals of means allow for it, by how much the "
            "stations' own means differ from one another. They also allow for missing hours, and "
            f"for a bias that the instruments share. {check}",
        )
        sources = "; ".join(dict.fromkeys(each.source for each in self._limits))
        yield tag(
            "p",
            f"Unless chosen for this report, the limits are from: {sources}. The law is applied "
            "at stations and allows some days over a limit, so these counts are no finding on "
            "compliance.",
        )
        if self.credits:
            credited = "; ".join(f"{each.text}, {each.url}" for each in self.credits)
            yield tag("p", f"Data: {credited}", class_="quiet")
