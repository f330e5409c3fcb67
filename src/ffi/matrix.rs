//! The caller's matrices as array views.

use ndarray::{ArrayBase, ArrayView, ArrayViewMut, Axis, Ix2, RawData, ShapeBuilder, StrideShape};

use super::data::{BSPN_F32, BSPN_F64, BSPN_I32, BSPN_I64, BSPN_U8, bspn_matrix, bspn_matrix_mut};
use super::error::{unknown, unsupported};
use super::pointer::{Span, required, slice, span};
use crate::base::error::{Result, ensure, error};
use crate::data::{Data, DataMut, Input};

/// Evaluates an expression with the Rust type of a checked matrix's cells.
macro_rules! with_type {
    ($matrix:expr, $name:ident => $body:expr) => {
        with_type!($matrix, $name => $body, BSPN_F32: f32, BSPN_F64: f64, BSPN_U8: u8, BSPN_I32: i32, BSPN_I64: i64)
    };
    ($matrix:expr, $name:ident => $body:expr, $($code:ident: $type:ty),+) => {
        match $matrix.r#type {
            _ if $matrix.memory != 0 => Err(unsupported("memory", $matrix.memory)),
            $($code => {
                type $name = $type;
                $body
            })+
            other => Err(unknown("type", other, "BSPN_F32 to BSPN_I64")),
        }
    };
}

/// A checked matrix to read.
pub(super) struct Matrix<'a> {
    pub(super) data: Data<'a>,
    pub(super) span: Span,
}

impl<'a> Matrix<'a> {
    /// # Safety
    /// A `matrix` that passes [`span`] is readable, and the cells that it describes stay unchanged for `'a`.
    pub(super) unsafe fn new(name: &str, matrix: *const bspn_matrix) -> Result<Self> {
        // SAFETY: the caller's promise is the same.
        required(name, unsafe { Self::optional(name, matrix) }?)
    }

    /// # Safety
    /// As for [`Self::new`].
    pub(super) unsafe fn optional(name: &str, matrix: *const bspn_matrix) -> Result<Option<Self>> {
        // SAFETY: the caller vouches for the struct, and for cells of the type that it names.
        unsafe {
            Cells::optional(name, matrix)?.map(|cells| Ok(Self { data: cells.read()?, span: cells.span }))
        }
        .transpose()
    }
}

/// A matrix as the caller passed it, with its parameter's name for messages.
pub(super) struct Argument<T> {
    pub name: &'static str,
    pub matrix: *const T,
}

/// A query's input and its outputs, which are checked against each other. `input` may be NULL.
///
/// # Safety
/// As for [`Matrix::new`], except that the outputs' cells are writable, and only through these views.
pub(super) unsafe fn for_filling<'a>(
    input: Argument<bspn_matrix>,
    outputs: &[Argument<bspn_matrix_mut>],
) -> Result<(Option<Input<'a>>, Vec<DataMut<'a>>)> {
    let read = |name, matrix: *const bspn_matrix_mut| {
        // SAFETY: the caller vouches for the structs, and the two kinds have one layout.
        required(name, unsafe { Cells::optional(name, matrix.cast()) }?)
    };
    let outputs: Vec<Cells> =
        outputs.iter().map(|output| read(output.name, output.matrix)).collect::<Result<_>>()?;
    // SAFETY: as above.
    let input = unsafe { Cells::optional(input.name, input.matrix) }?;
    let place = input.as_ref().and_then(|input| outputs.iter().position(|output| output.is(input)));
    for (index, output) in outputs.iter().enumerate() {
        ensure!(output.has_distinct_cells(), Argument, "{}: its strides make cells overlap", output.name);
        let others = outputs[..index].iter().chain(input.as_ref().filter(|_| place.is_none()));
        if let Some(other) = others.into_iter().find(|other| output.may_overlap(other)) {
            return Err(error!(Argument, "{} overlaps {}", output.name, other.name));
        }
    }
    // SAFETY: no cell belongs to two views, nor twice to an output.
    unsafe {
        let table = input.filter(|_| place.is_none()).map(|input| input.read()).transpose()?;
        let outputs = outputs.iter().map(|output| output.write()).collect::<Result<_>>()?;
        Ok((place.map(Input::Output).or(table.map(Input::Table)), outputs))
    }
}

/// A matrix whose cells all have addresses.
struct Cells<'n> {
    name: &'n str,
    matrix: bspn_matrix,
    /// Each axis's length and stride. One that takes no step has a stride of 0.
    axes: [(usize, isize); 2],
    /// The elements that lie before cell (0, 0).
    before: usize,
    element_bytes: usize,
    span: Span,
}

impl<'n> Cells<'n> {
    /// # Safety
    /// A `matrix` that passes [`span`] is readable.
    unsafe fn optional(name: &'n str, matrix: *const bspn_matrix) -> Result<Option<Self>> {
        if matrix.is_null() {
            return Ok(None);
        }
        // SAFETY: the caller's promise is the same.
        let matrix = unsafe { slice(name, matrix, 1) }?[0];
        with_type!(matrix, T => Self::of::<T>(name, matrix)).map(Some).map_err(|error| error.within(name))
    }

