//! Sizes beyond which input is refused, before memory is taken for it.

/// Under a fuzzer the limits on size are lower, so that it meets them often and no input takes long.
const SHRINK: u32 = if cfg!(fuzzing) { 12 } else { 0 };

/// Variables in a model.
pub const MAX_VARIABLES: usize = 1 << 20;
/// Nodes in one block, and values of one discrete variable.
pub const MAX_WIDTH: usize = 1 << (24 - SHRINK);
/// Blocks in a model, counted over the grids of all its layers.
pub const MAX_BLOCKS: usize = 1 << (24 - SHRINK);
/// Links from a block to one of its children, in a model.
pub const MAX_LINKS: usize = 1 << (26 - SHRINK);
/// Nodes in a model.
pub const MAX_NODES: usize = 1 << (30 - SHRINK);
/// Parameters in a model.
pub const MAX_PARAMETERS: usize = 1 << (31 - SHRINK);
/// Threads of one evaluator or trainer.
pub const MAX_THREADS: usize = 1 << 12;
/// Bytes in a model file.
pub const MAX_FILE_BYTES: u64 = 1 << 35;
/// Bytes in a DeeProb-kit file, read or written.
pub const MAX_DEEPROB_BYTES: u64 = 1 << 30;
/// Probabilities in an imported model's leaves, where one large category widens a variable's every leaf.
pub const MAX_IMPORTED_PROBABILITIES: usize = 1 << (26 - SHRINK);
/// Nodes of a model that is written for DeeProb-kit, which makes a Python object of each.
pub const MAX_EXPORTED_NODES: usize = 1 << 22;
/// A Poisson variable's value or rate: beyond it, f64 cannot keep the exactness contract.
pub const MAX_COUNT: f64 = 4_294_967_295.0;
/// The magnitude of a number, or of a Gaussian's mean or standard deviation. Its reciprocal is the least
/// deviation, so that every log density is a finite f64.
pub const MAX_MAGNITUDE: f64 = 1e75;
/// A row weight, value weight or pseudocount, so that weighted second moments stay finite.
pub const MAX_ROW_WEIGHT: f64 = 1e75;
/// Workers that train one model together.
pub const MAX_WORKERS: u32 = 1 << 16;
/// Variables in a hidden Chow-Liu tree, which compares every pair of them.
pub const MAX_CHOW_LIU_VARIABLES: usize = 1 << 16;
/// Pieces of one histogram column in a model file. Training makes at most about half as many.
pub const MAX_HISTOGRAM_PIECES: usize = 1 << 12;
/// Cells in a table.
pub const MAX_TABLE_CELLS: u64 = 1 << (34 - SHRINK);
/// Labels of one column of a table.
pub const MAX_LABELS: usize = 1 << (31 - SHRINK);
/// Labels of one column that a model lists. It keeps the most frequent, and pools the rest.
pub const MAX_MODEL_LABELS: usize = 1 << 16;
/// Bytes in a CSV file.
pub const MAX_CSV_BYTES: u64 = 1 << 37;
/// Bytes in one record of a CSV file.
pub const MAX_RECORD_BYTES: usize = 1 << 24;
