"""What other packages' tables need before the library can read their streams."""

import sys
from typing import Any

import numpy as np

from ._arrow import ArrowStream
from ._schema import Schema


def is_instance(value: object, package: str, name: str) -> bool:
    """`isinstance` for a class of an optional package, which this does not import."""
    return isinstance(value, getattr(sys.modules.get(package), name, ()))


def stream_of(source: ArrowStream, schema: Schema | None) -> ArrowStream:
    """Columns that the schema passes over are left out, since they may have no Arrow type."""
    if is_instance(source, "pandas", "DataFrame"):
        return pandas_stream(source, schema)
    if is_instance(source, "polars", "DataFrame"):
        return polars_stream(source, schema)
    if not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            f"a {type(source).__name__} is no data frame; see also `read_csv` and `Table.from_cells`"
        )
    return source


def pandas_stream(frame: Any, schema: Schema | None) -> ArrowStream:
    """pandas' own stream would add the index as a column."""
    import pyarrow

    names, arrays = [], []
    for label, column in frame.items():
        if schema is None or str(label) in schema:
            # pyarrow takes four times as long to find these in a short `Series`.
            values = column.values if isinstance(column.dtype, np.dtype) else column.array
            try:
                arrays.append(pyarrow.array(values, from_pandas=True))
            except (pyarrow.ArrowException, OverflowError) as error:
                raise ValueError(f"column {label!r} has no Arrow type: {error}") from error
            names.append(str(label))
    table: ArrowStream = pyarrow.Table.from_arrays(arrays, names)
    return table


def polars_stream(frame: Any, schema: Schema | None) -> ArrowStream:
    """Polars gives a column of the null type a buffer, which Arrow's rules forbid."""
    import polars

    if schema is not None and (passed_over := [name for name in frame.columns if name not in schema]):
        frame = frame.drop(passed_over)
    stream: ArrowStream = frame.cast({polars.Null: polars.String}) if polars.Null in frame.dtypes else frame
    return stream
