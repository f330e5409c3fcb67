//! Requests on the device: the records that each needs, and its launches.

use super::Cuda;
use super::kernel::Kernel;
use super::passes::{Passes, Sweep};
use super::program::{self, Places};
use super::records::{Output, Query, Source};
use super::resources::{DeviceBuffer, Stream};
use crate::backend::request::{Choice, Path, Quantity, Request};
use crate::base::error::Result;
use crate::data::Batch;
use crate::leaf::LeafSummary;
use crate::model::Model;
use crate::plan::{self, Plan};

/// Records that stay empty until a request needs them. Only evaluators make such requests, so the
/// parameters behind them do not change.
#[derive(Default)]
pub(super) struct LeafRecords {
    summaries: DeviceBuffer<LeafSummary>,
    sources: DeviceBuffer<Source>,
    source_starts: DeviceBuffer<u32>,
    /// Per column, its first source's offset.
    first_offsets: Vec<u32>,
    weight_starts: DeviceBuffer<u64>,
}

impl LeafRecords {
    fn describe(&mut self, stream: &Stream, model: &Model, request: Request) -> Result<Query> {
        let summaries =
            if let Request::Moments(moments) = request { Some(moments.summaries) } else { request.modes() };
        if let Some(summaries) = summaries.filter(|_| self.summaries.len() == 0) {
            self.summaries = stream.copy_of(summaries, "the leaves")?;
        }
        if matches!(request, Request::Moments(_) | Request::LeafPosterior(_)) && self.source_starts.len() == 0
        {
            let (sources, starts) = sources(model);
            self.sources = stream.copy_of(&sources, "the plan")?;
            self.first_offsets =
                starts[..starts.len() - 1].iter().map(|&start| sources[start as usize].offset).collect();
            self.source_starts = stream.copy_of(&starts, "the plan")?;
        }
        let mut query = Query {
            summaries: self.summaries.pointer(),
            sources: self.sources.pointer(),
            source_starts: self.source_starts.pointer(),
            gradient_offset: model.plan().kept.slots as u32,
            has_values: request.needs_values(),
            has_modes: request.modes().is_some(),
            maximises: request.maximises(),
            ..Query::default()
        };
        if let Request::LeafPosterior(posterior) = request {
            query.first_offset = self.first_offsets[posterior.columns.start];
        }
        if let Request::Range(layout) = request {
            (query.range_len, query.has_end_weights) = (layout.len() as u64, layout.has_end_weights);
            if let Some(starts) = layout.weight_starts {
                if self.weight_starts.len() == 0 {
                    let starts: Vec<u64> = starts.iter().map(|&start| start as u64).collect();
                    self.weight_starts = stream.copy_of(&starts, "the variables")?;
                }
                query.weight_starts = self.weight_starts.pointer();
            }
        }
        if let Request::Path(Path { choice: Choice::Random { key, first_row, .. }, .. }) = request {
            (query.key, query.first_row) = (key, first_row);
        }
        Ok(query)
    }
}

impl Cuda {
    pub(super) fn run_query(&mut self, request: Request, batch: &Batch, out: &mut [f64]) -> Result<()> {
        let (mut pass, stream) = (self.pass(), &self.stream);
        pass.answer_words = (out.len() / batch.len()) as u32;
        pass.query = self.leaves.describe(stream, &self.model, request)?;
        let summed_out =
            request.summed_out().map(|own| stream.copy_of(&own.weights, "the weights")).transpose()?;
        pass.weights = summed_out.as_ref().map_or(pass.weights, DeviceBuffer::pointer);

        let (mut own_passes, own_outputs);
        let (passes, reported) = if let Request::Nodes { plan, blocks, quantity } = request {
            own_outputs = stream.copy_of(&outputs(plan, blocks.len(), quantity), "the plan")?;
            own_passes = Passes::new(stream, plan, self.options.precision)?;
            pass.outputs = own_outputs.pointer();
            (&mut own_passes, blocks.len())
        } else {
            (&mut self.passes, 1)
        };
        let sweep = match request {
            Request::Range(_) => Sweep::Ranges,
            Request::Path(_) if request.maximises() => Sweep::Maxima,
            Request::Flows | Request::Moments(_) | Request::LeafPosterior(_) => Sweep::Flows,
            Request::Conditionals(_) | Request::Nodes { quantity: Quantity::Gradient, .. } => {
                Sweep::UpAndDown
            }
            Request::LogLikelihood | Request::Nodes { quantity: Quantity::Value, .. } | Request::Path(_) => {
                Sweep::Upward
            }
        };
        pass.slots = passes.slots(request.needs_gradients()) as u32;
        let rows = self.workspace.reserve(stream, batch, pass, 0)?;
        self.workspace.run(stream, batch, rows, pass, out, |chunk| {
            let (pass, tiles) = (chunk.pass, chunk.pass.tiles as usize);
            if !matches!(request, Request::LogLikelihood | Request::Nodes { .. }) {
                chunk.clear_results()?;
            }
            if request.needs_values() {
                passes.run(stream, sweep, pass)?;
                stream.launch(Kernel::Report, reported * tiles, pass, 0)?;
            }
            if sweep == Sweep::Flows {
                passes.run(stream, Sweep::FlowUnderflow, pass)?;
            }
            match request {
                Request::Conditionals(_) => passes.run(stream, Sweep::Conditionals, pass)?,
                Request::Moments(_) => {
                    stream.launch(Kernel::ReadMoments, pass.num_columns as usize * tiles, pass, 0)?
                }
                Request::LeafPosterior(posterior) => stream.launch(
                    Kernel::ReadLeafPosterior,
                    posterior.columns.len() * tiles,
                    pass,
                    posterior.columns.start as u32,
                )?,
                Request::Path(_) => passes.run(stream, Sweep::Paths, pass)?,
                Request::LogLikelihood | Request::Nodes { .. } | Request::Flows | Request::Range(_) => {}
            }
            chunk.request_results()
        })
    }
}

pub(super) fn outputs(plan: &Plan, blocks: usize, quantity: Quantity) -> Vec<Output> {
    let places = Places(plan);
    let outputs = program::offsets(places, &plan.outputs[..blocks]).map(|(step, first)| {
        let place = if quantity == Quantity::Value { places.value(step) } else { places.gradient(step) };
        Output { place, width: places.width(step), first }
    });
    outputs.collect()
}

/// The sources of one column after another, and where each column's start and the last end.
fn sources(model: &Model) -> (Vec<Source>, Vec<u32>) {
    let (graph, places) = (model.graph(), Places(model.plan()));
    let mut columns = vec![(Vec::new(), 0); model.variables().len()];
    for factor in (0..graph.blocks.len()).filter_map(|id| plan::Factor::new(graph, id)) {
        let (sources, offset) = &mut columns[factor.column];
        let (steps, first_leaf) = (&model.plan().readers[factor.block], factor.first_leaf as u32);
        let source = |&step| Source {
            place: places.value(step),
            width: places.width(step),
            first_leaf,
            offset: *offset,
        };
        sources.extend(steps.iter().map(source));
        *offset += steps.first().map_or(0, |&step| places.width(step));
    }
    let (mut all, mut starts, mut earlier) = (Vec::new(), vec![0], 0);
    for (sources, leaves) in columns {
        all.extend(sources.into_iter().map(|source| Source { offset: earlier + source.offset, ..source }));
        earlier += leaves;
        starts.push(all.len() as u32);
    }
    (all, starts)
}
