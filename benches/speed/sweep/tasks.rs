//! What the sweep times.

use std::time::Duration;

use blockspn::{
    Data, DeviceOptions, EmOptions, Evaluator, Method, Model, Result, Structure, StructureOptions, Trainer,
};
use ndarray::{Array2, ShapeBuilder};

use super::cases::{Case, Element};
use crate::median_within;

const SPAN: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub enum Task {
    Scoring,
    Conditional,
    Interval,
    Posterior,
    Moments,
    CellConditionals,
    Mpe,
    Sampling,
    Em,
    HardEm,
    Discriminative,
    ChowLiu,
    Building,
    Saving,
    Loading,
}

impl Task {
    /// Beside scoring and EM, with the fraction of cells that each is to find missing.
    pub const OTHERS: [(Self, f64); 13] = [
        (Self::Conditional, 0.5),
        (Self::Interval, 0.0),
        (Self::Posterior, 0.0),
        (Self::Moments, 0.5),
        (Self::CellConditionals, 0.0),
        (Self::Mpe, 0.5),
        (Self::Sampling, 0.5),
        (Self::HardEm, 0.0),
        (Self::Discriminative, 0.0),
        (Self::ChowLiu, 0.0),
        (Self::Building, 0.0),
        (Self::Saving, 0.0),
        (Self::Loading, 0.0),
    ];

    pub fn is_query(self) -> bool {
        (self as u8) < Self::Em as u8
    }

    /// How many upward passes its arithmetic equals, and how many tables of rows it reads or writes.
    pub fn passes_and_tables(self) -> (usize, usize) {
        match self {
            Self::Scoring | Self::Posterior | Self::HardEm => (1, 1),
            Self::Interval | Self::Mpe | Self::Sampling => (1, 2),
            Self::Conditional | Self::CellConditionals => (2, 2),
            Self::Moments => (2, 3),
            Self::Em => (3, 1),
            Self::Discriminative => (6, 1),
            Self::ChowLiu => (0, 1),
            Self::Building | Self::Saving | Self::Loading => (0, 0),
        }
    }
}

/// The median seconds of a case's task.
pub fn time(case: &Case, model: &Model, cells: &Array2<f32>, device: &DeviceOptions) -> Result<f64> {
    let shape = cells.dim().set_f(case.is_column_major);
    let singles = Array2::from_shape_fn(shape, |cell| cells[cell]);
    let (doubles, bytes) = (singles.mapv(f64::from), singles.mapv(|cell| cell as u8));
    let data: Data = match case.element {
        Element::F32 => (&singles).into(),
        Element::F64 => (&doubles).into(),
        Element::U8 => (&bytes).into(),
    };
    let (evaluator, logs) = (&mut Evaluator::new(model, device)?, &mut vec![0.0; case.rows]);
    let (table, other) = (&mut cells.clone(), &mut cells.clone());
    let train = |method| {
        let options = EmOptions { method, target_column: Some(0), ..Default::default() };
        let mut trainer = Trainer::new(model, Some(data), &options, device)?;
        median_within(SPAN, || trainer.accumulate(data, None).and_then(|_| trainer.update(0.01)))
    };
    match case.task {
        Task::Scoring => median_within(SPAN, || evaluator.log_likelihood_into(data, logs)),
        Task::Conditional => {
            let query = cells.mapv(|cell| if cell.is_nan() { 1.0 } else { f32::NAN });
            median_within(SPAN, || evaluator.log_conditional(&query, data, logs))
        }
        Task::Interval => {
            let upper = cells + 0.5;
            median_within(SPAN, || evaluator.log_interval(data, &upper, None, logs))
        }
        Task::Posterior => {
            let classes = &mut Array2::<f32>::zeros((
                case.rows,
                model.variables()[0].num_values().unwrap_or(0) as usize,
            ));
            median_within(SPAN, || evaluator.posterior(data, 0, &mut *classes))
        }
        Task::Moments => {
            median_within(SPAN, || evaluator.moments(data, &mut *table, Some((&mut *other).into())))
        }
        Task::CellConditionals => median_within(SPAN, || evaluator.cell_log_conditionals(data, &mut *table)),
        Task::Mpe => median_within(SPAN, || evaluator.mpe(data, &mut *table)),
        Task::Sampling => median_within(SPAN, || evaluator.sample(Some(data.into()), 0, 0, &mut *table)),
        Task::Em => train(Method::Em),
        Task::HardEm => train(Method::HardEm),
        Task::Discriminative => train(Method::Discriminative),
        Task::ChowLiu => {
            let options = StructureOptions { structure: Structure::HiddenChowLiu, ..case.structure };
            median_within(SPAN, || Model::for_data(model.variables(), data, &options).map(drop))
        }
        Task::Building => median_within(SPAN, || Model::new(model.variables(), &case.structure).map(drop)),
        Task::Saving => median_within(SPAN, || model.to_bytes().map(drop)),
        Task::Loading => {
            let saved = model.to_bytes()?;
            median_within(SPAN, || Model::from_bytes(&saved).map(drop))
        }
    }
}
