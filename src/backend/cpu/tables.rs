//! Filling a [`Tabulation`]'s tables, and looking rows up in them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::{Level, Simd};
use fearless_simd_macros::simd;

use super::dispatch::dispatch;
use super::math::{mul_add_f64, smaller};
use super::scaled::{Row, lanes};
use super::tile::{NARROW, Scratch, Subject, Tile, WIDE, with_lanes};
use super::{transpose, upward};
use crate::backend::Workers;
use crate::leaf::ROUNDING_BIAS;
use crate::model::Tables;
use crate::plan::{Lookup, Table, Tabulation};
use crate::{Result, memory};

/// The rows within which a model's small tables must repay their making, and its large ones.
const SMALL_ROWS: usize = 512;
const LARGE_ROWS: usize = 1 << 14;
/// The most that one set of tables may take.
const MOST_BYTES: usize = 64 << 20;

/// The tabulations that a model's plan has lately been run in.
#[derive(Default)]
pub(super) struct Tabulations(Vec<(usize, Arc<Tabulation>)>);

impl Tabulations {
    const KEPT: usize = 6;

    /// One whose tables repay their making within so many rows.
    pub fn get(&mut self, subject: Subject, rows: usize, has_gaps: bool) -> Result<Arc<Tabulation>> {
        let rows = if rows > 0 { 1 << rows.ilog2() } else { 0 };
        if let Some((_, known)) =
            self.0.iter().find(|(own, known)| (*own, known.has_gaps) == (rows, has_gaps))
        {
            return Ok(known.clone());
        }
        memory::ensure_spare()?;
        let mut fewer = rows;
        let tabulation = loop {
            let tabulation = Tabulation::new(subject.plan, subject.variables, fewer, has_gaps);
            if tabulation.numbers() * size_of::<f32>() <= MOST_BYTES {
                break Arc::new(tabulation);
            }
            fewer /= 2;
        };
        self.0.truncate(Self::KEPT - 1);
        self.0.insert(0, (rows, tabulation.clone()));
        Ok(tabulation)
    }

    /// The model's best tables of at most so many bytes, which are made now if `rows` more rows warrant it.
    pub fn for_scoring<'a>(
        &mut self,
        (level, most_bytes): (Level, usize),
        subject: Subject<'a>,
        (rows, has_gaps): (usize, bool),
        workers: &mut Workers,
    ) -> Result<Option<&'a Tables>> {
        let tiers = &subject.parameters.shortcuts.tables[usize::from(has_gaps)];
        let mut make = |rows: usize| {
            let tabulation = self.get(subject, rows, has_gaps)?;
            if tabulation.numbers() * size_of::<f32>() > most_bytes {
                return Ok(None);
            }
            let mut numbers = memory::zeros(tabulation.numbers(), "the tables")?;
            fill_all(level, subject, &tabulation, &mut numbers, workers)?;
            Ok(Some((!numbers.is_empty()).then_some(Tables { tabulation, numbers })))
        };
        // Lone rows keep to the small tables, so that their calls never stall and their answers never change.
        // Nothing here waits for another thread, which might not exist after a fork.
        if rows >= NARROW && tiers.rows.load(Relaxed) < LARGE_ROWS {
            let before = tiers.rows.fetch_add(rows, Relaxed);
            if before < LARGE_ROWS && before + rows >= LARGE_ROWS {
                drop(make(LARGE_ROWS)?.map(|large| tiers.large.set(large)));
            }
        }
        let fits = |tables: &&Tables| size_of_val(&tables.numbers[..]) <= most_bytes;
        if let Some(large) =
            tiers.large.get().and_then(Option::as_ref).filter(fits).filter(|_| rows >= NARROW)
        {
            return Ok(Some(large));
        }
        if tiers.small.get().is_none() {
            drop(make(SMALL_ROWS)?.map(|small| tiers.small.set(small)));
        }
        Ok(tiers.small.get().and_then(Option::as_ref).filter(fits))
    }
}

/// The states in one of a table's tiles.
pub(super) fn lanes_of(table: &Table) -> usize {
    if table.states.is_multiple_of(WIDE) || table.states > 4 * WIDE { WIDE } else { NARROW }
}

/// The operations of an upward pass over some tables' states.
pub(super) fn work(tables: &[Table]) -> usize {
    tables.iter().map(|table| table.states.next_multiple_of(NARROW) * table.plan.cost).sum()
}

/// The numbers of the levels before one, and that level's tables with their own.
pub(super) fn split<'a>(
    tables: &'a [Table],
    numbers: &'a mut [f32],
) -> (&'a [f32], impl Iterator<Item = (&'a Table, &'a mut [f32])>) {
    let (before, mut rest) = numbers.split_at_mut(tables[0].numbers.start);
    let own = move |table: &'a Table| {
        (table, rest.split_off_mut(..table.numbers.len()).expect("they were counted"))
    };
    (before, tables.iter().map(own))
}

fn fill_all(
    level: Level,
    subject: Subject,
    tabulation: &Tabulation,
    numbers: &mut [f32],
    workers: &mut Workers,
) -> Result<()> {
    let mut desks: Vec<(Tile, Scratch)> = Vec::new();
    desks.resize_with(workers.worth(work(&tabulation.tables)), Default::default);
    for tables in tabulation.levels.iter().map(|level| &tabulation.tables[level.clone()]) {
        for (tile, scratch) in &mut desks {
            for table in tables {
                tile.reserve(subject.within(table), lanes_of(table))?;
                scratch.reserve(subject.within(table), lanes_of(table))?;
            }
        }
        let (tables_before, own) = split(tables, numbers);
        let subject = Subject { tables: tables_before, ..subject };
        workers.for_each(&mut desks, own, |(tile, scratch), (table, numbers)| {
            for index in 0..table.states.div_ceil(lanes_of(table)) {
                load(level, (table, tabulation.has_gaps), index, tile);
                fill(level, subject, table, (index, tile), scratch, numbers);
            }
        });
    }
    Ok(())
}

/// Makes a tile the `index`th of a table's states.
pub(super) fn load(level: Level, (table, has_gaps): (&Table, bool), index: usize, tile: &mut Tile) {
    dispatch!(level, simd => with_lanes!(lanes_of(table), L => tile.load_states::<_, L>(simd, index * L, &table.variables, has_gaps)));
}

/// Takes such a tile upward, and writes its part of the table's numbers.
pub(super) fn fill(
    level: Level,
    subject: Subject,
    table: &Table,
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
pub(super) fn states<S: Simd, const L: usize>(_: S, lookup: &Lookup, cells: &[[f64; L]]) -> [u32; L] {
    let mut states = [ROUNDING_BIAS; L];
    for digit in &lookup.digits {
        let cells = &cells[digit.column];
        states = lanes(|l| mul_add_f64::<S>(smaller(cells[l], digit.greatest), digit.stride, states[l]));
    }
    lanes(|l| states[l].to_bits() as u32)
}

#[simd]
pub(super) fn look_up<S: Simd, const L: usize>(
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
