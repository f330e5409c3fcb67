//! A drawing of a model in Graphviz's language, with the root at the top.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::{counted, distinct_inputs, grouped, num_parameters, printable, runs, widths};
use crate::base::error::Result;
use crate::circuit::{BlockId, Circuit, Kind, Layer};
use crate::io::file;
use crate::leaf::Leaf;
use crate::model::Model;
use crate::table::Schema;

/// Beyond this many boxes a picture cannot be taken in, and Graphviz slows down.
const MAX_BOXES: usize = 150;
const MAX_LINES_BETWEEN_BLOCKS: usize = 400;

const LEAF_COLOR: &str = "#d5ecd4";
const PRODUCT_COLOR: &str = "#fde3c8";
const SUM_COLOR: &str = "#d3e3f7";
/// For what only arranges nodes.
const PLAIN_COLOR: &str = "#eeeeee";

impl Model {
    /// Writes a drawing for Graphviz, as atomically as [`Self::save`]: the blocks of a small model, or the
    /// layers of a large one.
    pub fn export_dot(&self, path: impl AsRef<Path>) -> Result<()> {
        let circuit = self.circuit();
        let _headroom = circuit.graph.probe_headroom()?;
        let statements = match few_blocks(circuit) {
            Some(blocks) => draw_blocks(circuit, self.schema(), &blocks)?,
            None => draw_layers(circuit, self.schema()),
        };
        let text = format!(
            "digraph model {{\n  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n  \
             edge [dir=back, arrowsize=0.6, color=\"#666666\"];\n  {};\n}}\n",
            statements.join(";\n  ")
        );
        file::write(path.as_ref(), text.as_bytes())
    }
}

/// The blocks under the root, unless they are too many to draw.
fn few_blocks(circuit: &Circuit) -> Option<BTreeSet<BlockId>> {
    let (mut blocks, mut pending, mut lines) = (BTreeSet::new(), vec![circuit.root], 0);
    while let Some(id) = pending.pop() {
        if blocks.insert(id) {
            let children = &circuit.graph[id].children;
            lines += children.len();
            if blocks.len() > MAX_BOXES || lines > MAX_LINES_BETWEEN_BLOCKS {
                return None;
            }
            pending.extend(children);
        }
    }
    Some(blocks)
}

fn draw_blocks(
    circuit: &Circuit,
    schema: Option<&Arc<Schema>>,
    blocks: &BTreeSet<BlockId>,
) -> Result<Vec<String>> {
    let mut statements = Vec::new();
    for &id in blocks {
        let block = &circuit.graph[id];
        let (kind, color) = match block.kind {
            Kind::Leaf { leaf: Leaf::Indicator { .. }, .. } => ("indicator", LEAF_COLOR),
            Kind::Leaf { column, .. } => (circuit.variables[column].family_name(), LEAF_COLOR),
            Kind::Dummy => ("dummy", PLAIN_COLOR),
            Kind::Permute => ("permute product", PRODUCT_COLOR),
            Kind::Reduce => ("reduce product", PRODUCT_COLOR),
            Kind::Concat => ("merge", PLAIN_COLOR),
            Kind::Sum { .. } => ("sum", SUM_COLOR),
        };
        let scope = format!("{{{}}}", list_columns(schema, &circuit.scope(id)?));
        let size = format!("layer {}, {}", block.layer, counted(block.width, "node"));
        statements.push(draw_box(&format!("block{id}"), &[kind.into(), scope, size], color));
        statements.extend(block.children.iter().map(|child| format!("block{id} -> block{child}")));
    }
    Ok(statements)
}

/// The layers under the root. Of too many, the earliest go in one box.
fn draw_layers(circuit: &Circuit, schema: Option<&Arc<Schema>>) -> Vec<String> {
    let used: Vec<usize> = (0..circuit.layers.len()).filter(|&id| !circuit.grids[id].is_empty()).collect();
    let (earlier, shown) = used.split_at(used.len().saturating_sub(MAX_BOXES));
    let name = |id: usize| if id < shown[0] { "earlier".into() } else { format!("layer{id}") };
    let mut statements = Vec::new();
    if !earlier.is_empty() {
        let parameters = earlier.iter().map(|&id| num_parameters(circuit, &circuit.grids[id])).sum();
        let lines = [counted(earlier.len(), "earlier layer"), counted(parameters, "parameter")];
        statements.push(draw_box("earlier", &lines, PLAIN_COLOR));
    }
    for &id in shown {
        let (layer, grid) = (&circuit.layers[id], &circuit.grids[id]);
        let mut lines = vec![
            format!("{id}: {}", layer.name()),
            format!("{}, width {}", grid.shape, widths(circuit, grid)),
        ];
        if let (Layer::Leaves { columns, .. }, Some(_)) = (layer, schema) {
            lines.push(list_columns(schema, columns));
        }
        let parameters = num_parameters(circuit, grid);
        lines.extend((parameters > 0).then(|| counted(parameters, "parameter")));
        statements.push(draw_box(&name(id), &lines, layer_color(layer)));
        let mut inputs: Vec<_> =
            distinct_inputs(circuit, id).into_iter().map(|input| name(input as usize)).collect();
        inputs.dedup();
        statements.extend(inputs.iter().map(|input| format!("layer{id} -> {input}")));
    }
    statements
}

fn layer_color(layer: &Layer) -> &'static str {
    match layer {
        Layer::Leaves { .. } => LEAF_COLOR,
        Layer::PermuteProduct { .. } | Layer::ReduceProduct { .. } | Layer::Product { .. } => PRODUCT_COLOR,
        Layer::Sum { .. } | Layer::RootSum { .. } | Layer::ClassRoot { .. } | Layer::Mixture { .. } => {
            SUM_COLOR
        }
        Layer::Decompositions { .. }
        | Layer::MergeDecomps { .. }
        | Layer::Stack { .. }
        | Layer::Selection { .. } => PLAIN_COLOR,
    }
}

/// The first few by name, or without a schema by number.
fn list_columns(schema: Option<&Arc<Schema>>, columns: &[u32]) -> String {
    const SHOWN: usize = 3;
    let Some(schema) = schema else { return runs(columns) };
    let mut names: Vec<_> = columns
        .iter()
        .take(SHOWN)
        .map(|&column| printable(schema.columns()[column as usize].name()))
        .collect();
    names.extend((columns.len() > SHOWN).then(|| format!("{} more", grouped(columns.len() - SHOWN))));
    names.join(", ")
}

fn draw_box(name: &str, lines: &[String], color: &str) -> String {
    // In a label, Graphviz expands backslash sequences and HTML entities.
    let escape = |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let lines: Vec<_> = lines.iter().map(escape).collect();
    format!("{name} [label=\"{}\", fillcolor=\"{color}\"]", lines.join("\\n"))
}
