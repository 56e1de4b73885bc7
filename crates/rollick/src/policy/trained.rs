//! A network with its weights and normaliser: all that acting needs.

use std::fmt;

use rollick_env::{Batch, Spaces};
use rollick_graph::{Column, Cpu, Executor, Rows, Values, Variable};
use rollick_state::{Random, State};

use super::design::{PolicyDesign, Query};
use super::memory::Memory;
use crate::experience::ObservationCheck;
use crate::network::{Chosen, Module, ModuleRequest};
use crate::settings::EnvConfig;
use crate::{Error, Result};

/// A trained policy. Using it never changes it.
///
/// Its methods take a [`Batch`] of raw observations and the [`Memory`] of their episodes, and return
/// `[observation][number]` values that last until the next call. Acting moves the memory on.
/// Actions are in the environment's own units, and keep to the batch's masks. A policy that was
/// trained with masks refuses a batch without any.
///
/// ```
/// # use rollick::{Agent, Memory, NativeEnvironments, Policy, Recipe, Settings};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("policy.safetensors");
/// # let config = Recipe::find("ppo", "Pendulum-v1").unwrap().settings()?.resolve()?;
/// # Agent::new(config, &mut NativeEnvironments)?.policy().save(&path)?;
/// let mut policy = Policy::load(&path)?;
/// let mut memory = Memory::default(); // a new one for each episode
/// let action = policy.act_on(&[1.0, 0.0, 0.5], &mut memory)?;
/// assert!(action[0].abs() <= 2.0);
///
/// let evaluation = policy.evaluate(Settings::default(), &mut NativeEnvironments)?;
/// assert_eq!(evaluation.lengths, [200; 10]);
/// policy.export_onnx(path.with_extension("onnx"))?;
/// # Ok::<(), rollick::Error>(())
/// ```
pub struct Policy {
    pub(crate) design: PolicyDesign,
    pub(crate) executor: Cpu,
    /// The running statistics of the wrappers that it was trained behind.
    pub(crate) wrapper_statistics: State<'static>,
    check: ObservationCheck,
    noise: Vec<f32>,
    pub(super) answers: Vec<f32>,
    next_memory: Memory,
    /// Few programs ask for a gradient, so it is traced on first use.
    pub(super) gradient: Option<Box<Gradient>>,
}

/// A copy of a policy whose `log_prob` also adds up its gradient.
pub(super) struct Gradient {
    pub policy: Policy,
    pub totals: Vec<(String, Variable)>,
}

impl Policy {
    /// A policy whose weights are all still zero.
    pub(crate) fn allocate(design: PolicyDesign) -> Self {
        Self {
            executor: Cpu::new(&design.blueprint, 1),
            wrapper_statistics: State::default(),
            check: ObservationCheck::new(&design.spec.spaces),
            noise: Vec::new(),
            answers: Vec::new(),
            next_memory: Memory::default(),
            gradient: None,
            design,
        }
    }

    /// The spaces that the policy was trained on.
    pub fn spaces(&self) -> &Spaces {
        &self.design.spec.spaces
    }

    /// The environment that the policy was trained on.
    pub fn env(&self) -> &EnvConfig {
        &self.design.spec.env
    }

    /// The name of the algorithm that trained the policy.
    pub fn algo(&self) -> &str {
        &self.design.spec.algo
    }

    /// Whether acting reads each leaf of an observation. The others are for the critic alone.
    #[doc(hidden)]
    pub fn leaves_read(&self) -> Vec<bool> {
        let leaves = 0..self.design.observations.leaves.len();
        leaves.map(|leaf| self.design.network.actor_reads(leaf)).collect()
    }

    /// Whether it was trained with action masks, and so acts only with them.
    pub fn needs_masks(&self) -> bool {
        self.design.spec.has_met_masks
    }

    /// Whether it had masks from its first observation on, so that an environment must offer them.
    #[doc(hidden)]
    pub fn needs_masks_on_reset(&self) -> bool {
        self.design.spec.has_masks_on_reset
    }

    /// Whether acting depends on the [`Memory`].
    #[doc(hidden)]
    pub fn acts_on_memory(&self) -> bool {
        self.design.exports[0].memory.is_some()
    }

