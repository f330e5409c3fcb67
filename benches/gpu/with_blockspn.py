"""The circuit in blockspn, through the C API. The dynamic loader must be able to find libblockspn.so."""

import ctypes
import itertools
import statistics
from ctypes import POINTER, byref, c_double, c_int, c_int64, c_size_t, c_ssize_t, c_uint32, c_uint64, c_void_p
from typing import TypeVar

import numpy as np

from workload import PSEUDOCOUNT, STEP_SIZE, Figures, Precision, Workload, median_seconds

U8, CATEGORICAL, RANDOM_TREES, INIT_KEEP = 2, 1, 1, 1
DEVICES = {"cpu": 1, "cuda": 2}
PRECISIONS = {"full": 0, "fast": 1}
PRODUCTS = {"permute": 1, "reduce": 2}
EPOCHS = 4


class Matrix(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_uint32),
        ("memory", c_uint32),
        ("rows", c_size_t),
        ("cols", c_size_t),
        ("row_stride", c_ssize_t),
        ("col_stride", c_ssize_t),
    )


class DeviceOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_uint32),
        ("cuda_index", c_uint32),
        ("threads", c_size_t),
        ("memory_limit", c_size_t),
        ("precision", c_uint32),
        ("reserved", c_uint32),
    )


class StructureOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("seed", c_uint64),
        ("structure", c_uint32),
        ("product", c_uint32),
        ("width", c_uint32),
        ("repetitions", c_uint32),
        ("depth", c_uint32),
        ("image_shape", c_uint32 * 3),
        ("class_column", c_int64),
    )


class Progress(ctypes.Structure):
    _fields_ = (
        ("iteration", c_size_t),
        ("num_iter", c_size_t),
        ("best_iteration", c_size_t),
        ("batch_log_likelihood", c_double),
        ("validation_log_likelihood", c_double),
        ("seconds", c_double),
        ("state", c_uint32),
    )


ProgressFunction = ctypes.CFUNCTYPE(c_int, POINTER(Progress), c_void_p)


class FitOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("seed", c_uint64),
        ("method", c_uint32),
        ("init", c_uint32),
        ("num_iter", c_size_t),
        ("batch_size", c_size_t),
        ("batch_fraction", c_double),
        ("step_size", c_double),
        ("pseudocount", c_double),
        ("max_seconds", c_double),
        ("target_column", c_int64),
        ("row_weights", c_void_p),
        ("validation", c_void_p),
        ("progress", ProgressFunction),
        ("allreduce", c_void_p),
        ("rank", c_uint32),
        ("num_workers", c_uint32),
        ("user", c_void_p),
        ("dropout", c_double),
    )


Options = TypeVar("Options", bound=ctypes.Structure)

library = ctypes.CDLL("libblockspn.so")
library.bspn_error_message.restype = ctypes.c_char_p
library.bspn_model_num_parameters.restype = c_size_t


def call(name: str, *arguments: object) -> None:
    function = getattr(library, name)
    function.restype = c_void_p
    if error := function(*arguments):
        raise RuntimeError(library.bspn_error_message(c_void_p(error)).decode())


def filled(options: Options, initializer: str, **fields: object) -> Options:
    library[initializer](byref(options), c_size_t(ctypes.sizeof(options)))
    for name, value in fields.items():
        setattr(options, name, value)
    return options


class Contender:
    """Handles are left for the end of the process to free."""

    def __init__(self, workload: Workload, precision: Precision, device: str) -> None:
        w = self.workload = workload
        self.rows = w.data()
        self.device = filled(
            DeviceOptions(),
            "bspn_device_options_init",
            device=DEVICES[device],
            precision=PRECISIONS[precision],
        )
        structure = filled(
            StructureOptions(),
            "bspn_structure_options_init",
            structure=RANDOM_TREES,
            product=PRODUCTS[w.product],
            width=w.width,
            repetitions=w.repetitions,
        )
        variables = (c_uint32 * (2 * w.variables))(*[CATEGORICAL, w.categories] * w.variables)
        self.model = c_void_p()
        call("bspn_model_new", variables, c_size_t(w.variables), None, byref(structure), byref(self.model))
        assert library.bspn_model_num_parameters(self.model) == w.parameters

    def matrix(self, start: int, count: int) -> Matrix:
        rows = self.rows[start : start + count]
        return Matrix(rows.ctypes.data, U8, 0, *rows.shape, *rows.strides)

    def fit(self) -> tuple[c_void_p, float]:
        """The trained model and an epoch's seconds, leaving out the first epoch, which includes the set-up."""
        w = self.workload
        epoch_ends: list[float] = []

        def note(pointer: "ctypes._Pointer[Progress]", _user: int) -> int:
            progress = pointer.contents
            if progress.iteration == w.batches * (len(epoch_ends) + 1):
                epoch_ends.append(progress.seconds)
            return 0

        options = filled(
            FitOptions(),
            "bspn_fit_options_init",
            init=INIT_KEEP,
            num_iter=EPOCHS * w.batches,
            batch_size=w.batch,
            step_size=STEP_SIZE,
            pseudocount=PSEUDOCOUNT,
            progress=ProgressFunction(note),
        )
        trained = c_void_p()
        call(
            "bspn_fit",
            self.model,
            byref(self.matrix(0, w.rows)),
            byref(options),
            byref(self.device),
            byref(trained),
        )
        return trained, statistics.median(end - start for start, end in itertools.pairwise(epoch_ends))

    def measure(self) -> Figures:
        w = self.workload
        trained, epoch = self.fit()
        evaluator = c_void_p()
        call("bspn_evaluator_new", trained, byref(self.device), byref(evaluator))
        scores = np.empty(w.rows)

        def seconds(rows_per_call: int) -> float:
            calls = [
                (self.matrix(start, rows_per_call), c_void_p(scores[start:].ctypes.data))
                for start in range(0, w.rows, rows_per_call)
            ]

            def score() -> None:
                for rows, out in calls:
                    call("bspn_log_likelihood", evaluator, byref(rows), out, c_size_t(rows.rows))

            score()
            return median_seconds(score)

        return {
            "epoch": epoch,
            "score": seconds(w.batch),
            "score_at_once": seconds(w.rows),
            "log_likelihood": float(scores[: w.batch].mean()),
        }
