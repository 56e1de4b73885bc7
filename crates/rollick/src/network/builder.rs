//! Declaring weights, with a record of how each one starts.

use rollick_graph::{Blueprint, Executor, Group, Tensor, Variable};
use rollick_state::stream;

use super::orthogonal::orthogonal;

/// Declares variables, noting how to fill each once an executor exists.
pub struct Builder<'a> {
    pub blueprint: &'a mut Blueprint,
    /// Where new weights go.
    pub group: Group,
    /// Where values go that are fitted, rather than trained by gradients.
    pub statistics: Group,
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
    /// As a matrix whose columns are the last axis.
    Orthogonal {
        gain: f64,
    },
}

impl Builder<'_> {
    pub fn weight(&mut self, name: &str, dims: &[usize], start: Start) -> Variable {
        self.variable(self.group, name, dims, start)
    }

    pub fn statistic(&mut self, name: &str, len: usize, start: f32) -> Variable {
        self.variable(self.statistics, name, &[len], Start::Constant(start))
    }

    pub fn bias(&mut self, layer: &str, len: usize) -> Variable {
        self.weight(&format!("{layer}.bias"), &[len], Start::Constant(0.0))
    }

    pub fn dense(&mut self, name: &str, inputs: usize, outputs: usize, gain: f64) -> Dense {
        let start = Start::Orthogonal { gain };
        let weight = self.weight(&format!("{name}.weight"), &[outputs, inputs], start);
        Dense { weight, bias: self.bias(name, outputs) }
    }

    fn variable(&mut self, group: Group, name: &str, dims: &[usize], start: Start) -> Variable {
        let variable = self.blueprint.variable(group, name, dims);
        self.initializers.push(Initializer { name: name.to_owned(), variable, start });
        variable
    }
}

impl Initializer {
    /// Each variable has its own stream, so changing one layer leaves the others' start alone.
    pub fn apply(&self, executor: &mut dyn Executor, seed: u64) {
        let shape = self.variable.shape();
        let values = match self.start {
            Start::Constant(value) => vec![value; shape.size()],
            Start::Orthogonal { gain } => {
                let columns = *shape.dims().last().expect("a weight has axes");
                let mut random = stream(seed, &format!("init/{}", self.name));
                orthogonal(shape.size() / columns, columns, gain, &mut random)
            }
        };
        executor.write(self.variable, &values);
    }
}

/// A linear map of all of a row's numbers.
#[derive(Clone, Copy)]
pub struct Dense {
    weight: Variable,
    bias: Variable,
}

impl Dense {
    pub fn forward(&self, x: Tensor) -> Tensor {
        x.flatten().linear(self.weight.read(), Some(self.bias.read()))
    }
}
