//! A run as declared and measured, before any memory is allocated.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt;

use rand::RngExt;
use rollick_env::{Space, Spaces};
use rollick_graph::{Blueprint, Cpu, Executor, Variable};
use rollick_state::stream;

use super::environments::{Environments, spaces_of_tasks};
use super::hardware::Hardware;
use super::initial_weights::{InitialPolicy, InitialWeights};
use crate::algorithm::Algorithm;
use crate::config::{Config, DropBottleneck, Randomize};
use crate::context::Family;
use crate::experience::ScaleProbe;
use crate::machine::{Bytes, ensure_fits};
use crate::network::{
    Builder, FindModule, Initializer, Module, ModuleRequest, Modules, ObservationKind, PolicySpec,
    Preprocessor, is_single_choice, variables,
};
use crate::policy::{Policy, PolicyDesign, Saved};
use crate::settings::check;
use crate::train::cloning::Cloning;
use crate::train::off_policy::OffPolicy;
use crate::train::on_policy::OnPolicy;
use crate::train::{Learner, Plan, off_policy, on_policy};
use crate::{Error, Result};

/// A guess at one copy's own state and counters, besides its observations.
const BYTES_IN_A_COPY: u128 = 160;

/// A run that is known to be consistent and to fit in memory. It displays as a summary.
pub struct Design {
    pub(super) config: Config,
    pub(super) hardware: Hardware,
    pub(super) blueprint: Blueprint,
    pub(super) preprocessor: Preprocessor,
    pub(super) initializers: Vec<Initializer>,
    pub(super) modules: Modules,
    pub(super) initial_weights: Option<InitialWeights>,
    pub(super) learner: Box<dyn Learner>,
    pub(super) policy: PolicyDesign,
    /// What was chosen for the user, in words.
    pub(super) choices: Vec<String>,
}

impl Design {
    /// Checks `config` against the environment's spaces and the machine's memory.
    /// It also settles what the config leaves to be chosen from the spaces.
    pub fn new(mut config: Config, environments: &mut dyn Environments) -> Result<Self> {
        let problem = "cannot be \"transition\", which paid an agent to stand still; leave it out";
        check::that(!has_transition_mode(&config), "bonus.drop_bottleneck.mode", problem)?;

        let initial_policy = InitialPolicy::of(&mut config)?;
        let (spaces, hardware) = find_spaces_and_hardware(&mut config, environments)?;

        // A saved policy brings its own graphs, and no code is imported on its word.
        let saved = initial_policy.as_ref().map(|InitialPolicy(policy)| policy);
        let inherited = Modules(saved.map(Policy::modules).unwrap_or_default());
        let (run_seed, environments) = (config.seed, RefCell::new(environments));
        let translate = |request: &ModuleRequest| {
            let seed = stream(run_seed, &format!("init/{}", request.name)).random::<u32>().into();
            let may_import = saved
                .is_none_or(|policy| !policy.design.spec.network.names_module(&request.source));
            let module = environments.borrow_mut().translate(request, seed, may_import)?;
            module.map_or_else(|| inherited.suiting(request), Ok)
        };

        let mut design = Self::for_spaces(config, spaces, hardware, &translate)?;
        design.initial_weights = initial_policy
            .map(|initial_policy| {
                initial_policy.weights_for(&design.config, &design.policy.spec, &design.blueprint)
            })
            .transpose()?;
        design.learner.load_files()?;
        Ok(design)
    }

    /// Reads no other file, so that a saved run opens whatever has become of those that it names.
    pub(super) fn of_saved(
        saved: &Saved,
        mut config: Config,
        environments: &mut dyn Environments,
    ) -> Result<Self> {
        let (spaces, hardware) = find_spaces_and_hardware(&mut config, environments)?;
        let (ours, state) = (&saved.spec().spaces, saved.state());
        if !ours.suit(&spaces) {
            let problem = format_args!("it is for {ours}, but the environment has {spaces}");
            return Err(saved.fault(problem));
        }
        Self::for_spaces(config, spaces, hardware, &|request| Module::stored(&state, request))
    }

    pub(super) fn for_spaces(
        mut config: Config,
        spaces: Spaces,
        hardware: Hardware,
        find_module: FindModule<'_>,
    ) -> Result<Self> {
        spaces.observation.validate("obs").map_err(Error::Input)?;
        let algorithm = config.algo.algorithm()?;
        let (defaults, family) = (algorithm.network(), algorithm.family());
        if config.env.global_state {
            config.network.hide_state_from_actor(defaults.model)?;
        }
        config.network.settle(&spaces.observation, &defaults)?;
        let mut choices =
            Vec::from_iter(choose_scaling_by_bounds(&mut config, &spaces.observation));
        if has_transition_mode(&config) {
            choices.push("Drop-Bottleneck has no transition mode now, so this run goes on in the episodic one.".into());
        }
        config.noise.settle(defaults.noise, config.algo.name())?;
        let observations = ObservationKind::of(&spaces.observation, &config.network);
        config.bonus.settle(observations, family == Family::PolicyGradient);
        let can_average =
            Randomize::can_average(config.context()?) && is_single_choice(&spaces.action);
        config.regularizer.settle(&config.env, observations, can_average);
        config.advice.iter_mut().for_each(|advice| advice.settle(observations));

        let (mut blueprint, spec) = (Blueprint::default(), config.policy_spec(spaces)?);
        let mut builder = Builder::new(&mut blueprint);
        builder.is_orthogonal = config.network.orthogonal;
        builder.find_module = find_module;
        let preprocessor = Preprocessor::declare(&mut builder, &spec)?;
        let learner = declare_learner(&config, &spec, &preprocessor, &mut builder)?;
        let Builder { initializers, modules, .. } = builder;
        let policy = PolicyDesign::new(spec, &|request| modules.suiting(request))?;
        let design = Self {
            config,
            hardware,
            blueprint,
            preprocessor,
            initializers,
            modules,
            initial_weights: None,
            learner,
            policy,
            choices,
        };

        let sizes =
            "env.n_envs, algo.n_steps, algo.buffer_size or the sizes under [network] or [bonus]";
        ensure_fits(design.planned_bytes(), sizes).map(|()| design)
    }

