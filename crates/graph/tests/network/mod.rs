//! A recurrent CNN with every kind of layer, large enough that threads share all its work.

use rollick_graph::{
    Adam, Blueprint, Cell, Column, Element, Executor, NO_ROW, Optimizer, Program, Rows, Tensor,
    Values, Variable,
};

const SEQUENCES: usize = 70;
const STEPS: usize = 3;
const ROWS: usize = SEQUENCES * STEPS;
const FEATURES: usize = 512;
const SIZE: usize = 16;

pub struct Network {
    pub blueprint: Blueprint,
    pub weights: [Variable; 6],
    pixels: Column,
    rows: Vec<u32>,
    program: Program,
    adam: Optimizer,
}

impl Network {
    pub fn new(cell: Cell) -> Self {
        let mut blueprint = Blueprint::default();
        let group = blueprint.group("net");
        let shapes: [(&str, &[usize]); 6] = [
            ("conv", &[3, 3, 2, 16]),
            ("dense", &[FEATURES, 6 * 6 * 16]),
            ("gain", &[FEATURES]),
            ("input", &[cell.gates() * SIZE, FEATURES]),
            ("recurrent", &[cell.gates() * SIZE, SIZE]),
            ("bias", &[SIZE]),
        ];
        let weights = shapes.map(|(name, dims)| blueprint.variable(group, name, dims));
        // A small epsilon would turn the rounding of a gradient near zero into a whole step.
        let adam = blueprint.optimizer("adam", &[group], Adam { epsilon: 1e-3, ..Adam::default() });
        let pixels = blueprint.column(Element::U8, &[2, 12 * 12], ROWS);
        let state = blueprint.column(Element::F32, &[cell.state_width(SIZE)], ROWS);

        let program = blueprint.sequence_program(SEQUENCES, STEPS, |outputs| {
            let [conv, dense, gain, input, recurrent, bias] = weights.map(Variable::read);
            let image = (pixels.read() / 255.0).swap_axes().reshape(&[12, 12, 2]);
            let pooled = image.conv(conv, None, 1, 1).max_pool(3, 2, 1).flatten();
            let x = pooled.linear(dense, None).layer_norm(gain, gain).linear(input, None);

            let restart = Tensor::from(0.5).less(x.largest());
            let bias = (cell == Cell::Gru).then_some(bias);
            let (h, _) = x.recur(cell, recurrent, bias, state.read(), restart);
            outputs.gradients(adam, h.square().sum().batch_mean());
        });

        let rows = (0..ROWS as u32).map(|row| if row % 12 == 11 { NO_ROW } else { row }).collect();
        Self { blueprint, weights, pixels, rows, program, adam }
    }

    pub fn fill(&self, executor: &mut dyn Executor) {
        for weight in self.weights {
            let values = (0..weight.shape().size()).map(|index| 0.1 * (index as f32).sin());
            executor.write(weight, &values.collect::<Vec<_>>());
        }
        let bytes = (0..ROWS * self.pixels.shape().size()).map(|index| (index * index % 251) as u8);
        executor.write_rows(self.pixels, 0, Values::U8(&bytes.collect::<Vec<_>>()));
    }

    pub fn train(&self, executor: &mut dyn Executor) {
        for _ in 0..3 {
            executor.run(self.program, Rows::Indices(&self.rows));
            let norm = executor.descend(self.adam, 0.001);
            assert!(executor.settle_norms() && norm.get().unwrap().is_normal());
        }
    }
}
