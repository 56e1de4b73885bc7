//! `rollick._command.Host`, which gives the command line Gymnasium, Dask and Optuna.

use std::ffi::OsString;
use std::path::Path;

use pyo3::prelude::*;
use rollick::{Environments, Result};
use rollick_cli::{Cluster, Host, Import, OpenStudy, Study, Trial, TrialEnd};

use crate::environments::PythonEnvironments;
use crate::{convert, errors};

pub struct PythonHost {
    host: Object,
    environments: PythonEnvironments,
}

/// A Python object that any thread may use.
struct Object(Py<PyAny>);

impl PythonHost {
    pub fn new(host: &Bound<'_, PyAny>) -> PyResult<Self> {
        let environments = PythonEnvironments(host.getattr("environments")?.unbind());
        Ok(Self { host: Object(host.clone().unbind()), environments })
    }
}

impl Object {
    fn with<T>(&self, body: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Result<T> {
        Python::attach(|py| body(self.0.bind(py)).map_err(|error| errors::from_tool(py, error)))
    }
}

impl Host for PythonHost {
    fn environments(&mut self) -> &mut dyn Environments {
        &mut self.environments
    }

    fn command(&self) -> Result<Vec<OsString>> {
        self.host.with(|host| host.call_method0("command")?.extract())
    }

    fn cluster(&self, address: &str) -> Result<Box<dyn Cluster>> {
        let cluster = self.host.with(|host| Ok(host.call_method1("cluster", (address,))?.unbind()));
        Ok(Box::new(Object(cluster?)))
    }

    fn step_copies_on(&mut self, address: &str) -> Result<()> {
        self.host.with(|host| host.getattr("environments")?.setattr("cluster", address))
    }

    fn studies(&self) -> Result<OpenStudy> {
        let open = Object(self.host.with(|host| Ok(host.call_method0("studies")?.unbind()))?);
        Ok(Box::new(move |file, space, seed| {
            let study = open.with(|open| {
                let space = convert::serialize(open.py(), &space)?;
                Ok(open.call1((file, space, seed))?.unbind())
            });
            Ok(Box::new(Object(study?)))
        }))
    }

    fn import(&self, Import { file, out, vecnormalize, env, algo }: &Import) -> Result<String> {
        let arguments = (file, out, vecnormalize, env, algo);
        self.host.with(|host| host.call_method1("import_file", arguments)?.extract())
    }
}

impl Cluster for Object {
    fn width(&self) -> Result<usize> {
        self.with(|cluster| cluster.call_method0("width")?.extract())
    }

    fn run(&self, spec: &str, folder: &Path, is_stopped: &dyn Fn() -> bool) -> Result<String> {
        let job = self.with(|cluster| Ok(cluster.call_method1("submit", (spec, folder))?.unbind()));
        let job = Object(job?);
        loop {
            let wait =
                |job: &Bound<'_, PyAny>| job.call_method1("poll", (is_stopped(),))?.extract();
            if let Some(printed) = job.with(wait)? {
                return Ok(printed);
            }
        }
    }
}

impl Study for Object {
    fn trials(&self) -> Result<Vec<Trial>> {
        self.with(|study| {
            study.call_method0("trials")?.try_iter()?.map(|own| trial(&own?)).collect()
        })
    }

    fn ask(&self) -> Result<Trial> {
        self.with(|study| trial(&study.call_method0("ask")?))
    }

    fn should_prune(&self, trial: u64, stage: u64, score: f64) -> Result<bool> {
        self.with(|study| study.call_method1("should_prune", (trial, stage, score))?.extract())
    }

    fn tell(&self, trial: u64, end: TrialEnd) -> Result<()> {
        let (state, score) = match end {
            TrialEnd::Scored(score) => ("COMPLETE", Some(score)),
            TrialEnd::Pruned => ("PRUNED", None),
            TrialEnd::Failed => ("FAIL", None),
        };
        self.with(|study| study.call_method1("tell", (trial, state, score)).map(drop))
    }
}

fn trial(tuple: &Bound<'_, PyAny>) -> PyResult<Trial> {
    let (number, assignments, state, score): (_, _, String, Option<f64>) = tuple.extract()?;
    let end = match state.as_str() {
        "COMPLETE" => score.map(TrialEnd::Scored),
        "PRUNED" => Some(TrialEnd::Pruned),
        "FAIL" => Some(TrialEnd::Failed),
        _ => None,
    };
    Ok(Trial { number, assignments, end })
}
