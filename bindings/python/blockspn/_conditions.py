"""Conditions on columns, as the bounds and value weights of `bspn_log_interval`."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._arrays import Floats
from ._schema import Schema, position_of
from ._variables import Variable

Conditions: TypeAlias = Mapping[Any, object]


def ranges_for(
    conditions: Conditions, variables: Sequence[Variable], schema: Schema | None
) -> Iterator[tuple[Floats, Floats, Floats | None]]:
    """Disjoint ranges. There is one, unless a column of numbers has a list, which weights cannot express."""
    lower, upper = np.full((2, 1, len(variables)), np.nan)
    weights: dict[int, Floats] = {}
    points: dict[int, list[float]] = {}

    def cell(place: int, value: Any) -> float:
        if schema is not None:
            return schema.encode(place, value)
        return math.nan if value is None else float(value)

    for column, condition in conditions.items():
        place = position_of(column, len(variables), schema)
        if isinstance(condition, tuple):
            if len(condition) != 2 or (schema is not None and schema._kinds[place] == "label"):
                raise ValueError(f"column {column!r}: a tuple is a range (low, high); use a list for labels")
            lower[0, place], upper[0, place] = (cell(place, end) for end in condition)
        elif isinstance(condition, list | set | frozenset):
            cells = sorted({cell(place, value) for value in condition})
            if any(map(math.isnan, cells)):
                raise ValueError(f"column {column!r}: a list cannot hold a gap")
            if count := variables[place].num_values:
                weights[place] = np.isin(np.arange(count), cells).astype(np.float64)
            else:
                points[place] = cells
        elif not math.isnan(value := cell(place, condition)):
            points[place] = [value]
        elif schema is not None and place in schema._flags:
            lower[0, schema._flags[place]] = 1
        else:
            raise ValueError(
                f"column {column!r} has no gap flag; learn from `Table.flag_gaps()` to count gaps"
            )

    parts = (weights.get(place, np.ones(one.num_values)) for place, one in enumerate(variables))
    all_weights = np.concatenate(list(parts)) if weights else None
    for point in itertools.product(*points.values()):
        low, high = lower.copy(), upper.copy()
        low[0, list(points)] = high[0, list(points)] = point
        yield low, high, all_weights
