"""How results get back into each kind of table. A package is imported only when one of its tables is given."""

from collections.abc import Hashable, Sequence
from typing import Any

from ._arrays import Array, Floats
from ._fills import fill_arrow, fill_pandas, fill_polars, fills_between
from ._schema import Column, Schema
from ._sources import is_instance
from ._table import Table


class Frame:
    """A `Table`. The subclasses hold the other kinds."""

    def __init__(self, source: Any) -> None:
        self.source = source

    def names(self) -> Sequence[str]:
        return list(self.source.schema.names)

    def read(self, schema: Schema) -> Table:
        return self.source.conform(schema) if isinstance(self.source, Table) else Table(self.source, schema)

    def key(self, row: int) -> Hashable:
        """What the user knows a row by."""
        return row

    def value(self, row: int, name: str) -> object:
        schema = self.source.schema
        return schema.decode(name, self.source.cells[row, schema.index(name)])

    def convert(self, table: Table) -> Any:
        """New rows, as this kind of table."""
        return table

    def series(self, values: Floats, name: str) -> Any:
        """A number for each row."""
        return values

    def numbers(self, values: Floats, names: Sequence[str]) -> Any:
        """Several numbers for each row."""
        return Table.from_cells(Schema(map(Column, names)), values)

    def filled(self, schema: Schema, before: Array, after: Array) -> Any:
        """A copy that also has the cells that a query added to `before`."""
        return self.source.fill(Table.from_cells(schema, after))


class ArrowFrame(Frame):
    """A pyarrow `Table` or `RecordBatch`."""

    def names(self) -> Sequence[str]:
        return list(self.source.column_names)

    def value(self, row: int, name: str) -> object:
        return self.source[name][row].as_py()

    def convert(self, table: Table) -> Any:
        import pyarrow

        rows = pyarrow.table(table)
        return self.source.from_arrays(
            [column.combine_chunks() for column in rows.columns], rows.column_names
        )

    def series(self, values: Floats, name: str) -> Any:
        import pyarrow

        return pyarrow.array(values)

    def numbers(self, values: Floats, names: Sequence[str]) -> Any:
        return self.source.from_arrays(list(values.T), list(names))

    def filled(self, schema: Schema, before: Array, after: Array) -> Any:
        frame = self.source
        for fills in fills_between(schema, before, after):
            position = frame.schema.get_field_index(fills.column.name)
            column = fill_arrow(frame.column(position), fills)
            frame = frame.set_column(position, frame.field(position).with_type(column.type), column)
        return frame


class PandasFrame(Frame):
    def labels(self) -> dict[str, Hashable]:
        """A pandas column's label need not be a string."""
        return {str(label): label for label in self.source.columns}

    def names(self) -> Sequence[str]:
        return list(self.labels())

    def key(self, row: int) -> Hashable:
        label: Hashable = self.source.index[row : row + 1].tolist()[0]
        return label

    def value(self, row: int, name: str) -> object:
        return self.source[self.labels()[name]].iloc[row : row + 1].tolist()[0]

    def convert(self, table: Table) -> Any:
        return self.source.from_arrow(table).rename(columns=self.labels())

    def series(self, values: Floats, name: str) -> Any:
        import pandas

        return pandas.Series(values, self.source.index, name=name, copy=False)

    def numbers(self, values: Floats, names: Sequence[str]) -> Any:
        import pandas

        return pandas.DataFrame(values, self.source.index, list(names), copy=False)

    def filled(self, schema: Schema, before: Array, after: Array) -> Any:
        frame, labels = self.source.copy(deep=False), self.labels()
        for fills in fills_between(schema, before, after):
            label = labels[fills.column.name]
            frame[label] = fill_pandas(frame[label], fills)
        return frame


class PolarsFrame(Frame):
    def names(self) -> Sequence[str]:
        return list(self.source.columns)

    def value(self, row: int, name: str) -> object:
        return self.source[row, name]

    def convert(self, table: Table) -> Any:
        import polars

        return polars.DataFrame(table)

    def series(self, values: Floats, name: str) -> Any:
        import polars

        return polars.Series(name, values)

    def numbers(self, values: Floats, names: Sequence[str]) -> Any:
        import polars

        return polars.DataFrame(values, list(names), orient="row")

    def filled(self, schema: Schema, before: Array, after: Array) -> Any:
        frame, all_fills = self.source, fills_between(schema, before, after)
        return frame.with_columns([fill_polars(frame[fills.column.name], fills) for fills in all_fills])


CLASSES = (
    ("pandas", "DataFrame", PandasFrame),
    ("polars", "DataFrame", PolarsFrame),
    ("pyarrow", "Table", ArrowFrame),
    ("pyarrow", "RecordBatch", ArrowFrame),
)


def is_frame(data: object) -> bool:
    """A pandas `Series` has a stream too, but stands for one row."""
    return hasattr(type(data), "__arrow_c_stream__") and not is_instance(data, "pandas", "Series")


def as_table(data: Any) -> Table:
    return data if isinstance(data, Table) else Table(data)


def frame_of(data: object) -> Frame:
    """Any other Arrow stream may be readable only once, so it is copied, and its results are `Table`s."""
    for package, name, kind in CLASSES:
        if is_instance(data, package, name):
            return kind(data)
    return Frame(as_table(data))
