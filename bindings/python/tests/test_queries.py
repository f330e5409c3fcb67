"""Each query on arrays, against sums over all the states of a small model."""

import itertools
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import blockspn
import numpy as np
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx


@pytest.fixture(scope="module")
def small():
    return blockspn.Model([blockspn.Variable("categorical", count) for count in (2, 3, 4)], width=3, seed=3)


@pytest.fixture(scope="module")
def joint(small):
    states = np.array(list(itertools.product(range(2), range(3), range(4))))
    return np.exp(small.log_likelihood(states)).reshape(2, 3, 4)


def near(value):
    return approx(value, rel=1e-3)


def test_marginals_and_conditionals(small, joint):
    assert joint.sum() == near(1)
    assert np.exp(small.log_likelihood([1, nan, 2])) == near(joint[1, :, 2].sum())
    logs = small.log_conditional([nan, 2, nan], [[0, nan, nan], [1, nan, nan]])
    assert np.exp(logs) == near(joint[:, 2].sum(1) / joint.sum((1, 2)))
    assert small.posterior([1, 0, 2], -2) == near(joint[1, :, 2] / joint[1, :, 2].sum())
    cells = np.exp(small.cell_log_conditionals([1, 0, nan]))
    assert cells[0] == near(joint[1, 0].sum() / joint[:, 0].sum()) and np.isnan(cells[2])


def test_ranges(small, joint):
    lower, upper = [nan, 1, nan], [nan, nan, 2]
    assert np.exp(small.log_interval(lower, upper)) == near(joint[:, 1:, :3].sum())
    weighted = small.log_interval(lower, upper, value_weights=[0.5, 0, *[1] * 7])
    assert np.exp(weighted) == near(0.5 * joint[0, 1:, :3].sum())
    assert small.probability({0: 1, 1: (1, None), 2: [0, 3]}) == near(joint[1, 1:, ::3].sum())
    given = small.probability({2: {0, 3}}, given=[[0, nan, nan], [1, nan, nan]])
    assert given == near(joint[:, :, ::3].sum((1, 2)) / joint.sum((1, 2)))


def test_fills_and_moments(small, joint):
    last = joint[1, 2] / joint[1, 2].sum()
    assert small.impute([1, 2, nan]).tolist() == [1, 2, last.argmax()]
    mean, variance = small.moments([1, 2, nan])
    assert mean == near([1, 2, last @ np.arange(4)])
    assert variance == near([0, 0, last @ (np.arange(4) - mean[2]) ** 2])
    assert_array_equal(small.mean([1, 2, nan]), mean)
    levels = [0.1, 0.5, 0.9]
    assert_array_equal(small.quantiles([1, 2, nan], 2, levels), np.searchsorted(last.cumsum(), levels))


def test_samples(small, joint):
    rows = small.sample(20_000, seed=1, given=[1, nan, nan])
    assert (rows[:, 0] == 1).all()
    assert_allclose(
        np.bincount(rows[:, 2].astype(int)) / len(rows), joint[1].sum(0) / joint[1].sum(), atol=0.02
    )
    assert_array_equal(small.sample(5, seed=1, given=[1, nan, nan], first_row=10), rows[10:15])
    assert_array_equal(small.sample(given=np.tile([1, nan, nan], (9, 1)), seed=1), rows[:9])
    assert_array_equal(small.sample(out=np.empty((9, 3), np.uint8), seed=2), small.sample(9, seed=2))
    assert not np.array_equal(small.sample(100), small.sample(100))
    with pytest.raises(TypeError, match="count"):
        small.sample()


def test_anomalies(model):
    rows = np.array([[1, 172, 0], [nan, nan, nan], [1, 1720, 0], [0, 118, nan]])
    scores = model.anomaly_scores(rows)
    assert scores.rows.argmax() == 2 and scores.cells[2].argmax() == 1
    assert model.oddest(rows, 1) == [(2, scores.rows[2], 1, 1720)]
    assert sorted(odd.row for odd in model.oddest(rows)) == [0, 2, 3]


def test_errors_say_where(model):
    with pytest.raises(ValueError, match="row 1") as caught:
        model.log_likelihood([[0, 120, 0], [0, 120, 9]])
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, blockspn.Error) and (error.code, error.row, error.column) == ("data", 1, 2)
    with pytest.raises(IndexError, match="no column 3"):
        model.posterior([0, 120, 0], 3)
    with pytest.raises(ValueError, match="no names"):
        model.posterior([0, 120, 0], "height")


def test_an_evaluators_options(model, small):
    with blockspn.Evaluator(model, device="cpu", threads=1, out_of_domain="missing") as evaluator:
        assert evaluator.device.startswith("cpu")
        for one in (evaluator, pickle.loads(pickle.dumps(evaluator))):
            assert one.log_likelihood([7, 170, 0]) == approx(model.log_likelihood([nan, 170, 0]))
        evaluator.model = small
        assert evaluator.variables == small.variables
        assert evaluator.log_likelihood([1, 1, 1]) == small.log_likelihood([1, 1, 1])
    with pytest.raises(ValueError, match="closed"):
        evaluator.log_likelihood([1, 1, 1])
    evaluator.close()


@pytest.mark.parametrize("wrap", [lambda model: model, blockspn.Evaluator])
def test_threads_can_share(model, people, wrap):
    shared, parts = wrap(model), [people[start:] for start in range(200)]
    with ThreadPoolExecutor(8) as pool:
        for part, scores in zip(parts, pool.map(shared.log_likelihood, parts), strict=True):
            assert_allclose(scores, model.log_likelihood(part), atol=1e-4)


def test_closing_waits_for_other_threads(model, people):
    evaluator, started = blockspn.Evaluator(model), threading.Event()

    def query():
        while True:
            evaluator.anomaly_scores(people)
            started.set()

    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(query) for _ in range(4)]
        started.wait(30)
        evaluator.close()
    assert [str(future.exception()) for future in futures] == ["the evaluator is closed"] * 4


def test_python_runs_during_a_query():
    wide = blockspn.Model([blockspn.Variable("gaussian")] * 64, width=64, repetitions=4, product="reduce")
    evaluator, rows = blockspn.Evaluator(wide, threads=1), np.broadcast_to(0.0, (10_000, 64))
    ticks = [time.perf_counter()]
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(evaluator.log_likelihood, rows)
        while not future.done():
            time.sleep(0.001)
            ticks.append(time.perf_counter())
    assert len(future.result()) == len(rows) and len(ticks) > 10
