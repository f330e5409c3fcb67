"""Imputation by bspn_learn beside scikit-learn's imputers, on tables in their raw units.

    pip install ./bindings/python scikit-learn
    python benches/quality/imputation.py FILE.csv...

A file has a header, and NA or ? for a missing cell. A fifth of the rows are for testing, and a fifth of their
observed cells are hidden, in turn, so that each is hidden once. Columns of text, or of at most 10 whole numbers,
are categories. The peers get standardised numbers, and categories both one-hot and as standardised codes;
their better result on each measure is shown.
"""

import argparse
import csv
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import blockspn
import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

from columns import Table, variables

MOST_CATEGORIES = 10
PARTS = 5

Imputer: TypeAlias = Callable[[Table], Table]


def read(path: Path) -> tuple[Table, list[int]]:
    """The cells, with categories numbered, and each column's number of categories or 0."""
    lines = path.read_text(encoding="utf-8-sig").splitlines()
    columns, categories = [], []
    for _, *cells in zip(*csv.reader(lines, delimiter=";" if ";" in lines[0] else ","), strict=True):
        seen = sorted(set(cells) - {"NA", "?", ""})
        is_text = not all(cell.lstrip("-").replace(".", "", 1).isdigit() for cell in seen)
        is_category = is_text or (len(seen) <= MOST_CATEGORIES and all(cell.isdigit() for cell in seen))
        values = {cell: float(code if is_category else cell) for code, cell in enumerate(seen)}
        columns.append([values.get(cell, np.nan) for cell in cells])
        categories.append(len(seen) if is_category else 0)
    return np.ascontiguousarray(np.transpose(columns)), categories


def with_means(model: blockspn.Model, categories: list[int]) -> Imputer:
    """Numbers get their means, which suit a squared error better than bspn_impute's medians."""
    return lambda rows: np.where(categories, model.impute(rows), model.mean(rows))


def with_peer(peer: Any, train: Table, categories: list[int], is_one_hot: bool) -> Imputer:
    mean, deviation = np.nanmean(train, axis=0), np.nanstd(train, axis=0) + 1e-12
    widths = [max(count * is_one_hot, 1) for count in categories]

    def encode(rows: Table, column: int) -> Any:
        cells = rows[:, [column]]
        if widths[column] == 1:
            return (cells - mean[column]) / deviation[column]
        return np.where(np.isnan(cells), np.nan, cells == np.arange(widths[column]))

    def decode(part: Table, column: int) -> Any:
        if widths[column] > 1:
            return part.argmax(axis=1)
        cells = part[:, 0] * deviation[column] + mean[column]
        return cells.round().clip(0, categories[column] - 1) if categories[column] else cells

    def impute(rows: Table) -> Table:
        parts = np.split(
            peer.transform(np.hstack([encode(rows, c) for c in columns])), np.cumsum(widths), axis=1
        )
        return np.column_stack([decode(parts[c], c) for c in columns])

    columns = range(len(widths))
    peer.fit(np.hstack([encode(train, c) for c in columns]))
    return impute


def measure(impute: Imputer, test: Table, categories: list[int], scale: Table, turns: Table) -> list[float]:
    """The mean over columns of the RMSE in deviations, and the fraction of right categories."""
    guesses = np.empty_like(test)
    for turn in range(PARTS):
        guesses[turns == turn] = impute(np.where(turns == turn, np.nan, test))[turns == turn]
    errors, is_number = guesses - test, np.equal(categories, 0)
    numbers, labels = errors[:, is_number], errors[:, ~is_number]
    return [
        np.mean(np.sqrt(np.nanmean(numbers**2, axis=0)) / scale[is_number]),
        np.mean(labels[~np.isnan(labels)] == 0),
    ]


def coverage(model: blockspn.Model, test: Table, categories: list[int], turns: Table) -> float:
    """The fraction of the hidden numbers that lie between their 5% and 95% quantiles."""
    covered = []
    for turn in range(PARTS):
        rows = np.where(turns == turn, np.nan, test)
        for column in np.flatnonzero(np.equal(categories, 0)):
            (low, high), cells = model.quantiles(rows, int(column), [0.05, 0.95]).T, test[:, column]
            covered.append(((low <= cells) & (cells <= high))[(turns[:, column] == turn) & ~np.isnan(cells)])
    return float(np.concatenate(covered).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument(
        "--validation", action="store_true", help="drop the test rows, and split the rest again"
    )
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    print(
        "| Table | Imputer | RMSE of numbers | Categories right | 90% intervals cover |\n|---|---|---|---|---|"
    )
    for path in args.files:
        table, categories = read(path)
        rng = np.random.default_rng(0)
        test, train = np.split(rng.permutation(table), [len(table) // PARTS])
        if args.validation:
            test, train = np.split(train, [len(train) // PARTS])
        turns = rng.integers(PARTS, size=test.shape).astype(float)
        histograms = blockspn.learn(train, variables(categories))
        gaussians = blockspn.learn(train, variables(categories, "gaussian"))
        imputers: dict[str, list[Imputer]] = {
            "bspn_impute": [histograms.impute],
            "means": [with_means(histograms, categories)],
            "means of Gaussians": [with_means(gaussians, categories)],
        }
        imputers |= {
            peer.__name__: [
                with_peer(peer(keep_empty_features=True), train, categories, way) for way in (True, False)
            ]
            for peer in (IterativeImputer, KNNImputer)
        }
        for name, ways in imputers.items():
            results = np.array(
                [measure(way, test, categories, np.nanstd(table, axis=0), turns) for way in ways]
            )
            error, right = results[:, 0].min(), results[:, 1].max()
            covered = f"{coverage(histograms, test, categories, turns):.1%}" if name == "bspn_impute" else ""
            print(f"| {path.stem} | {name} | {error:.3f} | {right:.1%} | {covered} |", flush=True)


if __name__ == "__main__":
    main()
