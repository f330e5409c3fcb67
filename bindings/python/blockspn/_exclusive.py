"""Handles that serve one thread at a time."""

import threading
from collections.abc import Callable
from typing import TypeVar

from ._c import Pointer, ffi

T = TypeVar("T")


class Exclusive:
    """A handle behind a lock."""

    def __init__(self, handle: Pointer, name: str) -> None:
        self.handle, self.name = handle, name
        # With a plain lock, a callback or signal handler that came back to the handle would wait for ever.
        self.lock, self.is_busy = threading.RLock(), False

    def use(self, function: Callable[..., T], *arguments: object) -> T:
        """Returns `function(handle, *arguments)`, once no other thread is using the handle."""
        with self.lock:
            if self.handle is None:
                raise ValueError(f"the {self.name} is closed")
            if self.is_busy:
                raise RuntimeError(f"the {self.name} cannot be used from inside one of its own calls")
            try:
                self.is_busy = True
                return function(self.handle, *arguments)
            finally:
                self.is_busy = False

    def close(self) -> None:
        with self.lock:
            if self.handle is not None:
                self.use(self.release)

    def release(self, handle: Pointer) -> None:
        self.handle = None
        ffi.release(handle)
