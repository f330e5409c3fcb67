//! A row's score from three figures, each in deviations from the mean that the model's own samples have with like gaps.

use std::f64::consts::LN_2;

use super::marginals::CellAlone;
use crate::leaf::{MeanAndVariance, RunningMoments};
use crate::numeric::math::log_add;

/// In squared nats. It keeps a score finite where all samples are alike.
const MIN_VARIANCE: f64 = 1e-2;

/// One column's means over complete samples.
#[derive(Clone, Copy, Default)]
pub(super) struct ColumnMeans {
    /// Of `-ln` of a cell's density alone.
    pub entropy: f64,
    pub rarity: f64,
    /// Of `ln(p(cell | the rest) / p(cell))`: how much of the dependence between columns goes through this one.
    pub information: f64,
}

/// Sums over a row's observed cells.
#[derive(Clone, Copy)]
pub(super) struct RowSums {
    /// `-ln` of the row's density, less its columns' entropies.
    surprise: f64,
    /// Less the columns' means.
    rarity: f64,
    /// `ln Σ exp(a cell's score)`.
    log_odds: f64,
    information: f64,
    cells: f64,
}

impl RowSums {
    /// For a row whose values and codes have this log-probability.
    pub fn new(log_root: f64) -> Self {
        Self { surprise: -log_root, rarity: 0.0, log_odds: f64::NEG_INFINITY, information: 0.0, cells: 0.0 }
    }

    pub fn add(&mut self, cell: CellAlone, score: f64, column: ColumnMeans) {
        self.surprise += cell.log_extent - column.entropy;
        self.rarity += cell.rarity - column.rarity;
        self.log_odds = log_add(self.log_odds, score);
        self.information += column.information;
        self.cells += 1.0;
    }

    /// The log of the likelihood ratio of "one cell is wrong" to "none is".
    fn contradiction(&self) -> f64 {
        if self.cells > 0.0 { self.log_odds - self.cells.ln() } else { 0.0 }
    }
}

/// For a row that has the fraction `f` of the cells and `q` of the information, the means and variances are taken to be:
///
/// | | Mean | Variance |
/// |---|---|---|
/// | Surprise | `mean q^surprise_exponent` | `f (variance + (1 - f) surprise_gap_variance)` |
/// | Rarity | 0 | `f variance` |
/// | Contradiction | `mean q^contradiction_exponent`, or 0 for a lone cell | `variance + (1 - f) contradiction_gap_variance` |
#[derive(Clone, Copy)]
pub(super) struct Calibration {
    complete: RowSums,
    /// Of complete samples.
    surprise: MeanAndVariance,
    rarity: MeanAndVariance,
    contradiction: MeanAndVariance,
    /// Fitted to samples with gaps.
    surprise_exponent: f64,
    contradiction_exponent: f64,
    surprise_gap_variance: f64,
    contradiction_gap_variance: f64,
}

impl Calibration {
    pub fn new(complete: &[RowSums], with_gaps: &[RowSums]) -> Self {
        let moments = |of: fn(&RowSums) -> f64| {
            let mut moments = RunningMoments::default();
            complete.iter().for_each(|row| moments.add(of(row), 1.0));
            MeanAndVariance { mean: moments.mean(), variance: moments.variance().max(MIN_VARIANCE) }
        };
        let own = Self {
            complete: complete[0],
            surprise: moments(|row| row.surprise),
            rarity: moments(|row| row.rarity),
            contradiction: moments(RowSums::contradiction),
            surprise_exponent: 1.0,
            contradiction_exponent: 1.0,
            surprise_gap_variance: 0.0,
            contradiction_gap_variance: 0.0,
        };
        let sum = |of: &dyn Fn(&RowSums) -> f64| {
            with_gaps.iter().filter(|row| row.cells > 0.0).map(of).sum::<f64>()
        };

        let closest = |with_exponent: &dyn Fn(f64) -> Self, excess: fn(&Self, &RowSums) -> f64| {
            let candidates = (0..=32).map(|eighths| with_exponent(f64::from(eighths) / 8.0));
            let errors = candidates.map(|own| (sum(&|row| excess(&own, row).powi(2)), own));
            errors.min_by(|(a, _), (b, _)| a.total_cmp(b)).expect("there are candidates").1
        };
        // Dependence between pairs gives exponents of about 2 and 1, and a cause that all columns share 1 and 0.
        let own =
            closest(&|exponent| Self { surprise_exponent: exponent.max(1.0), ..own }, Self::excess_surprise);
        let own =
            closest(&|exponent| Self { contradiction_exponent: exponent, ..own }, Self::excess_contradiction);

        // Each makes the variances add up to the squares that the samples have.
        let surprise =
            sum(&|row| own.excess_surprise(row).powi(2) - own.fraction(row) * own.surprise.variance);
        let contradiction = sum(&|row| own.excess_contradiction(row).powi(2) - own.contradiction.variance);
        Self {
            surprise_gap_variance: surprise.max(0.0)
                / sum(&|row| own.fraction(row) * (1.0 - own.fraction(row))).max(1.0),
            contradiction_gap_variance: contradiction.max(0.0) / sum(&|row| 1.0 - own.fraction(row)).max(1.0),
            ..own
        }
    }

    fn fraction(&self, row: &RowSums) -> f64 {
        (row.cells / self.complete.cells.max(1.0)).min(1.0)
    }

    fn information(&self, row: &RowSums) -> f64 {
        (row.information / self.complete.information).min(1.0)
    }

    fn excess_surprise(&self, row: &RowSums) -> f64 {
        row.surprise - self.surprise.mean * self.information(row).powf(self.surprise_exponent)
    }

    fn excess_contradiction(&self, row: &RowSums) -> f64 {
        let is_alone = row.cells < self.complete.cells.min(2.0);
        let share = if is_alone { 0.0 } else { self.information(row).powf(self.contradiction_exponent) };
        row.contradiction() - self.contradiction.mean * share
    }

    /// A soft maximum of how odd the row is as a whole, and of how much one cell contradicts the others. It is 0 for a
    /// row with no cells.
    pub fn score(&self, row: &RowSums) -> f64 {
        let f = self.fraction(row);
        if f == 0.0 {
            return 0.0;
        }
        let surprise = self.excess_surprise(row)
            / (f * (self.surprise.variance + (1.0 - f) * self.surprise_gap_variance)).sqrt();
        let rarity = row.rarity / (f * self.rarity.variance).sqrt();
        let contradiction = self.excess_contradiction(row)
            / (self.contradiction.variance + (1.0 - f) * self.contradiction_gap_variance).sqrt();
        log_add(surprise.midpoint(rarity), contradiction) - LN_2
    }
}
