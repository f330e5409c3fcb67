//! Training on look-up tables. Flows are linear, so the rows' gradients are added up per state, and the downward pass
//! and the statistics of a table's plan then run once per state.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fearless_simd::Simd;
use fearless_simd_macros::simd;

use super::counts::Chunk;
use super::flows::{self, FlowTile, Normalizer};
use crate::backend::cpu::lookup::fill::{self, lanes_of, tiles_of};
use crate::backend::cpu::passes::buffer::StoredBlocks;
use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::passes::lookup;
use crate::backend::cpu::passes::tile::{Scratch, ScratchParts, Tile};
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::backend::cpu::simd::lanes::{WIDE, lanes, with_lanes};
use crate::backend::cpu::simd::scaled::{self, Scale, ScaledBlock};
use crate::backend::cpu::simd::transpose;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::numeric::bounds::FLOW_SHIFT;
use crate::plan::{HEADER_SLOTS, LookupTable, Op, StepId, Tabulation, Term};

/// The look-up tables of one chunk of rows.
#[derive(Default)]
pub(crate) struct StateTiles {
    pub numbers: Vec<f32>,
    /// Whose states the tiles hold.
    loaded: Option<Arc<Tabulation>>,
    /// Per table.
    tiles: Vec<Vec<FlowTile>>,
    /// One per thread.
    scratches: Vec<StateScratch>,
}

#[derive(Default)]
struct StateScratch {
    scratch: Scratch,
    /// One look-up table's gradients, as `[state, node]`.
    sums: Vec<f32>,
}

impl StateTiles {
    /// The memory that a tabulation's tables take.
    pub fn bytes(context: PassContext, tabulation: &Tabulation) -> usize {
        let of_tiles =
            |table| tiles_of(table) * lanes_of(table) * Tile::bytes_per_lane(context.within(table));
        tabulation.tables.iter().map(of_tiles).sum::<usize>() + tabulation.bytes()
    }

    /// Makes the tiles of a tabulation's states.
    fn load(&mut self, context: PassContext, tabulation: &Tabulation, threads: usize) -> Result<()> {
        memory::reserve(&mut self.numbers, tabulation.numbers(), "the look-up tables")?;
        self.tiles.resize_with(tabulation.tables.len(), Vec::new);
        self.scratches.resize_with(threads, Default::default);
        for (table, tiles) in tabulation.tables.iter().zip(&mut self.tiles) {
            tiles.resize_with(tiles_of(table), Default::default);
            for (index, FlowTile { tile, .. }) in tiles.iter_mut().enumerate() {
                tile.reserve(context.within(table), lanes_of(table))?;
                fill::load_states(context, table, tabulation.has_missing, index, tile);
            }
            for StateScratch { scratch, sums } in &mut self.scratches {
                // Its look-ups may be in wider tiles than its own.
                scratch.reserve(context.within(table), WIDE)?;
                memory::reserve(sums, tiles.len() * lanes_of(table) * table.plan.widest, "working memory")?;
            }
        }
        Ok(())
    }

    /// Fills the tables, and keeps their tiles.
    pub fn upward(
        &mut self,

        context: PassContext,
        tabulation: &Arc<Tabulation>,
        pool: &mut ThreadPool,
    ) -> Result<()> {
        if self.loaded.take().is_none_or(|loaded| !Arc::ptr_eq(&loaded, tabulation)) {
            self.load(context, tabulation, pool.threads_for(3 * fill::work(&tabulation.tables)))?;
        }
        self.loaded = Some(tabulation.clone());
        for run in &tabulation.levels {
            let (before, own) = fill::split(&tabulation.tables[run.clone()], &mut self.numbers);
            let context = PassContext { tables: before, ..context };
            pool.for_each(
                &mut self.scratches,
                own.zip(&mut self.tiles[run.clone()]),
                |StateScratch { scratch, .. }, ((table, numbers), tiles)| {
                    for (index, FlowTile { tile, .. }) in tiles.iter_mut().enumerate() {
                        fill::fill_tile(context, table, index, tile, scratch, numbers);
                    }
                },
            );
        }
        Ok(())
    }

