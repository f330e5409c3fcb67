//! Rows as backends take them: each cell of a histogram column is replaced by its code.

use fearless_simd::{Level, dispatch};
use ndarray::{ArrayView2, ArrayViewMut2, Axis, ShapeBuilder};

use crate::base::error::Result;
use crate::base::memory;
use crate::base::threads::ThreadPool;
use crate::circuit::Circuit;
use crate::data::Batch;
use crate::leaf::Variable;

/// Rows whose searches run side by side.
const LANES: usize = 64;
/// With fewer rows than this, most lanes would be wasted.
const FEW_ROWS: usize = 12;
/// Rows that a thread takes at a time.
const GROUP: usize = 8 * LANES;
/// Roughly what coding a cell costs, in a kernel's operations.
const CELL_COST: usize = 400;

/// Some rows as the caller gave them, and coded.
pub(super) struct Coded<'a> {
    pub given: Batch<'a>,
    pub rows: Batch<'a>,
    /// Empty if the model has no histogram.
    log_factors: &'a [f64],
}

impl<'a> Coded<'a> {
    /// Rows that need no coding.
    pub fn unchanged(batch: &'a Batch) -> Self {
        Self { given: batch.reborrow(), rows: batch.reborrow(), log_factors: &[] }
    }

    /// `Σ ln q(cell | code)` over a row's histogram cells: its log-likelihood less that of its codes.
    pub fn log_factor(&self, position: usize) -> f64 {
        self.log_factors.get(position).copied().unwrap_or(0.0)
    }

    /// Turns the log-likelihoods of the codes into those of the rows.
    pub fn add_log_factors(&self, logs: &mut [f64]) {
        logs.iter_mut().zip(self.log_factors).for_each(|(log, factor)| *log += factor);
    }
}

/// The memory for coded rows.
#[derive(Default)]
pub(super) struct Coder {
    /// `[column, row]`, which is how both the searches and a tile read them.
    cells: Vec<f64>,
    log_factors: Vec<f64>,
    weights: Vec<f64>,
}

impl Coder {
    /// The f64s that it takes for a row.
    pub fn numbers_per_row(circuit: &Circuit) -> usize {
        if circuit.has_histograms { circuit.variables.len() + 2 } else { 0 }
    }

    pub fn encode<'a>(
        &'a mut self,
        circuit: &Circuit,
        batch: &'a Batch,
        pool: &mut ThreadPool,
    ) -> Result<Coded<'a>> {
        if !circuit.has_histograms {
            return Ok(Coded::unchanged(batch));
        }
        let (rows, columns) = (batch.len(), circuit.variables.len());
        // Columns a power of two apart would compete for one set of the cache.
        let stride = if rows >= GROUP { rows + 8 } else { rows };
        memory::reserve(&mut self.cells, stride * columns, "working memory")?;
        memory::reserve(&mut self.log_factors, rows, "working memory")?;
        let (shape, log_factors) = ((rows, columns).strides((1, stride)), &mut self.log_factors[..rows]);

        let cells = ArrayViewMut2::from_shape(shape, &mut self.cells).expect("it was just reserved");
        let groups = batch
            .pieces(GROUP)
            .zip(cells.into_axis_chunks_iter_mut(Axis(0), GROUP))
            .zip(log_factors.chunks_mut(GROUP));
        let threads = &mut vec![(); pool.threads_for(rows * columns * CELL_COST)];
        pool.for_each(threads, groups, |(), ((group, cells), log_factors)| {
            if group.len() < FEW_ROWS {
                encode_group::<1>(circuit, &group, cells, log_factors);
            } else {
                encode_group::<LANES>(circuit, &group, cells, log_factors);
            }
        });

        let coded =
            Batch::whole(ArrayView2::from_shape(shape, &self.cells).expect("it was just filled").into());
        let coded = if let Some(weight) = batch.common_weight() {
            coded.with_common_weight(weight)
        } else {
            memory::reserve(&mut self.weights, rows, "working memory")?;
            self.weights[..rows]
                .iter_mut()
                .enumerate()
                .for_each(|(position, weight)| *weight = batch.weight(position));
            coded.with_weights(&self.weights)
        };
        Ok(Coded { given: batch.reborrow(), rows: coded, log_factors })
    }
}

fn encode_group<const L: usize>(
    circuit: &Circuit,
    group: &Batch,
    mut out: ArrayViewMut2<f64>,
    log_factors: &mut [f64],
) {
    dispatch!(Level::new(), _ => for (first, log_factors) in (0..).step_by(L).zip(log_factors.chunks_mut(L)) {
        let len = log_factors.len();
        let rows: [usize; L] = std::array::from_fn(|lane| group.row(first + lane.min(len - 1)));
        let mut logs = [0.0; L];
        for (column, mut out) in out.columns_mut().into_iter().enumerate() {
            let mut cells = [0.0; L];
            group.data.read_column(&rows, column, &mut cells);
            if let Some(bins) = &circuit.bins[column] {
                bins.encode(&mut cells, &mut logs);
            } else if circuit.lacks_bins(column) {
                // An invalid cell stays so, for the backend to decline.
                cells = cells.map(|cell| if Variable::Histogram.domain().admits(cell) { f64::NAN } else { cell });
            }
            out.as_slice_mut().expect("a column is contiguous")[first..first + len].copy_from_slice(&cells[..len]);
        }
        log_factors.copy_from_slice(&logs[..len]);
    });
}

/// For each block, `Σ ln q(cell | code)` over the histogram cells in its scope, in one valid row.
pub(super) fn block_log_factors(circuit: &Circuit, batch: &Batch, position: usize, out: &mut [f64]) {
    for (id, block) in circuit.graph.blocks.iter().enumerate() {
        let cell = block.column().map_or(f64::NAN, |column| batch.data.cell(batch.row(position), column));
        let own =
            circuit.bins_of(block).filter(|_| !cell.is_nan()).map_or(0.0, |bins| bins.encode_one(cell).1);
        out[id] = own + block.scope_parts().iter().map(|&child| out[child]).sum::<f64>();
    }
}
