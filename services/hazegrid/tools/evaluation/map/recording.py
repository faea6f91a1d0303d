"""Validates a city's records once with the `features` service, for every fold to replay."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from hazegrid.cityfiles.city import City
from hazegrid.domain.errors import Refused
from hazegrid.domain.region import Region
from hazegrid.domain.sources import Node
from hazegrid.messages.crowd import PhotoFeatures, decode_crowd_input
from hazegrid.messages.grid import ValidRecords, decode_grid_input
from hazegrid.messages.public import Message, Rejected
from hazegrid.messages.topics import Topic
from hazegrid.photo.examination import examine
from hazegrid.pipeline.features.service import Features
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import Store


@dataclass
class Recording:
    """A period of a city's validated records and photo features, as encoded messages."""

    region: Region
    network: list[Node]
    hours: range = range(0)
    opening: list[Envelope] = field(default_factory=list)  # the stations and points of interest
    hourly: list[list[Envelope]] = field(default_factory=list)
    refused: int = 0  # the number of refused records, values and photos
    earlier_photos: int = 0  # the number of photos from before the period
    photo_features: list[str] = field(default_factory=list)  # the names of a photo's features

    @property
    def has_crowd(self) -> bool:
        return any(each.topic == Topic.CROWD for hour in self.hourly for each in hour)


class Recorder:
    """Passes a city through the real `features` service, and collects the output in `recording`."""

    def __init__(self, city: City, store: Store) -> None:
        save_region(store, city.region)
        self._city, self._features = city, Features(store)
        self.recording = Recording(city.region, city.network, refused=len(city.refusals))
        self.recording.opening = self._validated(city.station_batches())

    def record(self, hours: range) -> Iterator[int]:
        """Records the hours in order, and yields each one once it is done."""
        self.recording.hours = hours
        earlier = range(self._city.hours.start, hours.start)
        self.recording.earlier_photos = sum(len(self._city.photos(hour)) for hour in earlier)
        for hour in hours:
            records = self._validated(self._city.batches(hour))
            self.recording.hourly.append(records + self._validated(self._photos(hour)))
            yield hour

    def _photos(self, hour: int) -> Iterator[bytes]:
        for file in self._city.photos(hour):
            self._features.store.put(file.photo.stored_at or "", data := file.read())
            # Messages carry the features' values, but not their names.
            if not self.recording.photo_features:
                with suppress(Refused):
                    self.recording.photo_features = [*examine(data).features]
            yield file.photo.model_dump_json(exclude_none=True).encode()

    def _validated(self, inputs: Iterable[bytes]) -> list[Envelope]:
        outputs = [output for raw in inputs for output in self._features.handle(raw)]
        self.recording.refused += sum(isinstance(each, Rejected) for each in outputs)
        return [Envelope.of(each) for each in outputs if each.topic in (Topic.GRID, Topic.CROWD)]


def decoded(envelopes: Iterable[Envelope]) -> Iterator[Message]:
    for each in envelopes:
        yield (decode_grid_input if each.topic == Topic.GRID else decode_crowd_input)(each.value)


def valid_records(envelopes: Iterable[Envelope]) -> list[ValidRecords]:
    return [each for each in decoded(envelopes) if isinstance(each, ValidRecords)]


def photo_messages(envelopes: Iterable[Envelope]) -> list[PhotoFeatures]:
    of_phones = decoded(each for each in envelopes if each.topic == Topic.CROWD)
    return [each for each in of_phones if isinstance(each, PhotoFeatures)]
