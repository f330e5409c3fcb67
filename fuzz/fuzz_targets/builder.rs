//! The builder, given any sequence of calls. Arguments lean towards valid ones, so that many models get built.

#![no_main]

use blockspn::limits::{MAX_MAGNITUDE, MAX_WIDTH};
use blockspn::{
    BlockRef, Builder, EmOptions, ErrorKind, Init, Layer, LayerId, Model, Product, Trainer, Variable,
};
use libfuzzer_sys::arbitrary::{Result, Unstructured};
use ndarray::Array2;

const MOST_CALLS: usize = 40;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = Script { bytes: Unstructured::new(bytes), layers: 0 }.run();
});

struct Script<'a> {
    bytes: Unstructured<'a>,
    /// How many the builder has accepted.
    layers: u32,
}

impl Script<'_> {
    fn run(&mut self) -> Result<()> {
        let variables = self.list(Self::variable)?;
        let Some(mut builder) = accepted(Builder::new(&variables, self.byte()?.into())) else {
            return Ok(());
        };
        for _ in 0..MOST_CALLS {
            if self.bytes.is_empty() {
                break;
            } else if self.byte()? % 8 == 7 {
                accepted(builder.set_parameters(self.input()?, &self.list(Self::value)?));
            } else if let Some(layer) = accepted(builder.add(self.layer()?)) {
                assert_eq!(layer, self.layers);
                self.layers += 1;
            }
        }
        let top = self.layers.wrapping_sub(1);
        let root = accepted(builder.root_sum(top)).unwrap_or(top);
        if let Some(model) = accepted(builder.build(top)).or_else(|| accepted(builder.build(root))) {
            blockspn_fuzz::exercise(&model);
            self.place_bins(&model)?;
        }
        Ok(())
    }

    /// Gives the histograms bins for any cells, and tries the model again.
    fn place_bins(&mut self, model: &Model) -> Result<()> {
        let (variables, rows) = (model.variables(), self.byte()? as usize % 64 + 1);
        if !variables.contains(&Variable::Histogram) || !blockspn_fuzz::is_small(model) {
            return Ok(());
        }
        let mut sample = Array2::from_elem((rows, variables.len()), f64::NAN);
        for ((_, column), cell) in sample.indexed_iter_mut() {
            if variables[column] == Variable::Histogram {
                let value = if self.byte()? % 4 == 0 { self.value()? } else { self.byte()?.into() };
                *cell = if value.abs() <= MAX_MAGNITUDE { value } else { f64::NAN };
            }
        }
        let options = EmOptions { init: Init::Keep, ..EmOptions::default() };
        let trainer = Trainer::new(model, Some((&sample).into()), &options, &blockspn_fuzz::device());
        if let Some(mut trainer) = accepted(trainer) {
            blockspn_fuzz::exercise(&trainer.model().unwrap());
        }
        Ok(())
    }

    fn byte(&mut self) -> Result<u32> {
        self.bytes.arbitrary::<u8>().map(u32::from)
    }

    /// Mostly below 4, and now and then at a limit.
    fn index(&mut self) -> Result<u32> {
        let widest = MAX_WIDTH as u32;
        let rare = [4, 5, 6, 7, 8, 9, 16, 17, 33, 64, 65, widest - 1, widest, 1 << 16, 1 << 31, u32::MAX];
        self.byte().map(|byte| byte.checked_sub(240).map_or(byte % 4, |place| rare[place as usize]))
    }

    fn count(&mut self) -> Result<u32> {
        self.index().map(|index| index.wrapping_add(1))
    }

    fn input(&mut self) -> Result<LayerId> {
        self.count().map(|back| self.layers.wrapping_sub(back))
    }

    fn list<T>(&mut self, item: fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?.min(66)).map(|_| item(self)).collect()
    }

    fn value(&mut self) -> Result<f64> {
        let usual = [1.0, 0.5, 0.0, -0.0, -1.0, 1e-300, 1e-75, 1e-38, 1e-9, 4e9, 1e75, f64::MAX, f64::NAN];
        usual.get(self.byte()? as usize % 16).map_or_else(|| self.bytes.arbitrary(), |&value| Ok(value))
    }

    fn variable(&mut self) -> Result<Variable> {
        Ok(match self.byte()? % 6 {
            0 => Variable::Gaussian,
            1 => Variable::Poisson,
            2 => Variable::Indicator(self.count()?),
            3 => Variable::Categorical(self.count()?),
            4 => Variable::Histogram,
            _ => Variable::Binomial(self.count()?),
        })
    }

    fn block(&mut self) -> Result<BlockRef> {
        Ok(BlockRef { layer: self.input()?, index: self.index()? })
    }

    fn layer(&mut self) -> Result<Layer> {
        Ok(match self.byte()? % 13 {
            0 => Layer::Leaves { columns: self.list(Self::index)?, num_components: self.count()? },
            kind @ (1 | 2) => Layer::Decompositions {
                input: self.input()?,
                num_decomps: self.count()?,
                permutations: (kind == 2).then(|| self.list(Self::index)).transpose()?,
            },
            3 => Layer::PermuteProduct { input: self.input()?, num_factors: self.count()? },
            4 => Layer::ReduceProduct { input: self.input()?, num_factors: self.count()? },
            5 => Layer::Sum { input: self.input()?, num_sums: self.count()? },
            6 => Layer::MergeDecomps { input: self.input()?, num_decomps: self.count()? },
            7 => Layer::RootSum { input: self.input()? },
            8 => Layer::ClassRoot { input: self.input()?, class_column: self.index()? },
            9 => Layer::Stack { inputs: self.list(Self::input)? },
            10 => Layer::Product {
                inputs: self.list(Self::input)?,
                product: *self.bytes.choose(&[Product::Auto, Product::Permute, Product::Reduce])?,
            },
            11 => Layer::Mixture { inputs: self.list(Self::input)?, num_sums: self.count()? },
            _ => Layer::Selection { blocks: self.list(Self::block)?, num_decomps: self.count()? },
        })
    }
}

fn accepted<T>(result: blockspn::Result<T>) -> Option<T> {
    let is_expected = |kind| matches!(kind, ErrorKind::Argument | ErrorKind::Structure);
    result.inspect_err(|error| assert!(is_expected(error.kind()), "{error}")).ok()
}
