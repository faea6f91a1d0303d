"""Runs the folds, each in a process of its own where there are cores to spare."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.storage.store import FolderStore, Store
from hazegrid.tools.evaluation.map.folds import Fold, folds_of, has_lone_station, unfit_truths
from hazegrid.tools.evaluation.map.guesses import HAZEGRID, Trial
from hazegrid.tools.evaluation.map.photos import COMBINED, GENERIC, feature_sets, photographed
from hazegrid.tools.evaluation.map.recording import Recording
from hazegrid.tools.evaluation.map.records import Records
from hazegrid.tools.evaluation.map.replay import replay
from hazegrid.tools.evaluation.map.results import Rebuilds
from hazegrid.tools.evaluation.map.rivals.contest import contest, installed_rivals, stand_ins
from hazegrid.tools.evaluation.map.rivals.neighbours import surroundings
from hazegrid.tools.evaluation.map.rivals.training import Rival
from hazegrid.tools.evaluation.map.tenfold import ten_folds

NO_CROWD = "Without photos and reports"
MOST_PROCESSES = 4  # each holds the services, and a copy of the records


class Outcome(NamedTuple):
    """Of one fold."""

    methods: Trial
    parts: Trial
    nearest_km: Array
    photographed: Array
    rebuilds: Rebuilds
    feature_sets: dict[str, Trial]


class Experiment:
    def __init__(self, recording: Recording, with_rivals: bool) -> None:
        self.recording, self.records = recording, Records.of(recording)
        self.unsound, self.lone = unfit_truths(self.records), has_lone_station(self.records)
        self.folds = folds_of(self.records, self.unsound)
        if not self.folds and self.unsound:
            raise UserError(
                f"{recording.region.name} has nothing to score: it has no reference station, and "
                f"{len(self.unsound)} sensors disagree with their neighbours too often to be truths"
            )
        if not self.folds:
            raise UserError(
                f"{recording.region.name} has nothing to score: it takes two stations that report "
                "in the same hour, or one that reports on two days, inside the box and any "
                "boundary. If a reference station is listed, low-cost sensors do not count"
            )
        self.with_rivals = with_rivals
        self.outcomes: list[Outcome] = []
        self.ten_fold: Trial | None = None

    @property
    def rivals(self) -> Sequence[Rival]:
        return installed_rivals() if self.with_rivals else ()

    @property
    def steps(self) -> int:
        return len(self.folds) + (not self.lone)

    def run(self, scratch: Path) -> Iterator[None]:
        """Yields as each step ends."""
        jobs: list[Callable[[Path], Any]] = [partial(self.outcome, fold) for fold in self.folds]
        jobs += [self._ten_folds] * (not self.lone)
        processes = min(cpu_count(), MOST_PROCESSES, len(jobs))
        pool = Parallel(processes, return_as="generator", max_nbytes=None)
        results = []
        for result in pool(delayed(job)(scratch) for job in jobs):
            results.append(result)
            yield
        self.ten_fold = None if self.lone else results.pop()
        self.outcomes = results

    def outcome(self, fold: Fold, scratch: Path) -> Outcome:
        records, rivals = self.records, self.rivals
        parts, rebuilds = replay(self.recording, fold, _new_store(scratch))
        parts[NO_CROWD] = whole = parts[HAZEGRID]
        if self.recording.has_crowd:
            without = replay(self.recording, fold, _new_store(scratch), crowd=False)
            parts[NO_CROWD] = without.guesses[HAZEGRID]
        alone = self.lone and not records.has_low_cost
        around = None if alone else surroundings(records, fold.visible)
        if around and not self.lone:
            others = contest(records, fold, around, rivals)
        else:
            others = stand_ins(records, fold, around, rivals)
        truth, days = records.pm25[fold.scored], records.days[np.nonzero(fold.scored)[0]]

        seen, sets = photographed(records)[fold.scored], {}
        maps = {GENERIC: parts[NO_CROWD], COMBINED: whole}
        for name, guesses in feature_sets(records, fold, around, rivals).items():
            own = {HAZEGRID: maps[name].only(seen)} if name in maps else {}
            sets[name] = Trial(truth[seen], days[seen], own | guesses)
        return Outcome(
            methods=Trial(truth, days, {HAZEGRID: whole} | others),
            parts=Trial(truth, days, parts),
            nearest_km=around.nearest_km[fold.scored] if around else np.full(len(truth), np.nan),
            photographed=seen,
            rebuilds=rebuilds,
            feature_sets=sets,
        )

    def _ten_folds(self, scratch: Path) -> Trial | None:
        first, store = self.folds[0].first_scored, _new_store(scratch)
        return ten_folds(self.recording, self.records, first, self.rivals, store, self.unsound)


def _new_store(scratch: Path) -> Store:
    return FolderStore(Path(tempfile.mkdtemp(dir=scratch)))
