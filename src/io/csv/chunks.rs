//! A file's rows in chunks, which threads read side by side.
//!
//! A chunk ends at a line end with an even number of quotes before it. That ends a record unless some quote stood inside
//! a cell, where it counts as text. The parser then finds the chunk to end within quotes, and it is read again with more.

use std::io::{self, Read};

use memchr::{memchr_iter, memrchr_iter};

use super::layout::Layout;
use super::records::{self, Records, Source};
use crate::base::error::Result;
use crate::base::limits::MAX_RECORD_BYTES;
use crate::base::memory;
use crate::base::threads::ThreadPool;

const CHUNK_BYTES: usize = if cfg!(fuzzing) { 1 << 5 } else { 1 << 18 };
/// More would wait for the one that joins the results.
const MAX_THREADS: usize = 8;
const CHUNKS_PER_THREAD: usize = 8;

/// Calls `read` with the records of each chunk, on any thread, and `join` with its results in the order of the file.
pub(super) fn for_each<T: Send>(
    source: &mut dyn Source,
    layout: &Layout,
    read: impl Fn(&mut Records) -> Result<T> + Sync,
    mut join: impl FnMut(Result<T>) -> Result<()> + Send,
) -> Result<()> {
    let mut cutter = Cutter::new(source, layout)?;
    let mut pool = ThreadPool::new(Some(ThreadPool::new(None)?.threads().min(MAX_THREADS)))?;
    let (mut results, mut chunks_read) = (Vec::new(), 0);
    while !cutter.has_ended {
        // Rounds start small, so that the text in memory is never much beside the table.
        let count = (chunks_read / 8).clamp(2, CHUNKS_PER_THREAD * pool.threads());
        let mut chunks: Vec<Chunk<T>> = cutter.cut(count)?;
        chunks_read += chunks.len();

        // One thread joins the last round's results while the others start on this one.
        let (mut joined, threads) = (Ok(()), pool.threads().min(chunks.len()).max(1));
        let mut join_all = || joined = results.drain(..).try_for_each(&mut join);
        let tasks = [Task::Join(&mut join_all)].into_iter().chain(chunks.iter_mut().map(Task::Read));
        pool.for_each(&mut vec![(); threads], tasks, |(), task| match task {
            Task::Join(join_all) => join_all(),
            Task::Read(chunk) => chunk.read(layout, &read),
        });
        joined?;

        // Only the file's own end, or the limit on a record, shows that a quote is never closed.
        let is_cut_in_quotes = |chunk: &Chunk<T>| chunk.ends_in_quotes && !chunk.is_last;
        if let Some(first) = chunks.iter().position(is_cut_in_quotes) {
            cutter.put_back(chunks.split_off(first))?;
        }
        results.extend(chunks.into_iter().filter_map(|chunk| chunk.result));
    }
    results.into_iter().try_for_each(join)
}

enum Task<'a, T> {
    Join(&'a mut (dyn FnMut() + Send)),
    Read(&'a mut Chunk<T>),
}

struct Chunk<T> {
    text: Vec<u8>,
    lines_before: u64,
    is_last: bool,
    result: Option<Result<T>>,
    ends_in_quotes: bool,
}

impl<T> Chunk<T> {
    fn read(&mut self, layout: &Layout, read: impl Fn(&mut Records) -> Result<T>) {
        let mut records = layout.rows_in(&self.text[..], self.lines_before);
        self.result = Some(read(&mut records));
        self.ends_in_quotes = records.has_unclosed_quote();
    }
}

struct Cutter<'a> {
    text: Box<dyn Read + 'a>,
    /// What has been read, and is in no chunk yet.
    rest: Vec<u8>,
    /// So much of that is known to end within quotes.
    unclosed_bytes: usize,
    lines_before: u64,
    has_ended: bool,
}

impl<'a> Cutter<'a> {
    fn new(source: &'a mut dyn Source, layout: &Layout) -> Result<Self> {
        let text = Box::new(layout.text_of_rows(source)?);
        Ok(Self {
            text,
            rest: Vec::new(),
            unclosed_bytes: 0,
            lines_before: layout.lines_before_rows(),
            has_ended: false,
        })
    }

    fn cut<T>(&mut self, count: usize) -> Result<Vec<Chunk<T>>> {
        let mut chunks = Vec::new();
        while chunks.len() < count && !self.has_ended {
            let end = self.read_to_line_end()?;
            let rest = memory::copy(&self.rest[end..], "a record")?;
            let mut text = std::mem::replace(&mut self.rest, rest);
            text.truncate(end);
            let lines_before = self.lines_before;
            (self.lines_before, self.unclosed_bytes) =
                (lines_before + memchr_iter(b'\n', &text).count() as u64, 0);
            chunks.push(Chunk {
                text,
                lines_before,
                is_last: self.has_ended,
                result: None,
                ends_in_quotes: false,
            });
        }
        Ok(chunks)
    }

    /// Reads on, and returns where the next chunk ends.
    fn read_to_line_end(&mut self) -> Result<usize> {
        loop {
            // Doubling keeps the time for a long record in proportion to it.
            let wanted = CHUNK_BYTES.max(self.rest.len());
            memory::grow_exactly(&mut self.rest, wanted, "the file's text")?;
            let found = (&mut self.text).take(wanted as u64).read_to_end(&mut self.rest);
            self.has_ended = found.map_err(|cause: io::Error| records::unreadable(cause))? < wanted;
            let end = last_record_end(&self.rest, self.unclosed_bytes);
            // Beyond the limit, the parser refuses the record.
            if self.has_ended || (end.is_none() && self.rest.len() > 2 * MAX_RECORD_BYTES) {
                return Ok(self.rest.len());
            } else if let Some(end) = end {
                return Ok(end);
            }
        }
    }

    /// The first of these chunks ends within quotes.
    fn put_back<T>(&mut self, chunks: Vec<Chunk<T>>) -> Result<()> {
        (self.lines_before, self.unclosed_bytes) = (chunks[0].lines_before, chunks[0].text.len());
        let mut text = Vec::new();
        for part in chunks.iter().map(|chunk| &chunk.text).chain([&self.rest]) {
            memory::grow(&mut text, part.len(), "the file's text")?;
            text.extend_from_slice(part);
        }
        (self.rest, self.has_ended) = (text, false);
        Ok(())
    }
}

/// After the last line end that seems to be outside quotes, or else after the last of all. It lies beyond
/// `unclosed_bytes`, and unless those are 0, a quote is open there.
fn last_record_end(text: &[u8], unclosed_bytes: usize) -> Option<usize> {
    let searched = &text[unclosed_bytes..];
    let count_quotes = |part: &[u8]| memchr_iter(b'"', part).count();
    let (mut quotes, mut counted) =
        (count_quotes(searched) + usize::from(unclosed_bytes > 0), searched.len());
    let mut line_ends = memrchr_iter(b'\n', searched).peekable();
    let last = *line_ends.peek()?;
    let is_outside = |&end: &usize| {
        (quotes, counted) = (quotes - count_quotes(&searched[end..counted]), end);
        quotes % 2 == 0
    };
    Some(unclosed_bytes + line_ends.find(is_outside).unwrap_or(last) + 1)
}
