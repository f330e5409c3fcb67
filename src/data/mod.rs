//! The caller's tables: those that are read in place, and those that take results.

mod batch;
mod infer;
mod input;
mod output;

use ndarray::{ArrayView2, ArrayViewMut2};

pub(crate) use batch::{Batch, Rows, Visits};
pub(crate) use infer::categories_in;
pub use infer::infer_variables;
pub use input::Data;
pub use output::{DataMut, Input};

/// A type that a table's cells may have.
pub trait Element: Copy {
    /// Wraps a view of such cells.
    fn data(view: ArrayView2<'_, Self>) -> Data<'_>;
    /// The cell as the engine reads it.
    fn to_f64(self) -> f64;
    /// Wraps a view to write such cells to.
    fn data_mut(view: ArrayViewMut2<'_, Self>) -> DataMut<'_>;
    /// A result as a cell, if the type can hold it. `f32` may round.
    fn from_f64(value: f64) -> Option<Self>;
}

macro_rules! elements {
    ($($type:ty => $variant:ident, $holds:expr);+) => {$(
        impl Element for $type {
            fn data(view: ArrayView2<'_, Self>) -> Data<'_> {
                Data::$variant(view)
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            fn data_mut(view: ArrayViewMut2<'_, Self>) -> DataMut<'_> {
                DataMut::$variant(view)
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Option<Self> {
                $holds(value, (value as Self).to_f64()).then_some(value as Self)
            }
        }
    )+};
}
elements!(f32 => F32, has_range; f64 => F64, has_range; u8 => U8, is_exact; i32 => I32, is_exact; i64 => I64, is_exact);

fn has_range(value: f64, held: f64) -> bool {
    held.is_finite() == value.is_finite()
}

/// 2⁶³ passes for the greatest `i64`, which is read as it.
fn is_exact(value: f64, held: f64) -> bool {
    held == value
}
