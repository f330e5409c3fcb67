"""Training in one call."""

from collections.abc import Iterable
from typing import Unpack

from ._arrays import Array, matrix, readable, row_weights
from ._c import Function, Pointer, lib
from ._callbacks import Callbacks, Interrupted
from ._frames import as_table, is_frame
from ._model import Model
from ._options import (
    FitOptions,
    LearnOptions,
    Options,
    device_options,
    refuse_unknown,
    set_fields,
    structure_options,
)
from ._progress import bar_for
from ._rows import Data, rows_of
from ._schema import Schema
from ._variables import Variable, c_variables, infer_variables


def learn(data: Data, variables: Iterable[Variable] | None = None, **options: Unpack[LearnOptions]) -> Model:
    """Learns a structure, its size and its parameters, with nothing to tune.

    A table's columns give the model its variables and its schema. An array's variables are inferred unless given.
    The model is a mixture: `repetitions` is the number of its members, and `num_iter` counts each one's updates.
    """
    refuse_unknown(options, LearnOptions)
    if is_frame(data):
        if variables is not None:
            raise TypeError("a table's variables come from its columns; `Table.select` changes their kinds")
        table = as_table(data)
        hints = structure_options(options, len(table.schema), table.schema)
        training = Training(Callbacks(options), options, table.cells, table.schema)
        return training.run(lib.bspn_learn_table, table._handle, hints)
    cells = readable(data)
    rows = matrix(cells)
    listed = c_variables(infer_variables(cells) if variables is None else variables)
    hints = structure_options(options, len(listed), None)
    return Training(Callbacks(options), options, cells, None).run(
        lib.bspn_learn, listed, len(listed), rows, hints
    )


def fit(model: Model, data: Data, **options: Unpack[FitOptions]) -> Model:
    """Trains a model's parameters, and returns a new model.

    On the CPU, the same seed, data and thread count give the same bits.
    """
    callbacks = Callbacks(options)
    with callbacks.preparing():
        refuse_unknown(options, FitOptions)
        handle, cells = model._handle, rows_of(data, model.schema).cells
        rows = matrix(cells)
        training = Training(callbacks, options, cells, model.schema)
    return training.run(lib.bspn_fit, handle, rows)


class Training:
    """The options of one call, and the memory that they point to."""

    def __init__(self, callbacks: Callbacks, options: Options, cells: Array, schema: Schema | None) -> None:
        self.callbacks, self.device = callbacks, device_options(options)
        struct = set_fields(callbacks.options, options, cells.shape[1], schema)
        struct.row_weights = self.weights = row_weights(options.get("weights"), len(cells))
        if options.get("validation") is not None:
            self.validation = rows_of(options["validation"], schema).cells
            struct.validation = self.validation_matrix = matrix(self.validation)
        if bar := bar_for(options.get("progress")):
            callbacks.listeners.append(bar.draw)
        if (callback := options.get("callback")) is not None:
            callbacks.listeners.append(callback)

    def run(self, function: Function, *arguments: Pointer) -> Model:
        with self.callbacks.calling():
            model = Model._new(function, *arguments, self.callbacks.options, self.device)
        if self.callbacks.is_interrupted:
            interruption = Interrupted("training stopped; this exception's `model` is the best so far")
            interruption.model = model
            raise interruption
        return model
