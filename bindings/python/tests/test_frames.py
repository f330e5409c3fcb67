"""Queries on pandas, Polars and pyarrow tables return the same kind, and lose nothing."""

from datetime import UTC, date, datetime, timedelta

import blockspn
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

ROWS = 400
QUICK = {"repetitions": 1, "width": 4, "num_iter": 30}


def make_rows():
    """Two kinds of row that every column tells apart, with gaps in all columns but the first three."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=ROWS).tolist()
    noon = datetime(2021, 6, 1, 12, tzinfo=UTC)

    def column(values, arrow_type):
        return pa.array([None if rng.random() < 0.1 else values[kind] for kind in kinds], arrow_type)

    # Doubles cannot hold all the digits of these.
    nanoseconds = pa.array(
        1_600_000_000 * 10**9 + rng.integers(10**15, size=ROWS), mask=rng.random(ROWS) < 0.1
    )
    rare = [
        f"rare {row}" if row % 100 == 7 else label for row, label in enumerate(column("pq", None).to_pylist())
    ]
    return pa.table(
        {
            "id": [f"customer {row}" for row in range(ROWS)],
            "big": 2**60 + rng.integers(2**40, size=ROWS),
            "kind": [["cat", "dog"][kind] for kind in kinds],
            "small": column([3, 200], pa.uint8()),
            "float": column([0.1, 2.7], pa.float32()),
            "flag": column([True, False], pa.bool_()),
            "text": pa.array(rare, pa.large_string()),
            "view": column("vw", pa.string_view()),
            "category": column("yx", pa.string()).dictionary_encode(),
            "day": column([date(1960, 1, 1), date(2020, 2, 29)], pa.date32()),
            "naive": column([noon, noon + timedelta(1)], pa.timestamp("ms")),
            "zoned": nanoseconds.cast(pa.timestamp("ns", "Europe/Amsterdam")),
        }
    )


SOURCE = make_rows()
INDEX = pd.Index([f"row {row // 2}" for row in range(ROWS)], name="key")
FRAMES = {
    "pyarrow": pa.concat_tables([SOURCE.slice(0, 123), SOURCE.slice(123)]),
    "batch": SOURCE.to_batches()[0],
    "polars": pl.DataFrame(SOURCE),
    "pandas": SOURCE.to_pandas().set_axis(INDEX),
    "nullable": SOURCE.to_pandas().convert_dtypes().set_axis(INDEX),
    "arrow-backed": SOURCE.to_pandas(types_mapper=pd.ArrowDtype).set_axis(INDEX),
}
each_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=list(FRAMES))


@pytest.fixture(scope="module")
def pets():
    return blockspn.learn(SOURCE, **QUICK)


def arrow(frame):
    return (
        pa.Table.from_pandas(frame, preserve_index=False)
        if isinstance(frame, pd.DataFrame)
        else pa.table(frame)
    )


def without(frame, name):
    if isinstance(frame, pd.DataFrame):
        return frame.drop(columns=name)
    return frame.drop(name) if isinstance(frame, pl.DataFrame) else frame.drop_columns(name)


@each_frame
@pytest.mark.parametrize("query", ["impute", "mpe", "sample"])
def test_filling_keeps_every_cell_and_type(pets, frame, query):
    before = arrow(frame).to_pydict()
    filled = pets.sample(given=frame, seed=0) if query == "sample" else getattr(pets, query)(frame)
    assert type(filled) is type(frame) and arrow(frame).to_pydict() == before
    if isinstance(frame, pd.DataFrame):
        assert filled.index.equals(frame.index) and filled.index.name == "key"
        assert query == "sample" or filled.dtypes.equals(frame.dtypes)
    else:
        assert filled.schema == frame.schema
    after = arrow(filled).to_pydict()
    assert list(after) == list(before)
    for name, cells in before.items():
        assert None not in after[name]
        assert [new if old is None else old for old, new in zip(cells, after[name], strict=True)] == after[
            name
        ]


@each_frame
def test_a_model_of_each_kind_of_frame_fills_rightly(frame):
    model = blockspn.learn(frame, **QUICK)
    assert set(model.schema.names) <= set(SOURCE.column_names) - {"id"}
    filled = (
        arrow(model.impute(frame)).select(["kind", "small", "flag", "view", "category", "day"]).to_pylist()
    )
    assert {tuple(row.values()) for row in filled} == {
        ("cat", 3, True, "v", "y", date(1960, 1, 1)),
        ("dog", 200, False, "w", "x", date(2020, 2, 29)),
    }


@each_frame
def test_numbers_come_back_in_the_same_kind(pets, frame):
    cells = blockspn.Table(SOURCE, pets.schema).cells
    scores, odd = pets.log_likelihood(frame), pets.anomaly_scores(frame)
    assert type(scores).__module__.split(".")[0] == type(frame).__module__.split(".")[0]
    assert_allclose(np.asarray(scores), pets.log_likelihood(cells))
    assert type(odd.cells) is type(frame) and tuple(arrow(odd.cells).column_names) == pets.schema.names
    assert_allclose(arrow(odd.cells).to_pandas(), pets.anomaly_scores(cells).cells)
    if isinstance(frame, pd.DataFrame):
        assert scores.index.equals(INDEX) and odd.cells.index.equals(INDEX)


@each_frame
def test_only_the_predicted_column_may_be_absent(pets, frame):
    rest = without(frame, "kind")
    posterior = arrow(pets.posterior(rest, "kind"))
    assert posterior.column_names == ["cat", "dog", "(other)"]
    assert (posterior["cat"].to_numpy() > 0.5).tolist() == [
        kind == "cat" for kind in SOURCE["kind"].to_pylist()
    ]
    assert_allclose(np.asarray(pets.probability({"kind": "cat"}, given=rest)), posterior["cat"], atol=1e-3)
    assert arrow(pets.quantiles(without(frame, "small"), "small", [0.5])).column_names == ["0.5"]
    for query in (pets.log_likelihood, lambda frame: pets.posterior(frame, "flag")):
        with pytest.raises(blockspn.Error, match="kind"):
            query(rest)


@each_frame
def test_samples_like_a_frame(pets, frame):
    rows = pets.sample(50, seed=0, like=frame)
    assert type(rows) is type(frame) and len(rows) == 50
    for name in ("small", "float", "flag", "day", "naive", "zoned"):
        assert arrow(rows)[name].type == SOURCE[name].type
    again = pets.sample(5, given=frame[:1])
    assert type(again) is type(frame) and arrow(again)["kind"].to_pylist() == [SOURCE["kind"][0].as_py()] * 5


@each_frame
def test_the_oddest_row_shows_its_own_cell(pets, frame):
    rare = next(odd for odd in pets.oddest(frame, ROWS) if odd.column == "text" and odd.value[:4] == "rare")
    row = int(rare.value.split()[1])
    assert rare.row == (INDEX[row] if isinstance(frame, pd.DataFrame) else row)


@each_frame
def test_no_rows(pets, frame):
    assert len(pets.log_likelihood(frame[:0])) == len(pets.impute(frame[:0])) == 0


@pytest.mark.parametrize("package", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("placeholder", [None, np.nan])
def test_a_placeholder_column_takes_the_models_type(pets, package, placeholder):
    known = pets.impute(SOURCE).select(pets.schema.names).slice(0, 2).to_pydict()
    for name in ("kind", "small", "flag", "day"):
        assert arrow(pets.impute(package(known | {name: [placeholder] * 2})))[name].to_pylist() == known[name]


def test_columns_outside_the_model_may_hold_anything(pets):
    frame = FRAMES["pandas"].assign(mixed=[1, "a", object(), [2]] * (ROWS // 4))
    frame.attrs["source"] = "a survey"
    filled = pets.impute(frame)
    assert filled["mixed"].equals(frame["mixed"]) and filled.attrs == frame.attrs
    with pytest.raises(ValueError, match="'mixed' has no Arrow type"):
        blockspn.learn(frame)
    lists = FRAMES["polars"].with_columns(lists=[1, 2], nothing=None, wide=pl.lit(1, pl.Int128))
    assert pets.impute(lists)["lists"].equals(lists["lists"])


def test_categories_keep_their_order_and_grow_only_if_they_must(pets):
    for known, expected in ((["z", "y", "x"], ["z", "y", "x"]), (["z", "y"], ["z", "y", "x"])):
        cells = [cell if cell in known else None for cell in SOURCE["category"].to_pylist()]
        column = pd.Categorical(cells, known, ordered=True)
        filled = pets.impute(FRAMES["pandas"].assign(category=column))["category"]
        assert filled.dtype == pd.CategoricalDtype(expected, ordered=True) and filled.notna().all()
        filled = pets.impute(FRAMES["polars"].with_columns(category=pl.Series(cells, dtype=pl.Enum(known))))
        assert filled["category"].dtype == pl.Enum(expected) and filled["category"].null_count() == 0


def test_pandas_labels_need_not_be_strings(people):
    frame = pd.DataFrame(people, index=pd.MultiIndex.from_product([range(300), ["a", "b"]]))
    model = blockspn.learn(frame, class_column=0, **QUICK)
    assert model.schema.names == ("0", "1", "2")
    gaps = frame.copy()
    gaps.iloc[:3, 0] = np.nan
    assert_frame_equal(model.impute(gaps), frame)
    assert list(model.sample(1, like=frame)) == [0, 1, 2]


@pytest.mark.parametrize("read", [pd.read_csv, lambda path: pl.read_csv(path, null_values="NA")])
def test_a_model_of_a_file_takes_another_readers_frame(penguin_model, penguins, penguins_csv, read):
    frame = read(penguins_csv)
    assert_allclose(np.asarray(penguin_model.log_likelihood(frame)), penguin_model.log_likelihood(penguins))
    assert list(penguin_model.impute(frame)["Sex"]) == penguin_model.impute(penguins).column("Sex")


def test_a_pandas_series_is_one_row(pets):
    frame = FRAMES["pandas"][:20]
    assert_allclose(frame.apply(pets.log_likelihood, axis=1), pets.log_likelihood(frame), atol=1e-3)


def test_any_other_stream_gives_a_table(pets):
    filled = pets.impute(SOURCE.to_reader(50))
    assert isinstance(filled, blockspn.Table) and filled.column("id") == SOURCE["id"].to_pylist()
    assert not np.isnan(filled.cells).any()
