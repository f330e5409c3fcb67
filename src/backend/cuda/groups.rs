//! Gathering like records, so that one launch serves them all.

/// Consecutive records of one kind.
#[derive(Clone, Copy)]
pub(super) struct Group<Kind> {
    pub kind: Kind,
    pub first: u32,
    pub count: usize,
}

/// A record that awaits its group. Records of one stage do not depend on each other.
pub(super) struct Staged<Kind, T> {
    pub stage: usize,
    pub kind: Kind,
    pub record: T,
}

/// Appends records to `all` in the order of their stages, and returns a group for each kind in each stage.
pub(super) fn group<Kind: Copy + Ord, T>(
    mut staged: Vec<Staged<Kind, T>>,
    all: &mut Vec<T>,
) -> Vec<Group<Kind>> {
    let key = |own: &Staged<Kind, T>| (own.stage, own.kind);
    staged.sort_by_key(key);
    let mut first = all.len();
    let groups = staged.chunk_by(|a, b| key(a) == key(b)).map(|alike| {
        first += alike.len();
        Group { kind: alike[0].kind, first: (first - alike.len()) as u32, count: alike.len() }
    });
    let groups = groups.collect();
    all.extend(staged.into_iter().map(|own| own.record));
    groups
}
