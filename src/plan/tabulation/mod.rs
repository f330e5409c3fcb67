//! A plan in which steps over a few finite variables are looked up instead of computed.
//!
//! Such a step has one value for each joint *state* of its variables. Its *look-up table* is filled by a small plan of
//! its own, which runs over the states as if they were rows, and may look up smaller ones in turn. In this folder,
//! "table" always means a look-up table.

mod choice;
mod cutter;

use std::ops::Range;

use self::choice::{heads_of, scopes};
use self::cutter::Cutter;
use super::{Plan, StepId};
use crate::base::error::Result;
use crate::leaf::Variable;

/// One variable's part in the number of a state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Digit {
    pub column: usize,
    pub stride: f64,
    /// What a missing cell counts as, which is a value of its own if missing cells are states.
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

/// A step that reads a block's parameters.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reader {
    pub site: Site,
    /// For a leaf block, its column within that step's plan.
    pub column: usize,
}

#[derive(Debug)]
pub(crate) struct LookupTable {
    /// Its columns are the table's own variables, of which the first is the least significant digit.
    pub plan: Plan,
    pub variables: Vec<Variable>,
    pub states: usize,
    /// Its part of the numbers of all tables: for one state after another, a stored block.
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
    /// Per block, the steps that read its parameters.
    pub readers: Vec<Vec<Reader>>,
}

impl Tabulation {
    /// With the tables that save more work within so many rows than filling them takes.
    pub fn new(plan: &Plan, variables: &[Variable], rows: usize, has_missing: bool) -> Result<Self> {
        plan.ensure_room_for_derived()?;
        let radix = |column: usize| Some(variables[column].num_values()? as usize + usize::from(has_missing));
        let scopes = scopes(plan, radix, rows);
        let heads_of = heads_of(plan, &scopes, rows);

        // A table's level is one above the highest that it looks up.
        let mut levels = vec![0; plan.steps.len()];
        for (id, step) in plan.steps.iter().enumerate() {
            step.for_each_input(|input| {
                levels[id] = levels[id].max(levels[input] + usize::from(heads_of[input] == Some(input)));
            });
        }
        let mut heads: Vec<StepId> = (0..plan.steps.len()).filter(|&id| heads_of[id] == Some(id)).collect();
        heads.sort_by_key(|&head| levels[head]);

        let mut cutter = Cutter::new(plan, &scopes, &heads_of, &heads, variables, has_missing);
        (0..plan.steps.len()).for_each(|id| cutter.place(id));
        let mut start = 0;
        let runs = heads.chunk_by(|&a, &b| levels[a] == levels[b]).map(|run| {
            start += run.len();
            start - run.len()..start
        });
        Ok(cutter.finish(runs.collect()))
    }

    pub fn bytes(&self) -> usize {
        self.numbers() * size_of::<f32>()
    }

    /// How many numbers all the tables hold.
    pub fn numbers(&self) -> usize {
        self.tables.last().map_or(0, |table| table.numbers.end)
    }
}
