"""Models: their making, their parts and their files."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeAlias, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, doubles, matrix
from ._c import (
    NULL,
    Enumeration,
    FilePath,
    Function,
    Pointer,
    array_result,
    c_path,
    check,
    ffi,
    lib,
    new_handle,
    result,
    text_result,
)
from ._options import StructureOptions, refuse_unknown, structure_options
from ._queries import Queries
from ._rows import Data, rows_of
from ._schema import Key, Schema, position_of
from ._variables import Variable, c_variables, variables_result

LayerKind: TypeAlias = Literal[
    "leaves",
    "decompositions",
    "permute_product",
    "reduce_product",
    "sum",
    "merge_decomps",
    "root_sum",
    "class_root",
    "stack",
    "product",
    "mixture",
    "selection",
]

LAYER_KINDS = Enumeration("BSPN_LAYER_", LayerKind)


@dataclass(frozen=True)
class Layer:
    """A grid of blocks, which is 0 by 0 if the layer is not under the root."""

    kind: LayerKind
    inputs: tuple[int, ...]
    scopes: int
    decompositions: int


class Bins(NamedTuple):
    edges: Floats
    step: float | None
    """The spacing of the column's values, if it is even."""


class Model(Queries):
    """Variables, structure and parameters. It is immutable, and any number of threads may query it at once."""

    def __init__(
        self,
        variables: Iterable[Variable],
        data: Data | None = None,
        schema: Schema | None = None,
        **options: Unpack[StructureOptions],
    ) -> None:
        """An untrained model with a ready-made structure. Only a structure that is learned needs `data`."""
        refuse_unknown(options, StructureOptions)
        listed, cells = c_variables(variables), None if data is None else rows_of(data, schema).cells
        structure = structure_options(options, len(listed), schema)
        model = Model._new(lib.bspn_model_new, listed, len(listed), matrix(cells), structure)
        self._adopt((model if schema is None else model.with_schema(schema))._handle)

    def _adopt(self, handle: Pointer) -> None:
        self._handle = handle
        self._idle_evaluators: list[Pointer] = []

    @classmethod
    def _new(cls, function: Function, *arguments: object) -> Self:
        model = cls.__new__(cls)
        model._adopt(new_handle("bspn_model", lib.bspn_model_free, function, *arguments))
        return model

    def _call(self, function: Function, *arguments: object) -> Any:
        try:
            evaluator = self._idle_evaluators.pop()
        except IndexError:
            evaluator = new_evaluator(self, NULL)
        try:
            return function(evaluator, *arguments)
        finally:
            self._idle_evaluators.append(evaluator)

    @cached_property
    def schema(self) -> Schema | None:
        """The columns' names and labels, if they have any."""
        handle = lib.bspn_model_schema(self._handle)
        return Schema._borrow(handle, self._handle) if handle else None

    @cached_property
    def variables(self) -> tuple[Variable, ...]:
        """Each column's family."""
        return variables_result(
            lib.bspn_model_variables, self._handle, lib.bspn_model_num_variables(self._handle)
        )

    @property
    def num_parameters(self) -> int:
        return int(lib.bspn_model_num_parameters(self._handle))

    @property
    def root(self) -> int:
        """The layer whose single node is the model's output."""
        return int(lib.bspn_model_root(self._handle))

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """In the order of the builder's ids."""
        return tuple(map(self._layer, range(lib.bspn_model_num_layers(self._handle))))

    def _layer(self, layer: int) -> Layer:
        kind = result("uint32_t", lib.bspn_model_layer_kind, self._handle, layer)
        inputs = array_result(np.uint32, lib.bspn_model_layer_inputs, self._handle, layer)
        grid = ffi.new("size_t[2]")
        check(lib.bspn_model_layer_grid(self._handle, layer, grid, grid + 1))
        return Layer(LAYER_KINDS.names[kind], tuple(inputs.tolist()), *grid)

    def block_width(self, layer: int, scope: int = 0, decomposition: int = 0) -> int:
        """How many nodes a block has."""
        return int(result("size_t", lib.bspn_model_block_width, self._handle, layer, scope, decomposition))

    def block_scope(self, layer: int, scope: int = 0, decomposition: int = 0) -> list[int]:
        """The positions of the columns under a block, ascending."""
        columns = array_result(
            np.uint32, lib.bspn_model_block_scope, self._handle, layer, scope, decomposition
        )
        return list(map(int, columns))

    def parameters(self, layer: int) -> Floats:
        """A layer's parameters, flat and in linear space, in the order of `bspn_model_parameters`."""
        return array_result(np.float64, lib.bspn_model_parameters, self._handle, layer)

    def bins(self, column: Key) -> Bins:
        """A histogram column's bins. It has none before training."""
        place, step = position_of(column, len(self.variables), self.schema), ffi.new("double *")
        edges = array_result(np.float64, lib.bspn_model_bins, self._handle, place, step)
        return Bins(edges, step[0] or None)

    def with_parameters(self, layer: int, values: ArrayLike) -> Self:
        """A new model with one layer's parameters replaced. Weights are normalised."""
        listed = doubles(values)
        return self._new(lib.bspn_model_with_parameters, self._handle, layer, listed, len(listed))

    def with_schema(self, schema: Schema | None) -> Self:
        """A new model whose columns have these names and labels, or none."""
        return self._new(lib.bspn_model_with_schema, self._handle, NULL if schema is None else schema._handle)

    def summary(self) -> str:
        """The columns and layers, for people to read."""
        return text_result(lib.bspn_model_summary, self._handle)

    def save(self, path: FilePath) -> None:
        """Replaces the file atomically. Every language's binding can load it."""
        check(lib.bspn_model_save(self._handle, c_path(path)))

    def export_deeprob(self, path: FilePath) -> None:
        """Writes a file for DeeProb-kit's `load_spn_json`."""
        check(lib.bspn_model_export_deeprob(self._handle, c_path(path)))

    def export_dot(self, path: FilePath) -> None:
        """Writes a drawing for Graphviz."""
        check(lib.bspn_model_export_dot(self._handle, c_path(path)))

    def to_bytes(self) -> bytes:
        """What `save` would write."""
        return array_result(np.uint8, lib.bspn_model_to_bytes, self._handle).tobytes()

    @classmethod
    def from_bytes(cls, contents: bytes | bytearray | memoryview) -> Self:
        buffer = ffi.from_buffer("uint8_t[]", contents)
        return cls._new(lib.bspn_model_from_bytes, buffer, len(buffer))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __copy__(self) -> Self:
        return self._new(lib.bspn_model_clone, self._handle)

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def __repr__(self) -> str:
        return f"<Model of {len(self.variables)} variables and {self.num_parameters} parameters>"


def load(path: FilePath) -> Model:
    """Reads a file that `Model.save` wrote."""
    return Model._new(lib.bspn_model_load, c_path(path))


def import_deeprob(path: FilePath) -> Model:
    """Reads a file from DeeProb-kit's `save_spn_json`."""
    return Model._new(lib.bspn_model_import_deeprob, c_path(path))


def new_evaluator(model: Model, device: Pointer) -> Pointer:
    return new_handle(
        "bspn_evaluator", lib.bspn_evaluator_free, lib.bspn_evaluator_new, model._handle, device
    )
