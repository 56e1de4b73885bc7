//! The `[noise]` table: exploration for continuous off-policy learners.
//!
//! Noise is on the raw action or on the dense layers' weights (Plappert et al. 2018).

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{Executor, Variable};
use rollick_state::Random;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Result;
use crate::config::{check, word_or};
use crate::network::builder::Builder;

/// Exploration for DDPG, TD3, SAC, NAF and RDPG. What is left out is chosen for the algorithm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NoiseConfig {
    /// The kind of noise: by default Gaussian for DDPG and TD3, OU for RDPG and deterministic NAF,
    /// and otherwise none.
    #[serde(deserialize_with = "NoiseKind::read")]
    pub kind: Option<NoiseKind>,
    /// The deviation of each draw, where an action's range is −1 to 1. By default 0.1 if Gaussian
    /// or adaptive, 0.2 for OU, and 0.02 for OU on weights.
    pub sigma: Option<f64>,
    /// The share of an OU process that fades at each step; 0.15 by default.
    pub theta: Option<f64>,
    /// The RMS change in actions that adaptive noise aims for; 0.2 by default.
    pub distance: Option<f64>,
    /// What each episode after the warm-up multiplies the noise by; 1 by default, but 0.99 for RDPG.
    pub decay: Option<f64>,
    /// The least that decay leaves of the noise; 0.05 by default.
    pub floor: Option<f64>,
}

/// The kind of noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum NoiseKind {
    /// No noise.
    #[serde(alias = "none")]
    Off,
    /// Independent noise on each action.
    Gaussian,
    /// An Ornstein–Uhlenbeck process on the actions, reset with each episode.
    Ou,
    /// Such a process on each weight.
    OuWeights,
    /// Gaussian noise on the weights that lasts for an episode, and whose size adapts.
    Adaptive,
}

impl NoiseKind {
    /// As an option, `"none"` would leave the choice to the algorithm, rather than mean no noise.
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        Self::deserialize(deserializer).map(Some)
    }
}

/// What an algorithm explores with, unless the table says otherwise.
#[derive(Clone, Copy)]
pub struct NoiseDefaults {
    pub kind: NoiseKind,
    pub decay: f64,
}

impl NoiseConfig {
    /// Reads the table, or a word that stands for its kind.
    pub(crate) fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use NoiseKind::{Adaptive, Gaussian, Off, Ou, OuWeights};
        let kinds = [
            ("none", Off),
            ("off", Off),
            ("gaussian", Gaussian),
            ("ou", Ou),
            ("ou_weights", OuWeights),
            ("adaptive", Adaptive),
        ];
        let words = kinds.map(|(word, kind)| (word, Self { kind: Some(kind), ..Self::default() }));
        word_or(deserializer, &words, "a table", |table| table)
    }

    pub(crate) fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Fills in the defaults of an algorithm, which has none if it takes no noise.
    pub(crate) fn settle(&mut self, defaults: Option<NoiseDefaults>, algo: &str) -> Result<()> {
        let Some(defaults) = defaults else {
            let problem = format!("has no effect on this {algo}, which explores in its own way");
            let off = Self { kind: Some(NoiseKind::Off), ..Self::default() };
            return check::that(self.is_unset() || *self == off, "noise", problem);
        };

        let kind = *self.kind.get_or_insert(defaults.kind);
        let sigma = match kind {
            NoiseKind::Off => None,
            NoiseKind::Gaussian | NoiseKind::Adaptive => Some(0.1),
            NoiseKind::Ou => Some(0.2),
            NoiseKind::OuWeights => Some(0.02),
        };
        let is_ou = matches!(kind, NoiseKind::Ou | NoiseKind::OuWeights);
        let decays = sigma.is_some() && self.decay.unwrap_or(defaults.decay) < 1.0;

        let settings = [
            ("noise.sigma", &mut self.sigma, sigma, 1e6),
            ("noise.theta", &mut self.theta, is_ou.then_some(0.15), 1.0),
            (
                "noise.distance",
                &mut self.distance,
                (kind == NoiseKind::Adaptive).then_some(0.2),
                2.0,
            ),
            ("noise.decay", &mut self.decay, sigma.map(|_| defaults.decay), 1.0),
            ("noise.floor", &mut self.floor, decays.then_some(0.05), 1.0),
        ];
        for (key, value, default, largest) in settings {
            let problem = "has no effect with this noise.kind and noise.decay";
            check::that(value.is_none() || default.is_some(), key, problem)?;
            *value = value.or(default);
            value.map_or(Ok(()), |value| check::within(key, value, 0.0..=largest))?;
        }
        self.theta.map_or(Ok(()), |theta| check::positive("noise.theta", theta))
    }
}

/// Noise as a network holds it.
#[derive(Clone)]
pub struct Noise {
    pub kind: NoiseKind,
    /// What the noise is multiplied by. It decays or adapts, and a policy keeps it.
    pub scale: Variable,
    /// What is added to each dense layer's weight, before scaling.
    pub(super) offsets: Vec<Variable>,
    sigma: f32,
    /// Independent draws are the case of 1.
    theta: f32,
}

impl Noise {
    pub(super) fn declare(builder: &mut Builder<'_>, config: &NoiseConfig) -> Option<Self> {
        Some(Self {
            kind: config.kind?,
            sigma: config.sigma? as f32,
            theta: config.theta.unwrap_or(1.0) as f32,
            scale: builder.statistic("noise_scale", 1, 1.0),
            offsets: Vec::new(),
        })
    }

    pub fn is_on_weights(&self) -> bool {
        matches!(self.kind, NoiseKind::OuWeights | NoiseKind::Adaptive)
    }

    pub fn offset_count(&self) -> usize {
        self.offsets.iter().map(|offset| offset.shape().size()).sum()
    }

    /// `x ← x − θx + σε`
    pub fn advance(&self, random: &mut Random, values: &mut [f32]) {
        for x in values {
            *x = (1.0 - self.theta) * *x + self.sigma * random.sample::<f32, _>(StandardNormal);
        }
    }

    pub fn draw_stationary(&self, random: &mut Random, values: &mut [f32]) {
        let deviation = self.sigma / (1.0 - (1.0 - self.theta).powi(2)).sqrt();
        values.fill_with(|| deviation * random.sample::<f32, _>(StandardNormal));
    }

    pub fn write_offsets(&self, executor: &mut dyn Executor, mut values: &[f32]) {
        for &offset in &self.offsets {
            let own = values.split_off(..offset.shape().size()).expect("a value for each weight");
            executor.write(offset, own);
        }
    }
}
