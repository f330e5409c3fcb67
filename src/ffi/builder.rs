//! Building a model from layers.

use libc::size_t;
use safer_ffi::prelude::repr_c;

use super::data::{bspn_variable, read_variables};
use super::error::{bspn_error, guard, guard_or, unknown};
use super::model::{bspn_layer, bspn_model};
use super::pointer::{new_handle, optional_slice, put, required, slice};
use crate::base::error::{Result, ensure};
use crate::base::limits::MAX_VARIABLES;
use crate::base::memory;
use crate::circuit::{BlockRef, Layer, LayerId, Product};
use crate::model::Builder;

/// Product: in a layer, reduce where the factors are equally wide and permute elsewhere. In a ready-made
/// structure, whichever suits its width.
pub const BSPN_PRODUCT_AUTO: u32 = 0;
/// Product: the outer one, of every combination of one node from each factor.
pub const BSPN_PRODUCT_PERMUTE: u32 = 1;
/// Product: the element-wise one.
pub const BSPN_PRODUCT_REDUCE: u32 = 2;

/// A structure under construction. A refused call leaves it as it was.
pub struct bspn_builder(Builder);

/// One block of a layer.
#[repr(C)]
pub struct bspn_block {
    pub layer: bspn_layer,
    /// Its place in the layer's grid: `scope * decompositions + decomposition`.
    pub index: u32,
}

pub(super) fn read_product(product: u32) -> Result<Product> {
    match product {
        BSPN_PRODUCT_AUTO => Ok(Product::Auto),
        BSPN_PRODUCT_PERMUTE => Ok(Product::Permute),
        BSPN_PRODUCT_REDUCE => Ok(Product::Reduce),
        other => Err(unknown("product", other, "BSPN_PRODUCT_*")),
    }
}

/// The whole body of a function that adds a layer.
///
/// # Safety
/// As for [`put`].
unsafe fn add(
    builder: Option<&mut bspn_builder>,
    out: *mut bspn_layer,
    layer: impl FnOnce(&mut Builder) -> Result<LayerId>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: the caller's promise is the same.
    guard(|| unsafe { put("out", out, || layer(&mut required("builder", builder)?.0)) })
}

/// An empty structure over `count` variables. The seed decides random decompositions and the parameters
/// that are not set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_builder_new(
    variables: *const bspn_variable,
    count: size_t,
    seed: u64,
    out: *mut Option<repr_c::Box<bspn_builder>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `variables` has `count` elements, and `out` is writable.
    unsafe { new_handle(out, || Builder::new(&read_variables(variables, count)?, seed).map(bspn_builder)) }
}

/// `[count, 1]`: a block of `num_components` leaves for each listed column. `columns == NULL` means
/// 0 .. count-1. Indicators ignore `num_components`, and have a node per value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_leaves(
    builder: Option<&mut bspn_builder>,
    columns: *const u32,
    count: size_t,
    num_components: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `columns` has `count` elements, and `out` is writable.
    unsafe {
        add(builder, out, |builder| {
            ensure!(count <= MAX_VARIABLES, Argument, "count is {count}, above the limit of {MAX_VARIABLES}");
            match optional_slice("columns", columns, count)? {
                Some(columns) => builder.leaves(columns, num_components),
                None => builder.leaves(&memory::collect(0..count as u32, "the columns")?, num_components),
            }
        })
    }
}

/// `[S, 1]` to `[P, num_decomps]`: orderings of the input's scopes, padded with dummies to suit the products
/// above. `permutations` is empty (random), or `num_decomps` rows that each order the S scopes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_decompositions(
    builder: Option<&mut bspn_builder>,
    input: bspn_layer,
    num_decomps: u32,
    permutations: *const u32,
    permutations_len: size_t,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `permutations` has `permutations_len` elements, and `out` is writable.
    unsafe {
        add(builder, out, |builder| {
            let permutations = slice("permutations", permutations, permutations_len)?;
            builder.decompositions(input, num_decomps, (!permutations.is_empty()).then_some(permutations))
        })
    }
}

/// `[S, D]` to `[S / num_factors, D]`: the outer product of adjacent scopes, the first being the most
/// significant digit of a node's index.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_permute_product(
    builder: Option<&mut bspn_builder>,
    input: bspn_layer,
    num_factors: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { add(builder, out, |builder| builder.permute_product(input, num_factors)) }
}

