"""The library's Arrow streams, against pyarrow and Polars."""

import gc
from datetime import UTC, date, datetime
from decimal import Decimal

import blockspn
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from blockspn import Table, _arrow
from numpy.testing import assert_array_equal

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
TEXTS = ["b", None, "a", "a label too long to lie inside a view", "é", "b"]
DATES = [date(2020, 2, 29), None, date(1969, 12, 31), date(1970, 1, 1)]
TIMES = [datetime(2020, 3, 29, 1, 30, 5, tzinfo=UTC), None, datetime(1969, 12, 31, 23, 59, 59, tzinfo=UTC)]
UNITS, ZONES = ("s", "ms", "us", "ns"), (None, "UTC", "Europe/Amsterdam", "+05:30")


def extremes(name):
    limits = np.iinfo(name)
    return pa.array([max(limits.min, -(2**53)), None, 7, min(limits.max, 2**53)], name)


def dictionary(keys, values):
    return pa.array(TEXTS, values).dictionary_encode().cast(pa.dictionary(keys, values))


COLUMNS = [
    *map(extremes, INTEGERS),
    *(pa.array([-1.5, None, 0.25, 1024.0], name) for name in ("float16", "float32", "float64")),
    pa.array([True, None, False, False, True]),
    *(pa.array(TEXTS, text) for text in (pa.string(), pa.large_string(), pa.string_view())),
    *(dictionary(keys, pa.string()) for keys in INTEGERS),
    *(dictionary("int32", values) for values in (pa.large_string(), pa.string_view())),
    *(pa.array(DATES, days) for days in (pa.date32(), pa.date64())),
    *(pa.array(TIMES, pa.timestamp(unit, zone)) for unit in UNITS for zone in ZONES),
]
each_column = pytest.mark.parametrize("column", COLUMNS, ids=lambda column: str(column.type))


def returned_type(given):
    if pa.types.is_dictionary(given):
        return pa.dictionary(pa.int32(), pa.string())
    usual = {pa.float16(): pa.float32(), pa.date64(): pa.date32()}
    return pa.string() if given in (pa.large_string(), pa.string_view()) else usual.get(given, given)


def round_trip(source):
    table = pa.table(Table(source))
    table.validate(full=True)
    return table


@each_column
def test_pyarrow_gets_back_what_it_gave(column):
    table = round_trip(pa.table({"x": column}))
    assert table["x"].to_pylist() == column.to_pylist()
    assert table["x"].type == returned_type(column.type)


@each_column
def test_offsets_and_batches(column):
    long = pa.concat_arrays([column] * 9)
    batch = pa.record_batch({"x": long, "row": np.arange(len(long))})
    pieces = [batch.slice(start, length) for start, length in ((3, 11), (5, 0), (9, 2), (17, 9))]
    source = pa.Table.from_batches(pieces * 20)
    assert round_trip(source).to_pydict() == source.to_pydict()


@each_column
def test_a_struct_with_an_offset(column):
    long = pa.concat_arrays([column] * 9)
    struct = pa.StructArray.from_arrays([long.slice(2)], ["x"]).slice(9, 12)
    assert round_trip(pa.chunked_array([struct]))["x"].to_pylist() == long[11:23].to_pylist()


POLARS_COLUMNS = [
    *(pl.Series(extremes(name)) for name in INTEGERS),
    *(pl.Series([-1.5, None, 0.25], dtype=dtype) for dtype in (pl.Float32, pl.Float64)),
    pl.Series([True, None, False]),
    pl.Series(TEXTS),
    pl.Series(TEXTS, dtype=pl.Categorical),
    pl.Series(DATES),
    *(pl.Series(pa.array(TIMES, pa.timestamp(unit, zone))) for unit in UNITS[1:] for zone in ZONES[:3]),
]


@pytest.mark.parametrize("column", POLARS_COLUMNS, ids=lambda column: str(column.dtype))
def test_polars_gets_back_what_it_gave(column):
    frame = pl.concat([column.alias("x").to_frame()] * 9, rechunk=False).slice(2, 21)
    returned = pl.DataFrame(Table(frame))
    assert returned.schema == frame.schema and returned.rows() == frame.rows()


def test_a_polars_enum_is_labels():
    frame = pl.DataFrame({"x": pl.Series(["b", None, "a"], dtype=pl.Enum(["c", "b", "a"]))})
    assert pl.DataFrame(Table(frame)).rows() == frame.rows()


