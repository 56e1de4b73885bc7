//! The `[advice]` table.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::bonus::{Rnd, Statistics};
use crate::context::{Context, Family};
use crate::network::{Encoder, ObservationKind};
use crate::settings::check;

/// The observations from which the novelty rules take their statistics.
const STATISTICS_STEPS: u64 = 1_000;

/// A teacher for DQN, and when to ask it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct AdviceConfig {
    /// The path of a saved policy or of a run folder. From Python, also a function of an observation.
    pub teacher: String,
    /// The most times that it is asked.
    pub budget: u64,
    /// The steps before it arrives.
    pub start: u64,
    /// When to ask.
    pub rule: AskRule,
    /// The chance of asking under the `random` rule.
    pub probability: f64,
    /// The score at which the other rules ask half the time. It depends on the scores' scale.
    pub threshold: f64,
    /// Under the novelty rules, the encoder of RND's networks; by default as for `bonus.rnd`.
    pub encoder: Option<Encoder>,
    /// Their outputs; by default as for `bonus.rnd`.
    pub features: Option<usize>,
    /// The predictor's step size; by default as for `bonus.rnd`.
    pub learning_rate: Option<f64>,
}

/// When a student asks for advice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AskRule {
    /// Always, until the budget is spent.
    Early,
    /// At random.
    Random,
    /// Where the noisy layers make the greedy action's value uncertain.
    Uncertainty,
    /// Where the student has seldom been.
    StateNovelty,
    /// Where it has seldom been advised.
    AdviceNovelty,
}

impl Default for AdviceConfig {
    fn default() -> Self {
        Self {
            teacher: String::new(),
            budget: 2_000,
            start: 0,
            rule: AskRule::Early,
            probability: 0.5,
            threshold: 0.1,
            encoder: None,
            features: None,
            learning_rate: None,
        }
    }
}

impl AdviceConfig {
    pub(crate) fn validate(&self, context: Context<'_>) -> Result<()> {
        let problem = format_args!("is for dqn, not for {}", context.algo);
        check::that(context.family == Family::QLearning, "advice", problem)?;
        let problem = "is missing; give the path of a saved policy, or from Python a function";
        check::that(!self.teacher.is_empty(), "advice.teacher", problem)?;
        check::within("advice.budget", self.budget, 0..=check::MAX_COUNT)?;
        check::within("advice.start", self.start, 0..=check::MAX_COUNT)?;
        check::within("advice.probability", self.probability, 0.0..=1.0)?;
        check::positive("advice.threshold", self.threshold)?;
        self.rnd(1).check_ranges("advice")?;

        let (rule, default) = (self.rule, Self::default());
        let (is_scored, has_rnd) =
            (!matches!(rule, AskRule::Early | AskRule::Random), self.has_rnd());
        let is_idle = [
            (
                "advice.probability",
                rule != AskRule::Random && self.probability != default.probability,
            ),
            ("advice.threshold", !is_scored && self.threshold != default.threshold),
            ("advice.encoder", !has_rnd && self.encoder.is_some()),
            ("advice.features", !has_rnd && self.features.is_some()),
            ("advice.learning_rate", !has_rnd && self.learning_rate.is_some()),
        ];
        check::unused(&is_idle, "under this advice.rule")
    }

    pub(crate) fn settle(&mut self, observations: ObservationKind) {
        if self.has_rnd() {
            let mut rnd = self.rnd(1);
            rnd.settle(observations, false);
            (self.encoder, self.features, self.learning_rate) =
                (rnd.encoder, rnd.features, rnd.learning_rate);
        }
    }

    /// The networks of the novelty rules.
    pub(super) fn rnd(&self, batch_size: usize) -> Rnd {
        Rnd {
            statistics: Statistics::Fixed,
            warm_up: STATISTICS_STEPS,
            encoder: self.encoder.clone(),
            features: self.features,
            learning_rate: self.learning_rate,
            batch_size: Some(batch_size),
            ..Rnd::default()
        }
    }

    fn has_rnd(&self) -> bool {
        matches!(self.rule, AskRule::StateNovelty | AskRule::AdviceNovelty)
    }
}
