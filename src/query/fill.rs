//! The loop of every query whose results are tables: read some rows, ask, finish the answers, write.

use ndarray::s;

use super::evidence::{self, Evidence, OutOfDomain, Row};
use crate::backend::{DeviceOptions, Request};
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
pub(super) struct Desk {
    pub engine: Engine,
    pub policy: OutOfDomain,
    pub evidence: Evidence,
    /// What a conditional asks about.
    pub events: Evidence,
    pub numbers: Vec<f64>,
    /// Under a memory limit, what the buffers were last sized for: the f64s of a row, in each of them.
    shape: Option<[usize; 2]>,
}

/// A row with its answer.
#[derive(Clone, Copy)]
pub(super) struct Answered<'a> {
    /// The row's place in the caller's table.
    pub index: usize,
    pub row: Row<'a>,
    /// The log-probability of the row without its strays.
    pub root: f64,
    /// The rest of the answer.
    pub answer: &'a [f64],
}

impl Answered<'_> {
    pub fn is_possible(&self) -> bool {
        self.root > f64::NEG_INFINITY && self.row.out_of_domain.is_empty()
    }

    /// Writes the observed cells, and for the others what `guess` makes of their column.
    pub fn complete(&self, out: &mut [f64], mut guess: impl FnMut(usize) -> f64) {
        let is_possible = self.is_possible();
        for (column, (out, &cell)) in out.iter_mut().zip(self.row.cells).enumerate() {
            *out = if cell.is_nan() && is_possible { guess(column) } else { cell };
        }
        self.row.out_of_domain.iter().for_each(|&(_, column, cell)| out[column] = cell);
    }
}

/// A query's tables of results.
pub(super) struct Outputs<'a, 'd> {
    /// With their names.
    pub tables: &'a mut [(&'static str, DataMut<'d>)],
    /// The columns that each must have.
    pub columns: usize,
    /// A column of the input that is not read.
    pub ignored: Option<usize>,
}

impl Outputs<'_, '_> {
    fn source<'s>(&'s self, input: &'s Input) -> Result<Data<'s>> {
        match input {
            Input::Table(data) => Ok(data.reborrow()),
            Input::Output(index) => {
                let table = self.tables.get(*index).map(|(_, table)| table.view());
                table.ok_or_else(|| error!(Argument, "the call has no output {index} to read"))
            }
        }
    }
}

impl Desk {
    pub fn new(model: &Model, device: &DeviceOptions) -> Result<Self> {
        let (policy, evidence, events, numbers) = Default::default();
        let shape = device.memory_limit.map(|_| [0; 2]);
        Ok(Self { engine: Engine::new(model, device)?, policy, evidence, events, numbers, shape })
    }

    /// Begins a query, and says how many rows it may stage, if each has so many cells of evidence and other f64s.
    pub fn rows_for(&mut self, cells: usize, numbers: usize) -> usize {
        let shape = [cells * self.policy.numbers_per_cell(), numbers];
        // Buffers that suit another query would count against the limit too.
        if self.shape.as_mut().is_some_and(|own| std::mem::replace(own, shape) != shape) {
            (self.evidence, self.events, self.numbers) = Default::default();
        }
        self.engine.rows_for(shape.iter().sum())
    }

    /// `request` is told the first row of each piece. `finish` writes a row of all outputs, side by side.
    pub fn fill<'q>(
        &mut self,
        (model, input): (&Model, Input),
        outputs: Outputs,
        request: impl Fn(usize) -> Request<'q>,
        finish: impl Fn(Answered, &mut [f64]) + Sync,
    ) -> Result<()> {
        let (variables, data) = (model.variables(), outputs.source(&input)?);
        let (rows, columns) = (data.rows(), outputs.columns);
        data.check_columns(variables)?;
        outputs.tables.iter().try_for_each(|(name, table)| table.check_shape(name, (rows, columns)))?;
        self.policy.check(data, variables, outputs.ignored)?;

        let _spare = model.graph().spare_if_needed();
        let (answer_len, result_len) =
            (request(0).answer_len(model.circuit()), columns * outputs.tables.len());
        let has_integers = matches!((data, &outputs.tables[0].1), (Data::I64(_), DataMut::I64(_)));
        let numbers = answer_len + result_len + if has_integers { variables.len() } else { 0 };
        for piece in evidence::pieces(rows, self.rows_for(variables.len(), numbers)) {
            let data = outputs.source(&input)?;
            self.evidence.read((data, piece.clone()), (variables, self.policy), outputs.ignored)?;
            // An f64 rounds the largest of these, which must come back unchanged.
            let integers = match data {
                Data::I64(cells) if has_integers => Some(memory::collect(
                    cells.slice(s![piece.clone(), ..]).iter().copied(),
                    "working memory",
                )?),
                _ => None,
            };
            let len = piece.len() * (answer_len + result_len);
            memory::reserve(&mut self.numbers, len, "working memory")?;
            let (answers, results) = self.numbers[..len].split_at_mut(piece.len() * answer_len);
            self.engine.ask(request(piece.start), &self.evidence.batch(), answers)?;

            let pool = self.engine.pool();
            let threads = &mut vec![(); pool.threads_for(len * FINISHING_COST)];
            pool.for_each(
                threads,
                results.chunks_mut(GROUP * result_len).enumerate(),
                |(), (group, results)| {
                    for (position, out) in (group * GROUP..).zip(results.chunks_mut(result_len)) {
                        let (index, row) = (piece.start + position, self.evidence.row(position));
                        let answer = &answers[position * answer_len..][..answer_len];
                        finish(Answered { index, row, root: answer[0], answer: &answer[1..] }, out);
                    }
                },
            );
            for (index, (name, table)) in outputs.tables.iter_mut().enumerate() {
                let rows = results.chunks(result_len).map(|row| &row[index * columns..][..columns]);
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
