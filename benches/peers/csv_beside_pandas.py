"""Time reading 100 MB CSV files with blockspn and with pandas.read_csv.

python benches/peers/csv_beside_pandas.py [SAMPLE.csv[.gz]...]

Each sample's rows are repeated to that size, and three generated files are added.
"""

import gzip
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import blockspn
import numpy as np
import pandas as pd

FILE_BYTES = 100_000_000
RUNS = 3


def repeated(text: str) -> str:
    header, rows = text.split("\n", 1)
    return f"{header}\n{rows * round(FILE_BYTES / len(rows))}"


def files() -> Iterator[tuple[str, str]]:
    for path in map(Path, sys.argv[1:]):
        text = gzip.decompress(path.read_bytes()).decode() if path.suffix == ".gz" else path.read_text()
        yield path.name.split(".")[0], repeated(text)
    random = np.random.default_rng(0)
    for name, cells in [
        ("17 digits", random.normal(size=(10_000, 10))),
        ("0 and 1", random.integers(0, 2, size=(10_000, 100))),
    ]:
        yield name, repeated(pd.DataFrame(cells).add_prefix("x").to_csv(index=False))
    rows = 3_000_000
    columns = {
        "id": [f"u{number:012x}" for number in random.integers(0, 2**48, rows)],
        "day": np.datetime64("2015-01-01") + random.integers(0, 3000, rows),
        "amount": random.integers(0, 10**6, rows) / 100,
    }
    yield "ids and dates", pd.DataFrame(columns).to_csv(index=False)


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    table = read(path)
    elapsed = time.perf_counter() - start
    del table
    return elapsed


def main() -> None:
    print(f"{'file':14} {'blockspn, s':>11} {'pandas, s':>10} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, text in files():
            path.write_text(text)
            runs = [(seconds(blockspn.read_csv, path), seconds(pd.read_csv, path)) for _ in range(RUNS)]
            own, peer = (min(times) for times in zip(*runs, strict=True))
            print(f"{name:14} {own:11.2f} {peer:10.2f} {peer / own:6.1f}", flush=True)


if __name__ == "__main__":
    main()
