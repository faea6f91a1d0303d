"""A live town on either runner, with a local mail server, webhook and push service to notify."""

import json
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime

import httpx

from tests.support.cities import MIDDLE, STATIONS, town, write_city
from tests.support.kafka import fleet
from tests.support.mail import mail_server
from tests.support.processes import HAZEGRID, Server, free_ports, wait_until_ready
from tests.support.push import PushService, Receiver

TOKEN, HOOK_SECRET = "only-for-these-tests", "s3cr3t-t0ken"
PLACE = {"lat": MIDDLE["lat"], "lon": MIDDLE["lon"]}
THRESHOLDS = (35, 75, 115, 150, 250)  # where the levels of the town's scale start, from the second


def write_watched_city(folder, name="town", readings=()):
    city = write_city(folder, town(name), STATIONS, readings)
    with (city / "city.toml").open("a") as file:
        for above in THRESHOLDS:
            file.write('[[alerts]]\nname = "School"\nlat = {lat}\nlon = {lon}\n'.format(**PLACE))
            file.write(f"above = {above}\n")
    return city


class Site:
    """`notify` is the process that runs that service. Without `brokers`, it runs all of them."""

    def __init__(self, stack, folder, brokers, names):
        self.mail, self.hook, self.push = map(
            stack.enter_context, (mail_server(), Receiver(), PushService())
        )
        for name in names:
            write_watched_city(folder / "cities" / name, name)
        urls = f"mail={self.mail.url} hook=json://{self.hook.host}/{HOOK_SECRET}?rto=60"
        self.env = {"HAZEGRID_NOTIFY_URLS": urls, "HAZEGRID_PUSH_HOSTS": self.push.host}
        self.env |= {"HAZEGRID_TOKEN": TOKEN, "HAZEGRID_CITIES": str(folder / "cities")}
        self.store, (port,) = folder / "store", free_ports(1)
        self.url = ingest = f"http://127.0.0.1:{port}"
        command, env = ["serve", folder / "cities", "--data", self.store], self.env
        if brokers:
            services = stack.enter_context(fleet(brokers, "notify.", folder, ["notify"], **env))
            services.start("ingest")
            self.env, ingest, command = services.env, services.urls["ingest"], ["run", "notify"]
            env = self.env | {"HAZEGRID_SESSION_SECONDS": "3"}
        server = Server([*HAZEGRID, *command, "--port", port], folder / "notify.log", env)
        self.notify = stack.enter_context(server)
        self.wait_until_ready()
        self.http = stack.enter_context(httpx.Client(base_url=ingest, timeout=60, trust_env=False))

    def wait_until_ready(self):
        wait_until_ready(self.notify.process, f"{self.url}/readyz")

    def subscribe(self, level, region="town"):
        token = self.http.post("/v1/devices").json()["token"]
        browser = self.push.subscription()
        asked = {"region": region, **PLACE, "level": level, "push": browser}
        self.http.put("/v1/subscription", json=asked, headers=_bearer(token)).raise_for_status()
        return browser

    def read(self, pm25, region="town"):
        """Posts the same reading from every station, for the open hour."""
        hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0).isoformat()
        readings = [{"station_id": s["station_id"], "time": hour, "pm25": pm25} for s in STATIONS]
        batch = {"region": region, "readings": readings}
        self.http.post("/v1/batches", json=batch, headers=_bearer(TOKEN)).raise_for_status()

    def posted(self, above=None):
        """What the webhook has got, of every alert or of one threshold."""
        found = (json.loads(each.body) for each in [*self.hook.requests])
        return [each for each in found if above in (None, each["alert"]["above"])]


def _bearer(token):
    return {"Authorization": f"Bearer {token}"}


@contextmanager
def notified_site(folder, brokers=None, names=("town",)):
    with ExitStack() as stack:
        yield Site(stack, folder, brokers, names)