    /// The settings.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// An executor whose weights are all still zero.
    pub(super) fn executor(&self) -> Result<Box<dyn Executor>> {
        let mut executor = self.hardware.executor(&self.blueprint)?;
        executor.time_operations(self.config.log.timings);
        Ok(executor)
    }

    /// Each of the policy's variables in training, and in the copy that acts.
    pub(super) fn policy_variables(&self) -> Vec<(Variable, Variable)> {
        let ours: HashMap<_, _> = self.blueprint.named_variables().collect();
        let theirs = self.policy.blueprint.named_variables();
        theirs.map(|(name, theirs)| (ours[&name], theirs)).collect()
    }

    /// The number of trained weights.
    pub fn parameter_count(&self) -> usize {
        variables::weights(&self.blueprint).iter().map(|(_, weight)| weight.shape().size()).sum()
    }

    /// The most memory that training will hold, apart from what a Python environment does.
    pub fn planned_bytes(&self) -> u128 {
        let Preprocessor { input, spaces, .. } = &self.preprocessor;
        let numbers_in_a_copy =
            4 * input.size() + self.policy.network.noise_width() + spaces.action.size();
        let copies =
            self.config.env.copies() as u128 * (BYTES_IN_A_COPY + 4 * numbers_in_a_copy as u128);
        // Saving holds the weights and Adam's two moments twice over.
        let saving = 2 * 3 * 4 * self.parameter_count() as u128;

        Cpu::planned_bytes(&self.blueprint, self.config.thread_count())
            + Cpu::planned_bytes(&self.policy.blueprint, 1)
            + self.learner.host_bytes()
            + copies
            + saving
    }
}

impl fmt::Display for Design {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "observations: {}", self.preprocessor.spaces.observation)?;
        self.preprocessor.describe_images().try_for_each(|image| writeln!(f, "{image}"))?;
        self.choices.iter().try_for_each(|choice| writeln!(f, "{choice}"))?;
        writeln!(f, "actions: {}", self.preprocessor.spaces.action)?;
        for (name, variable) in variables::weights(&self.blueprint) {
            writeln!(f, "{name}: {}", variable.shape())?;
        }
        writeln!(f, "parameters: {}", self.parameter_count())?;
        writeln!(f, "planned memory: {}", Bytes(self.planned_bytes()))?;
        self.hardware.fmt(f)
    }
}

/// Checks what needs no spaces, and then finds those, the agents and the hardware.
fn find_spaces_and_hardware(
    config: &mut Config,
    environments: &mut dyn Environments,
) -> Result<(Spaces, Hardware)> {
    config.validate()?;
    let hardware = Hardware::find(config)?;
    let spaces = spaces_of_tasks(environments, &config.env)?;
    config.env.agents = environments.agents(&config.env.by_task()[0])?;
    config.validate().map(|()| (spaces, hardware))
}

/// The loop that runs the config's algorithm, with the add-ons that are switched on.
fn declare_learner(
    config: &Config,
    spec: &PolicySpec,
    preprocessor: &Preprocessor,
    builder: &mut Builder<'_>,
) -> Result<Box<dyn Learner>> {
    let Config { bonus, regularizer, losses, task_embedding, advice, .. } = config;
    let (context, optimizer) = (config.context()?, config.optimizer);
    let plan = Plan { context, spec, preprocessor, optimizer, bonus, regularizer, losses };

    Ok(match config.algo.algorithm()? {
        Algorithm::OnPolicy(algorithm) => {
            let add_ons = on_policy::AddOnConfig { task_embedding: task_embedding.as_ref() };
            Box::new(OnPolicy::declare(algorithm, plan, add_ons, builder)?)
        }
        Algorithm::OffPolicy(algorithm) => {
            let add_ons = off_policy::AddOnConfig { advice: advice.as_ref(), her: config.her };
            Box::new(OffPolicy::declare(algorithm, plan, add_ons, builder)?)
        }
        Algorithm::Cloning(bc) => Box::new(Cloning::declare(bc, plan, builder)?),
    })
}

fn has_transition_mode(config: &Config) -> bool {
    config.bonus.drop_bottleneck.as_ref().is_some_and(DropBottleneck::has_transition_mode)
}

/// Chooses `env.normalize_obs` if the space leaves no doubt, and puts a change into words.
fn choose_scaling_by_bounds(config: &mut Config, observation: &Space) -> Option<String> {
    let is_open = config.env.is_scaling_open();
    let probe = ScaleProbe::new(observation, &config.network).filter(|_| is_open);
    config.env.chooses_scaling = probe.is_some();
    Some(choose_to_normalize(config, &probe?.judge_bounds()?))
}

pub(super) fn choose_to_normalize(config: &mut Config, reason: &str) -> String {
    (config.env.normalize_obs, config.env.chooses_scaling) = (true, false);
    format!(
        "Observations are normalised, because {reason}; env.normalize_obs = false keeps them raw."
    )
}
