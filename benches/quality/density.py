"""Test log-likelihoods of bspn_learn on binary density-estimation sets.

    pip install ./bindings/python
    python benches/quality/density.py FOLDER [NAME...]

FOLDER holds NAME.{train,valid,test}.data.gz, of comma-separated zeros and ones.
"""

import argparse
import statistics
import time
from pathlib import Path

import blockspn
import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--merge", action="store_true", help="train on the validation rows too")
    args = parser.parse_args()

    print("| Set | Variables | Parameters | Seconds | Validation | Test |\n|---|---|---|---|---|---|")
    scores, total = [], 0.0
    for name in args.names or sorted(path.name.split(".")[0] for path in args.folder.glob("*.train.data.gz")):
        train, valid, test = (
            np.loadtxt(args.folder / f"{name}.{part}.data.gz", delimiter=",")
            for part in ("train", "valid", "test")
        )
        binary, start = [blockspn.Variable("categorical", 2)] * train.shape[1], time.perf_counter()
        rows, validation = (np.vstack([train, valid]), None) if args.merge else (train, valid)
        model = blockspn.learn(rows, binary, validation=validation)
        seconds = time.perf_counter() - start
        scores.append(model.log_likelihood(test).mean())
        total += seconds
        figures = f"{seconds:.0f} | {model.log_likelihood(valid).mean():.2f} | {scores[-1]:.2f}"
        print(f"| {name} | {len(binary)} | {model.num_parameters:,} | {figures} |", flush=True)
    print(f"| mean | | | {total:.0f} in all | | {statistics.mean(scores):.2f} |")


if __name__ == "__main__":
    main()
