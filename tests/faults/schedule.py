"""Kinds of fault, and rounds of several at once, drawn from a seed."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import NamedTuple

from tests.faults.network import THE_TEST

FAMILIES = ("kill", "pause", "partition", "clock")
OFFSETS = {"10 minutes": 600, "3 hours": 3 * 3600, "a year": 365 * 86_400}


class Fault(NamedTuple):
    family: str
    name: str
    target: str  # a round has one fault for each, and all the brokers count as one
    during: Callable[[], AbstractContextManager]


def kinds_of_fault(site):
    """For each kind, the fault that it makes of each process that it may strike."""
    services, brokers, store, cut = site.replicas, site.brokers, [site.s3], site.network.cut
    clients = [*services.values(), THE_TEST]

    def on_service(family, text, during, only=""):
        return [
            Fault(family, text.format(name), name, partial(during, server))
            for name, server in services.items()
            if name.startswith(only)
        ]

    def on_broker(family, text, during):
        return [
            Fault(family, text.format(f"broker {number}"), "brokers", partial(during, server))
            for number, server in enumerate(brokers)
        ]

    def on_store(family, text, during):
        return [Fault(family, text.format("the store"), "store", during)]

    def stepped(seconds):
        return lambda server: server.clock.off_by(seconds)

    return [
        *[on_service("kill", "kill {}", _killed)] * 3,
        on_broker("kill", "kill {}", _killed),
        on_service("pause", "pause {}", lambda s: s.paused()),
        on_broker("pause", "pause {}", lambda b: b.paused()),
        on_store("pause", "pause {}", site.s3.paused),
        on_service("partition", "cut {} from the brokers", lambda s: cut([s], brokers)),
        on_service("partition", "cut {} from the store", lambda s: cut([s], store)),
        on_service("partition", "cut {} from both", lambda s: cut([s], brokers + store)),
        on_service("partition", "cut {} from one broker", lambda s: cut([s], brokers[:1])),
        on_service("partition", "drop brokers' replies to {}", lambda s: cut([s], brokers, True)),
        on_service("partition", "drop the store's replies to {}", lambda s: cut([s], store, True)),
        on_broker("partition", "cut {} from the other brokers", lambda b: cut([b], brokers)),
        on_broker("partition", "cut {} from everything", lambda b: cut([b], brokers + clients)),
        *(
            on_service("clock", f"set {{}}'s clock {span} {way}", stepped(sign * seconds), only)
            for span, seconds in OFFSETS.items()
            for way, sign in (("ahead", 1), ("behind", -1))
            # Of all the services, `ingest` does most by its clock.
            for only in ["", *["ingest"] * (span == "a year")]
        ),
    ]


@contextmanager
def _killed(server):
    server.kill()
    yield
    server.start()


def rounds_of(kinds, size, seed):
    """Without end. Each kind is drawn once before any is drawn again."""
    draw, waiting = random.Random(seed), []
    while True:
        faults = {}
        while len(faults) < size:
            free = [[fault for fault in kind if fault.target not in faults] for kind in waiting]
            if not any(free):
                waiting += draw.sample(kinds, len(kinds))
                continue
            first = next(number for number, kind in enumerate(free) if kind)
            del waiting[first]
            fault = draw.choice(free[first])
            faults[fault.target] = fault
        # Kills come first and so end last: a service cannot start while the store is away.
        yield sorted(faults.values(), key=lambda fault: FAMILIES.index(fault.family))
