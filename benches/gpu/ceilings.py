"""The device's measured limits: bytes per second in a large copy, and flops in a large matrix product."""

from collections.abc import Callable

import torch

from peer import synchronize
from workload import Figures, median_seconds

REPEATS = 10


class Ceilings:
    def __init__(self, device: str, *, tiny: bool) -> None:
        self.device = torch.device(device)
        self.side = 256 if tiny else 8192

    def rate(self, amount: int, operation: Callable[[], object]) -> float:
        def run() -> None:
            for _ in range(REPEATS):
                operation()
            synchronize(self.device)

        run()
        return REPEATS * amount / median_seconds(run)

    def measure(self) -> Figures:
        source, target = torch.randn(2, 4, self.side, self.side, device=self.device)
        figures = {"copy": self.rate(2 * source.nbytes, lambda: target.copy_(source))}
        for precision, setting in ("full", "highest"), ("fast", "high"):
            torch.set_float32_matmul_precision(setting)
            figures[precision] = self.rate(
                2 * self.side**3, lambda: torch.mm(source[0], source[1], out=target[0])
            )
        return figures
