//! Answering requests.

mod answers;
pub(super) mod path;
pub(super) mod readout;
pub(super) mod scorer;
