"""Python code that the library calls. An exception cannot pass through the library, so it waits here."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any

import numpy as np

from ._c import NULL, Pointer, ffi, lib
from ._model import Model
from ._options import Options, defaults, set_fields
from ._progress import Progress, progress_from


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped training. In the REPL, `sys.last_value.model` then has the best model so far."""

    model: Model


class Callbacks:
    """Makes `options`, a `bspn_fit_options` that places a worker in its team, and owns what that points to."""

    def __init__(self, options: Options) -> None:
        self.allreduce: Any = options.get("allreduce")
        self.listeners: list[Callable[[Progress], object]] = []
        self.exception: BaseException | None = None
        self.is_interrupted = False
        self.options = defaults("bspn_fit_options", lib.bspn_fit_options_init)
        set_fields(self.options, {name: options.get(name) for name in ("rank", "num_workers")})
        # `onerror` also gets what a signal handler raises before a callback's first line, which `try` would miss.
        self.functions = (
            ffi.callback("bspn_progress_fn", self.on_progress, error=1, onerror=self.keep),
            ffi.callback("bspn_allreduce_fn", self.on_allreduce, error=1, onerror=self.keep),
        )
        self.options.progress = self.functions[0]
        self.options.allreduce = NULL if self.allreduce is None else self.functions[1]

    def keep(self, _class: object, exception: BaseException, traceback: TracebackType | None) -> None:
        if self.exception is None:
            self.exception = exception.with_traceback(traceback)

    def on_progress(self, report: Pointer, _user: Pointer) -> bool:
        stops = []
        if self.listeners and self.exception is None:
            progress = progress_from(report)
            stops = [listener(progress) for listener in self.listeners]
        return any(stops) or self.is_interrupted

    def on_allreduce(self, values: Pointer, count: int, _user: Pointer) -> int:
        shared = np.frombuffer(ffi.buffer(values, count * ffi.sizeof("double")))
        # A copy is safe for the function to keep.
        sums = shared.copy()
        returned = self.allreduce(sums)
        if isinstance(returned, np.ndarray) and returned is not sums:
            raise TypeError("allreduce returned a new array, but must sum in place")
        shared[:] = sums
        return 0

    @contextmanager
    def preparing(self) -> Iterator[None]:
        """If the block raises, the other workers fail too, instead of waiting for this one."""
        try:
            yield
        except BaseException:
            if self.allreduce is not None:
                # The library refuses the NULL model, and tells the team.
                lib.bspn_error_free(lib.bspn_fit(NULL, NULL, self.options, NULL, ffi.new("bspn_model **")))
            raise

    @contextmanager
    def calling(self) -> Iterator[None]:
        """A block in which the library may call back. A callback's exception wins over the call's outcome.

        Ctrl-C only sets `is_interrupted`, since an exception in `allreduce` would strand the other workers.
        A second one is raised as usual.
        """

        def interrupt(*_: object) -> None:
            self.is_interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        self.is_interrupted = False
        is_main = threading.current_thread() is threading.main_thread()
        defers = is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        try:
            if defers:
                signal.signal(signal.SIGINT, interrupt)
            yield
        finally:
            if defers:
                signal.signal(signal.SIGINT, signal.default_int_handler)
            exception, self.exception = self.exception, None
            if exception is not None:
                raise exception from exception.__cause__
