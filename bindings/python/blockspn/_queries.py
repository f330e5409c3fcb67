"""What can be asked of a model or an evaluator."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import DOUBLES, MATRIX_MUT, Array, Floats, doubles, matrix, matrix_mut, readable
from ._c import NULL, Function, array_result, check, ffi, lib
from ._conditions import Conditions, ranges_for
from ._frames import is_frame
from ._rows import Data, Gaps, Rows, Vector, aligned, new_rows, rows_of
from ._schema import Key, Schema, position_of
from ._variables import Variable

PerRow: TypeAlias = Any
"""A float for a single row, the package's own series for a data frame, and otherwise a NumPy vector."""
LikeData: TypeAlias = Any
"""An array, `Table`, data frame or dict, whichever the data was."""


class Moments(NamedTuple):
    mean: LikeData
    variance: LikeData


class AnomalyScores(NamedTuple):
    rows: PerRow
    cells: LikeData


class Oddity(NamedTuple):
    """An odd row, and the cell that is most to blame."""

    row: Hashable
    """Its position, or its label in a pandas index."""
    score: float
    column: Key
    value: object


class Queries(ABC):
    """Results take the form of the data. `out` receives those for an array, and may be that array."""

    @property
    @abstractmethod
    def schema(self) -> Schema | None:
        """The columns' names and labels, if they have any."""

    @property
    @abstractmethod
    def variables(self) -> tuple[Variable, ...]:
        """Each column's family."""

    @abstractmethod
    def _call(self, function: Function, *arguments: object) -> Any:
        """Returns `function(evaluator, *arguments)`, on an evaluator that no other thread is using."""

    def log_likelihood(self, data: Data) -> PerRow:
        """log p(observed cells) for each row."""
        rows = rows_of(data, self.schema)
        return self._per_row("log_likelihood", rows, lib.bspn_log_likelihood, matrix(rows.cells))

    def log_conditional(self, query: Data, given: Data) -> PerRow:
        """log p(`query`'s cells | `given`'s cells). Either may lack columns, or be a single row for all."""
        rows, cells = aligned(*(rows_of(part, self.schema, "unknown") for part in (query, given)))
        return self._per_row("log_conditional", rows, lib.bspn_log_conditional, *map(matrix, cells))

    def log_interval(
        self, lower: Data, upper: Data, *, value_weights: ArrayLike | None = None, given: Data | None = None
    ) -> PerRow:
        """log P(lower <= X <= upper | `given`'s cells). A missing bound leaves its side open.

        `value_weights` has a factor for each value of each variable with `num_values`, in order.
        """
        parts = {"lower": lower, "upper": upper, "given": given}
        named = {
            name: rows_of(part, self.schema, "unknown") for name, part in parts.items() if part is not None
        }
        if value_weights is not None:
            named["weights"] = rows_of(readable(value_weights), None)
        rows, cells = aligned(*named.values())
        matrices = dict(zip(named, map(matrix, cells), strict=True))
        ranges = matrices["lower"], matrices["upper"], matrices.get("weights", NULL)
        if given is None:
            return self._per_row("log_interval", rows, lib.bspn_log_interval, *ranges)
        return self._per_row("log_interval", rows, lib.bspn_log_interval_given, *ranges, matrices["given"])

    def probability(self, conditions: Conditions, given: Data | None = None) -> PerRow:
        """The share of rows that meet all the conditions, among those that have `given`'s cells.

        Each column maps to a value, to a list of values, to an inclusive range `(low, high)` in which None
        leaves a side open, or to None for a gap. With gap flags, None is a gap in a dict for `given` too.
        """
        rows = None if given is None else rows_of(given, self.schema, "unknown")
        cells = None if rows is None else rows.cells
        if cells is not None and self.schema is not None and isinstance(given, Mapping):
            for name, place in self.schema._fields.items():
                if name in given and given[name] is None and place in self.schema._flags:
                    cells[0, self.schema._flags[place]] = 1
        total = np.zeros(1 if cells is None else len(cells))
        for lower, upper, weights in ranges_for(conditions, self.variables, self.schema):
            total += np.exp(self.log_interval(lower, upper, value_weights=weights, given=cells))
        return total.item() if rows is None else rows.per_row(total, "probability")

    def posterior(self, data: Data, column: Key) -> LikeData:
        """The probability of each of a column's values, given the other cells. A table may lack that column."""
        schema, (place, rows) = self.schema, self._without(data, column)
        names = [str(value) for value in range(self.variables[place].num_values)]
        if schema is not None:
            names = [schema._text(place, value) for value in range(len(names))]
        out = np.empty((len(rows.cells), len(names)))
        check(self._call(lib.bspn_posterior, matrix(rows.cells), place, matrix(out, MATRIX_MUT)))
        return rows.per_cell(out, names)

    def quantiles(self, data: Data, column: Key, levels: Sequence[float] | Floats) -> LikeData:
        """A column's quantiles as cells, given the other cells. A table may lack that column."""
        (place, rows), wanted = self._without(data, column), doubles(levels)
        out = np.empty((len(rows.cells), len(wanted)))
        check(self._call(lib.bspn_quantiles, matrix(rows.cells), place, wanted, len(wanted), matrix_mut(out)))
        return rows.per_cell(out, [str(level) for level in wanted])

    def impute(self, data: Data, *, out: Array | None = None) -> LikeData:
        """The data with each gap filled by its best guess: a category's likeliest value, or a number's median."""
        return self._complete(data, "observed", out, lib.bspn_impute)

    def mpe(self, data: Data, *, out: Array | None = None) -> LikeData:
        """The data with each row's gaps filled together, from the most probable joint state of cells and sums."""
        return self._complete(data, "filled", out, lib.bspn_mpe)

    def sample(
        self,
        count: int | None = None,
        *,
        given: Data | None = None,
        seed: int | None = None,
        first_row: int = 0,
        like: Data | None = None,
        out: Array | None = None,
    ) -> LikeData:
        """`count` exact samples, which share the cells of the one row `given`; or `given` with its gaps drawn.

        New rows are a `Table` if the columns have names, and otherwise an array; `like` asks for its own kind.
        Row i depends only on `seed`, on `first_row + i` and on what is given.
        """
        stream = secrets.randbits(64) if seed is None else seed, first_row
        if count is None and given is not None:
            return self._complete(given, "filled", out, lib.bspn_sample, *stream)
        if count is None and out is None:
            raise TypeError("sample needs a count, or `given` rows to complete")
        cells = np.empty((count or 0, len(self.variables))) if out is None else out
        if count not in (None, len(cells)):
            raise ValueError(f"count is {count}, but out has {len(cells)} rows")
        evidence = None if given is None else rows_of(given, self.schema, "unknown").cells
        check(self._call(lib.bspn_sample, matrix(evidence), *stream, matrix_mut(cells)))
        if like is None and (is_frame(given) or isinstance(given, np.ndarray)):
            like = given
        return new_rows(cells, self.schema, like) if out is None else out

    def mean(self, data: Data, *, out: Array | None = None) -> LikeData:
        """Each cell's mean, given its row's observed cells. A category counts as its code."""
        rows = rows_of(data, self.schema, "filled")
        mean = results_for(rows, out, np.float64)
        check(self._call(lib.bspn_moments, matrix(rows.cells), matrix_mut(mean), NULL))
        return self._per_cell(rows, mean) if out is None else out

    def moments(self, data: Data) -> Moments:
        """Each cell's mean and variance. An observed cell is its own mean, with variance 0."""
        rows = rows_of(data, self.schema, "filled")
        mean, variance = np.empty(rows.cells.shape), np.empty(rows.cells.shape)
        check(self._call(lib.bspn_moments, matrix(rows.cells), matrix_mut(mean), matrix_mut(variance)))
        return Moments(self._per_cell(rows, mean), self._per_cell(rows, variance))

    def cell_log_conditionals(self, data: Data, *, out: Array | None = None) -> LikeData:
        """log p(cell | the row's other observed cells), or NaN for a gap."""
        rows = rows_of(data, self.schema)
        logs = results_for(rows, out, np.float64)
        check(self._call(lib.bspn_cell_log_conditionals, matrix(rows.cells), matrix_mut(logs)))
        return self._per_cell(rows, logs) if out is None else out

    def anomaly_scores(self, data: Data) -> AnomalyScores:
        """How odd each row is, and each cell given the rest of its row. Higher is odder."""
        rows = rows_of(data, self.schema)
        scores, cells = self._anomalies(rows)
        return AnomalyScores(rows.per_row(scores, "anomaly_score"), self._per_cell(rows, cells))

    def oddest(self, data: Data, count: int = 10) -> list[Oddity]:
        """The rows with the highest anomaly scores, oddest first, each with its oddest cell."""
        rows, oddities = rows_of(data, self.schema), []
        scores, cells = self._anomalies(rows)
        # A row without cells has none to blame.
        candidates = np.flatnonzero(~np.isnan(cells).all(axis=1))
        for row in candidates[np.argsort(-scores[candidates], kind="stable")[: max(count, 0)]].tolist():
            key, column, value = rows.locate(row, int(np.nanargmax(cells[row])))
            oddities.append(Oddity(key, float(scores[row]), column, value))
        return oddities

    def layer_log_values(self, data: Data, layer: int) -> Floats:
        """The log value of each of a layer's nodes, flat, in the order `[scope, decomposition, row, node]`."""
        return self._nodes(lib.bspn_layer_log_values, data, layer)

    def layer_log_gradients(self, data: Data, layer: int) -> Floats:
        """log(d root / d node) for each of a layer's nodes, in the order of `layer_log_values`."""
        return self._nodes(lib.bspn_layer_log_gradients, data, layer)

    def _per_row(self, name: str, rows: Rows, function: Function, *arguments: object) -> PerRow:
        out = np.empty(len(rows.cells))
        check(self._call(function, *arguments, ffi.from_buffer(DOUBLES, out), len(out)))
        return rows.per_row(out, name)

    def _per_cell(self, rows: Rows, values: Array) -> LikeData:
        return rows.per_cell(values, () if self.schema is None else self.schema.names)

    def _complete(
        self, data: Data, gaps: Gaps, out: Array | None, function: Function, *more: int
    ) -> LikeData:
        rows = rows_of(data, self.schema, gaps)
        cells = results_for(rows, out, rows.cells.dtype)
        check(self._call(function, matrix(rows.cells), *more, matrix_mut(cells)))
        return rows.completed(cells) if out is None else out

    def _without(self, data: Data, column: Key) -> tuple[int, Rows]:
        """A column's position, and the data from which to predict it."""
        schema = self.schema
        place = position_of(column, len(self.variables), schema)
        return place, rows_of(data, schema, optional=None if schema is None else schema.names[place])

    def _anomalies(self, rows: Rows) -> tuple[Floats, Floats]:
        scores, cells = np.empty(len(rows.cells)), np.empty(rows.cells.shape)
        out = ffi.from_buffer(DOUBLES, scores), len(scores), matrix_mut(cells)
        check(self._call(lib.bspn_anomaly_scores, matrix(rows.cells), *out))
        return scores, cells

    def _nodes(self, function: Function, data: Data, layer: int) -> Floats:
        cells = rows_of(data, self.schema).cells
        return array_result(np.float64, self._call, function, matrix(cells), layer)


def results_for(rows: Rows, out: Array | None, dtype: Any) -> Array:
    if out is None:
        return np.empty(rows.cells.shape, np.uint8 if dtype == np.bool_ else dtype)
    return out[None] if isinstance(rows, Vector) and np.ndim(out) == 1 else out
