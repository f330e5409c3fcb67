//! The model loader. Each input is also tried with its checksum and lengths repaired, to get past them.

#![no_main]

use blockspn::{ErrorKind, Model};
use serde_json::{Value, json};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    load(bytes);
    let mut repaired = with_lengths_repaired(bytes).unwrap_or_else(|| bytes.to_vec());
    if let Some((body, checksum)) = repaired.split_last_chunk_mut() {
        *checksum = crc32fast::hash(body).to_le_bytes();
        load(&repaired);
    }
});

fn load(bytes: &[u8]) {
    match Model::from_bytes(bytes) {
        Ok(model) => blockspn_fuzz::exercise(&model),
        Err(error) => assert_eq!(error.kind(), ErrorKind::Format, "{error}"),
    }
}

/// The architecture comes just before the checksum, so it can take up what was inserted or removed.
fn with_lengths_repaired(bytes: &[u8]) -> Option<Vec<u8>> {
    let (len, rest) = bytes.split_first_chunk()?;
    let (header, tensors) = rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
    let mut header: Value = serde_json::from_slice(header).ok()?;
    let start = header.pointer("/architecture/data_offsets/0")?.as_u64()?;
    let end = (tensors.len() as u64).checked_sub(4)?;
    *header.get_mut("architecture")? =
        json!({"dtype": "U8", "shape": [end.checked_sub(start)?], "data_offsets": [start, end]});
    *header.pointer_mut("/checksum/data_offsets")? = json!([end, end + 4]);
    let header = header.to_string();
    Some([&(header.len() as u64).to_le_bytes(), header.as_bytes(), tensors].concat())
}
