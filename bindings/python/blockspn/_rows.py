"""A query's data as a matrix in the model's columns, and its results in the data's own form."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, Floats, readable
from ._arrow import ArrowStream
from ._frames import frame_of, is_frame
from ._schema import Key, Schema
from ._sources import is_instance
from ._table import Table

Record: TypeAlias = Mapping[str, Any]
Data: TypeAlias = ArrayLike | Sequence[Any] | ArrowStream | Record
"""An array of rows, a `Table` or a data frame; or a single row, as a vector or a dict."""

Gaps: TypeAlias = Literal["observed", "unknown", "filled"]
"""What a gap says, to a model with gap flags: that the cell is null, nothing, or that it is to get a value."""


class Rows:
    """An array of rows. The subclasses hold the other forms of data."""

    def __init__(self, cells: Array) -> None:
        self.cells = cells

    def per_row(self, values: Floats, name: str) -> Any:
        """A number for each row."""
        return values

    def per_cell(self, values: Array, names: Sequence[str]) -> Any:
        """Several numbers for each row."""
        return values

    def completed(self, cells: Array) -> Any:
        """The data, with its gaps taken from `cells`."""
        return cells

    def locate(self, row: int, column: int) -> tuple[Hashable, Key, object]:
        """A cell's row, column and value, as the user knows them."""
        return row, column, self.cells[row, column].item()


class Vector(Rows):
    def per_row(self, values: Floats, name: str) -> Any:
        return values.item()

    def per_cell(self, values: Array, names: Sequence[str]) -> Any:
        return values[0]

    def completed(self, cells: Array) -> Any:
        return cells[0]


class RecordRows(Rows):
    def __init__(self, record: Record, schema: Schema, gaps: Gaps, optional: Key | None) -> None:
        self.record, self.schema = record, schema
        # A misspelt name shows as a strange one beside an absent one. Ids that the model left out do not.
        strange = [name for name in record if name not in schema._heads]
        if strange and any(name not in record and name != optional for name in schema._fields):
            schema.index(str(strange[0]))
        cells = [schema._encode(place, record.get(name)) for place, name in enumerate(schema.names)]
        for column, flag in schema._flags.items():
            if gaps == "filled":
                cells[flag] = 0
            elif gaps == "observed" and schema.names[column] in record:
                cells[flag] = math.isnan(cells[column])
        self.cells = np.array([cells], np.float64)

    def per_row(self, values: Floats, name: str) -> Any:
        return values.item()

    def per_cell(self, values: Array, names: Sequence[str]) -> Any:
        return dict(zip(names, values[0].tolist(), strict=True))

    def completed(self, cells: Array) -> Any:
        gaps = {name: place for name, place in self.schema._fields.items() if np.isnan(self.cells[0, place])}
        return {
            **self.record,
            **{name: self.schema.decode(place, cells[0, place]) for name, place in gaps.items()},
        }

    def locate(self, row: int, column: int) -> tuple[Hashable, Key, object]:
        name = self.schema.names[column]
        return row, name, self.record.get(name, self.schema.decode(column, self.cells[row, column]))


class FrameRows(Rows):
    def __init__(self, data: object, schema: Schema, gaps: Gaps, optional: Key | None) -> None:
        self.frame, self.schema = frame_of(data), schema
        absent: set[str] = set()
        if gaps == "unknown" or optional is not None:
            absent = schema._fields.keys() - self.frame.names()
            absent &= absent if gaps == "unknown" else {optional}
        if absent and len(absent) < len(schema._fields):
            self.cells = self.read_without(absent)
        else:
            self.cells = self.frame.read(schema).cells
        if schema._flags and gaps != "observed":
            self.cells = self.cells.copy()
            # The library knows that an observed cell's flag is 0.
            self.cells[:, list(schema._flags.values())] = np.nan if gaps == "unknown" else 0

    def read_without(self, absent: set[str]) -> Floats:
        schema = self.schema
        present = [place for name, place in schema._fields.items() if name not in absent]
        present += [schema._flags[place] for place in present if place in schema._flags]
        part = self.frame.read(Schema(schema[place] for place in present)).cells
        cells = np.full((len(part), len(schema)), np.nan)
        cells[:, present] = part
        return cells

    def per_row(self, values: Floats, name: str) -> Any:
        return self.frame.series(values, name)

    def per_cell(self, values: Array, names: Sequence[str]) -> Any:
        return self.frame.numbers(values, names)

    def completed(self, cells: Array) -> Any:
        return self.frame.filled(self.schema, self.cells, cells)

    def locate(self, row: int, column: int) -> tuple[Hashable, Key, object]:
        name = self.schema.names[column]
        is_field = name in self.schema._fields
        value = self.frame.value(row, name) if is_field else bool(self.cells[row, column])
        return self.frame.key(row), name, value


def rows_of(
    data: object, schema: Schema | None, gaps: Gaps = "observed", optional: Key | None = None
) -> Rows:
    """A table must have all the schema's columns but the `optional` one, unless its gaps are "unknown"."""
    if schema is not None and type(data) is not np.ndarray and is_instance(data, "pandas", "Series"):
        data = {str(label): value for label, value in cast(Any, data).items()}
    if type(data) is np.ndarray or not (isinstance(data, Mapping) or is_frame(data)):
        array = readable(data)
        return Vector(array[None]) if array.ndim == 1 else Rows(array)
    if schema is None:
        raise TypeError("the model's columns have no names: pass an array, or name them by `with_schema`")
    if isinstance(data, Mapping):
        return RecordRows(data, schema, gaps, optional)
    return FrameRows(data, schema, gaps, optional)


def aligned(*all_rows: Rows) -> tuple[Rows, list[Array]]:
    """The data whose form the result takes, and all the matrices, with single rows repeated to match it."""
    lead = next((rows for rows in all_rows if len(rows.cells) != 1), all_rows[0])
    matrices = [rows.cells for rows in all_rows]
    count = len(lead.cells)
    return lead, [np.broadcast_to(one, (count, *one.shape[1:])) if len(one) == 1 else one for one in matrices]


def new_rows(cells: Array, schema: Schema | None, like: object) -> Any:
    """Rows in the form of `like`, or else in a `Table` if their columns have names."""
    if schema is None and is_frame(like):
        raise TypeError("the model's columns have no names, so its samples are arrays")
    if schema is None or isinstance(like, np.ndarray):
        return cells
    table = Table.from_cells(schema, cells)
    return frame_of(like).convert(table) if is_frame(like) else table
