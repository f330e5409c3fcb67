//! Matrix products of logarithms.

use libc::size_t;
use ndarray::{ArrayView3, ArrayViewMut3};
use safer_ffi::prelude::repr_c;

use super::error::{bspn_error, guard};
use super::options::nonzero;
use super::pointer::{Output, Span, slice, span};
use crate::base::error::{Error, Result, ensure, error};
use crate::numeric::log_matmul::log_matmul;

/// Flag of `bspn_log_matmul`: each matrix of `a` is stored as k x m.
pub const BSPN_TRANSPOSE_A: u32 = 1;
/// Flag of `bspn_log_matmul`: each matrix of `b` is stored as n x k.
pub const BSPN_TRANSPOSE_B: u32 = 2;

/// `out[i] = log(exp(a[i]) exp(b[i]))` for i < batch, on the CPU. Matrices are row-major; after transposing,
/// `a[i]` is m x k, `b[i]` is k x n and `out[i]` is m x n. Entries may be -inf and lie any distance apart,
/// but NaN and +inf are refused. `threads` is as in `bspn_device_options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_log_matmul(
    a: *const f32,
    b: *const f32,
    out: *mut f32,
    batch: size_t,
    m: size_t,
    k: size_t,
    n: size_t,
    transpose: u32,
    threads: size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        ensure!(
            transpose & !(BSPN_TRANSPOSE_A | BSPN_TRANSPOSE_B) == 0,
            Argument,
            "transpose is {transpose}, which is no combination of BSPN_TRANSPOSE_*"
        );
        let shape = [batch, m, n];
        let len = count("out", shape)?;
        // SAFETY: the three arrays have the sizes that their shapes give, and `a` and `b` are all the input.
        unsafe {
            let (a, a_span) = operand("a", a, [batch, m, k], transpose & BSPN_TRANSPOSE_A != 0)?;
            let (b, b_span) = operand("b", b, [batch, k, n], transpose & BSPN_TRANSPOSE_B != 0)?;
            Output::new(out, len).fill(len, &[a_span, b_span], |out| {
                let out = ArrayViewMut3::from_shape(shape, out).map_err(|_| too_large("out", shape))?;
                log_matmul(a, b, out, nonzero(threads))
            })
        }
    })
}

/// A view of `shape`, whichever way its matrices are stored.
///
/// # Safety
/// As for [`slice`], with as many values as `shape` holds.
unsafe fn operand<'a>(
    name: &str,
    pointer: *const f32,
    shape: [usize; 3],
    is_transposed: bool,
) -> Result<(ArrayView3<'a, f32>, Span)> {
    let len = count(name, shape)?;
    let axes = if is_transposed { [0, 2, 1] } else { [0, 1, 2] };
    // SAFETY: the caller's promise is the same.
    let values = unsafe { slice(name, pointer, len) }?;
    let stored = ArrayView3::from_shape(axes.map(|axis| shape[axis]), values);
    Ok((stored.map_err(|_| too_large(name, shape))?.permuted_axes(axes), span(name, pointer, len)?))
}

fn count(name: &str, shape: [usize; 3]) -> Result<usize> {
    shape.into_iter().try_fold(1, usize::checked_mul).ok_or_else(|| too_large(name, shape))
}

fn too_large(name: &str, shape: [usize; 3]) -> Error {
    error!(Argument, "{name} cannot have the shape {shape:?}: too large")
}
