//! The information bottleneck with selective noise injection (Igl et al. 2019): compress the latent
//! with noise, but keep that noise out of the rollouts and the critic.

use std::f32::consts::LN_2;

use rand::RngExt;
use rand_distr::StandardNormal;
use rollick_graph::{Column, Element, Executor, Tensor, Values, Variable};
use rollick_state::Random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Loss, Method, Predictions, Regularizer, Setup, Stage};
use crate::Result;
use crate::context::Context;
use crate::network::{Encoded, Inputs, LatentShape, Normal, ObservationKind, variables};
use crate::settings::check;

/// The settings whose defaults depend on the observations.
#[derive(Clone, Copy)]
struct Strength {
    size: usize,
    beta: f64,
    weight_decay: f64,
}

const USUAL: Strength = Strength { size: 256, beta: 1e-4, weight_decay: 1e-4 };
const FOR_SMALL_IMAGES: Strength = Strength { size: 64, beta: 4e-3, weight_decay: 3e-4 };

/// The settings of the bottleneck.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Bottleneck {
    /// What goes through a layer after the encoder.
    pub noise: BottleneckNoise,
    /// That layer's width: by default 256, or 64 with Gaussian noise on small images.
    pub size: Option<usize>,
    /// The weight of KL(latent ‖ N(0, I)), in bits: by default 1e-4, or 4e-3 on small images.
    pub beta: Option<f64>,
    /// The share of the layer that dropout removes.
    pub dropout: f64,
    /// Act and value without noise. Otherwise there is noise in all of training.
    pub sni: bool,
    /// With `sni`, the share of the policy's objective that is taken without noise.
    pub deterministic_share: f64,
    /// With `sni`, the draws that the noisy policy averages its probabilities over.
    pub samples: usize,
    /// The weight of half the sum of all squared weights, without the biases: by default 1e-4, or
    /// 3e-4 with Gaussian noise on small images.
    pub weight_decay: Option<f64>,
}

/// What goes through the layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BottleneckNoise {
    /// Gaussian noise of a learned deviation.
    Gaussian,
    /// Dropout.
    Dropout,
    /// There is no such layer, and only weight decay is left.
    #[serde(alias = "none")]
    Off,
}

impl Default for Bottleneck {
    fn default() -> Self {
        Self {
            noise: BottleneckNoise::Gaussian,
            size: None,
            beta: None,
            dropout: 0.2,
            sni: true,
            deterministic_share: 0.5,
            samples: 1,
            weight_decay: None,
        }
    }
}

/// KL(latent ‖ N(0, I)) for each row.
fn information_in_bits(Normal { mean, log_std }: Normal) -> Tensor {
    (0.5 * (mean.square() + (2.0 * log_std).exp() - 1.0) - log_std).sum() / LN_2
}

impl Bottleneck {
    /// A Gaussian bottleneck needs to be tighter on small images, whose networks learn levels by
    /// heart within a million steps.
    pub(super) fn settle(&mut self, observations: ObservationKind) {
        let is_gaussian = self.noise == BottleneckNoise::Gaussian;
        let is_tight = is_gaussian && observations == ObservationKind::SmallImage;
        let usual = if is_tight { FOR_SMALL_IMAGES } else { USUAL };
        self.size.get_or_insert(usual.size);
        self.beta.get_or_insert(usual.beta);
        self.weight_decay.get_or_insert(usual.weight_decay);
    }

    fn strength(&self) -> Strength {
        Strength {
            size: self.size.unwrap_or(USUAL.size),
            beta: self.beta.unwrap_or(USUAL.beta),
            weight_decay: self.weight_decay.unwrap_or(USUAL.weight_decay),
        }
    }

    pub(super) fn shape(&self) -> Option<LatentShape> {
        let is_gaussian = self.noise == BottleneckNoise::Gaussian;
        let size = self.strength().size;
        (self.noise != BottleneckNoise::Off).then_some(LatentShape { size, is_gaussian })
    }
}

impl Method for Bottleneck {
    fn validate(&self, _: Context<'_>) -> Result<()> {
        let key = |name| format!("regularizer.bottleneck.{name}");
        let Strength { size, beta, weight_decay } = self.strength();
        check::within(&key("size"), size, 1..=65_536)?;
        check::non_negative(&key("beta"), beta)?;
        check::within(&key("dropout"), self.dropout, 0.0..=0.99)?;
        check::within(&key("deterministic_share"), self.deterministic_share, 0.0..=1.0)?;
        check::within(&key("samples"), self.samples, 1..=64)?;
        check::non_negative(&key("weight_decay"), weight_decay)?;

        let (default, has_layer) = (Self::default(), self.shape().is_some());
        let idle = [
            ("size", size != USUAL.size && !has_layer),
            ("beta", beta != USUAL.beta && self.noise != BottleneckNoise::Gaussian),
            ("dropout", self.dropout != default.dropout && self.noise != BottleneckNoise::Dropout),
            ("sni", !self.sni && !has_layer),
            (
                "deterministic_share",
                self.deterministic_share != default.deterministic_share && !(self.sni && has_layer),
            ),
            ("samples", self.samples != default.samples && !(self.sni && has_layer)),
        ];
        check::unused_in("regularizer.bottleneck", &idle, "with these values of noise and sni")
    }

