//! The pieces that the bonuses' models are made of.

mod actions;
mod columns;
mod fitting;
mod memories;
mod normalizer;

use rollick_env::Spaces;
use rollick_graph::Blueprint;

pub use actions::ActionCode;
pub use columns::{ObservationInput, TransitionColumns};
pub use fitting::{Fitting, in_passes};
pub use memories::{EpisodeMemories, Judgement, MemoryPlan, Replacement};
pub use normalizer::Normalizer;

use crate::config::Config;
use crate::network::{Builder, Embedder, Encoder, Layer};
use crate::{Error, Result};

/// What a bonus is declared with.
pub struct Setup<'a, 'b> {
    pub(crate) builder: &'a mut Builder<'b>,
    /// The key of its table.
    pub(crate) table: &'a str,
    pub(crate) config: &'a Config,
    pub(crate) spaces: &'a Spaces,
    pub(crate) joint_rows: Option<usize>,
}

impl Setup<'_, '_> {
    /// Where its variables, columns and programs go. Declaring should allocate nothing large.
    pub(crate) fn blueprint(&mut self) -> &mut Blueprint {
        self.builder.blueprint
    }

    /// The run's settings.
    pub fn config(&self) -> &Config {
        self.config
    }

    /// The spaces of transitions: the environment's, with frames stacked.
    pub fn spaces(&self) -> Spaces {
        let observation = self.spaces.observation.stacked(self.config.env.frame_stack);
        Spaces { observation, action: self.spaces.action.clone() }
    }

    /// The rows of a rollout, if the algorithm has a loss that a bonus can join.
    pub(crate) fn joint_rows(&self) -> Result<usize> {
        self.joint_rows.ok_or_else(|| {
            let (key, algo) = (format!("{}.joint", self.table), self.config.algo.name());
            let problem = format!("needs ppo, a2c or vpg: {algo} has no loss on a rollout to join");
            Error::setting(&key, problem)
        })
    }

    /// The rows that columns need, for minibatches and for any joint loss.
    pub(crate) fn rows(&self, batch_size: usize, is_joint: bool) -> Result<usize> {
        Ok(if is_joint { self.joint_rows()?.max(batch_size) } else { batch_size })
    }

    pub(crate) fn embedder(
        &mut self,
        name: &str,
        normalizer: &Normalizer,
        encoder: &Encoder,
        features: usize,
    ) -> Result<Embedder> {
        Embedder::declare(
            self.builder,
            (self.table, name),
            &normalizer.encodings,
            Some(encoder),
            features,
        )
    }
}

/// For each observations, an encoder that ends in a ReLU. For vectors it is one layer of `width`.
pub fn usual_encoders(width: usize) -> [Encoder; 3] {
    [
        Encoder::Layers(vec![Layer::Linear(width), Layer::Relu]),
        Encoder::SmallCnn,
        Encoder::NatureCnn,
    ]
}
