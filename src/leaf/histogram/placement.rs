//! From a column's values to its bins.
//!
//! A value that several rows hold, and that its neighbours do not explain, is an *atom*: a piece of its own. The other
//! values form *runs*, which end at atoms, at the ends of bins, and where the next value is far away. What lies between
//! is a piece with next to no mass. No edge or piece is placed by a value that only one or two rows hold, because
//! models are handed around.

use std::ops::Range;

use super::WeightedValue;
use super::lattice::Lattice;
use super::layout::{BinLayout, TailLayout};

/// The bins that a large table's column gets, apart from the thinner ones in its tails.
const BINS: f64 = 128.0;
/// The rows that a value or a run needs to be kept, and that a bin gets before the next begins.
const MIN_ROWS: f64 = 3.0;
const MIN_BIN_ROWS: f64 = 4.0;
/// A bin has at most this fraction of the rows beyond it, so bins thin out in the tails. A value with this fraction of
/// a full bin's rows gets a bin of its own.
const BIN_FRACTION: f64 = 0.7;
/// A spike has this fraction of all rows, and this many times its two neighbours' rows.
const SPIKE_FRACTION: f64 = 0.005;
const SPIKE_RATIO: f64 = 3.0;
/// On a lattice, the Poisson deviance above which a value's rows are not chance: four standard deviations.
const ATOM_DEVIANCE: f64 = 16.0;
const MAX_ATOMS: usize = 256;
/// The values on each side from which the local spacing and density are measured.
const WINDOW: usize = 8;
/// A run ends where the next value is this many local spacings away, and the gap would have held `BREAK_ROWS` rows at that
/// spacing. A spacing exceeds `r` medians of 8 others with probability `Π k / (k + r)` over k = 5 to 8, which for
/// r = `BREAK_ROWS` is one in 200,000. A false break leaves new rows with next to no mass.
const BREAK_SPACINGS: f64 = 16.0;
const BREAK_ROWS: f64 = 128.0;
const MAX_BREAKS: usize = 64;
/// What a piece with no rows counts as.
const EMPTY_ROWS: f64 = 0.05;

/// The bins for some distinct, ascending values. `is_non_negative` is of all the training cells.
pub(super) fn place(values: &[WeightedValue], is_non_negative: bool) -> BinLayout {
    let lattice = if values.len() > 1 { Lattice::find(values) } else { None };
    let position =
        |value| lattice.map_or(value, |lattice: Lattice| lattice.position(value).round_ties_even());
    let points = super::distinct(
        values.iter().map(|own| WeightedValue { value: position(own.value), ..*own }).collect(),
    );
    let column = Column::new(&points, lattice.is_some());
    let least_edge = if is_non_negative { BinLayout::zero_edge(lattice) } else { f64::NEG_INFINITY };

    let mut groups = column.groups();
    if groups.is_empty() {
        groups.push(column.coarse_group());
    }
    let (first, last) = (0, groups.len() - 1);
    groups[first].edges.start = groups[first].edges.start.max(least_edge).min(groups[first].edges.end);
    let room_below = groups[first].edges.start - least_edge;
    let mut lower_tail =
        column.tail(&groups[first], 0..groups[first].points.start, Side::Below, room_below <= 0.0);
    if room_below > 0.0 {
        lower_tail.scale = lower_tail.scale.min(BinLayout::widest_tail(room_below));
    }
    let upper_tail = column.tail(&groups[last], groups[last].points.end..points.len(), Side::Above, false);

    let mut layout = BinLayout {
        lattice,
        edges: vec![groups[first].edges.start],
        rows: Vec::new(),
        pieces_per_bin: Vec::new(),
        spikes: Vec::new(),
        lower_tail,
        upper_tail,
        is_non_negative,
        is_final: values.len() > 1,
    };
    column.add_pieces(&groups, &mut layout);
    layout
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Below,
    Above,
}

/// An atom, or a run.
struct Group {
    points: Range<usize>,
    edges: Range<f64>,
}

/// What is decided about one distinct position.
#[derive(Clone, Copy, Default)]
struct Role {
    is_spike: bool,
    has_own_bin: bool,
    is_atom: bool,
    starts_bin: bool,
    /// Whether the point before it is far away, by the spacing on either side.
    follows_break: bool,
}

struct Column<'a> {
    points: &'a [WeightedValue],
    is_lattice: bool,
    roles: Vec<Role>,
}

