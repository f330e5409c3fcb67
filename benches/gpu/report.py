"""The table of results."""

import itertools
from collections.abc import Mapping, Sequence

from cells import Outcome
from workload import Precision, Workload, least_costs

PRECISIONS: tuple[Precision, ...] = ("fast", "full")
CONTENDERS = ("blockspn", "pyjuice", "torch")
HEADINGS = (
    "circuit",
    "task",
    "mode",
    "GB",
    "GFLOP",
    "floor",
    *CONTENDERS,
    "/floor",
    "pyjuice/",
    "torch/",
    "at once",
)
LEGEND = """\
Times are ms for all the rows. /floor is blockspn's time over the floor; pyjuice/ and torch/ are theirs
over blockspn's. "at once" is blockspn scoring in one call. "fast" is TF32, or PyJuice's default (bf16).
"full" is fp32, though in PyJuice's fp32 mode the upward products are Triton's default, TF32."""


def cell_name(contender: str, workload: Workload, precision: Precision) -> str:
    return f"{contender} {workload.name} {precision}"


def text(value: float | None, digits: int = 1) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def ratio(above: float | None, below: float | None) -> float | None:
    return None if above is None or below is None else above / below


def aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.rjust, row, widths)) for row in rows)


def report(workloads: Sequence[Workload], outcomes: Mapping[str, Outcome]) -> str:
    def figure(cell: str, name: str, scale: float = 1) -> float | None:
        outcome = outcomes.get(cell, {})
        return None if isinstance(outcome, str) or name not in outcome else outcome[name] * scale

    copy = figure("ceilings", "copy", 1e-9)
    rates = {precision: figure("ceilings", precision, 1e-9) for precision in PRECISIONS}

    rows: list[Sequence[str]] = [HEADINGS]
    for workload in workloads:
        for (task, cost), precision in itertools.product(least_costs(workload).items(), PRECISIONS):
            gigabytes, gigaflops, rate = cost.bytes / 1e9, cost.flops / 1e9, rates[precision]
            floor = 1e3 * max(gigabytes / copy, gigaflops / rate) if copy and rate else None
            cells = [cell_name(contender, workload, precision) for contender in CONTENDERS]
            ours, *peers = (figure(cell, task, 1e3) for cell in cells)
            ratios = ratio(ours, floor), *(ratio(peer, ours) for peer in peers)
            rows.append([
                workload.name, task, precision,
                *map(text, (gigabytes, gigaflops, floor, ours, *peers)),
                *(text(value, 2) for value in ratios),
                text(figure(cells[0], f"{task}_at_once", 1e3)),
            ])  # fmt: skip

    lines = [
        f"Ceilings: copy {text(copy, 0)} GB/s, fp32 {text(rates['full'], 0)} and tf32 {text(rates['fast'], 0)} GFLOP/s",
        aligned(rows),
        LEGEND,
    ]
    if any(figure(cell_name("pyjuice", workload, "fast"), "cutlass") == 0 for workload in workloads):
        lines.append("PyJuice ran without its CUTLASS kernels, so it may not be at its fastest.")
    lines += [f"{cell}: {outcome}" for cell, outcome in outcomes.items() if isinstance(outcome, str)]
    return "\n".join(lines)
