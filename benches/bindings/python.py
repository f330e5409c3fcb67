"""Times the main calls through the package beside raw cffi calls of the same library.

    pip install ./bindings/python pandas polars pyarrow
    python benches/bindings/python.py

The two sides take turns, and each reports its fastest round. Both use one thread of the CPU. The raw side has its
matrices ready, so the time added for a frame includes reading it and building the result.
"""

import math
import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import blockspn
import numpy as np
import pandas as pd
import polars as pl
from _blockspn import ffi, lib

ROWS, LABELS, NUMBERS = 100_000, 4, 6
MISSING_SHARE = 0.1
SECONDS_PER_CALL, SECONDS_PER_ROUND = 2, 0.01


def compare(name: str, raw: Callable[[], object], bound: Callable[[], object]) -> None:
    assert not raw(), "the raw call failed"
    bound()
    repeats = math.ceil(SECONDS_PER_ROUND / timeit.timeit(bound, number=1))
    fastest, deadline = [math.inf, math.inf], time.monotonic() + SECONDS_PER_CALL
    while time.monotonic() < deadline:
        for side, call in enumerate((raw, bound)):
            fastest[side] = min(fastest[side], 1e6 * timeit.timeit(call, number=repeats) / repeats)
    added = fastest[1] - fastest[0]
    print(
        f"{name:40} {fastest[0]:11.1f} {fastest[1]:11.1f} {added:11.1f} {added / fastest[0]:9.1%}", flush=True
    )


def make_frame() -> Any:
    rng = np.random.default_rng(0)
    group = rng.integers(5, size=ROWS)
    labels = np.array([f"label {index}" for index in range(8)])
    frame = pd.DataFrame(
        {f"label {index}": labels[group + rng.integers(3, size=ROWS)] for index in range(LABELS)}
        | {f"number {index}": rng.normal(group, 1) for index in range(NUMBERS)}
    )
    return frame.mask(rng.random(frame.shape) < MISSING_SHARE)


def time_queries(evaluator: blockspn.Evaluator, frame: Any) -> None:
    table, polars = blockspn.Table(frame, evaluator.schema), pl.DataFrame(frame)
    cells, out, scores = table.cells, np.empty(frame.shape), ffi.new("double[]", len(frame))
    start, strides = ffi.cast("void *", cells.ctypes.data), [stride // 8 for stride in cells.strides]
    rows = ffi.new("bspn_matrix *", (start, lib.BSPN_F64, 0, *cells.shape, *strides))
    results = ffi.new(
        "bspn_matrix_mut *", lib.bspn_row_major_mut(ffi.from_buffer(out), lib.BSPN_F64, *out.shape)
    )
    handle = evaluator._evaluator.handle
    forms = {"array": cells, "Table": table, "pandas": frame, "Polars": polars, "pyarrow": polars.to_arrow()}
    if len(frame) == 1:
        forms["dict"] = table.row(0)
    for query, raw in (
        (evaluator.log_likelihood, partial(lib.bspn_log_likelihood, handle, rows, scores, len(frame))),
        (evaluator.impute, partial(lib.bspn_impute, handle, rows, results)),
    ):
        for form, data in forms.items():
            compare(f"{query.__name__}, {len(frame):,} x {frame.shape[1]}, {form}", raw, partial(query, data))


def time_fit(model: blockspn.Model, cells: Any) -> None:
    rows = ffi.new("bspn_matrix *", lib.bspn_row_major(ffi.from_buffer(cells), lib.BSPN_F64, *cells.shape))
    options, device = ffi.new("bspn_fit_options *"), ffi.new("bspn_device_options *")
    lib.bspn_fit_options_init(options, ffi.sizeof(options[0]))
    lib.bspn_device_options_init(device, ffi.sizeof(device[0]))
    options.num_iter, options.batch_size, device.device, device.threads = 10, 512, lib.BSPN_DEVICE_CPU, 1

    def raw() -> object:
        out = ffi.new("bspn_model **")
        error = lib.bspn_fit(model._handle, rows, options, device, out)
        lib.bspn_model_free(out[0])
        return error

    bound = partial(blockspn.fit, num_iter=10, batch_size=512, device="cpu", threads=1, progress=False)
    compare("fit, 10 updates of 512", raw, lambda: bound(model, cells))


def main() -> None:
    frame = make_frame()
    model = blockspn.learn(frame[:5000], width=16, repetitions=1, num_iter=20, progress=False)
    evaluator = blockspn.Evaluator(model, device="cpu", threads=1)
    print(f"{model}\n{'call':40} {'cffi, µs':>11} {'package, µs':>11} {'added, µs':>11} {'added':>9}")
    time_queries(evaluator, frame[frame.isna().sum(axis=1) == 1][:1])
    time_queries(evaluator, frame)
    time_fit(model, np.ascontiguousarray(blockspn.Table(frame[:5120], model.schema).cells))


if __name__ == "__main__":
    main()
