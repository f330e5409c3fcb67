//! A plan in which steps over a few finite variables are looked up instead of computed.
//!
//! Such a step has one value for each joint *state* of its variables. Its *table* is filled by a small plan of
//! its own, which runs over the states as if they were rows, and may look up smaller tables in turn.

use std::ops::Range;

use super::{HEADER_ROWS, Op, Plan, Step, StepId, cost};
use crate::Variable;

/// Tables are filled so many states at a time.
const STATE_GROUP: usize = 16;
const MOST_STATES: usize = 1 << 16;

// Costs, in the operations of `Plan::cost`. A look-up moves its numbers one by one rather than a tile at a time.
const PER_LOOKUP: f64 = 60.0;
const PER_NUMBER: f64 = 10.0;
const PER_DIGIT: f64 = 8.0;
const PER_TABLE: f64 = 50_000.0;
/// A look-up in a table of more numbers than this waits for memory.
const CACHED_NUMBERS: usize = 1 << 14;
const PER_MISS: f64 = 1500.0;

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
pub(crate) struct Table {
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
    pub tables: Vec<Table>,
    /// Runs of tables that look up only those of earlier runs.
    pub levels: Vec<Range<usize>>,
    /// Whether a missing cell is a state. If not, the tables serve only complete rows.
    pub has_gaps: bool,
    /// Per block, the steps that read its parameters, with a leaf's column there.
    pub readers: Vec<Vec<(Site, usize)>>,
}

impl Tabulation {
    /// With the tables that repay their making within so many rows.
    pub fn new(plan: &Plan, variables: &[Variable], rows: usize, has_gaps: bool) -> Self {
        let radix = |column: usize| Some(variables[column].num_values()? as usize + usize::from(has_gaps));
        let scopes = scopes(plan, radix, rows.min(MOST_STATES));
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

        let mut cutter = Cutter::new(plan, (&scopes, &homes), &heads, (variables, has_gaps));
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

/// The variables under a step, in ascending order, and how many states they have.
#[derive(Clone)]
struct Scope {
    columns: Vec<usize>,
    states: usize,
}

impl Scope {
    /// The rows that filling its table is as much work as.
    fn rows(&self) -> usize {
        self.states.next_multiple_of(STATE_GROUP)
    }
}

/// Of the steps that have no more than so many states.
fn scopes(plan: &Plan, radix: impl Fn(usize) -> Option<usize>, most_states: usize) -> Vec<Option<Scope>> {
    let mut scopes: Vec<Option<Scope>> = Vec::with_capacity(plan.steps.len());
    for step in &plan.steps {
        let (mut columns, mut is_small) = (Vec::new(), true);
        if let Op::Leaves(factors) = &step.op {
            columns.extend(factors.iter().map(|factor| factor.column));
        }
        step.for_each_input(|input| match &scopes[input] {
            Some(scope) => columns.extend(&scope.columns),
            None => is_small = false,
        });
        columns.sort_unstable();
        columns.dedup();
        let grow =
            |states: usize, &column: &usize| Some(states * radix(column)?).filter(|&all| all <= most_states);
        // Variables with a single value would otherwise make a scope of any length.
        is_small &= columns.len() <= MOST_STATES.ilog2() as usize;
        scopes.push(
            columns.iter().try_fold(1, grow).filter(|_| is_small).map(|states| Scope { columns, states }),
        );
    }
    scopes
}

/// The operations that a step and all beneath it take.
#[derive(Clone, Copy)]
struct Work {
    per_row: f64,
    once: f64,
}

impl Work {
    fn over(self, rows: usize) -> f64 {
        self.per_row * rows as f64 + self.once
    }

    /// What the same step takes as a table.
    fn tabled(self, step: &Step, scope: &Scope) -> Self {
        let numbers = HEADER_ROWS + step.width;
        let moving = PER_LOOKUP + PER_NUMBER * numbers as f64;
        let waiting = if scope.states * numbers > CACHED_NUMBERS { PER_MISS } else { 0.0 };
        Self {
            per_row: moving + waiting + PER_DIGIT * scope.columns.len() as f64,
            once: self.over(scope.rows()) + moving * scope.rows() as f64 + PER_TABLE,
        }
    }
}

/// Per step, the step whose table's plan computes it, or `None` for the top plan.
fn homes(plan: &Plan, scopes: &[Option<Scope>], rows: usize) -> Vec<Option<StepId>> {
    let mut readings = vec![0.0; plan.steps.len()];
    plan.steps.iter().for_each(|step| step.for_each_input(|input| readings[input] += 1.0));

    // Upward, what each step takes if it is computed, and at best.
    let (mut computed, mut best): (Vec<Work>, Vec<Work>) = Default::default();
    for (step, scope) in plan.steps.iter().zip(scopes) {
        let mut own = Work { per_row: cost(step) as f64, once: 0.0 };
        step.for_each_input(|input| {
            own.per_row += best[input].per_row / readings[input];
            own.once += best[input].once / readings[input];
        });
        let tabled = scope.as_ref().map(|scope| own.tabled(step, scope));
        computed.push(own);
        best.push(tabled.filter(|tabled| tabled.over(rows) < own.over(rows)).unwrap_or(own));
    }

    // Downward, a step joins the plan that reads it, unless several do or a table of its own is less work.
    let mut homes = vec![None; plan.steps.len()];
    let mut read_from: Vec<Option<(Option<StepId>, bool)>> = vec![None; plan.steps.len()];
    for (id, step) in plan.steps.iter().enumerate().rev() {
        let (reader, is_shared) = read_from[id].unwrap_or((None, false));
        let rows = reader.and_then(|head| scopes[head].as_ref()).map_or(rows, Scope::rows);
        let gains = |scope: &Scope| computed[id].tabled(step, scope).over(rows) < computed[id].over(rows);
        let home = if is_shared || scopes[id].as_ref().is_some_and(gains) { Some(id) } else { reader };
        homes[id] = home;
        step.for_each_input(|input| {
            let (first, is_shared) = read_from[input].get_or_insert((home, false));
            *is_shared |= *first != home;
        });
    }
    homes
}

/// One plan in the making.
#[derive(Default)]
struct Part<'a> {
    steps: Vec<Step>,
    /// `None` for the top.
    scope: Option<&'a Scope>,
    first_number: usize,
    lookups: Vec<Site>,
}

/// Deals a plan's steps out to the parts.
struct Cutter<'a> {
    plan: &'a Plan,
    homes: &'a [Option<StepId>],
    variables: &'a [Variable],
    has_gaps: bool,
    parts: Vec<Part<'a>>,
    /// Per step that heads a table, its part.
    part_of: Vec<usize>,
    /// Per step, its place in its part.
    places: Vec<StepId>,
    readers: Vec<Vec<(Site, usize)>>,
}

