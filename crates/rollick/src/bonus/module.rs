//! A bonus that the user has written as a PyTorch module.

use rollick_env::Outcome;
use rollick_graph::{Adam, Column, Element, Tensor, Values};
use rollick_state::{State, StateError};

use super::model::{Fitting, Normalizer, TransitionColumns, in_passes};
use super::settings::{CommonSettings, repeats, settings, width};
use super::setup::{Method, Setup};
use super::{Bonus, Past, Tools, Transition};
use crate::Result;
use crate::learning::{Normals, RowProgram};
use crate::log::Metrics;
use crate::network::{self, Field, ModuleRequest, Role, join};
use crate::settings::check;

settings! {
    /// The settings of a bonus that is written in PyTorch.
    pub struct ModuleBonus {
        /// Its class, as `package.module:Class` or `file.py:Class`.
        pub module: String = String::new(),
        /// Standardise observations that are floats, by statistics of its own.
        pub normalize_obs: bool = false,
        /// Adam's step size.
        pub learning_rate: f64 = 1e-3 => check::non_negative,
        /// Transitions in each gradient step.
        pub batch_size: usize = 128 => width,
        /// Passes over each update's transitions.
        pub n_epochs: usize = 1 => repeats,
    }
}

struct Translated {
    normalizer: Normalizer,
    batch: Batch,
    scores: RowProgram,
    fitting: Option<Fitting>,
    passes: (usize, usize),
    reads_rewards: bool,
}

/// What the module reads.
struct Batch {
    transitions: TransitionColumns,
    /// The reward, and whether the episode terminated.
    results: Column,
    noise: Normals,
}

impl Method for ModuleBonus {
    fn common_settings(&self) -> CommonSettings {
        self.common()
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        let (normalizer, rows) =
            (Normalizer::for_module(setup, self.normalize_obs), self.batch_size);
        let is_idle = [("normalize_obs", self.normalize_obs && normalizer.width() == 0)];
        check::unused_in(setup.table, &is_idle, "on observations without floats")?;

        let observed = normalizer.encodings.observed();
        let fields = [("next_obs", observed.size()), ("reward", 1), ("terminated", 1)]
            .map(|(name, size)| Field::new(name, size));
        let request =
            ModuleRequest::on_transitions(Role::Bonus, observed, &setup.spaces.action, fields);
        setup.builder.start_group();
        let key = format!("{}.module", setup.table);
        let module = setup.builder.module(request.named("module", &key, &self.module))?;

        let reward = module.method(0, Some(1))?;
        let learns = module.module.functions.len() > 1;
        let loss = learns.then(|| module.method(1, Some(1))).transpose()?;
        let of_learning = [
            ("learning_rate", !learns && self.learning_rate != Self::default().learning_rate),
            ("n_epochs", !learns && self.n_epochs != Self::default().n_epochs),
        ];
        check::unused_in(setup.table, &of_learning, "on a module without a loss")?;

        let noise_width =
            loss.iter().fold(reward.noise_width, |most, own| most.max(own.noise_width));
        let batch = Batch {
            transitions: TransitionColumns::declare(setup, &normalizer, rows),
            results: setup.blueprint().column(Element::F32, &[2], rows),
            noise: Normals::declare(setup.blueprint(), noise_width, rows),
        };
        let scores = RowProgram::declare(setup.blueprint(), rows, 1, || batch.call(&reward));
        let fitting = loss.map(|loss| {
            let rule = (Adam::default(), self.learning_rate);
            Fitting::declare(setup, "optimizer", &module.groups, rule, rows, || {
                vec![("loss", batch.call(&loss).batch_mean())]
            })
        });
        Ok(Box::new(Translated {
            normalizer,
            batch,
            scores,
            fitting,
            passes: (self.n_epochs, rows),
            reads_rewards: reward.reads("reward"),
        }))
    }
}

impl Batch {
    fn call(&self, method: &network::Method) -> Tensor {
        let read = |field: &str, _: &[Tensor]| match field {
            "obs" => join(self.transitions.observations.read()),
            "next_obs" => join(self.transitions.next.read()),
            "action" => self.transitions.raw_actions(),
            "reward" => self.results.read().slice(0, 1),
            _ => self.results.read().slice(1, 1),
        };
        method.call(self.noise.read(), read).reshape(&[])
    }

    fn load(&mut self, Tools { executor, random }: &mut Tools<'_>, batch: &[Transition<'_>]) {
        let results = (batch.iter())
            .flat_map(|each| [each.reward, f32::from(each.outcome == Outcome::Terminated)]);
        executor.write_rows(self.results, 0, Values::F32(&Vec::from_iter(results)));
        self.transitions.load(*executor, batch);
        self.noise.draw(*executor, random, batch.len());
    }
}

impl Bonus for Translated {
    /// Replay does not keep the task's own reward, so a score from that is given only once.
    fn is_episodic(&self) -> bool {
        self.reads_rewards
    }

    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        self.scores.map(tools.executor, transitions, scores, |executor, batch| {
            self.batch.load(&mut Tools { executor, random: tools.random }, batch);
        });
    }

    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()> {
        self.normalizer.adjust(tools.executor, past.fresh.iter().map(|each| each.next));
        let Some(fitting) = &self.fitting else { return Ok(()) };
        in_passes(tools, past.fresh, self.passes, |tools, batch| {
            self.batch.load(tools, batch);
            fitting.step(tools.executor, batch.len())
        })?;
        fitting.conclude(tools.executor, notes);
        Ok(())
    }

    fn save(&self) -> State<'_> {
        self.normalizer.save()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.normalizer.restore(state)
    }
}
