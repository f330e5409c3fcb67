//! The memory that a tile of observations passes through.

use bytemuck::Pod;

use crate::backend::Request;
use crate::backend::cpu::query::path;
use crate::backend::cpu::simd::scaled::{Block, Row};
use crate::backend::cpu::simd::single_row;
use crate::base::error::Result;
use crate::base::memory;
use crate::leaf::Variable;
use crate::model::{Model, Parameters};
use crate::plan::{HEADER_SLOTS, Layout, LookupTable, Plan, StepId};

/// Observations in a full tile: enough for each weight that is read to be used many times.
pub(crate) const WIDE: usize = 64;
/// Observations in a tile for small batches and very large circuits: one vector of the widest kind.
pub(crate) const NARROW: usize = 16;

/// Evaluates an expression with a tile's size as a constant.
macro_rules! with_lanes {
    ($lanes:expr, $name:ident => $body:expr) => {
        if $lanes == $crate::backend::cpu::passes::tile::WIDE {
            const $name: usize = $crate::backend::cpu::passes::tile::WIDE;
            $body
        } else {
            const $name: usize = $crate::backend::cpu::passes::tile::NARROW;
            $body
        }
    };
}
pub(crate) use with_lanes;

/// What a pass runs.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub variables: &'a [Variable],
    pub plan: &'a Plan,
    pub layout: &'a Layout,
    pub parameters: &'a Parameters,
    pub request: Request<'a>,
    /// The numbers that the plan's look-ups read.
    pub tables: &'a [f32],
    /// With these, steps that have nothing observed under them are skipped.
    pub margins: Option<&'a [f32]>,
}

impl<'a> Subject<'a> {
    pub fn new(model: &'a Model, request: Request<'a>) -> Self {
        let plan = request.plan(model.plan());
        let goes_down = request.needs_gradients() || matches!(request, Request::Path { .. });
        Self {
            variables: &model.circuit().variables,
            plan,
            layout: if goes_down { &plan.kept } else { &plan.recycled },
            parameters: request.summed_out().unwrap_or(model.flat_parameters()),
            request,
            tables: &[],
            margins: None,
        }
    }

    /// The same pass over another plan.
    pub fn running(self, plan: &'a Plan) -> Self {
        Self { plan, layout: if self.keeps_all() { &plan.kept } else { &plan.recycled }, ..self }
    }

    /// The same pass over a table's states.
    pub fn within(self, table: &'a LookupTable) -> Self {
        Self { variables: &table.variables, margins: None, ..self.running(&table.plan) }
    }

    /// Whether every step has a place of its own, so that a pass runs through more memory than a cache.
    pub fn keeps_all(&self) -> bool {
        std::ptr::eq(self.layout, &self.plan.kept)
    }
}

/// Memory that starts on a cache line, and is read as rows of any length.
#[derive(Default)]
pub(crate) struct Buffer(Vec<u64>);

impl Buffer {
    const ALIGNMENT: usize = 64;

    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        memory::reserve(&mut self.0, (bytes + Self::ALIGNMENT).div_ceil(size_of::<u64>()), "working memory")
    }

    #[inline(always)]
    fn padding(&self) -> usize {
        self.0.as_ptr().addr().wrapping_neg() % Self::ALIGNMENT / size_of::<u64>()
    }

    #[inline(always)]
    pub fn rows<T: Pod, const L: usize>(&self) -> &[[T; L]] {
        bytemuck::cast_slice(&self.0[self.padding()..]).as_chunks().0
    }

    #[inline(always)]
    pub fn rows_mut<T: Pod, const L: usize>(&mut self) -> &mut [[T; L]] {
        let padding = self.padding();
        bytemuck::cast_slice_mut(&mut self.0[padding..]).as_chunks_mut().0
    }
}

/// The blocks stored in a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a, const L: usize> {
    pub rows: &'a [Row<L>],
    pub layout: &'a Layout,
}

impl<'a, const L: usize> Stored<'a, L> {
    #[inline(always)]
    pub fn new(buffer: &'a Buffer, layout: &'a Layout) -> Self {
        Self { rows: buffer.rows(), layout }
    }

