"""Runs each cell of the table in a process of its own, so that a crash or a hang loses only that cell.

Preparing takes PyJuice far longer than running, so a group of cells prepares at once, and then
each is timed in turn.
"""

import contextlib
import multiprocessing
import os
import signal
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from multiprocessing.connection import Connection

from workload import Contender, Figures

# The figures, or why there are none.
Outcome = Figures | str

LONGEST_MEASUREMENT = 40.0


def serve(prepare: Callable[[], Contender], parent: Connection) -> None:
    os.setpgrp()  # So that the compilers it starts can be stopped with it.
    try:
        contender = prepare()
        parent.send({})
        parent.recv()
        parent.send(contender.measure())
    except Exception as error:  # noqa: BLE001 (whatever it is, it is this cell's outcome)
        traceback.print_exc()
        parent.send(f"{type(error).__name__}: {error}".splitlines()[0])


class Cell:
    def __init__(self, prepare: Callable[[], Contender]) -> None:
        context = multiprocessing.get_context("spawn")
        self.child, parent = context.Pipe()
        self.process = context.Process(target=serve, args=(prepare, parent))
        self.process.start()
        parent.close()

    def receive(self, deadline: float, stage: str) -> Outcome:
        try:
            if not self.child.poll(max(0, deadline - time.monotonic())):
                return f"ran out of time while {stage}"
            outcome: Outcome = self.child.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            return f"crashed with status {self.process.exitcode} while {stage}"
        return outcome

    def measure(self, deadline: float) -> Outcome:
        with contextlib.suppress(ConnectionError):
            self.child.send("go")
        return self.receive(min(deadline, time.monotonic() + LONGEST_MEASUREMENT), "being timed")

    def stop(self) -> None:
        if self.process.pid and self.process.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
        self.process.join()


def run_cells(
    preparations: Mapping[str, Callable[[], Contender]], deadline: float
) -> Iterator[tuple[str, Outcome]]:
    """Yields each outcome as it comes. Preparation gets at most two thirds of the time until the deadline."""
    ready_by = deadline - (deadline - time.monotonic()) / 3
    cells = {name: Cell(prepare) for name, prepare in preparations.items()}
    try:
        for name, cell in list(cells.items()):
            if failure := cell.receive(ready_by, "preparing"):
                cells.pop(name).stop()
                yield name, failure
        for name, cell in list(cells.items()):
            outcome = cell.measure(deadline)
            cells.pop(name).stop()
            yield name, outcome
    finally:
        for cell in cells.values():
            cell.stop()
