//! Checking a config: each table alone, and then the rules between methods.

use super::algo::Algo;
use super::root::Config;
use super::run::EvalConfig;
use super::tune::TuneConfig;
use crate::Result;
use crate::context::{Context, Family};
use crate::network::Model;
use crate::off_policy::AskRule;
use crate::regularizer::MixMode;
use crate::settings::check;

impl Config {
    /// Checks ranges and combinations that do not depend on the environment's spaces.
    pub fn validate(&self) -> Result<()> {
        check::count("steps", self.steps)?;
        check::within("seed", self.seed, 0..=check::MAX_COUNT)?;
        self.threads.map_or(Ok(()), |threads| check::within("threads", threads, 1..=1_024))?;

        self.env.validate()?;
        self.algo.validate(self)?;
        self.network.validate()?;
        self.validate_methods(self.context())?;
        self.eval.as_ref().map_or(Ok(()), EvalConfig::validate)?;
        self.stop.validate(self.eval.is_some())?;
        self.log.validate()?;
        self.tune.as_ref().map_or(Ok(()), TuneConfig::validate)?;
        self.checkpoint.validate()
    }

    fn validate_methods(&self, context: Context<'_>) -> Result<()> {
        self.bonus.validate(context.family == Family::OnPolicy)?;
        self.regularizer.validate(context)?;
        self.check_mixreg()?;
        self.check_bottleneck()?;
        self.task_embedding.as_ref().map_or(Ok(()), |embedding| embedding.validate(context))?;
        self.advice.as_ref().map_or(Ok(()), |advice| advice.validate(context))?;
        self.check_advice()
    }

    fn check_mixreg(&self) -> Result<()> {
        let is_on = self.regularizer.mixreg.as_ref().is_some_and(|own| own.mode != MixMode::Nomix);
        let conflicts = [
            ("network.memory: a blend has no history", self.network.memory.is_some()),
            ("network.heads: a blend has no one head", self.network.heads > 1),
            ("task_embedding: a blend has no one task", self.task_embedding.is_some()),
            (
                "algo.target_kl: a blend's ratio is not 1 even before the first step",
                matches!(&self.algo, Algo::Ppo(ppo) if ppo.target_kl.is_some()),
            ),
            (
                "algo.prioritized: a blend's error is not its transition's",
                matches!(&self.algo, Algo::Dqn(dqn) if dqn.prioritized),
            ),
        ];
        conflicts.into_iter().try_for_each(|(other, is_set)| {
            let problem = format_args!("cannot be used with {other}");
            check::that(!(is_on && is_set), "regularizer.mixreg", problem)
        })
    }

    fn check_bottleneck(&self) -> Result<()> {
        let problem = match self.algo {
            Algo::Trpo(_) => {
                "must be true for trpo: noise in the rollout would break its limit on KL"
            }
            Algo::Dqn(_) => {
                "must be true for dqn, which acts without noise; set deterministic_share to 0"
            }
            _ => return Ok(()),
        };
        let acts_without_noise = self.regularizer.bottleneck.as_ref().is_none_or(|own| own.sni);
        check::that(acts_without_noise, "regularizer.bottleneck.sni", problem)
    }

    fn check_advice(&self) -> Result<()> {
        let needs_noise = self.advice.as_ref().is_some_and(|own| own.rule == AskRule::Uncertainty);
        let is_noisy = matches!(self.algo.demands().model, Model::Q { noisy: true, .. });
        let problem = "cannot be \"uncertainty\" without noisy layers; set algo.noisy";
        check::that(is_noisy || !needs_noise, "advice.rule", problem)
    }
}
