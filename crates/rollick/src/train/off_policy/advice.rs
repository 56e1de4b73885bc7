//! Action advising (İlhan et al. 2021): a DQN student spends a budget on asking a teacher what to do.
//! It takes the advised action, and replays it like any other.

mod config;

use rand::RngExt;
use rollick_env::{Batch, Outcome, View};
use rollick_graph::Executor;
use rollick_state::{Random, State, StateError, stream};

pub use config::{AdviceConfig, AskRule};

use super::acting::Acting;
use super::add_on::AddOn;
use crate::bonus::{Bonus, Distillation, Setup, Tools};
use crate::experience::Minibatch;
use crate::learning::{RowProgram, valid};
use crate::log::Metrics;
use crate::network::{Builder, OffPolicyNetwork};
use crate::train::Teacher;
use crate::{Context, Result};

const TABLE: &str = "advice";

/// How much a student wants advice.
enum AskScore {
    /// The same chance everywhere.
    Chance(f64),
    Uncertainty(RowProgram),
    Novelty(Box<Distillation>),
}

/// A score of twice the threshold always asks.
fn chance_of_asking(score: f32, threshold: f64) -> f64 {
    (f64::from(score) / (2.0 * threshold)).clamp(0.0, 1.0)
}

pub struct Advice {
    teacher: Teacher,
    random: Random,
    config: AdviceConfig,
    score: AskScore,
    spent: u64,
    predictor_updates: u64,
    scores: Vec<f32>,
}

impl Advice {
    pub fn declare(
        advice: &AdviceConfig,
        builder: &mut Builder<'_>,
        context: Context<'_>,
        network: &dyn OffPolicyNetwork,
        acting: &Acting,
        minibatch_rows: usize,
    ) -> Result<Self> {
        let (actor, table) = (network.actor(), TABLE);
        let spaces = &actor.preprocessor.spaces;

        let score = match advice.rule {
            AskRule::Early => AskScore::Chance(1.0),
            AskRule::Random => AskScore::Chance(advice.probability),
            AskRule::Uncertainty => {
                let score = || network.uncertainty(&actor.preprocessor.encode(&acting.inputs()));
                AskScore::Uncertainty(RowProgram::declare(
                    builder.blueprint,
                    context.env.copies(),
                    1,
                    score,
                ))
            }
            AskRule::StateNovelty | AskRule::AdviceNovelty => {
                AskScore::Novelty(Box::new(builder.scoped(table, |builder| {
                    let setup = &mut Setup { builder, table, context, spaces, joint_rows: None };
                    Distillation::declare(&advice.rnd(minibatch_rows), setup)
                })?))
            }
        };
        Ok(Self {
            teacher: Teacher::new(&advice.teacher, spaces, context.env.action_masks),
            random: stream(context.seed, table),
            config: advice.clone(),
            score,
            spent: 0,
            predictor_updates: 0,
            scores: Vec::new(),
        })
    }

    fn is_spent(&self) -> bool {
        self.spent >= self.config.budget
    }

    fn measure(&mut self, executor: &mut dyn Executor, views: &[View<'_>]) {
        if !matches!(self.score, AskScore::Chance(_)) {
            self.scores.resize(views.len(), 0.0);
        }
        match &mut self.score {
            AskScore::Chance(_) => {}
            // Acting has left its inputs in their columns.
            AskScore::Uncertainty(program) => {
                program.map(executor, views, &mut self.scores, |_, _| {})
            }
            AskScore::Novelty(model) => model.errors(executor, views, &mut self.scores),
        }
    }

    /// Takes one step on the observations, if `rule` is the one in force.
    fn train_predictor(
        &mut self,
        rule: AskRule,
        executor: &mut dyn Executor,
        views: &[View<'_>],
    ) -> Result<()> {
        let (AskScore::Novelty(model), true) = (&mut self.score, self.config.rule == rule) else {
            return Ok(());
        };
        self.predictor_updates += 1;
        model.fit(&mut Tools { executor, random: &mut self.random }, views, 1)
    }
}

impl AddOn for Advice {
    fn name(&self) -> &'static str {
        TABLE
    }

    fn forget_episodes(&mut self) {
        self.teacher.memory.0.clear();
    }

    /// Lets each copy ask, and replaces its action by the answer.
    fn before_step(
        &mut self,
        executor: &mut dyn Executor,
        observations: &Batch,
        acting: &mut Acting,
        steps: u64,
    ) -> Result<()> {
        if self.is_spent() {
            return Ok(());
        }
        self.teacher.watch(observations)?;
        let views: Vec<_> = observations.views().collect();
        if let AskScore::Novelty(model) = &mut self.score {
            model.observe(executor, &views);
        }
        if steps < self.config.start {
            return Ok(());
        }

        self.measure(executor, &views);
        for view in views {
            let chance = match self.score {
                AskScore::Chance(chance) => chance,
                _ => chance_of_asking(self.scores[view.copy], self.config.threshold),
            };
            if !self.is_spent() && self.random.random::<f64>() < chance {
                acting.replace(view.copy, self.teacher.advise(view.copy)?);
                self.spent += 1;
                self.train_predictor(AskRule::AdviceNovelty, executor, &[view])?;
            }
        }
        Ok(())
    }

    fn after_step(&mut self, outcomes: &[Outcome]) {
        self.teacher.forget_ended(outcomes);
    }

    fn after_sampling(&mut self, executor: &mut dyn Executor, batch: &Minibatch) -> Result<()> {
        if self.is_spent() {
            return Ok(());
        }
        let views: Vec<_> = valid(&batch.rows).map(|row| batch.observations.view(row)).collect();
        self.train_predictor(AskRule::StateNovelty, executor, &views)
    }

    fn teacher(&mut self) -> Option<&mut Teacher> {
        Some(&mut self.teacher)
    }

    fn report(&self, metrics: &mut Metrics) {
        metrics.set("advice/count", self.spent as f64);
        if matches!(self.score, AskScore::Novelty(_)) {
            metrics.set("advice/predictor_updates", self.predictor_updates as f64);
        }
        if !self.is_spent() {
            metrics.set("advice/score", self.scores.iter().sum::<f32>() / self.scores.len() as f32);
        }
    }

    fn save(&self) -> State<'_> {
        let mut state = State::default();
        state.put_stream("stream", &self.random);
        state.put_one("spent", self.spent);
        state.put_one("predictor_updates", self.predictor_updates);
        state.put("teacher_memory", &self.teacher.memory.0);
        self.teacher.checksum.save(&mut state);
        if let AskScore::Novelty(model) = &self.score {
            state.put_child("novelty", model.save());
        }
        state
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.spent = state.count("spent")?;
        self.predictor_updates = state.count("predictor_updates")?;
        self.teacher.memory.0 = state.get("teacher_memory")?;
        self.teacher.checksum.restore(state)?;
        let AskScore::Novelty(model) = &mut self.score else { return Ok(()) };
        model.restore(&state.child("novelty"))
    }

    fn restore_stream(&mut self, state: &State<'_>) -> Result<(), StateError> {
        state.fill_stream("stream", &mut self.random)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chance_of_asking_rises_with_the_score_to_one() {
        assert!((chance_of_asking(0.05, 0.1) - 0.25).abs() < 1e-7);
        assert_eq!(chance_of_asking(0.3, 0.1), 1.0);
    }
}