def test_cells_have_the_documented_units():
    day = datetime(1970, 1, 3, 0, 0, 1, 500_000, tzinfo=UTC)
    columns = {unit: pa.array([day], pa.timestamp(unit, "Asia/Tokyo")) for unit in UNITS[1:]}
    table = Table(pa.table(columns | {"32": [day.date()], "64": pa.array([day.date()], pa.date64())}))
    assert table.cells.tolist() == [[2 * 86_400 + 1.5] * 3 + [2, 2]]
    assert table.schema["ns"] == blockspn.Column("ns", "timestamp", time_zone="Asia/Tokyo")


def test_each_batch_may_have_its_own_dictionary():
    chunks = [pa.array(labels).dictionary_encode() for labels in (["a", "b"], ["c", "a", None], ["b"])]
    with_null_label = pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.int32()), ["d", None])
    source = pa.table({"x": pa.chunked_array([*chunks, with_null_label])})
    assert round_trip(source).to_pydict() == source.to_pydict()


def test_nan_is_a_gap_and_no_rows_are_a_table():
    assert round_trip(pa.table({"x": [2.5, np.nan]})).to_pydict() == {"x": [2.5, None]}
    empty = pa.table({"x": [2.5], "y": ["a"]}).slice(0, 0)
    assert round_trip(empty) == empty


REFUSED = {
    "decimal": pa.array([Decimal("1.5")]),
    "list": pa.array([[1]]),
    "struct": pa.array([{"a": 1}]),
    "binary": pa.array([b"a"]),
    "duration": pa.array([1], pa.duration("s")),
    "time": pa.array([1], pa.time64("us")),
    "map": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int32())),
}


@pytest.mark.parametrize("package", [pa.table, pl.DataFrame])
@pytest.mark.parametrize("name", REFUSED)
def test_other_types_are_refused_by_name_unless_passed_over(name, package):
    source = package(pa.table({"fine": [2.5], "awkward": REFUSED[name]}))
    with pytest.raises(blockspn.Error, match=f"(?i)awkward.*({name}|list)"):
        Table(source)
    assert Table(source, blockspn.Schema([blockspn.Column("fine")])).cells.tolist() == [[2.5]]


def test_a_failing_stream_reports_its_cause():
    batch = pa.record_batch({"x": [2.5]})

    def batches():
        yield batch
        raise OSError("the disk is gone")

    with pytest.raises(blockspn.Error, match="the disk is gone"):
        Table(pa.RecordBatchReader.from_batches(batch.schema, batches()))


def test_a_stream_of_anything_but_rows_is_refused():
    with pytest.raises(blockspn.Error):
        Table(pa.chunked_array([[1, 2]]))


def test_given_streams_are_released():
    gc.collect()
    before = pa.total_allocated_bytes()
    Table(pa.table({"x": [2.5] * 1000}))
    with pytest.raises(blockspn.Error):
        Table(pa.table({"x": [[2.5]] * 1000}))
    gc.collect()
    assert pa.total_allocated_bytes() == before


def test_streams_and_views_outlive_their_table():
    values = np.arange(100_000.0)[:, None]
    table = Table.from_cells(blockspn.Schema([blockspn.Column("x")]), values)
    capsule, cells, schema = table.__arrow_c_stream__(), table.cells, table.schema
    other = Table.from_cells(blockspn.Schema([blockspn.Column("y")]), -values)
    del table
    gc.collect()
    for _ in range(10):
        other.__arrow_c_stream__()
    assert len(_arrow.exports) <= 2
    assert_array_equal(pa.RecordBatchReader._import_from_c_capsule(capsule).read_all()["x"], values[:, 0])
    assert_array_equal(cells, values)
    assert schema.names == ("x",) and not cells.flags.writeable


@each_column
@pytest.mark.parametrize("package", ["pyarrow", "polars", "pandas"])
def test_gaps_are_filled_in_each_type(column, package):
    source = pa.table({"x": pa.chunked_array([column] * 40)})
    convert = {"pyarrow": pa.table, "polars": pl.DataFrame, "pandas": pd.DataFrame.from_arrow}[package]
    if package == "polars" and getattr(column.type, "tz", None) == "+05:30":
        source = source.cast(pa.schema({"x": pa.timestamp(column.type.unit, "Asia/Kolkata")}))
    frame = convert(source)
    filled = blockspn.learn(frame, num_iter=2, repetitions=1, width=2).impute(frame)
    before, after = (pa.table(table)["x"] for table in (frame, filled))
    assert after.type == before.type and after.null_count == 0
    assert all(old in (None, new) for old, new in zip(before.to_pylist(), after.to_pylist(), strict=True))
