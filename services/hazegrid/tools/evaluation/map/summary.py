"""Scores the predictions of all folds, and assembles the results of an evaluation."""

from itertools import pairwise

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.errors import UserError
from hazegrid.tools.evaluation.map import photos, results
from hazegrid.tools.evaluation.map.ablation import STEPS
from hazegrid.tools.evaluation.map.experiment import NO_CROWD, Experiment, FoldResult
from hazegrid.tools.evaluation.map.forecasts import forecast_results
from hazegrid.tools.evaluation.map.predictions import HAZEGRID, Levels, Trial
from hazegrid.tools.evaluation.map.results import Comparison, DayScore, Evaluation, PartScore, Setup
from hazegrid.tools.evaluation.map.scoring import compare, reliability

EPISODE_PM25 = 150  # readings above this many µg/m³ are also scored on their own
DISTANCES_KM = (0, 2, 5, 10, 20, np.inf)
FUSER = "The fuser"


def summarise(experiment: Experiment) -> Evaluation:
    """Scores an experiment that has been run, on the readings that every method predicted."""
    records, outcomes, region = experiment.records, experiment.outcomes, experiment.records.region
    levels = Levels(region.scale)
    trial = Trial.joined([each.methods for each in outcomes])
    parts = Trial.joined([each.parts for each in outcomes])
    if not (answered := trial.answered & parts.answered).any():
        raise UserError(f"{region.name} has no map once stations are held out: too few are usable")
    trial, parts = trial.only(answered), parts.only(answered)
    nearest_km = np.concatenate([each.nearest_km for each in outcomes])[answered]
    seen = np.concatenate([each.photographed for each in outcomes])[answered]
    high, ten_fold = trial.truth > EPISODE_PM25, experiment.ten_fold
    return Evaluation(
        city=region.name,
        simulated=region.simulated,
        scale=region.scale_details().title,
        levels=levels.names,
        protocol=_setup(experiment, unanswered=int((~answered).sum())),
        held_out=compare(trial, levels, by_level=True),
        reliability=reliability(trial.truth, trial.predictions[HAZEGRID], levels),
        by_day={day.item(): _day(trial.only(trial.days == day)) for day in np.unique(trial.days)},
        by_distance=_by_distance(trial, nearest_km, levels),
        episodes=compare(trial.only(high), levels) if high.any() else None,
        parts=[] if experiment.lone else _parts(parts, levels),
        crowd=_crowd(parts, seen, levels) if experiment.recording.has_crowd else [],
        rebuilds=results.RebuildCounts(
            count=sum(each.rebuilds.count for each in outcomes),
            tried=sum(each.rebuilds.tried for each in outcomes),
            annealed=sum(each.rebuilds.annealed for each in outcomes),
        ),
        ten_fold=compare(ten_fold.only(ten_fold.answered), levels) if ten_fold else None,
        feature_sets=_feature_sets(outcomes, levels),
        correlations=photos.correlations(records, experiment.recording.photo_features),
        forecasts=forecast_results(experiment.forecasts, region.scale),
    )


def _setup(experiment: Experiment, unanswered: int) -> Setup:
    records, recording, rivals = experiment.records, experiment.recording, experiment.rivals
    start_of, hours = records.region.start_of, records.hours
    sites, reported = records.sites, np.isfinite(records.pm25).any(axis=0)
    references, sensors = (
        len({*sites.stations[reported & kind]}) for kind in (sites.reference, ~sites.reference)
    )
    return Setup(
        start=start_of(hours.start),
        scored_from=start_of(hours[experiment.folds[0].first_scored]),
        end=start_of(hours.stop),
        held_out="days" if experiment.lone else "stations",
        folds=[sorted(fold.stations) for fold in experiment.folds],
        low_cost_truths=not records.sites.reference.any(),
        low_cost_beside=records.has_low_cost,
        references=references,
        sensors=sensors,
        unsound=experiment.faulty,
        unanswered=unanswered,
        refused=recording.refused,
        photographed=photos.photographed(records).sum(),
        earlier_photos=recording.earlier_photos,
        rivals="run" if rivals else "not installed" if experiment.with_rivals else "not asked for",
        learners={
            each.name: f"{each.method}. A fit takes a random {each.max_rows:,} rows at most."
            for each in rivals
        },
    )


def _day(trial: Trial) -> DayScore:
    truth, ours = trial.truth, trial.predictions[HAZEGRID]
    return DayScore(
        readings=len(truth),
        mean_pm25=truth.mean().round(2),
        error=abs(ours.pm25 - truth).mean().round(2),
        inside=((ours.low <= truth) & (truth <= ours.high)).mean().round(3),
        disputed=ours.disputed.mean().round(4),
    )


def _by_distance(trial: Trial, km: Array, levels: Levels) -> dict[str, Comparison]:
    return {
        f"{near}–{far} km" if far < np.inf else f"Over {near} km": compare(trial.only(rows), levels)
        for near, far in pairwise(DISTANCES_KM)
        if (rows := (near <= km) & (km < far)).any()
    }


def _parts(trial: Trial, levels: Levels) -> list[PartScore]:
    steps = [*STEPS, HAZEGRID]
    return [
        _part(name, trial.of(steps[max(step - 1, 0) : step + 1]), levels)
        for step, name in enumerate([*STEPS, FUSER])
    ]


def _crowd(trial: Trial, photographed: Array, levels: Levels) -> list[PartScore]:
    pair = trial.of([NO_CROWD, HAZEGRID])
    trials = {"Photos and reports": pair, "… with a photo near by": pair.only(photographed)}
    return [_part(name, each, levels) for name, each in trials.items() if len(each.truth)]


def _part(name: str, trial: Trial, levels: Levels) -> PartScore:
    """Scores what one part of the map, such as annealing, adds to the map's accuracy.

    `trial` holds the predictions without the part and then those with it. For the first part, it
    holds only those with it.
    """
    *before, after = compare(trial, levels).methods.values()
    return PartScore(name=name, overall=after.overall, change=after.difference if before else {})


def _feature_sets(outcomes: list[FoldResult], levels: Levels) -> dict[str, Comparison]:
    """Scores each feature set, on the rows that every method predicted with every set."""
    if not (folds := [each.feature_sets for each in outcomes if each.feature_sets]):
        return {}
    trials = {name: Trial.joined([fold[name] for fold in folds]) for name in photos.SETS}
    rows = np.logical_and.reduce([trial.answered for trial in trials.values()])
    if rows.sum() < photos.MIN_ROWS:
        return {}
    return {name: compare(trial.only(rows), levels) for name, trial in trials.items()}
