//! Where environments come from.

use rollick_env::{
    Copies, DelayedReward, FrameStack, Joined, Native, Simulation, Spaces, Unmasked, VectorEnv,
};

use crate::config::{Config, EnvConfig, Source, check, suggestion};
use crate::{Error, Result};

/// Makes the environments that a config describes. With `env.tasks`, it is asked for each task
/// apart, with the settings of [`EnvConfig::by_task`].
pub trait Environments {
    /// The spaces of one copy. They come first, so that memory is planned before any is used.
    fn spaces(&mut self, config: &EnvConfig) -> Result<Spaces>;

    /// New copies of the environment.
    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>>;
}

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
    assert_eq!(env.copies(), config.env.n_envs, "training needs exactly n_envs copies");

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
pub enum Purpose {
    /// Training, on exactly `n_envs` copies.
    Training,
    /// Scoring this many episodes, on any number of copies.
    Evaluation(usize),
    /// Showing episodes, on one copy that can [render](VectorEnv::render).
    Filming,
}

impl Purpose {
    /// How many copies to make of an environment written in Rust, which are cheap.
    fn copies(self, config: &Config) -> Result<usize> {
        check::that(
            config.log.info_keys.is_empty(),
            "log.info_keys",
            "has no effect: only Python environments have an info",
        )?;
        Ok(match self {
            Self::Training => config.env.n_envs,
            Self::Evaluation(episodes) => episodes.min(64),
            Self::Filming => 1,
        })
    }
}

/// The built-in environments, by `env.id`.
#[derive(Clone, Copy, Debug)]
pub struct NativeEnvironments;

impl NativeEnvironments {
    fn find(config: &EnvConfig) -> Result<Native> {
        const PYTHON: &str = "Gymnasium's environments come with the Python package";
        let only_native = Native::find(&config.id).is_some_and(|native| !native.is_in_gymnasium);
        config.native().ok_or_else(|| match config.source {
            Source::Gymnasium if only_native => Error::setting(
                "env.source",
                format_args!("cannot be \"gymnasium\": only Rollick has {}", config.id),
            ),
            Source::Gymnasium => {
                Error::setting("env.source", format_args!("cannot be \"gymnasium\" here: {PYTHON}"))
            }
            Source::Given => Error::setting(
                "env.source",
                format_args!(
                    "says that {} was an object in a program; name an id with --env, or pass env=",
                    config.id
                ),
            ),
            _ if Native::find(&config.id).is_some() => Error::setting(
                "env.kwargs",
                format_args!("are not taken by the native {}; {PYTHON}", config.id),
            ),
            _ => {
                let ids: Vec<_> = Native::ALL.iter().map(|native| native.id).collect();
                let (id, help) = (&config.id, suggestion(&config.id, &ids));
                Error::setting(
                    "env.id",
                    format_args!("{id:?} is not a native environment ({PYTHON}); {help}"),
                )
            }
        })
    }
}

impl Environments for NativeEnvironments {
    fn spaces(&mut self, config: &EnvConfig) -> Result<Spaces> {
        let native = Self::find(config)?;
        config.ensure_no_plumbing()?;
        Ok(native.make_with(&config.values_for(&native)?, 1, None).spaces().clone())
    }

    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>> {
        let native = Self::find(&config.env)?;
        let (values, limit) = (config.env.values_for(&native)?, config.env.max_episode_steps);
        let env = native.make_with(&values, purpose.copies(config)?, limit);
        Ok(with_or_without_masks(env, &config.env))
    }
}

/// A [`Simulation`] of your own. `env.id` only labels it, and `env.max_episode_steps` is its time
/// limit.
#[derive(Clone, Debug)]
pub struct Simulated<S>(pub S);

impl<S: Simulation + Clone + 'static> Environments for Simulated<S> {
    fn spaces(&mut self, config: &EnvConfig) -> Result<Spaces> {
        let problem = "has no effect on a simulation that is given in code";
        check::that(config.kwargs.is_empty(), "env.kwargs", problem)?;
        check::that(config.source != Source::Gymnasium, "env.source", problem)?;
        check::that(!config.atari, "env.atari", problem)?;
        config.ensure_no_plumbing()?;
        Ok(self.0.spaces())
    }

    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>> {
        let env =
            Copies::new(self.0.clone(), purpose.copies(config)?, config.env.max_episode_steps);
        Ok(with_or_without_masks(Box::new(env), &config.env))
    }
}

fn with_or_without_masks(env: Box<dyn VectorEnv>, config: &EnvConfig) -> Box<dyn VectorEnv> {
    if config.action_masks { env } else { Box::new(Unmasked(env)) }
}

#[cfg(test)]
mod tests {
    use rollick_env::{Observation, Space, Transition};
    use rollick_state::Random;

    use super::*;
    use crate::experience::CheckedEnv;

    /// Always offers this mask for three actions.
    #[derive(Clone)]
    struct Offering(&'static [u8]);

    impl Simulation for Offering {
        type State = ();

        fn spaces(&self) -> Spaces {
            Spaces { observation: Space::discrete(1), action: Space::discrete(3) }
        }

        fn start(&self, _: &mut Random) {}

        fn step(&self, (): &mut (), _: &[f32], _: &mut Random) -> Transition {
            Transition { reward: 0.0, terminated: false }
        }

        fn observe(&self, (): &(), mut observation: Observation<'_>) {
            observation.mask(self.0.len()).copy_from_slice(self.0);
        }
    }

    fn first_masks(offered: &'static [u8], action_masks: bool) -> Result<Option<Vec<u8>>> {
        let mut config = Config::default();
        config.env.action_masks = action_masks;
        let mut env =
            CheckedEnv::new(Simulated(Offering(offered)).make(&config, Purpose::Training)?);
        env.reset(&[0])?;
        Ok(env.step.observations.masks().map(<[u8]>::to_vec))
    }

    #[test]
    fn a_simulations_masks_are_checked_unless_they_are_ignored() {
        assert_eq!(first_masks(&[0, 1, 0], true).unwrap(), Some(vec![0, 1, 0]));

        for (mask, cause) in [(&[1, 1][..], "2 flags, not 3"), (&[0; 3], "no legal value")] {
            assert!(first_masks(mask, true).unwrap_err().to_string().contains(cause));
            assert_eq!(first_masks(mask, false).unwrap(), None);
        }
    }
}
