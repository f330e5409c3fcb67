//! Where each step's values lie in a pass's buffer.

use std::collections::HashMap;
use std::ops::Range;

use super::{Step, StepId};

/// Before its nodes, a stored block has a slot of exponents and one of underflow bounds.
pub const HEADER_SLOTS: usize = 2;

/// Places in a buffer of slots, where a slot holds one number for each row of a tile.
#[derive(Debug)]
pub(crate) struct Layout {
    pub places: Vec<Range<usize>>,
    pub slots: usize,
}

impl Layout {
    pub(super) fn kept(steps: &[Step]) -> Self {
        let mut layout = Self { places: Vec::with_capacity(steps.len()), slots: 0 };
        steps.iter().for_each(|step| layout.append(step.width));
        layout
    }

    pub(super) fn recycled(steps: &[Step], outputs: &[StepId]) -> Self {
        let mut unread = vec![0usize; steps.len()];
        steps
            .iter()
            .flat_map(Step::inputs)
            .chain(outputs.iter().copied())
            .for_each(|input| unread[input] += 1);

        let mut layout = Self { places: Vec::with_capacity(steps.len()), slots: 0 };
        let mut vacant: HashMap<usize, Vec<Range<usize>>> = HashMap::new();
        for step in steps {
            match vacant.get_mut(&step.width).and_then(Vec::pop) {
                Some(place) => layout.places.push(place),
                None => layout.append(step.width),
            }
            for input in step.inputs() {
                unread[input] -= 1;
                if unread[input] == 0 {
                    vacant.entry(steps[input].width).or_default().push(layout.places[input].clone());
                }
            }
        }
        layout
    }

    fn append(&mut self, width: usize) {
        let start = self.slots;
        self.slots += HEADER_SLOTS + width;
        self.places.push(start..self.slots);
    }
}
