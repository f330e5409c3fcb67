"""What a model takes its columns to be."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from ._arrays import matrix, readable
from ._c import Enumeration, Function, Pointer, check, ffi, lib

Family: TypeAlias = Literal["indicator", "categorical", "binomial", "poisson", "gaussian", "histogram"]

FAMILIES = Enumeration("BSPN_", Family)


@dataclass(frozen=True)
class Variable:
    """A column's family of leaves. The first three take the values 0 to `num_values - 1`; the others have 0."""

    family: Family
    num_values: int = 0


def c_variables(variables: Iterable[Variable]) -> Pointer:
    return ffi.new(
        "bspn_variable[]", [(FAMILIES.code(one.family, "family"), one.num_values) for one in variables]
    )


def variables_result(function: Function, source: Pointer, count: int) -> tuple[Variable, ...]:
    out = ffi.new("bspn_variable[]", count)
    check(function(source, out, count))
    return tuple(Variable(FAMILIES.names[one.family], one.num_values) for one in out)


def infer_variables(data: ArrayLike) -> tuple[Variable, ...]:
    """A variable for each column: categorical if it holds only small whole numbers from 0, or else a histogram."""
    array = readable(data)
    return variables_result(lib.bspn_infer_variables, matrix(array), array.shape[1])
