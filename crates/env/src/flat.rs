//! Gymnasium's order for a space's flat numbers, in which users give and get them.
//!
//! It follows a `Dict`'s own order of keys. Networks and batches go by the sorted keys instead, so
//! that a policy suits any environment with the same keys.

use crate::{Leaf, Space};

#[doc(hidden)]
impl Space {
    /// The leaves in Gymnasium's order, each with its index among [`Space::leaves`].
    pub fn flat_leaves(&self) -> Vec<(usize, &Leaf)> {
        let sorted = self.leaves("");
        let index = |leaf| sorted.iter().position(|(_, own)| std::ptr::eq(*own, leaf));
        let leaves = self.leaves_as_declared().into_iter();
        leaves.map(|leaf| (index(leaf).expect("the same leaves"), leaf)).collect()
    }

    /// Where each of Gymnasium's flat numbers lies in the order of [`Space::leaves`], given how
    /// many of them a leaf with an index has.
    pub fn flat_positions(&self, width: impl Fn(usize, &Leaf) -> usize) -> Vec<usize> {
        let mut starts = vec![0];
        for (index, (_, leaf)) in self.leaves("").into_iter().enumerate() {
            starts.push(starts[index] + width(index, leaf));
        }
        let leaves = self.flat_leaves().into_iter();
        leaves.flat_map(|(index, _)| starts[index]..starts[index + 1]).collect()
    }

    /// [`Space::flat_positions`] for the flags of an action mask.
    pub fn flat_mask_positions(&self) -> Vec<usize> {
        self.flat_positions(|_, leaf| leaf.mask_groups().iter().sum())
    }

    /// The same space with its keys sorted, so that both orders agree.
    pub fn sorted(&self) -> Self {
        match self {
            Self::Leaf(_) => self.clone(),
            Self::Dict(parts) => {
                Self::dict(parts.iter().map(|(key, part)| (&**key, part.sorted())))
            }
            Self::Tuple(parts) => Self::Tuple(parts.iter().map(Self::sorted).collect()),
        }
    }

    fn leaves_as_declared(&self) -> Vec<&Leaf> {
        match self {
            Self::Leaf(leaf) => vec![leaf],
            Self::Dict(parts) => parts.values().flat_map(Self::leaves_as_declared).collect(),
            Self::Tuple(parts) => parts.iter().flat_map(Self::leaves_as_declared).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flat_numbers_follow_a_dicts_own_order() {
        let parts = [("move".into(), Space::discrete(3)), ("grip".into(), Space::discrete(2))];
        let space = Space::Dict(parts.into());
        assert_eq!(space.flat_mask_positions(), [2, 3, 4, 0, 1]);
        assert_eq!(space.sorted().flat_mask_positions(), [0, 1, 2, 3, 4]);
    }
}
