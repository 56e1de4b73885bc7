//! Recurrence, from PyTorch's equations.
//!
//! This history keeps each unit's arguments where the kernel's keeps their slopes, and derivatives
//! measure the slopes numerically. Only the state and the previous `h` are common to both.

use std::array;

use super::Operand;
use crate::cell::History;
use crate::{Cell, Op};

/// A unit's four pre-activations, then its memory.
type Arguments = [f64; 5];

/// The value of a recurrent operation, or nothing if `op` is of another kind.
pub fn evaluate(op: &Op, x: &[Operand], rows: usize, steps: usize) -> Option<Vec<f64>> {
    let layer = |cell, (weight, shape): Operand| Layer {
        cell,
        weight: weight.to_vec(),
        size: shape.width(),
        layout: History::of(cell, shape.width()),
        rows,
    };
    Some(match *op {
        Op::Unroll(cell) => layer(cell, x[1]).unroll(x, steps),
        Op::RecurBack(cell) => layer(cell, x[2]).back(x[0].0, x[1].0),
        Op::RecurTangent(cell) => layer(cell, x[2]).tangent(x[0].0, x[1].0),
        _ => return None,
    })
}

struct Layer {
    cell: Cell,
    weight: Vec<f64>,
    size: usize,
    layout: History,
    rows: usize,
}

impl Layer {
    /// A unit's `h` and its next memory.
    fn unit(&self, [a, b, c, d, memory]: Arguments) -> [f64; 2] {
        let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
        match self.cell {
            Cell::Lstm => {
                let memory = sigmoid(b) * memory + sigmoid(a) * c.tanh();
                [sigmoid(d) * memory.tanh(), memory]
            }
            Cell::Gru => {
                let candidate = (d + sigmoid(a) * c).tanh();
                [(1.0 - sigmoid(b)) * candidate + sigmoid(b) * memory; 2]
            }
        }
    }

    fn unroll(&self, operands: &[Operand], steps: usize) -> Vec<f64> {
        let Self { cell, size, layout, .. } = *self;
        let line = |which: usize, row: usize| {
            let (values, shape) = operands[which];
            &values[row * shape.size()..][..shape.size()]
        };

        let (mut histories, mut state) = (Vec::new(), Vec::new());
        for row in 0..self.rows {
            let (x, mut history) = (line(0, row), vec![0.0; layout.width]);
            if row % steps == 0 || line(3, row)[0] != 0.0 {
                state = line(2, row).to_vec();
                history[layout.restarted] = 1.0;
            }

            let product = self.times_weight(&state[..size]);
            for unit in 0..size {
                let memory = state.len() - size + unit;
                let at = |gate: usize| gate * size + unit;
                let both = |gate: usize| x[at(gate)] + product[at(gate)];
                let (third, fourth) = match cell {
                    Cell::Lstm => (both(2), both(3)),
                    Cell::Gru => (product[at(2)] + operands[4].0[unit], x[at(2)]),
                };

                let arguments = [both(0), both(1), third, fourth, state[memory]];
                [history[unit], history[memory]] = self.unit(arguments);
                history[layout.previous_h + unit] = state[unit];
                (0..5).for_each(|which| history[layout.slopes + at(which)] = arguments[which]);
            }
            state = history[..state.len()].to_vec();
            histories.extend(history);
        }
        histories
    }

    fn back(&self, g: &[f64], histories: &[f64]) -> Vec<f64> {
        let size = self.size;
        let mut out = vec![0.0; self.rows * 4 * size];
        let mut from_later = vec![[0.0; 2]; size];

        for (row, history) in histories.chunks(self.layout.width).enumerate().rev() {
            let out = &mut out[row * 4 * size..][..4 * size];
            for (unit, [dh, d_memory]) in from_later.iter_mut().enumerate() {
                let slopes = self.slopes(history, unit);
                let shares = slopes.map(|[h, m]| h * (*dh + g[row * size + unit]) + m * *d_memory);
                (0..4).for_each(|gate| out[gate * size + unit] = shares[gate]);
                *d_memory = shares[4];
            }

            for (unit, [dh, _]) in from_later.iter_mut().enumerate() {
                *dh = self.weight.chunks(size).zip(&*out).map(|(w, share)| w[unit] * share).sum();
            }
            if history[self.layout.restarted] != 0.0 {
                from_later.fill([0.0; 2]);
            }
        }
        out
    }

    fn tangent(&self, direct: &[f64], histories: &[f64]) -> Vec<f64> {
        let size = self.size;
        let (mut out, mut dh, mut d_memory) = (Vec::new(), vec![0.0; size], vec![0.0; size]);

        for (history, direct) in histories.chunks(self.layout.width).zip(direct.chunks(4 * size)) {
            if history[self.layout.restarted] != 0.0 {
                dh.fill(0.0);
                d_memory.fill(0.0);
            }

            let mut moves = [direct, &d_memory].concat();
            moves.iter_mut().zip(self.times_weight(&dh)).for_each(|(total, term)| *total += term);
            for unit in 0..size {
                let slopes = self.slopes(history, unit);
                [dh[unit], d_memory[unit]] = array::from_fn(|result| {
                    (0..5).map(|which| slopes[which][result] * moves[which * size + unit]).sum()
                });
            }
            out.extend(&dh);
        }
        out
    }

    /// The slopes of a unit's two results along each of its arguments.
    fn slopes(&self, history: &[f64], unit: usize) -> [[f64; 2]; 5] {
        const STEP: f64 = 1e-5;
        let arguments: Arguments =
            array::from_fn(|which| history[self.layout.slopes + which * self.size + unit]);

        array::from_fn(|which| {
            let [above, below] = [STEP, -STEP].map(|step| {
                let mut moved = arguments;
                moved[which] += step;
                self.unit(moved)
            });
            array::from_fn(|result| (above[result] - below[result]) / (2.0 * STEP))
        })
    }

    fn times_weight(&self, h: &[f64]) -> Vec<f64> {
        let dot = |row: &[f64]| row.iter().zip(h).map(|(w, h)| w * h).sum();
        self.weight.chunks(self.size).map(dot).collect()
    }
}
