//! The memory for rows in flight.

use crate::Result;
use crate::error::ensure;

#[derive(Clone, Copy)]
pub(super) enum Budget {
    /// The user's.
    Limit(usize),
    /// Ours, which a circuit too large for it may exceed.
    Aim(usize),
}

impl Budget {
    /// What else may be taken once so many bytes are.
    pub fn spare(self, taken: usize) -> usize {
        match self {
            Self::Aim(bytes) => bytes,
            Self::Limit(bytes) => bytes.saturating_sub(taken),
        }
    }

    /// How many observations can be in flight, which must be at least `least`.
    pub fn lanes(self, bytes_per_lane: usize, least: usize) -> Result<usize> {
        match self {
            Self::Aim(bytes) => Ok((bytes / bytes_per_lane).max(least)),
            Self::Limit(bytes) => {
                let needed = least * bytes_per_lane;
                ensure!(
                    bytes >= needed,
                    Memory,
                    "memory_limit is {bytes} bytes, but this call needs {needed}"
                );
                Ok(bytes / bytes_per_lane)
            }
        }
    }
}
