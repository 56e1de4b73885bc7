//! The programs with which a policy answers questions.

use std::sync::Arc;

use rollick_env::Spaces;
use rollick_graph::{Blueprint, Column, Element, Program};
use serde::{Deserialize, Serialize};

use super::memory::Recall;
use crate::Result;
use crate::config::{Config, EnvConfig, Family, NetworkConfig, NoiseConfig, TaskEmbedding};
use crate::network::{AddOns, Builder, Model, Network, ObservationColumns, Question};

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
    pub model: Model,
    pub noise: NoiseConfig,
    pub has_critic: bool,
    pub add_ons: AddOns,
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
            model: config.algo.demands().model,
            has_critic: config.algo.family() != Family::Imitation,
            noise: config.noise.clone(),
            add_ons: AddOns {
                embedding: config.task_embedding.as_ref().map(TaskEmbedding::shape),
                ..config.regularizer.add_ons()
            },
            has_met_masks: false,
        }
    }
}

/// A policy's declarations, before any memory is allocated.
#[derive(Clone)]
pub struct PolicyDesign {
    pub spec: PolicySpec,
    pub blueprint: Blueprint,
    pub network: Arc<dyn Network>,
    pub rows: usize,
    pub observations: ObservationColumns,
    pub act: Query,
    pub sample: Query,
    pub value: Query,
    pub features: Query,
    pub log_prob: Option<Query>,
    pub probabilities: Option<Query>,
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
        let network = Model::declare(&mut Builder::new(&mut blueprint), &spec)?;
        let (senses, action_width) = (network.senses(), spec.spaces.action.size());
        let [whole, actors] = [true, false]
            .map(|with_critic| Recall::new(&*network, spec.env.frame_stack, with_critic));
        let widths =
            [senses.input.size(), network.noise_width(), network.feature_width(), whole.width()];
        let rows = (MAX_NUMBERS / widths.into_iter().fold(1, usize::max)).clamp(1, MAX_ROWS);

        let (space, flags) = (&spec.spaces.observation, senses.mask_width);
        let observations = ObservationColumns::declare(&mut blueprint, space, flags, rows);
        let number = blueprint.column(Element::F32, &[], rows);
        let mut column = |width| blueprint.column(Element::F32, &[width], rows);
        let (noise, features) = (column(network.noise_width()), column(network.feature_width()));
        let (given, actions) = (column(action_width), column(action_width));
        let chances = network.has_probabilities().then(|| column(spec.spaces.action.width()));
        let [whole, actors] = [whole, actors].map(|recall| {
            let width = Some(recall.width()).filter(|&width| width > 0);
            (recall, width.map(|width| (column(width), column(width))))
        });

        let mut trace = |(recall, memory): &(Recall<'_>, Option<(Column, Column)>),
                         masks: Option<Column>,
                         argument,
                         answer,
                         question: &dyn Fn() -> Question| {
            let program = blueprint.program(rows, |outputs| {
                let (legal, before) =
                    (masks.map(Column::read), memory.map(|(before, _)| before.read()));
                let (result, remembered) =
                    recall.forward(observations.read(), legal, before, question());
                if let (Some((_, after)), Some(remembered)) = (*memory, remembered) {
                    outputs.store(after, remembered);
                }
                outputs.store(answer, result);
            });
            Query { program, argument, answer, memory: *memory }
        };

        let exports = [None, observations.masks]
            .map(|masks| trace(&actors, masks, None, actions, &|| Question::Export));
        let mut query = |argument, answer, question: &dyn Fn() -> Question| {
            trace(&whole, observations.masks, argument, answer, question)
        };
        Ok(Self {
            act: query(None, actions, &|| Question::Act),
            sample: query(Some(noise), actions, &|| Question::Sample(noise.read())),
            value: query(None, number, &|| Question::Value),
            features: query(None, features, &|| Question::Features),
            log_prob: network
                .has_density()
                .then(|| query(Some(given), number, &|| Question::LogProb(given.read()))),
            probabilities: chances.map(|chances| query(None, chances, &|| Question::Probabilities)),
            exports,
            spec,
            blueprint,
            network,
            rows,
            observations,
        })
    }
}
