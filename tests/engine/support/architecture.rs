//! The JSON in a model's file.

use blockspn::Model;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

pub fn of(model: &Model) -> Value {
    let bytes = model.to_bytes().unwrap();
    let file = SafeTensors::deserialize(&bytes).unwrap();
    serde_json::from_slice(file.tensor("architecture").unwrap().data()).unwrap()
}

/// The model's file with other JSON, and a checksum to match.
pub fn replaced(model: &Model, architecture: &Value) -> Vec<u8> {
    let (bytes, json) = (model.to_bytes().unwrap(), architecture.to_string());
    let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.retain(|(name, _)| name != "architecture");
    let tensor = TensorView::new(Dtype::U8, vec![json.len()], json.as_bytes()).unwrap();
    tensors.push(("architecture".into(), tensor));
    let (_, header) = SafeTensors::read_metadata(&bytes).unwrap();
    let mut bytes = safetensors::serialize(tensors, header.metadata().clone()).unwrap();
    rewrite_checksum(&mut bytes);
    bytes
}

pub fn rewrite_checksum(bytes: &mut [u8]) {
    let (body, checksum) = bytes.split_last_chunk_mut::<4>().unwrap();
    *checksum = crc32fast::hash(body).to_le_bytes();
}
