//! Translated PyTorch modules.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rollick::graph::{self, Blueprint, Cpu, Element, Executor, Rows, Values, gradients};

use crate::errors::ConfigError;

type Floats<'py> = Bound<'py, PyArray1<f32>>;

/// A graph from one input to one output.
#[pyclass(module = "rollick._core", frozen)]
pub struct Function(pub graph::Function);

#[pymethods]
impl Function {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        let function = graph::Function::from_bytes(json.as_bytes());
        function.map(Self).map_err(|error| ConfigError::new_err(error.to_string()))
    }

    #[getter]
    fn output_size(&self) -> usize {
        self.0.output_shapes()[0].size()
    }

    /// The output for some rows. Then, for its product with `weights`, the gradient of the input and
    /// of each parameter. All arrays are flat.
    fn differentiate<'py>(
        &self,
        py: Python<'py>,
        input: PyReadonlyArray1<'_, f32>,
        parameters: Vec<PyReadonlyArray1<'_, f32>>,
        weights: PyReadonlyArray1<'_, f32>,
    ) -> PyResult<(Floats<'py>, Vec<Floats<'py>>)> {
        let (signature, mut blueprint) = (self.0.signature(), Blueprint::default());
        let (from, to) = (&signature.inputs[0].dims, self.0.output_shapes()[0]);
        let (input, weights) = (input.as_slice()?, weights.as_slice()?);
        let rows = weights.len() / to.size();

        let [x, x_slope] = [(); 2].map(|()| blueprint.column(Element::F32, from, rows));
        let [y, y_slope] = [(); 2].map(|()| blueprint.column(Element::F32, to.dims(), rows));
        let [variables, slopes] = [(); 2].map(|()| {
            Vec::from_iter(signature.parameters.iter().map(|own| blueprint.scratch(&own.dims)))
        });
        let program = blueprint.program(rows, |outputs| {
            let arguments = variables.iter().map(|variable| variable.read());
            let arguments: Vec<_> = [x.read()].into_iter().chain(arguments).collect();
            let output =
                self.0.call(&arguments[..1], &arguments[1..]).expect("its own signature")[0];
            let all = gradients((output * y_slope.read()).flatten().sum().batch_sum(), &arguments);

            outputs.store(y, output);
            outputs.store(x_slope, all[0]);
            slopes.iter().zip(&all[1..]).for_each(|(&slope, &value)| outputs.assign(slope, value));
        });

        let mut cpu = Cpu::new(&blueprint, 1);
        cpu.write_rows(x, 0, Values::F32(input));
        cpu.write_rows(y_slope, 0, Values::F32(weights));
        for (&variable, values) in variables.iter().zip(&parameters) {
            cpu.write(variable, values.as_slice()?);
        }
        cpu.run(program, Rows::Range(0..rows));

        let [output, of_input] =
            [(y, weights.len()), (x_slope, input.len())].map(|(column, len)| {
                let mut values = vec![0.0; len];
                cpu.read_rows(column, 0, &mut values);
                values
            });
        let all = [of_input].into_iter().chain(slopes.iter().map(|&slope| cpu.to_vec(slope)));
        Ok((PyArray1::from_vec(py, output), all.map(|own| PyArray1::from_vec(py, own)).collect()))
    }
}
