//! A model's own standardisation of observations.

use rollick_env::{Space, View};
use rollick_graph::Executor;
use rollick_state::{State, StateError};

use crate::bonus::setup::Setup;
use crate::experience::ObservationStatistics;
use crate::network::{Embedder, Encoder, Encodings, NetworkConfig, Standardizer};
use crate::{Context, Result};

/// With less, the first stir of an input that had been constant would saturate it.
const MIN_DEVIATION: f64 = 0.01;

/// Standardises quantities, and clips them to ±5. Until it is adjusted, it only clips.
pub struct Normalizer {
    pub encodings: Encodings,
    statistics: ObservationStatistics,
    /// The standardised leaves, in the order in which the user lists their numbers.
    as_listed: Vec<Standardizer>,
}

impl Normalizer {
    /// Pixels are divided by 255.
    pub fn declare(setup: &mut Setup<'_, '_>) -> Self {
        Self::with(setup, setup.context.network)
    }

    /// Pixels are standardised too, by channel.
    pub fn declare_for_pixels(setup: &mut Setup<'_, '_>) -> Self {
        Self::with(setup, &NetworkConfig { pixels: Some(false), ..setup.context.network.clone() })
    }

    /// Integers stay as they are, and so do floats unless it `standardizes`.
    pub fn for_module(setup: &mut Setup<'_, '_>, standardizes: bool) -> Self {
        let (space, Context { env, network, .. }) = (&setup.spaces.observation, setup.context);
        let how = (env.frame_stack, standardizes);
        Self::of(Encodings::for_module(setup.builder, space, how, network), space, network)
    }

    fn with(setup: &mut Setup<'_, '_>, config: &NetworkConfig) -> Self {
        let (space, frames) = (&setup.spaces.observation, setup.context.env.frame_stack);
        Self::of(Encodings::standardized(setup.builder, space, frames, config), space, config)
    }

    fn of(encodings: Encodings, space: &Space, config: &NetworkConfig) -> Self {
        let mut statistics = ObservationStatistics::new(encodings.standardizers());
        statistics.min_deviation = MIN_DEVIATION;

        let standardizer = |index| encodings.standardizers().find(|own| own.leaf == index);
        let space = config.as_listed(space);
        let as_listed =
            space.flat_leaves().into_iter().filter_map(|(index, _)| standardizer(index));
        Self { as_listed: as_listed.collect(), encodings, statistics }
    }

    /// A network that reads observations as this normaliser shows them.
    pub fn embedder(
        &self,
        setup: &mut Setup<'_, '_>,
        name: &str,
        encoder: &Encoder,
        features: usize,
    ) -> Result<Embedder> {
        Embedder::declare(
            setup.builder,
            (setup.table, name),
            &self.encodings,
            Some(encoder),
            features,
        )
    }

    /// How many means there are: one for each quantity, or each channel of an image.
    pub fn width(&self) -> usize {
        self.encodings.standardizers().map(|leaf| leaf.mean.shape().size()).sum()
    }

    /// Takes these observations into the statistics.
    pub fn adjust<'a>(
        &mut self,
        executor: &mut dyn Executor,
        views: impl Iterator<Item = View<'a>>,
    ) {
        for View { batch, copy } in views {
            self.statistics.observe_some(batch, copy..copy + 1);
        }
        if !self.statistics.need_samples() {
            self.statistics.publish(executor);
        }
    }

    /// Uses given statistics. Each list is repeated until it covers [`Normalizer::width`].
    pub fn set(&self, executor: &mut dyn Executor, means: &[f64], deviations: &[f64]) {
        let [mut means, mut deviations] =
            [means, deviations].map(|list| list.iter().cycle().map(|&value| value as f32));
        for leaf in &self.as_listed {
            let len = leaf.mean.shape().size();
            executor.write(leaf.mean, &means.by_ref().take(len).collect::<Vec<_>>());
            executor.write(leaf.deviation, &deviations.by_ref().take(len).collect::<Vec<_>>());
        }
    }

    pub fn save(&self) -> State<'_> {
        let mut state = State::default();
        // Checkpoints have these statistics under this name.
        state.put_child("lens", self.statistics.save());
        state
    }

    pub fn restore(&mut self, state: &State<'_>) -> Result<(), StateError> {
        self.statistics.restore(&state.child("lens"))
    }
}
