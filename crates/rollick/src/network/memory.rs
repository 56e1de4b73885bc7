//! Recurrent memory: an LSTM (Hochreiter and Schmidhuber 1997) or a GRU (Cho et al. 2014).

use rollick_graph::{Cell, Tensor, Variable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::builder::{Builder, Dense, Start};
use crate::Result;
use crate::config::check;

/// A recurrent layer between the encoder and the hidden layers. Each episode starts it at zero.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct MemoryConfig {
    /// The kind of cell.
    pub kind: MemoryKind,
    /// The number of units.
    pub size: usize,
    /// The steps that a gradient flows back through: 16 by default, and 200 for RDPG. The state
    /// itself lasts for the whole episode.
    pub sequence_length: Option<usize>,
}

/// The kind of cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MemoryKind {
    /// Long short-term memory.
    Lstm,
    /// Gated recurrent units.
    Gru,
}

impl Default for MemoryConfig {
    fn default() -> Self {
        Self { kind: MemoryKind::Lstm, size: 256, sequence_length: None }
    }
}

impl MemoryConfig {
    pub(super) fn validate(&self) -> Result<()> {
        check::within("network.memory.size", self.size, 1..=16_384)?;
        check::within(
            "network.memory.sequence_length",
            self.sequence_length.unwrap_or(1),
            1..=65_536,
        )
    }
}

#[derive(Clone)]
pub struct Recurrent {
    pub size: usize,
    cell: Cell,
    input: Dense,
    weight: Variable,
    /// A GRU's reset gate scales this bias, so it cannot join the input's.
    bias: Option<Variable>,
}

impl Recurrent {
    pub fn declare(
        builder: &mut Builder<'_>,
        name: &str,
        config: &MemoryConfig,
        inputs: usize,
    ) -> Self {
        let cell = match config.kind {
            MemoryKind::Lstm => Cell::Lstm,
            MemoryKind::Gru => Cell::Gru,
        };
        let (size, gates) = (config.size, cell.gates() * config.size);
        let start = Start::Orthogonal { gain: 1.0 };

        Self {
            size,
            cell,
            input: builder.dense(&format!("{name}.input"), inputs, gates, 1.0),
            weight: builder.weight(&format!("{name}.weight"), &[gates, size], start),
            bias: (config.kind == MemoryKind::Gru).then(|| builder.bias(name, size)),
        }
    }

    pub fn state_width(&self) -> usize {
        self.cell.state_width(self.size)
    }

    /// The output and the next state.
    pub fn forward(&self, x: Tensor, state: Tensor, restart: Tensor) -> (Tensor, Tensor) {
        let bias = self.bias.map(Variable::read);
        self.input.forward(x).recur(self.cell, self.weight.read(), bias, state, restart)
    }
}
