"""Where queries run."""

from functools import partial
from typing import Any, Literal, Self, TypeAlias, Unpack

from ._c import Enumeration, Function, Pointer, check, from_c_string, lib
from ._exclusive import Exclusive
from ._model import Model, new_evaluator
from ._options import DeviceOptions, device_options, refuse_unknown
from ._queries import Queries
from ._schema import Schema
from ._variables import Variable

OutOfDomain: TypeAlias = Literal["error", "missing", "impossible"]

POLICIES = Enumeration("BSPN_OUT_OF_DOMAIN_", OutOfDomain)


class Evaluator(Queries):
    """A model on a chosen device, with the model's queries. Threads that share one take turns.

    `out_of_domain` decides what becomes of a cell that is not one of its variable's values.
    """

    def __init__(
        self, model: Model, *, out_of_domain: OutOfDomain = "error", **options: Unpack[DeviceOptions]
    ):
        refuse_unknown(options, DeviceOptions)
        handle = new_evaluator(model, device_options(options))
        check(lib.bspn_evaluator_set_out_of_domain(handle, POLICIES.code(out_of_domain, "out_of_domain")))
        self._evaluator, self._model = Exclusive(handle, "evaluator"), model
        self._options: dict[str, Any] = {"out_of_domain": out_of_domain, **options}

    def _call(self, function: Function, *arguments: object) -> Any:
        return self._evaluator.use(function, *arguments)

    @property
    def model(self) -> Model:
        """Assigning another model keeps the threads and the device."""
        return self._model

    @model.setter
    def model(self, model: Model) -> None:
        def replace(handle: Pointer) -> None:
            check(lib.bspn_evaluator_set_model(handle, model._handle))
            self._model = model

        self._evaluator.use(replace)

    @property
    def schema(self) -> Schema | None:
        return self._model.schema

    @property
    def variables(self) -> tuple[Variable, ...]:
        return self._model.variables

    @property
    def device(self) -> str:
        """Where large calls run and why, starting with "cpu" or "cuda"."""
        return self._evaluator.use(lambda handle: from_c_string(lib.bspn_evaluator_device(handle)))

    def close(self) -> None:
        """Frees the threads and memory without waiting for the garbage collector."""
        self._evaluator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._options), (self._model,)
