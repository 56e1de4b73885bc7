//! The programs with which a policy answers questions.

use std::sync::Arc;

use rollick_env::Space;
use rollick_graph::{Blueprint, Column, Element, Program, Tensor};

use super::memory::MemoryLayout;
use crate::Result;
use crate::network::{
    Builder, FindModule, Modules, Network, ObservationColumns, PolicySpec, Question, permuted,
};

/// Larger batches are taken in turns of this many rows, or fewer if the rows are long.
const MAX_ROWS: usize = 256;
const MAX_NUMBERS: usize = 1 << 20;

/// A policy's declarations, before any memory is allocated.
#[derive(Clone)]
pub struct PolicyDesign {
    pub spec: PolicySpec,
    pub blueprint: Blueprint,
    pub network: Arc<dyn Network>,
    pub modules: Modules,
    pub rows: usize,
    pub observations: ObservationColumns,
    pub act: Query,
    pub sample: Query,
    pub value: Query,
    pub features: Query,
    pub feature_maps: Option<Query>,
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
    /// Whether the answer depends on which actions are legal.
    pub heeds_masks: bool,
}

impl PolicyDesign {
    pub fn new(spec: PolicySpec, find_module: FindModule<'_>) -> Result<Self> {
        let mut blueprint = Blueprint::default();
        let mut builder = Builder::new(&mut blueprint);
        builder.find_module = find_module;
        let (network, modules) = (spec.declare(&mut builder)?, builder.modules);
        let (preprocessor, action_width) = (network.preprocessor(), spec.spaces.action.size());
        let [whole, actors] = [true, false]
            .map(|with_critic| MemoryLayout::new(&*network, spec.env.frame_stack, with_critic));
        let map_width: usize =
            network.map_dims().iter().map(|dims| dims.iter().product::<usize>()).sum();
        let widths = [
            map_width,
            preprocessor.input.size(),
            network.noise_width(),
            network.feature_width(),
            whole.width(),
        ];
        let rows = (MAX_NUMBERS / widths.into_iter().fold(1, usize::max)).clamp(1, MAX_ROWS);

        let (space, flags) = (&spec.spaces.observation, preprocessor.mask_width);
        let observations = ObservationColumns::declare(&mut blueprint, space, flags, rows);
        let number = blueprint.column(Element::F32, &[], rows);
        let mut column = |width| blueprint.column(Element::F32, &[width], rows);
        let (noise, features) = (column(network.noise_width()), column(network.feature_width()));
        let (given, actions) = (column(action_width), column(action_width));
        let maps = (map_width > 0).then(|| column(map_width));
        let chances = network.has_probabilities().then(|| column(spec.spaces.action.width()));
        let [whole, actors] = [whole, actors].map(|layout| {
            let width = Some(layout.width()).filter(|&width| width > 0);
            (layout, width.map(|width| (column(width), column(width))))
        });

        let mut trace = |(layout, memory): &(MemoryLayout<'_>, Option<(Column, Column)>),
                         masks: Option<Column>,
                         argument,
                         answer,
                         question: &dyn Fn() -> Question| {
            let program = blueprint.program(rows, |outputs| {
                let (space, question) = (&spec.spaces.action, question());
                let legal = masks.map(|masks| match question {
                    Question::Export => from_flat_mask(masks.read(), space),
                    _ => masks.read(),
                });
                let before = memory.map(|(before, _)| before.read());
                let (result, remembered) =
                    layout.forward(observations.read(), legal, before, question);
                let result = match question {
                    Question::Export => within_exact_bounds(result, space),
                    Question::Probabilities => {
                        permuted(result, &space.flat_positions(|_, leaf| leaf.width()))
                    }
                    _ => result,
                };
                if let (Some((_, after)), Some(remembered)) = (*memory, remembered) {
                    outputs.store(after, remembered);
                }
                outputs.store(answer, result);
            });
            Query { program, argument, answer, memory: *memory, heeds_masks: true }
        };

        let exports = [None, observations.masks]
            .map(|masks| trace(&actors, masks, None, actions, &|| Question::Export));
        let mut query = |argument, answer, question: &dyn Fn() -> Question| {
            trace(&whole, observations.masks, argument, answer, question)
        };
        let values_actions = spec.model.values_choices() || spec.network.q_head;
        Ok(Self {
            act: query(None, actions, &|| Question::Act),
            sample: query(Some(noise), actions, &|| Question::Sample(noise.read())),
            value: Query {
                heeds_masks: values_actions,
                ..query(None, number, &|| Question::Value)
            },
            features: Query { heeds_masks: false, ..query(None, features, &|| Question::Features) },
            feature_maps: maps.map(|maps| Query {
                heeds_masks: false,
                ..query(None, maps, &|| Question::FeatureMaps)
            }),
            log_prob: network
                .has_density()
                .then(|| query(Some(given), number, &|| Question::LogProb(given.read()))),
            probabilities: chances.map(|chances| query(None, chances, &|| Question::Probabilities)),
            exports,
            spec,
            blueprint,
            network,
            modules,
            rows,
            observations,
        })
    }
}

/// The network's mask, from one in Gymnasium's order.
fn from_flat_mask(mask: Tensor, space: &Space) -> Tensor {
    let positions = space.flat_mask_positions();
    let mut order = Vec::from_iter(0..positions.len());
    order.sort_by_key(|&flag| positions[flag]);
    permuted(mask, &order)
}

/// Networks clip to the nearest `f32`, which may lie outside a bound that is a double.
fn within_exact_bounds(action: Tensor, space: &Space) -> Tensor {
    let leaves = space.leaves("");
    let bounds =
        leaves.iter().flat_map(|(_, leaf)| (0..leaf.size()).map(|index| leaf.bounds(index)));
    let is_exact =
        |(low, high): (f64, f64)| f64::from(low as f32) >= low && f64::from(high as f32) <= high;
    if bounds.clone().all(is_exact) {
        return action;
    }

    let at_least =
        |low: f64| if f64::from(low as f32) < low { (low as f32).next_up() } else { low as f32 };
    let (low, high): (Vec<_>, Vec<_>) =
        bounds.map(|(low, high)| (at_least(low), -at_least(-high))).unzip();
    action.clamp(Tensor::constant(&low), Tensor::constant(&high))
}
