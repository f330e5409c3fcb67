//! The model's own samples, by which row scores are calibrated. They are the same every time, and on every device.

use ndarray::ArrayViewMut2;

use crate::backend::answer::{self, CellConditional};
use crate::backend::request::{Conditionals, TypedRequest};
use crate::base::error::Result;
use crate::base::memory;
use crate::base::random::{self, Purpose};
use crate::data::Batch;
use crate::model::Model;
use crate::query::runner::QueryRunner;

/// As a power of two, it is a multiple of the rows that are taken at a time.
pub(super) const SAMPLES: usize = 1024;
const MOST_AT_A_TIME: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gaps {
    None,
    /// Each row lacks its cells with a probability of its own, from 0 to 1.
    Random,
}

/// One sample, with the engine's answer about it.
pub(super) struct Sample<'a> {
    pub cells: &'a [f64],
    pub log_root: f64,
    pub conditionals: &'a [CellConditional],
}

/// Fills a table with the model's samples, from the one with this number on.
pub(in crate::query) type Draw<'a> = dyn FnMut(u64, ArrayViewMut2<f64>) -> Result<()> + 'a;

pub(super) struct Samples<'a, 'd> {
    pub model: &'a Model,
    pub runner: &'a mut QueryRunner,
    pub draw: &'a mut Draw<'d>,
}

impl Samples<'_, '_> {
    pub fn for_each(&mut self, gaps: Gaps, mut visit: impl FnMut(Sample)) -> Result<()> {
        let request = Conditionals.request();
        let (variables, key) = (self.model.variables(), random::key(0, Purpose::Gaps));
        let (columns, words) = (variables.len(), request.answer_len(self.model.circuit()));
        // The sampler stages a few numbers for each cell too.
        let rows = self.runner.rows_for(0, 4 * columns + words).min(MOST_AT_A_TIME);
        let mut cells: Vec<f64> = memory::zeros(rows * columns, "the model's samples")?;
        let mut answers: Vec<f64> = memory::zeros(rows * words, "the model's samples")?;
        for first in (0..SAMPLES as u64).step_by(rows) {
            (self.draw)(first, ArrayViewMut2::from_shape((rows, columns), &mut cells).expect("it fits"))?;
            for (row, cells) in (first..).zip(cells.chunks_mut(columns)) {
                self.model.gap_flags().iter().for_each(|flag| flag.blank(cells));
                let rate = if gaps == Gaps::Random { random::uniform(key, row, 0) } else { 0.0 };
                for ((draw, cell), variable) in (1..).zip(cells).zip(variables) {
                    // A leaf at the limits can draw a value beyond them.
                    if random::uniform(key, row, draw) < rate || !variable.domain().admits(*cell) {
                        *cell = f64::NAN;
                    }
                }
            }
            self.runner.engine.ask(request, &Batch::of_cells(&cells, columns), &mut answers)?;
            for (cells, words) in cells.chunks(columns).zip(answers.chunks_mut(words)) {
                visit(Sample {
                    cells,
                    log_root: answer::log_root(words),
                    conditionals: Conditionals.answer(words).cells,
                });
            }
        }
        Ok(())
    }
}
