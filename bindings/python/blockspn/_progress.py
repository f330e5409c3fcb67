"""Reports on training, and the bar that shows them."""

import math
import shutil
import sys
from dataclasses import dataclass
from typing import Literal, TextIO, TypeAlias

from ._c import Enumeration, Pointer

State: TypeAlias = Literal[
    "running", "stopped_iterations", "stopped_converged", "stopped_time", "stopped_cancelled"
]

STATES = Enumeration("BSPN_", State)
BAR_WIDTH = 20
SECONDS_BETWEEN_DRAWINGS = 0.1


@dataclass(frozen=True)
class Progress:
    """What a callback receives. Log-likelihoods are weighted means per row."""

    iteration: int
    num_iter: int | None
    best_iteration: int
    batch_log_likelihood: float
    validation_log_likelihood: float | None
    seconds: float
    state: State


def progress_from(report: Pointer) -> Progress:
    validation = report.validation_log_likelihood
    return Progress(
        report.iteration,
        report.num_iter or None,
        report.best_iteration,
        report.batch_log_likelihood,
        None if math.isnan(validation) else validation,
        report.seconds,
        STATES.names[report.state],
    )


class Bar:
    """One line, drawn over as training goes on."""

    def __init__(self, file: TextIO) -> None:
        self.file, self.drawn_at, self.width = file, -math.inf, 0

    def draw(self, progress: Progress) -> None:
        is_last = progress.state != "running"
        if is_last or progress.seconds - self.drawn_at >= SECONDS_BETWEEN_DRAWINGS:
            # A line that wrapped could not be drawn over.
            line = describe(progress)[: shutil.get_terminal_size().columns - 1]
            print("\r" + line.ljust(self.width), end="\n" if is_last else "", file=self.file, flush=True)
            self.drawn_at, self.width = progress.seconds, len(line)


def describe(progress: Progress) -> str:
    parts = [f"update {progress.iteration}"]
    if progress.num_iter:
        done = "=" * (BAR_WIDTH * progress.iteration // progress.num_iter)
        parts = [f"[{done:{BAR_WIDTH}}] {progress.iteration}/{progress.num_iter}"]
    parts += [f"{progress.seconds:.1f} s", f"batch {progress.batch_log_likelihood:.3f}"]
    if progress.validation_log_likelihood is not None:
        parts.append(f"validation {progress.validation_log_likelihood:.3f}")
    return "  ".join(parts)


def bar_for(wanted: bool | TextIO | None) -> Bar | None:
    if wanted is None:
        # A notebook's stderr is no terminal, but draws over a line all the same.
        wanted = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
    if isinstance(wanted, bool):
        return Bar(sys.stderr) if wanted else None
    return Bar(wanted)
