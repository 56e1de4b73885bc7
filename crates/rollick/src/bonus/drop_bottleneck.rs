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
use crate::log::Metrics;
use crate::settings::check;
use model::Model;

struct Bottleneck {
    config: DropBottleneck,
    normalizer: Normalizer,
    model: Model,
    memories: EpisodeMemories,
    discriminator_fitting: Fitting,
    fitting: Fitting,
    /// For each feature, as the last update left them.
    drop_probabilities: Vec<f32>,
    entropies: Vec<f32>,
}

impl Method for DropBottleneck {
    fn validate(&self, table: &str) -> Result<()> {
        let is_unused = !self.joint && self.loss_weight != Self::default().loss_weight;
        check::unused_in(table, &[("loss_weight", is_unused)], "unless joint is true")
    }

    fn common_settings(&self) -> CommonSettings {
        self.common()
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        let (normalizer, rows) = (Normalizer::declare(setup), self.batch_size());
        let model = Model::declare(self, setup, &normalizer)?;

        let plan = MemoryPlan {
            capacity: self.memory_size,
            replacement: Replacement::Fifo,
            width: model.width(),
            keeps_first: false,
            comparisons: self.comparisons,
            compares_with_itself: self.nearest(),
        };
        let (embed, compare) =
            (|leaves: &[Tensor]| model.code(leaves), |a, b| model.dissimilarity(a, b));
        let memories = EpisodeMemories::declare(setup, &normalizer, plan, embed, compare);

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
            entropies: Vec::new(),
            normalizer,
            model,
            memories,
        }))
    }
}

impl Bonus for Bottleneck {
    fn is_episodic(&self) -> bool {
        true
    }

    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        self.memories.score(tools, transitions, scores, |_, all| {
            let score = match self.config.nearest() {
                // Less the comparison with itself, or else an agent is paid for standing still
                // until the discriminator can tell nothing apart.
                true => {
                    all[1..].iter().copied().reduce(f32::min).map_or(0.0, |least| least - all[0])
                }
                false => all.iter().sum::<f32>() / all.len().max(1) as f32,
            };
            Judgement { score, remembers: true }
        });
    }

    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()> {
        self.normalizer.adjust(tools.executor, past.fresh.iter().map(|each| each.next));
        self.memories.mark_stale();

        let passes = (self.config.n_epochs(), self.config.batch_size());
        in_passes(tools, past.fresh, passes, |tools, batch| {
            self.model.prepare(tools, batch);
            self.fitting.step(tools.executor, batch.len())?;
            // Before that step, these would let the discriminator learn the batch by heart, and
            // noise would then seem worth keeping.
            (0..self.config.discriminator_steps()).try_for_each(|_| {
                self.model.draw_masks(tools, batch.len());
                self.discriminator_fitting.step(tools.executor, batch.len())
            })
        })?;

        self.fitting.conclude(tools.executor, notes);
        self.drop_probabilities = self.model.drop_probabilities(tools.executor);
        self.entropies = tools.executor.to_vec(self.model.entropies);
        notes.set(
            "kept_features",
            self.drop_probabilities.iter().filter(|&&p| p < 0.5).count() as f64,
        );
        Ok(())
    }

    fn forget_episodes(&mut self) {
        self.memories.forget_all();
    }

    fn joint_weights(&self) -> Vec<Group> {
        if self.config.joint { self.model.weights.into() } else { Vec::new() }
    }

    fn joint_loss(&self) -> Option<Tensor> {
        self.config.joint.then(|| self.config.loss_weight as f32 * self.model.losses()[0].1)
    }

    fn stage(&mut self, tools: &mut Tools<'_>, rollout: &[Transition<'_>]) {
        self.model.prepare(tools, rollout);
        self.memories.mark_stale();
    }

    fn histograms(&self) -> Vec<(&'static str, &[f32])> {
        vec![("drop_probabilities", &self.drop_probabilities), ("entropies", &self.entropies)]
    }

    fn host_bytes(&self) -> u128 {
        self.memories.planned_bytes()
    }

    fn save(&self) -> State<'_> {
        let mut state = self.normalizer.save();
        state.put("drop_probabilities", &self.drop_probabilities);
        state.put("entropies", &self.entropies);
        state.put_child("memories", self.memories.save());
        state
    }

    /// Format 1 has no entropies, and in its transition mode no memories.
    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.drop_probabilities = state.get("drop_probabilities")?;
        if state.names().any(|name| name == "entropies") {
            self.entropies = state.get("entropies")?;
        }
        let memories = state.child("memories");
        if !memories.is_empty() {
            self.memories.restore(&memories)?;
        }
        self.normalizer.restore(state)
    }
}
