//! The caller's matrices as array views, and its variables.

use libc::{c_void, ptrdiff_t, size_t};
use ndarray::{ArrayView2, Axis, ShapeBuilder};

use super::error::{unknown, unsupported};
use super::pointer::{Span, required, slice, span};
use crate::error::{ensure, error};
use crate::limits::MAX_VARIABLES;
use crate::{Data, Element, Result, Variable};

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
/// Family: a real number.
pub const BSPN_GAUSSIAN: u32 = 4;

/// A table with one observation per row, read in place: cell (r, c) is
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

/// A column, and the family of its leaves.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_variable {
    /// `BSPN_INDICATOR`, `BSPN_CATEGORICAL`, `BSPN_BINOMIAL`, `BSPN_POISSON` or `BSPN_GAUSSIAN`.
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

/// A checked matrix.
pub(super) struct Table<'a> {
    pub(super) data: Data<'a>,
    pub(super) span: Span,
}

impl<'a> Table<'a> {
    /// # Safety
    /// A `matrix` that passes [`span`] is readable, and the cells that it describes stay unchanged for `'a`.
    pub(super) unsafe fn new(name: &str, matrix: *const bspn_matrix) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        required(name, unsafe { Self::optional(name, matrix) }?)
    }

    /// # Safety
    /// As for [`Self::new`].
    pub(super) unsafe fn optional(name: &str, matrix: *const bspn_matrix) -> Result<Option<Self>> {
        if matrix.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller vouches for the struct, and for cells of the type that it names.
        let table = unsafe {
            let matrix = slice(name, matrix, 1)?[0];
            match matrix.r#type {
                _ if matrix.memory != 0 => Err(unsupported("memory", matrix.memory)),
                BSPN_F32 => Self::of::<f32>(matrix),
                BSPN_F64 => Self::of::<f64>(matrix),
                BSPN_U8 => Self::of::<u8>(matrix),
                BSPN_I32 => Self::of::<i32>(matrix),
                BSPN_I64 => Self::of::<i64>(matrix),
                other => Err(unknown("type", other, "BSPN_F32 to BSPN_I64")),
            }
        };
        table.map(Some).map_err(|error| error.within(name))
    }

    /// # Safety
    /// The cells are `T`s in one allocation, and stay unchanged for `'a`.
    unsafe fn of<T: Element + 'a>(matrix: bspn_matrix) -> Result<Self> {
        let bspn_matrix { rows, cols, row_stride, col_stride, .. } = matrix;
        let too_large = || {
            error!(
                Argument,
                "{rows} rows and {cols} cols with strides {row_stride} and {col_stride} overflow"
            )
        };
        if rows == 0 || cols == 0 {
            let view = ArrayView2::<T>::from_shape((rows, cols), &[]).map_err(|_| too_large())?;
            return Ok(Self { data: view.into(), span: 0..0 });
        }
        let first = matrix.data.cast::<T>();
        span("the data pointer", first, 1)?;

        // ndarray starts from the lowest address with strides that are not negative, and then flips axes.
        let axes = [(rows, row_stride), (cols, col_stride)];
        let axes = axes.map(|(len, stride)| (len, if len == 1 { 0 } else { stride }));
        let (before, cells) = extent(axes).ok_or_else(too_large)?;
        let lowest = first.wrapping_sub(before);
        let span = span("", lowest, cells).map_err(|_| too_large())?;
        let strides = axes.map(|(_, stride)| stride.unsigned_abs());
        // SAFETY: every cell lies in `span`, which is aligned and no longer than `isize::MAX` bytes, and
        // `extent` checked their count. A view that only reads may visit a cell twice.
        let mut view = unsafe { ArrayView2::from_shape_ptr([rows, cols].strides(strides), lowest) };
        for (axis, _) in axes.iter().enumerate().filter(|(_, (_, stride))| *stride < 0) {
            view.invert_axis(Axis(axis));
        }
        Ok(Self { data: view.into(), span })
    }
}

/// How many elements lie before cell (0, 0), and how many from the lowest cell through the highest. `None`
/// if that, or the number of cells, overflows.
fn extent(axes: [(usize, isize); 2]) -> Option<(usize, usize)> {
    isize::try_from(axes[0].0.checked_mul(axes[1].0)?).ok()?;
    axes.into_iter().try_fold((0, 1_usize), |(before, total), (len, stride)| {
        let reach = (len - 1).checked_mul(stride.unsigned_abs())?;
        let total = total.checked_add(reach)?;
        Some((if stride < 0 { before + reach } else { before }, total))
    })
}

/// # Safety
/// As for [`slice`].
pub(super) unsafe fn read_variables(variables: *const bspn_variable, count: usize) -> Result<Vec<Variable>> {
    ensure!(count <= MAX_VARIABLES, Structure, "{count} variables exceed the limit of {MAX_VARIABLES}");
    // SAFETY: the caller's promise is the same.
    let variables = unsafe { slice("variables", variables, count) }?;
    let convert = |(column, &bspn_variable { family, num_values })| match family {
        BSPN_INDICATOR => Ok(Variable::Indicator(num_values)),
        BSPN_CATEGORICAL => Ok(Variable::Categorical(num_values)),
        BSPN_BINOMIAL => Ok(Variable::Binomial(num_values)),
        BSPN_POISSON => Ok(Variable::Poisson),
        BSPN_GAUSSIAN => Ok(Variable::Gaussian),
        _ => Err(unknown(&format!("variable {column}: family"), family, "BSPN_INDICATOR to BSPN_GAUSSIAN")),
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
        };
        Self { family, num_values: variable.num_values().unwrap_or(0) }
    }
}
