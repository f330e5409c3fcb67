//! From bytes to a model, trusting nothing in them.

use std::path::Path;
use std::sync::Arc;

use bytemuck::Pod;
use safetensors::{Dtype, SafeTensors};

use super::{
    ARCHITECTURE, Architecture, COMPONENTS, Histogram, PROFILES, VERSION, VERSION_KEY, WEIGHTS, checksum,
};
use crate::base::error::{Error, ErrorKind, Result, ensure, error};
use crate::base::limits::MAX_FILE_BYTES;
use crate::base::memory;
use crate::circuit::{Block, Circuit, ColumnBins, ParametricColumn};
use crate::io::file;
use crate::leaf::histogram::Bins;
use crate::leaf::{Profile, Variable};
use crate::model::{Definition, Model, Parameters};
use crate::table::Schema;

/// How far from 1 a node's stored weights may sum. Rounding to f32 accounts for 6e-8.
const NORMALIZATION_TOLERANCE: f64 = 1e-6;
/// Release 0.1.0's discriminative training lifted weights to this after it had normalised them, so a node's weights
/// may sum to more than 1 by as much as those up to this size do.
const UNNORMALIZED_FLOOR: f32 = 1e-9;
/// The most memory that the architecture's JSON takes once it is parsed.
const BYTES_PER_CHARACTER: usize = 16;

impl Model {
    /// Reads a model file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_bytes(&file::read(path, MAX_FILE_BYTES)?).map_err(|error| error.within(path.display()))
    }

    /// The model in a file's bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let unreadable = |cause| error!(Format, "not a model file, or a truncated or damaged one: {cause}");
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
        let version: u32 = (header.metadata().as_ref())
            .and_then(|entries| entries.get(VERSION_KEY)?.parse().ok())
            .ok_or_else(|| {
                error!(Format, "not a blockspn model: the safetensors header has no {VERSION_KEY}")
            })?;
        ensure!(
            version <= VERSION,
            Format,
            "the file has format version {version}, which is newer than this library's version {VERSION}"
        );
        ensure!(
            bytes.ends_with(&checksum(bytes)),
            Format,
            "the file is damaged: its checksum does not match"
        );
        decode(&SafeTensors::deserialize(bytes).map_err(unreadable)?).map_err(|cause| {
            if cause.kind() == ErrorKind::Memory {
                cause
            } else {
                error!(Format, "the file does not hold a valid model: {cause}")
            }
        })
    }
}

fn decode(file: &SafeTensors) -> Result<Model> {
    let json = file.tensor(ARCHITECTURE).map_err(invalid)?;
    memory::ensure_room(json.data().len() * BYTES_PER_CHARACTER, "the layers")?;
    let Architecture { variables, layers, root, drawn: drawn_layers, histograms, pixels, columns, left_out } =
        serde_json::from_slice(json.data()).map_err(invalid)?;
    let is_pixel = |&column: &u32| {
        matches!(variables.get(column as usize), Some(Variable::Gaussian | Variable::Histogram))
    };
    let are_alike = pixels.iter().all(is_pixel)
        && pixels
            .windows(2)
            .all(|pair| pair[0] < pair[1] && variables[pair[0] as usize] == variables[pair[1] as usize]);
    ensure!(are_alike, Format, "the pixels are not ascending columns of one family");
    let circuit = Circuit::with_bins(
        read_bins(histograms, &variables)?,
        variables.into_owned(),
        layers.into_owned(),
        root,
        0,
    )?;
    let graph = &circuit.graph;
    let _headroom = graph.probe_headroom()?;

    let mut weights = tensor(file, WEIGHTS, Dtype::F32, graph.totals.weights)?;
    let stored: Vec<[f64; 2]> = tensor(file, COMPONENTS, Dtype::F64, graph.totals.components)?;
    let mut components = memory::zeros(stored.len(), "the leaves")?;
    for block in graph.parameterized_blocks() {
        let range = block.parameters();
        let checked = match block.parametric() {
            Some(ParametricColumn { family, .. }) => range.into_iter().try_for_each(|i| {
                components[i] = family.component(stored[i]);
                family.check(stored[i])
            }),
            None => read_weights(block, &mut weights[range]),
        };
        checked.map_err(|error| error.within(circuit.label(block.layer)))?;
    }

    let profiles: Vec<Profile> = tensor(file, PROFILES, Dtype::F64, circuit.variables.len())?;
    ensure!(profiles.iter().all(Profile::is_sound), Format, "a column's profile is out of range");
    let mut drawn = vec![false; circuit.layers.len()];
    for layer in drawn_layers {
        circuit.grid(layer)?;
        drawn[layer as usize] = true;
    }
    let schema = (!columns.is_empty()).then(|| Schema::new(columns.into_owned())).transpose()?;
    let schema = schema.map(|schema| Arc::new(schema.with_left_out(left_out.into_owned())));
    let definition = Definition { pixels: pixels.into(), ..Definition::new(circuit, drawn, profiles) };
    definition.with(Parameters { weights, components }).with_schema(schema.as_ref())
}

