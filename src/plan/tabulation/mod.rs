//! A plan in which steps over a few finite variables are looked up instead of computed.
//!
//! Such a step has one value for each joint *state* of its variables. Its *table* is filled by a small plan of
//! its own, which runs over the states as if they were rows, and may look up smaller tables in turn.

mod choice;
mod cutter;

use std::ops::Range;

use self::choice::{homes, scopes};
use self::cutter::Cutter;
use super::{Plan, StepId};
use crate::leaf::Variable;

/// One variable's part in the number of a state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Digit {
    pub column: usize,
    pub stride: f64,
    /// What a missing cell counts as, which is a value of its own if the table has gaps.
    pub greatest: f64,
}

/// A step that reads a table.
#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    /// Where the table starts among the numbers of all tables.
    pub first: usize,
    pub digits: Vec<Digit>,
}

/// Where a step lies: in a table's plan or, after the last of those, in the top plan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub part: usize,
    pub step: StepId,
}

#[derive(Debug)]
pub(crate) struct LookupTable {
    /// Its columns are the table's own variables, of which the first is the least significant digit.
    pub plan: Plan,
    pub variables: Vec<Variable>,
    pub states: usize,
    /// Its stretch of the numbers of all tables: for one state after another, a stored block.
    pub numbers: Range<usize>,
    pub lookups: Vec<Site>,
}

#[derive(Debug)]
pub(crate) struct Tabulation {
    /// What runs over the rows.
    pub top: Plan,
    pub tables: Vec<LookupTable>,
    /// Runs of tables that look up only those of earlier runs.
    pub levels: Vec<Range<usize>>,
    /// Whether a missing cell is a state. If not, the tables serve only complete rows.
    pub has_missing: bool,
    /// Per block, the steps that read its parameters, with a leaf's column there.
    pub readers: Vec<Vec<(Site, usize)>>,
}

impl Tabulation {
    /// With the tables that repay their making within so many rows.
    pub fn new(plan: &Plan, variables: &[Variable], rows: usize, has_missing: bool) -> Self {
        let radix = |column: usize| Some(variables[column].num_values()? as usize + usize::from(has_missing));
        let scopes = scopes(plan, radix, rows);
        let homes = homes(plan, &scopes, rows);

        // A table's level is one above the highest that it looks up.
        let mut levels = vec![0; plan.steps.len()];
        for (id, step) in plan.steps.iter().enumerate() {
            step.for_each_input(|input| {
                levels[id] = levels[id].max(levels[input] + usize::from(homes[input] == Some(input)));
            });
        }
        let mut heads: Vec<StepId> = (0..plan.steps.len()).filter(|&id| homes[id] == Some(id)).collect();
        heads.sort_by_key(|&head| levels[head]);

        let mut cutter = Cutter::new(plan, (&scopes, &homes), &heads, (variables, has_missing));
        (0..plan.steps.len()).for_each(|id| cutter.place(id));
        let mut start = 0;
        let runs = heads.chunk_by(|&a, &b| levels[a] == levels[b]).map(|run| {
            start += run.len();
            start - run.len()..start
        });
        cutter.finish(runs.collect())
    }

    /// How many numbers all the tables hold.
    pub fn numbers(&self) -> usize {
        self.tables.last().map_or(0, |table| table.numbers.end)
    }
}
