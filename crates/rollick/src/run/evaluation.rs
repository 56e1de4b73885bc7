//! Scoring a policy on episodes of its own, apart from training.

use rollick_env::{Report, VectorEnv};
use rollick_state::{derive_seed, stream};

use crate::config::{EvalConfig, Source, check};
use crate::experience::CheckedEnv;
use crate::{Config, Environments, Error, Memory, Metrics, Policy, Purpose, Result, Settings};

/// The settings that bear on scoring a finished policy.
const CHANGEABLE: &[&str] = &[
    "seed",
    "env.id",
    "env.source",
    "env.kwargs",
    "env.max_episode_steps",
    "env.action_masks",
    "eval.episodes",
    "eval.deterministic",
    "eval.max_steps",
];

/// An environment that is set aside for scoring policies.
pub struct Evaluator {
    env: CheckedEnv,
}

/// The episodes of one evaluation.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Evaluation {
    /// Each episode's total reward.
    pub returns: Vec<f64>,
    /// Each episode's steps.
    pub lengths: Vec<u64>,
    /// Whether each episode succeeded, for those of which the environment said.
    pub successes: Vec<bool>,
    /// How many episodes were cut short at `eval.max_steps`.
    pub capped: usize,
}

impl Evaluator {
    /// Takes copies of an environment, which must suit `policy`.
    pub fn new(env: Box<dyn VectorEnv>, policy: &Policy) -> Result<Self> {
        if !policy.spaces().suit(env.spaces()) {
            let (ours, theirs) = (policy.spaces(), env.spaces());
            return Err(Error::Input(format!(
                "the policy is for {ours}, but the environment has {theirs}"
            )));
        }
        Ok(Self { env: CheckedEnv::new(env) })
    }

    /// Scores `policy` on the environment that it was trained on, with `changes` to that
    /// environment, the `[eval]` table or the seed.
    pub fn once(
        policy: &mut Policy,
        changes: Settings,
        environments: &mut dyn Environments,
    ) -> Result<Evaluation> {
        let (keys, mut env) = (changes.keys(), policy.env().clone());
        match changes.get("env.id").and_then(|id| id.as_str()) {
            None => env.ensure_safe_to_load()?,
            Some(id) if id == env.id && env.source != Source::Given => {}
            // The stored source and keywords are for the stored environment.
            Some(_) => (env.source, env.kwargs) = (Source::Auto, toml::Table::new()),
        }

        let mut settings = Settings::from(&Config { env, ..Config::default() });
        settings.merge(changes);
        let config = settings.resolve()?;

        for key in keys {
            let applies = CHANGEABLE.iter().any(|prefix| key.starts_with(prefix));
            check::that(
                applies,
                &key,
                format_args!("has no effect on an evaluation; these do: {}", CHANGEABLE.join(", ")),
            )?;
        }

        let eval = config.eval.clone().unwrap_or_default();
        let env = environments.make(&config, Purpose::Evaluation(eval.episodes))?;
        Self::new(env, policy)?.run(policy, &eval, config.seed)
    }

    /// Plays `config.episodes` episodes. Each starts from its own seed, derived from `seed`, and is
    /// played to its end, so short episodes are not favoured.
    pub fn run(
        &mut self,
        policy: &mut Policy,
        config: &EvalConfig,
        seed: u64,
    ) -> Result<Evaluation> {
        config.validate()?;
        let (copies, mut random) = (self.env.copies(), stream(seed, "eval/actions"));
        let mut evaluation = Evaluation {
            returns: vec![0.0; config.episodes],
            lengths: vec![0; config.episodes],
            ..Evaluation::default()
        };

        for first in (0..config.episodes).step_by(copies) {
            let seeds: Vec<_> = (first..first + copies)
                .map(|episode| derive_seed(seed, &format!("eval/{episode}")))
                .collect();
            self.env.reset(&seeds)?;

            let mut memory = Memory::default();
            let mut playing: Vec<_> = (0..copies.min(config.episodes - first)).collect();
            for _ in 0..config.max_steps {
                let observations = &self.env.step.observations;
                let actions = if config.deterministic {
                    policy.act(observations, &mut memory)
                } else {
                    policy.sample(observations, &mut memory, &mut random)
                };
                self.env.advance(actions?)?;

                let counts = |report: &&Report| {
                    report.key == Report::SUCCESS && playing.contains(&report.copy)
                };
                evaluation.successes.extend(
                    self.env.step.reports.iter().filter(counts).map(|report| report.value != 0.0),
                );
                playing.retain(|&copy| {
                    evaluation.returns[first + copy] += self.env.step.rewards[copy];
                    evaluation.lengths[first + copy] += 1;
                    !self.env.step.outcomes[copy].is_ending()
                });
                if playing.is_empty() {
                    break;
                }
            }
            evaluation.capped += playing.len();
        }
        Ok(evaluation)
    }
}

impl Evaluation {
    /// The mean of the returns.
    pub fn mean_return(&self) -> f64 {
        self.mean(self.returns.iter().copied())
    }

    /// The population deviation of the returns.
    pub fn std_return(&self) -> f64 {
        let mean = self.mean_return();
        self.mean(self.returns.iter().map(|total| (total - mean).powi(2))).sqrt()
    }

    /// The share of successes, if the environment reports them.
    pub fn success_rate(&self) -> Option<f64> {
        let wins = self.successes.iter().filter(|&&success| success).count();
        (!self.successes.is_empty()).then(|| wins as f64 / self.successes.len() as f64)
    }

    /// What to tell the user, if any episode was capped.
    pub fn cap_notice(&self) -> Option<String> {
        let (capped, longest) = (self.capped, self.lengths.iter().max()?);
        (capped > 0).then(|| format!("{capped} evaluation episodes had not ended after {longest} steps (eval.max_steps), and were cut short"))
    }

    pub(crate) fn report(&self, metrics: &mut Metrics) {
        metrics.set("eval/mean_reward", self.mean_return());
        metrics.set("eval/std_reward", self.std_return());
        metrics.set(
            "eval/mean_ep_length",
            self.mean(self.lengths.iter().map(|&length| length as f64)),
        );
        metrics.set("eval/success_rate", self.success_rate().unwrap_or(f64::NAN));
        metrics.set("eval/capped_episodes", self.capped as f64);
    }

    fn mean(&self, values: impl Iterator<Item = f64>) -> f64 {
        values.sum::<f64>() / self.returns.len() as f64
    }
}
