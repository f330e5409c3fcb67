//! Tables in CSV files.

use libc::{c_char, size_t};
use safer_ffi::prelude::repr_c;

use super::error::{bspn_error, guard};
use super::options::{self, Options, nonzero};
use super::pointer::{Text, new_handle, text_at, texts, utf8};
use super::schema::bspn_schema;
use super::table::{bspn_table, read_table};
use crate::base::error::{Result, error};
use crate::io::CsvOptions;
use crate::table::Table;
use crate::table::spelling::number::DecimalMark;
use crate::table::spelling::time::DateOrder;

/// Settles what a CSV file leaves open. Each field after `size` defaults to 0: as the file shows, or else an error that
/// names the field.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_csv_options {
    pub size: size_t,
    /// An ASCII character.
    pub separator: u32,
    /// 1: the first line, below any title, holds names. 2: it holds cells.
    pub header: u32,
    /// 1: day first. 2: month first.
    pub date_order: u32,
    /// '.' or ','.
    pub decimal: u32,
    /// NULL: the usual words, such as NA and ?. Otherwise the only text, besides none, that means missing.
    pub missing: *const c_char,
    /// The names of columns to read as labels, whatever they hold. They are not used with a schema.
    pub labels: *const *const c_char,
    pub num_labels: size_t,
}

// SAFETY: the four `u32`s fill whole words, and the pointers are raw.
unsafe impl Options for bspn_csv_options {
    const INIT: &str = "bspn_csv_options_init";
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        separator: 0,
        header: 0,
        date_order: 0,
        decimal: 0,
        missing: std::ptr::null(),
        labels: std::ptr::null(),
        num_labels: 0,
    };
}

/// The choice that a field's value stands for, or none for 0.
fn one_of<T: Copy>(field: &str, value: u32, choices: [(u32, T); 2]) -> Result<Option<T>> {
    let [(first, _), (second, _)] = choices;
    let choose = |value| choices.into_iter().find_map(|(own, choice)| (own == value).then_some(choice));
    let unknown = || error!(Argument, "{field} is {value}, not 0, {first} or {second}");
    nonzero(value).map(|value| choose(value).ok_or_else(unknown)).transpose()
}

/// Sets the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_csv_options_init(options: *mut bspn_csv_options, size: size_t) {
    // SAFETY: `options` has `size` bytes.
    unsafe { options::init(options, size) }
}

/// Reads a CSV file. With `schema` NULL, the kinds and labels come from the data. Otherwise the table has that schema,
/// as by `bspn_table_conform`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_table_read_csv(
    path: Text,
    schema: Option<&bspn_schema>,
    options: *const bspn_csv_options,
    out: *mut Option<repr_c::Box<bspn_table>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `options` describes itself and its strings, and `out` is writable.
    unsafe {
        new_handle(out, || {
            let given = options::read("options", options)?;
            let not_ascii = |_| error!(Argument, "separator is {}, which is not ASCII", given.separator);
            let options = CsvOptions {
                separator: nonzero(u8::try_from(given.separator).map_err(not_ascii)?),
                header: one_of("header", given.header, [(1, true), (2, false)])?,
                date_order: one_of(
                    "date_order",
                    given.date_order,
                    [(1, DateOrder::DayFirst), (2, DateOrder::MonthFirst)],
                )?,
                decimal: one_of(
                    "decimal",
                    given.decimal,
                    [('.'.into(), DecimalMark::Point), (','.into(), DecimalMark::Comma)],
                )?,
                missing: text_at("missing", given.missing)?,
                labels: &texts("labels", given.labels, given.num_labels)?,
            };
            Table::read_csv(utf8("path", path)?, schema.map(|own| &own.schema), &options).map(bspn_table::new)
        })
    }
}

/// Writes a CSV file in UTF-8, with commas and a header, as atomically as `bspn_model_save`. Text that a spreadsheet
/// would run as a formula gets an apostrophe before it, which reading removes.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_table_write_csv(
    table: Option<&bspn_table>,
    path: Text,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| read_table("table", table)?.write_csv(utf8("path", path)?))
}
