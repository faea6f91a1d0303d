"""Memory and health checks while each route gets its costliest request, twenty at once.

Arguments: [WORD...], for only the cases whose names hold one of them

The services run on Kafka, a process each, with a made-up city of 250,000 cells and 22,000 stations,
and SeaweedFS for a store.

Peak memory is the kernel's own figure for `api` or `ingest`, with its libraries' pages, and
the limits are those of the manifests. Each request comes from an address of its own. It may be told
to come back later, but one must be served. Once one has been, those that take long hang up.
"""

import asyncio
import json
import multiprocessing
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import httpx
import yaml

from benchmarks import largest_city
from benchmarks.costly_requests import BY_SERVICE, TOGETHER, full_batch
from benchmarks.largest_city import NOW, STATIONS
from benchmarks.rig import cpu_seconds, rig
from benchmarks.targets import at_most, cannot_run, holds, report
from hazegrid.storage.push_key import push_key
from tests.support.processes import eventually, get

ROOT = Path(__file__).parents[1]
AT_ONCE = 20
HEALTH_SECONDS = 1
HANG_UP_SECONDS, PATIENCE_SECONDS = 3, 180
ATTEMPTS = 3
TOKEN = "the-benchmarks-own-token"
IN_PATHS = {"region": largest_city.REGION.name, "device": "0" * 16, "photo": "0" * 32}
IN_PATHS |= {"z": 6, "x": 34, "y": 31}  # the tile with most of the city
PIECE = 2**20
ADDRESSES = (f"2001:db8:{number:x}::1" for number in count())  # named as a proxy would


def limit_of(service):
    """In MiB."""
    manifest = yaml.safe_load((ROOT / "k8s/base" / service / "deployment.yaml").read_text())
    written = manifest["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["memory"]
    return int(written[:-2]) * {"Mi": 1, "Gi": 1024}[written[-2:]]


def without_a_case():
    paths = json.loads((ROOT / "schemas/openapi.json").read_bytes())["paths"]
    routes = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    return sorted(routes - {case.route for cases in BY_SERVICE.values() for case in cases})


def peak_since_last_asked(process):
    """In MiB."""
    folder = Path(f"/proc/{process.pid}")
    peak = int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1]) / 1024
    (folder / "clear_refs").write_text("5")
    return peak


def check_health(urls, asked):
    """In a process of its own, so that sending the load delays no check."""
    slowest = 0
    while True:
        for url in urls:
            start = time.perf_counter()
            is_healthy = get(f"{url}/healthz")
            slowest = max(slowest, time.perf_counter() - start if is_healthy else float("inf"))
        if asked.poll(0.03):
            asked.send(asked.recv() and slowest)
            slowest = 0


@contextmanager
def health_checks(urls):
    """Yields a function that gives the slowest since it was last called."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    (process := context.Process(target=check_health, args=[urls, theirs], daemon=True)).start()
    try:
        yield lambda: ours.send(True) or ours.recv()
    finally:
        process.kill()
        process.join()


async def send(url, case, body, headers, outcomes):
    """Over a bare socket, so that the load takes little of the machine."""
    (method, path), address = case.route.split(), urlsplit(url)
    headers = {
        "Host": "benchmark",
        "Accept-Encoding": "gzip",
        "Content-Length": len(body),
    } | headers
    lines = [f"{method} {path.format(**IN_PATHS)}?{urlencode(case.query, True)} HTTP/1.1"]
    lines += [f"{name}: {value}" for name, value in (headers | case.headers).items()]
    reader, writer = await asyncio.open_connection(address.hostname, address.port, limit=PIECE)
    try:
        writer.write("\r\n".join([*lines, "", ""]).encode())
        for first in range(0, len(body), PIECE):
            writer.write(body[first : first + PIECE])
            await writer.drain()
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        if (status := int(head.split()[1])) != case.status:
            is_told_to_wait = status == 503 and "retry-after" in head
            fault = f"failed: {status} {(await reader.read(200)).decode(errors='replace')}"
            outcomes["told to come back" if is_told_to_wait else fault] += 1
        elif "event-stream" in head:
            await reader.readexactly(PIECE // 4)
            outcomes["served"] += 1
            while await reader.read(PIECE):
                pass
        elif case.reads:
            await read_body(reader, head)
            outcomes["served"] += 1
        else:
            outcomes["served"] += 1
            await asyncio.sleep(PATIENCE_SECONDS)
    except (ConnectionError, asyncio.IncompleteReadError):
        outcomes["cut off"] += 1
    finally:
        writer.transport.abort()


async def read_body(reader, head):
    if "transfer-encoding: chunked" in head:
        while size := int(await reader.readline() or await reader.readexactly(1), 16):
            await reader.readexactly(size + 2)
    elif length := re.search(r"content-length: (\d+)", head):
        for left in range(int(length[1]), 0, -PIECE):
            await reader.readexactly(min(left, PIECE))


async def load(url, cases, devices):
    """Returns what became of each case's requests."""
    outcomes, tasks = [Counter() for _ in cases], []
    bodies = [case.body() if case.body else b"" for case in cases]
    for number in range(AT_ONCE):
        for case, body, own in zip(cases, bodies, outcomes, strict=True):
            headers = {"X-Forwarded-For": next(ADDRESSES)}
            if case.token:
                token = TOKEN if case.token == "operator" else devices[number]
                headers["Authorization"] = f"Bearer {token}"
            tasks.append(asyncio.create_task(send(url, case, body, headers, own)))
        if len(cases) > 1 and not number:
            await asyncio.sleep(1)  # so that one of each kind is at work before the queues fill
    start = time.monotonic()
    while (await asyncio.wait(tasks, timeout=0.1))[1]:
        is_served = all(own["served"] or own.total() == AT_ONCE for own in outcomes)
        if time.monotonic() - start > (HANG_UP_SECONDS if is_served else PATIENCE_SECONDS):
            break
    for task in tasks:
        if not task.cancel():
            task.result()
    return outcomes


