"""Conditions on columns, as the bounds and value weights of `bspn_log_interval`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arrays import Floats
from ._schema import Schema, position_of
from ._variables import Variable

Conditions: TypeAlias = Mapping[Any, object]


def bounds_for(
    conditions: Conditions, variables: Sequence[Variable], schema: Schema | None
) -> tuple[Floats, Floats, Floats | None]:
    lower, upper = np.full((2, len(variables)), np.nan)
    weights: dict[int, Floats] = {}

    def cell(place: int, value: Any) -> float:
        if schema is not None:
            return schema.encode(place, value)
        return math.nan if value is None else float(value)

    for column, condition in conditions.items():
        place = position_of(column, len(variables), schema)
        if isinstance(condition, tuple):
            if len(condition) != 2 or (schema is not None and schema._kinds[place] == "label"):
                raise ValueError(f"column {column!r}: a tuple is a range (low, high); use a list for labels")
            lower[place], upper[place] = (cell(place, end) for end in condition)
        elif isinstance(condition, list | set | frozenset):
            count, cells = variables[place].num_values, [cell(place, value) for value in condition]
            if not count or any(map(math.isnan, cells)):
                raise ValueError(f"column {column!r}: a list must hold categories; a range is a tuple")
            weights[place] = np.isin(np.arange(count), cells).astype(np.float64)
        elif not math.isnan(value := cell(place, condition)):
            lower[place] = upper[place] = value
        elif schema is not None and place in schema._flags:
            lower[schema._flags[place]] = 1
        else:
            raise ValueError(
                f"column {column!r} has no gap flag; learn from `Table.flag_gaps()` to count gaps"
            )
    if not weights:
        return lower, upper, None
    parts = [weights.get(place, np.ones(one.num_values)) for place, one in enumerate(variables)]
    return lower, upper, np.concatenate(parts)
