"""An operator's requests about more stations than fit in a message."""

import os

import pytest
from pydantic import ValidationError

from hazegrid.domain.past import MAX_NAMED_STATIONS, ReadingsQuery
from hazegrid.messages.grid import ListReadings
from hazegrid.messages.progress import OperatorReply
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.host import MAX_MESSAGE_BYTES
from hazegrid.storage.status import save_large_reply, take_large_reply
from hazegrid.storage.store import FolderStore
from tests.support.cities import NOON, at, town
from tests.support.large_network import LargeNetwork
from tests.support.pipeline import Pipeline

LONGEST_ID = "\N{GRINNING FACE}" * 124 + "{:04}"  # 500 bytes


def test_an_hour_that_outgrows_a_message_is_listed_whole(tmp_path):
    network = LargeNetwork(2000, side_km=300)
    region, hour = network.region, network.region.hour_of(NOON)
    pipeline = Pipeline(tmp_path, region, at(0), live=False, cells=[0])
    for kind, records in (("stations", network.stations()), ("readings", network.readings(hour))):
        renamed = [r | {"station_id": LONGEST_ID.format(int(r["station_id"][1:]))} for r in records]
        network.send(pipeline, kind, renamed)
    request = ListReadings(region=region.name, stations=[], start=hour, stop=hour + 1)
    pipeline.publish(Envelope.of(request))  # which fails if a message is parked
    reply = take_large_reply(pipeline.store, region.name, request.id)
    assert len(reply.encode()) > MAX_MESSAGE_BYTES
    assert len(reply.listing.readings) == len(renamed)
    some = reply.listing.readings[5::700]
    ids = [each.station_id for each in some]
    assert (
        pipeline.inquire(ListReadings, stations=ids, start=0, stop=hour + 1).listing.readings
        == some
    )


def test_a_reply_that_nobody_takes_is_deleted(tmp_path):
    save_large_reply(store := FolderStore(tmp_path), OperatorReply(region="town", request="old"))
    os.utime(tmp_path / "regions/town/replies/old", (0, 0))
    save_large_reply(store, OperatorReply(region="town", request="new"))
    assert store.names("regions/town/replies") == ["new"]


def test_the_most_stations_that_a_request_may_name_fit_in_a_message():
    ids = ["\0" * 128] * MAX_NAMED_STATIONS  # each character takes six bytes in JSON
    assert len(ListReadings.of(town(), ReadingsQuery(station=ids)).encode()) < MAX_MESSAGE_BYTES
    with pytest.raises(ValidationError):
        ReadingsQuery(station=[*ids, "one more"])