@contextmanager
def services():
    with tempfile.TemporaryDirectory() as name:
        city = largest_city.write_folder(Path(name))
        with rig(partitions=1, HAZEGRID_CITIES=str(city), HAZEGRID_TOKEN=TOKEN) as started:
            largest_city.store_history(started.store)
            largest_city.store_events_and_alerts(started.store)
            push_key(started.store)  # or subscriptions are not offered
            started.start("ingest")
            eventually(lambda: get(f"{started.urls['api']}/v1/fuser"), PATIENCE_SECONDS)
            series, first = f"{started.urls['api']}/v1/stations/series", STATIONS[0]["station_id"]
            eventually(lambda: (found := get(series, station=first)) and found.json()["hours"])
            largest_city.store_series(started.store)
            yield started


def until_served(url, cases, devices):
    """If all of a case's requests are told to come back, they do."""
    outcomes = [Counter() for _ in cases]
    for _ in range(ATTEMPTS):
        if unserved := [n for n, own in enumerate(outcomes) if not own["served"]]:
            found = asyncio.run(load(url, [cases[n] for n in unserved], devices))
            for number, own in zip(unserved, found, strict=True):
                outcomes[number] += own
    return outcomes


def rounds(words):
    """Each one's service, name and cases."""
    for service, cases in BY_SERVICE.items():
        named = {f"{each.route} {each.what}".strip(): [each] for each in cases}
        if service == "api":
            named[f"{len(TOGETHER)} of those together, as new maps come"] = TOGETHER
        for name, own in named.items():
            if not words or any(word in name for word in words):
                yield service, name, own


def measure(started, words):
    """Prints a line for each round, and returns the peaks, the slowest check and what failed."""
    urls, peaks, slowest, failed = started.urls, Counter(), 0, []
    ingest = httpx.Client(base_url=urls["ingest"], trust_env=False, timeout=PATIENCE_SECONDS)
    with ingest, health_checks([urls[service] for service in BY_SERVICE]) as slowest_check:
        devices = [ingest.post("/v1/devices").json()["token"] for _ in range(AT_ONCE)]
        for service, name, cases in rounds(words):
            largest_city.store_photo_model(started.store)
            largest_city.store_forecast(started.store)
            if cases is TOGETHER:
                operator, body = {"Authorization": f"Bearer {TOKEN}"}, full_batch(NOW)
                ingest.post("/v1/batches", content=body, headers=operator).raise_for_status()
            cpu = cpu_seconds(process := started.processes[service])
            outcomes = until_served(urls[service], cases, devices)
            cpu, check, told = cpu_seconds(process) - cpu, slowest_check(), sum(outcomes, Counter())
            own = {each: peak_since_last_asked(started.processes[each]) for each in BY_SERVICE}
            peaks, slowest = peaks | Counter(own), max(slowest, check)
            if any("failed" in each for each in told) or not all(o["served"] for o in outcomes):
                failed.append(name)
            counts = ", ".join(f"{number} {outcome}" for outcome, number in told.items())
            line = f"{own[service]:5.0f} MiB, /healthz {check:.2f} s, CPU {cpu:4.1f} s; {counts}"
            print(f"{name:54}{line}", file=sys.__stdout__, flush=True)
    return peaks, slowest, failed


def main(*words):
    missing = without_a_case()
    yield holds(f"Routes with no case: {', '.join(missing) or 'none'}", not missing)
    if sys.platform != "linux":
        cannot_run("it reads peak memory from Linux's /proc")
    with services() as started:
        peaks, slowest, failed = measure(started, words)
    yield holds(f"Cases that failed, or had none served: {'; '.join(failed) or 'none'}", not failed)
    for service in BY_SERVICE:
        yield at_most(f"Peak memory of {service}", peaks[service], limit_of(service), "MiB")
    yield at_most("The slowest /healthz", slowest, HEALTH_SECONDS, "s")


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
