"""Options, callbacks, Ctrl-C and teams of workers."""

import io
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import blockspn
import numpy as np
import pytest
from blockspn import Trainer, fit, learn
from pytest import approx

ENDLESS = {"num_iter": 10**9, "max_seconds": 30}


def test_fit_learns_and_repeats(untrained, bits):
    first, second, other = (fit(untrained, bits, seed=seed) for seed in (1, 1, 2))
    assert first.log_likelihood(bits).mean() > untrained.log_likelihood(bits).mean() + 0.2
    assert first.to_bytes() == second.to_bytes() != other.to_bytes()


def test_weights_and_validation(untrained, bits):
    reports = []
    trained = fit(untrained, bits, weights=bits[:, 0], validation=bits[bits[:, 0]], callback=reports.append)
    assert trained.probability({0: 1}) > 0.95
    assert reports[-1].validation_log_likelihood == approx(
        trained.log_likelihood(bits[bits[:, 0]]).mean(), 1e-3
    )
    assert (reports[-1].state, reports[0].state, reports[0].num_iter) == (
        "stopped_converged",
        "running",
        None,
    )


def test_learning_with_given_variables_and_a_target(people):
    variables = (
        blockspn.Variable("categorical", 2),
        blockspn.Variable("gaussian"),
        blockspn.Variable("poisson"),
    )
    model = learn(people, variables, method="discriminative", target_column=0, repetitions=1, width=4)
    assert model.variables == variables
    assert (model.posterior(people, 0).argmax(axis=1) == people[:, 0]).mean() > 0.95


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"iterations": 3}, TypeError, "iterations is not one of.*num_iter"),
        ({"width": 3}, TypeError, "width is not one of"),
        ({"method": "sgd"}, ValueError, "'sgd', not one of 'em'"),
        ({"num_iter": -1}, ValueError, "num_iter is -1"),
        ({"num_iter": 1.5}, TypeError, "num_iter is 1.5"),
        ({"step_size": 2}, blockspn.Error, "step"),
        ({"weights": [1, 2]}, ValueError, "200 rows"),
    ],
)
def test_bad_options(untrained, bits, options, error, words):
    with pytest.raises(error, match=words):
        fit(untrained, bits, **options)


def test_the_bar(untrained, bits, capsys):
    fit(untrained, bits, num_iter=4)
    assert capsys.readouterr().err == ""
    fit(untrained, bits, num_iter=4, progress=(file := io.StringIO()))
    assert file.getvalue().split("\r")[-1].startswith(f"[{'=' * 20}] 4/4") and file.getvalue().endswith("\n")
    learn(bits, progress=True, repetitions=1)
    assert "validation" in capsys.readouterr().err


def test_a_callback_can_stop_or_raise(untrained, bits):
    reports = []
    fit(untrained, bits, **ENDLESS, callback=lambda report: reports.append(report) or report.iteration == 3)
    assert (reports[-1].iteration, reports[-1].state) == (3, "stopped_cancelled")
    with pytest.raises(ZeroDivisionError):
        fit(untrained, bits, **ENDLESS, callback=lambda report: reports.append(report) or 1 / 0)
    assert reports[-1].iteration == 1


@pytest.fixture
def usual_ctrl_c():
    """A shell's background jobs start with SIGINT ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def pressing_ctrl_c():
    """Options under which another thread sends the signal, once training is under way."""
    timer = threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT])
    return ENDLESS | {"callback": lambda report: report.iteration == 20 and not timer.ident and timer.start()}


@pytest.mark.parametrize("learns", [False, True])
def test_ctrl_c_stops_training(untrained, bits, learns, usual_ctrl_c):
    options = pressing_ctrl_c()
    with pytest.raises(KeyboardInterrupt) as caught:
        learn(bits, **options) if learns else fit(untrained, bits, **options)
    assert caught.value.model.log_likelihood(bits).mean() > untrained.log_likelihood(bits).mean()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_programs_own_handler_is_left_to_decide(untrained, bits, usual_ctrl_c):
    def leave(*_):
        raise SystemExit(3)

    signal.signal(signal.SIGINT, leave)
    with pytest.raises(SystemExit, match="3"):
        fit(untrained, bits, **pressing_ctrl_c())
    assert signal.getsignal(signal.SIGINT) is leave


def test_a_trainer_matches_fit(untrained, bits):
    with Trainer(untrained, pseudocount=0) as trainer:
        assert trainer.accumulate(bits[:50]) == approx(untrained.log_likelihood(bits[:50]).mean(), 1e-4)
        trainer.accumulate(bits[50:], weights=np.ones(150))
        trainer.update()
        trained = trainer.model()
    expected = fit(untrained, bits, num_iter=1, batch_fraction=1, step_size=1, pseudocount=0)
    assert trained.log_likelihood(bits) == approx(expected.log_likelihood(bits), 1e-4)
    with pytest.raises(ValueError, match="closed"):
        trainer.update()


def in_team(work):
    """The futures of `work(rank, options)` on two workers."""
    barrier, parts = threading.Barrier(2, timeout=30), [None, None]

    def run(rank):
        def allreduce(values):
            parts[rank] = values.copy()
            barrier.wait()
            values[:] = parts[0] + parts[1]
            barrier.wait()

        return work(rank, {"allreduce": allreduce, "rank": rank, "num_workers": 2})

    with ThreadPoolExecutor(2) as pool:
        return [pool.submit(run, rank) for rank in range(2)]


def test_workers_train_as_one(untrained, bits):
    loop = {"num_iter": 1, "batch_fraction": 1, "step_size": 1, "pseudocount": 0}

    def stream(rank, team):
        trainer = Trainer(untrained, pseudocount=0, **team)
        trainer.accumulate(bits[rank::2])
        trainer.update()
        return trainer.model()

    expected = fit(untrained, bits, **loop).log_likelihood(bits)
    for future in in_team(stream) + in_team(lambda rank, team: fit(untrained, bits[rank::2], **loop, **team)):
        assert future.result().log_likelihood(bits) == approx(expected, 1e-4)


@pytest.mark.parametrize("start", [fit, Trainer])
def test_a_mistake_in_python_fails_every_worker(untrained, bits, start):
    good, bad = in_team(lambda rank, team: start(untrained, "text" if rank else bits, **team))
    assert isinstance(bad.exception(), TypeError)
    assert "worker 1" in str(good.exception())


def test_a_faulty_allreduce(untrained, bits):
    with pytest.raises(ZeroDivisionError):
        fit(untrained, bits, allreduce=lambda values: 1 / 0, num_workers=2)
    with pytest.raises(TypeError, match="in place"):
        fit(untrained, bits, allreduce=lambda values: 2 * values, num_workers=2)
    trainers = []
    trainers.append(Trainer(untrained, allreduce=lambda values: [one.close() for one in trainers]))
    with pytest.raises(RuntimeError, match="inside one of its own calls"):
        trainers[0].update()
