"""Five jobs that people do with a model of a table, each beside what they would use instead.

The jobs take any `Model`, learned with default settings from a `Table`'s training rows. They need numpy,
pandas, scipy, scikit-learn and xgboost-cpu. docs/tables.md has the figures.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import NearestNeighbors
from xgboost import XGBClassifier

Array: TypeAlias = np.ndarray
TEST_ROWS = 4000


@dataclass
class Table:
    """Text is coded from 0, and numbers are as they were written. `labels` is 0 for a column of numbers."""

    train: Array
    test: Array
    labels: Array
    target: int = 0


class Model(Protocol):
    def sample(self, count: int) -> Array: ...
    def predict(self, rows: Array, column: int) -> Array:
        """From the other cells: a number's mean, or the probability of each label."""

    def probability(self, lower: Array, upper: Array) -> Array:
        """Of each row's inclusive bounds, where NaN is open."""

    def anomaly(self, rows: Array) -> Array:
        """A score for each row, higher for odder ones."""

    def blame(self, rows: Array) -> Array:
        """The oddest column of each row."""


def load(
    path: Path, target: str, drop: tuple[str, ...] = (), codes: tuple[str, ...] = (), train: int = 0
) -> Table:
    """Complete rows only. The first `train` rows train, or else a random nine tenths."""
    frame = pd.read_csv(path, dtype=dict.fromkeys(codes, str)).drop(columns=list(drop)).dropna()
    if not train:
        frame, train = frame.sample(frac=1, random_state=0), len(frame) * 9 // 10
    is_text = np.array([frame[name].dtype.kind not in "if" for name in frame])
    columns = [pd.factorize(frame[n], sort=True)[0] if text else frame[n] for n, text in zip(frame, is_text)]
    cells = np.column_stack(columns).astype(float)
    labels = np.where(is_text, cells.max(0) + 1, 0).astype(int)
    return Table(cells[:train], cells[train:][:TEST_ROWS], labels, list(frame).index(target))


def shared_tables(folder: Path) -> dict[str, Table]:
    return {
        "adult": load(folder / "adult.csv.gz", "income", train=32561),
        "magic": load(folder / "magic.csv.gz", "class"),
        "beijing": load(folder / "beijing.csv.gz", "pm2.5", drop=("No",)),
        "diamonds": load(folder / "diamonds.csv.gz", "price"),
        "housing": load(folder / "housing.csv.gz", "median_house_value"),
    }


def census(folder: Path) -> Table:
    """All 48,842 rows of adult, in the 13 columns of Wang et al."""
    return load(folder / "adult.csv.gz", "age", drop=("fnlwgt", "income"), train=48842)


def one_hot(table: Table, rows: Array) -> Array:
    parts = [rows[:, [c]] == np.arange(n) if n else rows[:, [c]] for c, n in enumerate(table.labels)]
    return np.hstack(parts).astype(np.float32)


def synthesis(table: Table, model: Model) -> dict[str, float]:
    """`fidelity` is 1 if XGBoost cannot tell samples from training rows. `copying` is 0.5 if none is memorised."""
    fake = model.sample(len(table.train))
    rows, is_real = one_hot(table, np.vstack([table.train, fake])), np.arange(2 * len(fake)) < len(fake)
    areas = []
    for fit, check in StratifiedKFold(3, shuffle=True, random_state=0).split(rows, is_real):
        detector = XGBClassifier(random_state=0).fit(rows[fit], is_real[fit])
        areas.append(max(0.5, roc_auc_score(is_real[check], detector.predict_proba(rows[check])[:, 1])))

    scale = np.where(table.labels > 0, 1, np.ptp(table.train, axis=0))
    seen = np.random.default_rng(0).permutation(table.train)[: len(table.test)]
    to_seen, to_unseen = (
        cdist(one_hot(table, fake[:3000] / scale), one_hot(table, real / scale), "cityblock").min(1)
        for real in (seen, table.test)
    )
    is_whole, is_unsigned = (table.train % 1 == 0).all(0), (table.train >= 0).all(0)
    return {
        "fidelity": float(2 - 2 * np.mean(areas)),
        "copying": float(np.mean((to_seen < to_unseen) + 0.5 * (to_seen == to_unseen))),
        "impossible": float(((is_whole & (fake % 1 != 0)) | (is_unsigned & (fake < 0))).any(1).mean()),
    }


