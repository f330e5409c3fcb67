//! The CPU, until a GPU would gain.
//!
//! Starting a GPU takes time, so that waits until the calls so far would have saved that much. Training that has
//! moved to the GPU stays there with its parameters.

use std::sync::Arc;

use super::self_test;
use crate::backend::cpu::Cpu;
use crate::backend::cuda::driver::Gpu;
use crate::backend::cuda::{self, Cuda};
use crate::backend::request::Request;
use crate::backend::{Backend, DeviceOptions};
use crate::base::error::{Error, Result};
use crate::base::threads::ThreadPool;
use crate::data::Batch;
use crate::model::{Model, Parameters};
use crate::optim::{Statistics, UpdateRule};

// Rough costs of using a GPU, in the operations that one core makes meanwhile: 1e11 a second.
const START: usize = 50_000_000_000;
const PER_CALL: usize = 5_000_000;
const PER_LEVEL: usize = 1_000_000;
const PER_BYTE: usize = 10;

pub(super) struct Auto {
    cpu: Cpu,
    gpu: GpuState,
    options: DeviceOptions,
    /// What a GPU would have saved so far.
    missed_gain: usize,
    cpu_has_statistics: bool,
}

enum GpuState {
    Untried,
    /// It has the same parameters as the CPU.
    Ready(Box<Cuda>),
    /// It alone has the statistics and the latest parameters.
    Training(Box<Cuda>),
    Unusable(Error),
}

impl Auto {
    pub fn new(cpu: Cpu, options: &DeviceOptions) -> Self {
        Self { cpu, gpu: GpuState::Untried, options: *options, missed_gain: 0, cpu_has_statistics: false }
    }

    /// Whether so many passes over a batch should run on the GPU, which is then ready.
    fn gains(&mut self, request: Request, passes: usize, batch: &Batch, pool: &ThreadPool) -> bool {
        let plan = request.plan(self.cpu.current_model());
        let on_cpu = batch.len().saturating_mul(passes * plan.cost) / pool.threads();
        let transfer = batch.len() * batch.data.row_bytes() * PER_BYTE;
        let gain = on_cpu.saturating_sub(PER_CALL + passes * plan.depth() * PER_LEVEL + transfer);
        if gain > 0 && matches!(self.gpu, GpuState::Untried) {
            self.missed_gain = self.missed_gain.saturating_add(gain);
            let model = self.cpu.current_model();
            let start = if Gpu::is_started(self.options.cuda_index) { 0 } else { START };
            if self.missed_gain > start + size_of_val(&model.flat_parameters().weights[..]) * PER_BYTE {
                let cuda = self_test::gpu_for(model, &self.options)
                    .and_then(|gpu| Cuda::new(gpu, model, &self.options).map(Box::new));
                self.gpu = cuda.map_or_else(GpuState::Unusable, GpuState::Ready);
            }
        }
        gain > 0 && matches!(self.gpu, GpuState::Ready(_))
    }

    /// Ends a step of training by changing the parameters.
    fn change(&mut self, change: impl FnOnce(&mut dyn Backend) -> Result<()>) -> Result<()> {
        if let GpuState::Ready(_) = self.gpu {
            self.gpu = GpuState::Untried;
        }
        change(self.holder())?;
        self.cpu_has_statistics = false;
        Ok(())
    }

    /// The backend that has the latest parameters.
    fn holder(&mut self) -> &mut dyn Backend {
        match &mut self.gpu {
            GpuState::Training(cuda) => &mut **cuda,
            GpuState::Untried | GpuState::Ready(_) | GpuState::Unusable(_) => &mut self.cpu,
        }
    }
}

impl Backend for Auto {
    fn describe(&self, pool: &ThreadPool) -> String {
        let gpu = match &self.gpu {
            GpuState::Unusable(reason) => Err(reason.clone()),
            GpuState::Untried | GpuState::Ready(_) | GpuState::Training(_) => {
                self_test::usable_gpu(self.options.cuda_index).map(cuda::name)
            }
        };
        let cpu = self.cpu.describe(pool);
        match gpu {
            Ok(gpu) => format!("{gpu}; small calls run on the {cpu}"),
            Err(reason) => format!("{cpu}; {reason}"),
        }
    }

    fn has_gpu(&self) -> bool {
        matches!(self.gpu, GpuState::Ready(_) | GpuState::Training(_))
    }

    fn load(&mut self, model: &Model) -> Result<()> {
        self.cpu.load(model)?;
        (self.gpu, self.missed_gain, self.cpu_has_statistics) = (GpuState::Untried, 0, false);
        Ok(())
    }

    fn model(&mut self) -> Result<&Model> {
        self.holder().model()
    }

    fn answer(
        &mut self,
        request: Request,
        batch: &Batch,
        out: &mut [f64],
        pool: &mut ThreadPool,
    ) -> Result<()> {
        // The devices round differently, and a sample must not depend on the size of its batch.
        if !request.is_random()
            && self.gains(request, 1 + usize::from(request.needs_gradients()), batch, pool)
            && let GpuState::Ready(cuda) = &mut self.gpu
        {
            match cuda.answer(request, batch, out, pool) {
                Ok(()) => return Ok(()),
                Err(reason) => self.gpu = GpuState::Unusable(reason),
            }
        }
        self.holder().answer(request, batch, out, pool)
    }

    fn accumulate(&mut self, batch: &Batch, out: &mut [f64], pool: &mut ThreadPool) -> Result<()> {
        if self.gains(Request::Flows, 3, batch, pool)
            && !self.cpu_has_statistics
            && let GpuState::Ready(mut cuda) = std::mem::replace(&mut self.gpu, GpuState::Untried)
        {
            match cuda.accumulate(batch, out, pool) {
                Ok(()) => {
                    self.gpu = GpuState::Training(cuda);
                    return Ok(());
                }
                Err(reason) => self.gpu = GpuState::Unusable(reason),
            }
        }
        self.cpu_has_statistics = true;
        self.holder().accumulate(batch, out, pool)
    }

    fn host_statistics(&mut self) -> Result<&mut Statistics> {
        // Hard EM has no other statistics, and follows its passes to the GPU.
        if matches!(self.gpu, GpuState::Ready(_))
            && !self.cpu_has_statistics
            && let GpuState::Ready(mut cuda) = std::mem::replace(&mut self.gpu, GpuState::Untried)
        {
            self.gpu = match cuda.host_statistics() {
                Ok(_) => GpuState::Training(cuda),
                Err(reason) => GpuState::Unusable(reason),
            };
        }
        self.cpu_has_statistics = true;
        self.holder().host_statistics()
    }

    fn take_statistics(&mut self, pool: &mut ThreadPool) -> Result<Statistics> {
        self.holder().take_statistics(pool)
    }

    fn set_parameters(&mut self, parameters: Arc<Parameters>) -> Result<()> {
        self.change(|holder| holder.set_parameters(parameters))
    }

    fn update(&mut self, rule: &UpdateRule, pool: &mut ThreadPool) -> Result<()> {
        self.change(|holder| holder.update(rule, pool))
    }
}
