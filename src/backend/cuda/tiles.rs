//! Which kernel computes a matrix product.
//!
//! A larger tile reads fewer bytes for each multiplication, but a launch of few thread blocks leaves
//! multiprocessors idle. A tile that has all of a sum's nodes also rescales them, which saves a launch.

use std::collections::BTreeSet;

use super::kernel::Kernel;
use super::records::WARP;
use crate::backend::Precision;
use crate::numeric::bounds::WIDEST_ON_FP32_UNITS;
use crate::plan::Plan;

/// Blocks wider than this all get the same kernels.
const WIDEST_CLASS: u32 = 512;

/// A width, and one of the kernels for its sums. Between them, a plan's cases use every tile that its sums can.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TileCase {
    pub width: u32,
    pub(super) kernel: Kernel,
}

impl TileCase {
    pub fn all_of(plan: &Plan, precision: Precision) -> BTreeSet<Self> {
        let sums = plan.steps.iter().filter(|step| step.is_sum());
        // Downward, a sum's inputs are its nodes.
        let widths = sums
            .flat_map(|sum| sum.inputs().into_iter().map(|input| plan.steps[input].width).chain([sum.width]));
        let classes = widths.map(|width| (width as u32).next_power_of_two().clamp(16, WIDEST_CLASS));
        classes
            .flat_map(|width| for_sums(width, precision).iter().map(move |&kernel| Self { width, kernel }))
            .collect()
    }
}

/// The kernels for sums of at most this width, the largest tile first.
pub(super) fn for_sums(width: u32, precision: Precision) -> &'static [Kernel] {
    match (precision, width) {
        (_, ..=16) => &[Kernel::Sums128x16],
        (Precision::Full, ..=WIDEST_ON_FP32_UNITS) => &[Kernel::Sums128x32],
        (Precision::Full, ..=64) => &[Kernel::SumsSplit64x64],
        (Precision::Full, ..=128) => &[Kernel::SumsSplit64x128],
        (Precision::Full, ..=256) => &[Kernel::SumsSplit32x256],
        (Precision::Full, _) => &[Kernel::SumsSplit64x128, Kernel::SumsSplit64x64],
        (Precision::Fast, ..=32) => &[Kernel::SumsFast128x32],
        (Precision::Fast, ..=64) => &[Kernel::SumsFast64x64],
        (Precision::Fast, ..=128) => &[Kernel::SumsFast64x128],
        (Precision::Fast, ..=256) => &[Kernel::SumsFast64x256, Kernel::SumsFast32x256],
        (Precision::Fast, _) => {
            &[Kernel::SumsFast128x256, Kernel::SumsFast64x256, Kernel::SumsFast64x128, Kernel::SumsFast64x64]
        }
    }
}

/// The kernel for a summand's statistics.
pub(super) fn for_counts(inputs: u32, width: u32, precision: Precision) -> Kernel {
    match (precision, width) {
        (_, ..=32) if inputs <= 2 * WARP => Kernel::Counts32x32,
        (_, ..=16) => Kernel::Counts128x16,
        (Precision::Full, ..=32) => Kernel::Counts128x32,
        (Precision::Full, ..=64) => Kernel::CountsSplit64x64,
        (Precision::Full, _) => Kernel::CountsSplit64x128,
        (Precision::Fast, ..=32) => Kernel::CountsFast128x32,
        (Precision::Fast, ..=64) => Kernel::CountsFast64x64,
        (Precision::Fast, ..=256) => Kernel::CountsFast128x128,
        (Precision::Fast, _) => Kernel::CountsFast128x256,
    }
}
