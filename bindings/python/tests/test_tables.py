"""Files, schemas, records and conditions by name."""

import csv
import pickle
from datetime import UTC, date, datetime

import blockspn
import numpy as np
import pandas as pd
import pytest
from blockspn import Column, Schema, Table, Variable, read_csv
from numpy.testing import assert_array_equal
from pytest import approx

MASS, GENTOO = "Body Mass (g)", "Gentoo penguin (Pygoscelis papua)"


@pytest.fixture
def read(tmp_path):
    def read(text, *schema, **options):
        (tmp_path / "table.csv").write_text(text)
        return read_csv(tmp_path / "table.csv", *schema, **options)

    return read


@pytest.fixture(scope="module")
def cabins():
    """Only the first class has decks, and most of it does."""
    rng = np.random.default_rng(0)
    is_first = rng.random(1000) < 0.3
    decks = np.where(is_first & (rng.random(1000) < 0.8), rng.choice(["B", "C"], 1000), None)
    return pd.DataFrame({"class": np.where(is_first, "first", "third"), "deck": decks})


@pytest.fixture(scope="module")
def cabin_model(cabins):
    return blockspn.learn(Table(cabins).flag_gaps(), repetitions=1)


def test_a_file_is_read_with_its_kinds(penguins):
    row = penguins.row(0)
    assert (len(penguins), len(penguins.schema), len(row)) == (344, 17, 17)
    assert (row["Date Egg"], row[MASS], row["Sex"], row["Delta 15 N (o/oo)"]) == (
        date(2007, 11, 11),
        3750,
        "MALE",
        None,
    )
    assert set(penguins.schema["Island"].labels) == {"Biscoe", "Dream", "Torgersen"}
    assert "Torgersen" in repr(penguins) and "'Date Egg': date" in repr(penguins.schema)


def test_csv_options(read):
    assert read("2019,2020,2021\n5,6,7\n", header=True).row(0) == {"2019": 5, "2020": 6, "2021": 7}
    assert len(read("2019,2020,2021\n5,6,7\n", header=False)) == 2
    assert read("d\n01/02/2020\n", date_order="day_first").column("d") == [date(2020, 2, 1)]
    assert read("d\n01/02/2020\n", date_order="month_first").column("d") == [date(2020, 1, 2)]
    assert read("x\n1,5\n2,5\n", separator=";", decimal=",").column(0) == [1.5, 2.5]
    assert read("x\nNA\n-\n", missing="-").column(0) == ["NA", None]
    assert read("zip,n\n1011,2\n2000,3\n", labels=["zip"]).row(0) == {"zip": "1011", "n": 2}
    assert read("a,b\n5,x\n", Schema([Column("b", "label", ("y", "x"))])).cells.tolist() == [[1]]
    with pytest.raises(blockspn.Error, match="date_order"):
        read("d\n01/02/2020\n")
    with pytest.raises(ValueError, match="header is 0"):
        read("x\n1\n", header=0)


def test_select(penguins):
    table = penguins.select(["Sex", 1], kinds={"Sample Number": "label"})
    assert table.row(0) == {"Sex": "MALE", "Sample Number": "1"}
    assert len(penguins.select(kinds={MASS: "label"}).schema) == 17
    with pytest.raises(blockspn.Error, match="Beak"):
        penguins.select(["Beak"])


