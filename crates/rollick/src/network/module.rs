//! Users' PyTorch modules, as graphs.
//!
//! The Python package translates a module once, when a run is set up. Files hold the graph and never
//! the code, so all that follows needs neither PyTorch nor the user's file.

use std::sync::Arc;

use rollick_env::Space;
use rollick_graph::{Argument, Function};
use rollick_state::{State, StateError};
use serde::Serialize;

use crate::{Error, Result};

/// Where a file has its graphs.
const MODULES: &str = "module";

/// Gives the graph for a place in a network: by translating, or from a file.
pub type FindModule<'a> = &'a dyn Fn(&ModuleRequest) -> Result<Module>;

/// A place in a network that a module is to fill.
#[derive(Clone, Debug, Serialize)]
pub struct ModuleRequest {
    /// What the names of its weights start with.
    pub name: String,
    /// The setting that names it.
    pub key: String,
    /// That setting's text, such as `file.py:Class`.
    pub source: String,
    /// The shape of what it reads. Its graph takes that flat.
    pub dims: Vec<usize>,
    /// What that is made of, if it is observations.
    pub observed: Option<Observed>,
}

/// Leaves of an observation, encoded and joined.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Observed {
    /// The whole observation, with its frames stacked.
    pub space: Space,
    /// The path of the part that holds the leaves.
    pub root: String,
    pub leaves: Vec<LeafInput>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LeafInput {
    pub path: String,
    pub scaling: Scaling,
    /// Its numbers lie as an array of `dims`. Transposed to `axes`, they are in the space's order.
    pub dims: Vec<usize>,
    pub axes: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scaling {
    Raw,
    Pixels,
    Standardized,
    OneHot,
}

/// A translated module.
#[derive(Clone, Debug)]
pub struct Module {
    /// From one flat input, and the module's parameters and buffers, to one output.
    pub function: Arc<Function>,
    /// How many of the function's parameters are trained. They come first.
    pub trained: usize,
    /// The seed that it was made under.
    pub seed: u64,
    /// What all parameters start as, one after another. A file keeps them only while a run may
    /// still start again.
    pub initial_weights: Option<Arc<[f32]>>,
}

/// The modules of a network, each with its place.
#[derive(Clone, Debug, Default)]
pub struct Modules(pub Vec<(ModuleRequest, Module)>);

impl ModuleRequest {
    /// Says that the place cannot be filled.
    pub(crate) fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::setting(
            &self.key,
            format_args!("is the PyTorch module {:?}, {problem}", self.source),
        )
    }
}

impl Module {
    /// The module that a file holds for a place.
    pub(crate) fn stored(file: &State<'_>, request: &ModuleRequest) -> Result<Self> {
        let state = file.child(MODULES);
        let state = state.child(&request.name);
        let damaged = |reason: &dyn std::fmt::Display| {
            request.error(format_args!("whose stored graph is unusable: {reason}"))
        };
        let missing = |error: StateError| damaged(&error);

        let function = Function::from_bytes(state.bytes("graph").map_err(missing)?);
        Ok(Self {
            function: Arc::new(function.map_err(|error| damaged(&error))?),
            trained: state.count("trained").map_err(missing)? as usize,
            seed: state.get_one("seed").map_err(missing)?,
            initial_weights: state.get("initial_weights").ok().map(Arc::from),
        })
    }

    /// Each parameter's name and shape.
    pub fn parameters(&self) -> &[Argument] {
        &self.function.signature().parameters
    }

    /// Checks that it fits a place, and gives the shape of its result.
    pub(super) fn output(&self, request: &ModuleRequest) -> Result<Vec<usize>> {
        let size = |dims: &[usize]| dims.iter().product::<usize>();
        let weights: usize = self.parameters().iter().map(|parameter| size(&parameter.dims)).sum();
        let is_whole = self.trained <= self.parameters().len()
            && self.initial_weights.as_ref().is_none_or(|initial| initial.len() == weights);

        match (&self.function.signature().inputs[..], self.function.output_shapes()) {
            _ if !self.function.is_row_wise() => Err(request.error("whose graph mixes rows")),
            ([input], [output])
                if is_whole
                    && input.dims == [size(&request.dims)]
                    && output.is_batched()
                    && !output.dims().is_empty() =>
            {
                Ok(output.dims().into())
            }
            _ => Err(request
                .error(format_args!("whose graph does not map {:?} to features", request.dims))),
        }
    }
}

impl Modules {
    pub fn named(&self, name: &str) -> Option<&Module> {
        self.0.iter().find(|(own, _)| own.name == name).map(|(_, module)| module)
    }

    /// The module in this very place, or else one of the same source that reads the same.
    pub fn suiting(&self, request: &ModuleRequest) -> Result<Module> {
        let is_alike = |own: &ModuleRequest| {
            (&own.source, &own.dims, &own.observed)
                == (&request.source, &request.dims, &request.observed)
        };
        let alike = || self.0.iter().find(|(own, _)| is_alike(own)).map(|(_, module)| module);
        let problem = "which only the Python package can read; run: pip install \"rollick[torch]\"";
        self.named(&request.name).or_else(alike).cloned().ok_or_else(|| request.error(problem))
    }

    /// Adds the graphs to a file's arrays.
    pub fn save(&self, file: &mut State<'_>, with_initial_weights: bool) {
        for (ModuleRequest { name, .. }, module) in &self.0 {
            let mut state = State::default();
            state.put("graph", module.function.to_bytes());
            state.put_one("trained", module.trained as u64);
            state.put_one("seed", module.seed);
            if let Some(weights) = module.initial_weights.as_ref().filter(|_| with_initial_weights)
            {
                state.put("initial_weights", weights.to_vec());
            }
            file.put_child(&format!("{MODULES}.{name}"), state);
        }
    }
}