impl<'a> Column<'a> {
    fn new(points: &'a [WeightedValue], is_lattice: bool) -> Self {
        let mut column = Self { points, is_lattice, roles: vec![Role::default(); points.len()] };
        column.mark_bins();
        column.mark_atoms();
        column.mark_breaks();
        column
    }

    fn rows(&self, points: Range<usize>) -> f64 {
        self.points[points].iter().map(|point| point.rows).sum()
    }

    /// The points up to [`WINDOW`] away from one, on one side, and that point.
    fn window(&self, at: usize, side: Side) -> Range<usize> {
        match side {
            Side::Below => at.saturating_sub(WINDOW)..at + 1,
            Side::Above => at..self.points.len().min(at + WINDOW + 1),
        }
    }

    /// The median spacing on one side of a point, if it has a neighbour there.
    fn spacing(&self, at: usize, side: Side) -> Option<f64> {
        let (mut spacings, points) = ([0.0; WINDOW], &self.points[self.window(at, side)]);
        let spacings = &mut spacings[..points.len() - 1];
        spacings
            .iter_mut()
            .zip(points.windows(2))
            .for_each(|(out, pair)| *out = pair[1].value - pair[0].value);
        let middle = spacings.len().checked_sub(1)? / 2;
        Some(*spacings.select_nth_unstable_by(middle, f64::total_cmp).1)
    }

    /// Marks the spikes, the values with a bin of their own, and where bins start.
    fn mark_bins(&mut self) {
        let (points, total) = (self.points, self.rows(0..self.points.len()));
        // Frequent values leave fewer rows for the other bins, which makes more values frequent.
        let (mut bin_rows, mut frequent_rows) = (0.0, f64::INFINITY);
        for _ in 0..6 {
            let frequent = points.iter().filter(|point| point.rows >= frequent_rows);
            let (count, rows) =
                frequent.fold((0.0, 0.0), |(count, rows), point| (count + 1.0, rows + point.rows));
            bin_rows = (total - rows) / f64::max(BINS - count, BINS / 3.0);
            // The last bound keeps the count of bins near its target, however unequal the values' rows are.
            // The density of a bin of k rows is off by 1 / sqrt(k), so a small table gets fewer bins.
            bin_rows = f64::max(bin_rows, (total - rows).max(0.0).sqrt());
            frequent_rows = (BIN_FRACTION * bin_rows).max(MIN_BIN_ROWS + 1.0);
            if points.iter().filter(|point| point.rows >= frequent_rows).count() as f64 > BINS {
                let mut rows: Vec<f64> = points.iter().map(|point| point.rows).collect();
                frequent_rows = rows.select_nth_unstable_by(BINS as usize, |a, b| b.total_cmp(a)).1.next_up();
            }
        }

        let (mut held, mut below, mut follows_own_bin) = (0.0, 0.0, false);
        for (at, (point, role)) in points.iter().zip(&mut self.roles).enumerate() {
            let rows_at = |at: usize| points.get(at).map_or(0.0, |point| point.rows);
            let neighbours = rows_at(at.wrapping_sub(1)) + rows_at(at + 1);
            let least_rows =
                if points.len() == 1 { MIN_ROWS } else { (SPIKE_FRACTION * total).max(MIN_BIN_ROWS + 1.0) };
            role.is_spike = point.rows >= least_rows.max(SPIKE_RATIO * neighbours);
            role.has_own_bin = role.is_spike || point.rows >= frequent_rows;
            let above = total - below;
            let is_full = held >= bin_rows.min(BIN_FRACTION * f64::min(below, above)).max(MIN_BIN_ROWS)
                && above >= MIN_BIN_ROWS;
            role.starts_bin = at == 0 || role.has_own_bin || follows_own_bin || is_full;
            held = point.rows + if role.starts_bin { 0.0 } else { held };
            (below, follows_own_bin) = (below + point.rows, role.has_own_bin);
        }
    }

    /// Twice the log-likelihood ratio of a point's rows under their own rate, and under that of the positions around it.
    fn deviance(&self, at: usize) -> f64 {
        let rows = self.points[at].rows;
        if !self.is_lattice {
            // With a density, no value would repeat.
            return ATOM_DEVIANCE * rows;
        }
        let window = self.window(at, Side::Below).start..self.window(at, Side::Above).end;
        let positions = (self.points[window.end - 1].value - self.points[window.start].value).max(1.0);
        let occupied = (window.len() - 1) as f64 / positions;
        // Where most positions are empty, their number gives the rate, which neighbouring atoms then cannot raise.
        let rate =
            if occupied < 0.5 { -libm::log1p(-occupied) } else { (self.rows(window) - rows) / positions };
        if rows > rate { 2.0 * (rows * libm::log(rows / rate) - (rows - rate)) } else { 0.0 }
    }

