//! Declaring weights, with a record of how each one starts.

use std::iter::{repeat, repeat_n};

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{Argument, Blueprint, Executor, Group, Variable};
use rollick_state::stream;

use super::module::{Field, FindModule, Method, Module, ModuleRequest, Modules};
use super::orthogonal::orthogonal;
use crate::Result;

/// Declares variables, noting how to fill each once an executor exists.
pub struct Builder<'a> {
    pub blueprint: &'a mut Blueprint,
    /// What the names of new weights start with.
    prefix: &'a str,
    /// Where new weights go.
    group: Option<Group>,
    /// Where values go that are fitted or scheduled, rather than trained by gradients.
    statistics: Group,
    pub initializers: Vec<Initializer>,
    /// Whether layers start orthogonal, rather than as in PyTorch.
    pub is_orthogonal: bool,
    pub find_module: FindModule<'a>,
    /// The PyTorch modules that have been declared.
    pub modules: Modules,
}

/// A PyTorch module with its weights.
pub struct DeclaredModule {
    pub module: Module,
    /// Where its trained parameters are: an algorithm's groups, or else the builder's latest.
    pub groups: Vec<Group>,
    pub request: ModuleRequest,
    variables: Vec<Variable>,
}

#[derive(Clone)]
pub struct Initializer {
    name: String,
    variable: Variable,
    start: Start,
}

#[derive(Clone)]
pub enum Start {
    Given(Vec<f32>),
    Constant(f32),
    Uniform {
        bound: f32,
    },
    Normal {
        deviation: f32,
    },
    /// As a matrix whose columns are the last axis.
    Orthogonal {
        gain: f64,
    },
}

