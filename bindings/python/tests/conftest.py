from pathlib import Path

import blockspn
import numpy as np
import pytest


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[3]


@pytest.fixture(scope="session")
def people():
    """Whether each is an adult, a height that tells, and a die's throw."""
    rng = np.random.default_rng(0)
    is_adult = rng.integers(2, size=600)
    rows = np.column_stack([is_adult, rng.normal(120 + 50 * is_adult, 8).round(), rng.integers(6, size=600)])
    rows.flags.writeable = False
    return rows


@pytest.fixture(scope="session")
def model(people):
    return blockspn.learn(people, repetitions=1, width=8)


@pytest.fixture(scope="session")
def bits():
    rng = np.random.default_rng(1)
    return (rng.random((200, 3)) < 0.1) ^ (rng.random((200, 1)) < 0.5)


@pytest.fixture(scope="session")
def untrained():
    return blockspn.Model([blockspn.Variable("categorical", 2)] * 3, width=2, repetitions=2)


@pytest.fixture(scope="session")
def penguins_csv(root):
    return root / "tests/data/penguins_raw.csv"


@pytest.fixture(scope="session")
def penguins(penguins_csv):
    return blockspn.read_csv(penguins_csv)


@pytest.fixture(scope="session")
def penguin_model(penguins):
    return blockspn.learn(penguins, repetitions=1, width=16)
