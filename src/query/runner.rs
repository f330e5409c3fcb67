//! The loop of every query whose results are tables: read some rows, ask, finish the answers, write.

use ndarray::s;

use super::evidence::{self, Evidence, EvidenceRow, OutOfDomain, Predicted};
use crate::backend::request::TypedRequest;
use crate::backend::{DeviceOptions, answer};
use crate::base::error::{Result, error};
use crate::base::memory;
use crate::data::{Data, DataMut, Input};
use crate::engine::Engine;
use crate::model::Model;

/// Rows that a thread finishes at a time.
const GROUP: usize = 64;
/// Roughly what finishing one number of an answer costs, in a kernel's operations.
const FINISHING_COST: usize = 400;

/// An engine, with the memory that rows pass through on the host.
pub(super) struct QueryRunner {
    pub engine: Engine,
    pub policy: OutOfDomain,
    pub evidence: Evidence,
    /// What a conditional asks about.
    pub events: Evidence,
    pub numbers: Vec<f64>,
    /// Under a memory limit, what the buffers were last sized for.
    sized_for: Option<RowSize>,
}

/// The f64s that a row takes in each kind of buffer.
#[derive(Clone, Copy, Default, PartialEq)]
struct RowSize {
    evidence: usize,
    numbers: usize,
}

/// What every query knows of a row that has been answered.
#[derive(Clone, Copy)]
pub(super) struct Answered<'a> {
    /// The row's place in the caller's table.
    pub index: usize,
    pub row: EvidenceRow<'a>,
    /// The log-probability of the row without its cells that are out of domain.
    pub log_root: f64,
}

impl Answered<'_> {
    pub fn is_possible(&self) -> bool {
        self.log_root > f64::NEG_INFINITY && self.row.out_of_domain.is_empty()
    }

    /// Writes the observed cells, and for the others what `guess` makes of their column.
    pub fn complete(&self, out: &mut [f64], mut guess: impl FnMut(usize) -> f64) {
        let is_possible = self.is_possible();
        for (column, (out, &cell)) in out.iter_mut().zip(self.row.cells).enumerate() {
            *out = if cell.is_nan() && is_possible { guess(column) } else { cell };
        }
        self.row.set_aside().for_each(|cell| out[cell.column] = cell.value);
    }
}

pub(super) struct NamedOutput<'d> {
    /// Of the argument, for messages.
    pub name: &'static str,
    pub table: DataMut<'d>,
    /// How many it must have.
    pub columns: usize,
}

/// A query's tables of results.
pub(super) struct Outputs<'a, 'd> {
    pub tables: &'a mut [NamedOutput<'d>],
    /// The f64s of working memory that finishing a row takes.
    pub scratch: usize,
    pub predicted: Predicted,
    /// Whether the first table gives the observed cells back.
    pub repeats_cells: bool,
}

impl<'a, 'd> Outputs<'a, 'd> {
    pub fn new(tables: &'a mut [NamedOutput<'d>]) -> Self {
        Self { tables, scratch: 0, predicted: Predicted::Nothing, repeats_cells: false }
    }

    /// For a query that completes the rows in its first table.
    pub fn completing(tables: &'a mut [NamedOutput<'d>]) -> Self {
        Self { repeats_cells: true, ..Self::new(tables) }
    }

    fn source<'s>(&'s self, input: &'s Input) -> Result<Data<'s>> {
        match input {
            Input::Table(data) => Ok(data.reborrow()),
            Input::Output(index) => {
                let table = self.tables.get(*index).map(|output| output.table.view());
                table.ok_or_else(|| error!(Argument, "the call has no output {index} to read"))
            }
        }
    }
}

impl QueryRunner {
    pub fn new(model: &Model, device: &DeviceOptions) -> Result<Self> {
        let (policy, evidence, events, numbers) = Default::default();
        let sized_for = device.memory_limit.map(|_| RowSize::default());
        Ok(Self { engine: Engine::new(model, device)?, policy, evidence, events, numbers, sized_for })
    }

