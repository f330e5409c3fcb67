//! A model's layers, blocks and bins.

use libc::size_t;
use safer_ffi::prelude::repr_c;

use super::error::{bspn_error, guard};
use super::model::{bspn_layer, bspn_model, read_model};
use super::pointer::{put, put_all, put_optional};
use crate::base::error::{Result, error};
use crate::circuit::Layer;

/// Layer kind: as from `bspn_add_leaves`.
pub const BSPN_LAYER_LEAVES: u32 = 0;
/// Layer kind: as from `bspn_add_decompositions`.
pub const BSPN_LAYER_DECOMPOSITIONS: u32 = 1;
/// Layer kind: as from `bspn_add_permute_product`.
pub const BSPN_LAYER_PERMUTE_PRODUCT: u32 = 2;
/// Layer kind: as from `bspn_add_reduce_product`.
pub const BSPN_LAYER_REDUCE_PRODUCT: u32 = 3;
/// Layer kind: as from `bspn_add_sum`.
pub const BSPN_LAYER_SUM: u32 = 4;
/// Layer kind: as from `bspn_add_merge_decomps`.
pub const BSPN_LAYER_MERGE_DECOMPS: u32 = 5;
/// Layer kind: as from `bspn_add_root_sum`.
pub const BSPN_LAYER_ROOT_SUM: u32 = 6;
/// Layer kind: as from `bspn_add_class_root`.
pub const BSPN_LAYER_CLASS_ROOT: u32 = 7;
/// Layer kind: as from `bspn_add_stack`.
pub const BSPN_LAYER_STACK: u32 = 8;
/// Layer kind: as from `bspn_add_product`.
pub const BSPN_LAYER_PRODUCT: u32 = 9;
/// Layer kind: as from `bspn_add_mixture`.
pub const BSPN_LAYER_MIXTURE: u32 = 10;
/// Layer kind: as from `bspn_add_selection`.
pub const BSPN_LAYER_SELECTION: u32 = 11;

fn kind(layer: &Layer) -> u32 {
    match layer {
        Layer::Leaves { .. } => BSPN_LAYER_LEAVES,
        Layer::Decompositions { .. } => BSPN_LAYER_DECOMPOSITIONS,
        Layer::PermuteProduct { .. } => BSPN_LAYER_PERMUTE_PRODUCT,
        Layer::ReduceProduct { .. } => BSPN_LAYER_REDUCE_PRODUCT,
        Layer::Sum { .. } => BSPN_LAYER_SUM,
        Layer::MergeDecomps { .. } => BSPN_LAYER_MERGE_DECOMPS,
        Layer::RootSum { .. } => BSPN_LAYER_ROOT_SUM,
        Layer::ClassRoot { .. } => BSPN_LAYER_CLASS_ROOT,
        Layer::Stack { .. } => BSPN_LAYER_STACK,
        Layer::Product { .. } => BSPN_LAYER_PRODUCT,
        Layer::Mixture { .. } => BSPN_LAYER_MIXTURE,
        Layer::Selection { .. } => BSPN_LAYER_SELECTION,
    }
}

fn find(model: Option<&bspn_model>, layer: bspn_layer) -> Result<&Layer> {
    let layers = read_model(model)?.layers();
    layers.get(layer as usize).ok_or_else(|| error!(Argument, "layer {layer} does not exist"))
}

/// A model has layers 0 .. n-1, the builder's ids, unchanged by training and saving. 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_num_layers(model: Option<&bspn_model>) -> size_t {
    model.map_or(0, |model| model.model.layers().len())
}

/// The layer whose single node is the model's output, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_root(model: Option<&bspn_model>) -> bspn_layer {
    model.map_or(0, |model| model.model.root())
}

/// Which of `BSPN_LAYER_*` a layer is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_layer_kind(
    model: Option<&bspn_model>,
    layer: bspn_layer,
    out: *mut u32,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    guard(|| unsafe { put("out", out, || find(model, layer).map(kind)) })
}

/// The layers that a layer reads, in the order given. A selection's are ascending, each listed once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_layer_inputs(
    model: Option<&bspn_model>,
    layer: bspn_layer,
    out: *mut bspn_layer,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` has room for `capacity` elements, and `needed` is writable.
    guard(|| unsafe { put_all(&find(model, layer)?.inputs(), out, capacity, needed) })
}

/// A layer's grid, dummies included. It is `[0, 0]` if the layer is not under the root.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_layer_grid(
    model: Option<&bspn_model>,
    layer: bspn_layer,
    scopes: *mut size_t,
    decompositions: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let grid = read_model(model)?.grid(layer)?;
        // SAFETY: both outputs are writable.
        unsafe {
            put("scopes", scopes, || Ok(grid.0))?;
            put("decompositions", decompositions, || Ok(grid.1))
        }
    })
}

/// How many nodes the block at `[scope, decomposition]` of a layer has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_block_width(
    model: Option<&bspn_model>,
    layer: bspn_layer,
    scope: size_t,
    decomposition: size_t,
    out: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    guard(|| unsafe { put("out", out, || read_model(model)?.block_width(layer, scope, decomposition)) })
}

/// The columns under the block at `[scope, decomposition]` of a layer, ascending. A dummy has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_block_scope(
    model: Option<&bspn_model>,
    layer: bspn_layer,
    scope: size_t,
    decomposition: size_t,
    out: *mut u32,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let model = read_model(model)?;
        let _headroom = model.graph().probe_headroom()?;
        let columns = model.block_scope(layer, scope, decomposition)?;
        // SAFETY: `out` has room for `capacity` elements, and `needed` is writable.
        unsafe { put_all(&columns, out, capacity, needed) }
    })
}

/// A histogram column's edges, ascending, and one more than its bins; none before training. A leaf's parameters are
/// its probabilities: the lower tail's, the bins', and the upper tail's. `*step` is the spacing of the column's values,
/// and the edges then lie halfway between two. It is 0 if they are not evenly spaced, and a spike's two edges are then
/// equal. `step` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_bins(
    model: Option<&bspn_model>,
    column: u32,
    step: *mut f64,
    out: *mut f64,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let model = read_model(model)?;
        let _headroom = model.graph().probe_headroom()?;
        let bins = model.bins(column as usize)?;
        // SAFETY: `out` has room for `capacity` elements, and `step` and `needed` are writable.
        unsafe {
            put_optional("step", step, || Ok(bins.step.unwrap_or(0.0)))?;
            put_all(&bins.edges, out, capacity, needed)
        }
    })
}
