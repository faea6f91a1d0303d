"""Changes a stored document that several processes may be changing at once."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from hazegrid.formats import Format
from hazegrid.storage.damage import reading
from hazegrid.storage.store import Conflict, Store

Content = TypeVar("Content")


def update(
    store: Store,
    key: str,
    kind: Format[Content],
    empty: Callable[[], Content],
    change: Callable[[Content], object],
) -> Content:
    """Lets `change` edit a document in place, stores the result if it differs, and returns it.

    If another process writes first, `change` is called again on what that process wrote. An absent
    document starts as `empty()`. Raises `Damaged` if the document cannot be read.
    """
    while True:
        stored, tag = store.get_tagged(key) or (kind.dump(empty()), None)
        with reading(key):
            content = kind.load(stored)
        change(content)
        with suppress(Conflict):
            if (changed := kind.dump(content)) != stored:
                store.swap(key, changed, tag)
            return content
