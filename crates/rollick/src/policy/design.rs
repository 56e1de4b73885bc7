//! The programs with which a policy answers questions.

use rollick_env::Spaces;
use rollick_graph::{Blueprint, Column, Element, Program, Tensor};
use serde::{Deserialize, Serialize};

use super::memory;
use crate::Result;
use crate::config::{Config, EnvConfig, NetworkConfig};
use crate::network::{ActorCritic, ObservationColumns, Prediction};

/// Larger batches are taken in turns of this many rows, or fewer if the rows are long.
const MAX_ROWS: usize = 256;
const MAX_NUMBERS: usize = 1 << 20;

/// Everything about a policy but its numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicySpec {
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

/// A policy's declarations, before any memory is allocated.
#[derive(Clone)]
pub struct PolicyDesign {
    pub spec: PolicySpec,
    pub blueprint: Blueprint,
    pub network: ActorCritic,
    pub rows: usize,
    pub observations: ObservationColumns,
    /// What the policy remembers before an observation and after it, if anything.
    pub memory: Option<(Column, Column)>,
    pub act: Query,
    pub sample: Query,
    pub value: Query,
    pub features: Query,
    pub log_prob: Query,
}

/// A program from observations, and perhaps one more column, to a column of answers.
#[derive(Clone, Copy)]
pub struct Query {
    pub program: Program,
    pub argument: Option<Column>,
    pub answer: Column,
}

impl PolicyDesign {
    pub fn new(spec: PolicySpec) -> Result<Self> {
        let mut blueprint = Blueprint::default();
        let network = ActorCritic::declare(&mut blueprint, &spec.spaces, &spec.env, &spec.network)?;
        let (family, depth) = (&network.actions, spec.env.frame_stack);
        let longest = network.input.size().max(family.noise_width()).max(network.feature_width());
        let rows = (MAX_NUMBERS / longest).clamp(1, MAX_ROWS);

        let observations =
            ObservationColumns::declare(&mut blueprint, &spec.spaces.observation, rows);
        let number = blueprint.column(Element::F32, &[], rows);
        let mut column = |width| blueprint.column(Element::F32, &[width], rows);
        let (noise, features) = (column(family.noise_width()), column(network.feature_width()));
        let (given, actions) = (column(family.action_width()), column(family.action_width()));
        let memory = memory::width(&spec.spaces.observation, depth)
            .map(|width| (column(width), column(width)));

        let mut query = |argument, answer, compute: &dyn Fn(Prediction<'_>) -> Tensor| {
            let program = blueprint.program(rows, |outputs| {
                let mut input = observations.read();
                if let Some((before, after)) = memory {
                    let remembered;
                    (input, remembered) = memory::stack_frames(&input, before.read(), depth);
                    outputs.store(after, remembered);
                }
                outputs.store(answer, compute(network.forward(&input)));
            });
            Query { program, argument, answer }
        };
        Ok(Self {
            act: query(None, actions, &|now| family.to_env(now.policy.mode())),
            sample: query(Some(noise), actions, &|now| {
                family.to_env(now.policy.sample(noise.read()))
            }),
            value: query(None, number, &|now| now.value),
            features: query(None, features, &|now| now.features),
            log_prob: query(Some(given), number, &|now| now.policy.env_log_prob(given.read())),
            spec,
            blueprint,
            network,
            rows,
            observations,
            memory,
        })
    }
}
