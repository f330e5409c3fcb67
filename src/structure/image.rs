//! Images in a table's rows.

use crate::base::error::{Result, ensure};
use crate::data::{Data, categories_in};
use crate::leaf::Variable;

/// The most values that a pixel of whole numbers is taken to have.
const SHADES: u32 = 256;

/// The shape of the images in a table's rows. Of the columns other than the class, number
/// `(y * width + x) * channels + c` holds channel `c` of the pixel at `(x, y)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// Rows of pixels.
    pub height: u32,
    /// Pixels in a row.
    pub width: u32,
    /// Values in a pixel.
    pub channels: u32,
}

impl Image {
    /// Gives all the image's columns the widest domain that any has, since a pixel that was dark in every
    /// training image need not stay so.
    pub(super) fn unify_domains(
        self,
        variables: &mut [Variable],
        columns: &[u32],
        data: Option<Data>,
    ) -> Result<()> {
        let Self { height, width, channels } = self;
        let cells = u128::from(height) * u128::from(width) * u128::from(channels);
        ensure!(
            cells == columns.len() as u128,
            Argument,
            "image_height, image_width and image_channels are {height}, {width} and {channels}, which make \
             {cells} cells, but {} columns are left for the image",
            columns.len()
        );
        let own = columns.iter().map(|&column| variables[column as usize]);
        let rank = |variable: &Variable| {
            (variable.domain().high as u64, matches!(variable, Variable::Categorical(_)))
        };
        let mut widest = own.clone().max_by_key(rank).expect("an image has a cell");
        // From few rows, inference makes categories of the dark pixels alone.
        let finite = own.filter_map(Variable::num_values).max().filter(|_| !widest.domain().whole);
        if let Some(shades) = finite.and(data).and_then(|data| categories_in(data, columns, SHADES)) {
            widest = Variable::Categorical(shades.num_values().max(finite).unwrap_or(SHADES));
        }
        columns.iter().for_each(|&column| variables[column as usize] = widest);
        Ok(())
    }
}
