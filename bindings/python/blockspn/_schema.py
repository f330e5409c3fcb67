"""Columns' names, kinds and labels."""

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from numbers import Number
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from ._c import (
    NULL,
    Enumeration,
    Pointer,
    c_string,
    ffi,
    from_c_string,
    lib,
    new_handle,
    result,
    text_result,
)

Kind: TypeAlias = Literal["number", "label", "boolean", "date", "timestamp", "gap_flag"]
Key: TypeAlias = str | int
"""A column's name or position."""
Value: TypeAlias = float | str | bool | date | datetime | None

KINDS = Enumeration("BSPN_COLUMN_", Kind)
GAP_SUFFIX = " IS NULL"
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Column:
    """A label's cell is its place in `labels`, and one past the last stands for any other label."""

    name: str
    kind: Kind = "number"
    labels: tuple[str, ...] = ()
    time_zone: str | None = None


class Schema:
    """The columns of a table or model. It is indexed by name or position."""

    def __init__(self, columns: Iterable[Column]) -> None:
        strings: list[Pointer] = []

        def kept(pointer: Pointer) -> Pointer:
            strings.append(pointer)
            return pointer

        fields = [
            {
                "name": kept(c_string(column.name)),
                "kind": KINDS.code(column.kind, "kind"),
                "num_labels": len(column.labels),
                "labels": kept(ffi.new("char *[]", [kept(c_string(label)) for label in column.labels])),
                "time_zone": NULL if column.time_zone is None else kept(c_string(column.time_zone)),
            }
            for column in columns
        ]
        listed = ffi.new("bspn_column[]", fields)
        self._handle = new_handle(
            "bspn_schema", lib.bspn_schema_free, lib.bspn_schema_new, listed, len(fields)
        )
        self._owner: object = None

    @classmethod
    def _borrow(cls, handle: Pointer, owner: object) -> Self:
        schema = cls.__new__(cls)
        schema._handle, schema._owner = handle, owner
        return schema

    @cached_property
    def _heads(self) -> dict[str, Kind]:
        """Each column's kind by its name. Whole columns are slow to make, since ids have a label per row."""
        columns = map(self._column, range(lib.bspn_schema_num_columns(self._handle)))
        return {from_c_string(column.name): KINDS.names[column.kind] for column in columns}

    def _column(self, position: int) -> Pointer:
        return result("bspn_column", lib.bspn_schema_column, self._handle, position)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self._heads)

    @cached_property
    def _kinds(self) -> tuple[Kind, ...]:
        return tuple(self._heads.values())

    @cached_property
    def _fields(self) -> dict[str, int]:
        """The positions of the columns that a record has, which are all but the gap flags."""
        return {name: place for place, name in enumerate(self.names) if self._kinds[place] != "gap_flag"}

    @cached_property
    def _flags(self) -> dict[int, int]:
        """The position of each flagged column's flag."""
        flags = (name for name in self.names if name not in self._fields)
        return {self.index(name.removesuffix(GAP_SUFFIX)): self.index(name) for name in flags}

    def __len__(self) -> int:
        return len(self._heads)

    def __iter__(self) -> Iterator[Column]:
        return (self[position] for position in range(len(self)))

    def __contains__(self, name: object) -> bool:
        return name in self._heads

    def __getitem__(self, column: Key) -> Column:
        found = self._column(self.index(column))
        labels = tuple(from_c_string(found.labels[index]) for index in range(found.num_labels))
        time_zone = from_c_string(found.time_zone) if found.time_zone else None
        return Column(from_c_string(found.name), KINDS.names[found.kind], labels, time_zone)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and list(self) == list(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return Schema, (list(self),)

    def __repr__(self) -> str:
        return f"Schema({', '.join(f'{name!r}: {kind}' for name, kind in self._heads.items())})"

    def index(self, column: Key) -> int:
        """A column's position."""
        if isinstance(column, str):
            return int(result("uint32_t", lib.bspn_schema_find, self._handle, c_string(column)))
        return position_of(column, len(self), None)

    def encode(self, column: Key, value: object) -> float:
        """A number, label, boolean, date or timestamp as a cell. None and NaN are missing."""
        return self._encode(self.index(column), value)

    def _encode(self, position: int, value: object) -> float:
        try:
            text = text_of(value).encode()
        except TypeError as error:
            raise TypeError(f"column {self.names[position]!r}: {error}") from None
        return float(result("double", lib.bspn_schema_encode, self._handle, position, text, len(text)))

    def decode(self, column: Key, cell: float) -> Value:
        """The value that a cell stands for. Timestamps are in UTC, and aware if the column has a zone."""
        position = self.index(column)
        if math.isnan(cell):
            return None
        match self._kinds[position]:
            case "number":
                return float(cell)
            case "boolean" | "gap_flag":
                return bool(cell)
            case "date":
                return EPOCH.date() + timedelta(days=cell)
            case "timestamp":
                instant = EPOCH + timedelta(seconds=cell)
                return instant if self[position].time_zone else instant.replace(tzinfo=None)
            case "label":
                return self._text(position, cell)

    def _text(self, position: int, cell: float) -> str:
        return text_result(lib.bspn_schema_decode, self._handle, position, cell)


def text_of(value: object) -> str:
    """A value as `bspn_schema_encode` reads it. None, NaN, NaT and pandas' NA are no text."""
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        # A label such as 3 turns into 3.0 in a column of floats.
        return "" if math.isnan(value) else str(value).removesuffix(".0")
    if value is None or type(value).__name__ == "NAType":
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, Number | date | np.datetime64):
        return str(value) if value == value else ""  # noqa: PLR0124 (NaN and NaT differ from themselves)
    raise TypeError(f"a {type(value).__name__} is not one cell")


def position_of(column: Key, count: int, schema: Schema | None) -> int:
    """Where a column is among `count`. Negative positions count from the end."""
    if isinstance(column, str):
        if schema is None:
            raise ValueError(f"there is no column {column!r}: these columns have positions, but no names")
        return schema.index(column)
    if not -count <= operator.index(column) < count:
        raise IndexError(f"there is no column {column} among {count}")
    return int(column) % count
