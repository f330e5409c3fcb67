//! Vector arithmetic on blocks of nodes. Nothing here knows of plans or requests.

pub(super) mod dispatch;
pub(super) mod lanes;
pub(super) mod matrix;
pub(super) mod prefetch;
pub(super) mod scaled;
pub(super) mod single_row;
pub(super) mod transpose;
