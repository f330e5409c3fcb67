//! How C describes matrices and variables.

use libc::{c_void, ptrdiff_t, size_t};

use super::error::unknown;
use super::pointer::slice;
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_VARIABLES;
use crate::base::memory;
use crate::leaf::Variable;

/// Element type: `float`.
pub const BSPN_F32: u32 = 0;
/// Element type: `double`.
pub const BSPN_F64: u32 = 1;
/// Element type: `uint8_t`.
pub const BSPN_U8: u32 = 2;
/// Element type: `int32_t`.
pub const BSPN_I32: u32 = 3;
/// Element type: `int64_t`.
pub const BSPN_I64: u32 = 4;

/// Family: one node per value, which is 1 at that value and 0 elsewhere.
pub const BSPN_INDICATOR: u32 = 0;
/// Family: a probability per value. With two values, a Bernoulli variable.
pub const BSPN_CATEGORICAL: u32 = 1;
/// Family: the successes in `num_values - 1` trials.
pub const BSPN_BINOMIAL: u32 = 2;
/// Family: a count.
pub const BSPN_POISSON: u32 = 3;
/// Family: a real number, with a normal distribution in each leaf.
pub const BSPN_GAUSSIAN: u32 = 4;
/// Family: any number, with whatever distribution the data shows. The first training places its bins, which then
/// stay; a trainer places them again while it has seen only one value. Until a column has bins, its cells count as
/// missing, and its fills and samples are NaN.
pub const BSPN_HISTOGRAM: u32 = 5;

/// A table with one record per row, read in place: cell (r, c) is
/// `data[r * row_stride + c * col_stride]`. NaN means missing (marginalised out); integer matrices have no
/// missing cells. A value outside its variable's domain (-1, 0.5 or 7 for a binary variable, an infinity)
/// is `BSPN_ERROR_DATA`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_matrix {
    /// Cell (0, 0).
    pub data: *const c_void,
    /// `BSPN_F32`, `BSPN_F64`, `BSPN_U8`, `BSPN_I32` or `BSPN_I64`.
    pub r#type: u32,
    /// 0: the host's. Other values are reserved.
    pub memory: u32,
    pub rows: size_t,
    pub cols: size_t,
    /// In elements. Either stride may be zero or negative.
    pub row_stride: ptrdiff_t,
    pub col_stride: ptrdiff_t,
}

/// A table for results, described like a `bspn_matrix`; no two of its cells may be one element. A result that
/// its type cannot hold (0.5 or NaN in an integer, 1e300 in a `float`) is `BSPN_ERROR_DATA`. It may be the
/// call's input exactly, which fills that in place, and must not overlap it otherwise.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_matrix_mut {
    pub data: *mut c_void,
    pub r#type: u32,
    pub memory: u32,
    pub rows: size_t,
    pub cols: size_t,
    pub row_stride: ptrdiff_t,
    pub col_stride: ptrdiff_t,
}

/// A column, and the family of its leaves.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_variable {
    /// `BSPN_INDICATOR`, `BSPN_CATEGORICAL`, `BSPN_BINOMIAL`, `BSPN_POISSON`, `BSPN_GAUSSIAN` or
    /// `BSPN_HISTOGRAM`.
    pub family: u32,
    /// The first three families take the values 0 .. num_values-1. The others ignore it, and report 0.
    pub num_values: u32,
}

/// Describes a dense array that lies row after row.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_row_major(
    data: *const c_void,
    r#type: u32,
    rows: size_t,
    cols: size_t,
) -> bspn_matrix {
    bspn_matrix { data, r#type, memory: 0, rows, cols, row_stride: cols.cast_signed(), col_stride: 1 }
}

/// Describes a dense array for results that lies row after row.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_row_major_mut(
    data: *mut c_void,
    r#type: u32,
    rows: size_t,
    cols: size_t,
) -> bspn_matrix_mut {
    bspn_matrix_mut { data, r#type, memory: 0, rows, cols, row_stride: cols.cast_signed(), col_stride: 1 }
}

/// # Safety
/// As for [`slice`].
pub(super) unsafe fn read_variables(variables: *const bspn_variable, count: usize) -> Result<Vec<Variable>> {
    ensure!(count <= MAX_VARIABLES, Structure, "{count} variables exceed the limit of {MAX_VARIABLES}");
    // SAFETY: the caller's promise is the same.
    let variables = unsafe { slice("variables", variables, count) }?;
    // The callers keep a few copies.
    memory::ensure_room(8 * size_of_val(variables), "the variables")?;
    let convert = |(column, &bspn_variable { family, num_values })| match family {
        BSPN_INDICATOR => Ok(Variable::Indicator(num_values)),
        BSPN_CATEGORICAL => Ok(Variable::Categorical(num_values)),
        BSPN_BINOMIAL => Ok(Variable::Binomial(num_values)),
        BSPN_POISSON => Ok(Variable::Poisson),
        BSPN_GAUSSIAN => Ok(Variable::Gaussian),
        BSPN_HISTOGRAM => Ok(Variable::Histogram),
        _ => Err(unknown(&format!("variable {column}: family"), family, "BSPN_INDICATOR to BSPN_HISTOGRAM")),
    };
    variables.iter().enumerate().map(convert).collect()
}

impl From<Variable> for bspn_variable {
    fn from(variable: Variable) -> Self {
        let family = match variable {
            Variable::Indicator(_) => BSPN_INDICATOR,
            Variable::Categorical(_) => BSPN_CATEGORICAL,
            Variable::Binomial(_) => BSPN_BINOMIAL,
            Variable::Poisson => BSPN_POISSON,
            Variable::Gaussian => BSPN_GAUSSIAN,
            Variable::Histogram => BSPN_HISTOGRAM,
        };
        Self { family, num_values: variable.num_values().unwrap_or(0) }
    }
}