    fn mark_atoms(&mut self) {
        let repeated = (0..self.points.len()).filter(|&at| self.points[at].rows >= MIN_ROWS);
        let scored =
            repeated.map(|at| (at, self.deviance(at))).filter(|&(_, deviance)| deviance > ATOM_DEVIANCE);
        for at in greatest(scored.collect(), MAX_ATOMS) {
            self.roles[at].is_atom = true;
        }
        self.roles.iter_mut().for_each(|role| role.is_atom |= role.has_own_bin);
    }

    /// The rows that a gap beside a point would hold if it were like the points on one side, or 0 if it is short.
    fn rows_expected(&self, gap: f64, at: usize, side: Side) -> f64 {
        let spacings = self.spacing(at, side).map_or(0.0, |spacing| gap / spacing);
        // Only on a lattice do repeated values show a greater density.
        let window = self.window(at, side);
        let rows_per_point =
            if self.is_lattice { self.rows(window.clone()) / window.len() as f64 } else { 1.0 };
        if spacings > BREAK_SPACINGS { spacings * rows_per_point.max(1.0) } else { 0.0 }
    }

    fn mark_breaks(&mut self) {
        let missing_rows = |at: usize| {
            let gap = self.points[at].value - self.points[at - 1].value;
            (at, self.rows_expected(gap, at - 1, Side::Below).max(self.rows_expected(gap, at, Side::Above)))
        };
        let scored = (1..self.points.len()).map(missing_rows).filter(|&(_, rows)| rows > BREAK_ROWS);
        for at in greatest(scored.collect(), MAX_BREAKS) {
            // A bin that reached across would tie the two sides together in every leaf.
            (self.roles[at].follows_break, self.roles[at].starts_bin) = (true, true);
        }
    }

    /// The atoms, and the runs that have rows enough to be kept, in order.
    fn groups(&self) -> Vec<Group> {
        // An extreme that one row holds is left to the tail.
        let is_single = |at: usize| usize::from(self.points.len() > 2 * WINDOW && self.points[at].rows < 2.0);
        let inner = is_single(0)..self.points.len() - is_single(self.points.len() - 1);
        let starts_group = |at: usize| {
            let role = self.roles[at];
            role.is_atom || self.roles[at - 1].is_atom || role.starts_bin || role.follows_break
        };
        let (mut groups, mut start) = (Vec::new(), inner.start);
        for end in (inner.start + 1..=inner.end).filter(|&end| end == inner.end || starts_group(end)) {
            let points = std::mem::replace(&mut start, end)..end;
            if self.rows(points.clone()) >= MIN_ROWS {
                let edges = self.edge(&points, Side::Below)..self.edge(&points, Side::Above);
                groups.push(Group { points, edges });
            }
        }
        groups
    }

    /// Where a group ends on one side.
    fn edge(&self, group: &Range<usize>, side: Side) -> f64 {
        let half_step = if self.is_lattice { 0.5 } else { 0.0 };
        let (at, next, sign, inward) = match side {
            Side::Below => (group.start, group.start.wrapping_sub(1), -1.0, Side::Above),
            Side::Above => (group.end - 1, group.end, 1.0, Side::Below),
        };
        let own = self.points[at].value;
        if self.roles[at].is_atom {
            return own + sign * half_step;
        }
        let Some(neighbour) = self.points.get(next).filter(|_| !self.roles[at.max(next)].follows_break)
        else {
            // With no neighbour near, the group reaches half its spacing further.
            let inner = &self.points[group.clone()];
            let mean = (inner[inner.len() - 1].value - inner[0].value) / (inner.len() - 1).max(1) as f64;
            let room = self.points.get(next).map_or(f64::INFINITY, |next| (next.value - own).abs() / 4.0);
            let reach = (self.spacing(at, inward).unwrap_or(0.0).min(mean) / 2.0).min(room);
            // The half step comes last, since a long reach would round it away.
            return (own + sign * if self.is_lattice { reach.floor() } else { reach }) + sign * half_step;
        };
        if self.roles[next].is_atom {
            return neighbour.value - sign * half_step;
        }
        let middle = own.midpoint(neighbour.value);
        if self.is_lattice { middle.floor() + half_step } else { middle }
    }