/// `[S, D]` to `[S / num_factors, D]`: the element-wise product of adjacent, equally wide scopes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_reduce_product(
    builder: Option<&mut bspn_builder>,
    input: bspn_layer,
    num_factors: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { add(builder, out, |builder| builder.reduce_product(input, num_factors)) }
}

/// `num_sums` weighted sums over each block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_sum(
    builder: Option<&mut bspn_builder>,
    input: bspn_layer,
    num_sums: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { add(builder, out, |builder| builder.sum(input, num_sums)) }
}

/// `[1, D]` to `[1, num_decomps]`: adjacent decompositions' nodes, concatenated.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_merge_decomps(
    builder: Option<&mut bspn_builder>,
    input: bspn_layer,
    num_decomps: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { add(builder, out, |builder| builder.merge_decomps(input, num_decomps)) }
}

/// `[1, D]` to `[1, 1]`: one sum over all nodes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_root_sum(
    builder: Option<&mut bspn_builder>,
    input: bspn_layer,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { add(builder, out, |builder| builder.root_sum(input)) }
}

/// `[1, C]` to `[1, 1]`: a sum over each decomposition, selected by the value of `class_column` and weighted
/// by a prior. That column has C values and lies outside the input's scope.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_class_root(
    builder: Option<&mut bspn_builder>,
    input: bspn_layer,
    class_column: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { add(builder, out, |builder| builder.class_root(input, class_column)) }
}

/// Layers with equal scope counts, side by side along the decompositions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_stack(
    builder: Option<&mut bspn_builder>,
    inputs: *const bspn_layer,
    count: size_t,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `inputs` has `count` elements, and `out` is writable.
    unsafe { add(builder, out, |builder| builder.stack(slice("inputs", inputs, count)?)) }
}

/// The product of the blocks at each grid position of equally shaped layers. `product` is one of
/// `BSPN_PRODUCT_*`. With one-block layers, products and mixtures build any SPN.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_product(
    builder: Option<&mut bspn_builder>,
    inputs: *const bspn_layer,
    count: size_t,
    product: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `inputs` has `count` elements, and `out` is writable.
    unsafe {
        add(builder, out, |builder| builder.product(slice("inputs", inputs, count)?, read_product(product)?))
    }
}

/// `num_sums` sums over all the blocks at each grid position of equally shaped layers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_mixture(
    builder: Option<&mut bspn_builder>,
    inputs: *const bspn_layer,
    count: size_t,
    num_sums: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `inputs` has `count` elements, and `out` is writable.
    unsafe { add(builder, out, |builder| builder.mixture(slice("inputs", inputs, count)?, num_sums)) }
}

/// `[count / num_decomps, num_decomps]`: blocks of earlier layers, listed scope by scope. They are shared,
/// not copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_add_selection(
    builder: Option<&mut bspn_builder>,
    blocks: *const bspn_block,
    count: size_t,
    num_decomps: u32,
    out: *mut bspn_layer,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `blocks` has `count` elements, and `out` is writable.
    unsafe {
        add(builder, out, |builder| {
            let blocks = slice("blocks", blocks, count)?.iter();
            let blocks = blocks.map(|&bspn_block { layer, index }| BlockRef { layer, index });
            builder.add(Layer::Selection { blocks: memory::collect(blocks, "the blocks")?, num_decomps })
        })
    }
}

/// Sets a layer's parameters, in the order of `bspn_model_parameters`. Weights are normalised, and zeros
/// stay zero in training. Above a decompositions layer, `len` is checked by `bspn_builder_build`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_set_parameters(
    builder: Option<&mut bspn_builder>,
    layer: bspn_layer,
    values: *const f64,
    len: size_t,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `values` has `len` elements.
    guard(|| required("builder", builder)?.0.set_parameters(layer, unsafe { slice("values", values, len) }?))
}

/// The model with this root. Checks completeness and decomposability; parameters that were not set are
/// drawn from the seed. The builder can be used further.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_builder_build(
    builder: Option<&bspn_builder>,
    root: bspn_layer,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { new_handle(out, || required("builder", builder)?.0.build(root).map(bspn_model::new)) }
}

/// Frees a builder. The models that it built are unaffected.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_builder_free(builder: Option<repr_c::Box<bspn_builder>>) {
    guard_or((), || drop(builder));
}
