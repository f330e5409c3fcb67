"""Times a circuit that is built on PyTorch.

Every choice favours the peer: its rows are on the device already and are not shuffled, and scoring too
leaves out the last, short batch, since a new batch size would cost it new buffers.
"""

from collections.abc import Callable, Sequence

import torch

from workload import Figures, Workload, median_seconds


def batches(workload: Workload, device: torch.device) -> Sequence[torch.Tensor]:
    rows = torch.from_numpy(workload.data()).to(device).long()
    return list(torch.split(rows, workload.batch)[: workload.batches])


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
        return median_seconds(lambda: run(rows))

    return {"epoch": seconds(train), "score": seconds(score), "log_likelihood": score(rows[0]).mean().item()}
