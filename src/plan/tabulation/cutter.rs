//! Cutting a plan into the plans of its tables and the top.

use std::ops::Range;

use super::choice::Scope;
use super::{Digit, Lookup, LookupTable, Reader, Site, Tabulation};
use crate::leaf::Variable;
use crate::plan::{HEADER_SLOTS, Op, Plan, Step, StepId};

/// One plan in the making.
#[derive(Default)]
struct SubPlan<'a> {
    steps: Vec<Step>,
    /// `None` for the top.
    scope: Option<&'a Scope>,
    first_number: usize,
    lookups: Vec<Site>,
}

/// Assigns a plan's steps to the parts.
pub(super) struct Cutter<'a> {
    plan: &'a Plan,
    heads_of: &'a [Option<StepId>],
    variables: &'a [Variable],
    has_missing: bool,
    parts: Vec<SubPlan<'a>>,
    /// Per step that heads a table, its part.
    part_of: Vec<usize>,
    /// Per step, its place in its part.
    places: Vec<StepId>,
    readers: Vec<Vec<Reader>>,
}

impl<'a> Cutter<'a> {
    pub fn new(
        plan: &'a Plan,
        scopes: &'a [Option<Scope>],
        heads_of: &'a [Option<StepId>],
        heads: &[StepId],
        variables: &'a [Variable],
        has_missing: bool,
    ) -> Self {
        let (mut parts, mut part_of, mut first_number) = (Vec::new(), vec![0; plan.steps.len()], 0);
        for &head in heads {
            let scope = scopes[head].as_ref().expect("what a table reads has no more states than it");
            part_of[head] = parts.len();
            parts.push(SubPlan { scope: Some(scope), first_number, ..SubPlan::default() });
            first_number += scope.states * (HEADER_SLOTS + plan.steps[head].width);
        }
        parts.push(SubPlan::default());
        let (places, readers) = (vec![0; plan.steps.len()], vec![Vec::new(); plan.readers.len()]);
        Self { plan, heads_of, variables, has_missing, parts, part_of, places, readers }
    }

    pub fn place(&mut self, id: StepId) {
        let part = self.heads_of[id].map_or(self.parts.len() - 1, |head| self.part_of[head]);
        let mut step = self.plan.steps[id].reading(|input| self.read(input, part));
        let site = Site { part, step: self.parts[part].steps.len() };
        match &mut step.op {
            Op::Leaves(factors) => {
                for factor in factors {
                    factor.column = self.local(factor.column, part);
                    self.readers[factor.block].push(Reader { site, column: factor.column });
                }
            }
            Op::Sum { block, .. } => self.readers[*block].push(Reader { site, column: 0 }),
            Op::Ones | Op::Lookup(_) | Op::Product(_) | Op::Concat(_) => {}
        }
        self.places[id] = site.step;
        self.parts[part].steps.push(step);
    }

    /// Where a part finds a step: in itself, or by a look-up that is added now.
    fn read(&mut self, id: StepId, part: usize) -> StepId {
        if self.heads_of[id] != Some(id) {
            return self.places[id];
        }
        let table = self.part_of[id];
        if let Some(site) = self.parts[table].lookups.last().filter(|site| site.part == part) {
            return site.step;
        }
        let mut states = 1.0;
        let digit = |&column: &usize| {
            let radix = self.variables[column].domain().high + 1.0 + f64::from(self.has_missing);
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

    pub fn finish(mut self, levels: Vec<Range<usize>>) -> Tabulation {
        let root = self.read(self.plan.root(), self.parts.len() - 1);
        let top = self.parts.pop().expect("the top is the last part").steps;
        let table = |SubPlan { steps, scope, first_number, lookups }: SubPlan| {
            let (Scope { columns, states }, head) = (scope.expect("only the top has none"), steps.len() - 1);
            LookupTable {
                variables: columns.iter().map(|&column| self.variables[column]).collect(),
                states: *states,
                numbers: first_number..first_number + states * (HEADER_SLOTS + steps[head].width),
                plan: Plan::of_steps(steps, vec![head]),
                lookups,
            }
        };
        let tables = self.parts.into_iter().map(table).collect();
        Tabulation {
            top: Plan::of_steps(top, vec![root]),
            tables,
            levels,
            has_missing: self.has_missing,
            readers: self.readers,
        }
    }
}
