//! An encoder, any memory and the hidden layers: all of an off-policy network but its head.

use rollick_graph::Tensor;

use crate::Result;
use crate::network::builder::{Builder, Dense};
use crate::network::encoder::{Branches, join};
use crate::network::latent::{Latent, LatentShape};
use crate::network::memory::Recurrent;
use crate::network::pass::Normal;
use crate::network::preprocessor::Preprocessor;
use crate::network::stack::Stack;
use crate::network::tower::TowerPlan;

/// A batch on its way through trunks, which each move their own state on.
pub struct Context {
    pub(super) leaves: Vec<Tensor>,
    pub legal: Option<Tensor>,
    pub(super) restart: Tensor,
    pub(super) noise: Option<Tensor>,
    pub(super) before: Vec<Tensor>,
    pub(super) after: Vec<Tensor>,
    /// Whether the first state is the previous action.
    pub(super) recalls_action: bool,
}

impl Context {
    /// What is remembered once a raw action has been taken.
    pub fn states_after(mut self, action: Tensor) -> Vec<Tensor> {
        if self.recalls_action {
            self.after[0] = action.clamp(-1.0, 1.0);
        }
        self.after
    }
}

#[derive(Clone)]
pub struct Trunk {
    encoder: Branches,
    bottleneck: Option<Latent>,
    /// The cell, and which of the network's states is its own.
    memory: Option<(Recurrent, usize)>,
    layers: Stack,
}

/// What a trunk has besides what its plan says.
#[derive(Clone, Copy)]
pub struct Extras {
    /// The numbers of the previous action, which go into the memory.
    pub recalled: usize,
    /// The numbers that join after the memory.
    pub beside: usize,
    /// The layer between its encoder and the rest.
    pub bottleneck: Option<LatentShape>,
}

impl Trunk {
    /// Adds the width of its state, if it has one, to `state_widths`.
    pub fn declare(
        builder: &mut Builder<'_>,
        name: &str,
        plan: &TowerPlan<'_>,
        preprocessor: &Preprocessor,
        extras: Extras,
        state_widths: &mut Vec<usize>,
    ) -> Result<Self> {
        let encoder = Branches::declare(builder, name, &plan.encoder, &preprocessor.encodings)?;
        let bottleneck =
            extras.bottleneck.map(|shape| Latent::declare(builder, shape, encoder.output()));
        let mut input = bottleneck.map_or(encoder.output().to_vec(), |latent| vec![latent.size]);
        let size = |dims: &[usize]| dims.iter().product::<usize>();

        let memory = plan.memory.map(|config| {
            let name = format!("{name}.memory");
            let cell = Recurrent::declare(builder, &name, config, size(&input) + extras.recalled);
            input = vec![cell.size];
            state_widths.push(cell.state_width());
            (cell, state_widths.len() - 1)
        });
        if extras.beside > 0 {
            input = vec![size(&input) + extras.beside];
        }

        let key = format!("{}.layers", plan.table);
        let layers = Stack::declare(builder, name, &key, &plan.layers, &input)?;
        Ok(Self { encoder, bottleneck, memory, layers })
    }

    pub fn width(&self) -> usize {
        self.layers.width()
    }

    pub fn reads(&self, leaf: usize) -> bool {
        self.encoder.reads(leaf)
    }

    /// The number of the network's states up to and with this trunk's.
    pub fn states_through(&self) -> usize {
        self.memory.as_ref().map_or(0, |(_, index)| index + 1)
    }

    /// Its dense layers outside the memory.
    pub fn dense_layers(&mut self) -> impl Iterator<Item = &mut Dense> {
        self.encoder.dense_layers().chain(self.layers.dense_layers())
    }

    /// The distribution of its bottleneck, if that is stochastic.
    pub fn bottleneck(&self, context: &Context) -> Option<Normal> {
        self.bottleneck?.distribution(self.encoder.forward(&context.leaves, &mut Vec::new()))
    }

    /// The last hidden layer.
    pub fn forward(&self, context: &mut Context, beside: Option<Tensor>) -> Tensor {
        let mut x = self.encoder.forward(&context.leaves, &mut Vec::new());
        x = self.bottleneck.map_or(x, |latent| latent.forward(x, context.noise));
        if let Some((cell, index)) = &self.memory {
            let recalled = context.recalls_action.then(|| context.before[0]);
            let input = join([x].into_iter().chain(recalled).collect());
            (x, context.after[*index]) =
                cell.forward(input, context.before[*index], context.restart);
        }
        self.layers
            .forward(join([x].into_iter().chain(beside).collect()), &mut Vec::new())
            .flatten()
    }
}
