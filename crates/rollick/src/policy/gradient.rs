//! The gradient of log π, for methods that are built outside the library.

use rollick_env::Batch;
use rollick_graph::{Column, Executor, Variable, gradients};

use super::design::Query;
use super::memory::{Memory, MemoryLayout};
use super::trained::{Gradient, Policy};
use crate::Result;
use crate::network::{Builder, Question, variables};

impl Policy {
    /// ∇ log π of the actions, summed over the batch, for each of the actor's weights by name.
    /// A memory counts as given: no gradient flows into earlier steps.
    pub fn log_prob_gradient(
        &mut self,
        observations: &Batch,
        memory: &Memory,
        actions: &[f32],
    ) -> Result<Vec<(String, Vec<f32>)>> {
        self.log_prob(observations, memory, actions)?;
        let mut gradient = self.gradient.take().unwrap_or_else(|| Box::new(Gradient::of(self)));
        let Gradient { policy, totals } = &mut *gradient;

        self.copy_weights_to(policy);
        totals
            .iter()
            .for_each(|(_, total)| policy.executor.write(*total, &vec![0.0; total.shape().size()]));
        policy.log_prob(observations, memory, actions)?;

        let read =
            |(name, total): &(String, Variable)| (name.clone(), policy.executor.to_vec(*total));
        let slopes = totals.iter().map(read).collect();
        self.gradient = Some(gradient);
        Ok(slopes)
    }
}

impl Gradient {
    fn of(policy: &Policy) -> Self {
        let mut design = policy.design.clone();
        let (plain, blueprint) = (design.log_prob.expect("a density"), &mut design.blueprint);
        let mut weights = variables::weights(blueprint);
        weights.retain(|(name, _)| Builder::ACTOR.iter().any(|part| name.starts_with(part)));
        let totals: Vec<_> = weights
            .iter()
            .map(|(name, weight)| (name.clone(), blueprint.scratch(weight.shape().dims())))
            .collect();

        let (layout, columns) = (
            MemoryLayout::new(&*design.network, design.spec.env.frame_stack, true),
            &design.observations,
        );
        let program = blueprint.program(design.rows, |outputs| {
            let question = Question::LogProb(plain.argument.expect("the actions").read());
            let (legal, memory) =
                (columns.masks.map(Column::read), plain.memory.map(|(before, _)| before.read()));
            let (log_prob, _) = layout.forward(columns.read(), legal, memory, question);

            let weights: Vec<_> = weights.iter().map(|(_, weight)| weight.read()).collect();
            for ((_, total), slope) in totals.iter().zip(gradients(log_prob.batch_sum(), &weights))
            {
                outputs.assign(*total, total.read() + slope);
            }
        });

        design.log_prob = Some(Query { program, ..plain });
        Self { policy: Policy::allocate(design), totals }
    }
}
