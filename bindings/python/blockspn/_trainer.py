"""Training that the caller drives, batch by batch."""

from typing import Self, Unpack

from numpy.typing import ArrayLike

from ._arrays import matrix, row_weights
from ._c import Pointer, check, ffi, lib, new_handle
from ._callbacks import Callbacks
from ._exclusive import Exclusive
from ._model import Model
from ._options import TrainerOptions, device_options, refuse_unknown, set_fields
from ._rows import Data, rows_of


class Trainer:
    """EM for data that streams or does not fit in memory: any number of `accumulate`s, then one `update`.

    `sample` is typical rows, from which Gaussian leaves start and histograms get their bins. Workers wait for
    each other here and in `update`.
    """

    def __init__(self, model: Model, sample: Data | None = None, **options: Unpack[TrainerOptions]) -> None:
        # The library keeps a pointer to `allreduce`.
        self._callbacks = callbacks = Callbacks(options)
        with callbacks.preparing():
            refuse_unknown(options, TrainerOptions)
            self._schema = model.schema
            cells = None if sample is None else rows_of(sample, model.schema).cells
            struct = set_fields(callbacks.options, options, len(model.variables), model.schema)
            arguments = model._handle, matrix(cells), struct, device_options(options)
        with callbacks.calling():
            handle = new_handle("bspn_trainer", lib.bspn_trainer_free, lib.bspn_trainer_new, *arguments)
        self._trainer = Exclusive(handle, "trainer")
        if callbacks.is_interrupted:
            raise KeyboardInterrupt

    def accumulate(self, data: Data, weights: ArrayLike | None = None) -> float:
        """The E step, which returns the rows' weighted mean log-likelihood. A refused batch changes nothing."""
        cells, mean = rows_of(data, self._schema).cells, ffi.new("double *")
        check(
            self._trainer.use(
                lib.bspn_trainer_accumulate, matrix(cells), row_weights(weights, len(cells)), mean
            )
        )
        return float(mean[0])

    def update(self, step_size: float = 1.0) -> None:
        """The M step, with a step size in (0, 1]. It clears the statistics."""
        self._trainer.use(self._update, step_size)

    def _update(self, handle: Pointer, step_size: float) -> None:
        with self._callbacks.calling():
            check(lib.bspn_trainer_update(handle, step_size))
        if self._callbacks.is_interrupted:
            raise KeyboardInterrupt

    def model(self) -> Model:
        """The model as the last update left it. Later updates do not change it."""
        return self._trainer.use(lambda handle: Model._new(lib.bspn_trainer_model, handle))

    def close(self) -> None:
        """Frees the threads and memory without waiting for the garbage collector."""
        self._trainer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
