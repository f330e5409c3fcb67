//! The memory for rows in flight.

use crate::base::error::{Result, ensure};

/// Of a user's limit, one part in so many is for staging rows on the host, and the rest for the passes.
const STAGING_PARTS: usize = 8;
const MAX_STAGING_BYTES: usize = 16 << 20;

/// The bytes in which a call may stage rows on their way to and from the passes.
pub(crate) fn staging_bytes(memory_limit: Option<usize>) -> usize {
    memory_limit.map_or(MAX_STAGING_BYTES, |limit| (limit / STAGING_PARTS).min(MAX_STAGING_BYTES))
}

#[derive(Clone, Copy)]
pub(crate) enum Budget {
    /// The user's.
    Limit(usize),
    /// The library's, which a circuit too large for it may exceed.
    Target(usize),
}

impl Budget {
    /// What else may be taken once so many bytes are.
    pub fn remaining(self, taken: usize) -> usize {
        match self {
            Self::Target(bytes) => bytes,
            Self::Limit(bytes) => (bytes - staging_bytes(Some(bytes))).saturating_sub(taken),
        }
    }

    /// The budget whose passes have so many bytes less.
    pub fn less(self, taken: usize) -> Self {
        let Self::Limit(bytes) = self else { return self };
        let staging = (taken / (STAGING_PARTS - 1)).min(staging_bytes(Some(bytes)));
        Self::Limit(bytes.saturating_sub(taken + staging))
    }

    /// How many rows can be in flight, which must be at least `least`.
    pub fn lanes(self, bytes_per_lane: usize, least: usize) -> Result<usize> {
        match self {
            Self::Target(bytes) => Ok((bytes / bytes_per_lane).max(least)),
            Self::Limit(bytes) => {
                let needed = least * bytes_per_lane;
                ensure!(
                    bytes >= needed,
                    Memory,
                    "memory_limit is {bytes} bytes, but this call needs {}",
                    needed + needed.div_ceil(STAGING_PARTS - 1).min(MAX_STAGING_BYTES)
                );
                // A limit that holds the passes alone is not refused.
                Ok((self.remaining(0) / bytes_per_lane).max(least))
            }
        }
    }
}
