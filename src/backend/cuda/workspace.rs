//! The device memory that rows pass through, and a batch's division into chunks that fit it.

use super::kernel::Kernel;
use super::records::{LANES, LOADED_COLUMNS, Pass, Query, RowStatus};
use super::resources::{DeviceBuffer, Stream};
use super::transfers::Transfers;
use crate::backend::budget::Budget;
use crate::base::error::Result;
use crate::data::Batch;

const TILE: usize = LANES as usize;
/// More rows would not fill the GPU better, and would cost their f32 counts accuracy.
const MAX_ROWS: usize = 1 << 14;
/// A chunk of more bytes would keep the GPU waiting for the first copy, unless it has few rows.
const MAX_INPUT_BYTES: usize = 8 << 20;
const FEW_ROWS: usize = 2048;
/// Working memory stops here, to leave the rest to the host, unless that would be fewer than `AMPLE_ROWS`.
const AMPLE_BYTES: usize = 4 << 30;
/// With so many rows, reading a wide model's weights and statistics takes little of a chunk's time.
const AMPLE_ROWS: usize = 4096;

pub(super) struct Workspace {
    transfers: Transfers,
    memory_limit: Option<usize>,
    /// The bytes for rows in flight that the device has free, once known.
    target: Option<usize>,
    cells: DeviceBuffer<f64>,
    blocks: DeviceBuffer<f32>,
    statuses: DeviceBuffer<RowStatus>,
    results: DeviceBuffer<f64>,
}

/// Rows whose cells are on the device.
pub(super) struct Chunk<'a> {
    pub pass: Pass,
    /// The row weight that the kernels count as 1.
    pub unit: f64,
    turn: usize,
    stream: &'a Stream,
    workspace: &'a mut Workspace,
}

impl Chunk<'_> {
    pub fn clear_results(&self) -> Result<()> {
        self.stream.clear(&self.workspace.results, self.pass.rows as usize * self.pass.answer_words as usize)
    }

    /// Starts copying the results, once the kernels launched so far have run.
    pub fn request_results(&mut self) -> Result<()> {
        let len = self.pass.rows as usize * self.pass.answer_words as usize;
        self.workspace.transfers.request(self.turn, self.stream, &self.workspace.results, len)
    }
}

impl Workspace {
    pub fn new(stream: &Stream, memory_limit: Option<usize>) -> Result<Self> {
        let (cells, blocks, statuses, results) = Default::default();
        Ok(Self {
            transfers: Transfers::new(stream)?,
            memory_limit,
            target: None,
            cells,
            blocks,
            statuses,
            results,
        })
    }

    /// Takes the memory for a batch, leaving `kept_free` bytes of the device's, and returns a chunk's rows.
    pub fn reserve(&mut self, stream: &Stream, batch: &Batch, pass: Pass, kept_free: usize) -> Result<usize> {
        self.transfers.keep_resident(batch, self.memory_limit)?;
        let [columns, slots, answer_words] =
            [pass.num_columns, pass.slots, pass.answer_words].map(|len| len as usize);
        let input_bytes = self.transfers.row_bytes(batch);
        let bytes_per_lane = (columns + answer_words) * size_of::<f64>()
            + slots * size_of::<f32>()
            + size_of::<RowStatus>()
            + 2 * input_bytes;

        let available = || Ok(stream.gpu().free_bytes()?.saturating_sub(kept_free) / 2);
        let target = *self.target.insert(self.target.map_or_else(available, Ok)?);
        let target = target.min(AMPLE_BYTES.max(AMPLE_ROWS * bytes_per_lane));
        let mut most_rows = Budget::Target(target).lanes(bytes_per_lane, TILE)?;
        if let Some(limit) = self.memory_limit {
            let affordable = Budget::Limit(limit).lanes(bytes_per_lane, TILE)?;
            most_rows = most_rows
                .min(affordable.saturating_sub(self.transfers.resident_bytes().div_ceil(bytes_per_lane)));
        }
        let most_rows = most_rows.min((MAX_INPUT_BYTES / input_bytes).clamp(FEW_ROWS, MAX_ROWS));
        let tiles = batch.len().div_ceil(TILE);
        let rows = TILE * tiles.div_ceil(tiles.div_ceil((most_rows / TILE).max(1)));

        stream.reserve(&mut self.cells, rows * columns, "working memory")?;
        stream.reserve(&mut self.blocks, rows * slots, "working memory")?;
        stream.reserve(&mut self.statuses, rows, "working memory")?;
        stream.reserve(&mut self.results, rows * answer_words, "working memory")?;
        self.transfers.reserve(stream, batch, rows, answer_words)?;
        Ok(rows)
    }

    /// Loads chunk after chunk of so many rows, and collects the results that `compute` requests.
    pub fn run(
        &mut self,
        stream: &Stream,
        batch: &Batch,
        rows: usize,
        pass: Pass,
        out: &mut [f64],
        mut compute: impl FnMut(&mut Chunk) -> Result<()>,
    ) -> Result<()> {
        let mut outs = out.chunks_mut(rows * pass.answer_words as usize).enumerate();
        for (turn, piece) in batch.pieces(rows).enumerate() {
            let (unit, tiles) = (piece.greatest_weight(), piece.len().div_ceil(TILE));
            let pass = Pass {
                tiles: tiles as u32,
                rows: piece.len() as u32,
                cells: self.cells.pointer(),
                blocks: self.blocks.pointer(),
                statuses: self.statuses.pointer(),
                results: self.results.pointer(),
                query: Query {
                    first_row: pass.query.first_row.wrapping_add(piece.row(0) as u64),
                    ..pass.query
                },
                ..self.transfers.send(turn, stream, &piece, unit, pass)?
            };
            stream.clear(&self.statuses, tiles * TILE)?;
            if pass.query.range_len == 0 {
                stream.launch(
                    Kernel::LoadCells,
                    pass.num_columns.div_ceil(LOADED_COLUMNS) as usize * tiles,
                    pass,
                    0,
                )?;
            }
            compute(&mut Chunk { pass, unit, turn, stream, workspace: self })?;
            // With this chunk queued, the GPU has work while the host waits for the one before.
            if let Some((turn, out)) = (turn > 0).then(|| outs.next()).flatten() {
                self.transfers.receive(turn, out)?;
            }
        }
        outs.try_for_each(|(turn, out)| self.transfers.receive(turn, out))
    }
}
