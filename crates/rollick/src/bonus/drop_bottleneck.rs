//! Drop-Bottleneck (Kim et al. 2021): learn to drop the features that say nothing of the next
//! observation, and reward codes that would not follow from the ones that the episode remembers.

mod model;

use rollick_graph::{Adam, Group, Tensor};
use rollick_state::{State, StateError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::Method;
use super::model::{
    EpisodeMemories, Fitting, Judgement, MemoryPlan, Normalizer, Replacement, Setup, in_passes,
    usual_encoders,
};
use super::settings::{CommonSettings, repeats, settings, width, width_or_zero};
use super::{Bonus, Past, Tools, Transition};
use crate::Result;
use crate::config::check;
use crate::learning::RowProgram;
use crate::network::Encoder;
use crate::run::Metrics;
use model::Model;

settings! {
    /// Drop-Bottleneck's settings.
    pub struct DropBottleneck {
        /// What a new observation is compared with.
        pub mode: DropMode = DropMode::Episodic,
        /// The weight of the compression, which is a mean over the features.
        pub beta: f64 = 0.001 => check::non_negative,
        /// The discriminator's own steps between two steps of the whole model.
        pub discriminator_steps: usize = 8 => width_or_zero,
        /// The most observations that an episode remembers. The oldest gives way.
        pub memory_size: usize = 2_000 => width,
        /// Add the loss to the policy's, under one optimiser. Updates then train only the
        /// discriminator.
        pub joint: bool = false,
        /// What the loss is multiplied by when it is joint.
        pub loss_weight: f64 = 1.0 => check::non_negative,
    }
    sized {
        /// What reads observations: by default a layer of 64, `small_cnn` or `nature_cnn`.
        encoder: Encoder = usual_encoders(64),
        /// The outputs of a linear layer after it: by default 16, 32, or 128 for large images.
        /// With 0, the encoder's outputs are the features.
        features: usize = [16, 32, 128] => width_or_zero,
        /// The masks that are drawn for each transition: by default 4, or 50 for large images.
        mask_samples: usize = [4, 4, 50] => repeats,
        /// Adam's step size: by default 1e-3, or 1e-4 for large images.
        learning_rate: f64 = [1e-3, 1e-3, 1e-4] => check::non_negative,
        /// Transitions in each gradient step: by default 128, or 512 for large images.
        batch_size: usize = [128, 128, 512] => width,
        /// Passes over each update's transitions: by default 1, or 2 for large images.
        n_epochs: usize = [1, 1, 2] => repeats,
    }
    common {
        weight: 0.005,
        normalize: Deviation,
        clip: f64::INFINITY,
        value_head: false,
        warm_up: 14_336,
        every_steps: 2_048,
    }
}

/// What a new observation is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DropMode {
    /// All that its episode remembers.
    Episodic,
    /// The observation before it, which needs no memory.
    Transition,
}

enum Scoring {
    Episodic(Box<EpisodeMemories>),
    Transition(RowProgram),
}

struct Bottleneck {
    config: DropBottleneck,
    normalizer: Normalizer,
    model: Model,
    scoring: Scoring,
    discriminator_fitting: Fitting,
    fitting: Fitting,
    drop_probabilities: Vec<f32>,
}

impl Method for DropBottleneck {
    fn validate(&self, table: &str) -> Result<()> {
        let default = Self::default();
        let is_unused =
            self.mode == DropMode::Transition && self.memory_size != default.memory_size;
        check::unused_in(table, &[("memory_size", is_unused)], "in the transition mode")?;
        let is_unused = !self.joint && self.loss_weight != default.loss_weight;
        check::unused_in(table, &[("loss_weight", is_unused)], "unless joint is true")
    }

