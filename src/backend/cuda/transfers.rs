//! Rows on their way to the device, and results on their way back.
//!
//! Chunks take turns on two sets of buffers, so the next one is packed and copied while the GPU works. A table that
//! training will visit again is copied once, if it fits, and a chunk is then only a list of its rows.

use bytemuck::cast_slice_mut;

use super::records::{CellType, Pass, RowRef};
use super::resources::{DeviceBuffer, PinnedBuffer, Stream};
use crate::base::error::Result;
use crate::base::memory;
use crate::data::{Batch, Data, Visits};

/// Bytes that are packed at a time when a whole table is copied.
const PIECE_BYTES: usize = 4 << 20;

struct TransferBuffers {
    pinned_input: PinnedBuffer,
    /// Rows, then their cells unless the table is on the device.
    input: DeviceBuffer<u8>,
    pinned_results: PinnedBuffer,
}

pub(super) struct Transfers {
    copies: Stream,
    buffers: [TransferBuffers; 2],
    tables: Vec<ResidentTable>,
}

/// The training or the validation rows. If they did not fit, `cells` is empty.
struct ResidentTable {
    visits: Visits,
    cells: DeviceBuffer<u8>,
}

impl Transfers {
    pub fn new(work: &Stream) -> Result<Self> {
        let gpu = work.gpu();
        let own = || {
            Ok(TransferBuffers {
                pinned_input: PinnedBuffer::new(gpu)?,
                input: DeviceBuffer::default(),
                pinned_results: PinnedBuffer::new(gpu)?,
            })
        };
        Ok(Self { copies: Stream::new(gpu)?, buffers: [own()?, own()?], tables: Vec::new() })
    }

    /// Copies the batch's whole table if it will be visited again and takes a small part of the memory.
    pub fn keep_resident(&mut self, batch: &Batch, memory_limit: Option<usize>) -> Result<()> {
        if batch.visits == Visits::Once || self.tables.iter().any(|table| table.visits == batch.visits) {
            return Ok(());
        }
        let (rows, row_bytes) = (batch.data.rows(), batch.data.row_bytes());
        let room = self.copies.gpu().free_bytes()?.min(memory_limit.unwrap_or(usize::MAX)) / 4;
        let mut table = DeviceBuffer::default();
        if rows <= u32::MAX as usize && rows * row_bytes <= room {
            self.copies.reserve(&mut table, rows * row_bytes, "the data")?;
            let piece_rows = PIECE_BYTES.div_ceil(row_bytes).min(rows);
            let mut piece: Vec<u64> = memory::zeros((piece_rows * row_bytes).div_ceil(8), "the data")?;
            for first in (0..rows).step_by(piece_rows) {
                let bytes = &mut cast_slice_mut(&mut piece)[..piece_rows.min(rows - first) * row_bytes];
                batch.data.pack(first.., bytes);
                self.copies.upload(bytes, &table, first * row_bytes)?;
            }
        }
        self.tables.push(ResidentTable { visits: batch.visits, cells: table });
        Ok(())
    }

    /// The bytes of the tables on the device.
    pub fn resident_bytes(&self) -> usize {
        self.tables.iter().map(|table| table.cells.len()).sum()
    }

    /// The bytes that are sent for each of a batch's rows.
    pub fn row_bytes(&self, batch: &Batch) -> usize {
        size_of::<RowRef>() + if self.table(batch).is_some() { 0 } else { batch.data.row_bytes() }
    }

    /// Takes the memory for chunks of so many rows, so that none fails half-way through a batch.
    pub fn reserve(&mut self, work: &Stream, batch: &Batch, rows: usize, answer_words: usize) -> Result<()> {
        let bytes = rows * self.row_bytes(batch);
        self.buffers.iter_mut().take(batch.len().div_ceil(rows)).try_for_each(|own| {
            own.pinned_input.open::<u8>(bytes)?;
            own.pinned_results.open::<f64>(rows * answer_words)?;
            work.reserve(&mut own.input, bytes, "the rows")
        })
    }

    /// Starts copying a chunk, for which `work` then waits. Weights are taken relative to `unit`. The
    /// buffers' earlier chunk must have been received.
    pub fn send(&mut self, turn: usize, work: &Stream, chunk: &Batch, unit: f64, pass: Pass) -> Result<Pass> {
        let (table, bytes) = (self.table(chunk), chunk.len() * self.row_bytes(chunk));
        let own = &mut self.buffers[turn % 2];
        let header = chunk.len() * size_of::<RowRef>();
        let (row_refs, cells) = own.pinned_input.open::<u8>(bytes)?.split_at_mut(header);
        for (position, row_ref) in cast_slice_mut(row_refs).iter_mut().enumerate() {
            let row = if table.is_some() { chunk.row(position) } else { position };
            *row_ref = RowRef { row: row as u32, weight: (chunk.weight(position) / unit) as f32 };
        }
        chunk.data.pack((0..chunk.len()).map(|position| chunk.row(position)), cells);
        own.pinned_input.send(&self.copies, &own.input, bytes)?;
        work.wait_for(&own.pinned_input.copied)?;
        Ok(Pass {
            cell_type: cell_type(&chunk.data),
            table: table.unwrap_or(own.input.pointer().wrapping_add(header)).cast(),
            row_refs: own.input.pointer().cast(),
            ..pass
        })
    }

    /// Starts copying a chunk's results back.
    pub fn request(
        &mut self,
        turn: usize,
        work: &Stream,
        results: &DeviceBuffer<f64>,
        len: usize,
    ) -> Result<()> {
        self.buffers[turn % 2].pinned_results.request(work, results, len)
    }

    pub fn receive(&mut self, turn: usize, out: &mut [f64]) -> Result<()> {
        out.copy_from_slice(self.buffers[turn % 2].pinned_results.open(out.len())?);
        Ok(())
    }

    fn table(&self, batch: &Batch) -> Option<*const u8> {
        let found = self.tables.iter().find(|table| table.visits == batch.visits && table.cells.len() > 0);
        found.map(|table| table.cells.pointer().cast_const())
    }
}

fn cell_type(data: &Data) -> CellType {
    match data {
        Data::F32(_) => CellType::F32,
        Data::F64(_) => CellType::F64,
        Data::U8(_) => CellType::U8,
        Data::I32(_) => CellType::I32,
        Data::I64(_) => CellType::I64,
    }
}
