//! Drop-Bottleneck (Kim et al. 2021): learn to drop the features that say nothing of the next
//! observation, and reward codes that would not follow from the ones that the episode remembers.

pub mod config;
mod model;

use rollick_graph::{Adam, Group, Tensor};
use rollick_state::{State, StateError};

pub use config::DropBottleneck;

use super::model::{
    EpisodeMemories, Fitting, Judgement, MemoryPlan, Normalizer, Replacement, in_passes,
};
use super::settings::CommonSettings;
use super::setup::{Method, Setup};
use super::{Bonus, Past, Tools, Transition};
use crate::Result;
use crate::learning::RowProgram;
use crate::log::Metrics;
use crate::settings::check;
use config::DropMode;
use model::Model;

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
            Scoring::Transition(program) => {
                program.map(tools.executor, transitions, scores, |executor, batch| {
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
