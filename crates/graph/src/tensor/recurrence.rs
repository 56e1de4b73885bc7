//! A recurrent cell along the batch's sequences.

use std::array;

use crate::tape::{self, Mode};
use crate::{Cell, Op, Tensor};

impl Tensor {
    /// Runs `cell` along each sequence, and gives `h` of `[batch, H]` and the state after each row.
    ///
    /// - `self` is the projected input with its biases, `[batch, gates × H]`.
    /// - `weight` is `[gates × H, H]`.
    /// - `bias` is a GRU's recurrent candidate bias, `[H]`. An LSTM has none.
    /// - `state` is `[batch, state width]`. A row starts from it at a sequence's first step and
    ///   wherever `restart`, of `[batch]`, is not zero. Other rows follow on from the step before.
    ///
    /// No gradient flows to `state`, or from the state returned.
    #[track_caller]
    pub fn recur(
        self,
        cell: Cell,
        weight: Self,
        bias: Option<Self>,
        state: Self,
        restart: Self,
    ) -> (Self, Self) {
        // A single step has no use for the history, but recording it checks the shapes.
        let operands = [&[self, weight, state, restart], bias.as_slice()].concat();
        let history = Self::apply(Op::Unroll(cell), &operands);

        if tape::mode() == (Mode::Program { steps: 1 }) {
            let state = state.stop_gradient();
            let (h, next) = match bias {
                None => lstm_step(self, weight, state),
                Some(bias) => gru_step(self, weight, bias, state),
            };
            return (h, next.stop_gradient());
        }

        let operands = [&[history, self, weight], bias.as_slice()].concat();
        let h = Self::apply_with_dims(Op::Recur(cell), &operands, &[weight.shape.width()]);
        (h, history.slice(0, state.shape.width()))
    }
}

// The sequence kernel does this arithmetic in this order, so acting and training agree to the bit.

fn lstm_step(x: Tensor, weight: Tensor, state: Tensor) -> (Tensor, Tensor) {
    let [h, c] = split(state);
    let [i, f, g, o] = split(x + h.linear(weight, None));

    let c = f.sigmoid() * c + i.sigmoid() * g.tanh();
    let h = o.sigmoid() * c.tanh();
    (h, Tensor::concat(&[h, c]))
}

fn gru_step(x: Tensor, weight: Tensor, bias: Tensor, h: Tensor) -> (Tensor, Tensor) {
    let [x_r, x_z, x_n] = split(x);
    let [h_r, h_z, h_n] = split(h.linear(weight, None));

    let (r, z) = ((x_r + h_r).sigmoid(), (x_z + h_z).sigmoid());
    let n = (x_n + r * (h_n + bias)).tanh();
    let h = n + z * (h - n);
    (h, h)
}

fn split<const N: usize>(x: Tensor) -> [Tensor; N] {
    let len = x.shape.width() / N;
    array::from_fn(|part| x.slice(part * len, len))
}
