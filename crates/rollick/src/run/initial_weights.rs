//! Starting a run from a saved policy's weights.

use std::collections::HashMap;
use std::mem::discriminant;

use rollick_graph::{Blueprint, Executor, Variable};
use rollick_state::State;

use super::changes::{SHAPE_THE_ACTOR, ensure_unchanged};
use crate::config::Config;
use crate::network::{Builder, Model, NetworkConfig, PolicySpec};
use crate::policy::Policy;
use crate::settings::{EnvConfig, check};
use crate::{Error, Result};

const KEY: &str = "start_from";

/// The policy that a run starts from.
pub struct InitialPolicy(pub Policy);

/// What a run takes from that policy.
pub struct InitialWeights {
    /// Variables of the run, with the values that they start with.
    pub values: Vec<(Variable, Vec<f32>)>,
    pub wrapper_statistics: State<'static>,
    pub spec: PolicySpec,
}

impl InitialPolicy {
    /// Loads the policy that `config` names, and takes from it the settings that are left out.
    pub fn of(config: &mut Config) -> Result<Option<Self>> {
        let Some(path) = &config.start_from else { return Ok(None) };
        let policy = Policy::load(path)
            .map_err(|error| Error::setting(KEY, format_args!("is unusable: {error}")))?;

        let (spec, model) = (&policy.design.spec, config.algo.algorithm()?.network().model);
        let scores_choices =
            |model: Model| model.values_choices() || matches!(model, Model::ActorCritic { .. });
        let has_sacs_actor =
            |model: Model| matches!(model, Model::Squashed { .. } | Model::Quantiles { .. });
        check::that(
            discriminant(&spec.model) == discriminant(&model)
                || has_sacs_actor(spec.model) && has_sacs_actor(model)
                || scores_choices(spec.model) && scores_choices(model),
            KEY,
            format_args!(
                "is a {} policy, which cannot start {}; bc and the on-policy \
                 algorithms start each other, as do ddpg, td3 and rdpg, and sac and tqc",
                spec.algo,
                config.algo.name()
            ),
        )?;

        macro_rules! inherit {
            ($table:ident: $type:ty; $($field:ident)*) => {$(
                if config.$table.$field == <$type>::default().$field {
                    config.$table.$field.clone_from(&spec.$table.$field);
                }
            )*};
        }
        if config.network.hidden.is_none() && config.network.layers.is_none() {
            inherit!(network: NetworkConfig; hidden layers);
        }
        inherit!(network: NetworkConfig; encoder encoders keys channels pixels memory activation);
        inherit!(network: NetworkConfig; layer_norm heads action_bounds scale_actions);
        config.network.output.inherit(&spec.network.output);
        inherit!(env: EnvConfig; frame_stack normalize_obs normalize_leaves clip_obs);
        config.env.chooses_scaling = false;
        config.read_as_format_1(spec.env.is_format_1);
        Ok(Some(Self(policy)))
    }

    /// All of its actor and its normaliser, and its critic too if that is trained and fits.
    pub fn weights_for(
        self,
        config: &Config,
        new: &PolicySpec,
        ours: &Blueprint,
    ) -> Result<InitialWeights> {
        let old = &self.0.design.spec;
        let problem = format!("is for {}, but the environment has {}", old.spaces, new.spaces);
        check::that(old.spaces.suit(&new.spaces), KEY, problem)?;
        let before =
            Config { env: old.env.clone(), network: old.network.clone(), ..<_>::default() };
        ensure_unchanged(&before, config, SHAPE_THE_ACTOR, "from the policy in start_from")?;

        let [theirs, ours] = [&self.0.design.blueprint, ours]
            .map(|each| HashMap::<_, _>::from_iter(each.named_variables()));
        let misfit = |part: &str| {
            let shape = |all: &HashMap<_, Variable>, name| all.get(name).map(|each| *each.shape());
            let names = theirs.keys().chain(ours.keys()).filter(|name| name.starts_with(part));
            names.filter(|name| shape(&theirs, *name) != shape(&ours, *name)).min()
        };
        if let Some(name) = Builder::ACTOR.into_iter().find_map(misfit) {
            let problem = format!(
                "differs from this run's network in {name}; keep options such as algo.dueling, \
                 algo.use_sde and [regularizer.bottleneck] as that policy had them"
            );
            return Err(Error::setting(KEY, problem));
        }

        let mut parts =
            [&Builder::ACTOR[..], &[Builder::LATEST, "normalizer.obs", "normalizer.actor"]]
                .concat();
        if old.has_critic && old.network.critic == new.network.critic {
            let fitting = Builder::CRITICS.into_iter().filter(|[part, _]| misfit(part).is_none());
            parts.extend(fitting.flatten());
        }
        let taken =
            theirs.iter().filter(|(name, _)| parts.iter().any(|part| name.starts_with(part)));
        let values = taken.flat_map(|(name, &variable)| {
            let names = [name.clone(), name.replacen("policy", "target", 1)];
            let values = self.0.executor.to_vec(variable);
            names.map(|name| Some((*ours.get(&name)?, values.clone())))
        });
        Ok(InitialWeights {
            values: values.flatten().collect(),
            wrapper_statistics: self.0.wrapper_statistics,
            spec: self.0.design.spec,
        })
    }
}