def prediction(table: Table, model: Model) -> dict[str, float]:
    """The target's log-loss or root-mean-square error, over that of a booster trained for that column alone."""
    column, labels = table.target, table.labels[table.target]
    truth, others = table.test[:, column], np.arange(len(table.labels)) != column
    kind = HistGradientBoostingClassifier if labels else HistGradientBoostingRegressor
    booster = kind(categorical_features=table.labels[others] > 0, random_state=0)
    booster.fit(table.train[:, others], table.train[:, column])

    def loss(guess: Array) -> float:
        if labels:
            return float(-np.log(guess[np.arange(len(truth)), truth.astype(int)]).mean())
        return float(np.sqrt(np.mean((guess - truth) ** 2)))

    theirs = (booster.predict_proba if labels else booster.predict)(table.test[:, others])
    return {
        "loss over booster's": loss(model.predict(np.where(others, table.test, np.nan), column))
        / loss(theirs)
    }


def cleaning(table: Table, model: Model) -> dict[str, float]:
    """How often the model finds the one cell that was replaced by a different one from another row."""
    rng, rows = np.random.default_rng(2), table.test.copy()
    at = np.arange(len(rows)), rng.integers(len(table.labels), size=len(rows))
    rows[at] = rng.permutation(table.test)[at]
    changed = rows[at] != table.test[at]
    return {"cell found": float((model.blame(rows) == at[1])[changed].mean())}


def predicates(table: Table, equalities: bool, count: int = 4000) -> tuple[Array, Array]:
    """Ranges after Wang et al., or else =, <= and >= on up to four cells of a row."""
    rng, rows = np.random.default_rng(3), table.train
    lower, upper = np.full((2, count, rows.shape[1]), np.nan)
    values = [np.unique(column) for column in rows.T]
    for query in range(count):
        row, is_foreign, is_uniform = rng.choice(rows), rng.random() < 0.1, rng.random() < 0.5
        for c in rng.permutation(len(row))[: 1 + rng.integers(4 if equalities else len(row))]:
            centre, span = (
                rng.choice(values[c]) if is_foreign and not equalities else row[c],
                np.ptp(values[c]),
            )
            if table.labels[c]:
                below = above = 0.0
            elif equalities:
                below, above = [(0, 0), (np.nan, 0), (0, np.nan)][rng.integers(3)]
            else:
                below = above = (rng.uniform(0, span) if is_uniform else rng.exponential(span / 10)) / 2
            lower[query, c], upper[query, c] = centre - below, centre + above
    return lower, upper


def counting(table: Table, model: Model) -> dict[str, Array]:
    """The factor by which estimated row counts are off: median, 95th and 99th percentile, and greatest."""
    errors, columns = {}, np.ascontiguousarray(table.train.T)
    for name in ("ranges", "equalities"):
        lower, upper = predicates(table, name == "equalities")
        true = [
            (~((columns < a[:, None]) | (columns > b[:, None])).any(0)).sum() for a, b in zip(lower, upper)
        ]
        ratio = np.maximum(np.round(len(table.train) * model.probability(lower, upper)), 1) / np.maximum(
            true, 1
        )
        errors[name] = np.percentile(np.maximum(ratio, 1 / ratio), [50, 95, 99, 100])
    return errors


def anomaly_tasks(folder: Path) -> Iterator[tuple[str, str, Table, Array]]:
    """Each set twice: learned with its anomalies, and from half of its normal rows."""
    for path in sorted(folder.glob("*.npz")):
        data = np.load(path)
        chosen = np.random.default_rng(0).permutation(len(data["y"]))[:TEST_ROWS]
        rows, is_odd = np.ascontiguousarray(data["X"][chosen], float), data["y"][chosen].ravel() > 0
        labels, is_learned = (
            np.zeros(rows.shape[1], int),
            ~is_odd & (np.cumsum(~is_odd) <= (~is_odd).sum() // 2),
        )
        yield path.stem, "contaminated", Table(rows, rows, labels), is_odd
        yield path.stem, "clean", Table(rows[is_learned], rows[~is_learned], labels), is_odd[~is_learned]


def anomalies(folder: Path, learn: Callable[[Table], Model]) -> pd.DataFrame:
    """Areas under the ROC curve, by set and setting."""
    areas = []
    for stem, setting, table, is_odd in anomaly_tasks(folder):
        scale = np.where(table.train.std(0) > 0, table.train.std(0), 1)
        neighbours = NearestNeighbors(n_neighbors=5 + (setting == "contaminated")).fit(table.train / scale)
        scores = {
            "model": learn(table).anomaly(table.test),
            "isolation forest": -IsolationForest(random_state=0).fit(table.train).score_samples(table.test),
            "nearest neighbours": neighbours.kneighbors(table.test / scale)[0][:, -1],
        }
        own = {name: roc_auc_score(is_odd, score) for name, score in scores.items()}
        areas.append({"set": stem, "setting": setting} | own)
    return pd.DataFrame(areas).set_index(["set", "setting"]).unstack()
