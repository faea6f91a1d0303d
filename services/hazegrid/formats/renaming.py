"""Helpers for upgrades that rename fields deep inside a stored document."""

from hazegrid.formats.versions import Document


def objects_at(document: Document, path: str) -> list[Document]:
    """Returns the objects at a dotted path, leaving out any that are absent, null or empty.

    A `*` stands for every value of an object or a list. The empty path is the document itself.
    """
    step, _, rest = path.partition(".")
    if not document or not path:
        return [document] if document else []
    values = document.values() if isinstance(document, dict) else document
    children = values if step == "*" else [document.get(step)]
    return [found for child in children for found in objects_at(child, rest)]


def rename_at(document: Document, path: str, /, **names: str) -> None:
    """Renames fields in every object at `path`. Each keyword is an old name, set to its new one.

    >>> saved = {"hours": {"1": {"heard": 3}, "2": {}}}
    >>> rename_at(saved, "hours.*", heard="stations")
    >>> saved
    {'hours': {'1': {'stations': 3}, '2': {}}}
    """
    for each in objects_at(document, path):
        each.update({new: each.pop(old) for old, new in names.items() if old in each})
