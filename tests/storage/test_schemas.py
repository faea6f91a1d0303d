"""No stored schema changes without a version and an upgrade."""

from pathlib import Path
from typing import Literal

import pytest
from pydantic import BaseModel, create_model

from hazegrid.cli.stored_schemas import stored_kinds
from hazegrid.formats import Renamed, Versions
from hazegrid.formats.schema import codes, columns, named_columns, schema_of
from hazegrid.formats.schema_history import SchemaHistory, StoredKind

FOLDER = Path(__file__).parents[2] / "schemas" / "stored"


def test_every_stored_schema_is_recorded_and_has_its_upgrades():
    record = SchemaHistory(FOLDER, stored_kinds())
    assert [*record.problems()] == []
    assert record.is_current(), "run: python -m hazegrid.cli.stored_schemas schemas/stored"


class Entry(BaseModel):
    number: int


def schema(sources="ab", flags="ab", features="ab", **changes):
    fields = {"files": (dict[int, int], {}), "kind": (Literal["a", "b"], "a")}
    fields |= {"id": (int, ...)} | changes
    inner = create_model("Inner", **{name: field for name, field in fields.items() if field})
    lists = columns("sources", sources) | codes("flags", flags) | named_columns("f", features)
    return schema_of(create_model("Outer", nested=(list[inner], []))) | lists


def faults(folder, changed, upgrades, public=False):
    SchemaHistory(folder, {"kind": StoredKind(Versions("kind", {}), schema())}).release()
    return [
        *SchemaHistory(
            folder, {"kind": StoredKind(Versions("kind", upgrades), changed, public)}
        ).problems()
    ]


BREAKING = {
    "a rename": schema(files=None, days=(dict[int, int], {})),
    "a removal": schema(files=None),
    "another type": schema(files=(dict[int, str], {})),
    "a required field": schema(more=(int, ...)),
    "a lost default": schema(files=(dict[int, int], ...)),
    "a lost value": schema(kind=(Literal["a"], "a")),
    "an added column": schema(sources="abc"),
    "swapped columns": schema(sources="ba"),
    "a code in the middle": schema(flags="acb"),
}
COMPATIBLE = {
    "an optional field": schema(more=(int, 0)),
    "an optional model": schema(more=(list[Entry], [])),
    "a default": schema(id=(int, 0)),
    "an added value": schema(kind=(Literal["a", "b", "c"] | None, "a")),
    "a code at the end": schema(flags="abc"),
    "a named column": schema(features="cb"),
}


@pytest.mark.parametrize("change", BREAKING)
def test_a_breaking_change_needs_a_version_and_a_function(tmp_path, change):
    assert "add version 2" in faults(tmp_path, BREAKING[change], {})[0]
    assert "needs an upgrade function" in faults(tmp_path, BREAKING[change], {2: []})[0]
    assert "other programs rely on it" in faults(tmp_path, BREAKING[change], {}, public=True)[0]
    assert faults(tmp_path, BREAKING[change], {2: [dict.clear]}) == []


@pytest.mark.parametrize("change", COMPATIBLE)
def test_a_compatible_change_needs_only_a_version_and_a_public_message_not_even_that(
    tmp_path, change
):
    assert "add version 2" in faults(tmp_path, COMPATIBLE[change], {})[0]
    assert faults(tmp_path, COMPATIBLE[change], {2: []}) == []
    assert faults(tmp_path, COMPATIBLE[change], {}, public=True) == []


def test_a_version_cannot_be_skipped_nor_a_kind_dropped(tmp_path):
    assert "no upgrade to version 2" in faults(tmp_path, schema(), {3: [dict.clear]})[0]
    assert [*SchemaHistory(tmp_path, {}).problems()] == [
        "kind was released, and nothing reads it now"
    ]


def test_a_renamed_kind_keeps_its_history_and_frees_its_name(tmp_path):
    faults(tmp_path, schema(), {})
    released = (tmp_path / "released" / "kind.1.txt").read_text()
    rename = Renamed("kind", "sort")
    skipping = SchemaHistory(
        tmp_path, {"sort": StoredKind(Versions("sort", {2: [rename], 3: []}), schema())}
    )
    assert [*skipping.problems()] == ["sort: version 1 was released last, so the next is 2"]

    renamed = StoredKind(Versions("sort", {2: [rename]}), schema())
    newcomer = StoredKind(Versions("kind", {}), schema_of(Entry))
    record = SchemaHistory(tmp_path, {"sort": renamed, "kind": newcomer})
    assert [*record.problems()] == []
    record.release()
    assert ([*record.problems()], record.is_current()) == ([], True)
    assert (tmp_path / "released" / "kind.1.txt").read_text() == released


def test_several_changes_share_an_unreleased_version_and_leave_the_released_one_alone(tmp_path):
    faults(tmp_path, schema(), {})
    released = (tmp_path / "released" / "kind.1.txt").read_text()
    for changed in COMPATIBLE.values():
        record = SchemaHistory(tmp_path, {"kind": StoredKind(Versions("kind", {2: []}), changed)})
        assert not record.is_current()
        record.update()
        assert record.is_current()
    record.release()
    assert (tmp_path / "released" / "kind.1.txt").read_text() == released
    assert sorted(path.name for path in tmp_path.glob("released/*")) == ["kind.1.txt", "kind.2.txt"]
