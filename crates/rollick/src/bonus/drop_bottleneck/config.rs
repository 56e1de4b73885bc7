//! The `[bonus.drop_bottleneck]` table.

use serde::{Deserialize, Serialize};

use crate::bonus::model::usual_encoders;
use crate::bonus::settings::{repeats, settings, width, width_or_zero};
use crate::network::Encoder;
use crate::settings::check;

settings! {
    /// Drop-Bottleneck's settings.
    pub struct DropBottleneck {
        #[serde(skip_serializing_if = "StoredMode::is_left_out")]
        #[schemars(skip)]
        pub(crate) mode: StoredMode = StoredMode::Unset,
        /// The weight of the compression, which is a mean over the features.
        pub beta: f64 = 0.001 => check::non_negative,
        /// The most observations that an episode remembers. The oldest gives way.
        pub memory_size: usize = 2_000 => width,
        /// The most of them that a new one is compared with. They are evenly spaced, up to the latest.
        pub comparisons: usize = 8 => width,
        /// Add the loss to the policy's, under one optimiser. Updates then train only the
        /// discriminator.
        pub joint: bool = false,
        /// What the loss is multiplied by when it is joint.
        pub loss_weight: f64 = 1.0 => check::non_negative,
    }
    sized {
        /// What reads observations: by default a layer of 64, `small_cnn` or `nature_cnn`.
        encoder: Encoder = usual_encoders(64),
        /// The outputs of a linear layer after it: by default 16, 32, or 128 for large images.
        /// With 0, the encoder's outputs are the features.
        features: usize = [16, 32, 128] => width_or_zero,
        /// Score by the least of the comparisons, and not by their mean as the paper does. That is
        /// the default for small images.
        nearest: bool = [false, true, false],
        /// The masks that are drawn for each transition: by default 1, or 50 for large images.
        mask_samples: usize = [1, 1, 50] => repeats,
        /// The discriminator's own steps between two steps of the whole model: by default 1, or 8
        /// for large images.
        discriminator_steps: usize = [1, 1, 8] => width_or_zero,
        /// Adam's step size: by default 1e-3, or 1e-4 for large images.
        learning_rate: f64 = [1e-3, 1e-3, 1e-4] => check::non_negative,
        /// Transitions in each gradient step: by default 128, or 512 for large images.
        batch_size: usize = [128, 128, 512] => width,
        /// Passes over each update's transitions: by default 1, or 2 for large images.
        n_epochs: usize = [1, 1, 2] => repeats,
    }
    common {
        weight: 0.02,
        normalize: Deviation,
        clip: f64::INFINITY,
        value_head: true,
        warm_up: 4_096,
        every_steps: 2_048,
    }
}

/// The `mode` in a stored config. A run in the transition mode goes on in the episodic one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredMode {
    #[serde(skip)]
    Unset,
    Episodic,
    Transition,
}

impl StoredMode {
    fn is_left_out(&self) -> bool {
        *self != Self::Episodic
    }
}

impl DropBottleneck {
    pub(crate) fn has_transition_mode(&self) -> bool {
        self.mode == StoredMode::Transition
    }
}
