//! The network of an algorithm that is a PyTorch module. The module does all of the acting.

use rollick_graph::{Group, Tensor};

use super::actor::Actor;
use super::interface::OffPolicyNetwork;
use super::range::{ActionRange, best_legal};
use crate::network::actor_critic::is_single_choice;
use crate::network::builder::Builder;
use crate::network::config::{Encoder, NetworkConfig};
use crate::network::inputs::Encoded;
use crate::network::module::{Field, Method, ModuleRequest, Role, Training};
use crate::network::preprocessor::Preprocessor;
use crate::network::spec::PolicySpec;
use crate::{Error, Result};

const KEY: &str = "algo.module";

pub struct ModuleNetwork {
    pub training: Training,
    /// The groups that `training` numbers.
    pub groups: Vec<Group>,
    /// The loss of each of its updates.
    pub losses: Vec<Method>,
    /// It has no layers, so its features are the encoded observation.
    actor: Actor,
    greedy: Method,
    exploring: Method,
}

impl ModuleNetwork {
    pub fn declare(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        preprocessor: Preprocessor,
    ) -> Result<Self> {
        let Some(Encoder::Module(source)) = &spec.network.encoder else {
            return Err(Error::setting(KEY, "is missing"));
        };
        let is_discrete = is_single_choice(&spec.spaces.action);
        let range = if is_discrete { ActionRange::choice } else { ActionRange::bounded }(spec)?;

        let (observed, width) = (preprocessor.observed(), range.width());
        let mut of_acting = vec![Field::new("obs", observed.size()), Field::new("progress", 1)];
        of_acting.extend(is_discrete.then(|| Field::new("legal", range.choices())));
        let mut fields = vec![Field::new("next_obs", observed.size())];
        fields.extend(["reward", "discount", "terminated"].map(|name| Field::new(name, 1)));
        fields.extend(is_discrete.then(|| Field::new("next_legal", range.choices())));
        fields.extend_from_slice(&of_acting[1..]);

        let network = NetworkConfig { encoder: Some(Encoder::Mlp), ..spec.network.clone() };
        let bare = PolicySpec { network, ..spec.clone() };
        let mut actor = Actor::without_head(builder, &bare, preprocessor, range)?;
        let request =
            ModuleRequest::on_transitions(Role::Algorithm, observed, &spec.spaces.action, fields);
        let module = builder.module(request.named("algorithm", KEY, source))?;

        let [greedy, exploring] = [0, 1].map(|own| module.method_on(own, Some(width), &of_acting));
        let (greedy, exploring) = (module.deterministic(greedy?)?, exploring?);
        (actor.own_noise, actor.draws_uniform) = (exploring.noise_width, false);
        actor.progress = Some(builder.statistic("progress", 1, 0.0));
        let training =
            module.module.training.clone().expect("an algorithm has been checked for it");
        actor.weights = module.groups[training.acting];

        let losses = (2..module.module.functions.len()).map(|own| module.method(own, Some(1)));
        Ok(Self {
            losses: losses.collect::<Result<_>>()?,
            training,
            groups: module.groups,
            actor,
            greedy,
            exploring,
        })
    }

    fn act(&self, method: &Method, inputs: &Encoded, noise: Option<Tensor>) -> Tensor {
        let action = method.call(noise, |field, _| match field {
            "obs" => inputs.flat(),
            "legal" => inputs.legal(),
            _ => self.actor.progress.expect("declared with the module").read(),
        });
        match self.actor.range {
            // The first legal action stands in for any other.
            ActionRange::Choice { count, .. } => {
                best_legal(action.one_hot(count).flatten(), inputs.0.legal)
            }
            ActionRange::Box { .. } => action.clamp(-1.0, 1.0),
        }
    }
}

impl OffPolicyNetwork for ModuleNetwork {
    fn actor(&self) -> &Actor {
        &self.actor
    }

    fn greedy(&self, inputs: &Encoded) -> Tensor {
        self.act(&self.greedy, inputs, None)
    }

    /// The engine does not know which of the module's parts is a critic, so no one asks for this.
    fn value(&self, inputs: &Encoded) -> Tensor {
        0.0 * inputs.flat().sum()
    }

    fn preferences_and_values(&self, inputs: &Encoded) -> (Tensor, Option<Tensor>) {
        (self.greedy(inputs), None)
    }

    fn explore(&self, inputs: &Encoded, normal: Option<Tensor>) -> Tensor {
        self.act(&self.exploring, inputs, normal)
    }
}
