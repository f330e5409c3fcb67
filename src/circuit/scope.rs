//! Completeness and decomposability, checked in linear time.
//!
//! A set of variables per block would take quadratic memory on a chain. Instead each block gets a
//! fingerprint of the *multiset* of variables under it. If the children of every sum agree, and the root
//! holds each variable exactly once, then no product can have overlapping factors. Real sets are made
//! only to write an error message.

use std::collections::HashSet;

use super::{Block, BlockId, Circuit, Kind};
use crate::base::error::{Error, Result, ensure, error};
use crate::base::random::scramble;

#[derive(Clone, Copy, Default, PartialEq)]
struct Fingerprint {
    hash: u128,
    /// The hash wraps, and so alone would not tell 2^128 copies of a variable from none.
    count: u32,
}

impl Fingerprint {
    fn of(column: usize) -> Self {
        let low = scramble(column as u64);
        Self { hash: u128::from(scramble(low)) << 64 | u128::from(low | 1), count: 1 }
    }

    fn join(self, other: Self) -> Self {
        Self { hash: self.hash.wrapping_add(other.hash), count: self.count.saturating_add(other.count) }
    }
}

pub(super) fn check(circuit: &Circuit) -> Result<()> {
    let mut fingerprints: Vec<Fingerprint> = Vec::with_capacity(circuit.graph.blocks.len());
    for block in &circuit.graph.blocks {
        let joined = || {
            block
                .scope_parts()
                .iter()
                .fold(Fingerprint::default(), |fingerprint, &factor| fingerprint.join(fingerprints[factor]))
        };
        let fingerprint = block.column().map_or_else(joined, Fingerprint::of);
        if let Kind::Sum { .. } | Kind::Concat = block.kind
            && let Some(&odd) = block.children.iter().find(|&&child| fingerprints[child] != fingerprint)
        {
            return Err(incomplete(circuit, block, of(circuit, block.children[0])?, of(circuit, odd)?));
        }
        fingerprints.push(fingerprint);
    }
    let all: Vec<u32> = (0..circuit.variables.len() as u32).collect();
    let absent = difference(&all, &of(circuit, circuit.root)?);
    let root = circuit.label(circuit.root_layer);
    ensure!(absent.is_empty(), Structure, "{root}: the root's scope lacks {}", name(&absent));
    Ok(())
}

/// What lies under some blocks.
struct Descendants {
    /// The column of every leaf block, in ascending order.
    columns: Vec<u32>,
    blocks: HashSet<BlockId>,
    /// The blocks that were reached more than once.
    shared: Vec<BlockId>,
}

fn descend(circuit: &Circuit, mut pending: Vec<BlockId>) -> Descendants {
    let mut found = Descendants { columns: Vec::new(), blocks: HashSet::new(), shared: Vec::new() };
    while let Some(id) = pending.pop() {
        let block = &circuit.graph[id];
        if !found.blocks.insert(id) {
            found.shared.push(id);
        } else if let Kind::Leaf { column, .. } = block.kind {
            found.columns.push(column as u32);
        } else {
            pending.extend(block.scope_parts());
        }
    }
    found.columns.sort_unstable();
    found
}

/// The variables under a block, in ascending order, or an error if a product there overlaps.
pub(super) fn of(circuit: &Circuit, top: BlockId) -> Result<Vec<u32>> {
    let Descendants { columns, blocks, shared } = descend(circuit, vec![top]);
    let repeated = columns.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0]);
    // A block of dummies alone may be reached twice.
    match repeated.or_else(|| descend(circuit, shared).columns.first().copied()) {
        Some(variable) => Err(overlap(circuit, &blocks, variable)),
        None => Ok(columns),
    }
}

/// Names the lowest of the `candidates` that has `variable` under two of its factors.
fn overlap(circuit: &Circuit, candidates: &HashSet<BlockId>, variable: u32) -> Error {
    let mut holds = vec![false; circuit.graph.blocks.len()];
    for (id, block) in circuit.graph.blocks.iter().enumerate().filter(|(id, _)| candidates.contains(id)) {
        let holders: Vec<BlockId> =
            block.scope_parts().iter().copied().filter(|&factor| holds[factor]).collect();
        if let [left, right, ..] = holders[..] {
            let [mut both, right] = [left, right].map(|factor| descend(circuit, vec![factor]).columns);
            both.dedup();
            both.retain(|column| right.binary_search(column).is_ok());
            let layer = circuit.label(block.layer);
            return error!(
                Structure,
                "{layer} is not decomposable: two factors of a product share {}",
                name(&both)
            );
        }
        let is_leaf = matches!(block.kind, Kind::Leaf { column, .. } if column == variable as usize);
        holds[id] = is_leaf || !holders.is_empty();
    }
    unreachable!("a variable that is reached twice lies under two factors of some product")
}

fn incomplete(circuit: &Circuit, block: &Block, first: Vec<u32>, second: Vec<u32>) -> Error {
    let mut unshared = [difference(&first, &second), difference(&second, &first)].concat();
    unshared.sort_unstable();
    error!(
        Structure,
        "{} is not complete: it joins a block over {} with one over {}, which differ in {}",
        circuit.label(block.layer),
        name(&first),
        name(&second),
        name(&unshared)
    )
}

/// The members of one sorted set that another lacks.
pub(crate) fn difference(these: &[u32], those: &[u32]) -> Vec<u32> {
    these.iter().copied().filter(|variable| those.binary_search(variable).is_err()).collect()
}

/// Sorted variables in words, of which a long list shows only the first.
pub(crate) fn name(variables: &[u32]) -> String {
    const SHOWN: usize = 10;
    let list = variables.iter().take(SHOWN).map(u32::to_string).collect::<Vec<_>>().join(", ");
    match variables.len() {
        0 => "no variable".into(),
        1 => format!("variable {list}"),
        2..=SHOWN => format!("variables {list}"),
        count => format!("variables {list} and {} more", count - SHOWN),
    }
}
