//! A frozen policy. Observations come as one flat array for each leaf, and results go back flat.

use std::path::PathBuf;

use numpy::{PyArray1, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rollick::env::Batch;
use rollick::{Choice, Memory};

use crate::convert::{self, Floats};
use crate::environments::PythonEnvironments;
use crate::errors::OrRaise;
use crate::function::{Described, describe};
use crate::leaves::{self, Leaves};
use crate::settings::Settings;
use crate::statistics;

#[pyclass(module = "rollick._core")]
pub struct Random(rollick::Random);

#[pymethods]
impl Random {
    #[new]
    fn new(seed: u64) -> Self {
        Self(rollick::stream(seed, "predict"))
    }
}

/// The number of rows, the leaves, and any memory and action masks.
#[derive(FromPyObject)]
struct Input<'py>(
    usize,
    Leaves<'py>,
    Option<PyReadonlyArray1<'py, f32>>,
    Option<PyReadonlyArray1<'py, u8>>,
);

impl Input<'_> {
    fn copied(&self) -> PyResult<(Batch, Memory)> {
        let memory = self.2.as_ref().map(|memory| memory.to_vec()).transpose()?;
        let mut batch = leaves::to_batch(self.0, &self.1)?;
        if let Some(masks) = &self.3 {
            let masks = masks.as_slice()?;
            batch.masks_mut(masks.len() / self.0).copy_from_slice(masks);
        }
        Ok((batch, Memory(memory.unwrap_or_default())))
    }
}

#[pyclass(module = "rollick._core")]
pub struct Policy(pub rollick::Policy);

