//! The caller's table, read in place.

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, s};

use super::Element;
use crate::base::error::{Error, ErrorKind, Result, ensure};
use crate::leaf::{Domain, Variable};

/// A borrowed table with one record per row, in any memory layout. NaN means missing.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the variants are named after their element types")]
pub enum Data<'a> {
    F32(ArrayView2<'a, f32>),
    F64(ArrayView2<'a, f64>),
    U8(ArrayView2<'a, u8>),
    I32(ArrayView2<'a, i32>),
    I64(ArrayView2<'a, i64>),
}

impl<'a, T: Element> From<ArrayView2<'a, T>> for Data<'a> {
    fn from(view: ArrayView2<'a, T>) -> Self {
        T::data(view)
    }
}

impl<'a, T: Element> From<&'a Array2<T>> for Data<'a> {
    fn from(array: &'a Array2<T>) -> Self {
        T::data(array.view())
    }
}

/// Evaluates an expression on the view inside a [`Data`], whatever its element type.
macro_rules! with_view {
    ($data:expr, $view:ident => $body:expr) => {
        match $data {
            Data::F32($view) => $body,
            Data::F64($view) => $body,
            Data::U8($view) => $body,
            Data::I32($view) => $body,
            Data::I64($view) => $body,
        }
    };
}

pub(super) use with_view;

impl Data<'_> {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        with_view!(self, view => view.nrows())
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        with_view!(self, view => view.ncols())
    }

    /// The same table under a shorter lifetime, which `ndarray` views do not coerce to by themselves.
    pub(crate) fn reborrow(&self) -> Data<'_> {
        with_view!(self, view => view.view().into())
    }

    /// Its only row, so many times.
    pub(crate) fn repeated(&self, rows: usize) -> Option<Data<'_>> {
        with_view!(self, view => view.broadcast((rows, view.ncols())).map(Data::from))
    }

    pub(crate) fn cell(&self, row: usize, column: usize) -> f64 {
        with_view!(self, view => view[(row, column)].to_f64())
    }

    /// Copies a row's cells into `out`, in column order.
    #[inline(always)]
    pub(crate) fn read_row<'o>(&self, row: usize, out: impl IntoIterator<Item = &'o mut f64>) {
        with_view!(self, view => {
            let cells = view.row(row);
            match cells.as_slice() {
                Some(cells) => out.into_iter().zip(cells).for_each(|(out, cell)| *out = cell.to_f64()),
                None => out.into_iter().enumerate().for_each(|(column, out)| *out = cells[column].to_f64()),
            }
        })
    }

    /// Copies one column's cells in some rows into `out`.
    #[inline(always)]
    pub(crate) fn read_column(&self, rows: &[usize], column: usize, out: &mut [f64]) {
        with_view!(self, view => {
            let cells = view.column(column);
            out.iter_mut().zip(rows).for_each(|(out, &row)| *out = cells[row].to_f64());
        })
    }

    /// Copies some rows' cells into `out`, which has a line for each column and a lane for each row.
    #[inline(always)]
    pub(crate) fn read_tile<const L: usize>(&self, rows: &[usize], out: &mut [[f64; L]]) {
        /// Columns whose lines stay in the first-level cache while each row is read.
        const BAND: usize = 16;
        with_view!(self, view => {
            if L > 1 && view.stride_of(Axis(1)) != 1 {
                for (out, cells) in out.iter_mut().zip(view.columns()) {
                    out.iter_mut().zip(rows).for_each(|(out, &row)| *out = cells[row].to_f64());
                }
            } else if L > 1 {
                let mut lines = [&[][..]; L];
                for (line, &row) in lines.iter_mut().zip(rows) {
                    *line = view.row(row).to_slice().unwrap_or_default();
                }
                for (band, out) in out.chunks_mut(BAND).enumerate() {
                    for (lane, line) in lines.iter().enumerate().take(rows.len()) {
                        out.iter_mut().zip(&line[band * BAND..]).for_each(|(out, cell)| out[lane] = cell.to_f64());
                    }
                }
            } else {
                self.read_row(rows[0], out.as_flattened_mut());
            }
        })
    }

    pub(crate) fn row_bytes(&self) -> usize {
        fn of<T>(view: &ArrayView2<T>) -> usize {
            view.ncols() * size_of::<T>()
        }
        with_view!(self, view => of(view))
    }

    /// Copies as many of these rows as fill `out`, which must be aligned for their type.
    pub(crate) fn pack(&self, rows: impl Iterator<Item = usize>, out: &mut [u8]) {
        fn copy<T: Copy>(cells: ArrayView1<T>, out: &mut [T]) {
            cells.assign_to(out);
        }
        with_view!(self, view => {
            for (out, row) in bytemuck::cast_slice_mut(out).chunks_mut(view.ncols()).zip(rows) {
                copy(view.row(row), out);
            }
        })
    }

    pub(crate) fn check_columns(&self, variables: &[Variable]) -> Result<()> {
        let (columns, expected) = (self.columns(), variables.len());
        ensure!(
            columns == expected,
            Data,
            "the data has {columns} columns but the model has {expected} variables"
        );
        Ok(())
    }

    /// Refuses the first cell that lies outside its variable's domain, but for those of one column.
    pub(crate) fn check_cells(&self, variables: &[Variable], ignored: Option<usize>) -> Result<()> {
        /// Cells that are looked at together: few enough to stay in cache.
        const BAND: usize = 1 << 15;
        let band_rows = (BAND / variables.len()).max(32);
        for first in (0..self.rows()).step_by(band_rows) {
            let mut rows = first..self.rows().min(first + band_rows);
            let mut start = 0;
            let is_valid = variables.chunk_by(|a, b| a == b).all(|alike| {
                start += alike.len();
                let part = s![rows.clone(), start - alike.len()..start];
                with_view!(self, view => admits_all(alike[0].domain(), view.slice(part)))
            });
            if !is_valid {
                rows.try_for_each(|row| self.check_row(row, variables, ignored))?;
            }
        }
        Ok(())
    }

    /// Refuses the first cell of a row that lies outside its variable's domain.
    pub(crate) fn check_row(&self, row: usize, variables: &[Variable], ignored: Option<usize>) -> Result<()> {
        let is_bad = |(column, cell): (usize, f64)| {
            !variables[column].domain().admits(cell) && Some(column) != ignored
        };
        let bad = with_view!(self, view => view.row(row).iter().map(|cell| cell.to_f64()).enumerate().position(is_bad));
        let Some(column) = bad else { return Ok(()) };
        let message = format!("{:?} is not {}", self.cell(row, column), variables[column].domain());
        Err(Error::new(ErrorKind::Data, message).at(row, Some(column)))
    }
}

fn admits_all<T: Element>(domain: Domain, cells: ArrayView2<T>) -> bool {
    let of_slice = |cells: &[T]| {
        dispatch!(Level::new(), _ => {
            let mut refused = 0u64;
            for cell in cells {
                refused |= u64::from(!domain.admits(cell.to_f64()));
            }
            refused == 0
        })
    };
    if let Some(cells) = cells.as_slice_memory_order() {
        return of_slice(cells);
    }
    let is_by_row = cells.ncols() >= 16 && cells.stride_of(Axis(1)) == 1;
    cells.lanes(Axis(is_by_row.into())).into_iter().all(|line| match line.as_slice() {
        Some(line) => of_slice(line),
        None => line.fold(true, |all, cell| all & domain.admits(cell.to_f64())),
    })
}
