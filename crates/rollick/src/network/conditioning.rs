//! How a network is told of its task: by the head that acts, or by a latent (Hausman et al. 2018).

use rollick_graph::{Tensor, Variable};

use super::builder::Builder;
use super::config::Activation;
use super::dense::Dense;
use super::distribution::Normal;
use super::inputs::Inputs;
use super::spec::PolicySpec;
use super::stack::Stack;
use crate::Result;
use crate::settings::check;

/// The tasks' means start far enough apart to be told through the noise, and their deviations alike.
const LOG_STD_GAIN: f32 = 0.1;

/// What a finished policy has been told, as the first number of [`Conditioning::choice`].
#[derive(Clone, Copy)]
pub enum Chosen {
    Nothing,
    Task,
    Latent,
}

#[derive(Clone)]
pub struct Conditioning {
    /// The tasks, or the heads.
    pub count: usize,
    /// The numbers in a latent, or 0.
    pub latent_size: usize,
    /// Whether the environment has tasks. If not, each episode draws a head.
    pub follows_tasks: bool,
    /// What stands in for [`Inputs::condition`] outside training: [`Chosen`], a task and a latent.
    pub choice: Variable,
    encoder: Option<(Stack, Dense, [f32; 2])>,
}

/// What is known of each row's task.
#[derive(Clone, Copy)]
pub struct Condition {
    /// `[batch, count]`, one-hot.
    pub task: Tensor,
    /// p(z | task), and z.
    pub latent: Option<(Normal, Tensor)>,
}

impl Conditioning {
    /// Its weights are the actor's.
    pub(super) fn declare(builder: &mut Builder<'_>, spec: &PolicySpec) -> Result<Option<Self>> {
        let (heads, tasks, shape) =
            (spec.network.heads, spec.env.tasks.len(), &spec.add_ons.embedding);
        if heads == 1 && shape.is_none() {
            return Ok(None);
        }
        let problem = format!("must be 1, or {tasks} for a head to each of env.tasks");
        check::that(heads == 1 || tasks == 0 || heads == tasks, "network.heads", problem)?;

        let (count, latent_size) = (heads.max(tasks), shape.as_ref().map_or(0, |shape| shape.size));
        let encoder = shape.as_ref().map(|shape| -> Result<_> {
            let (name, layers) = ("actor.embedding", Activation::Tanh.after_each(&shape.hidden));
            let stack =
                Stack::declare(builder, name, "task_embedding.hidden", &layers, &[count], None)?;
            let head = builder.dense(&format!("{name}.head"), stack.width(), 2 * latent_size, 1.0);
            Ok((stack, head, shape.deviations.map(|deviation| deviation.ln() as f32)))
        });
        Ok(Some(Self {
            encoder: encoder.transpose()?,
            choice: builder.statistic("choice", 2 + latent_size, 0.0),
            follows_tasks: tasks > 0,
            count,
            latent_size,
        }))
    }

    pub(super) fn forward(&self, inputs: &Inputs) -> Condition {
        // A product with zero gives the choice a batch axis, in exports too.
        let chosen = || 0.0 * inputs.restart.reshape(&[1]) + self.choice.read();
        let task = inputs.condition.map_or_else(|| chosen().slice(1, 1), |row| row.slice(0, 1));
        let task = task.reshape(&[]).one_hot(self.count);

        let latent = self.embed(task).map(|distribution| {
            let z = match inputs.condition {
                // Rebuilding z from its noise gives the encoder a gradient, and starts ρ at 1.
                Some(row) => distribution.sample(row.slice(1, self.latent_size)),
                None => {
                    let is_given = chosen().slice(0, 1).equal(f32::from(Chosen::Latent as u8));
                    is_given.select(chosen().slice(2, self.latent_size), distribution.mean)
                }
            };
            (distribution, z)
        });
        Condition { task, latent }
    }

    /// Takes `[batch, 1]` numbers of tasks.
    pub fn mean_latent(&self, tasks: Tensor) -> Tensor {
        self.embed(tasks.reshape(&[]).one_hot(self.count)).expect("an embedding").mean
    }

    fn embed(&self, one_hot: Tensor) -> Option<Normal> {
        let (stack, head, [start, limit]) = self.encoder.as_ref()?;
        let raw = Normal::of(head.forward(stack.forward(one_hot, &mut Vec::new())));
        Some(Normal { log_std: (LOG_STD_GAIN * raw.log_std + *start).min(*limit), ..raw })
    }
}

impl Condition {
    /// For each row, the part that its task's head gave. The others get no gradient.
    pub(super) fn pick(condition: Option<Self>, mut parts: impl Iterator<Item = Tensor>) -> Tensor {
        let first = parts.next().expect("a head");
        parts.zip(1..).fold(first, |picked, (part, head)| {
            condition.expect("heads have tasks").task.slice(head, 1).select(part, picked)
        })
    }
}
