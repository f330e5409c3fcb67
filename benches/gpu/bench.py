"""Time an EM step and scoring in blockspn, PyJuice and plain PyTorch, beside the device's ceilings.

    pip install ./bindings/python
    python benches/gpu/bench.py DATA

DATA has mnist/train-images-idx3-ubyte.gz and debd/plants.train.data.gz. Set-up and compilation are not timed.
blockspn scores from host memory to host memory, while the peers' rows and results stay on the device. The exit
status is 1 if one of blockspn's cells is lost.
"""

import argparse
import importlib
import json
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from cells import Outcome, run_cells
from report import PEERS, Report
from workload import BATCHES, CIRCUITS, TINY_BATCHES, TINY_CIRCUITS, Contender, Workload

Cells = dict[str, Callable[[], Contender]]
CONTENDERS = ("blockspn", *PEERS, "ceilings", "default")


def construct(module: str, name: str, *arguments: object, **options: object) -> Contender:
    """Imports only in a cell's own process, so that a missing library loses only its cells."""
    contender: Contender = getattr(importlib.import_module(module), name)(*arguments, **options)
    return contender


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument(
        "--tiny", action="store_true", help="a rehearsal: small circuits, the peers on the CPU"
    )
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="where blockspn runs")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--circuits", nargs="+", choices=[circuit.name for circuit in CIRCUITS])
    parser.add_argument("--batches", nargs="+", type=int)
    parser.add_argument("--seconds", type=float, default=450, help="the limit for the whole run")
    parser.add_argument("--json", type=Path, help="a file for every figure, rewritten as each comes")
    return parser.parse_args()


def groups(args: argparse.Namespace, workloads: Sequence[Workload]) -> Iterator[Cells]:
    """The cells that prepare together: those of one batch size, and then the default model."""
    peers_device = "cpu" if args.tiny else "cuda"
    cells: Cells = {"ceilings": partial(construct, "ceilings", "Ceilings", peers_device, tiny=args.tiny)}
    for batch in dict.fromkeys(workload.batch for workload in workloads):
        for workload in (workload for workload in workloads if workload.batch == batch):
            contenders = {"blockspn": args.device, "pyjuice": peers_device}
            if workload.circuit.structure == "trees" and batch == workloads[0].batch:
                contenders["torch"] = peers_device
            for contender, device in contenders.items():
                prepare = partial(construct, f"with_{contender}", "Contender", workload, device)
                cells[f"{contender} {workload.name}"] = prepare
        yield cells
        cells = {}
    yield {
        "default": partial(construct, "default_model", "DefaultModel", args.data, args.device, tiny=args.tiny)
    }


def checked(outcome: Outcome) -> Outcome:
    is_sound = isinstance(outcome, str) or all(map(math.isfinite, outcome.values()))
    return outcome if is_sound else "the trained model's log-likelihood is not finite"


def main() -> None:
    args, start = parse_arguments(), time.monotonic()
    circuits, batches = (TINY_CIRCUITS, TINY_BATCHES) if args.tiny else (CIRCUITS, BATCHES)
    workloads = [
        Workload(circuit, batch, args.data)
        for batch in args.batches or batches
        for circuit in circuits
        if not args.circuits or circuit.name in args.circuits
    ]
    outcomes: dict[str, Outcome] = {}
    for group in groups(args, workloads):
        wanted = {name: prepare for name, prepare in group.items() if name.split()[0] in args.contenders}
        for name, outcome in run_cells(wanted, start + args.seconds):
            outcomes[name] = checked(outcome)
            print(f"{time.monotonic() - start:4.0f} s  {name}: {outcome}", file=sys.stderr, flush=True)
            if args.json:
                args.json.write_text(json.dumps(outcomes, indent=1))

    print(Report(workloads, outcomes))
    if args.tiny:
        print("This was a rehearsal: its times mean nothing.")
    lost = (name for name, outcome in outcomes.items() if isinstance(outcome, str))
    sys.exit(any(name.startswith(("blockspn", "default")) for name in lost))


if __name__ == "__main__":
    main()
