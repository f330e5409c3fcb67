//! Filling a [`Tabulation`]'s tables, and looking rows up in them.

use std::sync::Arc;

use fearless_simd::{Level, Simd};
use fearless_simd_macros::simd;

use crate::backend::cpu::passes::tile::{NARROW, Scratch, Subject, Tile, WIDE, with_lanes};
use crate::backend::cpu::passes::upward;
use crate::backend::cpu::simd::dispatch::dispatch;
use crate::backend::cpu::simd::scaled::{Row, lanes};
use crate::backend::cpu::simd::transpose;
use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::leaf::ROUNDING_BIAS;
use crate::model::FilledTables;
use crate::numeric::math::{mul_add_f64, smaller};
use crate::plan::{Lookup, LookupTable, Tabulation};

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

/// Fills a tabulation's tables, if it has any.
pub(crate) fn make(
    level: Level,
    subject: Subject,
    tabulation: Arc<Tabulation>,
    pool: &mut ThreadPool,
) -> Result<Option<FilledTables>> {
    let mut numbers = memory::zeros(tabulation.numbers(), "the tables")?;
    let mut desks: Vec<(Tile, Scratch)> = Vec::new();
    desks.resize_with(pool.threads_for(work(&tabulation.tables)), Default::default);
    for tables in tabulation.levels.iter().map(|level| &tabulation.tables[level.clone()]) {
        for (tile, scratch) in &mut desks {
            for table in tables {
                tile.reserve(subject.within(table), lanes_of(table))?;
                scratch.reserve(subject.within(table), lanes_of(table))?;
            }
        }
        let (tables_before, own) = split(tables, &mut numbers);
        let subject = Subject { tables: tables_before, ..subject };
        pool.for_each(&mut desks, own, |(tile, scratch), (table, numbers)| {
            for index in 0..tiles_of(table) {
                load(level, (table, tabulation.has_missing), index, tile);
                fill(level, subject, table, (index, tile), scratch, numbers);
            }
        });
    }
    Ok((!numbers.is_empty()).then_some(FilledTables { tabulation, numbers }))
}

/// Makes a tile the `index`th of a table's states.
pub(crate) fn load(level: Level, (table, has_missing): (&LookupTable, bool), index: usize, tile: &mut Tile) {
    dispatch!(level, simd => with_lanes!(lanes_of(table), L => tile.load_states::<_, L>(simd, index * L, &table.variables, has_missing)));
}

/// Takes such a tile upward, and writes its part of the table's numbers.
pub(crate) fn fill(
    level: Level,
    subject: Subject,
    table: &LookupTable,
    (index, tile): (usize, &mut Tile),
    scratch: &mut Scratch,
    numbers: &mut [f32],
) {
    let subject = subject.within(table);
    dispatch!(level, simd => with_lanes!(lanes_of(table), L => {
        upward::run::<_, L>(simd, subject, tile, scratch);
        let place = &tile.values.rows::<f32, L>()[subject.layout.places[table.plan.root()].clone()];
        let (lines, out) = (scratch.lines(), &mut numbers[index * L * place.len()..]);
        transpose::to_lines(simd, place, lines);
        let len = out.len().min(L * place.len());
        out[..len].copy_from_slice(&lines[..len]);
    }));
}

/// The number of each observation's state.
#[simd]
pub(crate) fn states<S: Simd, const L: usize>(_: S, lookup: &Lookup, cells: &[[f64; L]]) -> [u32; L] {
    let mut states = [ROUNDING_BIAS; L];
    for digit in &lookup.digits {
        let cells = &cells[digit.column];
        states = lanes(|l| mul_add_f64::<S>(smaller(cells[l], digit.greatest), digit.stride, states[l]));
    }
    lanes(|l| states[l].to_bits() as u32)
}

#[simd]
pub(crate) fn look_up<S: Simd, const L: usize>(
    simd: S,
    lookup: &Lookup,
    numbers: &[f32],
    cells: &[[f64; L]],
    place: &mut [Row<L>],
) {
    let states = states(simd, lookup, cells);
    let starts = lanes(|l| lookup.first + states[l] as usize * place.len());
    transpose::gather(simd, numbers, &starts, place);
}
