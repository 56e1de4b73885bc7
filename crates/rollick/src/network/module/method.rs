//! Calling one of a module's functions.
//!
//! The name of each input says what it is: a field, such as `reward`, or `noise#N` for unit normals.
//! A function may also call back, as a loss does that runs the policy on a tensor of its own. It
//! then gives that tensor as a further output, and names its number: `policy.mode 1`.

use std::sync::Arc;

use rollick_graph::{Argument, Function, Tensor, Variable};

use super::request::Field;

/// Each costs a pass over the function while it is traced.
const MAX_CALLS: usize = 256;

/// A function with the variables that hold its parameters.
#[derive(Clone)]
pub struct Method {
    /// The numbers in a row of its result.
    pub size: usize,
    /// The unit normals that it takes for each row.
    pub noise_width: usize,
    function: Arc<Function>,
    variables: Vec<Variable>,
    inputs: Vec<Input>,
}

#[derive(Clone)]
enum Input {
    /// Where it starts in a row of noise.
    Noise(usize),
    /// With the outputs that are its arguments.
    Field(&'static str, Vec<usize>),
}

impl Method {
    /// Checks that the function reads only `fields`. It may come from a file.
    pub fn new(
        function: Arc<Function>,
        variables: &[Variable],
        fields: &[Field],
    ) -> Result<Self, String> {
        let (shapes, mut noise_width) = (function.output_shapes(), 0);
        if shapes.is_empty() || shapes.iter().any(|own| !own.is_batched() || own.dims().len() != 1)
        {
            return Err("it does not give a vector for each row".into());
        }

        let mut parse = |Argument { name, dims }: &Argument| {
            let &[size] = &dims[..] else { return None };
            if name.starts_with("noise#") {
                noise_width += size;
                return Some(Input::Noise(noise_width - size));
            }

            let mut words = name.split(' ');
            let field = words.next().and_then(|word| fields.iter().find(|own| own.name == word))?;
            let outputs: Vec<usize> = words.map(|word| word.parse().ok()).collect::<Option<_>>()?;
            let sizes = outputs.iter().map(|&output| Some(shapes.get(output)?.size()));
            let fits = size == field.size && sizes.eq(field.arguments.iter().copied().map(Some));
            fits.then_some(Input::Field(field.name, outputs))
        };
        let inputs = function.signature().inputs.iter().map(|input| {
            parse(input).ok_or_else(|| format!("it reads {:?}, which is not there", input.name))
        });
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;

        let is_call = |input: &&Input| matches!(input, Input::Field(_, own) if !own.is_empty());
        if inputs.iter().filter(is_call).count() > MAX_CALLS {
            return Err(format!("it asks the policy more than {MAX_CALLS} times"));
        }
        let (size, variables) = (shapes[0].size(), variables.into());
        Ok(Self { size, noise_width, function, variables, inputs })
    }

    pub fn reads(&self, field: &str) -> bool {
        self.inputs.iter().any(|input| matches!(input, Input::Field(own, _) if *own == field))
    }

    /// `[batch, size]`. `read` gives a field, from its name and its arguments.
    pub fn call(&self, noise: Option<Tensor>, read: impl Fn(&str, &[Tensor]) -> Tensor) -> Tensor {
        let parameters: Vec<_> = self.variables.iter().map(|variable| variable.read()).collect();
        let call = |inputs: &[Tensor]| self.function.call(inputs, &parameters).expect("its inputs");

        // An argument depends only on earlier inputs, and a program drops what it does not use.
        let mut inputs = self.function.zero_inputs();
        for (index, input) in self.inputs.iter().enumerate() {
            let shape = inputs[index].shape();
            let value = match input {
                Input::Noise(start) => noise.expect("a row of noise").slice(*start, shape.size()),
                Input::Field(name, arguments) if arguments.is_empty() => read(name, &[]),
                Input::Field(name, arguments) => {
                    let outputs = call(&inputs);
                    read(name, &Vec::from_iter(arguments.iter().map(|&output| outputs[output])))
                }
            };
            inputs[index] = value.flatten().broadcast_to(shape);
        }
        call(&inputs)[0]
    }
}
