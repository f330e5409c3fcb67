//! Models for other readers: DeeProb-kit, Graphviz and people.

use libc::{c_char, size_t};
use safer_ffi::prelude::repr_c;

use super::error::{bspn_error, guard};
use super::model::{bspn_model, read_model};
use super::pointer::{Text, new_handle, put_all, utf8};
use crate::model::Model;

/// Tables of the named columns, and of the layers with their shapes and parameter counts, for people to read.
/// `*needed` counts the NUL that ends it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_summary(
    model: Option<&bspn_model>,
    out: *mut c_char,
    capacity: size_t,
    needed: *mut size_t,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| {
        let model = read_model(model)?;
        let _headroom = model.graph().probe_headroom()?;
        let text = model.summary() + "\0";
        // SAFETY: `out` has room for `capacity` bytes, and `needed` is writable.
        unsafe { put_all(text.as_bytes(), out.cast(), capacity, needed) }
    })
}

/// Reads a file from DeeProb-kit's `save_spn_json`, with Bernoulli, Categorical, Gaussian or BinaryCLT
/// leaves. Any other leaf, or a malformed file, is `BSPN_ERROR_FORMAT`; the message has the node's id.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_import_deeprob(
    path: Text,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `out` is writable.
    unsafe { new_handle(out, || Model::import_deeprob(utf8("path", path)?).map(bspn_model::new)) }
}

/// Writes a file for DeeProb-kit's `load_spn_json`, as atomically as `bspn_model_save`. A model that
/// DeeProb-kit cannot hold, such as one with a Poisson variable, is `BSPN_ERROR_STRUCTURE`.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_export_deeprob(
    model: Option<&bspn_model>,
    path: Text,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| read_model(model)?.export_deeprob(utf8("path", path)?))
}

/// Writes a drawing for Graphviz, as atomically as `bspn_model_save`: the blocks of a small model, or the
/// layers of a large one.
#[unsafe(no_mangle)]
pub extern "C" fn bspn_model_export_dot(
    model: Option<&bspn_model>,
    path: Text,
) -> Option<repr_c::Box<bspn_error>> {
    guard(|| read_model(model)?.export_dot(utf8("path", path)?))
}
