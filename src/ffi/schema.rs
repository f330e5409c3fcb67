//! Schemas: the names, kinds and labels of columns.

use std::ffi::CString;
use std::fmt::Write as _;
use std::io::Write as _;
use std::sync::atomic::AtomicPtr;
use std::sync::{Arc, OnceLock};

use libc::{c_char, size_t};
use safer_ffi::prelude::repr_c;

use super::error::{bspn_error, c_string, guard, guard_or, unknown};
use super::pointer::{Output, Text, new_handle, put, required, slice, text_at, texts, utf8};
use crate::base::error::{Result, error};
use crate::base::memory;
use crate::table::{Column, ColumnKind, Schema};

/// Column kind: a number. Numbers, dates and timestamps become histogram variables, and the rest categorical ones.
pub const BSPN_COLUMN_NUMBER: u32 = 0;
/// Column kind: the label's place in the list. One past the last stands for any other label, and is written `(other)`.
pub const BSPN_COLUMN_LABEL: u32 = 1;
/// Column kind: 0 or 1. If they were read as numbers, later data may hold any number, which queries take as unlikely.
pub const BSPN_COLUMN_BOOLEAN: u32 = 2;
/// Column kind: days since 1970.
pub const BSPN_COLUMN_DATE: u32 = 3;
/// Column kind: seconds since 1970, in UTC.
pub const BSPN_COLUMN_TIMESTAMP: u32 = 4;
/// Column kind: named `NAME IS NULL`, and 1 where column NAME is missing.
pub const BSPN_COLUMN_GAP_FLAG: u32 = 5;

/// One column of a schema.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_column {
    /// UTF-8, as are the labels.
    pub name: *const c_char,
    /// One of `BSPN_COLUMN_*`.
    pub kind: u32,
    pub num_labels: u32,
    /// Distinct. A boolean or a gap flag has two, its spellings of false and true, which may be left out when it is made.
    pub labels: *const *const c_char,
    /// Of a timestamp, or NULL.
    pub time_zone: *const c_char,
}

/// Named columns. It is immutable, and any thread may use it.
pub struct bspn_schema {
    pub(super) schema: Arc<Schema>,
    /// Per column, made when one is first asked for.
    strings: OnceLock<Vec<ColumnStrings>>,
}

/// What a [`bspn_column`] points to.
struct ColumnStrings {
    name: CString,
    /// Into the schema's labels, each of which ends in a NUL. They are never written: this type lets threads share them.
    labels: Vec<AtomicPtr<c_char>>,
    time_zone: Option<CString>,
}

impl bspn_schema {
    pub(super) fn new(schema: Arc<Schema>) -> Self {
        Self { schema, strings: OnceLock::new() }
    }

    fn column(&self, column: u32) -> Result<&Column> {
        let count = self.schema.columns().len();
        let absent = || error!(Argument, "column {column} does not exist: the schema has {count}");
        self.schema.columns().get(column as usize).ok_or_else(absent)
    }

    fn strings(&self) -> Result<&[ColumnStrings]> {
        if let Some(strings) = self.strings.get() {
            return Ok(strings);
        }
        Schema::check_size(self.schema.columns().len())?;
        let of_column = |column: &Column| {
            let labels = column.labels.pointers().map(|label| AtomicPtr::new(label.cast_mut().cast()));
            let (name, time_zone) = (c_string(column.name()), column.time_zone().map(c_string));
            Ok(ColumnStrings { name, labels: memory::collect(labels, "the labels")?, time_zone })
        };
        let strings = self.schema.columns().iter().map(of_column).collect::<Result<_>>()?;
        Ok(self.strings.get_or_init(|| strings))
    }
}

pub(super) fn read_kind(kind: u32) -> Result<ColumnKind> {
    match kind {
        BSPN_COLUMN_NUMBER => Ok(ColumnKind::Number),
        BSPN_COLUMN_LABEL => Ok(ColumnKind::Label),
        BSPN_COLUMN_BOOLEAN => Ok(ColumnKind::Boolean),
        BSPN_COLUMN_DATE => Ok(ColumnKind::Date),
        BSPN_COLUMN_TIMESTAMP => Ok(ColumnKind::Timestamp),
        BSPN_COLUMN_GAP_FLAG => Ok(ColumnKind::GapFlag),
        _ => Err(unknown("kind", kind, "BSPN_COLUMN_*")),
    }
}

fn kind_code(kind: ColumnKind) -> u32 {
    match kind {
        ColumnKind::Number => BSPN_COLUMN_NUMBER,
        ColumnKind::Label => BSPN_COLUMN_LABEL,
        ColumnKind::Boolean => BSPN_COLUMN_BOOLEAN,
        ColumnKind::Date => BSPN_COLUMN_DATE,
        ColumnKind::Timestamp => BSPN_COLUMN_TIMESTAMP,
        ColumnKind::GapFlag => BSPN_COLUMN_GAP_FLAG,
    }
}

