"""`hazegrid replay`, which plays a city folder's history through the services."""

import csv
import time
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

from hazegrid.cli.files import replacing_text
from hazegrid.cli.options import CityPath, OptionalData, Port, check_writable, load_settings
from hazegrid.domain.errors import UserError
from hazegrid.runtime.console import echo, run_with_progress
from hazegrid.runtime.memory import free_lazily

POLL_SECONDS = 0.05


def replay(
    folder: CityPath,
    data: OptionalData = None,
    at: Annotated[
        Path | None, Option(metavar="POINTS", help="Estimate only this CSV of id, lat, lon.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Write a row per point and hour.")
    ] = None,
    forecasts: Annotated[
        Path | None,
        Option(metavar="FILE", dir_okay=False, help="Write each point's forecasts from each hour."),
    ] = None,
    serve: Annotated[bool, Option("--serve", help="Show the map meanwhile.")] = False,
    port: Port = None,
    kafka: Annotated[
        bool, Option("--kafka", help="Feed services started by `hazegrid run`.")
    ] = False,
    start: Annotated[str | None, Option(help="ISO 8601.", show_default="the first reading")] = None,
    end: Annotated[str | None, Option(help="The replay stops just before this.")] = None,
) -> None:
    """Play a city's history through the services, as fast as they go."""
    if bool(at) != bool(out):
        raise BadParameter("--at and --out go together")
    if forecasts and not at:
        raise BadParameter("--forecasts needs --at and --out")
    if forecasts and out and forecasts.resolve() == out.resolve():
        raise BadParameter("--forecasts and --out name the same file")
    check_writable(out)
    check_writable(forecasts)
    if kafka and data:
        raise BadParameter("--kafka keeps its data in HAZEGRID_STORE, not in --data")
    if not (out or serve or data or kafka):
        raise BadParameter("the map would go nowhere: give --serve, --data, or --at and --out")
    from hazegrid.cityfiles.city_file import read_region
    from hazegrid.cityfiles.points import read_points
    from hazegrid.cli import wiring
    from hazegrid.pipeline.features.network import NETWORK
    from hazegrid.pipeline.ingest.client import PipelineClient
    from hazegrid.pipeline.ingest.replay import Replay, reserve_region
    from hazegrid.pipeline.ingest.reporting import read_city, report
    from hazegrid.runtime.bus import Bus
    from hazegrid.storage.cameras import find_cameras
    from hazegrid.storage.forecasts import has_forecast
    from hazegrid.storage.history import History
    from hazegrid.storage.history.first_issues import FirstIssues
    from hazegrid.storage.history.series import overlap
    from hazegrid.storage.photos import delete_old_photos, find_photo_report
    from hazegrid.storage.store import Store
    from hazegrid.tools.forecast_table import forecast_lines
    from hazegrid.tools.operator.repair import period_of
    from hazegrid.tools.point_table import point_rows

    settings = load_settings(port)
    free_lazily()
    region = read_region(folder)
    points = read_points(at, region) if at else {}
    city = read_city(folder, region)
    region, cells = city.region, sorted(set(points.values())) or None
    hours = overlap(city.hours, period_of(region, start, end))
    if city.hours and not hours:
        raise UserError(f"{folder} has no readings from --start to --end")

    if not kafka and city.has_phone_photos(hours):
        NETWORK.install(settings.photo_network)
    is_scratch = not (serve or data or kafka)
    with ExitStack() as stack:
        runner: AbstractContextManager[tuple[Bus, Store]]
        if kafka:
            runner = wiring.on_kafka(settings)
        else:
            runner = wiring.scratch() if is_scratch else wiring.embedded(data)
        bus, store = stack.enter_context(runner)
        client, history = PipelineClient(bus, store), History(store, region.name)
        player = Replay(client, city, cells, city.photos, waits_each_hour=not is_scratch)
        if not hours:
            report(city, player)
            raise UserError(f"{folder} has no readings to replay")
        reserve_region(store, region, city.fingerprint(cells, hours.start))
        check = stack.enter_context(client.watching(region.name))
        client.prepare(city)
        if serve:
            from hazegrid.cli.website import website

            url = stack.enter_context(website(settings, bus, store, live=False))
            echo(f"The map is at {url}")
        run_with_progress(f"Replaying {region.name}", hours, player.play(hours))
        report(city, player)
        for name, count in city.rows_outside(hours).items():
            echo(
                f"{name}.csv: {count:,} rows lie outside the readings' period, and were not played"
            )
        if player.verdicts and city.has_phone_photos(hours):
            model = find_photo_report(store, region.name)
            echo(f"Photo model: {model.model_dump_json(exclude_none=True)}")
        for camera in find_cameras(store, region.name):
            echo(f"Camera: {camera.model_dump_json(exclude_none=True, exclude={'reading'})}")
        if not kafka:  # on Kafka, the store may hold live regions' photos too
            delete_old_photos(store, before=datetime.now(UTC))
        if not player.estimated:
            raise UserError(f"{folder} has no usable PM2.5 reading, so there is no map")
        last = region.start_of(hours[-1])
        while not history.read(last):
            check()
            time.sleep(POLL_SECONDS)
        if kafka and forecasts:
            echo("Waiting for the `forecast` service.")
        # On Kafka, that service need not be running. A finished replay has no more to come.
        while (forecasts or not kafka) and not has_forecast(store, region, last):
            check()
            if not any(lag.messages for lag in bus.lags() if lag.service != "notify"):
                break
            time.sleep(POLL_SECONDS)
        check()
        if out:
            with replacing_text(out) as file:
                rows = point_rows(FirstIssues(store, region.name), region, hours, points)
                csv.writer(file, lineterminator="\n").writerows(rows)
        if forecasts:
            with replacing_text(forecasts) as file:
                file.writelines(forecast_lines(store, region, hours, points))
        if serve:
            from hazegrid.pipeline.ingest.live.loop import idle

            echo("The replay is over. Ctrl-C stops the server.")
            idle(bus)
