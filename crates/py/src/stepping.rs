//! The loop over a process's Python environments. It handles the usual step, in which an episode
//! goes on with an array and a number, and gives every other to `rollick._envs.copy.Copy`.

use numpy::{Element, PyArray1, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyInt, PyList, PyTuple};

/// The code in `rollick._envs.buffers`.
const CONTINUED: u8 = 0;

/// A copy's open episode, with the actions that would replay it.
#[pyclass(module = "rollick._core")]
pub struct Episode {
    #[pyo3(get, set)]
    age: u64,
    #[pyo3(get, set)]
    total_reward: f64,
    actions: Vec<f32>,
    replay_limit: u64,
}

#[pymethods]
impl Episode {
    #[new]
    fn new(replay_limit: u64) -> Self {
        Self { age: 0, total_reward: 0.0, actions: Vec::new(), replay_limit }
    }

    #[getter]
    fn actions<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let bytes: Vec<_> = self.actions.iter().flat_map(|number| number.to_ne_bytes()).collect();
        PyBytes::new(py, &bytes)
    }

    #[pyo3(name = "record")]
    fn record_array(&mut self, action: &Bound<'_, PyArray1<f32>>) -> PyResult<()> {
        self.record(&action.to_vec()?);
        Ok(())
    }

    /// Counts a step that earned `reward`.
    fn count(&mut self, reward: f64) {
        self.age += 1;
        self.total_reward += reward;
    }
}

impl Episode {
    /// Notes the action of the next step.
    fn record(&mut self, action: &[f32]) {
        if self.age < self.replay_limit {
            self.actions.extend_from_slice(action);
        }
    }

    fn is_on_its_last_step(&self, time_limit: Option<u64>) -> bool {
        time_limit.is_some_and(|limit| self.age + 1 >= limit)
    }

    fn of<'py>(copy: &Bound<'py, PyAny>) -> PyResult<Bound<'py, Self>> {
        Ok(copy.getattr(intern!(copy.py(), "episode"))?.cast_into()?)
    }
}

/// Each array is the slice of the buffers that belongs to these copies.
#[pyclass(module = "rollick._core", frozen)]
pub struct Stepper {
    actions: Py<PyArray1<f32>>,
    rewards: Py<PyArray1<f64>>,
    outcomes: Py<PyArray1<u8>>,
    observations: Observations,
    /// The shape of one.
    shape: Vec<usize>,
    /// Every value of a `Discrete` action in turn, and the first as a number.
    choices: Option<(Vec<Py<PyAny>>, f32)>,
}

#[derive(FromPyObject)]
enum Observations {
    Floats(Py<PyArray1<f32>>),
    Bytes(Py<PyArray1<u8>>),
}

/// How a [`Batch`](rollick::env::Batch) holds numbers.
trait Stored: Element + Copy {
    /// The numbers of an array of this shape, if it has them in a usual type and order.
    fn read(array: &Bound<'_, PyAny>, shape: &[usize]) -> Option<Vec<Self>> {
        numbers(array, shape)
    }
}

impl Stored for u8 {}

impl Stored for f32 {
    fn read(array: &Bound<'_, PyAny>, shape: &[usize]) -> Option<Vec<f32>> {
        let narrow = |doubles: Vec<f64>| doubles.into_iter().map(|x| x as f32).collect();
        numbers(array, shape).or_else(|| numbers(array, shape).map(narrow))
    }
}

fn numbers<T: Element>(array: &Bound<'_, PyAny>, shape: &[usize]) -> Option<Vec<T>> {
    let array = array.cast::<PyArrayDyn<T>>().ok()?;
    (array.shape() == shape && array.is_c_contiguous()).then(|| array.to_vec().ok())?
}

#[pymethods]
impl Stepper {
    #[new]
    fn new(
        actions: Py<PyArray1<f32>>,
        rewards: Py<PyArray1<f64>>,
        outcomes: Py<PyArray1<u8>>,
        observations: Observations,
        shape: Vec<usize>,
        choices: Option<(Vec<Py<PyAny>>, f32)>,
    ) -> Self {
        Self { actions, rewards, outcomes, observations, shape, choices }
    }

