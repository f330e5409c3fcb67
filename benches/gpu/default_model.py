"""What most users run: `learn` with no options, and queries on its model, on each device."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import blockspn
import numpy as np

from workload import Figures, median_seconds

DEVICES: tuple[Literal["auto", "cpu", "cuda"], ...] = ("auto", "cpu", "cuda")
MISSING_SHARE = 0.2


class DefaultModel:
    def __init__(self, data: Path, device: str, *, tiny: bool) -> None:
        rows = np.loadtxt(data / "debd/plants.train.data.gz", np.float32, delimiter=",")
        self.rows = rows[:60, :4].copy() if tiny else rows
        is_missing = np.random.default_rng(0).random(self.rows.shape) < MISSING_SHARE
        self.gaps = np.where(is_missing, np.float32("nan"), self.rows)
        self.devices = [name for name in DEVICES if name != "cuda" or device == "cuda"]

    def queries(self, evaluator: blockspn.Evaluator) -> dict[str, Callable[[], object]]:
        cells = np.empty_like(self.rows)
        return {
            "score": lambda: evaluator.log_likelihood(self.rows),
            "moments": lambda: evaluator.mean(self.gaps, out=cells),
            "impute": lambda: evaluator.impute(self.gaps, out=cells),
            "conditionals": lambda: evaluator.cell_log_conditionals(self.rows, out=cells),
            "mpe": lambda: evaluator.mpe(self.gaps, out=cells),
            "sample": lambda: evaluator.sample(given=self.gaps, seed=0, out=cells),
        }

    def measure(self) -> Figures:
        """`auto` comes first, so that it pays for starting the GPU as it would in a user's process."""
        figures, variables = {}, blockspn.infer_variables(self.rows)
        for device in self.devices:
            start = time.perf_counter()
            model = blockspn.learn(self.rows, variables, device=device, progress=False)
            figures[f"learn {device}"] = time.perf_counter() - start
        for device in self.devices:
            for name, query in self.queries(blockspn.Evaluator(model, device=device)).items():
                query()
                figures[f"{name} {device}"] = median_seconds(query)
        return figures
