"""NumPy arrays of every type and layout, as data and as results."""

import tracemalloc

import blockspn
import numpy as np
import pytest
from numpy.testing import assert_array_equal


def unaligned(rows):
    copy = np.zeros(rows.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(rows.shape)
    copy[:] = rows
    return copy


def in_records(rows):
    records = np.zeros(rows.shape, [("cell", "f8"), ("other", "u1")])
    records["cell"] = rows
    return records["cell"]


IN_PLACE = {
    **{name: lambda rows, name=name: rows.astype(name) for name in ("f4", "f8", "u1", "i4", "i8")},
    "column-major": np.asfortranarray,
    "backwards": lambda rows: rows[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda rows: rows.repeat(2, 0).repeat(2, 1)[::2, ::2],
}
COPIED = {
    **{name: lambda rows, name=name: rows.astype(name) for name in ("f2", "i2", "u8", ">f8", "O")},
    "lists": lambda rows: rows.tolist(),
    "unaligned": unaligned,
    "a field": in_records,
}


@pytest.mark.parametrize("form", IN_PLACE | COPIED)
def test_all_forms_score_alike(model, people, form):
    rows = (IN_PLACE | COPIED)[form](people)
    assert_array_equal(model.log_likelihood(rows), model.log_likelihood(people))


@pytest.mark.parametrize("form", IN_PLACE)
def test_these_are_not_copied(model, people, form):
    rows = IN_PLACE[form](np.tile(people, (30, 1)))
    tracemalloc.start()
    scores = model.log_likelihood(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores.nbytes <= peak < scores.nbytes + rows.size / 2


def test_booleans(untrained, bits):
    assert_array_equal(untrained.log_likelihood(bits), untrained.log_likelihood(bits.astype(float)))
    assert_array_equal(untrained.impute(bits), bits)


def test_none_and_masks_are_gaps(model):
    expected = model.log_likelihood([1, np.nan, 3])
    assert isinstance(expected, float)
    assert model.log_likelihood([1, None, 3]) == expected
    assert model.log_likelihood(np.ma.masked_equal([1, -1, 3], -1)) == expected


def test_no_rows(model):
    assert model.log_likelihood(np.empty((0, 3))).shape == (0,)
    assert model.impute(np.empty((0, 3))).shape == model.sample(0).shape == (0, 3)


def test_filling_keeps_the_type_and_can_be_in_place(model):
    rows = np.array([[np.nan, 118, 2], [np.nan, 175, 2]], np.float32, order="F")
    filled = model.impute(rows)
    assert filled.dtype == np.float32 and np.isnan(rows[:, 0]).all()
    assert model.impute(rows, out=rows) is rows
    assert rows.tolist() == filled.tolist() == [[0, 118, 2], [1, 175, 2]]
    row = np.array([np.nan, 175, 2])
    assert model.mpe(row, out=row) is row and row[0] == 1


@pytest.mark.parametrize(
    "out", [np.broadcast_to(0.0, (2, 3)), np.zeros((2, 3), bool), np.zeros((2, 3), "f2"), [[0] * 3] * 2]
)
def test_an_unusable_out_is_refused(model, people, out):
    with pytest.raises(TypeError, match="out must be"):
        model.impute(people[:2], out=out)


@pytest.mark.parametrize(
    "data, error, words",
    [
        (np.zeros((2, 2, 3)), ValueError, "shape"),
        (np.zeros((2, 4)), blockspn.Error, "4"),
        (np.zeros((2, 3), complex), TypeError, "complex"),
        ([["a", "b", "c"]], TypeError, "real numbers"),
        ("file.csv", TypeError, "is a str"),
        (None, TypeError, "NoneType"),
        ({"height": 1}, TypeError, "no names"),
    ],
)
def test_bad_data_is_refused(model, data, error, words):
    with pytest.raises(error, match=words):
        model.log_likelihood(data)


@pytest.mark.parametrize("transposed", [(), (0,), (1,), (0, 1)])
def test_log_matmul(transposed):
    rng = np.random.default_rng(0)
    factors = [rng.normal(size=(2, 3, 4, 5)), rng.normal(size=(2, 3, 5, 6)).astype("f4")]
    factors[0][..., 0] = -np.inf
    for index in transposed:
        factors[index] = factors[index].mT.copy().mT
    expected = np.log(np.exp(factors[0]) @ np.exp(factors[1]))
    np.testing.assert_allclose(blockspn.log_matmul(*factors), expected, atol=1e-5)
    with pytest.raises(ValueError, match="shapes"):
        blockspn.log_matmul(factors[0], factors[0])
