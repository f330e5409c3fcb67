//! How a member is made, and the search for the best way.

use crate::circuit::Product;
use crate::leaf::Variable;
use crate::structure::{Structure, StructureOptions};

const FIRST_SMOOTHING: f64 = 0.4;
/// Histograms have a smoothing of their own, and more than this widens their intervals for no gain in likelihood.
const FIRST_SMOOTHING_WITH_HISTOGRAMS: f64 = 0.1;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Hyperparameters {
    pub width: u32,
    /// The pseudocount per node and epoch, for binary variables.
    pub smoothing: f64,
    widest: u32,
}

impl Hyperparameters {
    pub fn first(rows: usize, hints: &StructureOptions, variables: &[Variable]) -> Self {
        let is_cubic = hints.product == Product::Permute
            || (hints.structure == Structure::RandomTrees && hints.product == Product::Auto);
        let (width, widest) = match rows {
            _ if is_cubic => (8, 16),
            ..1000 => (8, 32),
            1000..12_000 => (16, 64),
            _ => (32, 128),
        };
        // A hidden state passes on only as much of a number as there are states to tell its values apart.
        let has_histograms = variables.contains(&Variable::Histogram);
        let (width, widest) = if has_histograms && !is_cubic && hints.image.is_none() {
            (2 * width, 2 * widest)
        } else {
            (width, widest)
        };
        let smoothing = if has_histograms { FIRST_SMOOTHING_WITH_HISTOGRAMS } else { FIRST_SMOOTHING };
        let least = if is_cubic { 0 } else { hints.width_for_classes(variables) };
        let (width, widest) = (least.max(width), least.max(widest));
        Self { width: hints.width.unwrap_or(width), smoothing, widest }
    }

    /// The hyperparameters one step up or down an axis, if that is within bounds.
    fn moved(self, axis: Axis, up: bool) -> Option<Self> {
        match axis {
            Axis::Width => {
                let width = if up { self.width * 2 } else { self.width / 2 };
                (2..=self.widest).contains(&width).then_some(Self { width, ..self })
            }
            Axis::Smoothing => {
                let smoothing = self.smoothing * if up { 3.0 } else { 1.0 / 3.0 };
                (1e-3..100.0).contains(&smoothing).then_some(Self { smoothing, ..self })
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Axis {
    Smoothing,
    Width,
}

/// Steps along one axis after another for as long as that gains.
pub(super) struct Search {
    best: Hyperparameters,
    best_score: f64,
    proposed: Option<Hyperparameters>,
    tried: Vec<Hyperparameters>,
    /// The directions still to follow, the current one last.
    directions: Vec<(Axis, bool)>,
}

impl Search {
    pub fn new(first: Hyperparameters, is_width_free: bool, is_smoothing_free: bool) -> Self {
        let all =
            [(Axis::Width, false), (Axis::Smoothing, true), (Axis::Smoothing, false), (Axis::Width, true)];
        let is_free =
            |(axis, _): &(Axis, bool)| if *axis == Axis::Width { is_width_free } else { is_smoothing_free };
        let directions = all.into_iter().filter(is_free).collect();
        Self {
            best: first,
            best_score: f64::NEG_INFINITY,
            proposed: Some(first),
            tried: Vec::new(),
            directions,
        }
    }

    pub fn next(&self) -> Option<Hyperparameters> {
        self.proposed
    }

    /// Takes the score of the hyperparameters that were proposed, and how many times their work a member may take.
    pub fn record(&mut self, score: f64, room: f64) {
        let Some(mut hyperparameters) = self.proposed.take() else { return };
        // Work grows with nearly the square of the width.
        hyperparameters.widest =
            hyperparameters.widest.min((f64::from(hyperparameters.width) * room.max(1.0).powf(0.7)) as u32);
        if score > self.best_score || self.tried.is_empty() {
            (self.best, self.best_score) = (hyperparameters, score);
        }
        self.tried.push(hyperparameters);
        while let Some(&(axis, up)) = self.directions.last() {
            let is_tried = |next: &Hyperparameters| {
                self.tried
                    .iter()
                    .any(|old| old.width == next.width && (old.smoothing / next.smoothing - 1.0).abs() < 0.1)
            };
            self.proposed = self.best.moved(axis, up).filter(|next| !is_tried(next));
            if self.proposed.is_some() {
                return;
            }
            self.directions.pop();
        }
    }
}
