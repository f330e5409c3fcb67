//! The gradient of `log p(target | the other cells)`: a row's flows with its target, less those without.

use rand::RngExt;

use super::EmOptions;
use crate::backend::request::Request;
use crate::base::error::{Result, ensure, error};
use crate::base::memory;
use crate::base::random::{self, Purpose, Rng};
use crate::circuit::{Circuit, Layer};
use crate::data::{Batch, Rows};
use crate::engine::{Engine, ScoreSum};

/// The fraction of a row's other cells that is marginalised, unless the caller says.
const DROPOUT: f64 = 0.2;
/// A target whose log-probability is above this is as certain as the exactness contract can tell. Most rows
/// soon are, and their two flows would cancel.
const CERTAIN: f64 = -1e-4;

/// Puts each row to the engine twice: as a *pair* of rows, with its target and without.
pub(super) struct ConditionalObjective {
    pub target: usize,
    /// A density, unlike a probability, can always rise further.
    has_density: bool,
    dropout: f64,
    rng: Rng,
    cells: Vec<f64>,
    weights: Vec<f64>,
    logs: Vec<f64>,
}

impl ConditionalObjective {
    pub fn new(circuit: &Circuit, options: &EmOptions, rank: u32) -> Result<Self> {
        let class_column =
            if let Layer::ClassRoot { class_column, .. } = circuit.layers[circuit.root_layer as usize] {
                Some(class_column)
            } else {
                None
            };
        let target = options.target_column.or(class_column).ok_or_else(|| {
            error!(Argument, "the discriminative method needs a target_column, or a model with a class root")
        })? as usize;
        let count = circuit.variables.len();
        ensure!(
            target < count,
            Argument,
            "target_column: column {target} does not exist among {count} variables"
        );
        Ok(Self {
            target,
            has_density: !circuit.variables[target].domain().whole,
            dropout: options.dropout.unwrap_or(DROPOUT),
            rng: random::stream(options.seed, Purpose::Dropout, rank as usize),
            cells: Vec::new(),
            weights: Vec::new(),
            logs: Vec::new(),
        })
    }

    /// Adds the rows' conditional log-likelihoods to `scores`.
    pub fn score(&mut self, engine: &mut Engine, batch: &Batch, scores: &mut ScoreSum) -> Result<()> {
        batch
            .pieces(piece_rows(engine, batch))
            .try_for_each(|piece| self.measure(engine, &piece, 0.0, scores).map(drop))
    }

    /// Like [`Self::score`] with dropout, and adds the rows' gradients to the engine's statistics.
    pub fn accumulate(&mut self, engine: &mut Engine, batch: &Batch, scores: &mut ScoreSum) -> Result<()> {
        for piece in batch.pieces(piece_rows(engine, batch)) {
            let mut rows = self.measure(engine, &piece, self.dropout, scores)?;
            let columns = batch.data.columns();
            let pairs = Batch::of_cells(&self.cells[..self.weights.len() * columns], columns);
            let pairs = pairs.with_weights(&self.weights);
            engine.accumulate(&pairs.with_rows(Rows::List(&rows)), &mut ScoreSum::default())?;
            rows.iter_mut().for_each(|row| *row += 1);
            engine.accumulate(&pairs.with_rows(Rows::List(&rows)), &mut ScoreSum::default())?;
        }
        Ok(())
    }

    /// Makes and scores the pairs. Returns the first row of each that has a gradient.
    fn measure(
        &mut self,
        engine: &mut Engine,
        batch: &Batch,
        dropout: f64,
        scores: &mut ScoreSum,
    ) -> Result<Vec<usize>> {
        let columns = batch.data.columns();
        memory::reserve(&mut self.cells, 2 * batch.len() * columns, "working memory")?;
        self.weights.clear();
        memory::grow(&mut self.weights, 2 * batch.len(), "working memory")?;
        self.logs.clear();
        memory::grow(&mut self.logs, 2 * batch.len(), "working memory")?;
        for position in 0..batch.len() {
            let (row, weight) = (batch.row(position), batch.weight(position));
            let label = batch.data.cell(row, self.target);
            if label.is_nan() || weight == 0.0 {
                continue;
            }
            let (with, without) =
                self.cells[self.weights.len() * columns..][..2 * columns].split_at_mut(columns);
            batch.data.read_row(row, &mut *with);
            if dropout > 0.0 {
                for cell in &mut *with {
                    *cell = if self.rng.random::<f64>() < dropout { f64::NAN } else { *cell };
                }
            }
            without.copy_from_slice(with);
            (with[self.target], without[self.target]) = (label, f64::NAN);
            self.weights.extend([weight, -weight]);
        }

        let mut uncertain = Vec::new();
        memory::grow(&mut uncertain, batch.len(), "working memory")?;
        self.logs.resize(self.weights.len(), 0.0);
        if !self.logs.is_empty() {
            let pairs = Batch::of_cells(&self.cells[..self.logs.len() * columns], columns);
            engine.log_ratios(Request::LogLikelihood, &pairs, &mut self.logs)?;
        }
        for (pair, &[ratio, _]) in self.logs.as_chunks().0.iter().enumerate() {
            let conditional = if ratio.is_nan() { f64::NEG_INFINITY } else { ratio };
            scores.add_row(self.weights[2 * pair], conditional);
            if conditional.is_finite() && (self.has_density || conditional < CERTAIN) {
                uncertain.push(2 * pair);
            }
        }
        Ok(uncertain)
    }
}

/// Each makes two rows for the engine, with a weight, a score and a place on a list.
fn piece_rows(engine: &Engine, batch: &Batch) -> usize {
    engine.rows_for(batch.data.columns() + 4).div_ceil(2)
}
