"""A model from one default call of bspn_learn. The dynamic loader must be able to find libblockspn.so."""

import ctypes
import sys
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

sys.path.append(str(Path(__file__).resolve().parents[1] / "gpu"))

from with_blockspn import CATEGORICAL, FitOptions, Matrix, StructureOptions, call, filled, library

Table: TypeAlias = NDArray[np.float64]
F64, GAUSSIAN, HISTOGRAM, DISCRIMINATIVE = 1, 4, 5, 3


def matrix(table: Table) -> Matrix:
    assert table.dtype == np.float64 and table.flags.c_contiguous
    return Matrix(table.ctypes.data, F64, 0, *table.shape, table.shape[1], 1)


class Learned:
    def __init__(
        self,
        categories: list[int],
        train: Table,
        validation: Table | None = None,
        image: tuple[int, int, int] = (0, 0, 0),
        target: int | None = None,
        numbers: int = HISTOGRAM,
    ) -> None:
        """`categories` has each column's number of values, or 0 for a column of numbers, which gets the family
        `numbers`. A `target` is learned discriminatively."""
        pairs = [(CATEGORICAL if count else numbers, count) for count in categories]
        variables = (c_uint32 * (2 * len(pairs)))(*[number for pair in pairs for number in pair])
        options = filled(FitOptions(), "bspn_fit_options_init")
        hints = filled(StructureOptions(), "bspn_structure_options_init", image_shape=image)
        if target is not None:
            options.method, options.target_column = DISCRIMINATIVE, target
        if validation is not None:
            rows = matrix(validation)
            options.validation = ctypes.addressof(rows)
        self.categories = categories
        model, self.evaluator = c_void_p(), c_void_p()
        count = c_size_t(len(pairs))
        call(
            "bspn_learn",
            variables,
            count,
            byref(matrix(train)),
            byref(hints),
            byref(options),
            None,
            byref(model),
        )
        call("bspn_evaluator_new", model, None, byref(self.evaluator))
        self.parameters: int = library.bspn_model_num_parameters(model)
        library.bspn_model_free(model)

    def __del__(self) -> None:
        library.bspn_evaluator_free(self.evaluator)

    def log_likelihoods(self, rows: Table) -> Table:
        out = np.empty(len(rows))
        call(
            "bspn_log_likelihood",
            self.evaluator,
            byref(matrix(rows)),
            c_void_p(out.ctypes.data),
            c_size_t(len(out)),
        )
        return out

    def moments(self, rows: Table) -> tuple[Table, Table]:
        mean, variance = np.empty_like(rows), np.empty_like(rows)
        call(
            "bspn_moments", self.evaluator, byref(matrix(rows)), byref(matrix(mean)), byref(matrix(variance))
        )
        return mean, variance

    def impute(self, rows: Table) -> Table:
        out = np.empty_like(rows)
        call("bspn_impute", self.evaluator, byref(matrix(rows)), byref(matrix(out)))
        return out

    def posterior(self, rows: Table, column: int, values: int) -> Table:
        out = np.empty((len(rows), values))
        call("bspn_posterior", self.evaluator, byref(matrix(rows)), c_uint32(column), byref(matrix(out)))
        return out

    def quantiles(self, rows: Table, column: int, levels: list[float]) -> Table:
        out, wanted = np.empty((len(rows), len(levels))), np.array(levels, float)
        call(
            "bspn_quantiles",
            self.evaluator,
            byref(matrix(rows)),
            c_uint32(column),
            c_void_p(wanted.ctypes.data),
            c_size_t(len(levels)),
            byref(matrix(out)),
        )
        return out

    def sample(self, count: int) -> Table:
        out = np.empty((count, len(self.categories)))
        call("bspn_sample", self.evaluator, None, c_uint64(0), c_uint64(0), byref(matrix(out)))
        return out

    def probability(self, lower: Table, upper: Table) -> Table:
        out = np.empty(len(lower))
        call(
            "bspn_log_interval",
            self.evaluator,
            byref(matrix(lower)),
            byref(matrix(upper)),
            None,
            c_void_p(out.ctypes.data),
            c_size_t(len(out)),
        )
        return np.exp(out)

    def anomaly_scores(self, rows: Table) -> tuple[Table, Table]:
        """Of the rows, and of their cells."""
        of_rows, of_cells = np.empty(len(rows)), np.empty_like(rows)
        call(
            "bspn_anomaly_scores",
            self.evaluator,
            byref(matrix(rows)),
            c_void_p(of_rows.ctypes.data),
            c_size_t(len(rows)),
            byref(matrix(of_cells)),
        )
        return of_rows, of_cells
