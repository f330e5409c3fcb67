//! A model described for people: as a table, and as a drawing for Graphviz.

mod columns;
mod dot;
mod summary;
mod text_table;

use crate::circuit::{Circuit, Grid};

/// A count with commas between its thousands.
fn grouped(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

/// Such as "1 node" or "2 nodes".
fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// A user's text on one line, with control characters spelled out, and cut off if it is long.
fn printable(text: &str) -> String {
    const MAX_CHARACTERS: usize = 48;
    let mut shown = String::new();
    for character in text.chars().take(MAX_CHARACTERS) {
        if character.is_control() { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    shown + if text.chars().nth(MAX_CHARACTERS).is_some() { "..." } else { "" }
}

/// Ascending numbers with runs shortened, such as "0-3, 7", and cut off after a few.
fn runs(numbers: &[u32]) -> String {
    const SHOWN: usize = 3;
    let mut runs = numbers.chunk_by(|&left, &right| left + 1 == right).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    let mut shown: Vec<String> = runs.by_ref().take(SHOWN).collect();
    shown.extend(runs.next().map(|_| "...".into()));
    shown.join(", ")
}

/// The layers that a layer reads, each once and in ascending order.
fn distinct_inputs(circuit: &Circuit, layer: usize) -> Vec<u32> {
    let mut inputs = circuit.layers[layer].inputs();
    inputs.sort_unstable();
    inputs.dedup();
    inputs
}

/// The nodes per block, as a range where blocks differ.
fn widths(circuit: &Circuit, grid: &Grid) -> String {
    let widths = grid.blocks.iter().map(|&block| circuit.graph[block].width);
    let (least, most) = (widths.clone().min().unwrap_or(0), widths.max().unwrap_or(0));
    if least == most { grouped(least) } else { format!("{}-{}", grouped(least), grouped(most)) }
}

fn num_parameters(circuit: &Circuit, grid: &Grid) -> usize {
    circuit.graph.num_parameters(&circuit.graph.parameterized[grid.parameterized.clone()])
}
