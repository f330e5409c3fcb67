//! The training methods.

/// What a row adds to the statistics, and how a step shorter than 1 moves the parameters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Blends statistics, so a node moves as far as the batch's flow through it warrants.
    #[default]
    Em,
    /// DeeProb-kit's rule: every parameter moves by the step towards its estimate.
    EmBlend,
    /// LibSPN's way: a row counts only along its max-product path. Steps are as for `Em`.
    HardEm,
    /// Raises the likelihood of the target column given the others, by Adam. The step is its learning rate.
    Discriminative,
}