    fn declare(&self, setup: &mut Setup<'_>) -> Result<Box<dyn Regularizer>> {
        let weights = variables::weights(setup.blueprint).into_iter();
        let weights =
            weights.filter_map(|(name, weight)| name.ends_with(".weight").then_some(weight));
        Ok(Box::new(Compression {
            weights: weights.collect(),
            noise: (self.shape()).map(|LatentShape { size, .. }| {
                setup.blueprint.batch_column(Element::F32, &[self.samples * size], setup.rows)
            }),
            config: self.clone(),
            buffer: Vec::new(),
        }))
    }
}

struct Compression {
    config: Bottleneck,
    weights: Vec<Variable>,
    noise: Option<Column>,
    buffer: Vec<f32>,
}

impl Compression {
    fn draw(&mut self, executor: &mut dyn Executor, random: &mut Random, rows: usize) {
        let (Some(column), chance) = (self.noise, self.config.dropout as f32) else { return };
        self.buffer.resize(rows * column.shape().size(), 0.0);
        match self.config.noise {
            BottleneckNoise::Dropout => {
                self.buffer
                    .fill_with(|| f32::from(random.random::<f32>() >= chance) / (1.0 - chance));
            }
            _ => self.buffer.fill_with(|| random.sample(StandardNormal)),
        }
        executor.write_rows(column, 0, Values::F32(&self.buffer));
    }
}

impl Regularizer for Compression {
    fn alter(&self, encoded: &mut Encoded, stage: Stage) {
        if !self.config.sni && stage != Stage::Replaying {
            encoded.0.noise = self.noise.map(Column::read);
        }
    }

    fn noisy_passes(&self, Encoded(inputs): &Encoded) -> Option<(f32, Vec<Encoded>)> {
        let Bottleneck { sni, samples, deterministic_share, .. } = self.config;
        let size = self.config.strength().size;
        let noise = self.noise.filter(|_| sni)?.read();
        let encoded = |draw| {
            Encoded(Inputs { noise: Some(noise.slice(draw * size, size)), ..inputs.clone() })
        };
        Some((1.0 - deterministic_share as f32, (0..samples).map(encoded).collect()))
    }

    fn losses(&self, predictions: &Predictions<'_>) -> Vec<Loss> {
        let Strength { beta, weight_decay, .. } = self.config.strength();
        let information = predictions.trained.bottleneck.map(|latent| Loss {
            name: "regularizer/bottleneck/bits",
            weight: beta,
            value: information_in_bits(latent).batch_mean(),
        });
        let squares = self.weights.iter().map(|weight| weight.read().square().flatten().sum());
        let decay =
            squares.reduce(|sum, term| sum + term).filter(|_| weight_decay > 0.0).map(|value| {
                Loss {
                    name: "regularizer/bottleneck/squared_weights",
                    weight: 0.5 * weight_decay,
                    value,
                }
            });
        information.into_iter().chain(decay).collect()
    }

    fn before_acting(&mut self, executor: &mut dyn Executor, random: &mut Random, copies: usize) {
        if !self.config.sni {
            self.draw(executor, random, copies);
        }
    }

    fn before_learning(&mut self, executor: &mut dyn Executor, random: &mut Random, rows: &[u32]) {
        self.draw(executor, random, rows.len());
    }
}

#[cfg(test)]
mod tests {
    use rollick_env::Space;

    use super::*;
    use crate::network::tests::{Bench, assert_close, evaluate};

    #[test]
    fn information_is_counted_in_bits() {
        let latent = || Normal::of(Tensor::constant(&[1.0, 0.5f32.ln()]));
        assert_close(&evaluate::<1>(|| information_in_bits(latent()).flatten()), &[1.180337]);
    }

    #[test]
    fn the_deviation_starts_small_and_the_activation_follows_the_noise() {
        let settings = "regularizer.bottleneck.size=1; network.hidden=[]";
        let mut bench = Bench::new(&[1], &[0.0], Space::discrete(2), settings);
        bench.weights = vec![("policy.actor.latent.mean.bias", vec![-0.5])];
        let deviation = bench.ask(|now| now.output().bottleneck.unwrap().log_std.exp().batch_sum());
        assert_close(&deviation, &[0.006715]);

        let noisy = bench.compute(|inputs| {
            let noise = Some(Tensor::constant(&[100.0]));
            bench.network.forward(&Inputs { noise, ..inputs.clone() }).features.batch_sum()
        });
        assert_close(&noisy, &[0.171535]);
    }
}
