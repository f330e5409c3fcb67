//! Dummy variables: how many scopes a decomposition must offer, and where its dummies stand.

use super::{Layer, LayerId};
use crate::base::error::{Result, ensure};

/// For each layer under the root, the product of the `num_factors` between it and the root.
pub(super) fn factors_above(layers: &[Layer], root: LayerId) -> Result<Vec<Option<usize>>> {
    // The least and the greatest over all paths, which only a decomposition needs to agree.
    let mut spans: Vec<Option<(usize, usize)>> = vec![None; layers.len()];
    spans[root as usize] = Some((1, 1));
    for (id, layer) in layers.iter().enumerate().rev() {
        let Some((least, most)) = spans[id] else { continue };
        let (least, most) = match *layer {
            Layer::PermuteProduct { num_factors, .. } | Layer::ReduceProduct { num_factors, .. } => {
                (least.saturating_mul(num_factors as usize), most.saturating_mul(num_factors as usize))
            }
            Layer::Decompositions { .. } => {
                ensure!(
                    least == most,
                    Structure,
                    "{}: the products above it take {least} scopes on one path and {most} on another",
                    layer.label(id)
                );
                (least, most)
            }
            _ => (least, most),
        };
        for input in layer.inputs() {
            let span = spans[input as usize].get_or_insert((least, most));
            *span = (span.0.min(least), span.1.max(most));
        }
    }
    Ok(spans.into_iter().map(|span| span.map(|(least, _)| least)).collect())
}

/// For each of `padded` positions, which of the `scopes` real ones stands there, or `None` for a dummy.
pub(super) fn positions(scopes: usize, padded: usize) -> Result<Vec<Option<usize>>> {
    ensure!(
        padded >= scopes,
        Structure,
        "its input has {scopes} scopes, but the products above it join only {padded}; \
         they need {} times as many factors, such as {} more product layer(s) of 2",
        scopes.div_ceil(padded),
        scopes.div_ceil(padded).next_power_of_two().ilog2()
    );
    let dummies = padded - scopes;
    let mut is_dummy = vec![false; padded];
    for i in 0..dummies {
        is_dummy[i * padded / dummies] = true;
    }
    let mut real = 0..;
    Ok(is_dummy.into_iter().map(|is_dummy| if is_dummy { None } else { real.next() }).collect())
}
