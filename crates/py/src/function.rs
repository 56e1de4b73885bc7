//! Translated PyTorch modules.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rollick::graph::{self, Blueprint, Column, Cpu, Element, Executor, Rows, Values, gradients};
use rollick::network::{Module, ModuleRequest};

use crate::convert::{self, Floats};
use crate::errors::ConfigError;

type Arrays<'py> = Vec<PyReadonlyArray1<'py, f32>>;

/// A module's place, its seed, the name and shape of each parameter, and all their values.
pub type Described<'py> = (Bound<'py, PyAny>, u64, Vec<(String, Vec<usize>)>, Floats<'py>);

/// A module's graphs, how many of its parameters are trained, any `Training` as JSON, and the
/// values of all its parameters.
pub type Translated<'py> =
    (Vec<Bound<'py, Function>>, usize, Option<String>, PyReadonlyArray1<'py, f32>);

/// A graph whose inputs and outputs are vectors.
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
    fn inputs(&self) -> Vec<&str> {
        self.0.signature().inputs.iter().map(|input| &input.name[..]).collect()
    }

    #[getter]
    fn output_sizes(&self) -> Vec<usize> {
        self.0.output_shapes().iter().map(graph::Shape::size).collect()
    }

    /// The outputs for some rows, side by side. Then, for their product with `slopes`, the
    /// gradient of each input and each parameter. All arrays are flat.
    fn differentiate<'py>(
        &self,
        py: Python<'py>,
        inputs: Arrays<'_>,
        parameters: Arrays<'_>,
        slopes: PyReadonlyArray1<'_, f32>,
    ) -> PyResult<(Floats<'py>, Vec<Floats<'py>>)> {
        let (signature, mut blueprint) = (self.0.signature(), Blueprint::default());
        let (slopes, width) = (slopes.as_slice()?, self.output_sizes().iter().sum());
        let rows = slopes.len() / width;

        let mut column = |dims: &[usize]| blueprint.column(Element::F32, dims, rows);
        let [xs, x_slopes] =
            [(); 2].map(|()| Vec::from_iter(signature.inputs.iter().map(|own| column(&own.dims))));
        let [y, y_slope] = [(); 2].map(|()| column(&[width]));
        let [weights, weight_slopes] = [(); 2].map(|()| {
            Vec::from_iter(signature.parameters.iter().map(|own| blueprint.scratch(&own.dims)))
        });
        let program = blueprint.program(rows, |outputs| {
            let arguments = xs.iter().map(|x| x.read()).chain(weights.iter().map(|own| own.read()));
            let arguments: Vec<_> = arguments.collect();
            let (inputs, parameters) = arguments.split_at(xs.len());
            let output = graph::Tensor::concat(&self.0.call(inputs, parameters).expect("its own"));
            let mut all =
                gradients((output * y_slope.read()).sum().batch_sum(), &arguments).into_iter();

            outputs.store(y, output);
            x_slopes.iter().zip(&mut all).for_each(|(&slope, value)| outputs.store(slope, value));
            weight_slopes.iter().zip(all).for_each(|(&slope, value)| outputs.assign(slope, value));
        });

        let mut cpu = Cpu::new(&blueprint, 1);
        cpu.write_rows(y_slope, 0, Values::F32(slopes));
        for (&x, values) in xs.iter().zip(&inputs) {
            cpu.write_rows(x, 0, Values::F32(values.as_slice()?));
        }
        for (&weight, values) in weights.iter().zip(&parameters) {
            cpu.write(weight, values.as_slice()?);
        }
        cpu.run(program, Rows::Range(0..rows));

        let read = |column: Column| {
            let mut values = vec![0.0; rows * column.shape().size()];
            cpu.read_rows(column, 0, &mut values);
            values
        };
        let of_weights = weight_slopes.iter().map(|&slope| cpu.to_vec(slope));
        let all = x_slopes.into_iter().map(read).chain(of_weights);
        Ok((PyArray1::from_vec(py, read(y)), all.map(|own| PyArray1::from_vec(py, own)).collect()))
    }
}

pub fn describe(
    py: Python<'_>,
    modules: Vec<(ModuleRequest, Module)>,
) -> PyResult<Vec<Described<'_>>> {
    let describe = |(place, module): (ModuleRequest, Module)| {
        let shapes = module.parameters().iter().map(|own| (own.name.clone(), own.dims.clone()));
        let weights =
            PyArray1::from_slice(py, module.initial_weights.as_deref().unwrap_or_default());
        Ok((convert::serialize(py, &place)?, module.seed, shapes.collect(), weights))
    };
    modules.into_iter().map(describe).collect()
}
