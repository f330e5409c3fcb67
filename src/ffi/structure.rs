//! Ready-made structures.

use libc::size_t;
use safer_ffi::prelude::repr_c;

use super::builder::{BSPN_PRODUCT_AUTO, read_product};
use super::data::{bspn_matrix, bspn_variable, read_variables};
use super::error::{bspn_error, unknown};
use super::matrix::Matrix;
use super::model::bspn_model;
use super::options::{self, Options, column, nonzero};
use super::pointer::new_handle;
use crate::base::error::Result;
use crate::model::Model;
use crate::structure::{Image, Structure, StructureOptions};

/// Structure: for `bspn_model_new`, a quad tree over an image and random trees otherwise; for `bspn_learn`, its
/// own choice.
pub const BSPN_STRUCTURE_AUTO: u32 = 0;
/// Structure: balanced binary trees over random orders of the variables.
pub const BSPN_STRUCTURE_RANDOM_TREES: u32 = 1;
/// Structure: a hidden state for each variable, linked along the strongest dependences in the data.
pub const BSPN_STRUCTURE_HIDDEN_CHOW_LIU: u32 = 2;
/// Structure: a hidden state for each variable, linked in the order of the columns.
pub const BSPN_STRUCTURE_CHAIN: u32 = 3;
/// Structure: an image's quadrants, and theirs in turn, paired side by side and then one above the other.
pub const BSPN_STRUCTURE_QUAD_TREE: u32 = 4;
/// Structure: like a quad tree, but it pairs the quadrants in both orders and mixes the two.
pub const BSPN_STRUCTURE_QUAD_GRAPH: u32 = 5;

/// What `bspn_model_new` makes. Fields after `size` default to 0, and `class_column` to -1.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct bspn_structure_options {
    pub size: size_t,
    /// Decides the splits and the starting parameters.
    pub seed: u64,
    /// One of `BSPN_STRUCTURE_*`.
    pub structure: u32,
    /// One of `BSPN_PRODUCT_*`.
    pub product: u32,
    /// Nodes per block. 0: chosen.
    pub width: u32,
    /// Sub-circuits mixed at the root. 0: chosen.
    pub repetitions: u32,
    /// In random trees, splits from the root down, below which variables are independent. 0: no limit.
    pub depth: u32,
    /// All 0: the data is no image. Otherwise, of the columns other than the class, number
    /// `(y * image_width + x) * image_channels + c` holds channel c of the pixel at (x, y), and all of them get
    /// the widest domain that any has.
    pub image_height: u32,
    pub image_width: u32,
    /// In an image, 0 means 1.
    pub image_channels: u32,
    /// -1, or a discrete column that is left out of the splits. Each of its values gets a sum of its own over them.
    pub class_column: i64,
}

// SAFETY: it is `size` and then integers, with the 32-bit ones in pairs.
unsafe impl Options for bspn_structure_options {
    const INIT: &str = "bspn_structure_options_init";
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        seed: 0,
        structure: BSPN_STRUCTURE_AUTO,
        product: BSPN_PRODUCT_AUTO,
        width: 0,
        repetitions: 0,
        depth: 0,
        image_height: 0,
        image_width: 0,
        image_channels: 0,
        class_column: -1,
    };
}

impl bspn_structure_options {
    pub(super) fn convert(&self) -> Result<StructureOptions> {
        let Self { image_height: height, image_width: width, image_channels: channels, .. } = *self;
        let is_image = [height, width, channels] != [0; 3];
        let structure = match self.structure {
            BSPN_STRUCTURE_AUTO => Ok(Structure::Auto),
            BSPN_STRUCTURE_RANDOM_TREES => Ok(Structure::RandomTrees),
            BSPN_STRUCTURE_HIDDEN_CHOW_LIU => Ok(Structure::HiddenChowLiu),
            BSPN_STRUCTURE_CHAIN => Ok(Structure::Chain),
            BSPN_STRUCTURE_QUAD_TREE => Ok(Structure::QuadTree),
            BSPN_STRUCTURE_QUAD_GRAPH => Ok(Structure::QuadGraph),
            other => Err(unknown("structure", other, "BSPN_STRUCTURE_*")),
        };
        Ok(StructureOptions {
            seed: self.seed,
            structure: structure?,
            product: read_product(self.product)?,
            width: nonzero(self.width),
            repetitions: nonzero(self.repetitions),
            depth: nonzero(self.depth),
            image: is_image.then_some(Image { height, width, channels: channels.max(1) }),
            class_column: column("class_column", self.class_column)?,
        })
    }
}

/// Sets the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_structure_options_init(options: *mut bspn_structure_options, size: size_t) {
    // SAFETY: `options` has `size` bytes.
    unsafe { options::init(options, size) }
}

/// An untrained model over `count` variables. `data` may be NULL unless the structure is learned from it,
/// which uses every core while the call lasts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bspn_model_new(
    variables: *const bspn_variable,
    count: size_t,
    data: *const bspn_matrix,
    options: *const bspn_structure_options,
    out: *mut Option<repr_c::Box<bspn_model>>,
) -> Option<repr_c::Box<bspn_error>> {
    // SAFETY: `variables` has `count` elements, the structs describe themselves, and `out` is writable.
    unsafe {
        new_handle(out, || {
            let variables = read_variables(variables, count)?;
            let options = options::read("options", options)?.convert()?;
            let model = match Matrix::optional("data", data)? {
                Some(table) => Model::for_data(&variables, table.data, &options),
                None => Model::new(&variables, &options),
            };
            model.map(bspn_model::new)
        })
    }
}