    /// Begins a query, and says how many rows it may stage, if each has so many cells of evidence and other f64s.
    pub fn rows_for(&mut self, cells: usize, numbers: usize) -> usize {
        let size = RowSize { evidence: cells * self.policy.numbers_per_cell(), numbers };
        // Buffers that suit another query would count against the limit too.
        if self.sized_for.as_mut().is_some_and(|own| std::mem::replace(own, size) != size) {
            (self.evidence, self.events, self.numbers) = Default::default();
        }
        self.engine.rows_for(size.evidence + size.numbers)
    }

    /// `request` is told the first row of each piece. `finish` writes a row of all outputs, side by side, and is
    /// lent the scratch memory.
    pub fn fill<'q, R: TypedRequest<'q>>(
        &mut self,
        model: &Model,
        input: Input,
        outputs: Outputs,
        request: impl Fn(usize) -> R,
        finish: impl Fn(Answered, R::Answer<'_>, &mut [f64], &mut [f64]) + Sync,
    ) -> Result<()> {
        let (variables, data) = (model.variables(), outputs.source(&input)?);
        let rows = data.rows();
        data.check_columns(variables)?;
        outputs
            .tables
            .iter()
            .try_for_each(|NamedOutput { name, table, columns }| table.check_shape(name, rows, *columns))?;
        self.policy.check(data, model, outputs.predicted)?;

        let _headroom = model.graph().assume_headroom();
        let answer_len = request(0).request().answer_len(model.circuit());
        // Chunks cannot be empty.
        let result_len = outputs.tables.iter().map(|output| output.columns).sum::<usize>().max(1);
        let scratch_len = outputs.scratch.max(1);
        let has_integers = outputs.repeats_cells
            && matches!((data, &outputs.tables[0].table), (Data::I64(_), DataMut::I64(_)));
        let numbers = answer_len
            + result_len
            + scratch_len.div_ceil(GROUP)
            + if has_integers { variables.len() } else { 0 };
        for piece in evidence::pieces(rows, self.rows_for(variables.len(), numbers)) {
            let data = outputs.source(&input)?;
            self.evidence.read(data, piece.clone(), model, self.policy, outputs.predicted)?;
            // An f64 rounds the largest of these, which must come back unchanged.
            let integers = if let (Data::I64(cells), true) = (data, has_integers) {
                Some(memory::collect(cells.slice(s![piece.clone(), ..]).iter().copied(), "working memory")?)
            } else {
                None
            };
            let len = piece.len() * (answer_len + result_len);
            memory::reserve(
                &mut self.numbers,
                len + piece.len().div_ceil(GROUP) * scratch_len,
                "working memory",
            )?;
            let (numbers, scratch) = self.numbers.split_at_mut(len);
            let (answers, results) = numbers.split_at_mut(piece.len() * answer_len);
            let request = request(piece.start);
            self.engine.ask(request.request(), &self.evidence.batch(), answers)?;

            let pool = self.engine.pool();
            let threads = &mut vec![(); pool.threads_for(len * FINISHING_COST)];
            let groups = answers.chunks_mut(GROUP * answer_len).zip(results.chunks_mut(GROUP * result_len));
            pool.for_each(
                threads,
                groups.zip(scratch.chunks_mut(scratch_len)).enumerate(),
                |(), (group, ((answers, results), scratch))| {
                    let rows = answers.chunks_mut(answer_len).zip(results.chunks_mut(result_len));
                    for (position, (words, out)) in (group * GROUP..).zip(rows) {
                        let (index, row) = (piece.start + position, self.evidence.row(position));
                        finish(
                            Answered { index, row, log_root: answer::log_root(words) },
                            request.answer(words),
                            out,
                            scratch,
                        );
                    }
                },
            );
            let mut own = 0..0;
            for (index, NamedOutput { name, table, columns }) in outputs.tables.iter_mut().enumerate() {
                own = own.end..own.end + *columns;
                let rows = results.chunks(result_len).map(|row| &row[own.clone()]);
                let written = table.write(piece.start, rows).map_err(|error| error.within(name));
                if let (Some(integers), DataMut::I64(cells), 0) = (&integers, table, index) {
                    let pairs = cells.slice_mut(s![piece.clone(), ..]).into_iter().zip(integers);
                    pairs
                        .filter(|(cell, given)| **cell as f64 == **given as f64)
                        .for_each(|(cell, given)| *cell = *given);
                }
                written?;
            }
        }
        Ok(())
    }
}
