"""The tables of results."""

from collections.abc import Mapping, Sequence

from cells import Outcome
from workload import Workload, least_costs

PRECISIONS = ("full", "fast")
PEERS = ("pyjuice", "torch")
LEGEND = """\
Times are ms a batch. "full" and "fast" are blockspn's precisions, PyJuice has its default (bf16), and PyTorch TF32.
The floor is the greater of the least bytes at the copy rate and the flops at the TF32 rate."""


def text(value: float | None, digits: int = 2) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def ratio(above: float | None, below: float | None) -> float | None:
    return None if above is None or below is None else above / below


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


class Report:
    def __init__(self, workloads: Sequence[Workload], outcomes: Mapping[str, Outcome]) -> None:
        self.workloads, self.outcomes = workloads, outcomes

    def figure(self, cell: str, name: str, scale: float = 1) -> float | None:
        outcome = self.outcomes.get(cell, {})
        return None if isinstance(outcome, str) or name not in outcome else outcome[name] * scale

    def floor(self, workload: Workload, task: str) -> float | None:
        copy, rate = self.figure("ceilings", "copy"), self.figure("ceilings", "fast")
        parameters = self.figure(f"blockspn {workload.name}", "parameters")
        if not (copy and rate and parameters):
            return None
        cost = least_costs(workload, parameters)[task]
        return 1e3 * max(cost.bytes / copy, cost.flops / rate)

    def ceilings(self) -> str:
        copy, full, fast = (text(self.figure("ceilings", name, 1e-12)) for name in ("copy", *PRECISIONS))
        return f"Ceilings: copy {copy} TB/s, fp32 {full} and TF32 {fast} TFLOP/s"

    def circuits(self) -> str:
        rows = [
            [
                "circuit, batch",
                "task",
                "floor",
                *PRECISIONS,
                *PEERS,
                *(f"pyjuice/{own}" for own in PRECISIONS),
            ]
        ]
        for task in "step", "score":
            for workload in self.workloads:
                ours = [self.figure(f"blockspn {workload.name}", f"{task} {own}", 1e3) for own in PRECISIONS]
                peers = [self.figure(f"{peer} {workload.name}", task, 1e3) for peer in PEERS]
                figures = self.floor(workload, task), *ours, *peers, *(ratio(peers[0], own) for own in ours)
                rows.append([workload.name, task, *map(text, figures)])
        return f"{aligned(rows)}\n{LEGEND}"

    def pyjuice_kernels(self) -> str:
        names = (
            "has_cuda_kernels",
            "sum_layers",
            "cuda upward",
            "cuda downward",
            "cuda statistics",
            "cuda leaves",
        )
        rows = [["PyJuice", *names]]
        for workload in self.workloads:
            rows.append(
                [workload.name, *(text(self.figure(f"pyjuice {workload.name}", name), 0) for name in names)]
            )
        return f"{aligned(rows)}\nLayers that ran PyJuice's CUDA kernels. The others ran its Triton kernels."

    def default_model(self) -> str:
        devices = "cpu", "cuda", "auto"
        rows = [["default model, ms", *devices]]
        for task in "learn", "score", "moments", "impute", "conditionals", "mpe", "sample":
            rows.append(
                [task, *(text(self.figure("default", f"{task} {device}", 1e3)) for device in devices)]
            )
        return aligned(rows)

    def __str__(self) -> str:
        failures = [
            f"{cell}: {outcome}" for cell, outcome in self.outcomes.items() if isinstance(outcome, str)
        ]
        return "\n\n".join(
            [self.ceilings(), self.pyjuice_kernels(), self.circuits(), self.default_model(), *failures]
        )
