//! The list of on-policy add-ons.

use super::add_on::AddOn;
use super::bonus_critic::BonusCritic;
use super::samples::Samples;
use super::task_embedding::{Inference, TaskEmbedding};
use crate::Result;
use crate::network::{ActorCritic, Builder};
use crate::regularizer::Regularizer;

/// The tables of the ones that are switched on.
#[derive(Clone, Copy)]
pub struct AddOnConfig<'a> {
    pub task_embedding: Option<&'a TaskEmbedding>,
}

impl AddOnConfig<'_> {
    /// Whether one of them reports how far an update moved the policy.
    pub(super) fn needs_kl(self) -> bool {
        self.task_embedding.is_some()
    }

    /// What they add to the algorithm's loss, each under its name.
    pub(super) fn regularizers(self) -> Vec<(&'static str, Box<dyn Regularizer>)> {
        Vec::from_iter(
            self.task_embedding.map(|own| ("task_embedding", Box::new(own.clone()) as _)),
        )
    }

    pub(super) fn declare(
        self,
        builder: &mut Builder<'_>,
        network: &ActorCritic,
        samples: &Samples,
        gamma: f64,
        seed: u64,
    ) -> Result<Vec<Box<dyn AddOn>>> {
        let mut add_ons = Vec::<Box<dyn AddOn>>::new();
        for stream in samples.bonuses.streams() {
            let critic = BonusCritic::declare(
                builder,
                stream,
                &network.preprocessor,
                &samples.rollout,
                seed,
            );
            add_ons.push(Box::new(critic?));
        }
        if let Some(embedding) = self.task_embedding {
            let inference = Inference::declare(builder, embedding, network, samples, gamma, seed);
            add_ons.push(Box::new(inference?));
        }
        Ok(add_ons)
    }
}
