"""The matrix product in log space."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._c import check, ffi, lib


def log_matmul(a: ArrayLike, b: ArrayLike, *, threads: int | None = None) -> NDArray[np.float32]:
    """`log(exp(a) @ exp(b))` in float32, for matrices or equally shaped stacks of them. Entries may be -inf."""
    left, right = np.asarray(a), np.asarray(b)
    if min(left.ndim, right.ndim) < 2 or (*left.shape[:-2], left.shape[-1]) != right.shape[:-1]:
        raise ValueError(f"the shapes {left.shape} and {right.shape} are not (..., m, k) and (..., k, n)")
    *stack, m, k = left.shape
    out = np.empty((*stack, m, right.shape[-1]), np.float32)
    transpose, buffers = 0, []
    for factor, flag in ((left, lib.BSPN_TRANSPOSE_A), (right, lib.BSPN_TRANSPOSE_B), (out, 0)):
        is_transposed = not factor.flags.c_contiguous and factor.mT.flags.c_contiguous
        transpose |= flag if is_transposed else 0
        buffers.append(
            ffi.from_buffer("float[]", np.require(factor.mT if is_transposed else factor, "f4", ["C", "A"]))
        )
    check(lib.bspn_log_matmul(*buffers, math.prod(stack), m, k, right.shape[-1], transpose, threads or 0))
    return out
