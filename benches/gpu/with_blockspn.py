"""The circuit in blockspn, through the C API. The dynamic loader must be able to find libblockspn.so."""

import ctypes
from ctypes import POINTER, byref, c_double, c_int, c_int64, c_size_t, c_ssize_t, c_uint32, c_uint64, c_void_p
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from workload import PSEUDOCOUNT, SHADES, STEP_SIZE, Circuit, Figures, Workload, median_seconds, timed_batches

U8, CATEGORICAL, INIT_KEEP, SUM_LAYER = 2, 1, 1, 4
DEVICES = {"auto": 0, "cpu": 1, "cuda": 2}
STRUCTURES = {"trees": 1, "hclt": 2, "chain": 3}
PRECISIONS = {"full": 0, "fast": 1}
PRODUCTS = {"permute": 1, "reduce": 2}
# Updates that take the set-up, before those that are timed.
FIRST_UPDATES = 4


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
library.bspn_model_num_layers.restype = c_size_t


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


def byte_matrix(rows: NDArray[np.uint8]) -> Matrix:
    return Matrix(rows.ctypes.data, U8, 0, *rows.shape, *rows.strides)


def device_options(device: str, precision: str = "full") -> DeviceOptions:
    return filled(
        DeviceOptions(), "bspn_device_options_init", device=DEVICES[device], precision=PRECISIONS[precision]
    )


def new_model(circuit: Circuit, rows: NDArray[np.uint8], width: int) -> c_void_p:
    structure = filled(
        StructureOptions(),
        "bspn_structure_options_init",
        structure=STRUCTURES[circuit.structure],
        product=PRODUCTS[circuit.product],
        width=width,
        repetitions=circuit.repetitions,
    )
    variables = (c_uint32 * (2 * circuit.variables))(*[CATEGORICAL, SHADES] * circuit.variables)
    model, count = c_void_p(), c_size_t(circuit.variables)
    call("bspn_model_new", variables, count, byref(byte_matrix(rows)), byref(structure), byref(model))
    return model


def sum_scopes(circuit: Circuit, rows: NDArray[np.uint8]) -> list[list[int]]:
    """The columns under each sum block of a single tree, lower sums first, so that a peer can build it too."""
    model, scopes = new_model(circuit, rows, width=2), []
    kind, blocks, decompositions, needed = c_uint32(), c_size_t(), c_size_t(), c_size_t()
    columns, capacity = (c_uint32 * circuit.variables)(), c_size_t(circuit.variables)
    for layer in range(library.bspn_model_num_layers(model)):
        call("bspn_model_layer_kind", model, layer, byref(kind))
        call("bspn_model_layer_grid", model, layer, byref(blocks), byref(decompositions))
        for block in range(blocks.value if kind.value == SUM_LAYER else 0):
            place = c_size_t(block), c_size_t(0)
            call("bspn_model_block_scope", model, layer, *place, columns, capacity, byref(needed))
            scopes.append(columns[: needed.value])
    return scopes


class Contender:
    def __init__(self, workload: Workload, device: str) -> None:
        self.workload, self.device, self.rows = workload, device, workload.rows()
        self.model = new_model(workload.circuit, self.rows, workload.circuit.width)
        # This starts the GPU.
        library.bspn_evaluator_free(self.evaluator(new_model(workload.circuit, self.rows[:100], 2), "full"))

    def evaluator(self, model: c_void_p, precision: str) -> c_void_p:
        evaluator = c_void_p()
        call("bspn_evaluator_new", model, byref(device_options(self.device, precision)), byref(evaluator))
        return evaluator

    def fit(self, precision: str) -> tuple[c_void_p, float]:
        """The trained model, and an update's seconds."""
        batch, updates = self.workload.batch, 2 * timed_batches(self.workload)
        ends: dict[int, float] = {}

        def note(pointer: "ctypes._Pointer[Progress]", _user: int) -> int:
            ends.setdefault(pointer.contents.iteration, pointer.contents.seconds)
            return 0

        options = filled(
            FitOptions(),
            "bspn_fit_options_init",
            init=INIT_KEEP,
            num_iter=FIRST_UPDATES + updates,
            batch_size=batch,
            step_size=STEP_SIZE,
            pseudocount=PSEUDOCOUNT,
            progress=ProgressFunction(note),
        )
        trained, rows = c_void_p(), byte_matrix(self.rows[: options.num_iter * batch])
        device = device_options(self.device, precision)
        call("bspn_fit", self.model, byref(rows), byref(options), byref(device), byref(trained))
        return trained, (ends[options.num_iter] - ends[FIRST_UPDATES]) / updates

    def measure_at(self, precision: str) -> Figures:
        batch, batches = self.workload.batch, timed_batches(self.workload)
        trained, step = self.fit(precision)
        evaluator, scores = self.evaluator(trained, precision), np.empty(batch)
        matrices = [byte_matrix(self.rows[index * batch :][:batch]) for index in reversed(range(batches))]

        def score() -> None:
            for rows in matrices:
                call(
                    "bspn_log_likelihood",
                    evaluator,
                    byref(rows),
                    c_void_p(scores.ctypes.data),
                    c_size_t(batch),
                )

        score()
        seconds = median_seconds(score) / batches
        library.bspn_evaluator_free(evaluator)
        library.bspn_model_free(trained)
        return {"step": step, "score": seconds, "log_likelihood": float(scores.mean())}

    def measure(self) -> Figures:
        figures: Figures = {"parameters": library.bspn_model_num_parameters(self.model)}
        for precision in PRECISIONS:
            figures |= {f"{name} {precision}": value for name, value in self.measure_at(precision).items()}
        return figures
