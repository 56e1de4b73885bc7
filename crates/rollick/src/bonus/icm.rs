//! The intrinsic curiosity module (Pathak et al. 2017): the error in predicting the next features,
//! where the features are the ones that tell which action was taken.

use rollick_graph::{Adam, Group, Tensor};
use rollick_state::{State, StateError};

use super::model::{ActionCode, Fitting, Normalizer, TransitionColumns, in_passes, usual_encoders};
use super::settings::{CommonSettings, repeats, settings, share, width, width_or_zero};
use super::setup::{Method, Setup};
use super::{Bonus, Past, Tools, Transition};
use crate::Result;
use crate::learning::RowProgram;
use crate::log::Metrics;
use crate::network::{Convolution, Embedder, Encoder, Layer, Mlp, ObservationKind};
use crate::settings::check;

const MAX_GRADIENT_NORM: f64 = 40.0;
/// The default for each [`ObservationKind`].
const LEARNING_RATES: [f64; 3] = [1e-3, 1e-3, 1e-4];

settings! {
    /// ICM's settings.
    pub struct Icm {
        /// What the forward error is multiplied by, to give a score.
        pub strength: f64 = 0.01 => check::non_negative,
        /// The forward error's share of the loss. The inverse error has the rest.
        pub forward_ratio: f64 = 0.2 => share,
        /// What the loss is multiplied by.
        pub loss_weight: f64 = 10.0 => check::non_negative,
        /// Leave the features as they start, and learn no inverse model (Burda et al. 2019).
        pub random_features: bool = false,
        /// Let the forward error train the features too, as by default it does unless they are random.
        pub forward_trains_features: Option<bool> = None,
        /// Add the loss to the policy's, under one optimiser and one limit on the gradient.
        pub joint: bool = false,
        /// Passes over each update's transitions.
        pub n_epochs: usize = 1 => repeats,
    }
    sized {
        /// What reads observations: by default a layer of 64, `small_cnn`, or for large images
        /// four convolutions of 32@3×3/2.
        encoder: Encoder = encoders(),
        /// The outputs of a linear layer after it: by default 32, or for large images 0, for none.
        features: usize = [32, 32, 0] => width_or_zero,
        /// The hidden layer of the forward and inverse models: by default 64, or 256 for images.
        hidden_size: usize = [64, 256, 256] => width,
        /// Adam's step size: by default 1e-3, or 1e-4 for large images.
        learning_rate: f64 = LEARNING_RATES => check::non_negative,
        /// Transitions in each gradient step: by default 128.
        batch_size: usize = [128; 3] => width,
    }
    common {
        weight: 1.0,
        normalize: Discounted,
        clip: 1.0,
        value_head: true,
        warm_up: 0,
        every_steps: 1_024,
    }
}

fn encoders() -> [Encoder; 3] {
    let [for_vectors, for_small_images, _] = usual_encoders(64);
    let halving = Convolution { channels: 32, kernel: 3, stride: 2, padding: 1 };
    let stages = (0..4).flat_map(|_| [Layer::Conv(halving), Layer::Elu]);
    [for_vectors, for_small_images, Encoder::Layers(stages.collect())]
}

/// L_F, for each row.
fn forward_error(prediction: Tensor, next_features: Tensor) -> Tensor {
    0.5 * (prediction - next_features).square().sum()
}

impl Icm {
    fn bonus(&self, forward_error: Tensor) -> Tensor {
        self.strength as f32 * forward_error
    }

    fn loss(&self, forward_error: Tensor, inverse_error: Tensor) -> Tensor {
        let ratio = self.forward_ratio as f32;
        self.loss_weight as f32 * (ratio * forward_error + (1.0 - ratio) * inverse_error)
    }
}

struct Model {
    config: Icm,
    columns: TransitionColumns,
    features: Embedder,
    forward: Mlp,
    inverse: Option<Mlp>,
    trained: Vec<Group>,
}

impl Model {
    fn declare(config: &Icm, setup: &mut Setup<'_, '_>, normalizer: &Normalizer) -> Result<Self> {
        let rows = setup.rows(config.batch_size(), config.joint)?;
        let columns = TransitionColumns::declare(setup, normalizer, rows);
        let feature_weights = setup.builder.start_group();
        let features =
            normalizer.embedder(setup, "encoder", &config.encoder(), config.features())?;

        let (heads, learns_features) = (setup.builder.start_group(), !config.random_features);
        let (width, actions, hidden) =
            (features.width, columns.action_code.width, config.hidden_size());
        Ok(Self {
            forward: Mlp::declare(setup.builder, "forward", &[width + actions, hidden, width]),
            inverse: learns_features
                .then(|| Mlp::declare(setup.builder, "inverse", &[2 * width, hidden, actions])),
            trained: if learns_features { vec![feature_weights, heads] } else { vec![heads] },
            config: config.clone(),
            columns,
            features,
        })
    }

    /// φ(o) and φ(o′).
    fn features(&self) -> [Tensor; 2] {
        let inputs = [&self.columns.observations, &self.columns.next];
        inputs.map(|input| self.features.forward(&input.read()))
    }

