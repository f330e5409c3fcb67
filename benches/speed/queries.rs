//! Every query as a multiple of the time to score the same rows.

use blockspn::{DeviceOptions, EmOptions, Evaluator, Method, Model, Result, Trainer, Variable};
use ndarray::Array2;

use crate::circuits::Circuit;
use crate::median_seconds;

pub fn report(circuit: &Circuit, device: &DeviceOptions) -> Result<()> {
    let rows = circuit.rows(circuit.batch);
    let train = |model: &Model, method| {
        let options = EmOptions { method, ..Default::default() };
        Trainer::new(model, Some(rows.view().into()), &options, device)
    };
    let model = train(&circuit.model()?, Method::Em)?.model()?;
    let halves = [0, 1].map(|half| {
        Array2::from_shape_fn(rows.dim(), |(row, column)| {
            if (row / 3 + column) % 2 == half { rows[(row, column)] } else { f32::NAN }
        })
    });
    let ([given, query], upper) = (&halves, &rows + 0.5);
    let (query_upper, mut ends) = (query + 0.5, Array2::<f32>::zeros((circuit.batch, 2)));
    let (mut logs, mut table, mut other) = (vec![0.0; circuit.batch], rows.clone(), rows.clone());
    let evaluator = &mut Evaluator::new(&model, device)?;

    let scoring = median_seconds(|| evaluator.log_likelihood_into(given, &mut logs))?;
    println!("\n| Query on {circuit}, half the cells missing | Time over scoring's |\n|---|---|");
    let print = |name: &str, seconds: f64| println!("| {name} | {:.2} |", seconds / scoring);
    print("conditional", median_seconds(|| evaluator.log_conditional(query, given, &mut logs))?);
    print(
        "interval, all bounded",
        median_seconds(|| evaluator.log_interval(&rows, &upper, None, &mut logs))?,
    );
    print(
        "interval given the other half",
        median_seconds(|| evaluator.log_interval_given(query, &query_upper, None, given, &mut logs))?,
    );
    print("moments", median_seconds(|| evaluator.moments(given, &mut table, Some((&mut other).into())))?);
    print("cell conditionals", median_seconds(|| evaluator.cell_log_conditionals(given, &mut table))?);
    print("imputation", median_seconds(|| evaluator.impute(given, &mut table))?);
    print("two quantiles", median_seconds(|| evaluator.quantiles(given, 0, &[0.05, 0.95], &mut ends))?);
    print(
        "anomaly scores",
        median_seconds(|| evaluator.anomaly_scores(given, Some(&mut logs), Some((&mut table).into())))?,
    );
    print("MPE", median_seconds(|| evaluator.mpe(given, &mut table))?);
    print(
        "sampling with evidence",
        median_seconds(|| evaluator.sample(Some(given.into()), 0, 0, &mut table))?,
    );
    print("sampling", median_seconds(|| evaluator.sample(None, 0, 0, &mut table))?);
    let mut trainer = train(&model, Method::HardEm)?;
    print(
        "hard EM step",
        median_seconds(|| trainer.accumulate(given, None).and_then(|_| trainer.update(0.5)))?,
    );

    // A posterior needs a finite variable, so the first column becomes one, and is not read.
    let mut variables = model.variables().to_vec();
    variables[0] = Variable::Categorical(10);
    evaluator.set_model(&Model::new(&variables, &circuit.options())?)?;
    let mut classes = Array2::<f32>::zeros((circuit.batch, 10));
    print("posterior", median_seconds(|| evaluator.posterior(given, 0, &mut classes))?);
    Ok(())
}
