//! What puts rows with different gaps on one scale: the mean and spread that the model's own samples have.

use super::marginals::CellAlone;
use crate::leaf::RunningMoments;

/// The score gives the joint density this weight, and the cells' rarities the rest.
const DENSITY_WEIGHT: f64 = 2.0 / 3.0;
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
#[derive(Clone, Copy, Default)]
pub(super) struct RowSums {
    /// `-ln` of the row's density, less its columns' entropies.
    surprise: f64,
    /// Less the columns' means.
    rarity: f64,
    information: f64,
    cells: f64,
}

impl RowSums {
    /// For a row whose values and codes have this log-probability.
    pub fn new(log_root: f64) -> Self {
        Self { surprise: -log_root, ..Self::default() }
    }

    pub fn add(&mut self, cell: CellAlone, column: ColumnMeans) {
        self.surprise += cell.log_extent - column.entropy;
        self.rarity += cell.rarity - column.rarity;
        self.information += column.information;
        self.cells += 1.0;
    }
}

/// For a row that has the fraction `f` of the cells and `q` of the information, the surprise is taken to have the mean
/// `m q^γ` and the variance `v f + w f (1 - f)`, and the rarity the mean 0 and the variance `u f`.
pub(super) struct Calibration {
    complete: RowSums,
    /// `m`, `γ`, `v`, `w` and `u`.
    mean: f64,
    exponent: f64,
    variance: f64,
    gap_variance: f64,
    rarity_variance: f64,
}

impl Calibration {
    /// From complete samples, and from the same with random gaps.
    pub fn new(complete: &[RowSums], with_gaps: &[RowSums]) -> Self {
        let moments = |of: fn(&RowSums) -> f64| {
            let mut moments = RunningMoments::default();
            complete.iter().for_each(|row| moments.add(of(row), 1.0));
            moments
        };
        let surprise = moments(|row| row.surprise);
        let of_complete = Self {
            complete: complete[0],
            mean: surprise.mean(),
            exponent: 1.0,
            variance: surprise.variance().max(MIN_VARIANCE),
            gap_variance: 0.0,
            rarity_variance: moments(|row| row.rarity).variance().max(MIN_VARIANCE),
        };
        let squares = |own: &Self| with_gaps.iter().map(|row| own.excess_surprise(row).powi(2)).sum::<f64>();
        // Dependence between pairs gives about 2, and a cause that all columns share gives 1.
        let candidates = (8..=32).map(|eighths| Self { exponent: f64::from(eighths) / 8.0, ..of_complete });
        let fitted = candidates.map(|own| (squares(&own), own)).min_by(|(a, _), (b, _)| a.total_cmp(b));
        let (squares, own) = fitted.expect("there are candidates");

        let fractions = with_gaps.iter().map(|row| own.fraction(row));
        let unexplained = squares - own.variance * fractions.clone().sum::<f64>();
        // This takes 0 where no sample has both cells and gaps.
        let gap_variance = (unexplained / fractions.map(|f| f * (1.0 - f)).sum::<f64>().max(1.0)).max(0.0);
        Self { gap_variance, ..own }
    }

    fn fraction(&self, row: &RowSums) -> f64 {
        row.cells / self.complete.cells.max(1.0)
    }

    fn excess_surprise(&self, row: &RowSums) -> f64 {
        row.surprise
            - self.mean
                * (row.information / self.complete.information.max(f64::MIN_POSITIVE)).powf(self.exponent)
    }

    /// It is 0 for a row with no cells.
    pub fn score(&self, row: &RowSums) -> f64 {
        let f = self.fraction(row);
        if f == 0.0 {
            return 0.0;
        }
        let surprise =
            self.excess_surprise(row) / (f * (self.variance + (1.0 - f) * self.gap_variance)).sqrt();
        DENSITY_WEIGHT * surprise + (1.0 - DENSITY_WEIGHT) * row.rarity / (f * self.rarity_variance).sqrt()
    }
}
