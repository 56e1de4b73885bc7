//! An off-policy algorithm's description of one update.

use rollick_graph::{Adam, Group, Tensor};

use super::batch::{EpisodeBatch, Loss, ReplayBatch, Transitions};
use crate::algorithm::epsilon_greedy::EpsilonGreedy;
use crate::network::Method;
use crate::settings::Schedule;

/// An episode that goes on for this many steps counts as one more, so that a wait for episodes ends.
pub const LONGEST_EPISODE: usize = 1_000;

/// What is done with each minibatch: the steps in their order, and then the target networks move.
///
/// Its closures are traced at set-up, and not called in training.
pub struct Update<'a> {
    pub(crate) bellman_target: Box<dyn Fn(Transitions<'_>) -> Tensor + 'a>,
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) target_networks: Vec<TargetNetwork>,
    pub(crate) epsilon: Option<EpsilonGreedy>,
    pub(crate) scalars: Vec<(&'static str, Box<Scalar<'a>>)>,
    pub(crate) episodes: Option<(Episodes, Box<EpisodeLoss<'a>>)>,
}

pub type Scalar<'a> = dyn Fn() -> Tensor + 'a;
pub type EpisodeLoss<'a> = dyn Fn(&EpisodeBatch<'_>) -> Loss + 'a;

/// A step of Adam on some weights, along the gradient of a loss.
pub struct Step<'a> {
    /// The first is its own. All take their gradients before any weights move.
    pub(crate) parts: Vec<Part<'a>>,
    pub(crate) period: u64,
}

pub struct Part<'a> {
    pub name: String,
    pub weights: Vec<Group>,
    pub loss: Box<dyn Fn(&ReplayBatch<'_>) -> Loss + 'a>,
    /// A loss in PyTorch, which takes the place of that one.
    pub method: Option<Method>,
    pub learning_rate: Option<Schedule>,
    pub max_grad_norm: Option<f64>,
    pub adam_betas: (f64, f64),
    pub is_enabled: bool,
}

#[derive(Clone, Copy)]
pub struct TargetNetwork {
    pub weights: Group,
    pub online: Group,
    pub every: Every,
    /// In place of `algo.tau`.
    pub tau: Option<f64>,
}

/// How often a target network moves.
#[derive(Clone, Copy, Debug)]
pub enum Every {
    /// After this many gradient steps.
    GradientSteps(u64),
    /// After this many steps of the environment, over all copies.
    EnvSteps(u64),
}

/// Steps of Adam on whole episodes, as they end. The target networks move after each.
#[derive(Clone, Copy, Debug)]
pub struct Episodes {
    /// What the optimiser is called in checkpoints.
    pub name: &'static str,
    /// What it trains.
    pub weights: Group,
    /// The episodes in each batch.
    pub count: usize,
    /// The gradient steps on each batch.
    pub gradient_steps: usize,
}

impl<'a> Update<'a> {
    /// Starts from what [`ReplayBatch::target`] is to be.
    pub fn new(bellman_target: impl Fn(Transitions<'_>) -> Tensor + 'a) -> Self {
        Self {
            bellman_target: Box::new(bellman_target),
            steps: Vec::new(),
            target_networks: Vec::new(),
            epsilon: None,
            scalars: Vec::new(),
            episodes: None,
        }
    }

    /// Adds a step, which sees the weights that the earlier ones leave.
    pub fn step(mut self, step: Step<'a>) -> Self {
        self.steps.push(step);
        self
    }

    /// Moves `target` towards `online`, by the share `tau` of the way.
    pub fn polyak(mut self, target: Group, online: Group, every: Every) -> Self {
        self.target_networks.push(TargetNetwork { weights: target, online, every, tau: None });
        self
    }

    /// Gives `target` the values of `source`, whatever `tau` is.
    pub fn copy(mut self, target: Group, source: Group, every: Every) -> Self {
        let tau = Some(1.0);
        self.target_networks.push(TargetNetwork { weights: target, online: source, every, tau });
        self
    }

    /// Makes a Q network explore by random actions.
    pub fn epsilon_greedy(self, epsilon: EpsilonGreedy) -> Self {
        Self { epsilon: Some(epsilon), ..self }
    }

    /// Lets a loss in PyTorch read one of the algorithm's numbers, as `batch.NAME`.
    pub fn with_scalar(mut self, name: &'static str, value: impl Fn() -> Tensor + 'a) -> Self {
        self.scalars.push((name, Box::new(value)));
        self
    }

    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part<'a>> {
        self.steps.iter().flat_map(|step| &step.parts)
    }

    /// Learns from whole episodes too. The network can then have no memory.
    pub(crate) fn on_episodes(
        self,
        episodes: Episodes,
        loss: impl Fn(&EpisodeBatch<'_>) -> Loss + 'a,
    ) -> Self {
        Self { episodes: Some((episodes, Box::new(loss))), ..self }
    }

    /// How often each of its steps is taken, and each target network moves.
    pub(crate) fn periods(&self) -> impl Iterator<Item = u64> {
        let of_targets = self.target_networks.iter().map(|target| {
            let (Every::GradientSteps(period) | Every::EnvSteps(period)) = target.every;
            period
        });
        self.steps.iter().map(|step| step.period).chain(of_targets)
    }
}

impl<'a> Step<'a> {
    /// `name` tells it from the update's other steps. A loss in `[losses]` of that name replaces
    /// this one.
    pub fn new(name: &str, weights: Group, loss: impl Fn(&ReplayBatch<'_>) -> Loss + 'a) -> Self {
        let part = Part {
            name: name.into(),
            weights: vec![weights],
            loss: Box::new(loss),
            method: None,
            learning_rate: None,
            max_grad_norm: None,
            adam_betas: Adam::default().betas,
            is_enabled: true,
        };
        Self { parts: vec![part], period: 1 }
    }

    /// Gives it the setting `algo.NAME_learning_rate`, in place of `algo.learning_rate`.
    pub fn learning_rate(mut self, rate: &Option<Schedule>) -> Self {
        self.parts[0].learning_rate.clone_from(rate);
        self
    }

    /// Gives its Adam these decay rates, unless there is an `[optimizer]` table.
    pub fn adam_betas(mut self, betas: (f64, f64)) -> Self {
        self.parts[0].adam_betas = betas;
        self
    }

    /// Takes it on only every n-th minibatch.
    pub fn every(self, period: u64) -> Self {
        Self { period, ..self }
    }

    /// Leaves its weights as they are, unless `is_enabled`.
    pub fn only_if(mut self, is_enabled: bool) -> Self {
        self.parts[0].is_enabled = is_enabled;
        self
    }

    /// Takes `other` at the same moment. What their losses have in common is computed once.
    pub fn together_with(mut self, other: Self) -> Self {
        self.parts.extend(other.parts);
        self
    }
}
