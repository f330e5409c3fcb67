//! Anomaly scores of rows and cells. `docs/queries.md` gives their formulas.

mod calibration;
mod marginals;
mod samples;

use self::calibration::{Calibration, ColumnMeans, RowSums};
use self::marginals::{CellAlone, Marginals};
use self::samples::{Draw, Gaps, SAMPLES, Sample, Samples};
use super::evidence::EvidenceRow;
use super::runner::QueryRunner;
use crate::backend::answer::CellConditional;
use crate::base::error::Result;
use crate::model::{Model, UNSEEN_PROBABILITY};
use crate::numeric::math::log_add;

/// A cell's rarity starts to count where fewer than 1 in 200 of its column's cells are as rare: `ln 200`.
const RARE: f64 = 5.298_317_366_548_036;

/// Added to `1 - p`, which rounding decides where `p` is near 1.
const MIN_DOUBT: f64 = 1e-3;

/// `ln(q(cell) (1 - p) / p)`, where `p = p(cell | the rest)` and `q` is what an error would put there: one of the
/// column's own values, or now and then a wild one. That is the column's distribution times `1 + exp(rarity - RARE)`.
/// An error needs the true value to be another, so without `1 - p` a constant column would get the blame.
fn cell_score(alone: CellAlone, conditional: CellConditional) -> f64 {
    if alone.log_probability == f64::NEG_INFINITY {
        return f64::INFINITY;
    }
    let log_conditional = conditional.log_probability();
    let log_doubt = if alone.is_density { 0.0 } else { (MIN_DOUBT - log_conditional.min(0.0).exp_m1()).ln() };
    alone.log_probability + log_doubt - log_conditional + log_add(0.0, alone.rarity - RARE)
}

/// What a model's anomaly scores are measured against.
pub(super) struct AnomalyScales {
    marginals: Marginals,
    columns: Vec<ColumnMeans>,
    calibration: Calibration,
}

impl AnomalyScales {
    pub fn new(model: &Model, runner: &mut QueryRunner, draw: &mut Draw) -> Result<Self> {
        let (marginals, count) = (Marginals::new(model, &mut runner.engine)?, model.variables().len());
        let mut samples = Samples { model, runner, draw };

        let mut columns = vec![ColumnMeans::default(); count];
        samples.for_each(Gaps::None, |Sample { cells, conditionals, .. }| {
            for (column, alone) in marginals.observed(model, cells) {
                let (own, share) = (&mut columns[column], 1.0 / SAMPLES as f64);
                own.entropy += share * (alone.log_extent - alone.log_probability);
                own.rarity += share * alone.rarity;
                own.information += share * (conditionals[column].log_probability() - alone.log_probability);
            }
        })?;
        // The true mean is never negative.
        columns.iter_mut().for_each(|own| own.information = own.information.max(1e-6));

        let mut sums_with = |gaps| -> Result<Vec<RowSums>> {
            let mut all = Vec::with_capacity(SAMPLES);
            samples.for_each(gaps, |Sample { cells, log_root, conditionals }| {
                let mut sums = RowSums::new(log_root);
                for (column, alone) in marginals.observed(model, cells) {
                    sums.add(alone, cell_score(alone, conditionals[column]), columns[column]);
                }
                all.push(sums);
            })?;
            Ok(all)
        };
        let calibration = Calibration::new(&sums_with(Gaps::None)?, &sums_with(Gaps::Random)?);
        Ok(Self { marginals, columns, calibration })
    }

    /// The score of a row with this log-probability. Its cells' scores go into `out`, unless that is empty.
    pub fn score(
        &self,
        model: &Model,
        row: EvidenceRow,
        log_root: f64,
        conditionals: &[CellConditional],
        out: &mut [f64],
    ) -> f64 {
        let mut sums = RowSums::new(log_root + row.log_unseen());
        out.fill(f64::NAN);
        let log_probability = f64::from(UNSEEN_PROBABILITY).ln();
        let unseen =
            CellAlone { log_probability, is_density: false, log_extent: 0.0, rarity: -log_probability };
        let independent = CellConditional { log_numerator: log_probability, log_denominator: 0.0 };
        let observed = self
            .marginals
            .observed(model, row.cells)
            .map(|(column, alone)| (column, alone, conditionals[column]));
        for (column, alone, conditional) in
            observed.chain(row.unseen.iter().map(|cell| (cell.column, unseen, independent)))
        {
            let own = cell_score(alone, conditional);
            sums.add(alone, own, self.columns[column]);
            if let Some(out) = out.get_mut(column) {
                *out = own;
            }
        }
        self.calibration.score(&sums)
    }
}