#[pymethods]
impl Policy {
    /// Each PyTorch module's place, and the seed that it was made under.
    fn modules<'py>(&self, py: Python<'py>) -> PyResult<Vec<Described<'py>>> {
        describe(py, self.0.modules())
    }

    #[getter]
    fn algo(&self) -> &str {
        self.0.algo()
    }

    #[getter]
    fn spaces<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::serialize(py, self.0.spaces())
    }

    #[getter]
    fn leaves_read(&self) -> Vec<bool> {
        self.0.leaves_read()
    }

    #[getter]
    fn has_global_state(&self) -> bool {
        self.0.env().global_state
    }

    #[getter]
    fn takes_masks(&self) -> bool {
        self.0.env().action_masks && self.0.spaces().action.mask_width() > 0
    }

    #[getter]
    fn needs_masks_on_reset(&self) -> bool {
        self.0.needs_masks_on_reset()
    }

    #[getter]
    fn needs_masks(&self) -> bool {
        self.0.needs_masks()
    }

    #[getter]
    fn acts_on_memory(&self) -> bool {
        self.0.acts_on_memory()
    }

    fn wrapper_statistics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        statistics::to_python(py, self.0.wrapper_statistics())
    }

    fn act<'py>(
        &mut self,
        py: Python<'py>,
        input: Input<'py>,
        mut random: Option<PyRefMut<'_, Random>>,
        is_normalized: bool,
    ) -> PyResult<(Floats<'py>, Option<Floats<'py>>)> {
        let (observations, mut memory) = input.copied()?;
        self.0.bypass_normalizer(is_normalized);
        let actions = match &mut random {
            Some(random) => self.0.sample(&observations, &mut memory, &mut random.0),
            None => self.0.act(&observations, &mut memory),
        };
        let actions = actions.map(|actions| PyArray1::from_slice(py, actions));
        self.0.bypass_normalizer(false);
        Ok((actions.or_raise()?, (!memory.0.is_empty()).then(|| PyArray1::from_vec(py, memory.0))))
    }

    fn value<'py>(&mut self, py: Python<'py>, input: Input<'py>) -> PyResult<Floats<'py>> {
        let (observations, memory) = input.copied()?;
        Ok(PyArray1::from_slice(py, self.0.value(&observations, &memory).or_raise()?))
    }

    fn features<'py>(&mut self, py: Python<'py>, input: Input<'py>) -> PyResult<Floats<'py>> {
        let (observations, memory) = input.copied()?;
        Ok(PyArray1::from_slice(py, self.0.features(&observations, &memory).or_raise()?))
    }

    fn feature_maps<'py>(&mut self, py: Python<'py>, input: Input<'py>) -> PyResult<Floats<'py>> {
        let (observations, memory) = input.copied()?;
        Ok(PyArray1::from_slice(py, self.0.feature_maps(&observations, &memory).or_raise()?))
    }

    fn feature_map_shapes(&self) -> Vec<[usize; 3]> {
        self.0.feature_map_shapes()
    }

    fn log_prob<'py>(
        &mut self,
        py: Python<'py>,
        input: Input<'py>,
        actions: PyReadonlyArray1<'py, f32>,
    ) -> PyResult<Floats<'py>> {
        let (observations, memory) = input.copied()?;
        Ok(PyArray1::from_slice(
            py,
            self.0.log_prob(&observations, &memory, actions.as_slice()?).or_raise()?,
        ))
    }

    fn probabilities<'py>(&mut self, py: Python<'py>, input: Input<'py>) -> PyResult<Floats<'py>> {
        let (observations, memory) = input.copied()?;
        Ok(PyArray1::from_slice(py, self.0.probabilities(&observations, &memory).or_raise()?))
    }

    fn log_prob_gradient<'py>(
        &mut self,
        py: Python<'py>,
        input: Input<'py>,
        actions: PyReadonlyArray1<'py, f32>,
    ) -> PyResult<Vec<(String, Floats<'py>)>> {
        let (observations, memory) = input.copied()?;
        let slopes =
            self.0.log_prob_gradient(&observations, &memory, actions.as_slice()?).or_raise()?;
        Ok(slopes.into_iter().map(|(name, slope)| (name, PyArray1::from_vec(py, slope))).collect())
    }

    fn for_task(&self, task: usize) -> PyResult<Self> {
        self.0.choose(Choice::Task(task)).map(Self).or_raise()
    }

    fn for_latent(&self, latent: Vec<f32>) -> PyResult<Self> {
        self.0.choose(Choice::Latent(&latent)).map(Self).or_raise()
    }

    fn task_latents<'py>(&self, py: Python<'py>) -> PyResult<(usize, Floats<'py>)> {
        Ok((self.0.tasks(), PyArray1::from_vec(py, self.0.task_latents().or_raise()?)))
    }

    fn parameters<'py>(&self, py: Python<'py>) -> Vec<(String, Vec<usize>, Floats<'py>)> {
        self.0
            .parameters()
            .map(|(name, shape, values)| (name, shape, PyArray1::from_vec(py, values)))
            .collect()
    }

    /// Plays on a copy, so that the environment or another thread may use this policy meanwhile.
    fn evaluate<'py>(
        this: &Bound<'py, Self>,
        changes: &Settings,
        environments: Py<PyAny>,
        record_to: Option<PathBuf>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, mut policy, changes) = (this.py(), this.borrow().0.clone(), changes.0.clone());
        let environments = &mut PythonEnvironments(environments);
        let evaluation = py.detach(|| match record_to {
            Some(path) => policy.record_episodes(changes, environments, path),
            None => policy.evaluate(changes, environments),
        });
        let evaluation = evaluation.or_raise()?;

        let fields = PyDict::new(py);
        fields.set_item("mean_return", evaluation.mean_return())?;
        fields.set_item("std_return", evaluation.std_return())?;
        fields.set_item("success_rate", evaluation.success_rate())?;
        fields.set_item("notice", evaluation.cap_notice())?;
        fields.set_item("capped_episodes", evaluation.capped_episodes)?;
        fields.set_item("returns", evaluation.returns)?;
        fields.set_item("lengths", evaluation.lengths)?;
        Ok(fields)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).or_raise()
    }

    fn export_onnx(&self, path: PathBuf) -> PyResult<()> {
        self.0.export_onnx(path).or_raise()
    }

    fn export_c(&self, path: PathBuf) -> PyResult<()> {
        self.0.export_c(path).or_raise()
    }
}
