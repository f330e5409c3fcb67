//! The caller's tables of results.

use ndarray::{Array2, ArrayViewMut2, Axis};

use super::{Data, Element};
use crate::base::error::{Result, ensure, error};

/// A table for results, in any memory layout. A result that its type cannot hold is an error.
#[derive(Debug)]
#[expect(missing_docs, reason = "the variants are named after their element types")]
pub enum DataMut<'a> {
    F32(ArrayViewMut2<'a, f32>),
    F64(ArrayViewMut2<'a, f64>),
    U8(ArrayViewMut2<'a, u8>),
    I32(ArrayViewMut2<'a, i32>),
    I64(ArrayViewMut2<'a, i64>),
}

impl<'a, T: Element> From<ArrayViewMut2<'a, T>> for DataMut<'a> {
    fn from(view: ArrayViewMut2<'a, T>) -> Self {
        T::data_mut(view)
    }
}

impl<'a, T: Element> From<&'a mut Array2<T>> for DataMut<'a> {
    fn from(array: &'a mut Array2<T>) -> Self {
        T::data_mut(array.view_mut())
    }
}

/// The rows that a query with tables for results reads.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    /// A table of their own.
    Table(Data<'a>),
    /// What one of the call's outputs, counted from 0, holds beforehand: filling in place.
    Output(usize),
}

impl<'a, T: Into<Data<'a>>> From<T> for Input<'a> {
    fn from(table: T) -> Self {
        Self::Table(table.into())
    }
}

macro_rules! with_view {
    ($data:expr, $view:ident => $body:expr) => {
        match $data {
            DataMut::F32($view) => $body,
            DataMut::F64($view) => $body,
            DataMut::U8($view) => $body,
            DataMut::I32($view) => $body,
            DataMut::I64($view) => $body,
        }
    };
}

impl DataMut<'_> {
    /// The same cells, to read.
    pub fn view(&self) -> Data<'_> {
        with_view!(self, view => view.view().into())
    }

    pub(crate) fn reborrow(&mut self) -> DataMut<'_> {
        with_view!(self, view => view.view_mut().into())
    }

    pub(crate) fn check_shape(&self, name: &str, rows: usize, columns: usize) -> Result<()> {
        let own = with_view!(self, view => view.dim());
        ensure!(
            own == (rows, columns),
            Argument,
            "{name} has {} rows and {} columns, not {rows} and {columns}",
            own.0,
            own.1
        );
        Ok(())
    }

    /// Writes rows from `first` on.
    pub(crate) fn write<'r>(&mut self, first: usize, rows: impl Iterator<Item = &'r [f64]>) -> Result<()> {
        fn to<'r, T: Element>(
            view: &mut ArrayViewMut2<T>,
            first: usize,
            rows: impl Iterator<Item = &'r [f64]>,
        ) -> Result<()> {
            for (row, values) in (first..).zip(rows) {
                // A row is checked first, so that filling in place never leaves one half done.
                if let Some(column) = values.iter().position(|&value| T::from_f64(value).is_none()) {
                    let (value, name) = (values[column], std::any::type_name::<T>());
                    return Err(
                        error!(Data, "the result {value:?} does not fit in {name}").at(row, Some(column))
                    );
                }
                let mut cells = view.index_axis_mut(Axis(0), row);
                cells
                    .iter_mut()
                    .zip(values)
                    .for_each(|(cell, &value)| *cell = T::from_f64(value).unwrap_or(*cell));
            }
            Ok(())
        }
        with_view!(self, view => to(view, first, rows))
    }
}
