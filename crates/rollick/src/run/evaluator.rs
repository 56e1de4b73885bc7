//! Scoring a policy on episodes of its own, apart from training.

use rollick_env::{EnvError, Frame, Outcome, Report, VectorEnv, View};
use rollick_state::{Random, derive_seed, stream};

use super::environments::{Environments, Purpose};
use super::evaluation::Evaluation;
use crate::config::{Config, EvalConfig};
use crate::experience::CheckedEnv;
use crate::policy::{Choice, Memory, Policy};
use crate::settings::check;
use crate::{Error, Result};

/// An environment that is set aside for scoring policies.
pub struct Evaluator {
    /// Each task that is scored, with its environment.
    parts: Vec<(Option<usize>, CheckedEnv)>,
    uses_masks: bool,
}

/// One step of an episode that is being scored.
pub struct PlayedStep<'a> {
    pub episode: usize,
    pub observation: View<'a>,
    pub action: &'a [f32],
    pub reward: f64,
    pub outcome: Outcome,
}

/// Who looks on while episodes are played.
pub enum Watcher<'a> {
    Nobody,
    OfSteps(&'a mut dyn FnMut(PlayedStep<'_>)),
    OfPictures(&'a mut dyn FnMut(Frame) -> Result<()>),
}

impl Watcher<'_> {
    fn take_picture(&mut self, env: &mut CheckedEnv) -> Result<()> {
        let Self::OfPictures(show) = self else { return Ok(()) };
        // An environment that cannot render may refuse with an error of this library's.
        let as_ours =
            |error: EnvError| error.downcast().map_or_else(Error::Environment, |ours| *ours);
        let frame = env.env.render().map_err(as_ours)?;
        show(frame.ok_or_else(|| Error::Input("this environment draws no pictures".into()))?)
    }
}

impl Evaluator {
    /// Makes the environments that `config` scores a policy on.
    pub fn of(
        config: &Config,
        policy: &Policy,
        environments: &mut dyn Environments,
    ) -> Result<Self> {
        Self::make(config, policy, environments, false)
    }

    fn make(
        config: &Config,
        policy: &Policy,
        environments: &mut dyn Environments,
        is_filming: bool,
    ) -> Result<Self> {
        let (config, eval) = (config.for_evaluation(), config.eval.clone().unwrap_or_default());
        let (mut tasks, count) = (config.env.by_task(), config.env.tasks.len().max(policy.tasks()));
        if let Some(task) = eval.task {
            check::that(
                count > 0,
                "eval.task",
                "has no effect without env.tasks or network.heads",
            )?;
            check::within("eval.task", task, 0..=count - 1)?;
            tasks.retain(|env| env.task.is_none_or(|own| own == task));
            check::that(!tasks.is_empty(), "eval.task", "is not among env.tasks")?;
        }

        let purpose = match is_filming {
            true => Purpose::Filming,
            false => Purpose::Evaluation(eval.episodes.div_ceil(tasks.len())),
        };
        let parts = tasks.into_iter().map(|env| {
            let task = env.task.or(eval.task);
            let env = environments.make(&Config { env, ..config.clone() }, purpose)?;
            Ok((task, checked(env, policy)?))
        });
        Ok(Self { parts: parts.collect::<Result<_>>()?, uses_masks: config.env.action_masks })
    }

    /// Plays the episodes that `config` asks for, in environments that are made for them.
    pub fn once(
        config: &Config,
        policy: &mut Policy,
        environments: &mut dyn Environments,
        watcher: Watcher<'_>,
    ) -> Result<Evaluation> {
        let is_filming = matches!(watcher, Watcher::OfPictures(_));
        let mut evaluator = Self::make(config, policy, environments, is_filming)?;
        evaluator.watch(policy, &config.eval.clone().unwrap_or_default(), config.seed, watcher)
    }

    /// Plays `config.episodes` episodes, of which any tasks take turns. Each starts from its own
    /// seed, derived from `seed`, and is played to its end, so short episodes are not favoured.
    pub fn run(
        &mut self,
        policy: &mut Policy,
        config: &EvalConfig,
        seed: u64,
    ) -> Result<Evaluation> {
        self.watch(policy, config, seed, Watcher::Nobody)
    }

