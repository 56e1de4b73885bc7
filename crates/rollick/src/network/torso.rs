//! All of an actor or a critic but its head: a feature extractor, any memory, and hidden layers.

use rollick_graph::Tensor;

use super::builder::Builder;
use super::config::TorsoPlan;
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
    layers: Stack,
}

/// What a torso reads besides the observation, or the widths of that.
#[derive(Clone, Copy, Default)]
pub struct SideInputs<T> {
    /// Such as a task's latent, or the previous action.
    pub before_memory: T,
    /// Such as the action that a critic values.
    pub after_memory: T,
}

impl<T: Default> SideInputs<T> {
    pub fn before_memory(input: T) -> Self {
        Self { before_memory: input, after_memory: T::default() }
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

        let (key, input) = (format!("{}.layers", plan.table), widened(&input, side.after_memory));
        let layers = Stack::declare(builder, name, &key, &plan.layers, &input, None)?;
        Ok(Self { extractor, memory, layers })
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
        self.extractor.dense_layers().chain(self.layers.dense_layers())
    }

    pub fn forward(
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
        x = self.layers.forward(joined(x, side.after_memory), &mut maps);
        Activations { features: x.flatten(), maps, state }
    }
}
