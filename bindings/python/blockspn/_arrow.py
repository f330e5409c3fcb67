"""Arrow's PyCapsule interface, in both directions."""

import ctypes
import sys
import threading
from collections.abc import Callable
from typing import Protocol

from ._c import Pointer, ffi

CAPSULE_NAME = b"arrow_array_stream"
# An ArrowArrayStream is five pointers, and the header leaves it opaque.
STREAM, RELEASE = "void *[5]", 3

# Prototypes of our own, because `ctypes.pythonapi`'s functions are shared with other packages.
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_address = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class ArrowStream(Protocol):
    """A table that offers the Arrow stream interface, as those of pandas, Polars and pyarrow do."""

    def __arrow_c_stream__(self) -> object: ...


def stream_in(capsule: object) -> Pointer:
    """The pointer is valid while the caller holds the capsule."""
    return ffi.cast("struct ArrowArrayStream *", capsule_address(capsule, CAPSULE_NAME))


class Export:
    """A stream, and the capsule that offers it."""

    def __init__(self) -> None:
        self.stream = ffi.new(STREAM)
        self.capsule: object = new_capsule(int(ffi.cast("uintptr_t", self.stream)), CAPSULE_NAME, None)

    def references(self) -> int:
        return sys.getrefcount(self.capsule)

    def release(self) -> None:
        """A consumer that took the stream has left NULL here."""
        if self.stream[RELEASE]:
            ffi.cast("void (*)(void *)", self.stream[RELEASE])(self.stream)


# Our capsules have no destructor. It would have to be Python code, which cannot run while an exception
# propagates, as one does when a consumer fails. Instead each export frees those that nobody else holds.
UNSHARED = Export().references()
exports: set[Export] = set()
exports_lock = threading.Lock()


def export_stream(write: Callable[[Pointer], None]) -> object:
    """A capsule with the stream that `write` fills in."""
    export = Export()
    capsule = export.capsule
    write(stream_in(capsule))
    with exports_lock:
        for dropped in [other for other in exports if other.references() == UNSHARED]:
            exports.remove(dropped)
            dropped.release()
        exports.add(export)
    return capsule
