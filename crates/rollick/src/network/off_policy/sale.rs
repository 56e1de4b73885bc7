//! State-action learned embeddings, or SALE (Fujimoto et al. 2023, section 4).

use rollick_graph::{Group, Tensor};

use crate::Result;
use crate::network::builder::Builder;
use crate::network::config::{Activation, TorsoPlan};
use crate::network::encoder::FeatureExtractor;
use crate::network::encoding::Encoding;
use crate::network::inputs::Encoded;
use crate::network::spec::{Model, PolicySpec};
use crate::network::stack::Stack;
use crate::network::torso::{SideInputs, Torso, avg_l1_norm};
use crate::settings::check;

/// A pair of encoders: f of states, and g of a state's embedding and an action.
#[derive(Clone)]
pub struct Sale {
    /// The weights of both.
    pub weights: Group,
    of_state: Torso,
    of_action: Stack,
}

impl Sale {
    /// For a model that has them. Each has three dense layers, and f reads what the actor reads.
    pub(super) fn declare(
        builder: &mut Builder<'_>,
        spec: &PolicySpec,
        encodings: &[Encoding],
    ) -> Result<Option<Self>> {
        const KEY: &str = "algo.embedding_size";
        let Model::Sale { embedding_size: size, .. } = spec.model else { return Ok(None) };
        check::within(KEY, size, 1..=65_536)?;
        let mut layers = Activation::Elu.after_each(&[size; 3]);
        layers.pop();

        let weights = builder.start_group();
        let input = [size + spec.spaces.action.size()];
        let of_action = Stack::declare(builder, "actor.sale.action", KEY, &layers, &input, None)?;

        let (name, plan) = ("actor.sale.state", TorsoPlan { layers, ..spec.network.actor() });
        let extractor = FeatureExtractor::declare(builder, name, &plan.encoder, encodings, None)?;
        let of_state = Torso::declare(builder, name, &plan, extractor, SideInputs::default(), 0)?;
        Ok(Some(Self { weights, of_state, of_action }))
    }

    /// zˢ = AvgL1Norm(f(s))
    pub fn state(&self, inputs: &Encoded) -> Tensor {
        avg_l1_norm(self.of_state.forward(inputs, SideInputs::default()).features)
    }

    /// zˢᵃ = g(zˢ, a)
    pub fn state_action(&self, inputs: &Encoded, action: Tensor) -> Tensor {
        self.of_action.forward(Tensor::concat(&[self.state(inputs), action]), &mut Vec::new())
    }
}
