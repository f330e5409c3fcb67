//! How likely, and how rare, a cell is in its column alone.

use crate::backend::answer::PosteriorAnswer;
use crate::backend::request::{LeafPosterior, Request};
use crate::base::error::Result;
use crate::base::memory;
use crate::data::Batch;
use crate::engine::Engine;
use crate::leaf::histogram::Bins;
use crate::model::Model;
use crate::query::column_mixture::ColumnMixture;
use std::f64::consts::LN_2;

/// What is known of an observed cell without the rest of its row.
#[derive(Clone, Copy)]
pub(super) struct CellAlone {
    /// Of its value as backends see it, which for a histogram is its code.
    pub log_probability: f64,
    /// Whether that is a Gaussian's density.
    pub is_density: bool,
    /// In a histogram, `ln` of the length that this probability is spread over; otherwise 0.
    pub log_extent: f64,
    /// `-ln` of the probability of a cell at least as rare: as far out on either side or, of a label, no likelier.
    pub rarity: f64,
}

/// Every column's distribution with nothing observed.
pub(super) struct Marginals {
    request: LeafPosterior,
    flows: Vec<f64>,
    /// Per column, for each value or code. It is empty if those are not finitely many.
    tables: Vec<Vec<CellAlone>>,
}

impl Marginals {
    pub fn new(model: &Model, engine: &mut Engine) -> Result<Self> {
        let columns = model.variables().len();
        let request = LeafPosterior::new(model, 0..columns);
        let values = (0..columns).map(|column| ColumnMixture::num_masses(model, column)).sum::<usize>();
        memory::ensure_room(
            2 * (values * size_of::<CellAlone>() + request.leaves * size_of::<f64>()),
            "the columns' distributions",
        )?;
        let mut words = memory::zeros(PosteriorAnswer::words(request.leaves), "the columns' distributions")?;
        engine.ask(
            Request::LeafPosterior(&request),
            &Batch::of_cells(&vec![f64::NAN; columns], columns),
            &mut words,
        )?;
        let flows = PosteriorAnswer::new(&mut words).flows.to_vec();

        let table = |column: usize| {
            let mut masses = vec![0.0; ColumnMixture::num_masses(model, column)];
            ColumnMixture::new(model, column, request.of(column), &flows).masses(&mut masses);
            let as_rare = if model.variables()[column].is_number() {
                as_far_out(&masses)
            } else {
                no_likelier(&masses)
            };
            let entry = |(mass, as_rare): (&f64, f64)| CellAlone {
                log_probability: mass.ln(),
                is_density: false,
                log_extent: 0.0,
                rarity: -as_rare.min(1.0).ln(),
            };
            masses.iter().zip(as_rare).map(entry).collect()
        };
        let tables = (0..columns).map(table).collect();
        Ok(Self { request, flows, tables })
    }

    /// A row's observed cells, each after its column.
    pub fn observed(&self, model: &Model, cells: &[f64]) -> impl Iterator<Item = (usize, CellAlone)> {
        let columns =
            (0..cells.len()).filter(|&column| !cells[column].is_nan() && !model.circuit().lacks_bins(column));
        columns.map(|column| (column, self.of(model, column, cells[column])))
    }

    fn of(&self, model: &Model, column: usize, cell: f64) -> CellAlone {
        let table = &self.tables[column];
        if let Some(bins) = &model.circuit().bins[column] {
            in_histogram(bins, table, cell)
        } else if table.is_empty() {
            let mixture = ColumnMixture::new(model, column, self.request.of(column), &self.flows);
            let (least, most) = model.variables()[column].support().into_inner();
            let log_tail = mixture.log_mass(least, cell).min(mixture.log_mass(cell, most));
            CellAlone {
                log_probability: mixture.log_density(cell),
                is_density: !model.variables()[column].domain().whole,
                log_extent: 0.0,
                rarity: (-LN_2 - log_tail).max(0.0),
            }
        } else {
            table[cell as usize]
        }
    }
}

fn in_histogram(bins: &Bins, table: &[CellAlone], cell: f64) -> CellAlone {
    let place = bins.locate(cell);
    let of_code = table[place.code];
    CellAlone {
        log_extent: place.log_extent,
        rarity: (of_code.rarity - place.log_beyond).max(-place.log_isolation),
        ..of_code
    }
}

/// For each value, twice the lesser of the two tails that start with it.
fn as_far_out(masses: &[f64]) -> Vec<f64> {
    let add = |sum: &mut f64, mass: &f64| {
        *sum += mass;
        Some(*sum)
    };
    let from_above: Vec<f64> = masses.iter().rev().scan(0.0, add).collect();
    masses
        .iter()
        .scan(0.0, add)
        .zip(from_above.into_iter().rev())
        .map(|(below, above)| 2.0 * below.min(above))
        .collect()
}

/// For each label, `Σ min(its own mass, another's)` over all labels. Unlike the mass of those that are no likelier, this
/// does not jump where two are nearly equal.
fn no_likelier(masses: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..masses.len()).collect();
    order.sort_by(|&a, &b| masses[a].total_cmp(&masses[b]));
    let (mut out, mut below) = (vec![0.0; masses.len()], 0.0);
    for (rank, &label) in order.iter().enumerate() {
        out[label] = below + masses[label] * (masses.len() - rank) as f64;
        below += masses[label];
    }
    out
}
