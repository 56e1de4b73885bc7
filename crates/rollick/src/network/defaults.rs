//! Filling in the `[network]` table, for an algorithm and an environment's observations.

use rollick_env::{DType, Kind, Space};

use super::config::{
    Activation, Critic, CriticConfig, Encoder, EncoderPlan, Layer, MemoryConfig, NetworkConfig,
    NoiseDefaults,
};
use super::encoder::{is_among, lies_under};
use super::image::Image;
use super::spec::Model;
use crate::Result;
use crate::settings::{check, suggestion};

/// The network that an algorithm needs, and its defaults for the `[network]` and `[noise]` tables.
#[derive(Clone, Debug)]
pub struct NetworkDefaults {
    /// The kind of network.
    pub model: Model,
    /// Whether the critic may share weights with the actor.
    pub may_share_weights: bool,
    /// What reads the observations, if that does not depend on them.
    pub encoder: Option<Encoder>,
    /// The widths of the hidden layers.
    pub hidden: &'static [usize],
    /// Whether it has them after a CNN too.
    pub keeps_hidden_after_cnn: bool,
    /// The function after each of them.
    pub activation: Activation,
    /// Whether layer normalisation comes before that function.
    pub layer_norm: bool,
    /// The size of the memory that it has unless another is given.
    pub memory_size: Option<usize>,
    /// The steps that a gradient flows back through, if it has memory.
    pub sequence_length: usize,
    /// What it explores with, if it takes a `[noise]` table.
    pub noise: Option<NoiseDefaults>,
}

impl NetworkDefaults {
    /// Two layers of 64 with tanh, and neither memory nor noise.
    pub fn of(model: Model) -> Self {
        Self {
            model,
            may_share_weights: false,
            encoder: None,
            hidden: &[64, 64],
            keeps_hidden_after_cnn: false,
            activation: Activation::Tanh,
            layer_norm: false,
            memory_size: None,
            sequence_length: 16,
            noise: None,
        }
    }
}

impl NetworkConfig {
    /// Checks the settings against the observations, and makes the choices that were left open.
    /// One that differs between images stays open, and is made for each image alike on loading.
    pub(crate) fn settle(&mut self, observation: &Space, defaults: &NetworkDefaults) -> Result<()> {
        self.check_keys(observation)?;
        self.check_images(observation)?;

        let leaves = observation.leaves("obs");
        let images = || leaves.iter().filter_map(|(_, leaf)| Image::of(leaf, self));
        let (channels, pixels) = (
            agreed(images().map(|image| image.order)),
            agreed(images().map(|image| image.has_pixels)),
        );

        let own = |path: &str| self.encoders.iter().find(|(key, _)| lies_under(path, key));
        let read: Vec<_> = (leaves.iter().filter(|(path, _)| is_among(path, self.keys.as_deref())))
            .map(|(path, leaf)| (own(path).map(|(_, encoder)| encoder), Image::of(leaf, self)))
            .collect();

        // A critic that reads other keys may meet other images, so each is left to choose.
        let reads_other_keys =
            self.keys.is_some() || matches!(self.critic, Some(Critic::Custom(_)));
        let suiting = || read.iter().filter(|(own, _)| own.is_none()).flat_map(|(_, image)| image);
        let lists_convolutions = self.layers.iter().flatten().any(Layer::needs_image);
        let encoder = match self.encoder.as_ref().or(defaults.encoder.as_ref()) {
            Some(encoder) => Some(encoder.clone()),
            None if lists_convolutions || images().next().is_none() => Some(Encoder::Mlp),
            None if reads_other_keys && leaves.len() > 1 => None,
            None => agreed(suiting().map(Image::usual_encoder)),
        };

        let has_cnn = |(own, image): &(Option<&Encoder>, Option<Image>)| {
            image.is_some_and(|image| {
                own.or(encoder.as_ref()).unwrap_or(&image.usual_encoder()).needs_image()
            })
        };
        let (any_cnn, only_cnns) = (read.iter().any(has_cnn), read.iter().all(has_cnn));
        let shares = defaults.may_share_weights && (any_cnn || lists_convolutions);

        (self.encoder, self.channels) = (encoder, self.channels.or(channels));
        self.pixels = self.pixels.or(pixels);
        self.critic.get_or_insert(if shares { Critic::Shared } else { Critic::Copy });
        if self.layers.is_none() {
            let is_enough = only_cnns && !defaults.keeps_hidden_after_cnn;
            self.hidden.get_or_insert(if is_enough { Vec::new() } else { defaults.hidden.into() });
        }

        let default_memory =
            defaults.memory_size.map(|size| MemoryConfig { size, ..MemoryConfig::default() });
        self.memory = self.memory.take().or(default_memory);
        if let Some(memory) = &mut self.memory {
            memory.sequence_length.get_or_insert(defaults.sequence_length);
        }
        self.layer_norm = self.layer_norm.or(defaults.layer_norm.then_some(true));
        self.settle_activation(defaults)
    }

