//! Task embeddings (Hausman et al. 2018): one policy for many tasks, told which by a latent z that is
//! drawn once an episode. It is paid for behaving so that z can be inferred from what it does.

mod inference;

use rollick_graph::Tensor;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use inference::Inference;

use crate::Result;
use crate::context::{Context, Family};
use crate::network::{Activation, EmbeddingShape, Layer, NetworkOutput};
use crate::regularizer::{Loss, Predictions, Regularizer};
use crate::settings::check;

/// The bound on −log q, if it is clipped.
const SURPRISAL_LIMIT: f32 = 3.0;

/// The settings of a task embedding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TaskEmbedding {
    /// The numbers in a latent.
    pub size: usize,
    /// The hidden layers of the encoder, p(z | task).
    pub hidden: Vec<usize>,
    /// The encoder's deviation at the start.
    pub deviation: f64,
    /// Its limit.
    pub max_deviation: f64,
    /// The weight of the encoder's entropy in the objective.
    pub encoder_entropy_weight: f64,
    /// The weight of the policy's entropy in the reward.
    pub policy_entropy_weight: f64,
    /// The weight of log q(z | window) in the reward.
    pub inference_weight: f64,
    /// Keep −log q within ±3.
    pub clip_inference: bool,
    /// Pass both entropies and −log q through softplus, which keeps them positive.
    pub softplus: bool,
    /// The observations in a window, from a step's own on.
    pub window: usize,
    /// Put the actions in the window too.
    pub window_has_actions: bool,
    /// The hidden layers of the inference network, q.
    pub inference_hidden: Vec<usize>,
    /// The step size of q's Adam.
    pub inference_learning_rate: f64,
    /// q's passes over each rollout.
    pub inference_epochs: usize,
    /// Windows in each of q's steps.
    pub inference_batch_size: usize,
}

impl Default for TaskEmbedding {
    fn default() -> Self {
        Self {
            size: 2,
            hidden: vec![20, 20],
            deviation: 0.1,
            max_deviation: 0.2,
            encoder_entropy_weight: 1e-3,
            policy_entropy_weight: 1e-3,
            inference_weight: 0.05,
            clip_inference: false,
            softplus: false,
            window: 6,
            window_has_actions: false,
            inference_hidden: vec![20, 20],
            inference_learning_rate: 1e-3,
            inference_epochs: 10,
            inference_batch_size: 256,
        }
    }
}

impl TaskEmbedding {
    pub(crate) fn validate(&self, context: Context<'_>) -> Result<()> {
        let (key, algo) = (|name| format!("task_embedding.{name}"), context.algo);
        let problem = format!("is for policy gradients such as ppo and trpo, not for {algo}");
        check::that(context.family == Family::PolicyGradient, "task_embedding", problem)?;
        check::that(context.env.tasks.len() > 1, "task_embedding", "needs two or more env.tasks")?;
        check::that(
            context.network.heads == 1,
            "network.heads",
            "must be 1 with a task embedding",
        )?;

        for (name, widths) in
            [("hidden", &self.hidden), ("inference_hidden", &self.inference_hidden)]
        {
            Layer::validate_all(&Activation::Tanh.after_each(widths), &key(name))?;
        }
        check::within(&key("size"), self.size, 1..=1_024)?;
        check::within(&key("max_deviation"), self.max_deviation, 1e-6..=1e6)?;
        check::within(&key("deviation"), self.deviation, 1e-6..=self.max_deviation)?;
        check::finite(&key("encoder_entropy_weight"), self.encoder_entropy_weight)?;
        check::finite(&key("policy_entropy_weight"), self.policy_entropy_weight)?;
        check::finite(&key("inference_weight"), self.inference_weight)?;
        check::within(&key("window"), self.window, 1..=1_024)?;
        check::non_negative(&key("inference_learning_rate"), self.inference_learning_rate)?;
        check::within(&key("inference_epochs"), self.inference_epochs, 1..=10_000)?;
        check::count(&key("inference_batch_size"), self.inference_batch_size as u64)
    }

    pub(crate) fn shape(&self) -> EmbeddingShape {
        let deviations = [self.deviation, self.max_deviation];
        EmbeddingShape { size: self.size, hidden: self.hidden.clone(), deviations }
    }

    /// What is added to the task's reward.
    fn reward(&self, log_q: Tensor, policy_entropy: Tensor) -> Tensor {
        let surprisal = if self.clip_inference {
            (-log_q).clamp(-SURPRISAL_LIMIT, SURPRISAL_LIMIT)
        } else {
            -log_q
        };
        self.policy_entropy_weight as f32 * self.positive(policy_entropy)
            - self.inference_weight as f32 * self.positive(surprisal)
    }

    fn positive(&self, entropy: Tensor) -> Tensor {
        if self.softplus { entropy.softplus() } else { entropy }
    }
}

/// The encoder's entropy joins the policy's objective as any regulariser's loss does.
impl Regularizer for TaskEmbedding {
    fn losses(
        &self,
        Predictions { trained: NetworkOutput { embedding, .. }, .. }: &Predictions<'_>,
    ) -> Vec<Loss> {
        let value = self.positive(embedding.expect("an embedding").entropy()).batch_mean();
        vec![Loss {
            name: "task_embedding/encoder_entropy",
            weight: -self.encoder_entropy_weight,
            value,
        }]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Normal;
    use crate::network::tests::{assert_close, evaluate};

    fn reward(config: TaskEmbedding, miss: f32) -> [f32; 1] {
        evaluate(|| {
            let unit = Normal::of(Tensor::constant(&[0.4, 0.0]));
            let log_q = unit.log_prob(Tensor::constant(&[0.4 + miss]));
            (1.0 + config.reward(log_q, unit.entropy())).flatten()
        })
    }

    #[test]
    fn unit_gaussians_give_the_known_reward() {
        let default = TaskEmbedding::default;
        assert_close(&reward(default(), 0.0), &[0.955472]);
        assert_close(
            &reward(TaskEmbedding { clip_inference: true, ..default() }, 9.0),
            &[0.851419],
        );
        assert_close(&reward(TaskEmbedding { softplus: true, ..default() }, 0.0), &[0.938903]);
    }
}
