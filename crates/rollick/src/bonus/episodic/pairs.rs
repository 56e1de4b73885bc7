//! The pairs of observations that the comparator learns from.

use std::collections::BTreeMap;
use std::ops::Range;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rollick_env::View;
use rollick_state::Random;

use crate::bonus::Transition;

/// Observations, one episode after another.
pub struct Episodes<'a> {
    views: Vec<View<'a>>,
    /// Where each observation's episode lies.
    spans: Vec<Range<usize>>,
    /// The observations that have one more than `gap` steps after them.
    early: Vec<usize>,
    reach: usize,
    gap: usize,
}

impl<'a> Episodes<'a> {
    pub fn of(transitions: &[Transition<'a>], reach: usize, gap: usize) -> Self {
        let (mut open, mut episodes) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for &Transition { copy, observation, next, outcome, .. } in transitions {
            open.entry(copy).or_insert_with(|| vec![observation]).push(next);
            if outcome.is_ending() {
                episodes.extend(open.remove(&copy));
            }
        }

        let mut all = Self { views: Vec::new(), spans: Vec::new(), early: Vec::new(), reach, gap };
        for episode in episodes.into_iter().chain(open.into_values()) {
            let span = all.views.len()..all.views.len() + episode.len();
            all.early.extend(span.start..span.end.saturating_sub(gap + 1));
            all.spans.extend(std::iter::repeat_n(span, episode.len()));
            all.views.extend(episode);
        }
        all
    }

    /// Two observations of one episode, in either order. If no episode is long enough for an
    /// unreachable pair, any two observations stand in for one.
    pub fn pair(&self, is_reachable: bool, random: &mut Random) -> [View<'a>; 2] {
        let any = random.random_range(0..self.views.len());
        let mut pair = if is_reachable {
            let Range { start, end } = self.spans[any];
            let near = any.saturating_sub(self.reach).max(start)..(any + self.reach + 1).min(end);
            [any, random.random_range(near)]
        } else if let Some(&first) = self.early.choose(random) {
            [first, random.random_range(first + self.gap + 1..self.spans[first].end)]
        } else {
            [any, random.random_range(0..self.views.len())]
        };
        pair.shuffle(random);
        pair.map(|index| self.views[index])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rollick_env::{Batch, Outcome, Values};

    use super::*;

    #[test]
    fn pairs_keep_to_one_episode_and_to_their_distances() {
        // An observation is 100 × its episode + its age. Copy 0's episodes last 4 steps.
        let numbers =
            Batch::from_leaves(1_000, vec![Values::Floats((0..1_000u16).map(f32::from).collect())]);
        let transitions = (0..12).flat_map(|step| {
            [(0, 100 * (step / 4) + step % 4, step % 4 == 3), (1, 900 + step, false)]
        });
        let transitions = transitions.map(|(copy, now, ends)| Transition {
            reward: 0.0,
            copy,
            observation: numbers.view(now),
            action: &[],
            next: numbers.view(now + 1),
            outcome: if ends { Outcome::Truncated } else { Outcome::Continued },
        });

        let episodes = Episodes::of(&transitions.collect::<Vec<_>>(), 2, 9);
        let random = &mut rollick_state::stream(0, "test");
        let mut distances = |is_reachable| {
            let pairs = (0..2_000).map(|_| episodes.pair(is_reachable, random));
            Vec::from_iter(BTreeSet::from_iter(pairs.map(|[a, b]| a.copy as i64 - b.copy as i64)))
        };
        assert_eq!(distances(true), [-2, -1, 0, 1, 2]);
        assert_eq!(distances(false), [-12, -11, -10, 10, 11, 12]);
    }
}
