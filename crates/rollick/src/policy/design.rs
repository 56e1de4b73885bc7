//! The programs with which a policy answers questions.

use rollick_env::Spaces;
use rollick_graph::{Blueprint, Column, Element, Program, Tensor};
use serde::{Deserialize, Serialize};

use super::memory::Recall;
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
    /// Whether continuous noise depends on the state.
    pub use_sde: bool,
    /// Whether training has met action masks, so that an export must ask for them.
    pub has_met_masks: bool,
}

impl PolicySpec {
    pub fn new(config: &Config, spaces: Spaces) -> Self {
        Self {
            algo: config.algo.name().to_owned(),
            env: config.env.for_acting(),
            network: config.network.clone(),
            spaces,
            use_sde: config.algo.demands().use_sde,
            has_met_masks: false,
        }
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
    pub act: Query,
    pub sample: Query,
    pub value: Query,
    pub features: Query,
    pub log_prob: Query,
    /// Acting with nothing of the critic's: without masks, and with them.
    pub exports: [Query; 2],
}

/// A program from observations, and perhaps one more column, to a column of answers.
#[derive(Clone, Copy)]
pub struct Query {
    pub program: Program,
    pub argument: Option<Column>,
    pub answer: Column,
    /// What is remembered before an observation and after it, if anything.
    pub memory: Option<(Column, Column)>,
}

impl PolicyDesign {
    pub fn new(spec: PolicySpec) -> Result<Self> {
        let mut blueprint = Blueprint::default();
        let network = ActorCritic::declare(&mut blueprint, &spec)?;
        let (family, depth) = (&network.actions, spec.env.frame_stack);
        let [whole, actors] =
            [true, false].map(|with_critic| Recall::new(&network, depth, with_critic));
        let widths =
            [network.input.size(), family.noise_width(), network.feature_width(), whole.width()];
        let rows = (MAX_NUMBERS / widths.into_iter().fold(1, usize::max)).clamp(1, MAX_ROWS);

        let (space, flags) = (&spec.spaces.observation, network.mask_width);
        let observations = ObservationColumns::declare(&mut blueprint, space, flags, rows);
        let number = blueprint.column(Element::F32, &[], rows);
        let mut column = |width| blueprint.column(Element::F32, &[width], rows);
        let (noise, features) = (column(family.noise_width()), column(network.feature_width()));
        let (given, actions) = (column(family.action_width()), column(family.action_width()));
        let [whole, actors] = [whole, actors].map(|recall| {
            let width = Some(recall.width()).filter(|&width| width > 0);
            (recall, width.map(|width| (column(width), column(width))))
        });

        type Compute<'a> = &'a dyn Fn(Prediction<'_>) -> Tensor;
        let mut trace = |(recall, memory): &(Recall<'_>, Option<(Column, Column)>),
                         masks: Option<Column>,
                         argument,
                         answer,
                         compute: Compute<'_>| {
            let program = blueprint.program(rows, |outputs| {
                let before = memory.map(|(before, _)| before.read());
                let (now, remembered) =
                    recall.forward(observations.read(), masks.map(Column::read), before);
                if let (Some((_, after)), Some(remembered)) = (*memory, remembered) {
                    outputs.store(after, remembered);
                }
                outputs.store(answer, compute(now));
            });
            Query { program, argument, answer, memory: *memory }
        };

        let mode: Compute<'_> = &|now| family.to_env(now.policy.mode());
        let exports =
            [None, observations.masks].map(|masks| trace(&actors, masks, None, actions, mode));
        let mut query = |argument, answer, compute: Compute<'_>| {
            trace(&whole, observations.masks, argument, answer, compute)
        };
        Ok(Self {
            act: query(None, actions, mode),
            sample: query(Some(noise), actions, &|now| family.to_env(now.sample(noise.read()))),
            value: query(None, number, &|now| now.value),
            features: query(None, features, &|now| now.features),
            log_prob: query(Some(given), number, &|now| now.policy.env_log_prob(given.read())),
            exports,
            spec,
            blueprint,
            network,
            rows,
            observations,
        })
    }
}
