//! Where environments come from.

use rollick_env::{DelayedReward, FrameStack, Joined, Spaces, VectorEnv};

use crate::config::Config;
use crate::log::Metrics;
use crate::network::{Module, ModuleRequest};
use crate::settings::{EnvConfig, check};
use crate::{Error, Result};

/// Makes the environments that a config describes. With `env.tasks`, it is asked for each task
/// separately, with that task's keywords and its share of the copies.
pub trait Environments {
    /// The spaces of one copy. They come first, so that memory is planned before any is used.
    fn spaces(&mut self, config: &EnvConfig) -> Result<Spaces>;

    /// The agents that act in one environment. They share the policy, and each counts as a copy.
    #[doc(hidden)]
    fn agents(&mut self, _config: &EnvConfig) -> Result<usize> {
        Ok(1)
    }

    /// New copies of the environment.
    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>>;

    /// Makes a PyTorch module under a seed and translates it, if this is the Python package. Unless
    /// it `may_import`, it answers only for modules that the user has given as objects.
    #[doc(hidden)]
    #[allow(unused_variables)]
    fn translate(
        &mut self,
        request: &ModuleRequest,
        seed: u64,
        may_import: bool,
    ) -> Result<Option<Module>> {
        Ok(None)
    }

    /// What sends the metrics to Weights & Biases, if this is the Python package.
    #[doc(hidden)]
    #[allow(unused_variables)]
    fn wandb(&mut self, config: &Config) -> Result<Tracker> {
        let problem = "comes with the Python package; run: pip install \"rollick[wandb]\"";
        Err(Error::setting("log.wandb", problem))
    }
}

/// Takes each row of metrics. A row that gains a number comes again.
pub type Tracker = Box<dyn FnMut(&Metrics) -> Result<()> + Send>;

/// The spaces that all tasks share.
pub(crate) fn spaces_of_tasks(
    environments: &mut dyn Environments,
    env: &EnvConfig,
) -> Result<Spaces> {
    let tasks = env.by_task();
    let first = environments.spaces(&tasks[0])?;
    for (index, task) in tasks.iter().enumerate().skip(1) {
        let own = environments.spaces(task)?;
        let problem =
            format!("must share their spaces, but task 0 has {first}, and task {index} has {own}");
        check::that(first.suit(&own), "env.tasks", problem)?;
    }
    Ok(first)
}

/// The copies to train on: each task's share in turn.
pub(crate) fn training_copies(
    environments: &mut dyn Environments,
    config: &Config,
) -> Result<Box<dyn VectorEnv>> {
    let make = |env| environments.make(&Config { env, ..config.clone() }, Purpose::Training);
    let mut parts = config.env.by_task().into_iter().map(make).collect::<Result<Vec<_>>>()?;
    let mut env = if parts.len() == 1 { parts.remove(0) } else { Box::new(Joined::new(parts)) };
    assert_eq!(env.copies(), config.env.copies(), "training needs exactly n_envs copies");

    if let Some(interval) = config.env.reward_delay {
        env = Box::new(DelayedReward::new(env, interval));
    }
    if config.env.frame_stack > 1 {
        env = Box::new(FrameStack::new(env, config.env.frame_stack));
    }
    Ok(env)
}

/// What copies are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// Training, on exactly `n_envs` copies.
    Training,
    /// Scoring this many episodes, on any number of copies.
    Evaluation(usize),
    /// Showing episodes, on one copy that can [render](VectorEnv::render).
    Filming,
}
