//! Checking a config: each table alone, and then the rules between methods.

use super::root::Config;
use super::run::EvalConfig;
use super::tune::TuneConfig;
use crate::Result;
use crate::algorithm::tables::{A2c, Bc};
use crate::algorithm::{Algo, Algorithm};
use crate::context::Family;
use crate::network::{Critic, Model, NoiseKind};
use crate::regularizer::tables::MixMode;
use crate::settings::check;
use crate::train::off_policy::AskRule;

impl Config {
    /// Checks ranges and combinations that do not depend on the environment's spaces.
    pub fn validate(&self) -> Result<()> {
        check::count("steps", self.steps)?;
        check::within("seed", self.seed, 0..=check::MAX_COUNT)?;
        self.threads.map_or(Ok(()), |threads| check::within("threads", threads, 1..=1_024))?;

        self.env.validate()?;
        self.network.validate()?;
        check::plain_names("losses", self.losses.keys())?;
        // A stored config lacks a program's own algorithm, and must still be read.
        if let Ok(algorithm) = self.algo.algorithm() {
            self.validate_methods(algorithm)?;
        }
        self.eval.as_ref().map_or(Ok(()), EvalConfig::validate)?;
        self.stop.validate(self.eval.is_some())?;
        self.log.validate()?;
        self.tune.as_ref().map_or(Ok(()), TuneConfig::validate)?;
        self.checkpoint.validate()
    }

    fn validate_methods(&self, algorithm: Algorithm<'_>) -> Result<()> {
        let context = self.context()?;
        algorithm.validate(context)?;
        self.check_algorithm()?;
        self.check_optimizer()?;
        self.bonus.validate(context.family == Family::PolicyGradient)?;
        self.regularizer.validate(context)?;
        self.check_mixreg(algorithm)?;
        self.check_bottleneck(algorithm)?;
        self.task_embedding.as_ref().map_or(Ok(()), |embedding| embedding.validate(context))?;
        self.advice.as_ref().map_or(Ok(()), |advice| advice.validate(context))?;
        self.check_advice(algorithm)?;

        let is_sound = self.her.is_none() || matches!(algorithm, Algorithm::OffPolicy(_));
        let problem = format!("needs replay, which {} lacks; use dqn, sac or tqc", context.algo);
        check::that(is_sound, "her", problem)?;
        self.her.map_or(Ok(()), |her| her.validate(context))
    }

    /// The settings in other tables that an algorithm rules out.
    fn check_algorithm(&self) -> Result<()> {
        match &self.algo {
            Algo::Sac(sac) if sac.use_sde => check::that(
                self.noise.kind != Some(NoiseKind::Adaptive),
                "noise.kind",
                "cannot be \"adaptive\" with algo.use_sde, which is noise on the weights already",
            ),
            Algo::Naf(naf) if !naf.q_learning => {
                let changes = [
                    ("regularizer", !self.regularizer.is_unset()),
                    ("losses", !self.losses.is_empty()),
                    ("her", self.her.is_some()),
                ];
                check::unused(&changes, "when algo.q_learning is false")
            }
            Algo::Pqn(_) => {
                let of_policy =
                    ["policy", "entropy"].iter().any(|&own| self.losses.contains_key(own));
                let changes = [
                    ("regularizer.bottleneck", self.regularizer.bottleneck.is_some()),
                    ("losses.policy or losses.entropy", of_policy),
                ];
                check::unused(&changes, "on pqn, which has no policy loss")?;
                check::that(self.advice.is_none(), "advice", "is for dqn, not for pqn")
            }
            Algo::ModuleAlgorithm(_) => check::that(
                self.regularizer.is_unset(),
                "regularizer",
                "cannot reach into an algorithm in PyTorch; write it into that one's losses",
            ),
            Algo::Bc(_) => {
                let changes = [
                    ("bonus", !self.bonus.is_unset()),
                    ("stop.train_return", self.stop.train_return.is_some()),
                    ("stop.episodes", self.stop.episodes.is_some()),
                    ("log.episodes", self.log.episodes),
                ];
                check::unused(&changes, Bc::PLAYS_NOTHING)?;
                check::unused(&self.log.of_info(), Bc::PLAYS_NOTHING)
            }
            _ => Ok(()),
        }
    }

