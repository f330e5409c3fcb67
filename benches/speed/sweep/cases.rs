//! The sweep's cases, each of which differs from the base in one thing.

use blockspn::Variable::{Binomial, Categorical, Gaussian, Indicator, Poisson};
use blockspn::{
    DeviceOptions, FitOptions, Image, Model, Product, Result, Structure, StructureOptions, Variable, fit,
    learn,
};
use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::{StandardNormal, StudentT};

use super::tasks::Task;

const TRAINING_ROWS: usize = 2048;
const CLUSTERS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub enum Element {
    F32,
    F64,
    U8,
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
            Self::U8 => 1,
        }
    }
}

/// The first column is the row's cluster, and the others are of one family.
#[derive(Clone, Copy)]
pub struct Case {
    pub task: Task,
    pub rows: usize,
    pub element: Element,
    pub is_column_major: bool,
    pub structure: StructureOptions,
    leaf: Variable,
    variables: usize,
    missing: f64,
    /// Rows observe only so many columns, and all the same ones.
    observed: usize,
    has_outliers: bool,
    is_learned: bool,
}

pub fn all() -> Vec<(String, Case)> {
    let structure = StructureOptions {
        structure: Structure::RandomTrees,
        product: Product::Reduce,
        width: Some(32),
        repetitions: Some(2),
        ..Default::default()
    };
    let base = Case {
        task: Task::Scoring,
        rows: 2048,
        element: Element::F32,
        is_column_major: false,
        structure,
        leaf: Gaussian,
        variables: 64,
        missing: 0.0,
        observed: usize::MAX,
        has_outliers: false,
        is_learned: false,
    };
    let built = |structure| Case { structure, ..base };
    let mut both = vec![("base".to_owned(), base)];
    both.extend([1, 3, 10, 24, 100, 256].map(|width| {
        (format!("width {width}"), built(StructureOptions { width: Some(width), ..structure }))
    }));
    both.extend([3, 10, 24].map(|width| {
        (
            format!("permute, width {width}"),
            built(StructureOptions { width: Some(width), product: Product::Permute, ..structure }),
        )
    }));
    both.extend([1, 7, 100, 20_480].map(|rows| (format!("{rows} rows"), Case { rows, ..base })));
    both.push(("640 variables".into(), Case { variables: 640, ..base }));
    both.extend(
        [0.3, 0.95].map(|missing| (format!("{}% missing", 100.0 * missing), Case { missing, ..base })),
    );
    both.push(("outliers".into(), Case { has_outliers: true, ..base }));
    let leaves = [Indicator(4), Categorical(2), Categorical(12), Categorical(256), Binomial(20), Poisson];
    both.extend(leaves.map(|leaf| (format!("{leaf:?}"), Case { leaf, ..base })));
    both.push(("Categorical(2), 30% missing".into(), Case { leaf: Categorical(2), missing: 0.3, ..base }));
    let image = Some(Image { height: 7, width: 9, channels: 1 });
    both.extend(
        [Structure::HiddenChowLiu, Structure::Chain]
            .map(|own| (format!("{own:?}"), built(StructureOptions { structure: own, ..structure }))),
    );
    both.extend([Structure::QuadTree, Structure::QuadGraph].map(|own| {
        (
            format!("{own:?}"),
            built(StructureOptions { structure: own, image, class_column: Some(0), ..structure }),
        )
    }));
    both.extend(
        [Gaussian, Categorical(2)]
            .map(|leaf| (format!("learned, {leaf:?}"), Case { leaf, is_learned: true, ..base })),
    );

    let mut all = Vec::new();
    for task in [Task::Scoring, Task::Em] {
        all.extend(both.iter().map(|(name, case)| (format!("{task:?}: {name}"), Case { task, ..*case })));
    }
    for (task, missing) in Task::OTHERS {
        all.push((format!("{task:?}"), Case { task, missing, ..base }));
        if task.is_query() {
            all.push((format!("{task:?}: 1 rows"), Case { task, missing, rows: 1, ..base }));
            all.push((format!("{task:?}: learned"), Case { task, missing, is_learned: true, ..base }));
        }
    }
    for element in [Element::F32, Element::F64, Element::U8] {
        all.extend([false, true].map(|is_column_major| {
            let order = if is_column_major { "column" } else { "row" };
            (
                format!("Scoring: Categorical(2), {order}-major {element:?}"),
                Case { leaf: Categorical(2), element, is_column_major, ..base },
            )
        }));
    }
    all.push(("Scoring: a million rows".into(), Case { leaf: Categorical(2), rows: 1_000_000, ..base }));
    let hundred = Case {
        variables: 100,
        ..built(StructureOptions {
            repetitions: Some(10),
            width: Some(16),
            product: Product::Permute,
            ..structure
        })
    };
    for (leaf, rows) in [(Gaussian, 1), (Gaussian, 2048), (Categorical(2), 1), (Categorical(2), 2048)] {
        all.extend([3, 100].map(|observed| {
            (
                format!("Scoring: {observed} of 100 {leaf:?} observed, {rows} rows"),
                Case { leaf, rows, observed, ..hundred },
            )
        }));
    }
    for leaf in [Gaussian, Categorical(2)] {
        all.push((
            format!("Scoring: any 3 of 100 {leaf:?} observed"),
            Case { leaf, missing: 0.97, ..hundred },
        ));
    }
    all
}

impl Case {
    /// A briefly trained model, and other rows like those that it was trained on.
    pub fn prepare(&self, device: &DeviceOptions) -> Result<(Model, Array2<f32>)> {
        let mut variables = vec![self.leaf; self.variables];
        variables[0] = Categorical(CLUSTERS as u32);
        let training = Self { missing: 0.0, observed: usize::MAX, ..*self }.cells(TRAINING_ROWS, 0);
        let model = if self.is_learned {
            learn(&variables, &training, &StructureOptions::default(), FitOptions::default(), device)?
        } else {
            let untrained = Model::for_data(&variables, &training, &self.structure)?;
            fit(&untrained, &training, FitOptions { num_iter: Some(8), ..Default::default() }, device)?
        };
        Ok((model, self.cells(self.rows, 1)))
    }

    fn cells(&self, rows: usize, seed: u64) -> Array2<f32> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let tails = StudentT::new(1.5).expect("its degrees are positive");
        Array2::from_shape_fn((rows, self.variables), |(row, column)| {
            let noise: f32 = if self.has_outliers { rng.sample(tails) } else { rng.sample(StandardNormal) };
            let cell = (((1 + row % CLUSTERS) * column) as f32).sin() + noise;
            let is_kept =
                self.observed >= self.variables || (column % 31 == 1 && column / 31 < self.observed);
            match self.leaf {
                _ if !is_kept || rng.random_bool(self.missing) => f32::NAN,
                _ if column == 0 => (row % CLUSTERS) as f32,
                Gaussian => cell,
                leaf => {
                    (leaf.num_values().unwrap_or(20) as f32 * (0.5 + cell / 6.0).clamp(0.0, 0.999)).floor()
                }
            }
        })
    }
}
