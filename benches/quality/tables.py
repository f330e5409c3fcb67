"""Default models of real tables, measured by yardstick.py.

    pip install ./bindings/python pandas scipy scikit-learn xgboost-cpu
    python benches/quality/tables.py DATA [JOB...]

DATA has the folders tables/ and anomalies/, whose sources docs/tables.md lists.
"""

import argparse
import time
from pathlib import Path

import blockspn
import numpy as np

import yardstick
from columns import variables
from yardstick import Array, Table

JOBS = ("tables", "census", "anomalies")
# A column is smooth if no value has more than this share of its cells.
MOST_FREQUENT_SHARE = 0.02


class DefaultModel:
    """What yardstick.py asks of a model."""

    def __init__(self, table: Table) -> None:
        self.model = blockspn.learn(table.train, variables(table.labels))

    def sample(self, count: int) -> Array:
        return self.model.sample(count, seed=0)

    def predict(self, rows: Array, column: int) -> Array:
        if self.model.variables[column].num_values:
            return self.model.posterior(rows, column)
        return self.model.mean(rows)[:, column]

    def probability(self, lower: Array, upper: Array) -> Array:
        return np.exp(self.model.log_interval(lower, upper))

    def anomaly(self, rows: Array) -> Array:
        return self.model.anomaly_scores(rows).rows

    def blame(self, rows: Array) -> Array:
        return self.model.anomaly_scores(rows).cells.argmax(axis=1)


def coverage(table: Table, model: blockspn.Model) -> list[float]:
    """For each smooth column, the share of its test cells that lie between their 5% and 95% quantiles."""
    shares = []
    for column in np.flatnonzero(table.labels == 0):
        if np.unique(table.train[:, column], return_counts=True)[1].max() <= MOST_FREQUENT_SHARE * len(
            table.train
        ):
            low, high = model.quantiles(table.test, int(column), [0.05, 0.95]).T
            shares.append(float(np.mean((low <= table.test[:, column]) & (table.test[:, column] <= high))))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("jobs", nargs="*", default=JOBS, help=f"some of {', '.join(JOBS)}")
    parser.add_argument(
        "--validation", action="store_true", help="drop the tables' test rows, and split the rest again"
    )
    args = parser.parse_args()

    tables = yardstick.shared_tables(args.data / "tables") if "tables" in args.jobs else {}
    for name, table in tables.items():
        if args.validation:
            table.test, table.train = np.split(
                table.train, [min(len(table.train) // 10, yardstick.TEST_ROWS)]
            )
        started = time.perf_counter()
        default = DefaultModel(table)
        model = default.model
        figures = {
            "seconds": time.perf_counter() - started,
            "nats": float(model.log_likelihood(table.test).mean()),
        }
        for job in (yardstick.synthesis, yardstick.prediction, yardstick.cleaning):
            figures |= job(table, default)
        rounded = {key: round(value, 3) for key, value in figures.items()}
        print(name, model.num_parameters, rounded, "covered", np.round(coverage(table, model), 3), flush=True)
    if "census" in args.jobs:
        census = yardstick.census(args.data / "tables")
        print("census", yardstick.counting(census, DefaultModel(census)), flush=True)
    if "anomalies" in args.jobs:
        areas = yardstick.anomalies(args.data / "anomalies", DefaultModel)
        areas.loc["mean"] = areas.mean()
        print(areas.round(3).to_string())


if __name__ == "__main__":
    main()