    fn of<T>(name: &'n str, matrix: bspn_matrix) -> Result<Self> {
        let bspn_matrix { rows, cols, row_stride, col_stride, .. } = matrix;
        let too_large = || {
            error!(
                Argument,
                "{rows} rows and {cols} cols with strides {row_stride} and {col_stride} overflow"
            )
        };
        let (first, is_empty) = (matrix.data.cast::<T>(), rows == 0 || cols == 0);
        span("the data pointer", first, usize::from(!is_empty))?;
        let axes = [(rows, row_stride), (cols, col_stride)];
        let axes = axes.map(|(len, stride)| (len, if len == 1 || is_empty { 0 } else { stride }));
        let (before, elements) = extent(axes).ok_or_else(too_large)?;
        let span = span("", first.wrapping_sub(before), if is_empty { 0 } else { elements })
            .map_err(|_| too_large())?;
        Ok(Self { name, matrix, axes, before, element_bytes: size_of::<T>(), span })
    }

    /// ndarray starts from the lowest address with strides that are not negative, and then flips axes.
    fn view<T, S: RawData>(
        &self,
        make: impl FnOnce(StrideShape<Ix2>, *mut T) -> ArrayBase<S, Ix2>,
    ) -> ArrayBase<S, Ix2> {
        let shape = self.axes.map(|axis| axis.0);
        if self.span.is_empty() {
            return make(shape.into(), std::ptr::dangling_mut());
        }
        let lowest = self.matrix.data.cast::<T>().cast_mut().wrapping_sub(self.before);
        let mut view = make(shape.strides(self.axes.map(|axis| axis.1.unsigned_abs())), lowest);
        (0..2).filter(|&axis| self.axes[axis].1 < 0).for_each(|axis| view.invert_axis(Axis(axis)));
        view
    }

    /// # Safety
    /// The cells have the matrix's type, lie in one allocation, and stay unchanged for `'a`.
    unsafe fn read<'a>(&self) -> Result<Data<'a>> {
        with_type!(self.matrix, T => {
            // SAFETY: every cell lies in `span`, which is aligned and no longer than `isize::MAX` bytes, and
            // `extent` checked their count. A view that only reads may visit a cell twice.
            let make = |shape, lowest: *mut T| unsafe { ArrayView::from_shape_ptr(shape, lowest) };
            Ok(self.view(make).into())
        })
    }

    /// # Safety
    /// As for [`Self::read`], but the cells are distinct, and are reached in no other way for `'a`.
    unsafe fn write<'a>(&self) -> Result<DataMut<'a>> {
        with_type!(self.matrix, T => {
            // SAFETY: as in `read`, and the caller vouches for the rest.
            let make = |shape, lowest: *mut T| unsafe { ArrayViewMut::from_shape_ptr(shape, lowest) };
            Ok(self.view(make).into())
        })
    }

    fn is(&self, other: &Self) -> bool {
        (self.matrix.data, self.matrix.r#type, self.axes)
            == (other.matrix.data, other.matrix.r#type, other.axes)
    }

    /// The lengths and the strides' sizes, the shorter stride first.
    fn nested(&self) -> [(usize, usize); 2] {
        let mut axes = self.axes.map(|(len, stride)| (len, stride.unsigned_abs()));
        axes.sort_unstable_by_key(|&(len, stride)| (len > 1, stride));
        axes
    }

    /// Whether each step along one axis clears the whole of the other.
    fn has_distinct_cells(&self) -> bool {
        let [(inner_len, inner), (outer_len, outer)] = self.nested();
        self.span.is_empty()
            || ((inner_len == 1 || inner > 0) && (outer_len == 1 || outer > (inner_len - 1) * inner))
    }

    /// False for matrices that lie apart, or that take turns, like the columns of one wider array.
    fn may_overlap(&self, other: &Self) -> bool {
        if self.span.end <= other.span.start || other.span.end <= self.span.start {
            return false;
        }
        let take_turns = |period: usize| {
            // The bytes that a matrix takes in each period.
            let run = |cells: &Self| {
                let steps = cells.nested().map(|(len, stride)| (len, stride * cells.element_bytes));
                let within = steps.into_iter().filter(|(_, step)| step % period != 0);
                within.map(|(len, step)| (len - 1) * step).sum::<usize>() + cells.element_bytes
            };
            let offset = (other.span.start % period + period - self.span.start % period) % period;
            run(self) <= offset && offset + run(other) <= period
        };
        let periods =
            [self, other].map(|cells| cells.nested().map(|(_, stride)| stride * cells.element_bytes));
        !periods.into_iter().flatten().any(|period| period > 0 && take_turns(period))
    }
}

/// How many elements lie before cell (0, 0), and how many from the lowest cell through the highest. `None`
/// if that, or the number of cells, overflows.
fn extent(axes: [(usize, isize); 2]) -> Option<(usize, usize)> {
    isize::try_from(axes[0].0.max(1).checked_mul(axes[1].0.max(1))?).ok()?;
    axes.into_iter().try_fold((0, 1_usize), |(before, total), (len, stride)| {
        let reach = len.saturating_sub(1).checked_mul(stride.unsigned_abs())?;
        let total = total.checked_add(reach)?;
        Some((if stride < 0 { before + reach } else { before }, total))
    })
}
