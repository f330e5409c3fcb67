"""Time one node-level model in DeeProb-kit and, imported, in blockspn. Prints seconds and ratios as JSON.

    pip install ./bindings/python deeprob-kit==1.1.0
    python benches/peers/deeprob_bench.py [rows.csv]

DeeProb-kit's LearnSPN learns the model from the rows: numbers between commas, with no header, gzipped or not.
Without a file they are generated. "score" is the log-likelihood of every row in one call. "train" is a whole
call of DeeProb-kit's EM, from the learned parameters, on a tenth of the rows per update. Each library runs
with one thread and with every core, and its better time counts.
"""

import argparse
import copy
import functools
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import blockspn
import numpy as np
from deeprob.spn.algorithms.inference import log_likelihood
from deeprob.spn.learning.em import expectation_maximization
from deeprob.spn.learning.wrappers import learn_estimator
from deeprob.spn.structure.io import save_spn_json
from deeprob.spn.structure.leaf import Bernoulli, Categorical, Gaussian, Leaf
from deeprob.spn.structure.node import Node
from deeprob.spn.utils.filter import collect_nodes
from numpy.typing import NDArray

sys.path.append(str(Path(__file__).resolve().parents[1] / "gpu"))
from workload import median_seconds

Rows: TypeAlias = NDArray[np.float32]

BATCH_FRACTION, STEP_SIZE = 0.1, 0.5
# What DeeProb-kit adds to a Bernoulli leaf's two counts.
PSEUDOCOUNT = 2 * 2.0**-10
MOST_CATEGORIES = 20


def generated_rows(count: int = 20_000, columns_per_family: int = 8, clusters: int = 20) -> Rows:
    """Clusters with binary, four-valued and real columns."""
    rng = np.random.default_rng(0)
    centres = rng.normal(scale=1.5, size=(clusters, 3 * columns_per_family))
    latent = centres[rng.integers(clusters, size=count)] + rng.normal(size=(count, centres.shape[1]))
    binary, graded, real = np.hsplit(latent, 3)
    return np.hstack([binary > 0, np.digitize(graded, [-1, 0, 1]), real]).astype(np.float32)


def leaf_for(column: Rows) -> tuple[type[Leaf], list[int] | tuple[float, float]]:
    """A column's family and domain."""
    values = set(np.unique(column).tolist())
    if values <= {0, 1}:
        return Bernoulli, [0, 1]
    if values <= set(range(MOST_CATEGORIES)):
        return Categorical, sorted(map(int, values))
    return Gaussian, (min(values), max(values))


def learn(rows: Rows, min_rows: int) -> Node:
    families, domains = zip(*map(leaf_for, rows.T), strict=True)
    return learn_estimator(
        rows,
        list(families),
        list(domains),
        # The default test of independence takes many minutes, and the G-test cannot mix families.
        split_cols="random" if Gaussian in families else "gvs",
        min_rows_slice=min_rows,
        random_state=0,
        verbose=False,
    )


def deeprob_jobs(root: Node, rows: Rows, updates: int, threads: int) -> dict[str, Callable[[], object]]:
    # DeeProb-kit asks joblib for every core, and this is how joblib counts them.
    os.environ["LOKY_MAX_CPU_COUNT"] = str(threads)
    return {
        "score": functools.partial(log_likelihood, root, rows),
        "train": functools.partial(
            expectation_maximization,
            copy.deepcopy(root),
            rows,
            num_iter=updates,
            batch_perc=BATCH_FRACTION,
            step_size=STEP_SIZE,
            random_init=False,
            random_state=0,
            verbose=False,
        ),
    }


def blockspn_jobs(root: Node, rows: Rows, updates: int, threads: int) -> dict[str, Callable[[], object]]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        save_spn_json(root, path)
        model = blockspn.import_deeprob(path)
    evaluator = blockspn.Evaluator(model, device="cpu", threads=threads)
    return {
        "score": lambda: evaluator.log_likelihood(rows),
        "train": lambda: blockspn.fit(
            model,
            rows,
            method="em_blend",
            init="keep",
            num_iter=updates,
            batch_fraction=BATCH_FRACTION,
            step_size=STEP_SIZE,
            pseudocount=PSEUDOCOUNT,
            progress=False,
            device="cpu",
            threads=threads,
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path)
    parser.add_argument("--updates", type=int, default=10, help="EM updates per training call")
    parser.add_argument("--min-rows", type=int, default=256, help="LearnSPN splits no fewer rows than this")
    args = parser.parse_args()

    rows = np.loadtxt(args.data, np.float32, delimiter=",", ndmin=2) if args.data else generated_rows()
    if not np.isfinite(rows).all():
        parser.error(f"{args.data} has missing or infinite cells, which LearnSPN cannot learn from")
    root = learn(rows, args.min_rows)
    expected = log_likelihood(root, rows).ravel()

    seconds: dict[str, dict[str, dict[int, float]]] = {
        job: {"deeprob": {}, "blockspn": {}} for job in ("score", "train")
    }
    for threads in sorted({1, len(os.sched_getaffinity(0))}):
        ours = blockspn_jobs(root, rows, args.updates, threads)
        # The file rounds parameters to 8 decimals.
        np.testing.assert_allclose(ours["score"](), expected, rtol=1e-4, atol=1e-3)
        for job, theirs in deeprob_jobs(root, rows, args.updates, threads).items():
            seconds[job]["deeprob"][threads] = median_seconds(theirs)
            seconds[job]["blockspn"][threads] = median_seconds(ours[job])

    ratios = {
        job: round(min(times["deeprob"].values()) / min(times["blockspn"].values()), 1)
        for job, times in seconds.items()
    }
    sizes = {"rows": len(rows), "variables": rows.shape[1], "nodes": len(collect_nodes(root))}
    print(json.dumps(sizes | {"seconds_by_threads": seconds, "times_faster": ratios}))


if __name__ == "__main__":
    main()
