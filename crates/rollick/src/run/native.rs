//! Environments that the engine steps itself: built-in ones, a program's own, and compiled ones.

use std::path::Path;

use rollick_env::{Compiled, Copies, Native, Simulation, Spaces, Unmasked, VectorEnv};

use super::environments::{Environments, Purpose};
use crate::config::{Config, EvalEnvConfig};
use crate::settings::{EnvConfig, Source, check, suggestion};
use crate::{Error, Result, machine};

impl Purpose {
    /// How many copies to make of such an environment. They are cheap.
    fn copies(self, config: &Config) -> usize {
        match self {
            Self::Training => config.env.n_envs,
            Self::Evaluation(episodes) => episodes.min(64),
            Self::Filming => 1,
        }
    }

    /// Refuses the keys of `[log]` that only a Python environment's `info` has.
    fn ensure_no_info(self, config: &Config) -> Result<()> {
        let keys =
            config.log.of_info().map(|(key, is_set)| (key, is_set && self == Self::Training));
        check::unused(&keys, "here: only Python environments have an info")
    }
}

/// The built-in environments and shared libraries, by `env.id`.
#[derive(Clone, Copy, Debug)]
pub struct NativeEnvironments;

impl NativeEnvironments {
    fn load(config: &EnvConfig) -> Result<Compiled> {
        check::that(config.kwargs.is_empty(), "env.kwargs", "are not taken by a shared library")?;
        Compiled::load(Path::new(&config.id)).map_err(|problem| Error::setting("env.id", problem))
    }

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
                    "says that {} was an object in a program, which is never stored; pass env=, or \
                     name it with --env",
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
        if config.is_library() {
            return Self::load(config)?.spaces(config);
        }

        let native = Self::find(config)?;
        config.ensure_no_python_settings()?;
        Ok(native.make_with(&config.values_for(&native)?, 1, None, 1).spaces().clone())
    }

    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>> {
        let for_scoring = config.eval.as_ref().and_then(|eval| eval.env.as_ref());
        check::that(
            purpose == Purpose::Training || !for_scoring.is_some_and(EvalEnvConfig::is_given),
            "eval.env.source",
            "says that the run was scored on an object in a program; pass eval_env= again, set \
             eval.env.id, or set eval.env to \"none\" to score on the training environment",
        )?;

        if config.env.is_library() {
            return Self::load(&config.env)?.make(config, purpose);
        }

        let native = Self::find(&config.env)?;
        purpose.ensure_no_info(config)?;
        let (values, limit) = (config.env.values_for(&native)?, config.env.max_episode_steps);
        let env = native.make_with(&values, purpose.copies(config), limit, config.thread_count());
        Ok(with_or_without_masks(env, &config.env))
    }
}

/// A [`Simulation`] of your own. `env.id` only labels it, and `env.max_episode_steps` is its time
/// limit.
///
/// ```
/// use rollick::env::{Observation, Simulation, Space, Spaces, Transition};
/// use rollick::{Agent, Random, Settings, Simulated};
///
/// /// The second lever pays.
/// #[derive(Clone)]
/// struct Levers;
///
/// impl Simulation for Levers {
///     type State = ();
///
///     fn spaces(&self) -> Spaces {
///         Spaces { observation: Space::discrete(1), action: Space::discrete(2) }
///     }
///
///     fn start(&self, _: &mut Random) {}
///
///     fn step(&self, _: &mut (), action: &[f32], _: &mut Random) -> Transition {
///         Transition { reward: action[0].into(), terminated: true }
///     }
///
///     fn observe(&self, _: &(), _: Observation<'_>) {}
/// }
///
/// let settings = Settings::from_toml("steps = 10_000\nenv.id = 'Levers'", "levers.toml")?;
/// let mut agent = Agent::new(settings.resolve()?, &mut Simulated(Levers))?;
/// agent.train()?;
/// assert!(agent.mean_return() > Some(0.7));
/// # Ok::<(), rollick::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Simulated<S>(pub S);

impl<S: Simulation + Clone + 'static> Environments for Simulated<S> {
    fn spaces(&mut self, config: &EnvConfig) -> Result<Spaces> {
        let problem = "has no effect on a simulation that is given in code";
        check::that(config.kwargs.is_empty(), "env.kwargs", problem)?;
        check::that(config.source != Source::Gymnasium, "env.source", problem)?;
        check::that(!config.atari, "env.atari", problem)?;
        config.ensure_no_python_settings()?;
        Ok(self.0.spaces())
    }

    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>> {
        purpose.ensure_no_info(config)?;
        let env = Copies::new(self.0.clone(), purpose.copies(config), config.env.max_episode_steps);
        Ok(with_or_without_masks(Box::new(env.on_threads(config.thread_count())), &config.env))
    }
}

impl Environments for Compiled {
    fn spaces(&mut self, config: &EnvConfig) -> Result<Spaces> {
        config.ensure_no_python_settings()?;
        Ok(self.layout().spaces.clone())
    }

    fn make(&mut self, config: &Config, purpose: Purpose) -> Result<Box<dyn VectorEnv>> {
        let (layout, copies) = (self.layout(), purpose.copies(config));
        if purpose == Purpose::Training {
            config.env.ensure_no_python_settings()?;
            let [_, totals @ ..] = config.log.of_info();
            check::unused(&totals, "on a compiled environment; keep the total in its state")?;
            let is_missing = |key: &&String| layout.values.iter().all(|(name, _)| name != *key);
            if let Some(key) = config.log.info_keys.iter().find(is_missing) {
                let problem = format_args!("has {key:?}, which this compiled environment lacks");
                return Err(Error::setting("log.info_keys", problem));
            }
        }
        machine::ensure_fits(copies as u128 * layout.state_size as u128, "env.n_envs")?;

        let limit = config.env.max_episode_steps.or(self.time_limit);
        let env = Copies::new(self.clone(), copies, limit).on_threads(config.thread_count());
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
