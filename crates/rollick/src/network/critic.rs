//! The critics of an actor-critic: what V is computed from.

use rollick_graph::{Tensor, Variable};

use super::builder::Builder;
use super::config::{Critic, NetworkConfig};
use super::dense::Dense;
use super::encoder::{FeatureExtractor, join};
use super::encoding::Encoding;
use super::inputs::Encoded;
use super::torso::{Activations, SideInputs, Torso};
use crate::Result;
use crate::settings::check;

/// Fitting the linear baseline takes the cube of this.
const MAX_LINEAR_INPUTS: usize = 1_024;

#[derive(Clone)]
pub enum ValueHead {
    OnFeatures(Dense),
    OnMaps(Dense),
    OnOwnTorso(Box<Torso>, Dense),
    /// Duan et al. 2016. Its one number of state is the episode's age.
    Linear(Variable),
}

impl ValueHead {
    /// A torso of its own reads `task_width` more numbers. That of a further head shares the
    /// `first` one's feature extractor.
    pub fn declare(
        builder: &mut Builder<'_>,
        (name, first): (&str, Option<&Self>),
        config: &NetworkConfig,
        (encodings, task_width): (&[Encoding], usize),
        actor: &Torso,
        outputs: usize,
    ) -> Result<Self> {
        let head = |builder: &mut Builder<'_>, inputs| {
            builder.dense(&format!("{name}.head"), inputs, outputs, 1.0)
        };

        let shares_extractor = match config.critic.as_ref().unwrap_or(&Critic::Copy) {
            Critic::Copy => false,
            Critic::Custom(own) => own.share_encoder,
            Critic::Shared => return Ok(Self::OnFeatures(head(builder, actor.width()))),
            Critic::Gap => {
                let problem = "cannot be \"gap\" without an image and a CNN to read it";
                let channels = actor.map_dims().iter().map(|[.., channels]| channels).sum();
                check::that(channels > 0, "network.critic", problem)?;
                return Ok(Self::OnMaps(head(builder, channels)));
            }
            Critic::Linear => {
                let inputs: usize = encodings.iter().map(Encoding::width).sum();
                check::that(
                    inputs <= MAX_LINEAR_INPUTS,
                    "network.critic",
                    format_args!(
                        "cannot be \"linear\" for {inputs} inputs; the limit is {MAX_LINEAR_INPUTS}"
                    ),
                )?;
                return Ok(Self::Linear(builder.statistic("baseline", 2 * inputs + 4, 0.0)));
            }
        };

        let plan = config.own_critic();
        let extractor = match first {
            Some(Self::OnOwnTorso(torso, _)) => torso.extractor.clone(),
            _ if shares_extractor => actor.extractor.clone(),
            _ => FeatureExtractor::declare(builder, name, &plan.encoder, encodings, None)?,
        };
        let (side, state) =
            (SideInputs::before_memory(task_width), actor.state_width().is_some().into());
        let torso = Torso::declare(builder, name, &plan, extractor, side, state)?;
        let head = head(builder, torso.width());
        Ok(Self::OnOwnTorso(Box::new(torso), head))
    }

    pub fn state_width(&self) -> Option<usize> {
        match self {
            Self::OnOwnTorso(torso, _) => torso.state_width(),
            Self::Linear(_) => Some(1),
            Self::OnFeatures(_) | Self::OnMaps(_) => None,
        }
    }

    /// The head's outputs, `[batch, outputs]`, and its next state.
    pub fn forward(
        &self,
        inputs: &Encoded,
        actor: &Activations,
        task: Option<Tensor>,
    ) -> (Tensor, Option<Tensor>) {
        match self {
            Self::OnFeatures(head) => (head.forward(actor.features), None),
            Self::OnMaps(head) => (
                head.forward(join(actor.maps.iter().map(|map| map.spatial_mean()).collect())),
                None,
            ),
            Self::OnOwnTorso(torso, head) => {
                let own = torso.forward(inputs, SideInputs::before_memory(task));
                (head.forward(own.features), own.state)
            }
            Self::Linear(weights) => {
                let age = *inputs
                    .0
                    .states
                    .last()
                    .expect("the linear baseline is given the episode's age");
                let value = (regressors(&inputs.0.leaves, age) * weights.read()).sum();
                (value.with_last_axis(), Some(age + 1.0))
            }
        }
    }
}

/// The linear baseline's inputs: `[o, o², u, u², u³, 1]`, with `o` within ±10 and `u` = age / 100.
pub fn regressors(leaves: &[Tensor], age: Tensor) -> Tensor {
    let (o, u) = (join(leaves.to_vec()).flatten().clamp(-10.0, 10.0), age / 100.0);
    let one = Tensor::from(1.0).broadcast_to(u.shape());
    Tensor::concat(&[o, o.square(), u, u.square(), u.square() * u, one])
}