    fn watch(
        &mut self,
        policy: &mut Policy,
        config: &EvalConfig,
        seed: u64,
        watcher: Watcher<'_>,
    ) -> Result<Evaluation> {
        config.validate()?;
        let evaluation = Evaluation {
            returns: vec![0.0; config.episodes],
            lengths: vec![0; config.episodes],
            ..Evaluation::default()
        };
        let mut round =
            Round { config, seed, random: stream(seed, "eval/actions"), watcher, evaluation };

        let count = self.parts.len();
        for (index, (task, env)) in self.parts.iter_mut().enumerate() {
            let all = &policy.wrapper_statistics;
            let own = all.child(&task.unwrap_or(0).to_string());
            let statistics = if own.is_empty() { all } else { &own };
            env.env.adopt_statistics(statistics).map_err(Error::Environment)?;
            env.needs_masks = self.uses_masks && policy.needs_masks_on_reset();

            let task = task.filter(|_| policy.tasks() > 0);
            let mut chosen = task.map(|task| policy.choose(Choice::Task(task))).transpose()?;
            let episodes: Vec<_> = (index..config.episodes).step_by(count).collect();
            for episodes in episodes.chunks(env.copies()) {
                round.play(chosen.as_mut().unwrap_or(policy), env, episodes)?;
            }
        }
        Ok(round.evaluation)
    }
}

fn checked(env: Box<dyn VectorEnv>, policy: &Policy) -> Result<CheckedEnv> {
    let (ours, theirs) = (policy.spaces(), env.spaces());
    match ours.suit(theirs) {
        true => Ok(CheckedEnv::new(env)),
        false => {
            Err(Error::Input(format!("the policy is for {ours}, but the environment has {theirs}")))
        }
    }
}

/// An evaluation in progress.
struct Round<'a, 'b> {
    config: &'a EvalConfig,
    seed: u64,
    random: Random,
    watcher: Watcher<'b>,
    evaluation: Evaluation,
}

impl Round<'_, '_> {
    /// Plays some episodes side by side, at most one in each copy.
    fn play(
        &mut self,
        policy: &mut Policy,
        env: &mut CheckedEnv,
        episodes: &[usize],
    ) -> Result<()> {
        let seed = |episode| derive_seed(self.seed, &format!("eval/{episode}"));
        env.reset(&episodes.iter().cycle().take(env.copies()).map(seed).collect::<Vec<_>>())?;
        self.watcher.take_picture(env)?;

        let (evaluation, mut memory) = (&mut self.evaluation, Memory::default());
        let mut playing: Vec<_> = (0..episodes.len()).collect();
        for _ in 0..self.config.max_steps {
            policy.allow_all_unless_masked(&mut env.step.observations);
            let actions = match self.config.deterministic {
                true => policy.act(&env.step.observations, &mut memory)?,
                false => policy.sample(&env.step.observations, &mut memory, &mut self.random)?,
            };
            let wants_steps = matches!(self.watcher, Watcher::OfSteps(_));
            let before = wants_steps.then(|| env.step.observations.clone());
            env.advance(actions)?;
            self.watcher.take_picture(env)?;

            let (step, width) = (&env.step, actions.len() / env.copies());
            let counts =
                |report: &&Report| report.key == Report::SUCCESS && playing.contains(&report.copy);
            for Report { copy, value, .. } in step.reports.iter().filter(counts) {
                let has_won = *value != 0.0 && step.outcomes[*copy].is_ending();
                *evaluation.successes.get_or_insert(0) += usize::from(has_won);
            }

            playing.retain(|&copy| {
                let (episode, reward, outcome) =
                    (episodes[copy], step.rewards[copy], step.outcomes[copy]);
                if outcome == Outcome::Idle {
                    // An agent that has yet to join has seen only placeholders.
                    memory.forget(copy, step.outcomes.len());
                    return true;
                }
                if let (Watcher::OfSteps(watcher), Some(before)) = (&mut self.watcher, &before) {
                    let (observation, action) =
                        (before.view(copy), &actions[copy * width..][..width]);
                    watcher(PlayedStep { episode, observation, action, reward, outcome });
                }
                evaluation.returns[episode] += reward;
                evaluation.lengths[episode] += 1;
                !outcome.is_ending()
            });
            if playing.is_empty() {
                break;
            }
        }
        evaluation.capped_episodes += playing.len();
        Ok(())
    }
}
