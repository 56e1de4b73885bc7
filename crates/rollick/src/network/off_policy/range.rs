//! Between an off-policy network's raw actions and the environment's.

use rollick_env::{DType, Kind, Space};
use rollick_graph::Tensor;

use crate::network::actor_critic::is_single_choice;
use crate::network::bounds::{ORDINARY, are_meant};
use crate::network::spec::PolicySpec;
use crate::settings::check;
use crate::{Error, Result};

#[derive(Clone)]
pub enum ActionRange {
    Choice {
        count: usize,
        start: f32,
    },
    /// For each number: its bounds, and 1 if it must be whole.
    Box {
        low: Vec<f32>,
        high: Vec<f32>,
        is_whole: Vec<f32>,
    },
}

impl ActionRange {
    pub fn choice(spec: &PolicySpec) -> Result<Self> {
        let space = &spec.spaces.action;
        if !is_single_choice(space) {
            return Err(wrong_space(spec, "one discrete action"));
        }
        let changes = [("network.action_bounds", spec.network.action_bounds.is_some())];
        check::unused(&changes, "on discrete actions")?;

        let (first, _) = space.leaves("")[0].1.bounds(0);
        Ok(Self::Choice { count: space.width(), start: first as f32 })
    }

    pub fn bounded(spec: &PolicySpec) -> Result<Self> {
        let (space, given) = (&spec.spaces.action, spec.network.action_bounds);
        if !is_continuous(space) {
            return Err(wrong_space(spec, "continuous actions"));
        }

        let (mut low, mut high, mut is_whole) = (Vec::new(), Vec::new(), Vec::new());
        let mut is_given_used = false;
        for (path, leaf) in space.leaves("action") {
            for index in 0..leaf.size() {
                let are_meant = are_meant(leaf.bounds(index), &spec.network);
                let mut finite = |bound: f64, side: usize| {
                    let is_missing = !are_meant[side] || given.is_some() && bound.abs() > ORDINARY;
                    is_given_used |= is_missing;
                    if is_missing { given.map(|given| given[side]) } else { Some(bound) }
                };
                let (own_low, own_high) = leaf.bounds(index);
                let bounds = finite(own_low, 0).zip(finite(own_high, 1));
                let Some((from, to)) =
                    bounds.filter(|(from, to)| own_low <= *from && from <= to && *to <= own_high)
                else {
                    let problem = format!(
                        "must give [low, high] within {path}[{index}], which runs from {own_low:e} \
                         to {own_high:e}: {} squashes actions into a range",
                        spec.algo
                    );
                    return Err(Error::setting("network.action_bounds", problem));
                };
                low.push(from as f32);
                high.push(to as f32);
                is_whole.push(f32::from(!leaf.dtype.is_float()));
            }
        }

        let problem = "has no effect: every action has bounds of its own";
        check::that(is_given_used || given.is_none(), "network.action_bounds", problem)?;
        Ok(Self::Box { low, high, is_whole })
    }

    /// The numbers in a raw action.
    pub fn width(&self) -> usize {
        if let Self::Box { low, .. } = self { low.len() } else { 1 }
    }

    /// The uniform numbers that [`ActionRange::at_random`] takes.
    pub fn choices(&self) -> usize {
        if let Self::Choice { count, .. } = self { *count } else { self.width() }
    }

    /// A raw action with all legal ones equally likely, from numbers between 0 and 1.
    pub fn at_random(&self, uniform: Tensor, legal: Option<Tensor>) -> Tensor {
        match self {
            Self::Choice { .. } => best_legal(uniform, legal),
            Self::Box { .. } => 2.0 * uniform - 1.0,
        }
    }

    pub fn to_env(&self, raw: Tensor) -> Tensor {
        match self {
            Self::Choice { start, .. } => raw + *start,
            Self::Box { low, high, is_whole } => {
                let [low, high, is_whole] =
                    [low, high, is_whole].map(|each| Tensor::constant(each));
                let action = 0.5 * (low + high) + 0.5 * (high - low) * raw;
                is_whole.select(action.round(), action).clamp(low, high)
            }
        }
    }

    /// The log-density of an action in the environment's units, from that of raw ones.
    pub fn env_log_prob(&self, action: Tensor, of_raw: impl FnOnce(Tensor) -> Tensor) -> Tensor {
        let Self::Box { low, high, .. } = self else { unreachable!("a choice has no density") };
        let (low, high) = (Tensor::constant(low), Tensor::constant(high));
        let half_range = low.less(high).select(0.5 * (high - low), 1.0);
        of_raw((action - 0.5 * (low + high)) / half_range) - half_range.log().sum()
    }
}

/// The index of the largest legal score, as `[batch, 1]`.
pub fn best_legal(scores: Tensor, legal: Option<Tensor>) -> Tensor {
    legal.map_or(scores, |legal| legal.select(scores, f32::MIN)).argmax().with_last_axis()
}

fn is_continuous(space: &Space) -> bool {
    let mut leaves = space.leaves("").into_iter();
    leaves.all(|(_, leaf)| matches!(leaf.kind, Kind::Box { .. }) && leaf.dtype != DType::Bool)
}

fn wrong_space(spec: &PolicySpec, needs: &str) -> Error {
    let space = &spec.spaces.action;
    let fitting = match (is_continuous(space), space.size() == 1 && space.width() > 1) {
        (true, _) => "sac, td3 or ppo",
        (_, true) => "dqn, pqn or ppo",
        _ => "ppo",
    };
    let algo = &spec.algo;
    Error::setting(
        "algo.name",
        format_args!("is {algo}, which needs {needs}, not {space}; use {fitting}"),
    )
}
