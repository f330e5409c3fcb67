//! The model file: safetensors with a format version and a checksum. `docs/format.md` gives the layout.

mod read;
mod write;

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::circuit::{Layer, LayerId};
use crate::leaf::Variable;
use crate::leaf::histogram::BinLayout;
use crate::table::{Column, LeftOut};

const _: () = assert!(cfg!(target_endian = "little"), "tensors are copied as they lie in memory");

/// The newest version. A file has the least that holds its model, so that older libraries open what they can.
const VERSION: u32 = 3;
/// The only metadata entry: with two, their order and so the file's bytes would vary.
const VERSION_KEY: &str = "blockspn_format_version";

const ARCHITECTURE: &str = "architecture";
const WEIGHTS: &str = "weights";
const COMPONENTS: &str = "components";
const PROFILES: &str = "profiles";
/// safetensors orders tensors by falling element size and then by name, so this one ends the file.
const CHECKSUM: &str = "checksum";
const CHECKSUM_BYTES: usize = size_of::<u32>();

/// The JSON in the architecture tensor.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Architecture<'a> {
    variables: Cow<'a, [Variable]>,
    layers: Cow<'a, [Layer]>,
    root: LayerId,
    /// The layers whose parameters are still random.
    drawn: Vec<LayerId>,
    /// Since version 2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    histograms: Vec<Histogram<'a>>,
    /// Since version 2.
    #[serde(default, skip_serializing_if = "<[u32]>::is_empty")]
    pixels: Cow<'a, [u32]>,
    /// The schema, since version 3.
    #[serde(default, skip_serializing_if = "<[Column]>::is_empty")]
    columns: Cow<'a, [Column]>,
    #[serde(default, skip_serializing_if = "<[LeftOut]>::is_empty")]
    left_out: Cow<'a, [LeftOut]>,
}

/// Bins, and the columns that have them.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Histogram<'a> {
    columns: Vec<u32>,
    bins: Cow<'a, BinLayout>,
}

/// The CRC-32 of a file up to its checksum.
fn checksum(file: &[u8]) -> [u8; CHECKSUM_BYTES] {
    crc32fast::hash(&file[..file.len() - CHECKSUM_BYTES]).to_le_bytes()
}
