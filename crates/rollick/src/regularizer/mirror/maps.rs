//! The observation map M and the action map S. Each is its own inverse.

use rollick_env::{Kind, Space};
use rollick_graph::Tensor;

use super::config::{Flip, Mirror, MirrorLoss};
use crate::Result;
use crate::network::{Channels, Image, Preprocessor, permuted, slicer};
use crate::settings::check;

const TABLE: &str = "regularizer.mirror";

/// Number `i` of the result is `signs[i] × x[order[i]]`.
struct SignedPermutation {
    order: Vec<usize>,
    signs: Vec<f32>,
}

/// Numbers may take each other's place only if they have the same role.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Quantity,
    Bit,
    /// In an observation, a category with this many values. In an action, a value of the choice
    /// that starts at this position and has this many.
    Choice(usize, usize),
}

impl SignedPermutation {
    /// Checks the keys `{subject}_order` and `{subject}_signs`.
    fn new(
        subject: &str,
        order: &Option<Vec<usize>>,
        signs: &Option<Vec<i64>>,
        roles: &[Role],
    ) -> Result<Self> {
        let (len, [order_key, signs_key]) =
            (roles.len(), ["order", "signs"].map(|name| format!("{TABLE}.{subject}_{name}")));
        let order = order.clone().unwrap_or_else(|| (0..len).collect());
        let signs = signs.clone().unwrap_or_else(|| vec![1; len]);
        for (key, given) in [(&order_key, order.len()), (&signs_key, signs.len())] {
            check::that(given == len, key, format_args!("must have {len} entries, not {given}"))?;
        }

        for (here, &there) in order.iter().enumerate() {
            let problem = format!(
                "must be its own inverse, but entry {here} is {there} and that one is not {here}"
            );
            check::that(order.get(there) == Some(&here), &order_key, problem)?;
            let are_alike = match (roles[here], roles[there]) {
                // All values of one choice go to one choice.
                (Role::Choice(first, count), Role::Choice(_, other)) if subject == "action" => {
                    count == other
                        && order.get(first).and_then(|&to| roles.get(to)) == Some(&roles[there])
                }
                (own, other) => own == other,
            };
            check::that(
                are_alike,
                &order_key,
                format_args!("swaps {here} and {there}, which differ in kind"),
            )?;

            check::that(signs[here].abs() == 1, &signs_key, "must hold only 1 and -1")?;
            let problem =
                format!("must be equal at {here} and {there}, for the map to be its own inverse");
            check::that(signs[here] == signs[there], &signs_key, problem)?;
            let problem = format!("cannot be -1 at {here}, which is discrete");
            check::that(signs[here] == 1 || roles[here] == Role::Quantity, &signs_key, problem)?;
        }
        Ok(Self { order, signs: signs.into_iter().map(|sign| sign as f32).collect() })
    }

    /// The same map, once number `i` has moved to `positions[i]`.
    fn moved_to(self, positions: &[usize]) -> Self {
        let mut from = Vec::from_iter(0..positions.len());
        from.sort_by_key(|&number| positions[number]);
        Self {
            order: from.iter().map(|&number| positions[self.order[number]]).collect(),
            signs: from.iter().map(|&number| self.signs[number]).collect(),
        }
    }

    fn is_identity(&self) -> bool {
        self.order.is_sorted() && !self.signs.contains(&-1.0)
    }

    /// Along the last axis.
    fn apply(&self, x: Tensor) -> Tensor {
        let moved = permuted(x, &self.order);
        if self.signs.contains(&-1.0) { moved * Tensor::constant(&self.signs) } else { moved }
    }
}

/// Takes stacked frames, flat.
fn flipped(x: Tensor, image: &Image, flip: Flip) -> Tensor {
    let pixel = if image.order == Channels::Last { image.channels } else { 1 };
    let (count, run) = match flip {
        Flip::Horizontal => (image.width, pixel),
        Flip::Vertical => (image.height, image.width * pixel),
    };
    let lines = x.reshape(&[x.shape().size() / (count * run), count * run]);
    let reversed: Vec<_> = (0..count).rev().map(|place| lines.slice(place * run, run)).collect();
    Tensor::concat(&reversed).flatten()
}

pub struct ObservationMap {
    flip: Option<Flip>,
    /// For each leaf, its image, and the numbers in one of its frames.
    leaves: Vec<(Option<Image>, usize)>,
    /// Of all the leaves that are no images, joined.
    others: SignedPermutation,
}

impl ObservationMap {
    pub fn new(config: &Mirror, preprocessor: &Preprocessor) -> Result<Self> {
        let space = &preprocessor.as_listed.observation;
        let image =
            |index| preprocessor.images().find_map(|(own, image)| (own == index).then_some(image));
        let leaves = space.leaves("").into_iter().enumerate();
        let leaves: Vec<_> = leaves.map(|(index, (_, leaf))| (image(index), leaf.size())).collect();
        let listed = |index: usize| if leaves[index].0.is_some() { 0 } else { leaves[index].1 };

        let mut roles = Vec::new();
        for (index, leaf) in space.flat_leaves() {
            roles.extend((0..listed(index)).map(|number| match &leaf.kind {
                Kind::Choice { counts, starts } => {
                    Role::Choice(starts[number] as usize, counts[number])
                }
                _ if leaf.mask_groups().is_empty() => Role::Quantity,
                _ => Role::Bit,
            }));
        }

        let others = SignedPermutation::new(
            "observation",
            &config.observation_order,
            &config.observation_signs,
            &roles,
        )?
        .moved_to(&space.flat_positions(|index, _| listed(index)));
        let problem = format!("has no effect: {space} has no image");
        check::that(
            config.flip.is_none() || preprocessor.images().next().is_some(),
            &format!("{TABLE}.flip"),
            problem,
        )?;
        let problem = "needs a map of the observations, and this environment declares none; set flip, observation_order or observation_signs";
        check::that(config.flip.is_some() || !others.is_identity(), TABLE, problem)?;
        Ok(Self { flip: config.flip, leaves, others })
    }