/// # Safety
/// Its strings end in NULs, and `labels` has `num_labels` of them.
unsafe fn read_column(own: &bspn_column) -> Result<Column> {
    // SAFETY: the caller's promise is the same.
    unsafe {
        let mut column = Column::new(required("name", text_at("name", own.name)?)?, read_kind(own.kind)?);
        if own.num_labels > 0 {
            column = column.with_labels(texts("labels", own.labels, own.num_labels as usize)?)?;
        }
        if let Some(zone) = text_at("time_zone", own.time_zone)? {
            column = column.with_time_zone(zone);
        }
        Ok(column)
    }
}

/// Copies the columns. Their names must be distinct, and a gap flag needs its column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_schema_new(
    columns: *const bspn_column,
    count: size_t,
    out: *mut Option<repr_c::Box<bspn_schema>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `columns` has `count` elements, which describe their strings, and `out` is writable.
    unsafe {
        new_handle(out, || {
            Schema::check_size(count)?;
            let read = |(place, own)| {
                read_column(own).map_err(|error| error.within(format_args!("columns[{place}]")))
            };
            let columns =
                slice("columns", columns, count)?.iter().enumerate().map(read).collect::<Result<_>>()?;
            Ok(bspn_schema::new(Arc::new(Schema::new(columns)?)))
        })
    }
}

/// How many columns it has, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_schema_num_columns(schema: Option<&bspn_schema>) -> size_t {
    schema.map_or(0, |own| own.schema.columns().len())
}

/// One column. Its strings are valid for as long as the schema.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_schema_column(
    schema: Option<&bspn_schema>,
    column: u32,
    out: *mut bspn_column,
) -> Option<repr_c::Box<bspn_error>> {
    let describe = || {
        let schema = required("schema", schema)?;
        let kind = kind_code(schema.column(column)?.kind());
        let ColumnStrings { name, labels, time_zone } = &schema.strings()?[column as usize];
        Ok(bspn_column {
            name: name.as_ptr(),
            kind,
            num_labels: labels.len() as u32,
            labels: if labels.is_empty() { std::ptr::null() } else { labels.as_ptr().cast() },
            time_zone: time_zone.as_ref().map_or(std::ptr::null(), |zone| zone.as_ptr()),
        })
    };
    // SAFETY: `out` is writable.
    guard(|| unsafe { put("out", out, describe) })
}

/// The place of the column with this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_schema_find(
    schema: Option<&bspn_schema>,
    name: Text,
    out: *mut u32,
) -> Option<repr_c::Box<bspn_error>> {
    let find = || Ok(required("schema", schema)?.schema.find(utf8("name", name)?)? as u32);
    // SAFETY: `out` is writable.
    guard(|| unsafe { put("out", out, find) })
}

/// One field of a record as a cell: a label, a number with a decimal point, `true` or `false`, or a date or timestamp
/// such as `2020-01-31 09:30:00`. No text, `NA` and the like are missing, unless they are labels. It allocates nothing,
/// so a service can score record by record.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_schema_encode(
    schema: Option<&bspn_schema>,
    column: u32,
    text: *const c_char,
    len: size_t,
    out: *mut f64,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `text` has `len` bytes, and `out` is writable.
    guard(|| unsafe {
        put("out", out, || {
            let column = required("schema", schema)?.column(column)?;
            let field = str::from_utf8(slice("text", text.cast::<u8>(), len)?);
            let field = field.map_err(|_| error!(Argument, "text is not UTF-8"))?;
            if text.is_null() { Ok(f64::NAN) } else { column.encode(field) }
        })
    })
}

/// A cell as the text that `bspn_schema_encode` reads, which is empty if it is missing. `*needed` counts the NUL that
/// ends it. It allocates nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_schema_decode(
    schema: Option<&bspn_schema>,
    column: u32,
    cell: f64,
    out: *mut c_char,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    struct Length(usize);
    impl std::fmt::Write for Length {
        fn write_str(&mut self, text: &str) -> std::fmt::Result {
            self.0 += text.len();
            Ok(())
        }
    }
    guard(|| {
        let (text, mut length) = (required("schema", schema)?.column(column)?.decode(cell)?, Length(0));
        let unwritable = || error!(Data, "cannot spell {cell:?}");
        write!(length, "{text}\0").map_err(|_| unwritable())?;
        let spell = |mut out: &mut [u8]| write!(out, "{text}\0").map_err(|_| unwritable());
        // SAFETY: `out` has room for `capacity` bytes, `needed` is writable, and none of the caller's memory is read.
        unsafe {
            Output::new(out.cast(), capacity).sized(needed, length.0, |out| out.fill(length.0, &[], spell))
        }
    })
}

/// Frees a schema from `bspn_schema_new`. The tables and models that were given it keep what they need.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_schema_free(schema: Option<repr_c::Box<bspn_schema>>) {
    guard_or((), || drop(schema));
}
