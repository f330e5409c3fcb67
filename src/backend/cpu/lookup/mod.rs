//! Look-up tables over small scopes: filling them, and choosing those that a batch uses.

pub(super) mod fill;
pub(super) mod routes;
pub(super) mod tabulations;