    /// The running statistics of the wrappers that it was trained behind.
    #[doc(hidden)]
    pub fn wrapper_statistics(&self) -> &State<'static> {
        &self.wrapper_statistics
    }

    /// The most likely actions.
    pub fn act(&mut self, observations: &Batch, memory: &mut Memory) -> Result<&[f32]> {
        self.ask(self.design.act, observations, memory, &[])?;
        std::mem::swap(memory, &mut self.next_memory);
        Ok(&self.answers)
    }

    /// Actions drawn from the policy's distribution, or with the noise that it explores by.
    pub fn sample(
        &mut self,
        observations: &Batch,
        memory: &mut Memory,
        random: &mut Random,
    ) -> Result<&[f32]> {
        let (network, mut noise) = (&self.design.network, std::mem::take(&mut self.noise));
        noise.resize(observations.copies() * network.noise_width(), 0.0);
        network.draw_noise(&mut self.executor, random, &mut noise);

        self.ask(self.design.sample, observations, memory, &noise)?;
        self.noise = noise;
        std::mem::swap(memory, &mut self.next_memory);
        Ok(&self.answers)
    }

    /// V, or Q at the greedy action, in the units of the rewards that it was trained on.
    pub fn value(&mut self, observations: &Batch, memory: &Memory) -> Result<&[f32]> {
        if !self.design.spec.has_critic {
            let algo = self.algo();
            return Err(Error::Input(format!("this policy has no value: {algo} trains no critic")));
        }
        self.ask(self.design.value, observations, memory, &[])
    }

    /// For discrete actions, the probability of each value of each choice, and of each bit.
    pub fn probabilities(&mut self, observations: &Batch, memory: &Memory) -> Result<&[f32]> {
        let Some(query) = self.design.probabilities else {
            let problem =
                "only an on-policy or cloned policy with discrete actions has probabilities";
            return Err(Error::Input(problem.into()));
        };
        self.ask(query, observations, memory, &[])
    }

    /// The actor's last hidden layer.
    pub fn features(&mut self, observations: &Batch, memory: &Memory) -> Result<&[f32]> {
        self.ask(self.design.features, observations, memory, &[])
    }

    /// The last feature map of each of the actor's CNNs, after its activation, one after another.
    pub fn feature_maps(&mut self, observations: &Batch, memory: &Memory) -> Result<&[f32]> {
        let Some(query) = self.design.feature_maps else {
            return Err(Error::Input(
                "this policy has no convolution, and so no feature map".into(),
            ));
        };
        self.ask(query, observations, memory, &[])
    }

    /// The height, width and channels of each of [`Policy::feature_maps`].
    pub fn feature_map_shapes(&self) -> Vec<[usize; 3]> {
        self.design.network.map_dims()
    }

    /// The log-probability of each action; for continuous ones, the log-density before clipping.
    pub fn log_prob(
        &mut self,
        observations: &Batch,
        memory: &Memory,
        actions: &[f32],
    ) -> Result<&[f32]> {
        let Some(query) = self.design.log_prob else {
            return Err(Error::Input(format!(
                "this {} policy is deterministic, and has no log_prob",
                self.algo()
            )));
        };
        let (space, rows) = (&self.spaces().action, observations.copies());
        if actions.len() != rows * space.size() {
            return Err(Error::Input("log_prob needs one action for each observation".into()));
        }
        if !space.admits(actions) {
            return Err(Error::Input(format!("log_prob was given an action outside {space}")));
        }
        self.ask(query, observations, memory, actions)
    }

    /// Every weight and normaliser statistic: its name, shape and row-major values.
    pub fn parameters(&self) -> impl Iterator<Item = (String, Vec<usize>, Vec<f32>)> {
        let variables = self.design.blueprint.named_variables();
        variables.map(|(name, variable)| {
            (name, variable.shape().dims().to_vec(), self.executor.to_vec(variable))
        })
    }

    /// Its PyTorch modules, each with its place and with its current weights as the initial ones.
    #[doc(hidden)]
    pub fn modules(&self) -> Vec<(ModuleRequest, Module)> {
        self.design.modules.with_weights(&self.design.blueprint, &self.executor)
    }

    /// Becomes like `source`, which is a later policy of the same run.
    #[doc(hidden)]
    pub fn follow(&mut self, source: &Self) {
        if self.design.spec == source.design.spec {
            source.copy_weights_to(self);
            self.wrapper_statistics.clone_from(&source.wrapper_statistics);
        } else {
            *self = source.clone();
        }
    }

    /// Says whether the leaves in `env.normalize_leaves` arrive normalised from now on.
    #[doc(hidden)]
    pub fn bypass_normalizer(&mut self, is_bypassed: bool) {
        let standardizers = self.design.network.preprocessor().standardizers();
        standardizers.for_each(|own| own.bypass(&mut self.executor, is_bypassed));
    }

    /// For an environment that has been trusted to offer masks wherever an action is illegal.
    pub(crate) fn allow_all_unless_masked(&self, batch: &mut Batch) {
        if self.needs_masks() && batch.masks().is_none() {
            batch.masks_mut(self.spaces().action.mask_width());
        }
    }

    pub(super) fn copy_weights_to(&self, other: &mut Self) {
        for (_, variable) in self.design.blueprint.named_variables() {
            other.executor.write(variable, &self.executor.to_vec(variable));
        }
    }

    fn ask(
        &mut self,
        query: Query,
        observations: &Batch,
        memory: &Memory,
        arguments: &[f32],
    ) -> Result<&[f32]> {
        let count = observations.copies();
        let memory_len = query.memory.map_or(0, |(before, _)| count * before.shape().size());
        self.check_input(observations, memory, memory_len).and(self.ensure_chosen())?;
        if query.heeds_masks && self.needs_masks() && observations.masks().is_none() {
            let problem = "this policy was trained with action masks, and was given none; pass them as \
                 action_masks, or allow every action with a mask of ones (action_masks=False in Python)";
            return Err(Error::Input(problem.into()));
        }

        self.answers.resize(count * query.answer.shape().size(), 0.0);
        self.next_memory.0.clone_from(&memory.0);
        self.next_memory.0.resize(memory_len, 0.0);

        let (executor, next_memory) = (&mut self.executor, &mut self.next_memory.0);
        for start in (0..count).step_by(self.design.rows) {
            let end = count.min(start + self.design.rows);
            let span = |column: Column| start * column.shape().size()..end * column.shape().size();

            self.design.observations.write(executor, 0, observations, start..end);
            if let Some(column) = query.argument {
                executor.write_rows(column, 0, Values::F32(&arguments[span(column)]));
            }
            if let Some((before, _)) = query.memory {
                executor.write_rows(before, 0, Values::F32(&next_memory[span(before)]));
            }

            executor.run(query.program, Rows::Range(0..end - start));
            executor.read_rows(query.answer, 0, &mut self.answers[span(query.answer)]);
            if let Some((_, after)) = query.memory {
                executor.read_rows(after, 0, &mut next_memory[span(after)]);
            }
        }
        Ok(&self.answers)
    }

    /// Heads that were drawn at random are alike, so the first will do. Tasks are not.
    pub(crate) fn ensure_chosen(&self) -> Result<()> {
        match self.design.network.conditioning().filter(|own| own.follows_tasks) {
            Some(own)
                if self.executor.to_vec(own.choice)[0] == f32::from(Chosen::Nothing as u8) =>
            {
                Err(Error::Input(format!(
                    "this policy has {} tasks; choose one with --task, or in Python with task= or for_task",
                    own.count
                )))
            }
            _ => Ok(()),
        }
    }

    fn check_input(&self, batch: &Batch, memory: &Memory, memory_len: usize) -> Result<()> {
        if !self.check.fits(batch) {
            return Err(Error::Input(format!(
                "the policy takes observations of {}",
                self.spaces().observation
            )));
        }
        if batch.masks().is_some() && self.design.observations.masks.is_none() {
            let problem =
                "this policy takes no action masks: it was trained with env.action_masks off";
            return Err(Error::Input(problem.into()));
        }
        if ![0, memory_len].contains(&memory.0.len()) {
            return Err(Error::Input(
                "the state is not one that this policy gave for a batch of this size".into(),
            ));
        }
        self.check.ensure_no_fault(batch)
    }
}

impl Clone for Policy {
    fn clone(&self) -> Self {
        let mut copy = Self::allocate(self.design.clone());
        self.copy_weights_to(&mut copy);
        copy.wrapper_statistics.clone_from(&self.wrapper_statistics);
        copy
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Policy");
        fields.field("algo", &self.algo()).field("env", &self.env().id).finish_non_exhaustive()
    }
}
