"""Times a circuit that is built on PyTorch.

Every choice favours the peer: its rows are on the device already and are not shuffled, and its results
stay there.
"""

from collections.abc import Callable, Sequence

import torch

from workload import Figures, Workload, median_seconds, timed_batches


def batches(workload: Workload, device: torch.device) -> Sequence[torch.Tensor]:
    rows = workload.rows()[: timed_batches(workload) * workload.batch]
    return list(torch.from_numpy(rows).to(device).long().split(workload.batch))


def halves(columns: Sequence[int]) -> tuple[Sequence[int], Sequence[int]]:
    """Splits a region as blockspn's random trees do."""
    middle = (len(columns) + 1) // 2
    return columns[:middle], columns[middle:]


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize()


def measure(
    rows: Sequence[torch.Tensor],
    train: Callable[[torch.Tensor], None],
    score: Callable[[torch.Tensor], torch.Tensor],
) -> Figures:
    def seconds(step: Callable[[torch.Tensor], object]) -> float:
        def run(some: Sequence[torch.Tensor]) -> None:
            for batch in some:
                step(batch)
            synchronize(rows[0].device)

        run(rows[:3])
        return median_seconds(lambda: run(rows)) / len(rows)

    return {"step": seconds(train), "score": seconds(score), "log_likelihood": score(rows[0]).mean().item()}
