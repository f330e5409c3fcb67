"""What most users run: `bspn_learn` with no options, and queries on its model, on each device."""

import time
from collections.abc import Callable
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from with_blockspn import DEVICES, Matrix, call, device_options
from workload import Figures, median_seconds

F32 = 0
MISSING_SHARE = 0.2


def matrix(rows: NDArray[np.float32]) -> Matrix:
    return Matrix(rows.ctypes.data, F32, 0, *rows.shape, rows.shape[1], 1)


class DefaultModel:
    """Handles are left for the end of the process to free."""

    def __init__(self, data: Path, device: str, *, tiny: bool) -> None:
        rows = np.loadtxt(data / "debd/plants.train.data.gz", np.float32, delimiter=",")
        self.rows = rows[:60, :4].copy() if tiny else rows
        is_missing = np.random.default_rng(0).random(self.rows.shape) < MISSING_SHARE
        self.gaps = np.where(is_missing, np.float32("nan"), self.rows)
        self.devices = [name for name in DEVICES if name != "cuda" or device == "cuda"]

    def queries(self, evaluator: c_void_p) -> dict[str, Callable[[], None]]:
        cells, scores = np.empty_like(self.rows), np.empty(len(self.rows))
        rows, gaps = byref(matrix(self.rows)), byref(matrix(self.gaps))
        return {
            "score": lambda: call(
                "bspn_log_likelihood", evaluator, rows, c_void_p(scores.ctypes.data), c_size_t(len(scores))
            ),
            "moments": lambda: call("bspn_moments", evaluator, gaps, byref(matrix(cells)), None),
            "impute": lambda: call("bspn_impute", evaluator, gaps, byref(matrix(cells))),
            "conditionals": lambda: call("bspn_cell_log_conditionals", evaluator, rows, byref(matrix(cells))),
            "mpe": lambda: call("bspn_mpe", evaluator, gaps, byref(matrix(cells))),
            "sample": lambda: call(
                "bspn_sample", evaluator, gaps, c_uint64(0), c_uint64(0), byref(matrix(cells))
            ),
        }

    def measure(self) -> Figures:
        """`auto` comes first, so that it pays for starting the GPU as it would in a user's process."""
        figures, model, rows = {}, c_void_p(), byref(matrix(self.rows))
        variables, count = (c_uint32 * (2 * self.rows.shape[1]))(), c_size_t(self.rows.shape[1])
        call("bspn_infer_variables", rows, variables, count)
        for device in self.devices:
            options, start = byref(device_options(device)), time.perf_counter()
            call("bspn_learn", variables, count, rows, None, None, options, byref(model))
            figures[f"learn {device}"] = time.perf_counter() - start
        for device in self.devices:
            evaluator = c_void_p()
            call("bspn_evaluator_new", model, byref(device_options(device)), byref(evaluator))
            for name, query in self.queries(evaluator).items():
                query()
                figures[f"{name} {device}"] = median_seconds(query)
        return figures
