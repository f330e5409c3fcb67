"""The C API's conventions. cffi releases the interpreter's lock during each call."""

import os
from collections.abc import Callable
from typing import Any, TypeAlias, cast, get_args

import numpy as np
from _blockspn import ffi, lib
from numpy.typing import NDArray

from ._errors import CLASSES, Error, ErrorCode

__all__ = ["ffi", "lib"]

Pointer: TypeAlias = Any
Function: TypeAlias = Callable[..., Pointer]
FilePath: TypeAlias = str | os.PathLike[str]

NULL: Pointer = ffi.NULL


class Enumeration:
    """The header's constants with one prefix, under the lower-case names that a `Literal` lists."""

    def __init__(self, prefix: str, names: object) -> None:
        self.prefix = prefix
        self.codes: dict[str, int] = {name: getattr(lib, prefix + name.upper()) for name in get_args(names)}
        self.names: dict[int, Any] = {code: name for name, code in self.codes.items()}

    def code(self, name: object, argument: str) -> int:
        if name not in self.codes:
            raise ValueError(f"{argument} is {name!r}, not one of {', '.join(map(repr, self.codes))}")
        return self.codes[name]


ERROR_CODES = Enumeration("BSPN_ERROR_", ErrorCode)


def check(error: Pointer) -> None:
    """Raises the error that a call returned, if any."""
    if not error:
        return
    code = ERROR_CODES.names[lib.bspn_error_code(error)]
    exception = CLASSES.get(code, Error)(from_c_string(lib.bspn_error_message(error)))
    row, column = lib.bspn_error_row(error), lib.bspn_error_column(error)
    lib.bspn_error_free(error)
    exception.code = code
    exception.row, exception.column = None if row < 0 else row, None if column < 0 else column
    raise exception


def result(c_type: str, function: Function, *arguments: object) -> Any:
    """What a call writes through its last argument."""
    out = ffi.new(f"{c_type} *")
    check(function(*arguments, out))
    return out[0]


def new_handle(c_type: str, free: Function, function: Function, *arguments: object) -> Pointer:
    """The handle that a call makes, which the garbage collector frees."""
    return ffi.gc(result(f"{c_type} *", function, *arguments), free)


def array_result(dtype: type[np.generic], function: Function, *arguments: object) -> NDArray[Any]:
    """The result of a call that ends in `(out, capacity, needed)`."""
    needed = ffi.new("size_t *")
    check(function(*arguments, NULL, 0, needed))
    out = np.empty(needed[0], dtype)
    check(function(*arguments, ffi.cast("void *", out.ctypes.data), len(out), needed))
    return out[: needed[0]]


def text_result(function: Function, *arguments: object) -> str:
    return array_result(np.uint8, function, *arguments).tobytes().removesuffix(b"\0").decode()


def from_c_string(text: Pointer) -> str:
    return cast(bytes, ffi.string(text)).decode()


def c_string(text: str) -> Pointer:
    if not isinstance(text, str):
        raise TypeError(f"{text!r} is not a string")
    if "\0" in text:
        raise ValueError(f"{text!r} has a NUL character")
    return ffi.new("char[]", text.encode())


def c_path(path: FilePath) -> Pointer:
    return c_string(os.fspath(path))
