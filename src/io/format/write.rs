//! From a model to bytes.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{
    ARCHITECTURE, Architecture, CHECKSUM, CHECKSUM_BYTES, COMPONENTS, Histogram, PROFILES, VERSION_KEY,
    WEIGHTS, checksum,
};
use crate::base::error::{Error, Result, error};
use crate::base::memory;
use crate::io::file;
use crate::model::Model;

/// The most memory that a histogram's piece, or a column apart from its text, takes while it is written as JSON.
const BYTES_PER_PIECE: usize = 200;
/// The same for names and labels, which are quoted into a buffer that doubles.
const BYTES_PER_TEXT_BYTE: usize = 8;

impl Model {
    /// Writes the model file. Whatever happens, `path` holds either its earlier contents or all the new.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        file::write(path.as_ref(), &self.to_bytes()?)
    }

    /// The model file's bytes. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = self.serialize()?;
        let (checksum, len) = (checksum(&bytes), bytes.len());
        bytes[len - CHECKSUM_BYTES..].copy_from_slice(&checksum);
        Ok(bytes)
    }

    /// The checksum that its file would end in.
    pub(crate) fn checksum(&self) -> Result<u32> {
        Ok(u32::from_le_bytes(checksum(&self.to_bytes()?)))
    }

    /// Bins that columns share are listed once.
    fn histograms(&self) -> Vec<Histogram<'_>> {
        let (mut histograms, mut places) = (Vec::new(), HashMap::new());
        for (column, bins) in
            (0..).zip(&self.circuit().bins).filter_map(|(column, bins)| Some((column, bins.as_ref()?)))
        {
            let place = *places.entry(Arc::as_ptr(bins)).or_insert_with(|| {
                histograms.push(Histogram { columns: Vec::new(), bins: Cow::Borrowed(bins.layout()) });
                histograms.len() - 1
            });
            histograms[place].columns.push(column);
        }
        histograms
    }

    fn least_version(&self) -> u32 {
        if self.schema().is_some() {
            3
        } else if self.circuit().has_histograms || !self.definition().pixels.is_empty() {
            2
        } else {
            1
        }
    }

    fn serialize(&self) -> Result<Vec<u8>> {
        let _headroom = self.graph().probe_headroom()?;
        let pieces: usize = self.histograms().iter().map(|own| own.bins.num_pieces()).sum();
        memory::ensure_room_if_large(pieces * BYTES_PER_PIECE, "the bins")?;
        let columns = self.schema().map_or(&[][..], |schema| schema.columns());
        let text_bytes =
            columns.iter().map(|column| column.name().len() + column.labels.bytes()).sum::<usize>();
        memory::ensure_room_if_large(
            columns.len() * BYTES_PER_PIECE + text_bytes * BYTES_PER_TEXT_BYTE,
            "the schema",
        )?;
        let architecture = serde_json::to_vec(&Architecture {
            variables: self.variables().into(),
            layers: self.layers().into(),
            root: self.root(),
            drawn: (0..)
                .zip(&*self.definition().drawn)
                .filter_map(|(layer, &drawn)| drawn.then_some(layer))
                .collect(),
            histograms: self.histograms(),
            pixels: self.definition().pixels[..].into(),
            columns: columns.into(),
            left_out: self.schema().map_or(&[][..], |schema| schema.left_out()).into(),
        })
        .map_err(unencodable)?;
        let (weights, profiles) = (&self.flat_parameters().weights, self.profiles());
        let components = self.flat_parameters().components.iter().map(|leaf| leaf.parameters);
        let components: Vec<[f64; 2]> = memory::collect(components, "the leaves")?;
        lay_out(
            self.least_version(),
            &[
                Tensor {
                    name: COMPONENTS,
                    dtype: Dtype::F64,
                    shape: &[components.len(), 2],
                    data: bytemuck::cast_slice(&components),
                },
                Tensor {
                    name: PROFILES,
                    dtype: Dtype::F64,
                    shape: &[profiles.len(), 4],
                    data: bytemuck::cast_slice(profiles),
                },
                Tensor {
                    name: WEIGHTS,
                    dtype: Dtype::F32,
                    shape: &[weights.len()],
                    data: bytemuck::cast_slice(weights),
                },
                Tensor {
                    name: ARCHITECTURE,
                    dtype: Dtype::U8,
                    shape: &[architecture.len()],
                    data: &architecture,
                },
                Tensor {
                    name: CHECKSUM,
                    dtype: Dtype::U8,
                    shape: &[CHECKSUM_BYTES],
                    data: &[0; CHECKSUM_BYTES],
                },
            ],
        )
    }
}

struct Tensor<'a> {
    name: &'a str,
    dtype: Dtype,
    shape: &'a [usize],
    data: &'a [u8],
}

/// What `safetensors::serialize` makes of tensors in its order, except that running out of memory is an error.
fn lay_out(version: u32, tensors: &[Tensor]) -> Result<Vec<u8>> {
    let mut end = 0;
    let entries = tensors.iter().map(|&Tensor { name, dtype, shape, data }| {
        end += data.len();
        (name.into(), TensorInfo { dtype, shape: shape.into(), data_offsets: (end - data.len(), end) })
    });
    let version = HashMap::from([(VERSION_KEY.into(), version.to_string())]);
    let metadata = Metadata::new(Some(version), entries.collect()).map_err(unencodable)?;
    let mut header = serde_json::to_vec(&metadata).map_err(unencodable)?;
    header.resize(header.len().next_multiple_of(size_of::<u64>()), b' ');

    let mut file = Vec::from((header.len() as u64).to_le_bytes());
    memory::grow(&mut file, header.len() + end, "the model's file")?;
    file.extend(header);
    tensors.iter().for_each(|tensor| file.extend_from_slice(tensor.data));
    Ok(file)
}

fn unencodable(cause: impl std::fmt::Display) -> Error {
    error!(Format, "cannot encode the model: {cause}")
}
