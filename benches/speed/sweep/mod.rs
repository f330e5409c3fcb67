//! One factor at a time, with each case's floor as a fraction of its time, worst first.
//!
//! A floor is the longer of two times: the plain algorithm's flops at the multiply-add peak, and the bytes of
//! the rows, results and parameters at the memory's bandwidth. Look-up tables and skipping can beat it.

mod cases;
mod tasks;

use blockspn::{DeviceOptions, Layer, Model, Result, Variable};

use self::cases::Case;

/// Flops for a leaf that has a density to work out and exponentiate.
const PARAMETRIC_LEAF: usize = 24;

/// Times the cases whose names contain one of `names`, or all.
pub fn report(names: &[String], device: &DeviceOptions, peak: f64, bandwidth: f64) -> Result<()> {
    println!("Peak: {:.0} GFLOP/s and {:.0} GB/s\n", peak / 1e9, bandwidth / 1e9);
    let mut lines = Vec::new();
    for (name, case) in cases::all() {
        if names.is_empty() || names.iter().any(|part| name.contains(part)) {
            let (model, cells) = case.prepare(device)?;
            let seconds = tasks::time(&case, &model, &cells, device)?;
            let (flops, bytes) = work(&case, &model)?;
            let (floor, limit) = if flops / peak > bytes / bandwidth {
                (flops / peak, "flops")
            } else {
                (bytes / bandwidth, "bytes")
            };
            lines.push((floor / seconds, format!("| {name} | {:.3} | {limit} |", seconds * 1e3)));
        }
    }
    lines.sort_by(|a, b| a.0.total_cmp(&b.0));
    println!("| Case | ms | Bound by | Floor over time |\n|---|---|---|---|");
    lines.iter().for_each(|(fraction, line)| println!("{line} {:.0}% |", 100.0 * fraction));
    Ok(())
}

/// A case's flops and bytes.
fn work(case: &Case, model: &Model) -> Result<(f64, f64)> {
    let is_parametric =
        |variable: &Variable| !matches!(variable, Variable::Indicator(_) | Variable::Categorical(_));
    let mut upward = 0;
    for (id, layer) in (0..).zip(model.layers()) {
        upward += match layer {
            Layer::Leaves { .. } if model.variables().iter().any(is_parametric) => {
                PARAMETRIC_LEAF * model.layer_nodes(id)?
            }
            Layer::Leaves { .. } | Layer::ReduceProduct { .. } => model.layer_nodes(id)?,
            _ => 2 * model.layer_parameters(id)?,
        };
    }
    let (passes, tables) = case.task.passes_and_tables();
    let cells = case.rows * model.variables().len();
    let bytes = tables * cells * case.element.size() + 4 * model.num_parameters();
    Ok(((passes * upward * case.rows) as f64, bytes as f64))
}
