//! Answering requests.

pub(super) mod path;
pub(super) mod readout;
pub(super) mod scorer;