    fn forward_error(&self) -> Tensor {
        let [now, next] = match self.config.forward_trains_features.unwrap_or(true) {
            true => self.features(),
            false => self.features().map(Tensor::stop_gradient),
        };
        forward_error(self.forward.forward(&[now, self.columns.actions()]), next)
    }

    fn losses(&self) -> Vec<(&'static str, Tensor)> {
        let code: &ActionCode = &self.columns.action_code;
        let forward = self.forward_error().batch_mean();
        let inverse = self.inverse.as_ref().map(|inverse| {
            code.error(inverse.forward(&self.features()), self.columns.actions()).batch_mean()
        });

        let loss = self.config.loss(forward, inverse.unwrap_or(0.0.into()));
        let parts =
            [("loss", Some(loss)), ("forward_loss", Some(forward)), ("inverse_loss", inverse)];
        parts.into_iter().filter_map(|(name, part)| Some((name, part?))).collect()
    }
}

struct Curiosity {
    normalizer: Normalizer,
    model: Model,
    scores: RowProgram,
    fitting: Fitting,
}

impl Method for Icm {
    fn validate(&self, table: &str) -> Result<()> {
        let changes = [(
            "forward_trains_features",
            self.random_features && self.forward_trains_features == Some(true),
        )];
        check::unused_in(table, &changes, "on random features")?;
        let changes = [("n_epochs", self.joint && self.n_epochs != Self::default().n_epochs)];
        check::unused_in(table, &changes, "when joint is true; change algo.n_epochs")?;
        let cancels = self.normalize.cancels_factors();
        let changes = [("strength", cancels && self.strength != Self::default().strength)];
        check::unused_in(table, &changes, "on normalised scores; change weight")
    }

    fn common_settings(&self) -> CommonSettings {
        self.common()
    }

    fn declare(&self, setup: &mut Setup<'_, '_>) -> Result<Box<dyn Bonus>> {
        let usual = LEARNING_RATES
            [ObservationKind::of(&setup.spaces.observation, setup.context.network) as usize];
        let changes = [("learning_rate", self.joint && self.learning_rate() != usual)];
        check::unused_in(setup.table, &changes, "when joint is true; change algo.learning_rate")?;

        let (normalizer, rows) = (Normalizer::declare(setup), self.batch_size());
        let model = Model::declare(self, setup, &normalizer)?;
        let scores =
            RowProgram::declare(setup.blueprint(), rows, 1, || self.bonus(model.forward_error()));

        let weights = if self.joint { &[] } else { &model.trained[..] };
        let rule = (Adam { max_norm: MAX_GRADIENT_NORM, ..Adam::default() }, self.learning_rate());
        let fitting = Fitting::declare(setup, "optimizer", weights, rule, rows, || model.losses());
        Ok(Box::new(Curiosity { normalizer, model, scores, fitting }))
    }
}

impl Bonus for Curiosity {
    fn score(&mut self, tools: &mut Tools<'_>, transitions: &[Transition<'_>], scores: &mut [f32]) {
        self.scores.map(tools.executor, transitions, scores, |executor, batch| {
            self.model.columns.load(executor, batch);
        });
    }

    fn learn(&mut self, tools: &mut Tools<'_>, past: Past<'_>, notes: &mut Metrics) -> Result<()> {
        self.normalizer.adjust(tools.executor, past.fresh.iter().map(|each| each.next));
        let passes = (self.model.config.n_epochs, self.model.config.batch_size());
        in_passes(tools, past.fresh, passes, |tools, batch| {
            self.model.columns.load(tools.executor, batch);
            self.fitting.step(tools.executor, batch.len())
        })?;
        self.fitting.conclude(tools.executor, notes);
        Ok(())
    }

    fn joint_weights(&self) -> Vec<Group> {
        if self.model.config.joint { self.model.trained.clone() } else { Vec::new() }
    }

    fn joint_loss(&self) -> Option<Tensor> {
        self.model.config.joint.then(|| self.model.losses()[0].1)
    }

    fn stage(&mut self, tools: &mut Tools<'_>, rollout: &[Transition<'_>]) {
        self.model.columns.load(tools.executor, rollout);
    }

    fn save(&self) -> State<'_> {
        self.normalizer.save()
    }

    fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.normalizer.restore(state)
    }
}

#[cfg(test)]
mod tests {
    use rollick_env::Space;

    use super::*;
    use crate::network::tests::evaluate;

    #[test]
    fn an_error_of_one_and_two_with_uniform_logits_gives_the_known_bonus_and_loss() {
        let [bonus, loss] = evaluate(|| {
            let forward =
                forward_error(Tensor::constant(&[4.0, 2.0]), Tensor::constant(&[3.0, 0.0]));
            let code = ActionCode::of(&Space::discrete(4), &<_>::default());
            let inverse =
                code.error(Tensor::constant(&[0.7; 4]), code.encode(Tensor::constant(&[2.0])));
            let icm = Icm::default();
            Tensor::concat(&[icm.bonus(forward), icm.loss(forward, inverse)].map(Tensor::flatten))
        });
        assert!((bonus - 0.025).abs() < 1e-7 && (loss - 16.090355).abs() < 1e-5, "{bonus} {loss}");
    }
}
