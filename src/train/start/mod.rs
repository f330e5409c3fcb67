//! What training takes from the data besides its updates: scales, bins, starting leaves and unseen values.

pub(super) mod column_stats;
pub(super) mod init;
pub(super) mod other_labels;
pub(super) mod row_sample;
pub(super) mod unsettled;
