//! What a pass runs, and on which instruction set.

use fearless_simd::Level;

use crate::backend::request::Request;
use crate::circuit::Graph;
use crate::leaf::Variable;
use crate::model::{Model, Parameters};
use crate::plan::{Layout, LookupTable, Plan};

#[derive(Clone, Copy)]
pub(crate) struct PassContext<'a> {
    pub level: Level,
    pub graph: &'a Graph,
    pub variables: &'a [Variable],
    pub plan: &'a Plan,
    pub layout: &'a Layout,
    /// Whether every step has a place of its own, as a downward pass or a path needs.
    pub keeps_all: bool,
    pub parameters: &'a Parameters,
    pub request: Request<'a>,
    /// The numbers that the plan's look-ups read.
    pub tables: &'a [f32],
    /// With these, steps that have nothing observed under them are skipped.
    pub marginal_weights: Option<&'a [f32]>,
}

impl<'a> PassContext<'a> {
    pub fn new(level: Level, model: &'a Model, request: Request<'a>) -> Self {
        let plan = request.plan(model);
        let keeps_all = request.needs_gradients() || matches!(request, Request::Path(_));
        Self {
            level,
            graph: model.graph(),
            variables: &model.circuit().coded_variables,
            plan,
            layout: plan.layout(keeps_all),
            keeps_all,
            parameters: request.parameters(model),
            request,
            tables: &[],
            marginal_weights: None,
        }
    }

    /// The same pass over another plan.
    pub fn running(self, plan: &'a Plan) -> Self {
        Self { plan, layout: plan.layout(self.keeps_all), ..self }
    }

    /// The same pass over a look-up table's states.
    pub fn within(self, table: &'a LookupTable) -> Self {
        Self { variables: &table.variables, marginal_weights: None, ..self.running(&table.plan) }
    }
}
