"""A kind of stored JSON document: how it is written, and read back from any released version."""

import json
import re
from functools import cached_property
from typing import Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from hazegrid.formats.envelope import Unreadable, decoding, seal, version_and_payload
from hazegrid.formats.versions import Upgrades, Versions

Content = TypeVar("Content")

WRAPPER = re.compile(rb'\{"version":(\d{1,9}),"content":')


class Format(Generic[Content]):
    """Reading raises `Unreadable` for damage, a newer version, or an unknown field at any depth."""

    def __init__(
        self, kind: str, content: type[Content], upgrades: Upgrades | None = None, first: int = 1
    ) -> None:
        self.content, self.versions = content, Versions(kind, upgrades or {}, first)

    def dump(self, content: Content) -> bytes:
        """One line of JSON."""
        return self.wrap(self._adapter.dump_json(content))

    def wrap(self, text: bytes) -> bytes:
        """The first version is bare. Later ones are `{"version":2,"content":...}`."""
        if self.versions.current == self.versions.first:
            return text
        return b'{"version":%d,"content":%b}' % (self.versions.current, text)

    def load(self, stored: bytes) -> Content:
        if wrapper := WRAPPER.match(stored):
            return self._read(stored.rstrip()[wrapper.end() : -1], int(wrapper[1]))
        return self._read(stored, self.versions.first)

    def seal(self, content: Content) -> bytes:
        """Compressed, under a line that gives its kind, version and checksum."""
        return seal(self.versions.kind, self.versions.current, self._adapter.dump_json(content))

    def unseal(self, sealed: bytes) -> Content:
        version, text = version_and_payload(self.versions.kind, sealed)
        return self._read(text, version)

    def _read(self, text: bytes, version: int) -> Content:
        self.versions.check(version)
        with decoding(kind := self.versions.kind):
            try:
                if version < self.versions.current:
                    self.versions.upgrade(document := json.loads(text), version)
                    text = json.dumps(document).encode()
                return self._adapter.validate_json(text, extra="forbid")
            except ValueError as error:
                raise Unreadable(f"the {kind} cannot be read: {_fault(error)}") from None

    @cached_property
    def _adapter(self) -> TypeAdapter[Content]:
        return TypeAdapter(self.content)


def _fault(error: ValueError) -> str:
    """Names the field, and never quotes its value, which may be a contributor's."""
    if not isinstance(error, ValidationError):
        return "it is not JSON"
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    if fault["type"] == "extra_forbidden":
        return f"this release knows no field {place}"
    return f"{place}: {fault['msg']}" if place else fault["msg"]
