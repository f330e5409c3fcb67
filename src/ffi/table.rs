//! Tables with names, and the tables that are made from them.

use libc::{c_char, size_t};
use safer_ffi::prelude::repr_c;

use super::data::{BSPN_F64, bspn_matrix, bspn_row_major};
use super::error::{bspn_error, guard_or};
use super::matrix::Matrix;
use super::pointer::{new_handle, optional_slice, required, texts};
use super::schema::{bspn_schema, read_kind};
use crate::base::error::Result;
use crate::table::{Schema, Table};

/// A schema and a matrix of doubles, which every query takes as it is. It is immutable, and any thread may use it. It
/// loses nothing that it read: only a model's schema pools labels and leaves columns out.
pub struct bspn_table {
    pub(super) table: Table,
    schema: bspn_schema,
}

impl bspn_table {
    pub(super) fn new(table: Table) -> Self {
        Self { schema: bspn_schema::new(table.schema().clone()), table }
    }
}

pub(super) fn read_table<'a>(name: &str, table: Option<&'a bspn_table>) -> Result<&'a Table> {
    required(name, table).map(|handle| &handle.table)
}

/// Copies the cells: the way back from samples and fills to labels and dates. A cell whose gap flag is 1 becomes missing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_table_new(
    schema: Option<&bspn_schema>,
    cells: *const bspn_matrix,
    out: *mut Option<repr_c::Box<bspn_table>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `cells` describes its cells, and `out` is writable.
    unsafe {
        new_handle(out, || {
            Table::new(&required("schema", schema)?.schema, Matrix::new("cells", cells)?.data)
                .map(bspn_table::new)
        })
    }
}

/// The table in another schema's columns and codes, such as a model's. Columns are matched by name and labels by text,
/// in any order. Extra columns are passed over, and an absent one is an error that names it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_table_conform(
    table: Option<&bspn_table>,
    schema: Option<&bspn_schema>,
    out: *mut Option<repr_c::Box<bspn_table>>,
) -> Option<repr_c::Box<bspn_error>> {
    let conform =
        || read_table("table", table)?.conform(&required("schema", schema)?.schema).map(bspn_table::new);
    // SAFETY: `out` is writable.
    unsafe { new_handle(out, conform) }
}

/// `table` with only its gaps taken from `fills`, by name, so that ids and rare labels survive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_table_fill(
    table: Option<&bspn_table>,
    fills: Option<&bspn_table>,
    out: *mut Option<repr_c::Box<bspn_table>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe {
        new_handle(out, || read_table("table", table)?.fill(read_table("fills", fills)?).map(bspn_table::new))
    }
}

/// Some of the columns, in this order. `kinds` is NULL, or overrides what was inferred: postcodes as labels, say.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_table_select(
    table: Option<&bspn_table>,
    names: *const *const c_char,
    kinds: *const u32,
    count: size_t,
    out: *mut Option<repr_c::Box<bspn_table>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `names` has `count` strings, `kinds` as many elements, and `out` is writable.
    unsafe {
        new_handle(out, || {
            Schema::check_size(count)?;
            let (names, kinds) = (texts("names", names, count)?, optional_slice("kinds", kinds, count)?);
            let with_kind =
                |(place, name)| Ok((name, kinds.map(|kinds| read_kind(kinds[place])).transpose()?));
            let columns = names.into_iter().enumerate().map(with_kind).collect::<Result<Vec<_>>>()?;
            read_table("table", table)?.select(&columns).map(bspn_table::new)
        })
    }
}

/// Appends a gap flag for each column that has gaps, so that a model learns where they occur: samples then have gaps,
/// and counts can ask IS NULL. Readers given such a schema fill the flags in, and writers leave them out. In a query,
/// an observed cell, a bound or a value weight implies that its column's flag is 0. `bspn_impute`, `bspn_quantiles`
/// and `bspn_posterior` take the flag of a cell that they predict as 0, and the first returns it so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_table_flag_gaps(
    table: Option<&bspn_table>,
    out: *mut Option<repr_c::Box<bspn_table>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { new_handle(out, || read_table("table", table)?.flag_gaps().map(bspn_table::new)) }
}

/// Its schema, or NULL for NULL. It is valid for as long as the table, and is not to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_table_schema(table: Option<&bspn_table>) -> Option<&bspn_schema> {
    table.map(|handle| &handle.schema)
}

/// Its cells as doubles, row after row, or no cells for NULL. They are valid for as long as the table.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_table_cells(table: Option<&bspn_table>) -> bspn_matrix {
    match table.map(|handle| handle.table.cells()) {
        Some(cells) => bspn_row_major(cells.as_ptr().cast(), BSPN_F64, cells.nrows(), cells.ncols()),
        None => bspn_row_major(std::ptr::null(), BSPN_F64, 0, 0),
    }
}

/// Frees a table. The tables and models that were made from it are unaffected.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_table_free(table: Option<repr_c::Box<bspn_table>>) {
    guard_or((), || drop(table));
}
