//! What a function takes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::limits;
use crate::Shape;

/// The arguments of a [`Function`](crate::Function), in order. No two have the same name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// Tensors of `[batch, dims…]`, such as an observation or noise.
    pub inputs: Vec<Argument>,
    /// Tensors of `[dims…]` that all rows share, such as weights.
    pub parameters: Vec<Argument>,
}

/// An input or a parameter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    /// What the caller knows it by.
    pub name: String,
    /// The lengths of its fixed axes.
    pub dims: Vec<usize>,
}

impl Signature {
    /// Adds an input of `[batch, dims…]`.
    pub fn input(mut self, name: &str, dims: &[usize]) -> Self {
        self.inputs.push(Argument { name: name.into(), dims: dims.into() });
        self
    }

    /// Adds a parameter of `[dims…]`.
    pub fn parameter(mut self, name: &str, dims: &[usize]) -> Self {
        self.parameters.push(Argument { name: name.into(), dims: dims.into() });
        self
    }

    /// The inputs and then the parameters, each with whether it is batched.
    pub(super) fn arguments(&self) -> impl Iterator<Item = (&Argument, bool)> {
        let inputs = self.inputs.iter().map(|input| (input, true));
        inputs.chain(self.parameters.iter().map(|parameter| (parameter, false)))
    }

    /// The arguments' shapes, if the signature is valid.
    pub(super) fn shapes(&self) -> Result<Vec<Shape>, String> {
        limits::ARGUMENTS.check(self.arguments().count())?;

        let (mut shapes, mut names) = (Vec::new(), HashSet::new());
        for (Argument { name, dims }, batched) in self.arguments() {
            limits::NAME.check(name.len())?;
            if !names.insert(name) {
                return Err(format!("two arguments are named {name:?}"));
            }

            let in_argument = |reason| format!("argument {name:?}: {reason}");
            let shape = Shape::try_new(batched, dims).map_err(in_argument)?;
            limits::TENSOR.check(shape.size()).map_err(in_argument)?;
            shapes.push(shape);
        }
        Ok(shapes)
    }
}
