//! The training loop: an E step over a batch, then an update, for as long as its caller wants.

use super::sampler::Sampler;
use super::trainer::Trainer;
use crate::base::error::Result;

/// Decides the step sizes and the end, and is told of each update.
pub(super) trait LoopControl {
    /// The size of the next step, after so many updates, or `None` to stop.
    fn next_step(&mut self, updates: usize) -> Option<f64>;

    /// `batch_log_likelihood` is the mean over the batch, before its update.
    fn after_update(&mut self, trainer: &mut Trainer, batch_log_likelihood: f64) -> Result<()>;
}

pub(super) fn run(trainer: &mut Trainer, sampler: &Sampler, control: &mut impl LoopControl) -> Result<()> {
    for updates in 0.. {
        let Some(step) = control.next_step(updates) else { break };
        let scores = trainer.sum_over_workers(Trainer::add, |visit| sampler.batch(updates, visit))?;
        trainer.step(step)?;
        control.after_update(trainer, scores.mean())?;
    }
    Ok(())
}
