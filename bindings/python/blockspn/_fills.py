"""Filling a data frame's column in its own type. Other cells are not converted, so they keep all their digits."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Array
from ._schema import Column, Schema
from ._table import Table


@dataclass(frozen=True)
class Fills:
    """The cells for one column's gaps."""

    column: Column
    is_gap: NDArray[np.bool_]
    cells: Array

    def table(self, *, as_text: bool, as_integers: bool) -> Table:
        """A model's column may be of another type than the frame's, if it was trained on another table."""
        column, cells = self.column, self.cells
        if as_text and column.kind == "boolean":
            column = replace(column, kind="label")
        return Table.from_cells(Schema([column]), (cells.round() if as_integers else cells)[:, None])

    def displace_floats(self) -> bool:
        """Whether a column of floats is only NaN that holds the place of labels or dates."""
        if self.column.kind == "label" and self.is_gap.all():
            return not all(label.lstrip("-").replace(".", "", 1).isdecimal() for label in self.column.labels)
        return self.column.kind in ("date", "timestamp") and bool(self.is_gap.all())

    def order(self) -> NDArray[np.intp]:
        """Where each row's cell is, once the fills are appended to the column."""
        order = np.arange(len(self.is_gap))
        order[self.is_gap] = len(order) + np.arange(len(self.cells))
        return order


def fills_between(schema: Schema, before: Array, after: Array) -> Iterator[Fills]:
    by_column = np.ascontiguousarray((np.isnan(before) & ~np.isnan(after)).T)
    for place in schema._fields.values():
        if (is_gap := by_column[place]).any():
            yield Fills(schema[place], is_gap, after[np.flatnonzero(is_gap), place])


def arrow_values(fills: Fills, arrow_type: Any) -> Any:
    """The fills in a column's Arrow type, or in their own if that cannot hold any."""
    import pyarrow
    import pyarrow.compute
    from pyarrow import types

    is_text = arrow_type in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view())
    table = fills.table(as_text=is_text, as_integers=types.is_integer(arrow_type))
    values = pyarrow.table(table).column(0).combine_chunks()
    if types.is_null(arrow_type) or (types.is_floating(arrow_type) and fills.displace_floats()):
        return values
    if is_text:
        values = values.cast(pyarrow.string())
    return values.cast(options=pyarrow.compute.CastOptions(arrow_type, allow_time_truncate=True))


def fill_arrow(column: Any, fills: Fills) -> Any:
    import pyarrow

    if isinstance(column, pyarrow.ChunkedArray):
        column = column.combine_chunks()
    if column.type == pyarrow.string_view():
        # pyarrow cannot `take` from views.
        return fill_arrow(column.cast(pyarrow.large_string()), fills).cast(column.type)
    if pyarrow.types.is_dictionary(column.type):
        values = arrow_values(fills, column.type.value_type).dictionary_encode().cast(column.type)
    else:
        values = arrow_values(fills, column.type)
    if values.type != column.type:
        column = pyarrow.nulls(len(column), values.type)
    return pyarrow.concat_arrays([column, values]).take(fills.order())


def fill_pandas(column: Any, fills: Fills) -> Any:
    import pandas
    import pyarrow

    if isinstance(column.dtype, pandas.ArrowDtype):
        array = pandas.arrays.ArrowExtensionArray(fill_arrow(pyarrow.array(column), fills))
    elif isinstance(column.dtype, pandas.CategoricalDtype):
        known = column.cat.categories
        values = pandas.Index(arrow_values(fills, pyarrow.array(known).type).to_pandas())
        array = column.array.add_categories(values.unique().difference(known))
        array[fills.is_gap] = values
    else:
        # Only a column of objects needs its cells to show its type.
        typical = column if column.dtype == object else column.iloc[:0]
        values = arrow_values(fills, pyarrow.array(typical).type).to_pandas().array
        if column.dtype.kind == "f" and fills.displace_floats():
            array = values
        else:
            array = column.array.copy()
            array[fills.is_gap] = values
    # Without a dtype, pandas would infer one for a column of objects.
    return pandas.Series(array, column.index, array.dtype, copy=False)


def fill_polars(column: Any, fills: Fills) -> Any:
    import polars

    dtype = column.dtype
    is_text = dtype in (polars.String, polars.Categorical, polars.Enum)
    values = polars.DataFrame(fills.table(as_text=is_text, as_integers=dtype.is_integer())).to_series()
    if is_text:
        values = values.cast(polars.String)
    if dtype == polars.Null or (dtype.is_float() and fills.displace_floats()):
        column = polars.Series(column.name, dtype=values.dtype).extend_constant(None, len(column))
    elif isinstance(dtype, polars.Enum):
        labels = polars.concat([dtype.categories, values]).unique(maintain_order=True)
        column = column.cast(polars.Enum(labels))
    return polars.concat([column, values.cast(column.dtype)]).gather(fills.order())
