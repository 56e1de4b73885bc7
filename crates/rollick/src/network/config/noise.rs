//! The `[noise]` table: exploration for continuous off-policy learners.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::Result;
use crate::settings::{check, word_or};

/// Off-policy exploration of continuous actions. What is left out is chosen for the algorithm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct NoiseConfig {
    /// The kind of noise: by default Gaussian for DDPG, TD3 and TD7, OU for RDPG and deterministic
    /// NAF, and otherwise none.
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
#[derive(Clone, Copy, Debug)]
pub struct NoiseDefaults {
    /// The default of `noise.kind`.
    pub kind: NoiseKind,
    /// The default of `noise.decay`.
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
