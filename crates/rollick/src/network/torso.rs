//! All of an actor or a critic but its head: a feature extractor, any memory, and hidden layers.

use rollick_graph::Tensor;

use super::batch_norm::TrainingPass;
use super::builder::Builder;
use super::config::{TorsoPlan, TorsoVariant};
use super::dense::Dense;
use super::encoder::{FeatureExtractor, join, widened};
use super::inputs::Encoded;
use super::memory::Recurrent;
use super::stack::Stack;
use crate::Result;

#[derive(Clone)]
pub struct Torso {
    /// Torsos that have clones of one extractor share its weights, and its work.
    pub extractor: FeatureExtractor,
    /// The cell, and which of the network's states is its own.
    memory: Option<(Recurrent, usize)>,
    /// What comes before the layers, if embeddings join there.
    projection: Option<Dense>,
    layers: Stack,
}

/// What a torso reads besides the observation, or the widths of that.
#[derive(Clone, Copy, Default)]
pub struct SideInputs<T> {
    /// Such as a task's latent, or the previous action.
    pub before_memory: T,
    /// Such as the action that a critic values.
    pub after_memory: T,
    /// What joins after the projection of [`TorsoVariant::Embedded`]. Its width is the variant's.
    pub embeddings: Option<Tensor>,
}

impl<T: Default> SideInputs<T> {
    pub fn before_memory(input: T) -> Self {
        Self { before_memory: input, ..Self::default() }
    }
}

/// What a torso computes.
pub struct Activations {
    /// The last hidden layer, flat.
    pub features: Tensor,
    /// Each CNN's last feature map.
    pub maps: Vec<Tensor>,
    /// The memory's next state.
    pub state: Option<Tensor>,
}

impl Activations {
    /// All feature maps as one vector, if there are any.
    pub fn joined_maps(&self) -> Option<Tensor> {
        (!self.maps.is_empty()).then(|| join(self.maps.clone()).flatten())
    }
}

impl Torso {
    /// Any memory reads state number `state`.
    pub fn declare(
        builder: &mut Builder<'_>,
        name: &str,
        plan: &TorsoPlan<'_>,
        extractor: FeatureExtractor,
        side: SideInputs<usize>,
        state: usize,
    ) -> Result<Self> {
        let mut input = widened(extractor.output(), side.before_memory);
        let memory = plan.memory.map(|config| {
            let cell = Recurrent::declare(
                builder,
                &format!("{name}.memory"),
                config,
                input.iter().product(),
            );
            input = vec![cell.size];
            (cell, state)
        });

        let (mut input, mut projection) = (widened(&input, side.after_memory), None);
        if let TorsoVariant::Embedded { size, count } = plan.variant {
            let name = format!("{name}.projection");
            projection = Some(builder.dense(&name, input.iter().product(), size, 1.0));
            input = vec![(1 + count) * size];
        }

        let key = format!("{}.layers", plan.table);
        let mut layers = Stack::declare(builder, name, &key, &plan.layers, &input, None)?;
        if let TorsoVariant::Renormalized = plan.variant {
            layers = layers.renormalized(builder, name);
        }
        Ok(Self { extractor, memory, projection, layers })
    }

    pub fn width(&self) -> usize {
        self.layers.width()
    }

    pub fn state_width(&self) -> Option<usize> {
        self.memory.as_ref().map(|(cell, _)| cell.state_width())
    }

    /// The shapes of [`Activations::maps`].
    pub fn map_dims(&self) -> Vec<[usize; 3]> {
        self.extractor.map_dims().chain(self.layers.map_dims).collect()
    }

    /// Its dense layers outside the memory.
    pub fn dense_layers(&mut self) -> impl Iterator<Item = &mut Dense> {
        self.extractor.dense_layers().chain(&mut self.projection).chain(self.layers.dense_layers())
    }

    pub fn forward(&self, inputs: &Encoded, side: SideInputs<Option<Tensor>>) -> Activations {
        let Activations { features, mut maps, state } = self.before_layers(inputs, side);
        Activations { features: self.layers.forward(features, &mut maps).flatten(), maps, state }
    }

    /// The last hidden layer for each part of a batch that is normalised as one.
    pub fn train(
        &self,
        parts: &[(&Encoded, SideInputs<Option<Tensor>>)],
        pass: &mut TrainingPass,
    ) -> Vec<Tensor> {
        let parts = parts.iter().map(|&(inputs, side)| self.before_layers(inputs, side).features);
        self.layers.train(parts.collect(), pass)
    }

    fn before_layers(
        &self,
        Encoded(inputs): &Encoded,
        side: SideInputs<Option<Tensor>>,
    ) -> Activations {
        let joined = |x, more: Option<Tensor>| join([x].into_iter().chain(more).collect());
        let (mut maps, mut state) = (Vec::new(), None);

        let mut x = self.extractor.forward(&inputs.leaves, inputs.noise, &mut maps);
        x = joined(x, side.before_memory);
        if let Some((cell, index)) = &self.memory {
            let (output, next) = cell.forward(x, inputs.states[*index], inputs.restart);
            (x, state) = (output, Some(next));
        }
        x = joined(x, side.after_memory);
        if let Some(projection) = &self.projection {
            x = joined(avg_l1_norm(projection.forward(x)), side.embeddings);
        }
        Activations { features: x, maps, state }
    }
}

/// Scales each row so that its numbers have a mean size of 1 (Fujimoto et al. 2023, equation 5).
pub fn avg_l1_norm(x: Tensor) -> Tensor {
    let mean = x.abs().mean();
    x * (1.0 / mean.max(1e-8)).with_last_axis()
}
