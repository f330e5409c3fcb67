//! The upward and downward passes over one tile of rows.

pub(super) mod cells;
pub(super) mod downward;
pub(super) mod leaves;
pub(super) mod ranges;
pub(super) mod tile;
pub(super) mod unobserved;
pub(super) mod upward;
