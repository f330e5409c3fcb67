"""The library's own tables."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Borrowed, Floats, matrix, readable
from ._arrow import ArrowStream, export_stream, stream_in
from ._c import NULL, FilePath, Function, Pointer, c_path, c_string, check, ffi, lib, new_handle
from ._schema import KINDS, Key, Kind, Schema, Value
from ._sources import stream_of

SHOWN_ROWS, SHOWN_CHARACTERS = 10, 24


class Table:
    """Named columns, held as a schema and a matrix of floats. It is immutable.

    pandas, Polars and pyarrow read it through Arrow: `pandas.DataFrame.from_arrow(table)`,
    `polars.DataFrame(table)`, `pyarrow.table(table)`.
    """

    def __init__(self, source: ArrowStream, schema: Schema | None = None) -> None:
        """Copies a data frame. With a schema, its columns are matched by name, and others passed over."""
        capsule = stream_of(source, schema).__arrow_c_stream__()
        self._handle = table_handle(lib.bspn_table_from_arrow, stream_in(capsule), schema_handle(schema))

    @classmethod
    def _new(cls, function: Function, *arguments: object) -> Self:
        table = cls.__new__(cls)
        table._handle = table_handle(function, *arguments)
        return table

    @classmethod
    def from_cells(cls, schema: Schema, cells: ArrayLike) -> Self:
        """Copies a matrix of numbers and codes."""
        array = readable(cells)
        return cls._new(lib.bspn_table_new, schema._handle, matrix(array))

    @cached_property
    def schema(self) -> Schema:
        return Schema._borrow(lib.bspn_table_schema(self._handle), self._handle)

    @cached_property
    def cells(self) -> Floats:
        """A read-only view. Labels are codes, dates days and timestamps seconds since 1970, and gaps NaN."""
        cells = lib.bspn_table_cells(self._handle)
        if cells.rows * cells.cols == 0:
            return np.empty((cells.rows, cells.cols))
        return np.asarray(Borrowed(cells, self._handle))

    def __len__(self) -> int:
        return len(self.cells)

    def row(self, position: int) -> dict[str, Value]:
        """One record."""
        schema, cells = self.schema, self.cells[position]
        return {name: schema.decode(place, cells[place]) for name, place in schema._fields.items()}

    def column(self, column: Key) -> list[Value]:
        """One column's values."""
        position = self.schema.index(column)
        cells, places = np.unique(self.cells[:, position], return_inverse=True)
        values = [self.schema.decode(position, cell) for cell in cells]
        return [values[place] for place in places]

    def select(self, columns: Iterable[Key] | None = None, kinds: Mapping[Key, Kind] | None = None) -> Self:
        """Some of the columns, in this order. `kinds` overrides what was inferred: postcodes as labels, say."""
        schema, columns = self.schema, [columns] if isinstance(columns, str) else columns
        positions = [schema.index(column) for column in (schema.names if columns is None else columns)]
        changed = {schema.index(column): kind for column, kind in (kinds or {}).items()}
        codes = [KINDS.code(changed.get(place, schema._kinds[place]), "a kind") for place in positions]
        names = [c_string(schema.names[place]) for place in positions]
        return self._new(lib.bspn_table_select, self._handle, names, codes if changed else NULL, len(names))

    def flag_gaps(self) -> Self:
        """Adds a column `NAME IS NULL` for each that has gaps, so that a model learns where they occur."""
        return self._new(lib.bspn_table_flag_gaps, self._handle)

    def conform(self, schema: Schema) -> Self:
        """The table in another schema's columns and codes, such as a model's."""
        return self._new(lib.bspn_table_conform, self._handle, schema._handle)

    def fill(self, fills: "Table") -> Self:
        """The table with only its gaps taken from `fills`, by name."""
        return self._new(lib.bspn_table_fill, self._handle, fills._handle)

    def write_csv(self, path: FilePath) -> None:
        """Replaces the file atomically."""
        check(lib.bspn_table_write_csv(self._handle, c_path(path)))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return export_stream(lambda stream: check(lib.bspn_table_to_arrow(self._handle, stream)))

    def __reduce__(self) -> tuple[Any, ...]:
        return Table.from_cells, (self.schema, self.cells)

    def __repr__(self) -> str:
        columns = []
        for place, name in enumerate(self.schema.names):
            texts = [self.schema._text(place, cell) for cell in self.cells[:SHOWN_ROWS, place]]
            texts = [
                text[: SHOWN_CHARACTERS - 1] + "…" if text[SHOWN_CHARACTERS:] else text for text in texts
            ]
            width = max(map(len, [name, *texts]))
            columns.append([text.ljust(width) for text in [name, *texts]])
        lines = ("  ".join(line).rstrip() for line in zip(*columns, strict=True))
        return "\n".join([f"Table of {len(self)} rows and {len(self.schema)} columns", *lines])


def read_csv(
    path: FilePath,
    schema: Schema | None = None,
    *,
    separator: str | None = None,
    header: bool | None = None,
    date_order: Literal["day_first", "month_first"] | None = None,
    decimal: Literal[".", ","] | None = None,
    missing: str | None = None,
    labels: Iterable[str] = (),
) -> Table:
    """Reads a file. The options settle what the file itself leaves open.

    `missing` is the only text, besides none, that marks a gap. `labels` names columns to read as labels whatever
    they hold. With a schema, its columns are matched by name, and others passed over.
    """
    options = ffi.new("bspn_csv_options *")
    lib.bspn_csv_options_init(options, ffi.sizeof(options[0]))
    options.separator, options.decimal = ord(separator or "\0"), ord(decimal or "\0")
    options.header = choice(header, "header", True, False)
    options.date_order = choice(date_order, "date_order", "day_first", "month_first")
    # The struct does not keep these alive.
    marker = NULL if missing is None else c_string(missing)
    names = [c_string(name) for name in ([labels] if isinstance(labels, str) else labels)]
    listed = ffi.new("char *[]", names)
    options.missing, options.labels, options.num_labels = marker, listed, len(names)
    return Table._new(lib.bspn_table_read_csv, c_path(path), schema_handle(schema), options)


def choice(value: object, option: str, *choices: object) -> int:
    """Its place among the choices, counted from 1, or 0 for None."""
    if value is not None and not any(type(value) is type(one) and value == one for one in choices):
        raise ValueError(f"{option} is {value!r}, not one of {choices} or None")
    return (None, *choices).index(value)


def table_handle(function: Function, *arguments: object) -> Pointer:
    return new_handle("bspn_table", lib.bspn_table_free, function, *arguments)


def schema_handle(schema: Schema | None) -> Pointer:
    return NULL if schema is None else schema._handle
