//! The distribution within each bin and tail of a histogram column, read from the model's file.
//!
//! A *code* is 0 for the lower tail, and then counts the bins and the upper tail. Lengths are in *positions*, which
//! count a lattice's steps, and without one are the values themselves.

use blockspn::{Model, Variable};
use serde::Deserialize;

use super::architecture;

/// The factor on the probability of a cell that is off its column's lattice.
const OFF_LATTICE: f64 = 1e-6;
/// What a closed tail has of its column, and what a tail towards zero has beyond zero.
const NEXT_TO_NOTHING: f64 = 1e-13;

#[derive(Deserialize)]
struct Layout {
    lattice: Option<Lattice>,
    edges: Vec<f64>,
    rows: Vec<f64>,
    pieces_per_bin: Vec<usize>,
    spikes: Vec<usize>,
    lower_tail: TailLayout,
    upper_tail: TailLayout,
    is_non_negative: bool,
}

#[derive(Clone, Copy, Deserialize)]
struct Lattice {
    offset: f64,
    step: f64,
    divisor: f64,
}

#[derive(Deserialize)]
struct TailLayout {
    scale: f64,
    rows: f64,
}

/// Uniform between its edges, or a point.
struct Piece {
    code: usize,
    low: f64,
    high: f64,
    /// Of its code's mass.
    share: f64,
}

/// Distances from the bins' edge, which follow Lomax's distribution times a factor on each stretch.
struct Tail {
    scale: f64,
    /// From, to and the factor.
    stretches: Vec<[f64; 3]>,
}

pub struct Histogram {
    lattice: Option<Lattice>,
    pieces: Vec<Piece>,
    tails: [Tail; 2],
    /// Per code: its fraction of the training rows, and whether it is neither a tail nor a spike.
    pub marginals: Vec<f64>,
    pub is_smooth: Vec<bool>,
}

impl Histogram {
    /// For each column that has bins.
    pub fn all_of(model: &Model) -> Vec<Option<Self>> {
        let mut all: Vec<_> = model.variables().iter().map(|_| None).collect();
        if model.variables().contains(&Variable::Histogram) {
            for entry in architecture::of(model)["histograms"].as_array().into_iter().flatten() {
                for column in Vec::<usize>::deserialize(&entry["columns"]).unwrap() {
                    all[column] = Some(Self::new(Layout::deserialize(&entry["bins"]).unwrap()));
                }
            }
        }
        all
    }

    fn new(layout: Layout) -> Self {
        let (mut pieces, mut rows, mut is_smooth) = (vec![], vec![layout.lower_tail.rows], vec![false]);
        for (bin, &count) in layout.pieces_per_bin.iter().enumerate() {
            let own = pieces.len()..pieces.len() + count;
            let total: f64 = layout.rows[own.clone()].iter().sum();
            pieces.extend(own.map(|at| Piece {
                code: bin + 1,
                low: layout.edges[at],
                high: layout.edges[at + 1],
                share: layout.rows[at] / total,
            }));
            rows.push(total);
            is_smooth.push(!layout.spikes.contains(&bin));
        }
        rows.push(layout.upper_tail.rows);
        is_smooth.push(false);
        let total: f64 = rows.iter().sum();
        let marginals =
            rows.iter().map(|&own| if own > 0.0 { own / total } else { NEXT_TO_NOTHING }).collect();
        let zero = layout.lattice.map_or(0.0, |lattice| (-lattice.offset / lattice.step).ceil() - 0.5);
        let to_zero = if layout.is_non_negative { layout.edges[0] - zero } else { 0.0 };
        let tails = [Tail::new(layout.lower_tail.scale, to_zero), Tail::new(layout.upper_tail.scale, 0.0)];
        Self { lattice: layout.lattice, pieces, tails, marginals, is_smooth }
    }

    pub fn num_codes(&self) -> usize {
        self.marginals.len()
    }

    fn ends(&self) -> (f64, f64) {
        (self.pieces[0].low, self.pieces[self.pieces.len() - 1].high)
    }

    /// It is whole for a value on the lattice, whatever rounding has done to that.
    fn position(&self, value: f64) -> f64 {
        let Some(Lattice { offset, step, divisor }) = self.lattice else { return value };
        let position = (value * divisor - offset) / step;
        let rounding = (f64::from(f32::EPSILON) * ((value * divisor / step).abs() + 1.0)).min(0.1);
        if (position - position.round()).abs() <= rounding { position.round() } else { position }
    }

    /// A cell's code, and the log of its probability or density given that code.
    pub fn encode(&self, cell: f64) -> (usize, f64) {
        let (position, (least, most)) = (self.position(cell), self.ends());
        if self.lattice.is_some() {
            let nearest = position.round_ties_even();
            let shares = self.shares_between(nearest - 0.5, nearest + 0.5);
            let code = shares.iter().position(|&share| share > 0.0).unwrap();
            return (code, (shares[code] * if nearest == position { 1.0 } else { OFF_LATTICE }).ln());
        }
        let point = self.pieces.iter().find(|piece| piece.low == cell && piece.high == cell);
        let stretch = self.pieces.iter().find(|piece| (piece.low..piece.high).contains(&cell));
        match (point, stretch) {
            (Some(point), _) => (point.code, point.share.ln()),
            (_, Some(piece)) => (piece.code, (piece.share / (piece.high - piece.low)).ln()),
            _ if cell < least => (0, self.tails[0].density(least - cell).ln()),
            _ => (self.num_codes() - 1, self.tails[1].density(cell - most).ln()),
        }
    }

