"""Test log-likelihoods of bspn_learn on binary density-estimation sets.

    LD_LIBRARY_PATH=target/release python benches/quality/density.py FOLDER [NAME...]

FOLDER holds NAME.{train,valid,test}.data.gz, of comma-separated zeros and ones.
"""

import argparse
import statistics
import time
from pathlib import Path

import numpy as np

from learned import Learned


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
        binary, start = [2] * train.shape[1], time.perf_counter()
        model = Learned(binary, np.vstack([train, valid])) if args.merge else Learned(binary, train, valid)
        seconds = time.perf_counter() - start
        scores.append(model.log_likelihoods(test).mean())
        total += seconds
        figures = f"{seconds:.0f} | {model.log_likelihoods(valid).mean():.2f} | {scores[-1]:.2f}"
        print(f"| {name} | {len(binary)} | {model.parameters:,} | {figures} |", flush=True)
    print(f"| mean | | | {total:.0f} in all | | {statistics.mean(scores):.2f} |")


if __name__ == "__main__":
    main()
