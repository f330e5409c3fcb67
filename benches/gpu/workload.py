"""The job that every contender is given, and the least that it can cost."""

import gzip
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

Figures = dict[str, float]

STEP_SIZE = 0.1
PSEUDOCOUNT = 0.01
SHADES = 256
PIXELS = 784
IDX_HEADER_BYTES = 16


@dataclass(frozen=True)
class Circuit:
    """Categorical leaves over MNIST's middle pixels, under one of blockspn's structures."""

    structure: Literal["trees", "hclt", "chain"]
    width: int
    product: Literal["reduce", "permute"] = "reduce"
    repetitions: int = 1
    variables: int = PIXELS

    @property
    def name(self) -> str:
        return f"{self.product if self.structure == 'trees' else self.structure}-{self.width}"

    @property
    def products_per_region(self) -> int:
        return self.width if self.product == "reduce" else self.width * self.width

    @property
    def leaf_parameters(self) -> int:
        return self.repetitions * self.variables * self.width * SHADES


@dataclass(frozen=True)
class Workload:
    circuit: Circuit
    batch: int
    data: Path

    @property
    def name(self) -> str:
        return f"{self.circuit.name} {self.batch}"

    def rows(self) -> NDArray[np.uint8]:
        text = gzip.decompress((self.data / "mnist/train-images-idx3-ubyte.gz").read_bytes())
        images = np.frombuffer(text, np.uint8, offset=IDX_HEADER_BYTES).reshape(-1, PIXELS)
        first = (PIXELS - self.circuit.variables) // 2
        return images[:, first : first + self.circuit.variables].copy()


# The most important come first.
CIRCUITS = [
    *(Circuit("hclt", width) for width in (256, 512, 128, 64)),
    *(Circuit("chain", width, variables=32) for width in (1024, 4096)),
    Circuit("trees", 256),
    Circuit("trees", 32),
    Circuit("trees", 32, "permute", repetitions=2),
]
BATCHES = (512, 4096)
TINY_CIRCUITS = [
    Circuit("hclt", 32, variables=11),
    Circuit("chain", 32, variables=5),
    Circuit("trees", 16, "permute", repetitions=2, variables=5),
]
TINY_BATCHES = (64,)


class Contender(Protocol):
    """Its constructor prepares, while other processes do the same. Only `measure` has the GPU to itself."""

    def measure(self) -> Figures:
        """Seconds for an EM `step` and to `score` a batch, and the trained model's mean `log_likelihood`."""


@dataclass(frozen=True)
class Cost:
    flops: float
    bytes: float


def least_costs(workload: Workload, parameters: float) -> dict[str, Cost]:
    """What a batch takes if values never leave the chip, and parameters never stay.

    Scoring reads the sums' weights once. An EM step reads and writes every parameter, and uses each weight
    upward, downward and for its statistic.
    """
    weights = parameters - workload.circuit.leaf_parameters
    upward = 2 * workload.batch * weights
    return {"step": Cost(3 * upward, 8 * parameters), "score": Cost(upward, 4 * weights)}


def median_seconds(call: Callable[[], object]) -> float:
    """Times a call that waits for its work, five times or for a third of a second. Warm it up first."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def timed_batches(workload: Workload) -> int:
    """Batches that are timed together, so that the wait for the last one counts for little."""
    return 16 if workload.batch <= 512 else 4
