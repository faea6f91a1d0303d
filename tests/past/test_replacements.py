"""A file of replacements is read as a city's own readings are."""

import pytest

from hazegrid.cityfiles.past_batches import replacements_in
from hazegrid.domain.errors import UserError
from tests.support.cities import STATIONS, at, town, write_city

TOWN = town()
HOUR = TOWN.hour_of(at(0))  # 20:00 on its clocks


def read(path, text, station="middle"):
    path.write_text(text)
    found = replacements_in(path, TOWN, [station], range(HOUR - 2, HOUR + 2))
    return [(hour - HOUR, record["station_id"], record["pm25"]) for hour, _, record in found]


@pytest.mark.parametrize(
    "text",
    [
        "time,pm25\n2025-03-01 20:00,35.5\n2025-03-05 20:00,9",
        "name,time,pm25\nmiddle,2025-03-01 20:00,35.5\neast,2025-03-01 20:00,9",
        "Station;Date;Hour;PM2.5 (mg/m³)\nMiddle;2025-03-01;20;0,0355",
        "time,east,middle\n2025-03-01 20:00,9,35.5",
        "station_id,end time,parameter,value\nmiddle,2025-03-01 21:00,pm25,35.5",
    ],
)
def test_any_usual_layout_gives_the_stations_own_rows(tmp_path, text):
    assert read(tmp_path / "ratified.csv", text) == [(0, "middle", pytest.approx(35.5))]


def test_a_city_folders_table_is_read_as_the_folder_declares(tmp_path):
    folder = write_city(tmp_path / "town", TOWN, STATIONS, [])
    with (folder / "city.toml").open("a") as file:
        file.write('[sources.readings]\nhour_ending = true\nunit = "mg/m3"\n')
    text = "station_id,time,pm25\nmiddle,2025-03-01 21:00,0.04"
    assert read(folder / "readings.csv", text) == [(0, "middle", 40)]
    assert read(folder / "other.csv", text) == [(1, "middle", 0.04)]


def test_a_row_that_names_no_station_is_not_taken_for_the_one_under_repair(tmp_path):
    text = "station_id,time,pm25\nmiddle,2025-03-01 20:00,35\n,2025-03-01 21:00,9"
    with pytest.raises(UserError, match="line 3: station_id is missing"):
        read(tmp_path / "ratified.csv", text)
