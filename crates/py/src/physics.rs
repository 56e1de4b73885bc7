//! Advances the simulations of several MuJoCo environments on the engine's threads.
//!
//! Python has loaded MuJoCo and made the simulations, so everything arrives as an address.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};
use std::mem::transmute;
use std::sync::OnceLock;
use std::{panic, slice};

use numpy::{PyReadonlyArray1, PyReadwriteArray2};
use pyo3::prelude::*;
use rollick_pool::Pool;

use crate::errors::TrainingError;

/// Simulations differ in cost by their contacts, which many small tasks even out.
const TASKS_OF_A_THREAD: usize = 16;
/// `mjLOG_ERROR`
const ERROR: c_int = 3;

/// The start of `mjLogMessage`.
#[repr(C)]
struct Message {
    level: c_int,
    topic: c_int,
    subject: [c_char; 1_024],
}

type Handler = Option<unsafe extern "C-unwind" fn(&Message)>;
/// Takes an `mjModel` and an `mjData`.
type Stage = unsafe extern "C-unwind" fn(usize, usize);

#[repr(C)]
struct Library {
    step: Stage,
    rne_post_constraint: Stage,
    set_thread_handler: unsafe extern "C" fn(Handler) -> Handler,
    global_handler: unsafe extern "C" fn() -> Handler,
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

#[derive(FromPyObject)]
struct Simulation {
    model: usize,
    data: usize,
    controls: usize,
    /// The address and the length of each array of doubles that the task reads.
    fields: Vec<(usize, usize)>,
}

/// `rollick._envs.mujoco_copies` vouches for the addresses, and holds on to what is there.
#[pyclass(module = "rollick._core", frozen)]
pub struct Physics {
    library: &'static Library,
    simulations: Vec<Simulation>,
    substeps: usize,
    needs_contact_forces: bool,
    pool: Pool,
}

#[pymethods]
impl Physics {
    #[new]
    fn new(
        functions: [usize; 4],
        simulations: Vec<Simulation>,
        substeps: usize,
        needs_contact_forces: bool,
        threads: usize,
    ) -> Self {
        // SAFETY: these are the addresses of MuJoCo's functions, in the order of the fields.
        let library =
            LIBRARY.get_or_init(|| unsafe { transmute::<[usize; 4], Library>(functions) });
        Self { library, simulations, substeps, needs_contact_forces, pool: Pool::new(threads) }
    }

    /// Each row of `readings` gets a simulation's fields before the step, and then after it.
    fn step(
        &self,
        py: Python<'_>,
        actions: PyReadonlyArray1<'_, f32>,
        mut readings: PyReadwriteArray2<'_, f64>,
    ) -> PyResult<()> {
        let (actions, readings) = (actions.as_slice()?, readings.as_slice_mut()?);
        let count = self.simulations.len();
        let actions = actions.chunks(actions.len() / count);
        let readings = readings.chunks_mut(readings.len() / count);
        let mut steps: Vec<_> = self.simulations.iter().zip(actions).zip(readings).collect();

        let mut errors = vec![None; count];
        let size = count.div_ceil(TASKS_OF_A_THREAD * self.pool.threads());
        py.detach(|| {
            let tasks = steps.chunks_mut(size).zip(errors.chunks_mut(size));
            self.pool.for_each(tasks, |(steps, errors)| {
                for (((simulation, action), readings), error) in steps.iter_mut().zip(errors) {
                    *error = self.advance(simulation, action, readings).err();
                }
            });
        });

        match errors.into_iter().enumerate().find_map(|(copy, error)| Some((copy, error?))) {
            Some((copy, error)) => Err(TrainingError::new_err(format!(
                "MuJoCo failed in environment copy {copy}: {error}"
            ))),
            None => Ok(()),
        }
    }
}

impl Physics {
    fn advance(
        &self,
        simulation: &Simulation,
        action: &[f32],
        readings: &mut [f64],
    ) -> Result<(), String> {
        let (library, &Simulation { model, data, controls, .. }) = (self.library, simulation);
        let (before, after) = readings.split_at_mut(readings.len() / 2);
        simulation.read(before);

        // SAFETY: only this task uses the simulation, which has a control for each number.
        let result = unsafe {
            let controls = slice::from_raw_parts_mut(controls as *mut f64, action.len());
            controls.iter_mut().zip(action).for_each(|(control, &x)| *control = x.into());

            let earlier = (library.set_thread_handler)(Some(unwind_on_error));
            let result = panic::catch_unwind(|| {
                (0..self.substeps).for_each(|_| (library.step)(model, data));
                if self.needs_contact_forces {
                    (library.rne_post_constraint)(model, data);
                }
            });
            (library.set_thread_handler)(earlier);
            result
        };

        simulation.read(after);
        result.map_err(|error| error.downcast().map_or_else(|_| String::new(), |text| *text))
    }
}

impl Simulation {
    fn read(&self, mut readings: &mut [f64]) {
        for &(address, length) in &self.fields {
            // SAFETY: the field is an array of this length, which nothing is writing to.
            let field = unsafe { slice::from_raw_parts(address as *const f64, length) };
            readings.split_off_mut(..length).expect("room for each field").copy_from_slice(field);
        }
    }
}

/// MuJoCo cannot go on after an error, and by default it ends the process.
unsafe extern "C-unwind" fn unwind_on_error(message: &Message) {
    // SAFETY: the subject is a C string, and MuJoCo's own handler takes any of its messages.
    unsafe {
        if message.level == ERROR {
            let subject = CStr::from_ptr(message.subject.as_ptr()).to_string_lossy();
            panic::resume_unwind(Box::new(subject.into_owned()));
        }
        if let Some(handler) = LIBRARY.get().and_then(|library| (library.global_handler)()) {
            handler(message);
        }
    }
}