impl<'a> Cutter<'a> {
    fn new(
        plan: &'a Plan,
        (scopes, homes): (&'a [Option<Scope>], &'a [Option<StepId>]),
        heads: &[StepId],
        (variables, has_gaps): (&'a [Variable], bool),
    ) -> Self {
        let (mut parts, mut part_of, mut first_number) = (Vec::new(), vec![0; plan.steps.len()], 0);
        for &head in heads {
            let scope = scopes[head].as_ref().expect("what a table reads has no more states than it");
            part_of[head] = parts.len();
            parts.push(Part { scope: Some(scope), first_number, ..Part::default() });
            first_number += scope.states * (HEADER_ROWS + plan.steps[head].width);
        }
        parts.push(Part::default());
        let (places, readers) = (vec![0; plan.steps.len()], vec![Vec::new(); plan.readers.len()]);
        Self { plan, homes, variables, has_gaps, parts, part_of, places, readers }
    }

    fn place(&mut self, id: StepId) {
        let part = self.homes[id].map_or(self.parts.len() - 1, |head| self.part_of[head]);
        let mut step = self.plan.steps[id].reading(|input| self.read(input, part));
        let site = Site { part, step: self.parts[part].steps.len() };
        match &mut step.op {
            Op::Leaves(factors) => {
                for factor in factors {
                    factor.column = self.local(factor.column, part);
                    self.readers[factor.block].push((site, factor.column));
                }
            }
            Op::Sum { block, .. } => self.readers[*block].push((site, 0)),
            _ => {}
        }
        self.places[id] = site.step;
        self.parts[part].steps.push(step);
    }

    /// Where a part finds a step: in itself, or by a look-up that is added now.
    fn read(&mut self, id: StepId, part: usize) -> StepId {
        if self.homes[id] != Some(id) {
            return self.places[id];
        }
        let table = self.part_of[id];
        if let Some(site) = self.parts[table].lookups.last().filter(|site| site.part == part) {
            return site.step;
        }
        let mut states = 1.0;
        let digit = |&column: &usize| {
            let radix = self.variables[column].domain().high + 1.0 + f64::from(self.has_gaps);
            let stride = states;
            states *= radix;
            Digit { column: self.local(column, part), stride, greatest: radix - 1.0 }
        };
        let digits = self.parts[table].scope.iter().flat_map(|scope| &scope.columns).map(digit).collect();
        let op = Op::Lookup(Lookup { first: self.parts[table].first_number, digits });
        let site = Site { part, step: self.parts[part].steps.len() };
        self.parts[part].steps.push(Step { op, width: self.plan.steps[id].width });
        self.parts[table].lookups.push(site);
        site.step
    }

    /// A column's number within a part.
    fn local(&self, column: usize, part: usize) -> usize {
        self.parts[part].scope.map_or(column, |scope| scope.columns.partition_point(|&own| own < column))
    }

    fn finish(mut self, levels: Vec<Range<usize>>) -> Tabulation {
        let root = self.read(self.plan.root(), self.parts.len() - 1);
        let top = self.parts.pop().expect("the top is the last part").steps;
        let table = |Part { steps, scope, first_number, lookups }: Part| {
            let (Scope { columns, states }, head) = (scope.expect("only the top has none"), steps.len() - 1);
            Table {
                variables: columns.iter().map(|&column| self.variables[column]).collect(),
                states: *states,
                numbers: first_number..first_number + states * (HEADER_ROWS + steps[head].width),
                plan: Plan::of_steps(steps, vec![head]),
                lookups,
            }
        };
        let tables = self.parts.into_iter().map(table).collect();
        Tabulation {
            top: Plan::of_steps(top, vec![root]),
            tables,
            levels,
            has_gaps: self.has_gaps,
            readers: self.readers,
        }
    }
}
