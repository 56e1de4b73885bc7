//! What lies between an encoder and a head: any memory, then the hidden layers.

use rollick_graph::Tensor;

use super::builder::Builder;
use super::encoder::EncoderPlan;
use super::layers::Layer;
use super::memory::{MemoryConfig, Recurrent};
use super::stack::Stack;
use crate::Result;

/// The settings of an actor or a critic.
pub struct TowerPlan<'a> {
    /// The table that its layers are in.
    pub table: &'a str,
    pub encoder: EncoderPlan<'a>,
    pub memory: Option<&'a MemoryConfig>,
    pub layers: Vec<Layer>,
}

#[derive(Clone)]
pub struct Tower {
    memory: Option<Recurrent>,
    pub layers: Stack,
}

impl Tower {
    pub fn declare(
        builder: &mut Builder<'_>,
        name: &str,
        plan: &TowerPlan<'_>,
        input: &[usize],
    ) -> Result<Self> {
        let TowerPlan { table, memory, layers, .. } = plan;
        let memory = memory.map(|config| {
            Recurrent::declare(builder, &format!("{name}.memory"), config, input.iter().product())
        });
        let input = memory.as_ref().map_or(input, |memory| std::slice::from_ref(&memory.size));
        let layers = Stack::declare(builder, name, &format!("{table}.layers"), layers, input)?;
        Ok(Self { memory, layers })
    }

    pub fn state_width(&self) -> Option<usize> {
        self.memory.as_ref().map(Recurrent::state_width)
    }

    /// The last hidden layer, flat. Any memory moves `state` on by a step.
    pub fn forward(
        &self,
        mut x: Tensor,
        state: Option<&mut Tensor>,
        restart: Tensor,
        maps: &mut Vec<Tensor>,
    ) -> Tensor {
        if let Some(memory) = &self.memory {
            let state = state.expect("a tower with memory is given its state");
            (x, *state) = memory.forward(x, *state, restart);
        }
        self.layers.forward(x, maps).flatten()
    }
}
