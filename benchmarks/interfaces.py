"""Times the commands, the routes and the pages, for a simulated town and for 10,000 sensors.

Arguments: [FOLDER], in which to save a screenshot of each page

Each network has three hours of readings, and is served by a real `hazegrid serve`. A query's time
is the median of five. Everything else is timed once, and a command's time includes its start.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import httpx
import pandas as pd

from benchmarks.commands import TOKEN
from benchmarks.targets import at_most, cannot_run, report
from tests.support.browser import chromium, visit
from tests.support.cities import write_table
from tests.support.large_network import LargeNetwork
from tests.support.photos import CAMERAS
from tests.support.processes import HAZEGRID, eventually, free_ports, get, running, wait_until_ready

SMALL, LARGE = LargeNetwork(20, side_km=20), LargeNetwork(10_000, side_km=200)
HOURS, REPEATS = 3, 5
PHOTO = CAMERAS[0].photo(60, 50, 0)
MAX_QUERY_SECONDS, MAX_PAINT_SECONDS, MAX_PAGE_SECONDS = 0.25, 1, 5
# Each page's path, and the elements that are there once it shows its data.
PAGES = {
    "Map": ("/", ["#verdict .value", ".pin-holder .station"]),
    "Trust": ("/trust", ["#stations .link", "#station-counts b"]),
    "Phone": ("/phone", ["#air .advice"]),
    "Widget": ("/widget", ["#air .advice"]),
}
FIRST_PAINT = "performance.getEntriesByName('first-contentful-paint')[0]?.startTime"


def seconds(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def command(folder, *arguments):
    """The seconds that a command takes."""
    line = [*HAZEGRID, *map(str, arguments)]
    return seconds(subprocess.run, line, cwd=folder, check=True, capture_output=True)


def centre_of(network):
    west, south, east, north = network.region.bbox
    return {"lat": (south + north) / 2, "lon": (west + east) / 2}


def offline_commands(network, folder, now):
    """Leaves a city folder named `large`, as `LargeNetwork` names its region."""
    readings = [each for hour in range(now - HOURS, now) for each in network.readings(hour)]
    write_table(folder / "sites.csv", network.stations())
    write_table(folder / "values.csv", readings)
    (folder / "photo.jpg").write_bytes(PHOTO)
    settings = ["--timezone", "UTC", "--bbox", ",".join(map(str, network.region.bbox))]
    yield "`--help`", command(folder, "--help")
    yield "`photos`", command(folder, "photos", "photo.jpg")
    yield "`import`", command(folder, "import", "large", "sites.csv", "values.csv", *settings)
    yield "`replay`", command(folder, "replay", "large", "--data", "replayed")
    yield "`export`", command(folder, "export", "--data", "replayed", "--out", "maps.parquet")
    month = f"{network.region.start_of(now - HOURS):%Y-%m}"
    yield "`report`", command(folder, "report", month, "--data", "replayed")
    yield "`translate`", command(folder, "translate", "large", "uk")
    yield "`sites`", command(folder, "sites", "--data", "replayed")


def operator_commands(folder, url):
    yield "`sensors`", command(folder, "sensors", "--to", url)
    yield "`readings`", command(folder, "readings", "--to", url)
    yield "`mute`", command(folder, "mute", "s1", "--to", url)


def queries(network, client):
    for route, query, remark in (
        ("estimate", centre_of(network), ""),
        ("history", centre_of(network), ""),
        ("grid", {}, ""),
        ("forecast", centre_of(network), ", a place"),
        ("forecast", {}, ", the grid"),
        ("stations", {"order": "rank"}, ""),
        ("stations/series", {"station": "s0"}, ""),
        ("trust", {}, ""),
        ("wanted", {}, ""),
        *((route, {}, "") for route in ("area", "curve", "means", "readings", "map.png")),
        ("messages", {"language": "hi"}, ""),
    ):
        times = [seconds(client.get, f"/v1/{route}", params=query) for _ in range(REPEATS)]
        yield f"`GET /v1/{route}`{remark}", median(times)


def transfers(network, client):
    def first_map():
        with client.stream("GET", "/v1/stream") as response:
            missing, lines = set(range(network.region.cells.count)), response.iter_lines()
            while missing:
                if (line := next(lines)).startswith("data:"):
                    missing -= {*json.loads(line.removeprefix("data:"))["cells"]}

    yield "`/v1/stream`, first map", seconds(first_map)
    yield "`/v1/export`, CSV", seconds(client.get, "/v1/export")
    as_parquet = {"forecast": True, "format": "parquet"}
    yield (
        "`/v1/export`, the forecast as Parquet",
        seconds(client.get, "/v1/export", params=as_parquet),
    )


def posts(network, client, now):
    batch = {"region": network.region.name, "readings": network.readings(now)}
    operator = {"Authorization": f"Bearer {TOKEN}"}
    took = seconds(client.post, "/v1/batches", json=batch, headers=operator)
    yield "`POST /v1/batches`, an hour", took
    table = pd.DataFrame(network.readings(now - HOURS - 1)).to_csv(index=False)
    as_csv = {
        "params": {"region": batch["region"]},
        "headers": operator | {"Content-Type": "text/csv"},
    }
    yield (
        "`POST /v1/batches`, an hour as CSV",
        seconds(client.post, "/v1/batches", content=table, **as_csv),
    )
    device = {"Authorization": f"Bearer {client.post('/v1/devices').json()['token']}"}
    form = {"data": centre_of(network), "files": {"photo": PHOTO}}
    yield "`POST /v1/photos`", seconds(client.post, "/v1/photos", headers=device, **form)


def pages(network, browser, url, screenshots):
    place = centre_of(network)
    here = {"latitude": place["lat"], "longitude": place["lon"]}
    options = {"geolocation": here, "permissions": ["geolocation"], "service_workers": "block"}
    for name, (path, selectors) in PAGES.items():
        with visit(browser, "desktop", **options) as page:
            start = time.perf_counter()
            page.goto(f"{url}{path}?{httpx.QueryParams(place)}")
            for selector in selectors:
                page.wait_for_function("s => document.querySelector(s)", arg=selector)
            shown = time.perf_counter() - start
            yield (
                f"{name} page, first paint",
                page.wait_for_function(FIRST_PAINT).json_value() / 1000,
            )
            yield f"{name} page, data shown", shown
            if screenshots:
                file = Path(screenshots, f"{name.lower()}-{len(network.km)}.png")
                page.screenshot(path=file, full_page=True)


@contextmanager
def serving(folder):
    """Yields the server's address, and a client that raises for any error."""
    (port,) = free_ports(1)
    url, hooks = f"http://127.0.0.1:{port}", {"response": [httpx.Response.raise_for_status]}
    serve = [*HAZEGRID, "serve", "large", "--port", port]
    with (
        redirect_stdout(io.StringIO()),  # or its log would be printed
        running(serve, folder / "serve.log", cwd=folder) as process,
        httpx.Client(base_url=url, timeout=90, trust_env=False, event_hooks=hooks) as client,
    ):
        wait_until_ready(process, f"{url}/readyz")
        eventually(
            lambda: (got := get(f"{url}/v1/stations/series", station="s0")) and got.json()["hours"]
        )
        eventually(lambda: get(f"{url}/v1/forecast"))
        yield url, client