impl<'a> Builder<'a> {
    /// What the name of every trained weight starts with.
    pub const TRAINED: &'static str = "policy";
    /// What the name of every weight of a target network starts with.
    pub const TARGET: &'static str = "target";
    /// The same for a copy that is trained, and that the policy takes over from time to time.
    pub const LATEST: &'static str = "policy.latest";
    /// How the names of an actor's weights start.
    pub const ACTOR: [&'static str; 3] = ["policy.actor", "policy.action", "policy.algorithm"];
    /// How those of each critic's weights start, and of its running statistics.
    pub const CRITICS: [[&'static str; 2]; 2] =
        [["policy.critic", "normalizer.critic"], ["policy.twin", "normalizer.twin"]];

    pub fn new(blueprint: &'a mut Blueprint) -> Self {
        Self::naming(blueprint, Self::TRAINED, "normalizer")
    }

    fn naming(blueprint: &'a mut Blueprint, prefix: &'a str, statistics: &str) -> Self {
        let (statistics, initializers) = (blueprint.group(statistics), Vec::new());
        Self {
            blueprint,
            prefix,
            group: None,
            statistics,
            initializers,
            is_orthogonal: true,
            find_module: &|request| Err(request.error("which only an agent can take")),
            modules: Modules::default(),
        }
    }

    /// Starts the group that further weights go into.
    pub fn start_group(&mut self) -> Group {
        *self.group.insert(self.blueprint.group(self.prefix))
    }

    /// Declares a second copy of a network, under [`Self::TARGET`] or [`Self::LATEST`]. Its weights
    /// start as the policy's of the same names do.
    pub fn as_copy<T>(&mut self, prefix: &'a str, declare: impl FnOnce(&mut Self) -> T) -> T {
        self.prefix = prefix;
        let copy = declare(self);
        self.prefix = Self::TRAINED;
        copy
    }

    /// Whether a target network is being declared, which never explores.
    pub fn is_target(&self) -> bool {
        self.prefix == Self::TARGET
    }

    /// Declares a network that is no part of the policy. All its names start with `name`.
    pub fn scoped<T>(&mut self, name: &str, declare: impl FnOnce(&mut Builder<'_>) -> T) -> T {
        let mut own = Builder::naming(self.blueprint, name, name);
        own.find_module = self.find_module;
        let network = declare(&mut own);
        self.modules.0.append(&mut own.modules.0);

        let rename =
            |each: Initializer| Initializer { name: format!("{name}.{}", each.name), ..each };
        self.initializers.extend(own.initializers.into_iter().map(rename));
        network
    }

    /// Changes how a weight starts, and returns its name.
    pub fn restart(&mut self, weight: Variable, start: Start) -> String {
        let own = self.initializers.iter_mut().find(|initializer| initializer.variable == weight);
        let own = own.expect("a weight of this builder");
        own.start = start;
        own.name.clone()
    }

    pub fn weight(&mut self, name: &str, dims: &[usize], start: Start) -> Variable {
        self.variable(self.group.expect("a group has been started"), name, dims, start)
    }

    pub fn statistic(&mut self, name: &str, len: usize, start: f32) -> Variable {
        self.untrained(name, &[len], Start::Constant(start))
    }

    pub fn untrained(&mut self, name: &str, dims: &[usize], start: Start) -> Variable {
        self.variable(self.statistics, name, dims, start)
    }

    pub fn bias(&mut self, layer: &str, len: usize) -> Variable {
        self.weight(&format!("{layer}.bias"), &[len], Start::Constant(0.0))
    }

    /// The weight and the bias of a dense or convolutional layer.
    pub fn layer(
        &mut self,
        name: &str,
        dims: &[usize],
        outputs: usize,
        gain: f64,
    ) -> [Variable; 2] {
        let inputs = dims.iter().product::<usize>() / outputs;
        let [weight, bias] = match self.is_orthogonal {
            true => [Start::Orthogonal { gain }, Start::Constant(0.0)],
            false => [(); 2].map(|()| Start::Uniform { bound: (inputs as f32).sqrt().recip() }),
        };
        [
            self.weight(&format!("{name}.weight"), dims, weight),
            self.weight(&format!("{name}.bias"), &[outputs], bias),
        ]
    }

    /// A PyTorch module, with a variable for each of its parameters. `request` has the name that
    /// a weight would. A second copy of a network gets the first one's module.
    pub fn module(&mut self, request: ModuleRequest) -> Result<DeclaredModule> {
        let name = request.name.clone();
        let is_copy = [Self::TARGET, Self::LATEST].contains(&self.prefix);
        let owner = if is_copy { Self::TRAINED } else { self.prefix };
        let request = ModuleRequest { name: format!("{owner}.{name}"), ..request };
        let module = match self.modules.named(&request.name) {
            Some(module) => module.clone(),
            None => {
                let module = (self.find_module)(&request)?;
                self.modules.0.push((request.clone(), module.clone()));
                module
            }
        };
        module.check(&request)?;

        let (groups, sizes) = match &module.training {
            Some(own) => (own.groups.iter().map(|_| self.start_group()).collect(), &own.groups[..]),
            None => (Vec::from_iter(self.group), &[module.trained][..]),
        };
        let trained = groups.iter().zip(sizes).flat_map(|(&group, &len)| repeat_n(group, len));
        // No optimiser has this group, so what is frozen stays so.
        let homes = trained.chain(repeat(self.blueprint.group(self.prefix)));

        let (mut variables, mut initial) = (Vec::new(), module.initial_weights.as_deref());
        for (Argument { name: own, dims }, group) in module.parameters().iter().zip(homes) {
            let given = initial.as_mut().and_then(|rest| rest.split_off(..dims.iter().product()));
            let start = given.map_or(Start::Constant(0.0), |values| Start::Given(values.into()));
            variables.push(self.variable(group, &format!("{name}.{own}"), dims, start));
        }
        Ok(DeclaredModule { module, groups, request, variables })
    }

    fn variable(&mut self, group: Group, name: &str, dims: &[usize], start: Start) -> Variable {
        let variable = self.blueprint.variable(group, name, dims);
        self.initializers.push(Initializer { name: name.to_owned(), variable, start });
        variable
    }
}

impl DeclaredModule {
    /// One of its functions, which must give `size` numbers for each row if that is named.
    pub fn method(&self, index: usize, size: Option<usize>) -> Result<Method> {
        self.method_on(index, size, &self.request.fields)
    }

    /// The same, for one that may read only some fields.
    pub fn method_on(&self, index: usize, size: Option<usize>, fields: &[Field]) -> Result<Method> {
        let method = Method::new(self.module.functions[index].clone(), &self.variables, fields);
        match method.map_err(|reason| self.request.damaged(reason))? {
            method if size.is_none_or(|size| size == method.size) => Ok(method),
            _ => Err(self.request.damaged("its result has the wrong size")),
        }
    }

    /// One of its functions that draws no random numbers.
    pub fn deterministic(&self, method: Method) -> Result<Method> {
        match method.noise_width {
            0 => Ok(method),
            _ => Err(self.request.damaged("it draws random numbers")),
        }
    }
}

impl Initializer {
    /// Each variable has its own stream, so changing one layer leaves the others' start alone.
    pub fn apply(&self, executor: &mut dyn Executor, seed: u64) {
        let (shape, mut random) =
            (self.variable.shape(), stream(seed, &format!("init/{}", self.name)));
        let values = match self.start {
            Start::Given(ref values) => values.clone(),
            Start::Constant(value) => vec![value; shape.size()],
            Start::Uniform { bound } => {
                (0..shape.size()).map(|_| random.random_range(-bound..=bound)).collect()
            }
            Start::Normal { deviation } => {
                let draw = |_| deviation * random.sample::<f32, _>(StandardNormal);
                (0..shape.size()).map(draw).collect()
            }
            Start::Orthogonal { gain } => {
                let columns = *shape.dims().last().expect("a weight has axes");
                orthogonal(shape.size() / columns, columns, gain, &mut random)
            }
        };
        executor.write(self.variable, &values);
    }
}