    /// The fraction of each code's mass that lies at the values from `low` to `high`, where NaN is open.
    pub fn shares(&self, low: f64, high: f64) -> Vec<f64> {
        let (low, high) = (self.position(low.max(f64::NEG_INFINITY)), self.position(high.min(f64::INFINITY)));
        match self.lattice {
            Some(_) => self.shares_between(low.ceil() - 0.5, high.floor() + 0.5),
            None => self.shares_between(low, high),
        }
    }

    fn shares_between(&self, low: f64, high: f64) -> Vec<f64> {
        let (mut shares, (least, most)) = (vec![0.0; self.num_codes()], self.ends());
        for piece in &self.pieces {
            let overlap = high.min(piece.high) - low.max(piece.low);
            let length = piece.high - piece.low;
            let fraction = if length > 0.0 { overlap.max(0.0) / length } else { f64::from(overlap == 0.0) };
            shares[piece.code] += piece.share * fraction;
        }
        shares[0] = self.tails[0].mass(least - high, least - low);
        shares[self.num_codes() - 1] = self.tails[1].mass(low - most, high - most);
        shares
    }

    /// The mean and the variance of each code's values.
    pub fn moments(&self) -> Vec<(f64, f64)> {
        let (is_lattice, (least, most)) = (self.lattice.is_some(), self.ends());
        // Per code, the means of the position and of its square.
        let mut sums = vec![[0.0; 2]; self.num_codes()];
        for &Piece { code, low, high, share } in &self.pieces {
            let (centre, variance) =
                (low.midpoint(high), ((high - low).powi(2) - f64::from(is_lattice)) / 12.0);
            sums[code] =
                [sums[code][0] + share * centre, sums[code][1] + share * (centre * centre + variance)];
        }
        let mut moments: Vec<_> = sums.iter().map(|[mean, square]| (*mean, square - mean * mean)).collect();
        for (tail, code, edge, sign) in [(0, 0, least, -1.0), (1, self.num_codes() - 1, most, 1.0)] {
            let [mean, square] = [1, 2].map(|power| self.tails[tail].moment(power, is_lattice));
            moments[code] = (edge + sign * mean, square - mean * mean);
        }
        let Lattice { offset, step, divisor } =
            self.lattice.unwrap_or(Lattice { offset: 0.0, step: 1.0, divisor: 1.0 });
        let in_values = |(mean, variance): (f64, f64)| {
            ((offset + mean * step) / divisor, variance.max(0.0) * (step / divisor).powi(2))
        };
        moments.into_iter().map(in_values).collect()
    }
}

impl Tail {
    /// A barrier at the distance 0 is none.
    fn new(scale: f64, barrier: f64) -> Self {
        let free = Self { scale, stretches: vec![[0.0, f64::INFINITY, 1.0]] };
        let beyond = free.mass(barrier, f64::INFINITY);
        if barrier <= 0.0 || beyond <= NEXT_TO_NOTHING {
            return free;
        }
        let before = [0.0, barrier, (1.0 - NEXT_TO_NOTHING) / (1.0 - beyond)];
        Self { scale, stretches: vec![before, [barrier, f64::INFINITY, NEXT_TO_NOTHING / beyond]] }
    }

    /// The cube root of the probability of a greater distance.
    fn root(&self, distance: f64) -> f64 {
        self.scale / (self.scale + distance)
    }

    fn density(&self, distance: f64) -> f64 {
        let [_, _, factor] = self.stretches.iter().find(|[_, to, _]| distance <= *to).unwrap();
        factor * 3.0 * self.root(distance).powi(4) / self.scale
    }

    /// The parts of the stretches that lie between two distances, with their ends as roots.
    fn parts(&self, near: f64, far: f64) -> impl Iterator<Item = [f64; 3]> {
        let parts =
            self.stretches.iter().map(move |&[from, to, factor]| [from.max(near), to.min(far), factor]);
        parts
            .filter(|[from, to, _]| from < to)
            .map(|[from, to, factor]| [self.root(from), self.root(to), factor])
    }

    fn mass(&self, near: f64, far: f64) -> f64 {
        self.parts(near, far).map(|[from, to, factor]| factor * (from.powi(3) - to.powi(3))).sum::<f64>()
            + 0.0
    }

    /// The mean of the distance's first or second power. On a lattice, the nearer positions are summed one by one.
    fn moment(&self, power: i32, is_lattice: bool) -> f64 {
        let summed = if is_lattice { 1000 } else { 0 };
        let term = |distance: f64| self.mass(distance, distance + 1.0) * (distance + 0.5).powi(power);
        // At the root t, the distance is `scale (1 - t) / t` and the density `3 t²`. So Simpson's rule is exact.
        let at = |t: f64| 3.0 * (self.scale * (1.0 - t)).powi(power) * t.powi(2 - power);
        let simpson = |[from, to, factor]: [f64; 3]| {
            factor * (from - to) * (at(from) + 4.0 * at(from.midpoint(to)) + at(to)) / 6.0
        };
        (0..summed)
            .map(f64::from)
            .map(term)
            .chain(self.parts(summed.into(), f64::INFINITY).map(simpson))
            .sum()
    }
}