    /// For a column with too few rows for any group: one piece, whose edges are multiples of a power of two.
    fn coarse_group(&self) -> Group {
        let (least, most) = (self.points[0].value, self.points[self.points.len() - 1].value);
        let spread =
            [most - least, least.abs() / 4.0].into_iter().find(|&spread| spread > 0.0).unwrap_or(1.0);
        let unit = libm::exp2(libm::log2(spread.max(1e-300)).ceil());
        let half_step = if self.is_lattice { 0.5 } else { 0.0 };
        let edges = ((least / unit).ceil() - 1.0) * unit - half_step
            ..((most / unit).floor() + 1.0) * unit + half_step;
        Group { points: 0..self.points.len(), edges }
    }

    /// The tail beyond an outermost group, which holds these points. If it holds none, and lies beyond a spike or a
    /// bound, it stands for no rows.
    fn tail(&self, group: &Group, points: Range<usize>, side: Side, is_bounded: bool) -> TailLayout {
        let (at, inward) = match side {
            Side::Below => (group.points.start, Side::Above),
            Side::Above => (group.points.end - 1, Side::Below),
        };
        // The k-th spacing from the end of a sample is about its mean excess over k, and Lomax's mean is half its scale.
        let rows_per_point = self.rows(self.window(at, inward)) / WINDOW as f64;
        let from_spacing = self
            .spacing(at, inward)
            .map(|spacing| spacing * (WINDOW as f64 / rows_per_point).clamp(1.0, WINDOW as f64));
        let width = group.edges.end - group.edges.start;
        let mut scales = from_spacing.into_iter().chain([width, self.points[at].value.abs()]);
        // A few far values must not set the scale of a column that is otherwise constant.
        let own_scale = scales.find(|&scale| scale >= f64::MIN_POSITIVE).unwrap_or(1.0);
        let is_closed = is_bounded || self.roles[at].is_spike;
        TailLayout { scale: own_scale, rows: self.rows(points).max(if is_closed { 0.0 } else { 1.0 }) }
    }

    /// Adds a piece for each group and for each stretch between two, and gathers them into bins.
    fn add_pieces(&self, groups: &[Group], layout: &mut BinLayout) {
        // Such a bin holds nothing but its value. Another frequent value's also takes the stretch after it.
        let stands_alone = |group: &Group| {
            let role = self.roles[group.points.start];
            role.is_spike || (role.has_own_bin && !self.is_lattice)
        };
        let mut before: Option<&Group> = None;
        for group in groups {
            let skipped = before.map_or(0..0, |before| before.points.end..group.points.start);
            let mut starts_bin = before.is_none()
                || self.roles[skipped.start..=group.points.start].iter().any(|role| role.starts_bin);
            if let Some(before) = before.filter(|before| before.edges.end < group.edges.start) {
                layout.push(group.edges.start, self.rows(skipped).max(EMPTY_ROWS), stands_alone(before));
                starts_bin &= !stands_alone(before) || self.roles[group.points.start].has_own_bin;
            }
            // A column whose cells all have slight weights still has a row's worth beside its tails.
            layout.push(group.edges.end, self.rows(group.points.clone()).max(1.0), starts_bin);
            if self.roles[group.points.start].is_spike {
                layout.spikes.push(layout.pieces_per_bin.len() as u32 - 1);
            }
            before = Some(group);
        }
    }
}

impl BinLayout {
    /// Adds a piece up to an edge.
    fn push(&mut self, edge: f64, rows: f64, starts_bin: bool) {
        let edge = edge.max(self.edges[self.edges.len() - 1]);
        if let ([.., low, high], Some(last)) = (&self.edges[..], self.rows.last_mut())
            && (*low, *high) == (edge, edge)
        {
            // Rounding has put two points in one place.
            *last += rows;
            return;
        }
        self.edges.push(edge);
        self.rows.push(rows);
        match self.pieces_per_bin.last_mut() {
            Some(count) if !starts_bin => *count += 1,
            Some(_) | None => self.pieces_per_bin.push(1),
        }
    }
}

/// The indices with the greatest scores, at most so many.
fn greatest(mut scored: Vec<(usize, f64)>, count: usize) -> impl Iterator<Item = usize> {
    scored.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    scored.into_iter().take(count).map(|(at, _)| at)
}
