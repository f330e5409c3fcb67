//! Images, and their splitting into quadrants.

use std::ops::Range;

use super::regions::{Forest, RegionId};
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
        let finite = own.filter_map(Variable::num_values).max().filter(|_| widest == Variable::Gaussian);
        if let Some(shades) = finite.and(data).and_then(|data| categories_in(data, columns, SHADES)) {
            widest = Variable::Categorical(shades.num_values().max(finite).unwrap_or(SHADES));
        }
        columns.iter().for_each(|&column| variables[column as usize] = widest);
        Ok(())
    }
}

/// Cuts an image into quadrants, and those again, down to its pixels.
pub(super) struct Quadrants<'a> {
    pub image: Image,
    pub columns: &'a [u32],
    /// Whether quadrants are paired both ways, side by side and one above the other, and the two mixed.
    pub is_graph: bool,
    /// The most channels under one sum.
    pub factors: usize,
}

impl Quadrants<'_> {
    pub fn grow(&self, forest: &mut Forest) {
        self.region(forest, 0..self.image.height as usize, 0..self.image.width as usize);
        forest.finish_tree();
    }

    /// An odd side splits unevenly, so no dummy is needed. The recursion is only log2 of a side deep.
    fn region(&self, forest: &mut Forest, ys: Range<usize>, xs: Range<usize>) -> RegionId {
        if ys.len() * xs.len() == 1 {
            let channels = self.image.channels as usize;
            let columns =
                &self.columns[(ys.start * self.image.width as usize + xs.start) * channels..][..channels];
            let leaves: Vec<RegionId> = columns.iter().map(|&column| forest.independent(&[column])).collect();
            return if let [leaf] = leaves[..] { leaf } else { forest.join(leaves, self.factors) };
        }
        let mut parts = Vec::new();
        for ys in halves(ys) {
            parts.extend(halves(xs.clone()).map(|xs| self.region(forest, ys.clone(), xs)));
        }
        let [a, b, c, d] = parts[..] else { return forest.split(parts) };
        let rows = vec![forest.split(vec![a, b]), forest.split(vec![c, d])];
        if !self.is_graph {
            return forest.split(rows);
        }
        let columns = vec![forest.split(vec![a, c]), forest.split(vec![b, d])];
        forest.mix([rows, columns])
    }
}

/// The halves of a range that are not empty.
fn halves(range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let middle = range.start + range.len().div_ceil(2);
    [range.start..middle, middle..range.end].into_iter().filter(|half| !half.is_empty())
}