def measure(network, browser, screenshots):
    """The seconds that each interface takes, by name."""
    now = network.region.hour_of(datetime.now(UTC))
    with tempfile.TemporaryDirectory() as name:
        times = dict(offline_commands(network, folder := Path(name), now))
        with serving(folder) as (url, client):
            times.update(queries(network, client))
            times.update(pages(network, browser, url, screenshots))
            times.update(transfers(network, client))
            times.update(operator_commands(folder, url))
            times.update(posts(network, client, now))  # last, as they keep the server busy
    return times


def print_table(small, large):
    sizes = (f"{len(n.km):,} stations, {n.region.cells.count:,} cells" for n in (SMALL, LARGE))
    print("| Interface | {} | {} | Ratio |\n|---|---|---|---|".format(*sizes))
    for name in small:
        times = (f"{1000 * each[name]:,.0f} ms" for each in (small, large))
        print(f"| {name} | {' | '.join(times)} | {large[name] / small[name]:.1f} |")


def main(screenshots=None):
    if not (shutil.which("chromium") or shutil.which("chromium-browser")):
        cannot_run("Chromium is not on the PATH")
    os.environ.update(HAZEGRID_TOKEN=TOKEN, HAZEGRID_TILES="")  # no base map from the internet
    with chromium() as browser:
        small, large = (measure(each, browser, screenshots) for each in (SMALL, LARGE))
    print_table(small, large)
    for what, word, target in (
        ("query", "GET", MAX_QUERY_SECONDS),
        ("first paint", "first paint", MAX_PAINT_SECONDS),
        ("page to show its data", "data shown", MAX_PAGE_SECONDS),
    ):
        slowest = max((name for name in large if word in name), key=large.get)
        yield at_most(
            f"The slowest {what}, in the large network", large[slowest], target, "s", slowest
        )


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
