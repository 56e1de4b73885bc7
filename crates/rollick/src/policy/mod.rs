//! A network with its weights and normaliser: all that acting needs.

use std::path::Path;

use rollick_env::{Batch, Spaces};
use rollick_graph::{Blueprint, Column, Cpu, Element, Executor, Program, Rows, Values};
use rollick_state::Random;
use serde::{Deserialize, Serialize};

use crate::config::{Config, EnvConfig, NetworkConfig};
use crate::experience::ObservationCheck;
use crate::network::{ActorCritic, ObservationColumns};
use crate::run::{Saved, variables};
use crate::{Error, Result};

/// Larger batches are taken in turns of this many rows, or fewer if the rows are long.
const MAX_ROWS: usize = 256;
const MAX_NUMBERS: usize = 1 << 20;

/// Everything about a policy but its numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct PolicySpec {
    pub algo: String,
    pub env: EnvConfig,
    pub network: NetworkConfig,
    pub spaces: Spaces,
}

impl PolicySpec {
    pub fn new(config: &Config, spaces: Spaces) -> Self {
        let algo = config.algo.name().to_owned();
        Self { algo, env: config.env.for_acting(), network: config.network.clone(), spaces }
    }
}

/// A trained policy. Using it never changes it.
///
/// Its methods take a [`Batch`] of raw observations, and return `[observation][number]` values that
/// last until the next call. Actions are in the environment's own units.
pub struct Policy {
    pub(crate) design: PolicyDesign,
    pub(crate) executor: Cpu,
    check: ObservationCheck,
    noise: Vec<f32>,
    answers: Vec<f32>,
}

/// A policy's declarations, before any memory is allocated.
pub(crate) struct PolicyDesign {
    pub spec: PolicySpec,
    pub blueprint: Blueprint,
    pub network: ActorCritic,
    pub observations: ObservationColumns,
    pub act: Query,
    sample: Query,
    value: Query,
    features: Query,
    log_prob: Query,
    rows: usize,
}

/// A program from observations, and perhaps one more column, to a column of answers.
#[derive(Clone, Copy)]
pub(crate) struct Query {
    pub program: Program,
    argument: Option<Column>,
    answer: Column,
}

impl PolicyDesign {
    pub fn new(spec: PolicySpec) -> Result<Self> {
        let mut blueprint = Blueprint::default();
        let network = ActorCritic::declare(&mut blueprint, &spec.spaces, &spec.env, &spec.network)?;
        let family = &network.actions;
        let longest =
            spec.spaces.observation.size().max(family.noise_width()).max(network.feature_width());
        let rows = (MAX_NUMBERS / longest).clamp(1, MAX_ROWS);

        let observations =
            ObservationColumns::declare(&mut blueprint, &spec.spaces.observation, rows);
        let [noise, given, actions, features] = [
            family.noise_width(),
            family.action_width(),
            family.action_width(),
            network.feature_width(),
        ]
        .map(|width| blueprint.column(Element::F32, &[width], rows));
        let number = blueprint.column(Element::F32, &[], rows);

        let predict = || network.forward(&observations.read());
        let mut query = |argument, answer, compute: &dyn Fn() -> _| {
            let program = blueprint.program(rows, |outputs| outputs.store(answer, compute()));
            Query { program, argument, answer }
        };
        Ok(Self {
            act: query(None, actions, &|| family.to_env(predict().policy.mode())),
            sample: query(Some(noise), actions, &|| {
                family.to_env(predict().policy.sample(noise.read()))
            }),
            value: query(None, number, &|| predict().value),
            features: query(None, features, &|| predict().features),
            log_prob: query(Some(given), number, &|| predict().policy.env_log_prob(given.read())),
            spec,
            blueprint,
            network,
            observations,
            rows,
        })
    }

    /// A policy whose weights are all still zero.
    pub fn allocate(self) -> Policy {
        Policy {
            executor: Cpu::new(&self.blueprint, 1),
            check: ObservationCheck::new(&self.spec.spaces.observation),
            noise: Vec::new(),
            answers: Vec::new(),
            design: self,
        }
    }
}

impl Policy {
    /// Loads a policy file, a checkpoint, or a run folder's latest policy.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Saved::policy_at(path.as_ref())?.policy()
    }

    /// Writes a file that works on its own. Equal policies give equal bytes.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let state = variables::save(&self.design.blueprint, &self.executor);
        Saved::write(path.as_ref(), &self.design.spec, None, &state)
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

    /// The most likely actions.
    pub fn act(&mut self, observations: &Batch) -> Result<&[f32]> {
        self.ask(self.design.act, observations, &[])
    }

    /// Actions drawn from the policy's distribution.
    pub fn sample(&mut self, observations: &Batch, random: &mut Random) -> Result<&[f32]> {
        let (family, mut noise) = (&self.design.network.actions, std::mem::take(&mut self.noise));
        noise.resize(observations.copies() * family.noise_width(), 0.0);
        family.draw_noise(random, &mut noise);

        self.ask(self.design.sample, observations, &noise)?;
        self.noise = noise;
        Ok(&self.answers)
    }

    /// The critic's values, in the units of the rewards that it was trained on.
    pub fn value(&mut self, observations: &Batch) -> Result<&[f32]> {
        self.ask(self.design.value, observations, &[])
    }

    /// The actor's last hidden layer.
    pub fn features(&mut self, observations: &Batch) -> Result<&[f32]> {
        self.ask(self.design.features, observations, &[])
    }

    /// The log-probability of each action; for continuous ones, the log-density before clipping.
    pub fn log_prob(&mut self, observations: &Batch, actions: &[f32]) -> Result<&[f32]> {
        if actions.len() != observations.copies() * self.spaces().action.size() {
            return Err(Error::Input("log_prob needs one action for each observation".into()));
        }
        self.ask(self.design.log_prob, observations, actions)
    }

    /// Every weight and normaliser statistic: its name, shape and row-major values.
    pub fn parameters(&self) -> impl Iterator<Item = (String, Vec<usize>, Vec<f32>)> {
        let variables = self.design.blueprint.named_variables();
        variables.map(|(name, variable)| {
            (name, variable.shape().dims().to_vec(), self.executor.to_vec(variable))
        })
    }

    fn ask(&mut self, query: Query, observations: &Batch, arguments: &[f32]) -> Result<&[f32]> {
        self.check_observations(observations)?;
        let (count, width, executor) =
            (observations.copies(), query.answer.shape().size(), &mut self.executor);
        self.answers.resize(count * width, 0.0);

        for start in (0..count).step_by(self.design.rows) {
            let end = count.min(start + self.design.rows);
            self.design.observations.write(executor, 0, observations, start..end);
            if let Some(column) = query.argument {
                let width = column.shape().size();
                executor.write_rows(column, 0, Values::F32(&arguments[start * width..end * width]));
            }

            executor.run(query.program, Rows::Range(0..end - start));
            executor.read_rows(query.answer, 0, &mut self.answers[start * width..end * width]);
        }
        Ok(&self.answers)
    }

    fn check_observations(&self, batch: &Batch) -> Result<()> {
        if !self.check.fits(batch) {
            return Err(Error::Input(format!(
                "the policy takes observations of {}",
                self.spaces().observation
            )));
        }
        let fault = self.check.first_fault(batch, 0..batch.copies());
        fault.map_or(Ok(()), |(row, fault)| {
            Err(Error::Input(format!("observation {row} has {fault}")))
        })
    }
}
