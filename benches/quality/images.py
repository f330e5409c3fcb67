"""Default calls of bspn_learn with an image's shape: bits per dimension, and accuracy by the discriminative method.

    pip install ./bindings/python scikit-learn
    python benches/quality/images.py [FOLDER]

It runs on scikit-learn's 8x8 digits, and on the gzipped IDX files of MNIST or its like in FOLDER.
"""

import gzip
import sys
import time
from pathlib import Path

import blockspn
import numpy as np
from sklearn.datasets import load_digits

from columns import Table, variables


def read_idx(stem: Path) -> Table:
    """Rows of pixels, each followed by its label."""
    pixels, labels = (
        gzip.decompress(Path(f"{stem}-{kind}-ubyte.gz").read_bytes())
        for kind in ("images-idx3", "labels-idx1")
    )
    images = np.frombuffer(pixels, np.uint8, offset=16).reshape(len(labels) - 8, -1)
    return np.column_stack([images, np.frombuffer(labels, np.uint8, offset=8)]).astype(np.float64)


def report(name: str, train: Table, test: Table) -> None:
    pixels, shades, classes = train.shape[1] - 1, int(train[:, :-1].max()) + 1, int(train[:, -1].max()) + 1
    side, start = round(pixels**0.5), time.perf_counter()
    density = blockspn.learn(train[:, :-1], variables([shades] * pixels), image=(side, side))
    middle = time.perf_counter()
    labelled = variables([shades] * pixels + [classes])
    classifier = blockspn.learn(
        train, labelled, image=(side, side), method="discriminative", target_column=pixels
    )
    seconds = time.perf_counter() - middle
    bits = -density.log_likelihood(test[:, :-1]).mean() / pixels / np.log(2)
    right = (classifier.posterior(test, pixels).argmax(axis=1) == test[:, -1]).mean()
    print(
        f"| {name} | {len(train):,} | {bits:.3f} | {middle - start:.0f} | {right:.1%} | {seconds:.0f} |",
        flush=True,
    )


def main() -> None:
    print("| Set | Rows | Bits per dimension | Seconds | Right | Seconds |\n|---|---|---|---|---|---|")
    digits = np.random.default_rng(0).permutation(np.column_stack(load_digits(return_X_y=True)))
    report("8x8 digits", digits[360:], digits[:360])
    for folder in map(Path, sys.argv[1:]):
        report(folder.name, read_idx(folder / "train"), read_idx(folder / "t10k"))


if __name__ == "__main__":
    main()