    /// Takes raw leaves with their frames stacked.
    pub fn apply(&self, leaves: &[Tensor]) -> Vec<Tensor> {
        let plain = self.leaves.iter().zip(leaves).filter(|((image, _), _)| image.is_none());
        let frames: Vec<_> =
            plain.map(|(&(_, size), x)| x.reshape(&[x.shape().size() / size, size])).collect();
        let mapped = (!frames.is_empty()).then(|| self.others.apply(Tensor::concat(&frames)));
        let mut next = mapped.map(slicer);

        let map = |(&(image, size), &x): (&(Option<Image>, usize), &Tensor)| match image {
            Some(image) => self.flip.map_or(x, |flip| flipped(x, &image, flip)),
            None => next.as_mut().expect("a leaf that is no image")(size).flatten(),
        };
        self.leaves.iter().zip(leaves).map(map).collect()
    }
}

pub struct ActionMap {
    map: SignedPermutation,
    /// The same order, for the flags of a mask.
    flags: Vec<usize>,
}

impl ActionMap {
    pub fn new(config: &Mirror, space: &Space) -> Result<Self> {
        let mut roles = Vec::new();
        for (_, leaf) in space.flat_leaves() {
            match &leaf.kind {
                Kind::Choice { counts, .. } => counts.iter().for_each(|&count| {
                    roles.extend(std::iter::repeat_n(Role::Choice(roles.len(), count), count));
                }),
                _ if leaf.mask_groups().is_empty() => {
                    roles.extend(vec![Role::Quantity; leaf.size()])
                }
                _ => roles.extend(vec![Role::Bit; leaf.size()]),
            }
        }
        let has_only_choices = roles.iter().all(|role| matches!(role, Role::Choice(..)));
        let problem = format!("cannot be \"kl\" for {space}, which has more than choices");
        check::that(
            has_only_choices || config.loss == MirrorLoss::Squared,
            &format!("{TABLE}.loss"),
            problem,
        )?;
        let problem = "is missing, and so is action_signs; if the mirror leaves the actions as they are, list them in order";
        check::that(
            config.action_order.is_some() || config.action_signs.is_some(),
            &format!("{TABLE}.action_order"),
            problem,
        )?;

        let positions = space.flat_positions(|_, leaf| leaf.width());
        let map =
            SignedPermutation::new("action", &config.action_order, &config.action_signs, &roles)?
                .moved_to(&positions);
        let mut roles = Vec::from_iter(positions.into_iter().zip(roles));
        roles.sort_by_key(|&(position, _)| position);

        let mut end = 0;
        let spans = roles.iter().map(|(_, role)| {
            let start = end;
            end += match role {
                Role::Quantity => 0,
                Role::Bit => 2,
                Role::Choice(..) => 1,
            };
            start..end
        });
        let spans: Vec<_> = spans.collect();
        Ok(Self { flags: map.order.iter().flat_map(|&entry| spans[entry].clone()).collect(), map })
    }

    /// Takes a number for each value of a choice, each bit and each quantity.
    pub fn apply(&self, preferences: Tensor) -> Tensor {
        self.map.apply(preferences)
    }

    /// The mirror image of a raw action, if all of it is continuous.
    pub fn of_continuous(&self, action: Tensor) -> Option<Tensor> {
        self.flags.is_empty().then(|| self.apply(action))
    }

    pub fn of_mask(&self, legal: Tensor) -> Tensor {
        permuted(legal, &self.flags)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::evaluate;

    #[test]
    fn a_flip_moves_whole_pixels_in_either_channel_order_and_undoes_itself() {
        let numbers: Vec<_> = (0..12u8).map(f32::from).collect();
        let cases = [
            (Channels::Last, Flip::Horizontal, [4, 5, 2, 3, 0, 1, 10, 11, 8, 9, 6, 7]),
            (Channels::Last, Flip::Vertical, [6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5]),
            (Channels::First, Flip::Horizontal, [2, 1, 0, 5, 4, 3, 8, 7, 6, 11, 10, 9]),
            (Channels::First, Flip::Vertical, [3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8u8]),
        ];
        for (order, flip, expected) in cases {
            let image =
                Image { frames: 1, height: 2, width: 3, channels: 2, order, has_pixels: false };
            let once = || flipped(Tensor::constant(&numbers), &image, flip);
            assert_eq!(evaluate(once), expected.map(f32::from));
            assert_eq!(evaluate::<12>(|| flipped(once(), &image, flip)), numbers[..]);
        }
    }

    #[test]
    fn a_signed_permutation_undoes_itself() {
        let (order, signs) = (Some(vec![2, 1, 0]), Some(vec![-1, 1, -1]));
        let map = SignedPermutation::new("action", &order, &signs, &[Role::Quantity; 3]).unwrap();
        let once = || map.apply(Tensor::constant(&[1.0, 2.0, 3.0]));
        assert_eq!(evaluate(once), [-3.0, 2.0, -1.0]);
        assert_eq!(evaluate(|| map.apply(once())), [1.0, 2.0, 3.0]);
    }
}