def test_values_and_cells():
    schema = Schema(
        [
            Column("n"),
            Column("l", "label", ("a", "3")),
            Column("b", "boolean", ("no", "yes")),
            Column("d", "date"),
            Column("t", "timestamp", time_zone="Asia/Tokyo"),
        ]
    )
    values = [0.1 + 0.2, "3", True, date(1970, 1, 3), datetime(1970, 1, 1, 0, 1, 0, 250_000, tzinfo=UTC)]
    cells = [schema.encode(place, value) for place, value in enumerate(values)]
    assert cells == [0.1 + 0.2, 1, 1, 2, 60.25]
    assert [schema.decode(place, cell) for place, cell in enumerate(cells)] == values
    assert schema.encode("l", 3.0) == schema.encode("l", np.int8(3)) == schema.encode("b", "yes") == 1
    assert schema.encode("t", pd.Timestamp("1970-01-01 09:01", tz="Asia/Tokyo")) == 60
    assert schema.decode("l", schema.encode("l", "unseen")) == "(other)"
    for gap in (None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")):
        assert np.isnan(schema.encode("d", gap))
    with pytest.raises(TypeError, match="'n': a list"):
        schema.encode("n", [1, 2])


def test_pickles(penguins, penguin_model):
    table, model = pickle.loads(pickle.dumps((penguins.flag_gaps(), penguin_model)))
    assert table.schema == penguins.flag_gaps().schema != model.schema == penguin_model.schema
    assert_array_equal(model.log_likelihood(table), penguin_model.log_likelihood(penguins))


def test_a_filled_file_keeps_its_cells(penguins, penguins_csv, penguin_model, tmp_path):
    assert "Individual ID" not in penguin_model.schema
    penguin_model.impute(penguins).write_csv(tmp_path / "filled.csv")
    old, new = (
        csv.DictReader(path.read_text().splitlines()) for path in (penguins_csv, tmp_path / "filled.csv")
    )
    for before, after in zip(old, new, strict=True):
        assert after["Individual ID"] == before["Individual ID"] and after["Sex"] in ("MALE", "FEMALE")
        assert before[MASS] == after[MASS] or (before[MASS] == "NA" and 2700 <= int(after[MASS]) <= 6300)


def test_results_for_a_table(penguins, penguin_model):
    cells = penguins.conform(penguin_model.schema).cells
    assert_array_equal(penguin_model.log_likelihood(penguins), penguin_model.log_likelihood(cells))
    ends = penguin_model.quantiles(penguins, MASS, [0.5, 1])
    assert ends.schema.names == ("0.5", "1.0") and ends.row(0)["1.0"] == np.inf
    assert penguin_model.sample(3).schema == penguin_model.schema
    assert penguin_model.sample(3, like=cells).shape == (3, len(penguin_model.schema))
    assert penguin_model.bins(MASS).step == 25


def test_records(penguins, penguin_model):
    row = penguins.row(5)
    assert penguin_model.log_likelihood(row) == approx(penguin_model.log_likelihood(penguins)[5], abs=1e-3)
    assert penguin_model.oddest(row | {MASS: 37_500})[0][2:] == (MASS, 37_500)
    filled = penguin_model.impute({"Species": GENTOO})
    assert filled["Island"] == "Biscoe" and filled[MASS] > 4500 and isinstance(filled["Date Egg"], date)
    assert penguin_model.posterior({MASS: 5600}, "Species")[GENTOO] > 0.8
    assert set(penguin_model.sample(9, given={"Sex": "MALE"}).column("Sex")) == {"MALE"}
    with pytest.raises(blockspn.Error, match="sex"):
        penguin_model.log_likelihood({"sex": "MALE"})


@pytest.mark.parametrize(
    "conditions, holds",
    [
        (
            {"Island": "Biscoe", MASS: (5000, None)},
            lambda row: row["Island"] == "Biscoe" and (row[MASS] or 0) >= 5000,
        ),
        ({"Island": ["Dream", "Torgersen"]}, lambda row: row["Island"] != "Biscoe"),
        ({"Date Egg": ("2008-01-01", date(2008, 12, 31))}, lambda row: row["Date Egg"].year == 2008),
    ],
)
def test_counts(penguins, penguin_model, conditions, holds):
    count = sum(holds(penguins.row(row)) for row in range(len(penguins)))
    assert len(penguins) * penguin_model.probability(conditions) == approx(count, rel=0.2)


@pytest.mark.parametrize(
    "conditions, words",
    [
        ({"Island": ("Biscoe", "Dream")}, "use a list"),
        ({"Sex": ["MALE", None]}, "cannot hold a gap"),
        ({"Sex": None}, "flag_gaps"),
        ({"Beak": 3}, "Beak"),
        ({MASS: "heavy"}, "heavy"),
    ],
)
def test_bad_conditions(penguin_model, conditions, words):
    with pytest.raises(ValueError, match=words):
        penguin_model.probability(conditions)


def test_lists_of_numbers(penguin_model):
    listed = {"Sample Number": [3, 4, 4], MASS: {3500, 3525, 3550}, "Sex": "MALE"}
    ranges = {"Sample Number": (3, 4), MASS: (3500, 3550), "Sex": ["MALE"]}
    assert penguin_model.probability(listed) == approx(penguin_model.probability(ranges), rel=1e-3)
    assert penguin_model.probability({MASS: []}) == 0 and penguin_model.probability({}) == approx(1)


def test_gap_flags_in_counts_and_samples(cabins, cabin_model):
    lacking = cabins["deck"].isna().mean()
    assert cabin_model.probability({"deck": None}) == approx(lacking, abs=0.02)
    assert cabin_model.probability({"deck": "C"}) == approx((cabins["deck"] == "C").mean(), abs=0.02)
    assert cabin_model.probability({"deck": ["B", "C"]}) == approx(1 - lacking, abs=0.02)
    assert cabin_model.probability({"deck": None}, given={"class": "third"}) > 0.95
    assert cabin_model.probability({"class": "first"}, given={"deck": None}) == approx(0.08, abs=0.03)
    samples = cabin_model.sample(4000, seed=0, like=cabins)
    assert list(samples) == list(cabins) and samples["deck"].isna().mean() == approx(lacking, abs=0.03)
    assert set(cabin_model.sample(99, given={"class": "third", "deck": "C"}).column("deck")) == {"C"}


def test_gap_flags_in_fills_and_scores(cabins, cabin_model):
    for fill in (cabin_model.impute, cabin_model.mpe, lambda data: cabin_model.sample(given=data)):
        assert fill(cabins)["deck"].notna().all() and None not in fill(Table(cabins)).column("deck")
    null, unknown = (cabin_model.log_likelihood({"class": "first"} | more) for more in ({"deck": None}, {}))
    assert np.exp(null - unknown) == approx(0.2, abs=0.06)
    assert np.exp(cabin_model.log_conditional({"class": "first"}, cabins[["deck"]].dropna())).min() > 0.9


def test_training_by_name(penguins, penguin_model):
    frame = pd.DataFrame.from_arrow(penguins)[["Sex", MASS, "Species"]]
    reports, train, test = [], frame[::2], frame[1::2]
    model = blockspn.learn(
        train, class_column="Species", validation=test, repetitions=1, callback=reports.append
    )
    assert reports[-1].validation_log_likelihood == approx(model.log_likelihood(test).mean(), abs=1e-2)
    tuned = blockspn.fit(model, train, method="discriminative", target_column="Sex", num_iter=3)
    trainer = blockspn.Trainer(tuned)
    assert trainer.accumulate(test) == approx(tuned.log_likelihood(test).mean(), abs=1e-3)
    assert trainer.model().schema == model.schema
    with pytest.raises(TypeError, match="select"):
        blockspn.learn(frame, model.variables)


def test_structures_by_name():
    schema = Schema([Column("size"), Column("pet", "label", ("cat", "dog"))])
    variables = [Variable("gaussian"), Variable("categorical", 3)]
    builder = blockspn.Builder(variables, schema)
    leaves = builder.add_decompositions(builder.add_leaves(["size"]), 3)
    built = builder.build(builder.add_class_root(leaves, "pet"))
    for model in (built, blockspn.Model(variables, schema=schema, class_column="pet")):
        assert list(model.posterior({"size": 1}, "pet")) == ["cat", "dog", "(other)"]
