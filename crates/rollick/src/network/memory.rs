//! Recurrent memory: an LSTM (Hochreiter and Schmidhuber 1997) or a GRU (Cho et al. 2014).

use rollick_graph::{Cell, Tensor, Variable};

use super::builder::{Builder, Start};
use super::config::{MemoryConfig, MemoryKind};
use super::dense::Dense;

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
