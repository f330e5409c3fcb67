//! Decompositions layers: their orders, how many scopes each must offer, and where its dummies stand.

use rand::seq::SliceRandom;

use super::{Layer, LayerId};
use crate::base::error::{Result, ensure};
use crate::base::random::{self, Purpose};

/// For each layer under the root, the product of the `num_factors` between it and the root.
pub(super) fn factors_above(layers: &[Layer], root: LayerId) -> Result<Vec<Option<usize>>> {
    // The least and the greatest over all paths, which only a decomposition needs to agree.
    let mut spans: Vec<Option<(usize, usize)>> = vec![None; layers.len()];
    spans[root as usize] = Some((1, 1));
    for (id, layer) in layers.iter().enumerate().rev() {
        let Some((least, most)) = spans[id] else { continue };
        if let Layer::Decompositions { .. } = layer {
            ensure!(
                least == most,
                Structure,
                "{}: the products above it take {least} scopes on one path and {most} on another",
                layer.label(id)
            );
        }
        let factors = if let Layer::PermuteProduct { num_factors, .. }
        | Layer::ReduceProduct { num_factors, .. } = *layer
        {
            num_factors as usize
        } else {
            1
        };
        let (least, most) = (least.saturating_mul(factors), most.saturating_mul(factors));
        for input in layer.inputs() {
            let span = spans[input as usize].get_or_insert((least, most));
            *span = (span.0.min(least), span.1.max(most));
        }
    }
    Ok(spans.into_iter().map(|span| span.map(|(least, _)| least)).collect())
}

/// For each of `padded` positions, which of the `scopes` real ones stands there, or `None` for a dummy.
pub(super) fn positions(scopes: usize, padded: usize) -> Vec<Option<usize>> {
    let dummies = padded - scopes;
    let mut is_dummy = vec![false; padded];
    for i in 0..dummies {
        is_dummy[i * padded / dummies] = true;
    }
    let mut real = 0..;
    is_dummy.into_iter().map(|is_dummy| if is_dummy { None } else { real.next() }).collect()
}

/// So many random orderings of the scopes, one after another, for the layer with this number.
pub(super) fn random_permutations(scopes: usize, decomps: usize, seed: u64, layer: usize) -> Vec<u32> {
    let mut rng = random::stream(seed, Purpose::Decompositions, layer);
    let mut orders: Vec<u32> = (0..decomps).flat_map(|_| 0..scopes as u32).collect();
    orders.chunks_mut(scopes).for_each(|order| order.shuffle(&mut rng));
    orders
}

/// Checks that `permutations` is `decomps` orderings of the input's scopes, however many those are.
pub(super) fn check_permutations(permutations: &[u32], decomps: usize, scopes: Option<usize>) -> Result<()> {
    let len = permutations.len();
    let scopes = scopes.unwrap_or(len / decomps).max(1);
    ensure!(
        len == decomps * scopes,
        Argument,
        "permutations has {len} entries, not {decomps} rows that each order the input's {scopes} scopes"
    );
    for (row, order) in permutations.chunks(scopes).enumerate() {
        let mut seen = vec![false; scopes];
        for &scope in order {
            let is_new = seen.get_mut(scope as usize).is_some_and(|seen| !std::mem::replace(seen, true));
            ensure!(
                is_new,
                Argument,
                "row {row} of permutations must list 0 to {} once each, but has {scope}",
                scopes - 1
            );
        }
    }
    Ok(())
}
