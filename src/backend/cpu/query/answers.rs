//! Where a tile's answers go.

use crate::backend::request::TypedRequest;

/// The answers of a tile's rows, one after another. A tile that is not full has fewer answers than lanes.
pub(crate) struct Answers<'a> {
    pub words: &'a mut [f64],
    pub words_per_row: usize,
}

impl Answers<'_> {
    /// Sets one of the logs that start every answer.
    #[inline(always)]
    pub fn write_logs<const L: usize>(&mut self, index: usize, logs: &[f64; L]) {
        self.words.chunks_mut(self.words_per_row).zip(logs).for_each(|(answer, &log)| answer[index] = log);
    }

    /// The words of each lane's answer.
    #[inline(always)]
    pub fn rows(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.words.chunks_mut(self.words_per_row)
    }

    #[inline(always)]
    pub fn of_lane<'r, R: TypedRequest<'r>>(&mut self, request: R, lane: usize) -> R::Answer<'_> {
        request.answer(&mut self.words[lane * self.words_per_row..][..self.words_per_row])
    }
}
