//! Models: their variables, parameters and files.

use libc::size_t;
use safer_ffi::prelude::repr_c;

use super::data::bspn_variable;
use super::error::{bspn_error, guard, guard_or};
use super::pointer::{Output, Text, new_handle, put_all, required, slice, utf8};
use super::schema::bspn_schema;
use crate::base::error::Result;
use crate::base::memory;
use crate::model::Model;

/// A grid of `[scopes, decompositions]` blocks of nodes. Layers are numbered from 0 as they are added.
pub type bspn_layer = u32;

/// Variables, structure and parameters.
pub struct bspn_model {
    pub(super) model: Model,
    schema: Option<bspn_schema>,
}

impl bspn_model {
    pub(super) fn new(model: Model) -> Self {
        Self { schema: model.schema().cloned().map(bspn_schema::new), model }
    }
}

pub(super) fn read_model(model: Option<&bspn_model>) -> Result<&Model> {
    required("model", model).map(|handle| &handle.model)
}

/// Another handle to the same model; it copies nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_clone(
    model: Option<&bspn_model>,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { new_handle(out, || read_model(model).cloned().map(bspn_model::new)) }
}

/// How many columns the model's data has, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_num_variables(model: Option<&bspn_model>) -> size_t {
    model.map_or(0, |model| model.model.variables().len())
}

/// How many parameters all layers have together, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_num_parameters(model: Option<&bspn_model>) -> size_t {
    model.map_or(0, |model| model.model.num_parameters())
}

/// The variables. `count` is at least `bspn_model_num_variables`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_variables(
    model: Option<&bspn_model>,
    out: *mut bspn_variable,
    count: size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let variables = read_model(model)?.variables().iter().map(|&each| each.into());
        let variables = memory::collect(variables, "the variables")?;
        // SAFETY: `out` has room for `count` elements.
        unsafe { Output::new(out, count) }.copy(&variables)
    })
}

/// The names, kinds and labels of its columns, or NULL if it has none. Training and saving keep them. The schema is valid
/// for as long as this handle, and is not to be freed.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_schema(model: Option<&bspn_model>) -> Option<&bspn_schema> {
    model?.schema.as_ref()
}

/// The same model with another schema, or with none for NULL. A column of labels needs a variable with a value for each,
/// and may have one more for any other label. A boolean one needs two values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_with_schema(
    model: Option<&bspn_model>,
    schema: Option<&bspn_schema>,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe {
        new_handle(out, || read_model(model)?.with_schema(schema.map(|own| &own.schema)).map(bspn_model::new))
    }
}

/// A layer's parameters, in linear space, with the last index fastest and unequal blocks unpadded:
/// - sums and mixtures: `[scope, decomposition, in, out]`;
/// - a class root: `prior[class]`, then `[class, in]`;
/// - leaves: `[scope, component, p]`, where p runs over the category probabilities, or is the binomial's
///   success probability, the Poisson's rate, or the Gaussian's mean and then standard deviation. A
///   histogram's are as `bspn_model_bins` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_parameters(
    model: Option<&bspn_model>,
    layer: bspn_layer,
    out: *mut f64,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let model = read_model(model)?;
        let len = model.layer_parameters(layer)?;
        // SAFETY: `out` has room for `capacity` elements, and `needed` is writable.
        unsafe { Output::new(out, capacity).sized(needed, len, |out| out.copy(&model.parameters(layer)?)) }
    })
}

/// A new model with one layer's parameters replaced, as by `bspn_set_parameters`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_with_parameters(
    model: Option<&bspn_model>,
    layer: bspn_layer,
    values: *const f64,
    len: size_t,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `values` has `len` elements, and `out` is writable.
    unsafe {
        new_handle(out, || {
            read_model(model)?.with_parameters(layer, slice("values", values, len)?).map(bspn_model::new)
        })
    }
}

/// Writes a model file. Whatever happens, `path` (UTF-8) holds either its earlier contents or all the new.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_save(model: Option<&bspn_model>, path: Text) -> Option<repr_c::Box<bspn_error>> {
    guard(|| read_model(model)?.save(utf8("path", path)?))
}

/// Reads a model file. `path` is UTF-8. A damaged file is `BSPN_ERROR_FORMAT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_load(
    path: Text,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { new_handle(out, || Model::load(utf8("path", path)?).map(bspn_model::new)) }
}

/// The bytes that `bspn_model_save` would write.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_to_bytes(
    model: Option<&bspn_model>,
    out: *mut u8,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` has room for `capacity` bytes, and `needed` is writable.
    guard(|| unsafe { put_all(&read_model(model)?.to_bytes()?, out, capacity, needed) })
}

/// Reads a model file's contents.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_from_bytes(
    bytes: *const u8,
    len: size_t,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `bytes` has `len` elements, and `out` is writable.
    unsafe { new_handle(out, || Model::from_bytes(slice("bytes", bytes, len)?).map(bspn_model::new)) }
}

/// Frees a handle. Its clones, evaluators and trainers keep what they need of the model.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_free(model: Option<repr_c::Box<bspn_model>>) {
    guard_or((), || drop(model));
}
