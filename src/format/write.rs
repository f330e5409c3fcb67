//! From a model to bytes.

use std::collections::HashMap;

use safetensors::Dtype;
use safetensors::tensor::TensorView;

use super::{
    ARCHITECTURE, Architecture, CHECKSUM, CHECKSUM_BYTES, COMPONENTS, PROFILES, VERSION, VERSION_KEY,
    WEIGHTS, checksum,
};
use crate::error::error;
use crate::{Model, Result};

impl Model {
    /// The model file's bytes. Equal models give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes =
            self.serialize().map_err(|cause| error!(Format, "cannot encode the model: {cause}"))?;
        let (checksum, len) = (checksum(&bytes), bytes.len());
        bytes[len - CHECKSUM_BYTES..].copy_from_slice(&checksum);
        Ok(bytes)
    }

    /// The checksum that its file would end in.
    pub(crate) fn checksum(&self) -> Result<u32> {
        Ok(u32::from_le_bytes(checksum(&self.to_bytes()?)))
    }

    fn serialize(&self) -> std::result::Result<Vec<u8>, safetensors::SafeTensorError> {
        let architecture = serde_json::to_vec(&Architecture {
            variables: self.variables().into(),
            layers: self.layers().into(),
            root: self.root(),
            drawn: (0..).zip(&*self.drawn).filter_map(|(layer, &drawn)| drawn.then_some(layer)).collect(),
        })?;
        let weights = &self.parameters.weights;
        let components: Vec<[f64; 2]> =
            self.parameters.components.iter().map(|leaf| leaf.parameters).collect();
        let profiles = &self.profiles;
        let tensors = [
            (ARCHITECTURE, TensorView::new(Dtype::U8, vec![architecture.len()], &architecture)?),
            (WEIGHTS, TensorView::new(Dtype::F32, vec![weights.len()], bytemuck::cast_slice(weights))?),
            (
                COMPONENTS,
                TensorView::new(Dtype::F64, vec![components.len(), 2], bytemuck::cast_slice(&components))?,
            ),
            (PROFILES, TensorView::new(Dtype::F64, vec![profiles.len(), 4], bytemuck::cast_slice(profiles))?),
            (CHECKSUM, TensorView::new(Dtype::U8, vec![CHECKSUM_BYTES], &[0; CHECKSUM_BYTES])?),
        ];
        safetensors::serialize(tensors, Some(HashMap::from([(VERSION_KEY.into(), VERSION.to_string())])))
    }
}
