"""The circuit in blockspn."""

from typing import Any

import blockspn
import numpy as np
from numpy.typing import NDArray

from workload import PSEUDOCOUNT, SHADES, STEP_SIZE, Circuit, Figures, Workload, median_seconds, timed_batches

STRUCTURES = {"trees": "random_trees", "hclt": "hidden_chow_liu", "chain": "chain"}
PRECISIONS = ("full", "fast")
# Updates that take the set-up, before those that are timed.
FIRST_UPDATES = 4


def new_model(circuit: Circuit, rows: NDArray[np.uint8], width: int) -> blockspn.Model:
    variables = [blockspn.Variable("categorical", SHADES)] * circuit.variables
    kind: dict[str, Any] = {"structure": STRUCTURES[circuit.structure], "product": circuit.product}
    return blockspn.Model(variables, rows, width=width, repetitions=circuit.repetitions, **kind)


def sum_scopes(circuit: Circuit, rows: NDArray[np.uint8]) -> list[list[int]]:
    """The columns under each sum block of a single tree, lower sums first, so that a peer can build it too."""
    model = new_model(circuit, rows, width=2)
    sums = [(index, layer) for index, layer in enumerate(model.layers) if layer.kind == "sum"]
    return [model.block_scope(index, scope) for index, layer in sums for scope in range(layer.scopes)]


class Contender:
    def __init__(self, workload: Workload, device: str) -> None:
        self.workload, self.device, self.rows = workload, device, workload.rows()
        self.model = new_model(workload.circuit, self.rows, workload.circuit.width)
        # This starts the GPU.
        blockspn.Evaluator(new_model(workload.circuit, self.rows[:100], 2), **self.options("full")).close()

    def options(self, precision: str) -> dict[str, Any]:
        return {"device": self.device, "precision": precision}

    def fit(self, precision: str) -> tuple[blockspn.Model, float]:
        """The trained model, and an update's seconds."""
        batch, updates = self.workload.batch, 2 * timed_batches(self.workload)
        ends: dict[int, float] = {}

        def note(progress: blockspn.Progress) -> None:
            ends.setdefault(progress.iteration, progress.seconds)

        num_iter = FIRST_UPDATES + updates
        trained = blockspn.fit(
            self.model,
            self.rows[: num_iter * batch],
            init="keep",
            num_iter=num_iter,
            batch_size=batch,
            step_size=STEP_SIZE,
            pseudocount=PSEUDOCOUNT,
            progress=False,
            callback=note,
            **self.options(precision),
        )
        return trained, (ends[num_iter] - ends[FIRST_UPDATES]) / updates

    def measure_at(self, precision: str) -> Figures:
        batch, batches = self.workload.batch, timed_batches(self.workload)
        trained, step = self.fit(precision)
        pieces = [self.rows[index * batch :][:batch] for index in reversed(range(batches))]
        with blockspn.Evaluator(trained, **self.options(precision)) as evaluator:

            def score() -> list[NDArray[np.float64]]:
                return [evaluator.log_likelihood(rows) for rows in pieces]

            first_batch = score()[-1]
            seconds = median_seconds(score) / batches
        return {"step": step, "score": seconds, "log_likelihood": float(first_batch.mean())}

    def measure(self) -> Figures:
        figures: Figures = {"parameters": self.model.num_parameters}
        for precision in PRECISIONS:
            figures |= {f"{name} {precision}": value for name, value in self.measure_at(precision).items()}
        return figures
