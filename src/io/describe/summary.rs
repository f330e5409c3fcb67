//! The table of a model's layers.

use std::collections::BTreeMap;

use super::text_table::{Align, table};
use super::{columns, counted, distinct_inputs, grouped, num_parameters, runs, widths};
use crate::circuit::Circuit;
use crate::model::Model;

/// The most layers that are all listed.
const MAX_LAYERS: usize = 60;
/// How many are listed at each end of a longer model.
const LAYERS_AT_EACH_END: usize = 15;

impl Model {
    /// Tables of the named columns, and of the layers with their shapes and parameter counts, for people to read. A
    /// long model shows its first and last layers, and totals by kind.
    pub fn summary(&self) -> String {
        let circuit = self.circuit();
        let count = circuit.layers.len();
        let mut sections = vec![heading(circuit)];
        sections.extend(self.schema().map(|schema| columns::describe(schema)));
        if count <= MAX_LAYERS {
            sections.push(layer_table((0..count).map(|id| layer_row(circuit, id))));
        } else {
            let first = (0..LAYERS_AT_EACH_END).map(|id| layer_row(circuit, id));
            let last = (count - LAYERS_AT_EACH_END..count).map(|id| layer_row(circuit, id));
            let omitted = format!("({} more)", grouped(count - 2 * LAYERS_AT_EACH_END));
            let ellipsis = ["...", &omitted, "", "", "", "", ""].map(String::from);
            sections.push(layer_table(first.chain([ellipsis]).chain(last)));
            sections.push(totals_by_kind(circuit));
        }
        sections.join("\n")
    }
}

fn heading(circuit: &Circuit) -> String {
    let mut families = BTreeMap::new();
    for &variable in &circuit.variables {
        *families.entry(variable.family_name()).or_insert(0) += 1;
    }
    let families: Vec<_> =
        families.into_iter().map(|(name, count)| format!("{} {name}", grouped(count))).collect();
    format!(
        "{}: {}\n{}, {}; the root is layer {}\n",
        counted(circuit.variables.len(), "variable"),
        families.join(", "),
        counted(circuit.layers.len(), "layer"),
        counted(circuit.graph.totals.parameters, "parameter"),
        circuit.root_layer
    )
}

fn layer_row(circuit: &Circuit, id: usize) -> [String; 7] {
    let grid = &circuit.grids[id];
    [
        id.to_string(),
        circuit.layers[id].name().into(),
        runs(&distinct_inputs(circuit, id)),
        if grid.is_empty() { "unused".into() } else { grid.shape.to_string() },
        widths(circuit, grid),
        grouped(circuit.graph.total_width(&grid.blocks)),
        grouped(num_parameters(circuit, grid)),
    ]
}

fn layer_table(rows: impl Iterator<Item = [String; 7]>) -> String {
    use Align::{Left, Right};
    let columns = [
        ("layer", Right),
        ("kind", Left),
        ("inputs", Left),
        ("grid", Left),
        ("width", Right),
        ("nodes", Right),
        ("parameters", Right),
    ];
    table(&columns, rows)
}

fn totals_by_kind(circuit: &Circuit) -> String {
    use Align::{Left, Right};
    let mut totals: BTreeMap<&str, [usize; 3]> = BTreeMap::new();
    for (layer, grid) in circuit.layers.iter().zip(&circuit.grids) {
        let [layers, nodes, parameters] = totals.entry(layer.name()).or_default();
        *layers += 1;
        *nodes += circuit.graph.total_width(&grid.blocks);
        *parameters += num_parameters(circuit, grid);
    }
    let rows = totals.into_iter().map(|(kind, totals)| {
        let [layers, nodes, parameters] = totals.map(grouped);
        [kind.into(), layers, nodes, parameters]
    });
    table(&[("kind", Left), ("layers", Right), ("nodes", Right), ("parameters", Right)], rows)
}
