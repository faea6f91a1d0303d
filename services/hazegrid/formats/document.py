"""Writes one kind of stored JSON document, and reads it back from any released version."""

import json
import re
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from hazegrid.formats.envelope import Unreadable, decoding, seal, version_and_payload
from hazegrid.formats.versions import Upgrades, Versions

Content = TypeVar("Content")

WRAPPER = re.compile(rb'\{"version":(\d{1,9}),"content":')


class Format(Generic[Content]):
    """One kind of stored JSON document: its name, its Python type and its upgrades.

    Reading raises `Unreadable` for damage or for an unknown field at any depth. For a newer
    version it raises the subclass `FromNewerRelease`.

    >>> old = Format("counts", list[int])
    >>> new = Format("counts", list[int], {2: [list.sort]})
    >>> new.load(old.dump([3, 1]))
    [1, 3]
    >>> new.dump([1, 3])
    b'{"version":2,"content":[1,3]}'
    """

    def __init__(
        self, kind: str, content: type[Content], upgrades: Upgrades | None = None, first: int = 1
    ) -> None:
        self.content, self.versions = content, Versions(kind, upgrades or {}, first)

    def dump(self, content: Content, exclude: dict[str, Any] | None = None) -> bytes:
        """Returns the document as one line of JSON, for `load` to read.

        `exclude` names fields to leave out, in pydantic's form. They must have defaults.
        """
        return self.wrap(self._adapter.dump_json(content, exclude=exclude))

    def wrap(self, text: bytes) -> bytes:
        """Adds the current version number to a document's JSON, as `{"version":2,"content":...}`.

        While a format is still at its first version, the JSON is returned unchanged.
        """
        if self.versions.current == self.versions.first:
            return text
        return b'{"version":%d,"content":%b}' % (self.versions.current, text)

    def load(self, stored: bytes) -> Content:
        """Reads what `dump` wrote, and upgrades it if it is of an older version."""
        if wrapper := WRAPPER.match(stored):
            return self._read(stored.rstrip()[wrapper.end() : -1], int(wrapper[1]))
        return self._read(stored, self.versions.first)

    def seal(self, content: Content) -> bytes:
        """Returns the document compressed, in an envelope with its kind, version and checksum."""
        return seal(self.versions.kind, self.versions.current, self._adapter.dump_json(content))

    def unseal(self, sealed: bytes) -> Content:
        """Reads what `seal` wrote, and upgrades it if it is of an older version."""
        version, text = version_and_payload(self.versions.kind, sealed)
        return self._read(text, version)

    def seal_with(self, header: Content, body: bytes) -> bytes:
        """Compresses a JSON `header` and a raw `body` together, and adds a version and checksum."""
        return seal(self.versions.kind, self.versions.current, self.dump(header) + b"\n" + body)

    def unseal_with(self, sealed: bytes) -> tuple[Content, bytes]:
        """Returns the document and the bytes that were given to `seal_with`."""
        version, payload = version_and_payload(self.versions.kind, sealed)
        self.versions.check(version)
        header, _, body = payload.partition(b"\n")
        return self.load(header), body

    def _read(self, text: bytes, version: int) -> Content:
        self.versions.check(version)
        with decoding(kind := self.versions.kind):
            try:
                if version < self.versions.current:
                    self.versions.upgrade(document := json.loads(text), version)
                    text = json.dumps(document).encode()
                return self._adapter.validate_json(text, extra="forbid")
            except ValueError as error:
                raise Unreadable(f"the {kind} cannot be read: {_describe(error)}") from None

    @cached_property
    def _adapter(self) -> TypeAdapter[Content]:
        return TypeAdapter(self.content)


def _describe(error: ValueError) -> str:
    """Describes why a document failed to parse, naming the first invalid field if there is one.

    It omits the input value that pydantic reports, which may be a contributor's data.
    """
    if not isinstance(error, ValidationError):
        return "it is not JSON"
    first = error.errors()[0]
    field = ".".join(map(str, first["loc"]))
    if first["type"] == "extra_forbidden":
        return f"this release knows no field {field}"
    return f"{field}: {first['msg']}" if field else first["msg"]
