//! Summing dummies out, which max-product must do before it maximises.
//!
//! Inputs of a sum that differ only in their dummies are *alike*: they have the same value on every row.
//! Giving the first of them all their weight, and the others none, leaves a circuit of the same shape.

use std::collections::HashMap;
use std::ops::Range;

use super::Parameters;
use crate::base::error::Result;
use crate::circuit::{Block, Graph, Kind};

/// A circuit's parameters with its dummies summed out.
pub(crate) struct SummedOut {
    pub parameters: Parameters,
    /// In the order of their weights.
    sums: Vec<Merged>,
}

/// A sum with alike inputs.
struct Merged {
    weights: Range<usize>,
    width: usize,
    /// Per input, the next one that is alike.
    next: Vec<Option<u32>>,
}

/// Which of a block's nodes are alike.
enum Likeness {
    Distinct,
    /// The block has no variable, so all its nodes are 1.
    Empty,
    /// Per node, the first that is like it.
    Firsts(Vec<u32>),
}

impl Likeness {
    fn first(&self, node: usize) -> u32 {
        match self {
            Self::Distinct => node as u32,
            Self::Empty => 0,
            Self::Firsts(firsts) => firsts[node],
        }
    }
}

impl SummedOut {
    /// `None` if no sum has alike inputs.
    pub fn new(graph: &Graph, parameters: &Parameters) -> Result<Option<Self>> {
        let sums = merged_sums(graph);
        if sums.is_empty() {
            return Ok(None);
        }
        let mut parameters = parameters.try_clone()?;
        for sum in &sums {
            let weights = &mut parameters.weights[sum.weights.clone()];
            for (input, next) in sum.next.iter().enumerate().rev() {
                let Some(next) = next else { continue };
                for node in 0..sum.width {
                    weights[input * sum.width + node] +=
                        std::mem::take(&mut weights[*next as usize * sum.width + node]);
                }
            }
        }
        Ok(Some(Self { parameters, sums }))
    }

    /// Divides a flow through one of these weights among the original ones that it stands for, in proportion to them.
    pub fn distribute(&self, edge: usize, flow: f64, originals: &[f32], counts: &mut [f64]) {
        let found = self.sums.get(self.sums.partition_point(|sum| sum.weights.end <= edge));
        let Some(sum) = found.filter(|sum| sum.weights.contains(&edge)) else { return counts[edge] += flow };
        let (input, node) = ((edge - sum.weights.start) / sum.width, (edge - sum.weights.start) % sum.width);
        for alike in std::iter::successors(Some(input as u32), |&input| sum.next[input as usize]) {
            let own = sum.weights.start + alike as usize * sum.width + node;
            counts[own] += flow * f64::from(originals[own] / self.parameters.weights[edge]);
        }
    }
}

fn merged_sums(graph: &Graph) -> Vec<Merged> {
    let mut sums = Vec::new();
    let mut likenesses: Vec<Likeness> = Vec::with_capacity(graph.blocks.len());
    for block in &graph.blocks {
        let children = || block.children.iter().map(|&child| &likenesses[child]);
        let own = match block.kind {
            Kind::Dummy => Likeness::Empty,
            _ if children().all(|child| matches!(child, Likeness::Distinct)) => Likeness::Distinct,
            _ if children().all(|child| matches!(child, Likeness::Empty)) => Likeness::Empty,
            Kind::Permute | Kind::Reduce => Likeness::Firsts(of_product(graph, block, &likenesses)),
            Kind::Leaf { .. } | Kind::Concat | Kind::Sum { .. } => {
                Likeness::Firsts(of_concatenation(graph, block, &likenesses))
            }
        };
        let Kind::Sum { inputs } = block.kind else {
            likenesses.push(own);
            continue;
        };
        if !matches!(own, Likeness::Distinct) {
            let mut next = vec![None; inputs];
            for input in (0..inputs).rev().filter(|&input| own.first(input) as usize != input) {
                next[input] = next[own.first(input) as usize].replace(input as u32);
            }
            sums.push(Merged { weights: block.parameters(), width: block.width, next });
        }
        likenesses.push(if let Likeness::Empty = own { own } else { Likeness::Distinct });
    }
    sums.sort_unstable_by_key(|sum| sum.weights.start);
    sums
}

/// Two products are alike if they are so factor by factor.
fn of_product(graph: &Graph, block: &Block, likenesses: &[Likeness]) -> Vec<u32> {
    let (mut firsts, mut stride) = (vec![0; block.width], 1);
    for &child in block.children.iter().rev() {
        let (mut seen, width) = (HashMap::new(), graph[child].width);
        for (node, first) in firsts.iter_mut().enumerate() {
            let factor = likenesses[child].first(node / stride % width);
            *first = *seen.entry((*first, factor)).or_insert(node as u32);
        }
        stride *= if let Kind::Permute = block.kind { width } else { 1 };
    }
    firsts
}

fn of_concatenation(graph: &Graph, block: &Block, likenesses: &[Likeness]) -> Vec<u32> {
    let mut firsts = Vec::new();
    for &child in &block.children {
        let offset = firsts.len() as u32;
        firsts.extend((0..graph[child].width).map(|node| offset + likenesses[child].first(node)));
    }
    firsts
}
