"""Time an EM epoch and scoring in blockspn, PyJuice and plain PyTorch, beside the device's ceilings.

    cargo build --release && LD_LIBRARY_PATH=target/release python benches/gpu/bench.py

Set-up and compilation are not timed. blockspn scores from host memory to host memory, while the peers'
rows and results stay on the device. The exit status is 1 if one of blockspn's cells is lost.
"""

import argparse
import importlib
import itertools
import json
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cells import run_cells
from report import CONTENDERS, PRECISIONS, cell_name, report
from workload import TINY_WORKLOADS, WORKLOADS, Contender


def construct(module: str, name: str, *arguments: object, **options: object) -> Contender:
    """Imports only in a cell's own process, so that a missing library loses only its cells."""
    contender: Contender = getattr(importlib.import_module(module), name)(*arguments, **options)
    return contender


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--tiny", action="store_true", help="a rehearsal: small circuits, the peers on the CPU"
    )
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="where blockspn runs")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--circuits", nargs="+", choices=[workload.name for workload in WORKLOADS])
    parser.add_argument("--seconds", type=float, default=450, help="the limit for the whole run")
    parser.add_argument("--json", type=Path, help="a file for every figure")
    args = parser.parse_args()

    workloads = TINY_WORKLOADS if args.tiny else WORKLOADS
    workloads = [workload for workload in workloads if not args.circuits or workload.name in args.circuits]
    peers_device = "cpu" if args.tiny else "cuda"
    cells: dict[str, Callable[[], Contender]] = {
        "ceilings": partial(construct, "ceilings", "Ceilings", peers_device, tiny=args.tiny)
    }
    for contender, workload, precision in itertools.product(args.contenders, workloads, PRECISIONS):
        device = args.device if contender == "blockspn" else peers_device
        prepare = partial(construct, f"with_{contender}", "Contender", workload, precision, device)
        cells[cell_name(contender, workload, precision)] = prepare

    outcomes = run_cells(cells, args.seconds)
    for cell, outcome in outcomes.items():
        if not isinstance(outcome, str) and not math.isfinite(outcome.get("log_likelihood", 0)):
            outcomes[cell] = "the trained model's log-likelihood is not finite"
    if args.json:
        args.json.write_text(json.dumps(outcomes, indent=1))
    print(report(workloads, outcomes))
    if args.tiny:
        print("This was a rehearsal: its times mean nothing.")
    sys.exit(any(cell.startswith("blockspn") and isinstance(outcomes[cell], str) for cell in cells))


if __name__ == "__main__":
    main()
