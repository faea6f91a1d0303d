"""Describes a stored type as a flat schema, and finds the changes that would break old data.

A schema maps the path of each value to the types that it may have. For example,
`stations?{str}.places[].lat: float` is a float in a list in a dictionary, under a field that has a
default. The names of classes are left out, because they are not stored.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

Schema = dict[str, list[str]]

BY_NAME = " by name"


def schema_of(content: Any, excluded: bool = False) -> Schema:
    """Returns a type's schema, which maps the path of each value to the types that it may have.

    With `excluded`, the schema also has the outermost model's fields that Pydantic excludes from
    serialisation.
    """
    schema: Schema = {}
    for path, kind in _fields(content, "", excluded) if _is_model(content) else _walk(content, ""):
        schema[path] = sorted({*schema.get(path, ()), kind})
    return schema


def columns(title: str, names: Any) -> Schema:
    """Returns the schema of an array whose columns are stored by position, without their names.

    Any change to the columns then needs an upgrade.
    """
    return {f"({title} by position)": [", ".join(map(str, names))]}


def codes(title: str, names: Any) -> Schema:
    """Returns the schema of values stored as their index in a list, which may grow at its end."""
    return {f"({title} as codes)": [f"{code}={name}" for code, name in enumerate(names)]}


def named_columns(title: str, names: Any) -> Schema:
    """Returns the schema of columns that are stored with their names.

    Such columns may be added, removed or reordered without an upgrade function.
    """
    return {f"({title}{BY_NAME})": sorted(names)}


def incompatibilities(old: Schema, new: Schema) -> Iterator[str]:
    """Yields each change that stops a document of the old schema being read without an upgrade."""
    now = {_unmarked(path): kinds for path, kinds in new.items()}
    for path, kinds in old.items():
        if _unmarked(path) not in now:
            yield f"{path} has gone"
        elif not {*kinds} <= {*now[_unmarked(path)]} and not path.endswith(f"{BY_NAME})"):
            yield f"{path} has changed"
    was_required = _required_fields(old)
    for field, is_required in _required_fields(new).items():
        if is_required and not was_required.get(field) and _parent_of(field) in {"", *was_required}:
            yield f"{field} has no default, and may be missing"


def to_text(schema: Schema) -> str:
    return "".join(f"{path}: {' | '.join(kinds)}\n" for path, kinds in sorted(schema.items()))


def from_text(text: str) -> Schema:
    lines = (line.partition(": ") for line in text.splitlines())
    return {path: kinds.split(" | ") for path, _, kinds in lines}


def _unmarked(path: str) -> str:
    """Removes the `?` that marks a field with a default."""
    return path.replace("?", "")


def _required_fields(schema: Schema) -> dict[str, bool]:
    """Maps every field in a schema, including enclosing fields, to whether it is required.

    For example, the path `a?[].b` gives `{"a": False, "a[].b": True}`.
    """
    found = {}
    for path in (path for path in schema if not path.startswith("(")):
        for field in re.finditer(r"(?:^|\.)\w+(\??)", path):
            found[_unmarked(path[: field.end()])] = not field[1]
    return found


def _parent_of(field: str) -> str:
    """Returns the field that holds this one: `a` for `a[].b`."""
    return re.sub(r"[\[{][^.]*$", "", field.rpartition(".")[0])


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and not get_origin(kind) and issubclass(kind, BaseModel)


def _fields(model: type[BaseModel], path: str, excluded: bool = False) -> Iterator[tuple[str, str]]:
    for name, field in model.model_fields.items():
        if excluded or not field.exclude:
            step = (field.alias or name) + ("" if field.is_required() else "?")
            yield from _walk(field.annotation, f"{path}.{step}" if path else step)


def _walk(kind: Any, path: str) -> Iterator[tuple[str, str]]:
    """Yields a path and a type name for each value that this type may hold."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        yield from _walk(arguments[0], path)
    elif origin in (Union, UnionType):
        for member in arguments:
            yield from _walk(member, path)
    elif origin is Literal:
        yield from ((path, repr(value)) for value in arguments)
    elif origin in (dict, Mapping):
        key = "/".join(name for _, name in _walk(arguments[0], ""))
        yield from _walk(arguments[1], f"{path}{{{key}}}")
    elif origin in (list, set, frozenset, Sequence) or (origin is tuple and ... in arguments):
        yield from _walk(arguments[0], f"{path}[]")
    elif origin is tuple:
        yield path, f"{len(arguments)} items"
        for index, item in enumerate(arguments):
            yield from _walk(item, f"{path}[{index}]")
    elif origin or not isinstance(kind, type):
        yield path, "array" if "array" in str(kind).lower() else str(kind)
    else:
        yield from _walk_class(kind, path)


def _walk_class(kind: type, path: str) -> Iterator[tuple[str, str]]:
    if issubclass(kind, BaseModel):
        if hasattr(kind, "versions"):
            # A nested message has a schema of its own. It is named here by its original `type` tag,
            # so that renaming it does not change the schema of the document that contains it.
            tags = [rename.old for rename in kind.versions().renames]
            yield path, f"{tags[0] if tags else kind.model_fields['type'].default} message"
        else:
            yield from _fields(kind, path)
    elif issubclass(kind, Enum):
        yield from ((path, f"{member.value}={member.name}") for member in kind)
    elif issubclass(kind, tuple):
        yield path, ", ".join(hints := get_type_hints(kind))
        for index, item in enumerate(hints.values()):
            yield from _walk(item, f"{path}[{index}]")
    elif is_dataclass(kind):
        for name, item in get_type_hints(kind).items():
            yield from _walk(item, f"{path}.{name}")
    else:
        yield path, "null" if kind is NoneType else kind.__name__
