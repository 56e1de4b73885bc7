//! A run's terms, with their noise and their totals.

use rollick_graph::{Blueprint, Executor, Group, Outputs, Tensor, Variable};
use rollick_state::{Random, State, StateError, stream};

use crate::learning::Normals;
use crate::log::Metrics;
use crate::network::{Builder, Field, Method, ModuleRequest, Role};
use crate::settings::Clock;
use crate::train::Plan;
use crate::{Error, Result};

const TABLE: &str = "losses";

/// With none, every call does nothing.
pub struct Terms {
    all: Vec<Term>,
    /// The most rows in a batch.
    rows: usize,
    random: Random,
}

pub struct Term {
    pub name: String,
    /// Its own weights, if it has any. The optimiser that follows the term trains them.
    pub weights: Option<Group>,
    method: Method,
    noise: Normals,
    progress: Variable,
    /// The sum of its values in this iteration, and their number.
    totals: Variable,
}

impl Terms {
    /// The terms in `[losses]`. Each may read `obs`, `action`, `progress` and the `fields`.
    pub fn declare(
        builder: &mut Builder<'_>,
        Plan { context, preprocessor, losses, .. }: Plan<'_>,
        fields: &[Field],
        rows: usize,
    ) -> Result<Self> {
        let mut terms = Self { all: Vec::new(), rows, random: stream(context.seed, TABLE) };
        for (name, source) in losses {
            let fields = fields.iter().cloned().chain([Field::new("progress", 1)]);
            let (observed, actions) = (preprocessor.observed(), &preprocessor.spaces.action);
            let request = ModuleRequest::on_transitions(Role::Loss, observed, actions, fields);
            let module = builder.scoped(TABLE, |builder| {
                builder.start_group();
                builder.module(request.named(name, &format!("{TABLE}.{name}"), source))
            })?;

            let weights = (module.module.trained > 0).then_some(module.groups[0]);
            terms.add(builder.blueprint, name, module.method(0, Some(1))?, weights);
        }
        Ok(terms)
    }

    /// Adds a term, unless there is one of that name.
    pub fn add(
        &mut self,
        blueprint: &mut Blueprint,
        name: &str,
        method: Method,
        weights: Option<Group>,
    ) {
        if self.named(name).is_none() {
            let noise = Normals::declare(blueprint, method.noise_width, self.rows);
            let (progress, totals) = (blueprint.scratch(&[]), blueprint.scratch(&[2]));
            self.all.push(Term { name: name.into(), weights, method, noise, progress, totals });
        }
    }

    pub fn named(&self, name: &str) -> Option<&Term> {
        self.iter().find(|term| term.name == name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Term> {
        self.all.iter()
    }

    pub fn read_any(&self, fields: &[&str]) -> bool {
        self.iter().any(|term| fields.iter().any(|field| term.method.reads(field)))
    }

    pub fn set_progress(&self, executor: &mut dyn Executor, clock: &Clock) {
        self.iter().for_each(|term| executor.write(term.progress, &[1.0 - clock.remaining as f32]));
    }

    /// Comes before each batch.
    pub fn draw_noise(&mut self, executor: &mut dyn Executor, rows: usize) {
        self.all.iter_mut().for_each(|term| term.noise.draw(executor, &mut self.random, rows));
    }

    /// Starts an iteration.
    pub fn clear(&self, executor: &mut dyn Executor) {
        self.iter().for_each(|term| executor.write(term.totals, &[0.0; 2]));
    }

    /// Ends an iteration. It names a term that was not finite, or those that may have caused an
    /// overflow.
    pub fn conclude<T>(&self, executor: &dyn Executor, result: Result<T>) -> Result<T> {
        let not_finite = self.iter().find(|term| !executor.to_vec(term.totals)[0].is_finite());
        match (not_finite, result) {
            (Some(Term { name, .. }), _) => {
                Err(Error::not_finite(format_args!("the loss {name:?}")))
            }
            (None, Err(error)) if error.is_overflow() && !self.all.is_empty() => {
                let names = Vec::from_iter(self.iter().map(|term| format!("{:?}", term.name)));
                Err(Error::not_finite(format_args!(
                    "a gradient with the loss {}",
                    names.join(" or ")
                )))
            }
            (None, result) => result,
        }
    }

    pub fn report(&self, executor: &dyn Executor, metrics: &mut Metrics) {
        for Term { name, totals, .. } in self.iter() {
            let totals = executor.to_vec(*totals);
            metrics.set(&format!("train/{name}_loss"), totals[0] / totals[1]);
        }
    }

    /// Their weights are in the executor, so only their random stream is left to save.
    pub fn save_stream(&self, state: &mut State<'_>) {
        if !self.all.is_empty() {
            state.put_stream("loss_stream", &self.random);
        }
    }

    pub fn restore_stream(&mut self, state: &State<'_>) -> Result<(), StateError> {
        if self.all.is_empty() {
            Ok(())
        } else {
            state.fill_stream("loss_stream", &mut self.random)
        }
    }
}

impl Term {
    /// `[batch]`. `read` gives a field, from its name and its arguments.
    pub fn of(&self, read: impl Fn(&str, &[Tensor]) -> Tensor) -> Tensor {
        let read = |field: &str, arguments: &[Tensor]| match field {
            "progress" => self.progress.read(),
            _ => read(field, arguments),
        };
        self.method.call(self.noise.read(), read).reshape(&[])
    }

    /// Makes the program being traced count the term's mean over a batch.
    pub fn track(&self, outputs: &mut Outputs<'_>, mean: Tensor) {
        let counted = Tensor::concat(&[mean.flatten(), Tensor::constant(&[1.0])]);
        outputs.assign(self.totals, self.totals.read() + counted);
    }
}
