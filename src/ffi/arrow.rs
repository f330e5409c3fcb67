//! Tables through Arrow's C stream interface.

use arrow_array::RecordBatchIterator;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use safer_ffi::prelude::repr_c;

use super::error::{bspn_error, guard};
use super::pointer::{new_handle_if, put, span};
use super::schema::bspn_schema;
use super::table::{bspn_table, read_table};
use crate::base::host;
use crate::io::unreadable_stream;
use crate::table::Table;

/// Reads a stream of Arrow's C stream interface: numbers, booleans, strings, dictionaries, dates and timestamps. Other
/// types are refused by name. `schema` is as for `bspn_table_read_csv`. The call releases the stream, whatever happens.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_table_from_arrow(
    stream: *mut FFI_ArrowArrayStream,
    schema: Option<&bspn_schema>,
    out: *mut Option<repr_c::Box<bspn_table>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `stream` follows the interface, which lets a consumer move it, and `out` is writable.
    unsafe {
        new_handle_if(out, |can_begin| {
            span("stream", stream, 1)?;
            let stream = FFI_ArrowArrayStream::from_raw(stream);
            can_begin?;
            let reader = RecordBatchStreamReader::try_new(stream).map_err(unreadable_stream)?;
            Table::from_arrow(reader, schema.map(|own| &own.schema)).map(bspn_table::new)
        })
    }
}

/// The table as one batch, with numbers, dictionaries and timestamps in the Arrow types that they were read in. The stream and its arrays outlive
/// the table, and the caller releases them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_table_to_arrow(
    table: Option<&bspn_table>,
    out: *mut FFI_ArrowArrayStream,
) -> Option<repr_c::Box<bspn_error>> {
    let export = || {
        let batch = read_table("table", table)?.to_arrow()?;
        // The release callbacks are this library's code.
        host::stay_loaded();
        let schema = batch.schema();
        Ok(FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new([Ok(batch)], schema))))
    };
    // SAFETY: `out` is writable.
    guard(|| unsafe { put("out", out, export) })
}
