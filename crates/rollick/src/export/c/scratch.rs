//! One array that holds every intermediate value, each only for as long as it is needed.

use std::ops::Range;

use rollick_graph::NodeId;

#[derive(Default)]
pub struct Scratch {
    /// Stretches in order, each with the last node that reads it.
    taken: Vec<(Range<usize>, NodeId)>,
    /// The floats that the array must have.
    pub len: usize,
}

impl Scratch {
    /// The start of the first gap that holds `len` floats from node `now` through node `last`.
    pub fn take(&mut self, len: usize, now: NodeId, last: NodeId) -> usize {
        self.taken.retain(|&(_, last)| last >= now);

        let (mut start, mut index) = (0, 0);
        while let Some((next, _)) = self.taken.get(index).filter(|next| next.0.start < start + len)
        {
            (start, index) = (next.end, index + 1);
        }
        self.taken.insert(index, (start..start + len, last));
        self.len = self.len.max(start + len);
        start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stretch_is_reused_once_its_last_reader_has_run() {
        let mut scratch = Scratch::default();
        let starts = [0, 1, 2, 3].map(|node| scratch.take(10, node, node + 1));
        assert_eq!((starts, scratch.len), ([0, 10, 0, 10], 20));
    }
}
