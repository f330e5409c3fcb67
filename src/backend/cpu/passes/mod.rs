//! The upward and downward passes over one tile of rows.

pub(super) mod buffer;
pub(super) mod cells;
pub(super) mod context;
pub(super) mod downward;
pub(super) mod leaves;
pub(super) mod lookup;
pub(super) mod ranges;
pub(super) mod tile;
pub(super) mod unobserved;
pub(super) mod upward;
