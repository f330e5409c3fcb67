"""The job that every contender is given, and the least that it can cost."""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Precision = Literal["full", "fast"]
Figures = dict[str, float]

STEP_SIZE = 0.1
PSEUDOCOUNT = 0.01


@dataclass(frozen=True)
class Workload:
    """Balanced binary trees over categorical leaves, mixed at the root, and the rows to run them on."""

    product: Literal["reduce", "permute"]
    width: int
    repetitions: int
    variables: int = 784
    categories: int = 256
    rows: int = 60_000
    batch: int = 512

    @property
    def name(self) -> str:
        return f"{self.product}-{self.width}"

    @property
    def batches(self) -> int:
        """An epoch leaves out the last, short batch."""
        return self.rows // self.batch

    @property
    def products_per_region(self) -> int:
        return self.width if self.product == "reduce" else self.width * self.width

    @property
    def weights(self) -> int:
        """A tree's top region has one sum, the root, and its other inner regions `width` each."""
        return self.repetitions * ((self.variables - 2) * self.width + 1) * self.products_per_region

    @property
    def parameters(self) -> int:
        return self.weights + self.repetitions * self.variables * self.width * self.categories

    def data(self) -> NDArray[np.uint8]:
        """Noisy copies of ten patterns. As in images of digits, many cells are 0."""
        random = np.random.default_rng(0)
        patterns = random.standard_normal((10, self.variables), np.float32)
        cells = random.standard_normal((self.rows, self.variables), np.float32) / 2
        cells += patterns[random.integers(10, size=self.rows)]
        return np.asarray((cells * (self.categories / 2)).clip(0, self.categories - 1), np.uint8)


WORKLOADS = [
    *(Workload("reduce", width, repetitions=1) for width in (32, 128, 256)),
    *(Workload("permute", width, repetitions=2) for width in (16, 32)),
]
TINY_WORKLOADS = [
    Workload("reduce", 32, repetitions=1, variables=11, categories=8, rows=200, batch=64),
    Workload("permute", 16, repetitions=2, variables=11, categories=8, rows=200, batch=64),
]


class Contender(Protocol):
    """Its constructor prepares, while other processes do the same. Only `measure` has the GPU to itself."""

    def measure(self) -> Figures:
        """Seconds for an `epoch` and to `score` the rows, and the trained model's mean `log_likelihood`."""


@dataclass(frozen=True)
class Cost:
    flops: float
    bytes: float


def least_costs(workload: Workload) -> dict[str, Cost]:
    """What a pass over all the rows takes if values never leave the chip, and parameters never stay.

    Scoring reads the weights, and the leaves' entries for the categories that occur, once a batch. An EM
    step reads and writes every parameter, and uses each weight upward, downward and for its statistic.
    """
    w = workload
    rows = w.batches * w.batch
    cells = rows * w.variables
    products = w.repetitions * (w.variables - 1) * w.products_per_region
    upward = rows * (2 * w.weights + products)
    occurring = sum(len(np.unique(column)) for column in w.data()[: w.batch].T)
    return {
        "epoch": Cost(3 * upward, cells + w.batches * 8 * w.parameters),
        "score": Cost(upward, cells + w.batches * 4 * (w.weights + w.repetitions * occurring * w.width)),
    }


def halves(columns: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    """Splits a region as blockspn's random trees do."""
    middle = (len(columns) + 1) // 2
    return columns[:middle], columns[middle:]


def median_seconds(call: Callable[[], object]) -> float:
    """Times a call that waits for its work, five times or for about a second. Warm it up first."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 1:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
