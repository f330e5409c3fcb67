//! Filling a [`Tabulation`]'s look-up tables.

use std::sync::Arc;

use crate::backend::cpu::passes::context::PassContext;
use crate::backend::cpu::passes::tile::{Scratch, Tile, TileWorkspace};
use crate::backend::cpu::passes::upward;
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::backend::cpu::simd::lanes::{NARROW, WIDE, with_lanes};
use crate::backend::cpu::simd::transpose;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::model::FilledTables;
use crate::plan::{LookupTable, Tabulation};

/// The states in one of a table's tiles.
pub(crate) fn lanes_of(table: &LookupTable) -> usize {
    if table.states.is_multiple_of(WIDE) || table.states > 4 * WIDE { WIDE } else { NARROW }
}

pub(crate) fn tiles_of(table: &LookupTable) -> usize {
    table.states.div_ceil(lanes_of(table))
}

/// The operations of an upward pass over some tables' states.
pub(crate) fn work(tables: &[LookupTable]) -> usize {
    tables.iter().map(|table| table.states.next_multiple_of(NARROW) * table.plan.cost).sum()
}

/// The numbers of the levels before one, and that level's tables with their own.
pub(crate) fn split<'a>(
    tables: &'a [LookupTable],
    numbers: &'a mut [f32],
) -> (&'a [f32], impl Iterator<Item = (&'a LookupTable, &'a mut [f32])>) {
    let (before, mut rest) = numbers.split_at_mut(tables[0].numbers.start);
    let own = move |table: &'a LookupTable| {
        (table, rest.split_off_mut(..table.numbers.len()).expect("they were counted"))
    };
    (before, tables.iter().map(own))
}

/// Fills a tabulation's look-up tables, if it has any.
pub(crate) fn make(
    context: PassContext,
    tabulation: Arc<Tabulation>,
    pool: &mut ThreadPool,
) -> Result<Option<FilledTables>> {
    let mut numbers = memory::zeros(tabulation.numbers(), "the look-up tables")?;
    let mut workspaces: Vec<TileWorkspace> = Vec::new();
    workspaces.resize_with(pool.threads_for(work(&tabulation.tables)), Default::default);
    for tables in tabulation.levels.iter().map(|level| &tabulation.tables[level.clone()]) {
        for workspace in &mut workspaces {
            tables.iter().try_for_each(|table| workspace.reserve(context.within(table), lanes_of(table)))?;
        }
        let (tables_before, own) = split(tables, &mut numbers);
        let context = PassContext { tables: tables_before, ..context };
        pool.for_each(&mut workspaces, own, |TileWorkspace { tile, scratch }, (table, numbers)| {
            for index in 0..tiles_of(table) {
                load_states(context, table, tabulation.has_missing, index, tile);
                fill_tile(context, table, index, tile, scratch, numbers);
            }
        });
    }
    Ok((!numbers.is_empty()).then_some(FilledTables { tabulation, numbers }))
}

/// Makes a tile the `index`th of a look-up table's states.
pub(crate) fn load_states(
    context: PassContext,
    table: &LookupTable,
    has_missing: bool,
    index: usize,
    tile: &mut Tile,
) {
    dispatch!(context.level, simd => with_lanes!(lanes_of(table), L => {
        tile.load_states::<_, L>(simd, index * L, &table.variables, has_missing)
    }));
}

/// Takes such a tile upward, and writes its part of the look-up table's numbers.
pub(crate) fn fill_tile(
    context: PassContext,
    table: &LookupTable,
    index: usize,
    tile: &mut Tile,
    scratch: &mut Scratch,
    numbers: &mut [f32],
) {
    let context = context.within(table);
    dispatch!(context.level, simd => with_lanes!(lanes_of(table), L => {
        upward::run::<_, L>(simd, context, tile, scratch);
        let place = &tile.values.slots::<f32, L>()[context.layout.places[table.plan.root()].clone()];
        let (lines, out) = (scratch.lines(), &mut numbers[index * L * place.len()..]);
        transpose::to_lines(simd, place, lines);
        let len = out.len().min(L * place.len());
        out[..len].copy_from_slice(&lines[..len]);
    }));
}
