//! Which steps get tables.

use crate::plan::{HEADER_SLOTS, Op, Plan, Step, StepId, cost};

/// Tables are filled so many states at a time.
const STATE_GROUP: usize = 16;
const MAX_STATES: usize = 1 << 16;

// Costs, in the operations of `Plan::cost`. A look-up moves its numbers one by one rather than a tile at a time.
const PER_LOOKUP: f64 = 60.0;
const PER_NUMBER: f64 = 10.0;
const PER_DIGIT: f64 = 8.0;
const PER_TABLE: f64 = 50_000.0;
/// A look-up in a table of more numbers than this waits for memory.
const CACHED_NUMBERS: usize = 1 << 14;
const PER_MISS: f64 = 1500.0;

/// The variables under a step, in ascending order, and how many states they have.
#[derive(Clone)]
pub(super) struct Scope {
    pub columns: Vec<usize>,
    pub states: usize,
}

impl Scope {
    /// The rows that filling its table is as much work as.
    fn rows(&self) -> usize {
        self.states.next_multiple_of(STATE_GROUP)
    }
}

/// Of the steps that have no more than so many states.
pub(super) fn scopes(
    plan: &Plan,
    radix: impl Fn(usize) -> Option<usize>,
    most_states: usize,
) -> Vec<Option<Scope>> {
    let most_states = most_states.min(MAX_STATES);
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
        is_small &= columns.len() <= MAX_STATES.ilog2() as usize;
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
        let numbers = HEADER_SLOTS + step.width;
        let moving = PER_LOOKUP + PER_NUMBER * numbers as f64;
        let waiting = if scope.states * numbers > CACHED_NUMBERS { PER_MISS } else { 0.0 };
        Self {
            per_row: moving + waiting + PER_DIGIT * scope.columns.len() as f64,
            once: self.over(scope.rows()) + moving * scope.rows() as f64 + PER_TABLE,
        }
    }
}

/// Per step, the step whose table's plan computes it, or `None` for the top plan.
pub(super) fn heads_of(plan: &Plan, scopes: &[Option<Scope>], rows: usize) -> Vec<Option<StepId>> {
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
    let mut heads_of = vec![None; plan.steps.len()];
    let mut read_from: Vec<Option<(Option<StepId>, bool)>> = vec![None; plan.steps.len()];
    for (id, step) in plan.steps.iter().enumerate().rev() {
        let (reader, is_shared) = read_from[id].unwrap_or((None, false));
        let rows = reader.and_then(|head| scopes[head].as_ref()).map_or(rows, Scope::rows);
        let gains = |scope: &Scope| computed[id].tabled(step, scope).over(rows) < computed[id].over(rows);
        let head_step = if is_shared || scopes[id].as_ref().is_some_and(gains) { Some(id) } else { reader };
        heads_of[id] = head_step;
        step.for_each_input(|input| {
            let (first, is_shared) = read_from[input].get_or_insert((head_step, false));
            *is_shared |= *first != head_step;
        });
    }
    heads_of
}