    #[inline(always)]
    pub fn block(self, step: StepId) -> Block<'a, L> {
        Block::at(&self.rows[self.layout.places[step].clone()])
    }

    #[inline(always)]
    pub fn nodes(self, step: StepId) -> &'a [Row<L>] {
        &self.rows[self.layout.places[step].clone()][HEADER_SLOTS..]
    }

    #[inline(always)]
    pub fn exponent(self, step: StepId, lane: usize) -> i32 {
        self.rows[self.layout.places[step].start][lane].to_bits() as i32
    }
}

/// A tile's cells, and its blocks' values and gradients.
#[derive(Default)]
pub(crate) struct Tile {
    /// For each variable, a row of cells, and one of a count's `log_base` terms or a categorical's codes. Or ranges.
    pub cells: Buffer,
    pub values: Buffer,
    pub gradients: Buffer,
    /// What a query works out on its way down.
    pub notes: Buffer,
}

/// The bytes of a tile's buffers, per observation.
fn tile_bytes(Subject { variables, plan, layout, request, .. }: Subject) -> [usize; 4] {
    let blocks = layout.rows * size_of::<f32>();
    let cells = match request {
        Request::Range { weight_starts: Some(starts) } => starts[variables.len()],
        _ => 2 * variables.len(),
    };
    let notes = match request {
        Request::Conditionals => (2 * variables.len() + plan.widest) * size_of::<f64>(),
        Request::Moments(_) => 4 * variables.len() * size_of::<f64>(),
        Request::Path { .. } => plan.steps.len() * size_of::<u32>(),
        _ => 0,
    };
    let [values, gradients] = [request.needs_values(), request.needs_gradients()].map(usize::from);
    [cells * size_of::<f64>(), values * blocks, gradients * blocks, notes]
}

impl Tile {
    pub fn bytes_per_lane(subject: Subject) -> usize {
        tile_bytes(subject).iter().sum()
    }

    pub fn reserve(&mut self, subject: Subject, lanes: usize) -> Result<()> {
        let buffers = [&mut self.cells, &mut self.values, &mut self.gradients, &mut self.notes].into_iter();
        buffers.zip(tile_bytes(subject)).try_for_each(|(buffer, bytes)| buffer.reserve(bytes * lanes))
    }
}

/// One thread's room for intermediate results.
#[derive(Default)]
pub(crate) struct Scratch {
    raw: Buffer,
    pub logs: Buffer,
    /// On the way up, which steps and columns have anything observed. On the way down, which steps have a gradient.
    marks: Vec<bool>,
    pub choices: path::Room,
}

impl Scratch {
    pub fn bytes_per_lane(plan: &Plan) -> usize {
        plan.widest * (size_of::<[f32; 4]>() + size_of::<[f64; 2]>())
    }

    pub fn reserve(&mut self, Subject { plan, variables, .. }: Subject, lanes: usize) -> Result<()> {
        self.raw.reserve((4 * plan.widest * lanes + single_row::STAGING) * size_of::<f32>())?;
        self.logs.reserve(2 * plan.widest * lanes * size_of::<f64>())?;
        memory::reserve(&mut self.marks, plan.steps.len() + variables.len(), "working memory")
    }

    /// Four runs of rows, each as long as any block, and the rest.
    #[inline(always)]
    pub fn split<const L: usize>(&mut self, plan: &Plan) -> ([&mut [Row<L>]; 4], &mut Buffer, &mut [bool]) {
        let (first, rest) = self.raw.rows_mut().split_at_mut(plan.widest);
        let (second, rest) = rest.split_at_mut(plan.widest);
        let (third, fourth) = rest.split_at_mut(plan.widest);
        ([first, second, third, fourth], &mut self.logs, &mut self.marks)
    }

    /// Room for any stored block as [lines](super::transpose::to_lines), in a tile of any size.
    #[inline(always)]
    pub fn lines(&mut self) -> &mut [f32] {
        self.raw.rows_mut::<f32, 1>().as_flattened_mut()
    }
}
