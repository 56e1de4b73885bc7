//! What an actor-critic's value head estimates, and what follows from that.

use rollick_graph::{Tensor, Variable};

use super::distribution::Distribution;

#[derive(Clone, Copy)]
pub enum Valuation {
    /// V.
    State,
    /// Q for each discrete action, beside a policy that is learned.
    Actions,
    /// Q for each discrete action, on which the policy is ε-greedy.
    Greedy { epsilon: Variable },
}

impl Valuation {
    /// What the policy's distribution is made from, given the actor's outputs.
    pub fn logits(self, outputs: Tensor, legal: Tensor) -> Tensor {
        let Self::Greedy { epsilon } = self else { return outputs };
        // Even at ε = 1, the best action must be the mode.
        let epsilon = epsilon.read().clamp(1e-30, 1.0 - 1e-4);
        let is_best = legal.select(outputs, f32::MIN).argmax().one_hot(outputs.shape().size());
        let choices = legal.broadcast_to(outputs.shape()).sum().with_last_axis();
        ((1.0 - epsilon) * is_best + epsilon / choices).log()
    }

    /// V, given the head's outputs.
    pub fn of_state(self, values: Tensor, policy: &Distribution<'_>, legal: Tensor) -> Tensor {
        match self {
            Self::State => values.reshape(&[]),
            Self::Actions => (policy.parameters().exp() * values).sum(),
            Self::Greedy { .. } => legal.select(values, f32::MIN).largest(),
        }
    }

    /// What is regressed on the return that followed a raw action: V, or that action's Q.
    pub fn of_action(self, values: Tensor, action: Tensor) -> Tensor {
        match self {
            Self::State => values.reshape(&[]),
            Self::Actions | Self::Greedy { .. } => values.gather(action.reshape(&[])),
        }
    }

    pub fn epsilon(self) -> Option<Variable> {
        if let Self::Greedy { epsilon } = self { Some(epsilon) } else { None }
    }
}