    fn check_optimizer(&self) -> Result<()> {
        let Some(optimizer) = &self.optimizer else { return Ok(()) };
        optimizer.validate()?;
        let output = &self.network.output;
        let frozen =
            [("freeze_bias", output.freeze_bias), ("freeze_log_std", output.freeze_log_std)];
        for (name, is_frozen) in frozen {
            check::that(
                !is_frozen || optimizer.decay_of_weights() == 0.0,
                &format!("network.output.{name}"),
                "cannot hold against weight decay; set optimizer.weight_decay to 0",
            )?;
        }

        match &self.algo {
            Algo::A2c(a2c) => {
                let changes = [
                    ("algo.use_rms_prop", !a2c.use_rms_prop),
                    ("algo.rms_prop_eps", a2c.rms_prop_eps != A2c::default().rms_prop_eps),
                ];
                check::unused(&changes, "beside an [optimizer] table")
            }
            Algo::Trpo(_) => {
                let is_idle = self.network.critic == Some(Critic::Linear);
                check::unused(&[("optimizer", is_idle)], "on TRPO with the linear critic")
            }
            _ => Ok(()),
        }
    }

    fn check_mixreg(&self, algorithm: Algorithm<'_>) -> Result<()> {
        let is_on = self.regularizer.mixreg.as_ref().is_some_and(|own| own.mode != MixMode::Nomix);
        let epochs = match algorithm {
            Algorithm::OnPolicy(own) => own.optimization().minibatches(),
            _ => None,
        };
        let conflicts = [
            ("network.memory: a blend has no history", self.network.memory.is_some()),
            ("network.heads: a blend has no one head", self.network.heads > 1),
            (
                "algo.n_quantiles: a blend of returns has other quantiles",
                matches!(algorithm.network().model, Model::Q { n_quantiles: Some(_), .. }),
            ),
            ("losses: a blend is no transition", !self.losses.is_empty()),
            ("task_embedding: a blend has no one task", self.task_embedding.is_some()),
            (
                "algo.target_kl: a blend's ratio is not 1 even before the first step",
                epochs.is_some_and(|epochs| epochs.target_kl.is_some()),
            ),
            (
                "algo.prioritized: a blend's error is not its transition's",
                matches!(algorithm, Algorithm::OffPolicy(own) if own.settings().prioritized),
            ),
        ];
        conflicts.into_iter().try_for_each(|(other, is_set)| {
            let problem = format_args!("cannot be used with {other}");
            check::that(!(is_on && is_set), "regularizer.mixreg", problem)
        })
    }

    fn check_bottleneck(&self, algorithm: Algorithm<'_>) -> Result<()> {
        let name = self.algo.name();
        let problem = match algorithm {
            Algorithm::OnPolicy(own) if own.optimization().has_trust_region() => {
                format!("must be true for {name}: noise in the rollout would break its limit on KL")
            }
            Algorithm::OffPolicy(_) => {
                format!(
                    "must be true for {name}, which acts without noise; set deterministic_share to 0"
                )
            }
            _ => return Ok(()),
        };
        let acts_without_noise = self.regularizer.bottleneck.as_ref().is_none_or(|own| own.sni);
        check::that(acts_without_noise, "regularizer.bottleneck.sni", problem)
    }

    fn check_advice(&self, algorithm: Algorithm<'_>) -> Result<()> {
        let needs_noise = self.advice.as_ref().is_some_and(|own| own.rule == AskRule::Uncertainty);
        let is_noisy = matches!(algorithm.network().model, Model::Q { noisy: true, .. });
        let problem = "cannot be \"uncertainty\" without noisy layers; set algo.noisy";
        check::that(is_noisy || !needs_noise, "advice.rule", problem)
    }
}
