//! An off-policy algorithm that the user has written as a PyTorch module.

use rollick_graph::Blueprint;

use super::off_policy::{
    Every, Loss, Networks, OffPolicyAlgorithm, OffPolicySettings, Step, TargetNetwork, Update,
    settings,
};
use crate::network::{Critic, Encoder, Model, ModuleNetwork, NetworkDefaults};
use crate::settings::{Schedule, check};
use crate::{Context, Result};

settings! {
    /// The settings of an algorithm that is written in PyTorch.
    pub struct ModuleAlgorithm {
        /// Its class, as `package.module:Class` or `file.py:Class`.
        module: String = String::new(),
    }
    common {}
}

impl OffPolicyAlgorithm for ModuleAlgorithm {
    fn network(&self) -> NetworkDefaults {
        let encoder = Some(Encoder::Module(self.module.clone()));
        NetworkDefaults { encoder, hidden: &[], ..NetworkDefaults::of(Model::Module) }
    }

    fn update<'a>(&'a self, networks: Networks<'a>, _: &mut Blueprint) -> Result<Update<'a>> {
        let (ModuleNetwork { training, groups, losses, .. }, _) = networks.get()?;
        let (updates, targets, default) = (&training.updates, &training.targets, Self::default());
        let overridden = [
            (
                "algo.learning_rate",
                self.learning_rate != default.learning_rate
                    && updates.iter().all(|own| own.learning_rate.is_some()),
            ),
            (
                "algo.max_grad_norm",
                self.max_grad_norm != default.max_grad_norm
                    && updates.iter().all(|own| own.max_grad_norm.is_some()),
            ),
            ("algo.tau", self.tau != default.tau && targets.iter().all(|own| own.tau.is_some())),
        ];
        check::unused(&overridden, "unless an Update or a Target of the module leaves it out")?;

        // The module's losses make their own targets.
        let mut update = Update::new(|batch| batch.reward);
        for (own, loss) in updates.iter().zip(losses) {
            let mut step = Step::new(&own.name, groups[0], |_| Loss::unnamed(0.0.into()));
            let part = &mut step.parts[0];
            part.weights = own.groups.iter().map(|&group| groups[group]).collect();
            part.method = Some(loss.clone());
            part.learning_rate = own.learning_rate.map(Schedule::Constant);
            part.max_grad_norm = own.max_grad_norm;
            update = update.step(step.every(own.every));
        }
        update.target_networks.extend(targets.iter().map(|own| TargetNetwork {
            weights: groups[own.group],
            online: groups[own.online],
            every: Every::GradientSteps(own.every),
            tau: own.tau,
        }));
        Ok(update)
    }

    fn settings(&self) -> OffPolicySettings {
        self.common()
    }

    fn validate(&self, Context { network, .. }: Context<'_>) -> Result<()> {
        let problem = "must name your class, as \"file.py:Class\"";
        check::that(self.module.contains(':'), "algo.module", problem)?;

        let of_layers = [
            (
                "network.encoder",
                network.encoder.is_some() && network.encoder != self.network().encoder,
            ),
            ("network.encoders", !network.encoders.is_empty()),
            ("network.keys", network.keys.is_some()),
            ("network.memory", network.memory.is_some()),
            ("network.hidden", network.hidden.as_ref().is_some_and(|widths| !widths.is_empty())),
            ("network.layers", network.layers.is_some()),
            ("network.critic", network.critic.as_ref().is_some_and(|own| *own != Critic::Copy)),
            ("network.log_std_init", network.log_std_init.is_some()),
            ("network.orthogonal", !network.orthogonal),
        ];
        check::unused(&of_layers, "on an algorithm in PyTorch, which has its own layers")
    }
}
