"""`/v1/forecast`, and alerts on forecasts, on a real server."""

from datetime import UTC, datetime
from itertools import islice

import numpy as np
import pytest

from hazegrid.domain.arrays import to_log
from hazegrid.domain.region import HOUR
from hazegrid.messages.public import ForecastMetadata
from hazegrid.pipeline.forecast.alerts import ChanceWatcher
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.alerts import AlertLog
from hazegrid.storage.forecasts import IssuedForecast
from tests.api.maps import hour_map
from tests.forecast.worlds import forecasts_of, put_forecast
from tests.support.cities import BETWEEN, at, town

WATCHED = [{"name": "school", "above": 75, **BETWEEN, **more} for more in ({"chance": 0.5}, {})]
REGION = town(alerts=WATCHED)
CELL = REGION.cells.at(**BETWEEN)


def forecast(origin, pm25=100):
    """The east is dirtier than the west."""
    count, flags = REGION.cells.count, {"with_weather": True, "validated": True, "simulated": False}
    slope = np.arange(count) % REGION.cells.columns / 50
    return IssuedForecast(
        metadata=ForecastMetadata(origin=origin, revision=1, scale=REGION.scale, **flags),
        cells=np.arange(count, dtype=np.int32),
        age=np.zeros(count, np.float16),
        disputed=np.zeros(count, bool),
        forecasts=forecasts_of(to_log(pm25), 0.3, count, departure=slope, lasting=slope),
    )


@pytest.fixture(scope="module")
def site(shared_site_of):
    site = shared_site_of(REGION)
    site.replayed, site.live = site.replica(), site.replica(live=True)
    assert site.live.get("/v1/forecast", params=BETWEEN).status_code == 404
    return site


def asked(client, status=200, **params):
    response = client.get("/v1/forecast", params=params)
    assert response.status_code == status, response.text
    return response.json()


def test_a_place_and_the_grid_agree_on_every_field(site):
    put_forecast(site.store, forecast(at(0), np.linspace(20, 200, 49)))
    point = asked(site.replayed, **BETWEEN, above=75)
    assert point["time"] == [f"{at(lead):%FT%TZ}" for lead in range(1, 49)]
    grid = asked(site.replayed, time="2025-03-02T20:00")  # local time
    assert (grid["time"], grid["last_time"]) == (point["time"][23], point["time"][47])
    for name in ("pm25", "low", "high", "mean", "level", "level_probabilities"):
        assert grid[name][CELL] == point[name][23]
    over_75 = [sum(each[2:]) for each in point["level_probabilities"]]
    assert point["chance"]["by_hour"] == pytest.approx(over_75, abs=0.03)
    assert point["chance"]["next_day"] >= max(point["chance"]["by_hour"][:24])
    assert asked(site.replayed)["time"] == point["time"][1]
    on_us_scale = asked(site.replayed, **BETWEEN, scale="us-2024")
    assert (on_us_scale["level"][23], point["level"][23]) == (5, 4)

    first = asked(site.replayed, bbox="116.3,39.85,116.35,39.87", limit=10)
    rest = asked(site.replayed, bbox="116.3,39.85,116.35,39.87", after=first["next"])
    assert first["cells"] + rest["cells"] == [row * 18 + n for row in range(3) for n in range(5)]
    assert asked(site.replayed, bbox="1,2,3,4")["level_probabilities"] == []


@pytest.mark.parametrize(
    ("params", "status", "reason"),
    [
        ({"lat": 39.9}, 422, "both lat and lon"),
        (BETWEEN | {"time": "2025-03-02T08:00"}, 422, "for a grid"),
        ({"above": 75}, 422, "for a place"),
        ({"time": "tomorrow"}, 422, "ISO 8601"),
        ({"time": "2025-03-01T12:00Z"}, 404, "from 2025-03-01T13:00Z to 2025-03-03T12:00Z"),
        ({"lat": 116.4, "lon": 39.9}, 404, "swapped"),
    ],
)
def test_a_bad_query_is_told_why(site, params, status, reason):
    put_forecast(site.store, forecast(at(0)))
    assert reason in asked(site.replayed, status, **params)["detail"]


def test_the_best_hours_are_in_the_waking_day_and_say_when_none_stands_out(site):
    pm25 = np.full(49, 100.0)
    pm25[[3, 4]], pm25[[14, 15]] = 30, 10  # from 15:00 today, and in the night
    put_forecast(site.store, forecast(at(-8), pm25))  # 12:00 in the town
    today, tomorrow = asked(site.replayed, **BETWEEN)["best_hours"]
    assert (today["start"], today["end"]) == ("2025-03-01T07:00:00Z", "2025-03-01T09:00:00Z")
    assert (today["stands_out"], today["level"]) == (True, 2)
    assert (tomorrow["day"], tomorrow["stands_out"]) == ("2025-03-02", False)
    put_forecast(site.store, forecast(at(2)))  # 22:00
    assert [each["day"] for each in asked(site.replayed, **BETWEEN)["best_hours"]] == ["2025-03-02"]


def test_smoke_that_came_since_the_forecast_keeps_the_next_hours_from_being_recommended(site):
    put_forecast(site.store, forecast(at(-33), np.linspace(10, 60, 49)))
    before = asked(site.replayed, **BETWEEN)
    site.publish(hour_map(REGION, -32, 70, provisional=True))  # 12:00 in the town
    after = asked(site.replayed, **BETWEEN)
    assert (before["overtaken"], before["best_hours"][0]["start"][11:]) == (False, "04:00:00Z")
    assert (after["overtaken"], after["best_hours"][0]["start"][11:]) == (True, "10:00:00Z")


def test_the_last_forecast_of_a_stopped_pipeline_shortens_goes_stale_and_runs_out(site):
    def issued(hours_ago, status=200):
        origin = REGION.start_of(REGION.hour_of(datetime.now(UTC))) - hours_ago * HOUR
        put_forecast(site.store, forecast(origin))
        return asked(site.live, status, **BETWEEN)

    fresh, old = issued(1), issued(10)
    assert (len(fresh["time"]) >= 47, fresh["stale"]) == (True, False)
    assert (len(old["time"]) <= 39, old["stale"], old["best_hours"]) == (True, True, [])
    assert "run out" in issued(60, 404)["detail"]
    assert "wrong clock" in issued(-100, 404)["detail"]


def test_both_kinds_of_alert_are_listed_and_each_resumes_from_its_own_place(site):
    watch, log = ChanceWatcher(), AlertLog(site.store, "town", "forecast")

    def forecast_alerts(hour, pm25):
        watch.begin_check(at(hour))
        alerts = [*watch.check(REGION, forecast(at(hour), pm25), True)]
        log.save(alerts, watch.standing())
        site.bus.publish([*map(Envelope.of, alerts)])

    forecast_alerts(0, 100)
    site.publish(hour_map(REGION, 5, 200))
    with site.listening(site.replayed) as events:
        seen = [*islice(events, 3)]
    assert [("chance" in each, each["type"]) for each in seen[:2]] == [
        (False, "alert"),
        (True, "alert"),
    ]
    forecast_alerts(1, 10)  # its id sorts before that of the map's alert
    with site.listening(site.replayed, seen[-1]["event_id"]) as events:
        assert ((missed := next(events))["state"], "chance" in missed) == ("cleared", True)
    listed = site.replayed.get("/v1/alerts").json()
    assert [each["state"] for each in listed["alerts"]] == ["raised", "cleared", "raised"]
    assert [each["chance"] for each in listed["standing"]] == [None]
