"""The exceptions that the library's errors become."""

from typing import Literal, TypeAlias

ErrorCode: TypeAlias = Literal[
    "argument", "structure", "data", "format", "io", "memory", "device", "callback", "internal"
]


class Error(Exception):
    """A call that the library refused. It is also a `ValueError`, `OSError` or `MemoryError` where one fits."""

    code: ErrorCode
    row: int | None
    """The row at fault, by position."""
    column: int | None
    """The column at fault, by position."""


class InputError(Error, ValueError):
    pass


class FileError(Error, OSError):
    pass


class OutOfMemoryError(Error, MemoryError):
    pass


CLASSES: dict[ErrorCode, type[Error]] = {
    "argument": InputError,
    "structure": InputError,
    "data": InputError,
    "format": InputError,
    "io": FileError,
    "memory": OutOfMemoryError,
}
