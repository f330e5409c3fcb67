//! The memory that a tile of rows passes through.

use super::buffer::Buffer;
use super::context::PassContext;
use crate::backend::cpu::simd::lanes::Slot;
use crate::backend::cpu::simd::single_row;
use crate::backend::request::Request;
use crate::base::error::Result;
use crate::base::memory;
use crate::plan::Plan;

/// A tile's cells, and its blocks' values and gradients.
#[derive(Default)]
pub(crate) struct Tile {
    /// A slot of cells for each variable, and then one for each that holds a count's `log_base` terms or a
    /// categorical's codes. For a range request, the ranges.
    pub cells: Buffer,
    pub values: Buffer,
    pub gradients: Buffer,
    /// What a query adds up or chooses on its way down.
    pub readout: Buffer,
}

impl Tile {
    pub fn bytes_per_lane(context: PassContext) -> usize {
        Self::buffer_bytes(context).iter().sum()
    }

    pub fn reserve(&mut self, context: PassContext, lanes: usize) -> Result<()> {
        let buffers = [&mut self.cells, &mut self.values, &mut self.gradients, &mut self.readout].into_iter();
        buffers.zip(Self::buffer_bytes(context)).try_for_each(|(buffer, bytes)| buffer.reserve(bytes * lanes))
    }

    /// Per lane, in the order of the fields.
    fn buffer_bytes(PassContext { variables, plan, layout, request, .. }: PassContext) -> [usize; 4] {
        let blocks = layout.slots * size_of::<f32>();
        let cells = if let Request::Range(ranges) = request { ranges.len() } else { 2 * variables.len() };
        let readout = match request {
            Request::Conditionals(_) => (2 * variables.len() + plan.widest) * size_of::<f64>(),
            Request::Moments(_) => 4 * variables.len() * size_of::<f64>(),
            Request::Path(_) => plan.steps.len() * size_of::<u32>(),
            Request::LogLikelihood
            | Request::Flows
            | Request::Range(_)
            | Request::Nodes { .. }
            | Request::LeafPosterior(_) => 0,
        };
        let [values, gradients] = [request.needs_values(), request.needs_gradients()].map(usize::from);
        [cells * size_of::<f64>(), values * blocks, gradients * blocks, readout]
    }
}

/// One thread's memory for intermediate results.
#[derive(Default)]
pub(crate) struct Scratch {
    raw: Buffer,
    /// Two blocks of f64s.
    pub logs: Buffer,
    marks: Vec<bool>,
    pub choice: ChoiceScratch,
}

/// The parts of a [`Scratch`]. Each run of slots is as long as any block.
pub(crate) struct ScratchParts<'a, const L: usize> {
    /// A kernel's result before it is rescaled and stored, and a second such result.
    pub raw: &'a mut [Slot<L>],
    pub other_raw: &'a mut [Slot<L>],
    pub kernel: KernelScratch<'a, L>,
    pub logs: &'a mut Buffer,
    /// On the way up, which steps and columns have anything observed. On the way down, which steps have a gradient.
    pub marks: &'a mut [bool],
}

/// What a kernel may overwrite on the way to its result.
pub(crate) struct KernelScratch<'a, const L: usize> {
    pub temporary: &'a mut [Slot<L>],
    /// Longer than any block by [`single_row::STAGING`] numbers.
    pub staging: &'a mut [Slot<L>],
}

/// For a path's choice at one sum: the mass of each group of inputs, and the mantissas within one group.
#[derive(Default)]
pub(crate) struct ChoiceScratch {
    pub groups: Vec<f64>,
    pub inner: Vec<f32>,
}

impl Scratch {
    pub fn bytes_per_lane(plan: &Plan) -> usize {
        plan.widest * (size_of::<[f32; 4]>() + size_of::<[f64; 2]>())
    }

    pub fn reserve(&mut self, PassContext { plan, variables, .. }: PassContext, lanes: usize) -> Result<()> {
        self.raw.reserve((4 * plan.widest * lanes + single_row::STAGING) * size_of::<f32>())?;
        self.logs.reserve(2 * plan.widest * lanes * size_of::<f64>())?;
        memory::reserve(&mut self.marks, plan.steps.len() + variables.len(), "working memory")
    }

    #[inline(always)]
    pub fn split<const L: usize>(&mut self, plan: &Plan) -> ScratchParts<'_, L> {
        let (raw, rest) = self.raw.slots_mut().split_at_mut(plan.widest);
        let (other_raw, rest) = rest.split_at_mut(plan.widest);
        let (temporary, staging) = rest.split_at_mut(plan.widest);
        let kernel = KernelScratch { temporary, staging };
        ScratchParts { raw, other_raw, kernel, logs: &mut self.logs, marks: &mut self.marks }
    }

    /// Room for any stored block, transposed into a line for each row, in a tile of any size.
    #[inline(always)]
    pub fn lines(&mut self) -> &mut [f32] {
        self.raw.slots_mut::<f32, 1>().as_flattened_mut()
    }
}

/// What one thread needs to take tile after tile through the passes.
#[derive(Default)]
pub(crate) struct TileWorkspace {
    pub tile: Tile,
    pub scratch: Scratch,
}

impl TileWorkspace {
    pub fn bytes_per_lane(context: PassContext) -> usize {
        Tile::bytes_per_lane(context) + Scratch::bytes_per_lane(context.plan)
    }

    pub fn reserve(&mut self, context: PassContext, lanes: usize) -> Result<()> {
        self.tile.reserve(context, lanes)?;
        self.scratch.reserve(context, lanes)
    }
}
