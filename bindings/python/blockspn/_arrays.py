"""NumPy arrays as the library's matrices. A pointer from here is valid while the caller holds the array."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._c import NULL, Pointer, ffi, lib

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]

ELEMENT_TYPES: dict[np.dtype[Any], int] = {
    np.dtype(np.float32): lib.BSPN_F32,
    np.dtype(np.float64): lib.BSPN_F64,
    np.dtype(np.uint8): lib.BSPN_U8,
    np.dtype(np.bool_): lib.BSPN_U8,
    np.dtype(np.int32): lib.BSPN_I32,
    np.dtype(np.int64): lib.BSPN_I64,
}
# Looking a type up by its name would take longer than describing the array.
MATRIX, MATRIX_MUT = ffi.typeof("bspn_matrix *"), ffi.typeof("bspn_matrix_mut *")
DOUBLES = ffi.typeof("double[]")


def readable(data: object) -> Array:
    """The array itself if the library can read it in place, and otherwise a copy."""
    if type(data) is np.ndarray and data.dtype in ELEMENT_TYPES and data.flags.aligned:
        return data
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, readable(data.data))
    array = np.asarray(data)
    if array.dtype.kind not in "biufO" or array.ndim == 0:
        found = f"holds {array.dtype}" if array.ndim else f"is a {type(data).__name__}"
        raise TypeError(f"the data {found}, but must be an array of real numbers, a Table or a data frame")
    return np.require(array, array.dtype if array.dtype in ELEMENT_TYPES else np.float64, "A")


def matrix(array: Array | None, c_type: object = MATRIX) -> Pointer:
    """Describes an array that `readable` returned."""
    if array is None:
        return NULL
    if array.ndim != 2:
        raise ValueError(f"the data has the shape {array.shape}, not (rows, columns)")
    rows, cols = array.shape
    if array.flags.c_contiguous:
        # `array.ctypes` is several times slower, which matters for a single row.
        return ffi.new(c_type, (ffi.from_buffer(array), ELEMENT_TYPES[array.dtype], 0, rows, cols, cols, 1))
    strides = [stride // array.itemsize for stride in array.strides]
    start = ffi.cast("void *", array.ctypes.data)
    return ffi.new(c_type, (start, ELEMENT_TYPES[array.dtype], 0, rows, cols, *strides))


def matrix_mut(out: Array) -> Pointer:
    """Describes an array for results. A copy would not do."""
    is_usable = isinstance(out, np.ndarray) and out.dtype in ELEMENT_TYPES and out.dtype != np.bool_
    if not (is_usable and out.flags.aligned and out.flags.writeable):
        raise TypeError("out must be a writable, aligned array of float32, float64, uint8, int32 or int64")
    return matrix(out, MATRIX_MUT)


def doubles(values: ArrayLike) -> Pointer:
    """A `double[]`, which keeps its memory alive."""
    return ffi.from_buffer(DOUBLES, np.require(values, np.float64, ["C", "A"]))


def row_weights(weights: ArrayLike | None, rows: int) -> Pointer:
    if weights is None:
        return NULL
    if np.shape(weights) != (rows,):
        raise ValueError(f"the weights have the shape {np.shape(weights)}, but there are {rows} rows")
    return doubles(weights)


class Borrowed:
    """Shows NumPy a matrix of doubles that lives as long as `owner`."""

    def __init__(self, cells: Pointer, owner: object) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": np.dtype(np.float64).str,
            "data": (int(ffi.cast("uintptr_t", cells.data)), True),
            "shape": (cells.rows, cells.cols),
            "strides": (8 * cells.row_stride, 8 * cells.col_stride),
        }