/// Each column's bins.
fn read_bins(histograms: Vec<Histogram>, variables: &[Variable]) -> Result<Vec<ColumnBins>> {
    let pieces: usize = histograms.iter().map(|own| own.bins.num_pieces()).sum();
    memory::ensure_room_if_large(Bins::bytes(histograms.len(), pieces), "the bins")?;
    let mut all = vec![None; variables.len()];
    for (index, Histogram { columns, bins }) in histograms.into_iter().enumerate() {
        bins.check().map_err(|error| error.within(format_args!("histogram {index}")))?;
        let bins = Arc::new(Bins::new(bins.into_owned()));
        for column in columns.into_iter().map(|column| column as usize) {
            let is_free = variables.get(column) == Some(&Variable::Histogram) && all[column].is_none();
            ensure!(
                is_free,
                Format,
                "histogram {index}: column {column} is no histogram, or has bins already"
            );
            all[column] = Some(bins.clone());
        }
    }
    Ok(all)
}

/// Copies a tensor of `len` items out of the file, where it may lie unaligned.
fn tensor<T: Pod>(file: &SafeTensors, name: &str, dtype: Dtype, len: usize) -> Result<Vec<T>> {
    let tensor = file.tensor(name).map_err(invalid)?;
    let fits = tensor.dtype() == dtype && tensor.data().len() == len * size_of::<T>();
    ensure!(fits, Format, "the tensor {name} does not have the type and size that the layers need");
    let mut items = memory::zeros(len, name)?;
    bytemuck::cast_slice_mut(&mut items).copy_from_slice(tensor.data());
    Ok(items)
}

/// Checks a block's weights, and normalises those of a node that are off only by [`UNNORMALIZED_FLOOR`].
fn read_weights(block: &Block, weights: &mut [f32]) -> Result<()> {
    let is_weight = |weight: &f32| weight.to_bits() == 0 || (f32::MIN_POSITIVE..=1.0).contains(weight);
    ensure!(weights.iter().all(is_weight), Format, "a weight is neither zero nor a normal number up to 1");
    let mut totals = vec![0.0; block.width];
    for of_input in weights.chunks(block.width) {
        totals.iter_mut().zip(of_input).for_each(|(total, &weight)| *total += f64::from(weight));
    }
    for (node, total) in
        totals.into_iter().enumerate().filter(|(_, total)| (total - 1.0).abs() > NORMALIZATION_TOLERANCE)
    {
        let own = weights[node..].iter().step_by(block.width);
        let lifted: f64 =
            own.filter(|&&weight| weight <= UNNORMALIZED_FLOOR).map(|&weight| f64::from(weight)).sum();
        ensure!(
            total > 1.0 && total - lifted <= 1.0 + NORMALIZATION_TOLERANCE,
            Format,
            "a node's weights do not sum to 1"
        );
        for weight in weights[node..].iter_mut().step_by(block.width).filter(|weight| **weight > 0.0) {
            *weight = ((f64::from(*weight) / total) as f32).max(f32::MIN_POSITIVE);
        }
    }
    Ok(())
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    error!(Format, "{cause}")
}
