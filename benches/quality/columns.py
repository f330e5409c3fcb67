"""The variables of a benchmark's table, whose categories are known and need no inferring."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
from blockspn import Variable
from numpy.typing import NDArray

Table: TypeAlias = NDArray[np.float64]


def variables(
    categories: Iterable[int], numbers: Literal["histogram", "gaussian"] = "histogram"
) -> list[Variable]:
    """`categories` has each column's number of values, or 0 for a column of numbers."""
    return [Variable("categorical", int(count)) if count else Variable(numbers) for count in categories]