    /// For `env.global_state`: the actor reads an agent's observation, and the critic all there is.
    pub(crate) fn hide_state_from_actor(&mut self, model: Model) -> Result<()> {
        let has_critic = model.n_critics().is_some() || matches!(model, Model::ActorCritic { .. });
        self.keys.get_or_insert(vec!["observation".into()]);
        let critic = self.critic.get_or_insert(Critic::Custom(CriticConfig::default()));
        check::that(
            has_critic && matches!(critic, Critic::Custom(own) if !own.share_encoder),
            "env.global_state",
            "needs a critic apart from the actor: use ppo or sac, and leave network.critic unset or \
             make it a table",
        )
    }

    /// Whether a PyTorch module reads the leaf at `path`.
    pub(crate) fn has_module_on(&self, path: &str) -> bool {
        let readers = [self.actor().encoder, self.own_critic().encoder];
        let is_module = |plan: &EncoderPlan<'_>| {
            let own = plan.by_key.iter().find(|(key, _)| lies_under(path, key));
            let encoder = own.map(|(_, encoder)| encoder).or(plan.encoder);
            is_among(path, plan.keys) && encoder.is_some_and(Encoder::starts_with_a_module)
        };
        readers.iter().any(is_module)
    }

    fn settle_activation(&mut self, defaults: &NetworkDefaults) -> Result<()> {
        let has_layers = |widths: Option<&[usize]>| widths.is_some_and(|widths| !widths.is_empty());
        let mut is_used = has_layers(self.hidden.as_deref());
        if let Some(Critic::Custom(critic)) = &self.critic {
            let problem = "has no effect unless the critic has `hidden` layers";
            let critic_has_layers = has_layers(critic.widths(self));
            check::that(
                critic_has_layers || critic.activation.is_none(),
                "network.critic.activation",
                problem,
            )?;
            is_used |= critic_has_layers && critic.activation.is_none();
        }

        check::that(
            *self.activation.get_or_insert(defaults.activation) == defaults.activation || is_used,
            "network.activation",
            "has no effect unless network.hidden has layers; CNNs and listed layers have their own",
        )
    }

    fn check_keys(&self, observation: &Space) -> Result<()> {
        let critic_keys = match &self.critic {
            Some(Critic::Custom(critic)) if !critic.share_encoder => critic.keys.as_deref(),
            _ => self.keys.as_deref(),
        };
        let with_encoders: Vec<_> = self.encoders.keys().cloned().collect();
        let named = [
            ("network.keys", self.keys.as_deref()),
            ("network.critic.keys", critic_keys),
            ("network.encoders", Some(&with_encoders[..]).filter(|keys| !keys.is_empty())),
        ];

        let paths: Vec<_> = observation.leaves("obs").into_iter().map(|(path, _)| path).collect();
        let known: Vec<_> = paths.iter().filter_map(|path| path.strip_prefix("obs.")).collect();
        for (setting, keys) in named {
            let Some(keys) = keys else { continue };
            let problem = format!("needs a Dict or Tuple observation, not {observation}");
            check::that(!known.is_empty(), setting, problem)?;
            check::that(!keys.is_empty(), setting, "must name at least one key")?;

            for key in keys {
                check::that(
                    paths.iter().any(|path| lies_under(path, key)),
                    setting,
                    format_args!("has the unknown key {key:?}; {}", suggestion(key, &known)),
                )?;
            }
        }

        for path in &paths {
            let encoders = with_encoders.iter().filter(|key| lies_under(path, key)).count();
            let is_read = is_among(path, self.keys.as_deref()) || is_among(path, critic_keys);
            check::that(
                encoders <= usize::from(is_read),
                "network.encoders",
                format_args!("has an encoder for {path} that nothing would use"),
            )?;
        }
        Ok(())
    }

    fn check_images(&self, observation: &Space) -> Result<()> {
        let leaves = observation.leaves("obs");
        let mut images = leaves.iter().filter(|(_, leaf)| Image::of(leaf, self).is_some());
        let (has_image, problem) =
            (images.clone().next().is_some(), format!("has no effect: {observation} has no image"));
        check::that(has_image || self.channels.is_none(), "network.channels", &problem)?;
        check::that(has_image || self.pixels.is_none(), "network.pixels", &problem)?;

        let has_levels =
            images.any(|(_, leaf)| leaf.dtype != DType::Bool && leaf.kind != Kind::Binary);
        let problem = "cannot be true for images of booleans";
        check::that(has_levels || self.pixels != Some(true), "network.pixels", problem)
    }
}

/// The value that all share, if there are any and they do.
fn agreed<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}