    /// Steps each copy, and returns the reports on the episodes that ended.
    fn step<'py>(
        &self,
        copies: &Bound<'py, PyList>,
        time_limit: Option<u64>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        match &self.observations {
            Observations::Floats(floats) => self.step_into(floats, copies, time_limit),
            Observations::Bytes(bytes) => self.step_into(bytes, copies, time_limit),
        }
    }

    /// Counts a step whose results are in the buffers. It returns the copies whose episodes end
    /// with it, and leaves those to `Copy.take`.
    fn count(&self, copies: &Bound<'_, PyList>, time_limit: Option<u64>) -> PyResult<Vec<usize>> {
        let py = copies.py();
        let (actions, rewards) = (self.actions.bind(py).to_vec()?, self.rewards.bind(py).to_vec()?);
        let (outcomes, mut endings) = (self.outcomes.bind(py).to_vec()?, Vec::new());

        let actions = actions.chunks(actions.len() / copies.len());
        for (index, (copy, action)) in copies.iter().zip(actions).enumerate() {
            let mut episode = Episode::of(&copy)?.try_borrow_mut()?;
            episode.record(action);
            match outcomes[index] == CONTINUED && !episode.is_on_its_last_step(time_limit) {
                true => episode.count(rewards[index]),
                false => endings.push(index),
            }
        }
        Ok(endings)
    }
}

impl Stepper {
    fn step_into<'py, T: Stored>(
        &self,
        observations: &Py<PyArray1<T>>,
        copies: &Bound<'py, PyList>,
        time_limit: Option<u64>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let py = copies.py();
        let actions = self.actions.bind(py).to_vec()?;
        let (mut usual, mut reports) = (Vec::with_capacity(copies.len()), Vec::new());

        let actions = actions.chunks(actions.len() / copies.len());
        for (index, (copy, action)) in copies.iter().zip(actions).enumerate() {
            let episode = Episode::of(&copy)?;
            episode.try_borrow_mut()?.record(action);
            let result = self.call_step(&copy, action)?;

            let may_go_on = !episode.try_borrow()?.is_on_its_last_step(time_limit);
            if let Some((observation, reward)) = self.usual::<T>(&result).filter(|_| may_go_on) {
                episode.try_borrow_mut()?.count(reward);
                usual.push((index, observation, reward));
            } else {
                reports
                    .extend(copy.call_method1(intern!(py, "take"), (result,))?.cast::<PyList>()?);
            }
        }

        // Python writes to the same arrays, so they are borrowed only now that it has finished.
        let mut observations = observations.bind(py).try_readwrite()?;
        let mut rewards = self.rewards.bind(py).try_readwrite()?;
        let mut outcomes = self.outcomes.bind(py).try_readwrite()?;
        let observations = observations.as_slice_mut()?;
        let (rewards, outcomes) = (rewards.as_slice_mut()?, outcomes.as_slice_mut()?);
        for (index, observation, reward) in usual {
            let size = observation.len();
            observations[index * size..][..size].copy_from_slice(&observation);
            (rewards[index], outcomes[index]) = (reward, CONTINUED);
        }
        Ok(reports)
    }

    fn call_step<'py>(
        &self,
        copy: &Bound<'py, PyAny>,
        action: &[f32],
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = copy.py();
        let choice = self.choices.as_ref().and_then(|(values, first)| {
            Some(values.get((action[0] - first) as usize)?.bind(py).clone())
        });
        let action = choice.map_or_else(|| copy.call_method0(intern!(py, "read_action")), Ok)?;

        let env = copy.getattr(intern!(py, "env"))?;
        env.call_method1(intern!(py, "step"), (action,)).or_else(|exception| {
            copy.call_method1("explain", (exception.value(py),))?;
            Err(exception)
        })
    }

    /// The observation and the reward, if there is nothing else to a step's result.
    fn usual<T: Stored>(&self, result: &Bound<'_, PyAny>) -> Option<(Vec<T>, f64)> {
        let parts = result.cast::<PyTuple>().ok().filter(|parts| parts.len() == 5)?;
        let part = |index| parts.get_borrowed_item(index).ok();
        let (reward, info) = (part(1)?, part(4)?);

        let has_ended = part(2)?.is_truthy().ok()? || part(3)?.is_truthy().ok()?;
        let is_number = reward.is_instance_of::<PyFloat>() || reward.is_instance_of::<PyInt>();
        let info = info.cast_exact::<PyDict>().ok()?;
        if has_ended || !is_number || info.contains(intern!(result.py(), "action_mask")).ok()? {
            return None;
        }
        Some((T::read(&*part(0)?, &self.shape)?, reward.extract().ok()?))
    }
}
