"""A real city's last days, to be changed and then scored at stations that are left out."""

import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.commands import replayed


def last_days(city, days):
    """Its stations, readings and weather. Each reading has its `day`, from 0."""

    def table(name):
        return pd.read_csv(next(city.glob(f"{name}.csv*")), dtype={"station_id": str})

    readings = table("readings").dropna(subset="pm25")
    weather = table("weather") if any(city.glob("weather.csv*")) else readings[["time"]][:0].copy()
    for each in (readings, weather):
        each["time"] = pd.to_datetime(each["time"], utc=True)
    start = readings["time"].max() - pd.Timedelta(days=days)
    readings = readings[readings["time"] > start].drop_duplicates(["station_id", "time"])
    readings["day"] = (readings["time"] - readings["time"].min()).dt.days
    return table("stations"), readings, weather[weather["time"] > start]


def scored(city, stations, readings, weather, settings=""):
    """Estimates and their errors at the stations whose `kind` is hidden."""
    hidden, names = stations["kind"] == "hidden", {"station_id": "id"}
    seen, asked = (
        readings["station_id"].isin(stations["station_id"][k]) for k in (~hidden, hidden)
    )
    tables = {
        "stations": stations[~hidden],
        "points": stations[hidden].rename(columns=names)[["id", "lat", "lon"]],
        "readings": readings[seen].drop(columns="day"),
        "weather": weather,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "city.toml").write_text(settings + (city / "city.toml").read_text())
        for table, rows in tables.items():
            if len(rows):
                rows.to_csv(folder / f"{table}.csv", index=False)
        return replayed(
            folder, readings[asked].rename(columns=names)[["id", "time", "day", "pm25"]]
        )
