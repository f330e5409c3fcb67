//! A list of distinct texts, each known by its place in the list: its *code*.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap, HashTable};

use super::spelling::number::{self, DecimalMark};
use super::spelling::{self, quoted};
use crate::base::error::{Error, Result, ensure, error};
use crate::base::limits::{MAX_LABELS, MAX_MODEL_LABELS};
use crate::base::memory;

/// A column of ids has a label for every row, so the texts share one buffer.
#[derive(Debug, Default)]
pub(crate) struct Labels {
    /// Each label is followed by a NUL, so that C can read it in place.
    text: String,
    /// Where each label's NUL is.
    ends: Vec<usize>,
    codes: HashTable<Entry>,
    hasher: DefaultHashBuilder,
    /// The codes of labels that spell numbers or booleans, by the number's bits.
    numbers: HashMap<u64, u32>,
}

/// With the hash at hand, growing the table reads no text.
#[derive(Clone, Copy, Debug)]
struct Entry {
    code: u32,
    hash: u32,
}

/// The table takes its buckets from a hash's low bits, and its tags from the high ones.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Labels {
    /// Refuses a label that comes twice.
    pub fn from_distinct<T: AsRef<str>>(texts: impl IntoIterator<Item = T>) -> Result<Self> {
        let mut labels = Self::default();
        for (place, text) in texts.into_iter().enumerate() {
            let text = text.as_ref();
            ensure!(labels.add(text)? == place, Argument, "the label {} is listed twice", quoted(text));
        }
        labels.with_numbers()
    }

    /// Lets [`Self::find`] match numbers and booleans by their values, once the list is complete.
    pub fn with_numbers(mut self) -> Result<Self> {
        // Only a model's labels are looked up in other spellings, and no model has a longer list.
        for code in 0..self.len().min(MAX_MODEL_LABELS) {
            if let Some(number) = number_in(self.get(code)) {
                self.numbers.try_reserve(1).map_err(|_| out_of_memory(code))?;
                self.numbers.entry(number.to_bits()).or_insert(code as u32);
            }
        }
        Ok(self)
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Of all the texts together.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub fn get(&self, code: usize) -> &str {
        &self.text[self.start_of(code)..self.ends[code]]
    }

    #[inline(always)]
    fn bytes_of(&self, code: usize) -> &[u8] {
        &self.text.as_bytes()[self.start_of(code)..self.ends[code]]
    }

    #[inline]
    fn start_of(&self, code: usize) -> usize {
        code.checked_sub(1).map_or(0, |previous| self.ends[previous] + 1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        (0..self.len()).map(|code| self.get(code))
    }

    /// Where each label starts, for a reader that goes on to its NUL.
    pub fn pointers(&self) -> impl ExactSizeIterator<Item = *const u8> {
        (0..self.len()).map(|code| self.text[self.start_of(code)..].as_ptr())
    }

    #[inline(always)]
    pub fn find_exactly(&self, text: &str) -> Option<usize> {
        let hash = self.hasher.hash_one(text) as u32;
        let entry = self
            .codes
            .find(widen(hash), |own| own.hash == hash && self.bytes_of(own.code as usize) == text.as_bytes());
        entry.map(|own| own.code as usize)
    }

    /// Also finds another spelling of a label: `2.0` for `2`, `TRUE` for `true`, or a separate accent.
    #[inline]
    pub fn find(&self, text: &str) -> Option<usize> {
        let by_number = || Some(*self.numbers.get(&number_in(text)?.to_bits())? as usize);
        self.find_exactly(text).or_else(by_number).or_else(|| self.find_exactly(&spelling::composed(text)))
    }

    /// The label's code, which is the next one if it is new.
    #[inline]
    pub fn add(&mut self, text: &str) -> Result<usize> {
        self.find_exactly(text).map_or_else(|| self.push(text), Ok)
    }

    fn push(&mut self, label: &str) -> Result<usize> {
        let code = self.len();
        ensure!(code < MAX_LABELS, Data, "there are more labels than the limit of {MAX_LABELS}");
        ensure!(!label.contains('\0'), Data, "{} holds a NUL character", quoted(label));
        memory::grow(&mut self.ends, 1, "the labels")?;
        let Self { text, ends, codes, hasher, .. } = self;
        let hash = |own: &Entry| widen(own.hash);
        codes.try_reserve(1, hash).map_err(|_| out_of_memory(code))?;
        text.try_reserve(label.len() + 1).map_err(|_| out_of_memory(code))?;

        let entry = Entry { code: code as u32, hash: hasher.hash_one(label) as u32 };
        codes.insert_unique(hash(&entry), entry, hash);
        text.push_str(label);
        ends.push(text.len());
        text.push('\0');
        Ok(code)
    }

    /// The same labels in ascending order, with numbers first and by their values.
    pub fn sorted(&self) -> Result<Self> {
        let mut labels = memory::collect(self.iter().map(|text| (number_in(text), text)), "the labels")?;
        labels.sort_unstable_by(|left, right| {
            let by_number = match (left.0, right.0) {
                (Some(left), Some(right)) => left.total_cmp(&right),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => Ordering::Equal,
            };
            by_number.then(left.1.cmp(right.1))
        });
        Self::from_distinct(labels.into_iter().map(|(_, text)| text))
    }
}

fn out_of_memory(labels: usize) -> Error {
    error!(Memory, "cannot allocate memory for more than {labels} labels")
}

fn number_in(text: &str) -> Option<f64> {
    let number = number::parse(text, DecimalMark::Point).filter(|_| !number::is_long(text));
    number.or_else(|| spelling::boolean(text).map(f64::from))
}

impl serde::Serialize for Labels {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> serde::Deserialize<'de> for Labels {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Self::from_distinct(Vec::<String>::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
