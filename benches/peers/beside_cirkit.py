"""Time blockspn, through its Python package, and compiled cirkit on the same circuits, and chart the ratios.

    pip install ./bindings/python libcirkit==0.3.1 torch matplotlib
    python benches/peers/beside_cirkit.py [CHART.svg]

Both get random complete rows and two threads, or one thread for a single row. Run it on an idle machine.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import blockspn
import numpy as np
from cirkit_bench import median_seconds
from matplotlib.figure import Figure

# Batches that the calls take turns on, so that none finds its rows in cache.
BATCHES = 8
TASKS = {"score": "Scoring", "train": "EM step", "one_row": "One row"}


@dataclass(frozen=True)
class Circuit:
    leaf: str
    variables: int
    repetitions: int
    width: int
    batch: int
    is_image: bool = False

    def __str__(self) -> str:
        leaf = {"2": "binary", "gaussian": "Gaussian"}.get(self.leaf, f"{self.leaf} categories")
        shape = "28x28 quad tree" if self.is_image else f"{self.variables}, {self.repetitions}"
        return f"{leaf} {shape}, {self.width}"


CIRCUITS = (
    Circuit("2", 16, 8, 8, 512),
    Circuit("2", 100, 10, 16, 512),
    Circuit("2", 784, 2, 16, 256),
    Circuit("gaussian", 100, 10, 16, 512),
    Circuit("256", 784, 1, 128, 256, is_image=True),
)


def time_cirkit(circuit: Circuit) -> dict[str, float]:
    """Rows per second, from processes of its own with the allocator settings that suit it."""

    def run(batch: int, threads: int) -> dict[str, float]:
        shape = (circuit.variables, circuit.repetitions, circuit.width, batch)
        options = [f"--leaf={circuit.leaf}", f"--threads={threads}"] + ["--quad-tree"] * circuit.is_image
        command = [
            sys.executable,
            str(Path(__file__).with_name("cirkit_bench.py")),
            *map(str, shape),
            *options,
        ]
        settings = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(16 << 30)}
        rates: dict[str, float] = json.loads(subprocess.check_output(command, env=os.environ | settings))
        return rates

    return run(circuit.batch, 2) | {"one_row": run(1, 1)["one_row"]}


def time_blockspn(circuit: Circuit) -> dict[str, float]:
    """Rows per second."""
    rng, shape = np.random.default_rng(0), (BATCHES * circuit.batch, circuit.variables)
    is_real = circuit.leaf == "gaussian"
    rows = (rng.standard_normal(shape) if is_real else rng.integers(int(circuit.leaf), size=shape)).astype(
        "f"
    )
    variable = (
        blockspn.Variable("gaussian") if is_real else blockspn.Variable("categorical", int(circuit.leaf))
    )
    untrained = blockspn.Model(
        [variable] * circuit.variables,
        product="reduce" if circuit.is_image else "permute",
        width=circuit.width,
        repetitions=circuit.repetitions,
        image=(28, 28) if circuit.is_image else None,
    )
    batches, singles = cycle(np.split(rows, BATCHES)), cycle(np.split(rows, len(rows)))
    with blockspn.Trainer(untrained, next(batches), device="cpu", threads=2) as trainer:

        def train() -> None:
            trainer.accumulate(next(batches))
            trainer.update(0.5)

        rates = {"train": circuit.batch / median_seconds(train)}
        model = trainer.model()
    with blockspn.Evaluator(model, device="cpu", threads=2) as evaluator:
        rates["score"] = circuit.batch / median_seconds(lambda: evaluator.log_likelihood(next(batches)))
        rates["one_row"] = 1 / median_seconds(lambda: evaluator.log_likelihood(next(singles)))
    return rates


def chart(ratios: dict[Circuit, dict[str, float]], path: str) -> None:
    figure = Figure(figsize=(7.5, 3.8), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(ratios))
    for offset, (task, label) in enumerate(TASKS.items(), -1):
        bars = axes.barh(
            places + 0.27 * offset, [own[task] - 1 for own in ratios.values()], 0.25, 1, label=label
        )
        axes.bar_label(bars, [f"{own[task]:.1f}x" for own in ratios.values()], padding=3, fontsize=8)
    axes.set_yticks(places, map(str, ratios))
    axes.set_xscale("log")
    axes.set(xlabel="Times as fast as compiled cirkit", xlim=(0.8, 300))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    print(
        "| Circuit | Batch |",
        " | ".join(f"{task}: cirkit | blockspn | ratio" for task in TASKS.values()),
        "|",
    )
    print("|---" * (2 + 3 * len(TASKS)) + "|")
    ratios = {}
    for circuit in CIRCUITS:
        theirs, ours = time_cirkit(circuit), time_blockspn(circuit)
        ratios[circuit] = {task: ours[task] / theirs[task] for task in TASKS}
        cells = (f"{theirs[task]:,.0f} | {ours[task]:,.0f} | {ratios[circuit][task]:.1f}x" for task in TASKS)
        print(f"| {circuit} | {circuit.batch} |", " | ".join(cells), "|", flush=True)
    if len(sys.argv) > 1:
        chart(ratios, sys.argv[1])


if __name__ == "__main__":
    main()