    fn common_settings(&self) -> CommonSettings {
        self.common()
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        let (normalizer, rows) = (Normalizer::declare(setup), self.batch_size());
        let model = Model::declare(self, setup, &normalizer)?;

        let scoring = match self.mode {
            DropMode::Episodic => {
                let (capacity, replacement) = (self.memory_size, Replacement::Fifo);
                let plan =
                    MemoryPlan { capacity, replacement, width: model.width(), keeps_first: false };
                let (embed, compare) =
                    (|leaves: &[Tensor]| model.code(leaves), |a, b| model.strangeness(a, b));
                Scoring::Episodic(Box::new(EpisodeMemories::declare(
                    setup,
                    &normalizer,
                    plan,
                    embed,
                    compare,
                )))
            }
            DropMode::Transition => {
                Scoring::Transition(RowProgram::declare(setup.blueprint(), rows, 1, || {
                    model.own_strangeness()
                }))
            }
        };

        let (rule, weights) = ((Adam::default(), self.learning_rate()), model.weights);
        let own = if self.joint { &[] } else { &weights[..] };
        Ok(Box::new(Bottleneck {
            discriminator_fitting: Fitting::declare(
                setup,
                "discriminator_optimizer",
                &weights[1..],
                rule,
                rows,
                || vec![("loss", model.discriminator_loss())],
            ),
            fitting: Fitting::declare(setup, "optimizer", own, rule, rows, || model.losses()),
            config: self.clone(),
            drop_probabilities: Vec::new(),
            normalizer,
            model,
            scoring,
        }))
    }
}

impl Bottleneck {
    fn memories(&mut self) -> Option<&mut EpisodeMemories> {
        if let Scoring::Episodic(memories) = &mut self.scoring { Some(memories) } else { None }
    }
}

impl Bonus for Bottleneck {
    fn is_episodic(&self) -> bool {
        self.config.mode == DropMode::Episodic
    }

    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        match &mut self.scoring {
            Scoring::Episodic(memories) => {
                memories.score(tools, transitions, scores, |_, all| Judgement {
                    score: all.iter().sum::<f32>() / all.len().max(1) as f32,
                    remembers: true,
                })
            }
            Scoring::Transition(readout) => {
                readout.map(tools.executor, transitions, scores, |executor, batch| {
                    self.model.load(executor, batch);
                });
            }
        }
    }

    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()> {
        self.normalizer.adjust(tools.executor, past.fresh.iter().map(|each| each.next));
        self.memories().map(EpisodeMemories::outdate);

        let passes = (self.config.n_epochs(), self.config.batch_size());
        in_passes(tools, past.fresh, passes, |tools, batch| {
            self.model.prepare(tools, batch);
            self.fitting.step(tools.executor, batch.len())?;
            // Before that step, these would let the discriminator learn the batch by heart, and
            // noise would then seem worth keeping.
            (0..self.config.discriminator_steps).try_for_each(|_| {
                self.model.draw_masks(tools, batch.len());
                self.discriminator_fitting.step(tools.executor, batch.len())
            })
        })?;

        self.fitting.conclude(tools.executor, notes);
        self.drop_probabilities = self.model.drop_probabilities(tools.executor);
        notes.set(
            "kept_features",
            self.drop_probabilities.iter().filter(|&&p| p < 0.5).count() as f64,
        );
        Ok(())
    }

    fn forget_episodes(&mut self) {
        self.memories().map(EpisodeMemories::forget_all);
    }

    fn joint_weights(&self) -> Vec<Group> {
        if self.config.joint { self.model.weights.into() } else { Vec::new() }
    }

    fn joint_loss(&self) -> Option<Tensor> {
        self.config.joint.then(|| self.config.loss_weight as f32 * self.model.losses()[0].1)
    }

    fn stage(&mut self, tools: &mut Tools<'_>, rollout: &[Transition<'_>]) {
        self.model.prepare(tools, rollout);
        self.memories().map(EpisodeMemories::outdate);
    }

    fn histograms(&self) -> Vec<(&'static str, &[f32])> {
        vec![("drop_probabilities", &self.drop_probabilities)]
    }

    fn host_bytes(&self) -> u128 {
        if let Scoring::Episodic(memories) = &self.scoring { memories.planned_bytes() } else { 0 }
    }

    fn save(&self) -> State<'_> {
        let mut state = self.normalizer.save();
        state.put("drop_probabilities", &self.drop_probabilities);
        if let Scoring::Episodic(memories) = &self.scoring {
            state.put_child("memories", memories.save());
        }
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.drop_probabilities = state.get("drop_probabilities")?;
        self.memories().map_or(Ok(()), |memories| memories.restore(&state.child("memories")))?;
        self.normalizer.restore(state)
    }
}
