//! The rows that `fit` and `learn` are given.

use super::options::FitOptions;
use crate::base::error::{Result, ensure};
use crate::base::team::{Shard, Team};
use crate::data::{Batch, Data, Visits};
use crate::leaf::Variable;

/// One worker's rows, with every cell and weight checked.
pub(super) struct Inputs<'a, 'v> {
    pub table: Batch<'a>,
    pub validation: Option<Batch<'v>>,
}

/// What is known of all workers' rows together.
pub(super) struct TeamRows {
    /// Where this worker's training rows lie among them.
    pub shard: Shard,
    pub has_validation: bool,
}

impl<'a, 'v: 'a> Inputs<'a, 'v> {
    /// Also checks the options.
    pub fn new(variables: &[Variable], data: &'a Data, options: &FitOptions<'v>) -> Result<Self> {
        options.check()?;
        let table = Batch::checked(data.reborrow(), options.row_weights, variables)?;
        let validation = options.validation.map(|rows| Batch::checked(rows, None, variables)).transpose();
        let validation = validation.map_err(|error| error.within("validation"))?;
        Ok(Self {
            table: table.visited(Visits::Training),
            validation: validation.map(|rows| rows.visited(Visits::Validation)),
        })
    }

    /// Refuses rows from which the workers together could learn nothing.
    pub fn count(&self, team: &mut Team) -> Result<TeamRows> {
        let Self { table, validation } = self;
        let shard = team.shard(table.len())?;
        let [has_weight, has_validation, has_validation_rows] = team.any([
            (0..table.len()).any(|row| table.weight(row) > 0.0),
            validation.is_some(),
            validation.as_ref().is_some_and(|rows| rows.len() > 0),
        ])?;
        ensure!(shard.total > 0, Data, "the data has no rows to train on");
        ensure!(has_weight, Argument, "row_weights are all zero");
        ensure!(has_validation_rows || !has_validation, Data, "validation has no rows");
        Ok(TeamRows { shard, has_validation })
    }
}