    /// Takes the gradients of the rows, which have been through both passes, down the tables. Says whether all
    /// their flows can be trusted.
    pub fn downward(
        &mut self,

        context: PassContext,
        tabulation: &Tabulation,
        rows: Chunk,
        pool: &mut ThreadPool,
    ) -> bool {
        let is_trusted = AtomicBool::new(true);
        for run in tabulation.levels.iter().rev() {
            let (own, above) = self.tiles.split_at_mut(run.end);
            let chunk = |part: usize| {
                above
                    .get(part - run.end)
                    .map_or(rows, |tiles| chunk_of(&tabulation.tables[part], tiles, rows))
            };
            let tables = tabulation.tables[run.clone()].iter().zip(&mut own[run.start..]);
            pool.for_each(&mut self.scratches, tables, |StateScratch { scratch, sums }, (table, tiles)| {
                let width = table.plan.steps[table.plan.root()].width;
                let sums = &mut sums[..tiles.len() * lanes_of(table) * width];
                sums.fill(0.0);
                for site in &table.lookups {
                    let reader = chunk(site.part);
                    dispatch!(context.level, simd => with_lanes!(reader.lanes, L => collect::<_, L>(simd, reader, site.step, scratch, sums)));
                }
                for (FlowTile { tile, normalizer }, sums) in tiles.iter_mut().zip(sums.chunks(lanes_of(table) * width)) {
                    *normalizer = Normalizer::OF_STATES;
                    let context = context.within(table);
                    if !dispatch!(context.level, simd => with_lanes!(lanes_of(table), L => descend::<_, L>(simd, context, sums, tile, scratch))) {
                        is_trusted.store(false, Ordering::Relaxed);
                    }
                }
            });
        }
        is_trusted.into_inner()
    }

    /// The tiles of one part of a tabulation, whose top has these rows.
    pub fn chunk<'a>(&'a self, tabulation: &'a Tabulation, part: usize, rows: Chunk<'a>) -> Chunk<'a> {
        tabulation.tables.get(part).map_or(rows, |table| chunk_of(table, &self.tiles[part], rows))
    }
}

fn chunk_of<'a>(table: &'a LookupTable, tiles: &'a [FlowTile], rows: Chunk) -> Chunk<'a> {
    Chunk {
        plan: &table.plan,
        variables: table.variables.len(),
        tiles,
        lanes: lanes_of(table),
        unit: rows.unit,
    }
}

/// Adds a look-up's gradients to their states' `sums`, which times the table's mantissas are scaled flows.
#[simd]
fn collect<S: Simd, const L: usize>(
    simd: S,
    reader: Chunk,
    step: StepId,
    scratch: &mut Scratch,
    sums: &mut [f32],
) {
    let Op::Lookup(lookup) = &reader.plan.steps[step].op else { unreachable!("a table lists its look-ups") };
    let (layout, width) = (&reader.plan.kept, reader.plan.steps[step].width);
    for FlowTile { tile, normalizer } in reader.tiles {
        let gradient = StoredBlocks::<L>::new(&tile.gradients, layout).block(step);
        let factors =
            normalizer.factor(StoredBlocks::new(&tile.values, layout), Term::Plain(step), &gradient);
        let (states, lines) = (lookup::states::<S, L>(simd, lookup, tile.cells.slots()), scratch.lines());
        transpose::to_lines(simd, gradient.slots, lines);
        for ((state, factor), line) in states.into_iter().zip(factors).zip(lines.chunks_exact(width)) {
            let sums = &mut sums[state as usize * width..][..width];
            sums.iter_mut().zip(line).for_each(|(sum, gradient)| *sum += gradient * factor);
        }
    }
}

/// The downward pass over a tile of states. Says whether its flows can be trusted.
#[simd]
fn descend<S: Simd, const L: usize>(
    simd: S,
    context: PassContext,
    sums: &[f32],
    tile: &mut Tile,
    scratch: &mut Scratch,
) -> bool {
    let (root, width) = (context.plan.root(), sums.len() / L);
    let exponent = StoredBlocks::<L>::new(&tile.values, context.layout).block(root).scale.exponent;
    let scale = Scale { exponent: lanes(|l| -exponent[l] - FLOW_SHIFT), underflow_bound: [0.0; L] };
    let ScratchParts { raw, .. } = scratch.split::<L>(context.plan);
    transpose::gather(simd, sums, &lanes(|l| l * width), &mut raw[..width]);
    let place = &mut tile.gradients.slots_mut()[context.layout.places[root].start..][..HEADER_SLOTS + width];
    scaled::store(simd, &ScaledBlock { scale, slots: &raw[..width] }, place);
    flows::descend::<S, L>(simd, context, tile, scratch, &Normalizer::OF_STATES)
        .iter()
        .all(|&is_trusted| is_trusted)
}
