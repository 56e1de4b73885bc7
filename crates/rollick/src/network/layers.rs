//! Dense layers, and the record of how each variable starts.

use std::f64::consts::SQRT_2;

use rollick_graph::{Blueprint, Executor, Group, Tensor, Variable};
use rollick_state::stream;

use super::Activation;
use super::orthogonal::orthogonal;

/// Declares variables, noting how to fill each once an executor exists.
pub struct Builder<'a> {
    pub blueprint: &'a mut Blueprint,
    pub weights: Group,
    pub initializers: Vec<Initializer>,
}

#[derive(Clone)]
pub struct Initializer {
    name: String,
    variable: Variable,
    start: Start,
}

#[derive(Clone, Copy)]
pub enum Start {
    Constant(f32),
    Orthogonal { gain: f64 },
}

impl Builder<'_> {
    pub fn variable(&mut self, group: Group, name: &str, dims: &[usize], start: Start) -> Variable {
        let variable = self.blueprint.variable(group, name, dims);
        self.initializers.push(Initializer { name: name.to_owned(), variable, start });
        variable
    }

    pub fn dense(&mut self, name: &str, inputs: usize, outputs: usize, gain: f64) -> Dense {
        let start = Start::Orthogonal { gain };
        Dense {
            weight: self.variable(
                self.weights,
                &format!("{name}.weight"),
                &[outputs, inputs],
                start,
            ),
            bias: self.variable(
                self.weights,
                &format!("{name}.bias"),
                &[outputs],
                Start::Constant(0.0),
            ),
        }
    }

    pub fn mlp(
        &mut self,
        name: &str,
        inputs: usize,
        widths: &[usize],
        activation: Activation,
    ) -> Mlp {
        let mut mlp = Mlp { layers: Vec::new(), activation, outputs: inputs };
        for (index, &width) in widths.iter().enumerate() {
            mlp.layers.push(self.dense(&format!("{name}.{index}"), mlp.outputs, width, SQRT_2));
            mlp.outputs = width;
        }
        mlp
    }
}

impl Initializer {
    /// Each variable has its own stream, so changing one layer leaves the others' start alone.
    pub fn apply(&self, executor: &mut dyn Executor, seed: u64) {
        let shape = self.variable.shape();
        let values = match self.start {
            Start::Constant(value) => vec![value; shape.size()],
            Start::Orthogonal { gain } => {
                let (rows, mut random) =
                    (shape.dims()[0], stream(seed, &format!("init/{}", self.name)));
                orthogonal(rows, shape.size() / rows, gain, &mut random)
            }
        };
        executor.write(self.variable, &values);
    }
}

#[derive(Clone, Copy)]
pub struct Dense {
    weight: Variable,
    bias: Variable,
}

impl Dense {
    pub fn forward(&self, x: Tensor) -> Tensor {
        x.linear(self.weight.read(), Some(self.bias.read()))
    }
}

/// Dense layers, each followed by the activation.
#[derive(Clone)]
pub struct Mlp {
    layers: Vec<Dense>,
    activation: Activation,
    pub outputs: usize,
}

impl Mlp {
    pub fn forward(&self, x: Tensor) -> Tensor {
        self.layers.iter().fold(x, |x, layer| match self.activation {
            Activation::Tanh => layer.forward(x).tanh(),
            Activation::Relu => layer.forward(x).relu(),
        })
    }
}
