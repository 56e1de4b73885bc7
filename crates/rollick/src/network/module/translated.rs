//! A translated module, and its place in a file.

use std::collections::HashMap;
use std::sync::Arc;

use rollick_graph::{Argument, Blueprint, Executor, Function};
use rollick_state::State;

use super::request::{ModuleRequest, Role};
use super::training::Training;
use crate::Result;

/// Where a file has its graphs.
const MODULES: &str = "module";

/// An algorithm's two ways to act, and its updates.
const MAX_FUNCTIONS: usize = 2 + 32;

/// Gives the graphs for a place: by translating, or from a file.
pub type FindModule<'a> = &'a dyn Fn(&ModuleRequest) -> Result<Module>;

/// A translated module.
#[derive(Clone, Debug)]
pub struct Module {
    /// Those that its `Role` lists. Each takes all of the module's parameters and buffers.
    pub functions: Vec<Arc<Function>>,
    /// How many of those are trained. They come first.
    pub trained: usize,
    /// An algorithm's updates and target networks.
    pub training: Option<Training>,
    /// The seed that it was made under.
    pub seed: u64,
    /// What all parameters start as, one after another. A file keeps them only while a run may
    /// still start again.
    pub initial_weights: Option<Arc<[f32]>>,
}

/// The modules of a run, each with its place.
#[derive(Clone, Debug, Default)]
pub struct Modules(pub Vec<(ModuleRequest, Module)>);

impl Module {
    /// The module that a file holds for a place.
    pub(crate) fn stored(file: &State<'_>, request: &ModuleRequest) -> Result<Self> {
        Self::read(&file.child(MODULES).child(&request.name))
            .map_err(|error| request.damaged(error))
    }

    /// Each parameter's name and shape.
    pub fn parameters(&self) -> &[Argument] {
        &self.functions[0].signature().parameters
    }

    /// Checks that its parts fit each other, and a role.
    pub(crate) fn check(&self, request: &ModuleRequest) -> Result<()> {
        let parameters = self.parameters();
        let weights: usize = parameters.iter().map(|own| own.dims.iter().product::<usize>()).sum();
        let has_functions = match (request.role, &self.training, self.functions.len()) {
            (Role::Layer | Role::Loss, None, 1) | (Role::Bonus, None, 1 | 2) => true,
            (Role::Algorithm, Some(training), count) => count == 2 + training.updates.len(),
            _ => false,
        };
        let is_whole = has_functions
            && self.trained <= parameters.len()
            && self.training.as_ref().is_none_or(|own| own.suits(&parameters[..self.trained]))
            && self.initial_weights.as_ref().is_none_or(|initial| initial.len() == weights)
            && (self.functions.iter())
                .all(|own| own.is_row_wise() && own.signature().parameters == parameters);
        if is_whole { Ok(()) } else { Err(request.damaged("its parts do not fit together")) }
    }

    fn read(state: &State<'_>) -> Result<Self, Box<dyn std::error::Error>> {
        let further = (1..MAX_FUNCTIONS).map_while(|index| state.bytes(&graph_key(index)).ok());
        let graphs = [state.bytes(&graph_key(0))?].into_iter().chain(further);
        let functions = graphs.map(|bytes| Function::from_bytes(bytes).map(Arc::new));
        Ok(Self {
            functions: functions.collect::<Result<_, _>>()?,
            trained: state.count("trained")? as usize,
            training: state.bytes("training").ok().map(serde_json::from_slice).transpose()?,
            seed: state.get_one("seed")?,
            initial_weights: state.get("initial_weights").ok().map(Arc::from),
        })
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

    /// Each one with its current weights as the initial ones.
    pub fn with_weights(
        &self,
        blueprint: &Blueprint,
        executor: &dyn Executor,
    ) -> Vec<(ModuleRequest, Module)> {
        let variables: HashMap<_, _> = blueprint.named_variables().collect();
        let with_weights = |(request, module): &(ModuleRequest, Module)| {
            let names =
                module.parameters().iter().map(|own| format!("{}.{}", request.name, own.name));
            let weights = names.flat_map(|name| executor.to_vec(variables[&name])).collect();
            (request.clone(), Module { initial_weights: Some(weights), ..module.clone() })
        };
        self.0.iter().map(with_weights).collect()
    }

    /// Adds the graphs to a file's arrays.
    pub fn save(&self, file: &mut State<'_>, with_initial_weights: bool) {
        for (ModuleRequest { name, .. }, module) in &self.0 {
            let mut state = State::default();
            for (index, function) in module.functions.iter().enumerate() {
                state.put(&graph_key(index), function.to_bytes());
            }
            state.put_one("trained", module.trained as u64);
            state.put_one("seed", module.seed);
            if let Some(training) = &module.training {
                state.put("training", serde_json::to_vec(training).expect("plain data"));
            }
            if let Some(weights) = module.initial_weights.as_ref().filter(|_| with_initial_weights)
            {
                state.put("initial_weights", weights.to_vec());
            }
            file.put_child(&format!("{MODULES}.{name}"), state);
        }
    }
}

fn graph_key(index: usize) -> String {
    if index == 0 { "graph".into() } else { format!("graph{index}") }
}
