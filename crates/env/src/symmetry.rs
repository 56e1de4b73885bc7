//! The mirror image of a task, in which everything happens as it did.

/// A native environment's symmetry. An empty list changes nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Symmetry {
    /// Whether images are flipped from left to right.
    pub flips_images: bool,
    /// What each number of an observation is multiplied by.
    pub observation_signs: &'static [i64],
    /// Which discrete action each one becomes.
    pub action_order: &'static [usize],
    /// What each continuous action is multiplied by.
    pub action_signs: &'static [i64],
}

impl Symmetry {
    pub(crate) const CART_POLE: Self = Self::discrete(&[-1; 4], &[1, 0]);
    pub(crate) const ACROBOT: Self = Self::discrete(&[1, -1, 1, -1, -1, -1], &[2, 1, 0]);
    pub(crate) const PENDULUM: Self = Self::continuous(&[1, -1, -1]);
    pub(crate) const LQR: Self = Self::continuous(&[-1]);
    pub(crate) const PADDLE: Self = Self { flips_images: true, ..Self::discrete(&[], &[2, 1, 0]) };

    const fn discrete(observation_signs: &'static [i64], action_order: &'static [usize]) -> Self {
        Self { flips_images: false, observation_signs, action_order, action_signs: &[] }
    }

    const fn continuous(observation_signs: &'static [i64]) -> Self {
        Self { action_signs: &[-1], ..Self::discrete(observation_signs, &[]) }
    }
}
