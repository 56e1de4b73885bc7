//! A target network's weights, which trail the trained ones.

use rollick_graph::{Executor, Group};

#[derive(Clone, Copy)]
pub struct Target {
    weights: Group,
    trained: Group,
    tau: f32,
}

impl Target {
    pub fn new(weights: Group, trained: Group, tau: f64) -> Self {
        Self { weights, trained, tau: tau as f32 }
    }

    /// θ′ ← θ′ + τ (θ − θ′)
    pub fn follow(self, executor: &mut dyn Executor) {
        executor.blend(self.weights, self.trained, self.tau);
    }
}
