//! Features with a chance of being dropped each, and a discriminator of true transitions.

use rand::RngExt;
use rand::seq::SliceRandom;
use rollick_graph::{Column, Element, Executor, Group, Program, Rows, Tensor, Values, Variable};

use super::config::DropBottleneck;
use crate::Result;
use crate::bonus::model::{Normalizer, ObservationInput};
use crate::bonus::setup::Setup;
use crate::bonus::{Tools, Transition};
use crate::network::{Embedder, Mlp, Start};

const TEMPERATURE: f32 = 0.1;
const BINS: usize = 32;
/// Keeps the logit of a uniform number finite.
const MARGIN: f32 = 1e-6;

/// Z: the features under a relaxed mask, rescaled by the share that is expected to stay.
fn masked(features: Tensor, drop_logits: Tensor, uniform: Tensor) -> Tensor {
    let noise = (uniform / (1.0 - uniform)).log();
    let mask = 1.0 - ((drop_logits + noise) / TEMPERATURE).sigmoid();
    features * mask * (drop_logits.shape().size() as f32 / (-drop_logits).sigmoid().sum())
}

/// The deterministic code: the features that more likely stay than not, rescaled likewise.
fn code(features: Tensor, drop_logits: Tensor) -> Tensor {
    let stays = drop_logits.less(0.0);
    features * (stays * (drop_logits.shape().size() as f32 / stays.sum().max(1.0)))
}

/// The Jensen–Shannon bound on mutual information, for each row, from `[samples]` logits.
fn information(of_true: Tensor, of_shuffled: Tensor) -> Tensor {
    let samples = of_true.shape().size() as f32;
    0.5 * (4f32.ln() - ((-of_true).softplus() + of_shuffled.softplus()).flatten().sum() / samples)
}

fn compression(entropies: Tensor, drop_logits: Tensor) -> Tensor {
    (entropies * (-drop_logits).sigmoid()).mean()
}

/// How unlike a transition two codes are, from the logits on both their orders.
fn dissimilarity(one_way: Tensor, other_way: Tensor) -> Tensor {
    (-one_way).softplus() + (-other_way).softplus()
}

/// The entropy of the values over equal bins from the least to the greatest.
fn binned_entropy(values: impl Iterator<Item = f32> + Clone) -> f32 {
    let low = values.clone().fold(f32::INFINITY, f32::min);
    let range = values.clone().fold(low, f32::max) - low;
    let mut counts = [0f32; BINS];
    values.for_each(|x| counts[(((x - low) / range * BINS as f32) as usize).min(BINS - 1)] += 1.0);

    let total: f32 = counts.iter().sum();
    counts
        .iter()
        .filter(|&&count| count > 0.0)
        .map(|count| count / total * (total / count).ln())
        .sum()
}

pub struct Model {
    /// The encoder's with the drop logits, and the discriminator's.
    pub weights: [Group; 2],
    beta: f32,
    encoder: Embedder,
    /// θ + ½, since a weight starts in a range about 0.
    centred_logits: Variable,
    discriminator: Mlp,
    /// For o, o′, and the o of another transition.
    inputs: [ObservationInput; 3],
    /// Their features, as `embed` leaves them for the discriminator's own steps.
    features: [Column; 3],
    embed: Program,
    /// The noise of the masks on o and on o′.
    uniforms: [Column; 2],
    /// Each feature's, over the latest batch.
    pub entropies: Variable,
    buffer: Vec<f32>,
}

impl Model {
    pub fn declare(
        config: &DropBottleneck,
        setup: &mut Setup<'_, '_>,
        normalizer: &Normalizer,
    ) -> Result<Self> {
        let (rows, encoder_weights) =
            (setup.rows(config.batch_size(), config.joint)?, setup.builder.start_group());
        let encoder =
            normalizer.embedder(setup, "encoder", &config.encoder(), config.features())?;
        let width = encoder.width;
        let centred_logits = setup.builder.weight("drop", &[width], Start::Uniform { bound: 1.5 });

        let weights = [encoder_weights, setup.builder.start_group()];
        let discriminator =
            Mlp::declare(setup.builder, "discriminator", &[2 * width, 64, 32, 16, 1]);
        let inputs = [(); 3].map(|()| ObservationInput::declare(setup, normalizer, rows));

        let blueprint = setup.blueprint();
        let features = [(); 3].map(|()| blueprint.column(Element::F32, &[width], rows));
        let embed = blueprint.program(rows, |outputs| {
            for (column, input) in features.into_iter().zip(&inputs) {
                outputs.store(column, encoder.forward(&input.read()));
            }
        });
        Ok(Self {
            beta: config.beta as f32,
            uniforms: [(); 2]
                .map(|()| blueprint.column(Element::F32, &[config.mask_samples(), width], rows)),
            entropies: blueprint.scratch(&[width]),
            buffer: Vec::new(),
            weights,
            encoder,
            centred_logits,
            discriminator,
            inputs,
            features,
            embed,
        })
    }

    pub fn width(&self) -> usize {
        self.encoder.width
    }

    pub fn code(&self, leaves: &[Tensor]) -> Tensor {
        code(self.encoder.forward(leaves), self.drop_logits())
    }

    pub fn dissimilarity(&self, a: Tensor, b: Tensor) -> Tensor {
        dissimilarity(self.discriminator.forward(&[a, b]), self.discriminator.forward(&[b, a]))
    }

    pub fn losses(&self) -> Vec<(&'static str, Tensor)> {
        let features = self.inputs.each_ref().map(|input| self.encoder.forward(&input.read()));
        let information = self.information(features);
        let compression = compression(self.entropies.read(), self.drop_logits());
        let loss = self.beta * compression - information;
        vec![("loss", loss), ("information", information), ("compression", compression)]
    }

    pub fn discriminator_loss(&self) -> Tensor {
        -self.information(self.features.map(Column::read))
    }

    pub fn drop_probabilities(&self, executor: &dyn Executor) -> Vec<f32> {
        let logits = executor.to_vec(self.centred_logits);
        logits.iter().map(|centred| (1.0 + (0.5 - centred).exp()).recip()).collect()
    }

    /// Writes all that the losses read.
    pub fn prepare(&mut self, tools: &mut Tools<'_>, batch: &[Transition<'_>]) {
        let mut others: Vec<_> = batch.iter().map(|each| each.observation).collect();
        others.shuffle(tools.random);
        self.inputs[0].load(tools.executor, batch.iter().map(|each| each.observation));
        self.inputs[1].load(tools.executor, batch.iter().map(|each| each.next));
        self.inputs[2].load(tools.executor, others.into_iter());
        tools.executor.run(self.embed, Rows::Range(0..batch.len()));

        let width = self.width();
        self.buffer.resize(batch.len() * width, 0.0);
        tools.executor.read_rows(self.features[0], 0, &mut self.buffer);
        let entropy =
            |feature| binned_entropy(self.buffer[feature..].iter().step_by(width).copied());
        tools.executor.write(self.entropies, &(0..width).map(entropy).collect::<Vec<_>>());
        self.draw_masks(tools, batch.len());
    }

    pub fn draw_masks(&mut self, tools: &mut Tools<'_>, rows: usize) {
        for column in self.uniforms {
            self.buffer.resize(rows * column.shape().size(), 0.0);
            self.buffer.fill_with(|| tools.random.random::<f32>().clamp(MARGIN, 1.0 - MARGIN));
            tools.executor.write_rows(column, 0, Values::F32(&self.buffer));
        }
    }

    fn drop_logits(&self) -> Tensor {
        self.centred_logits.read() - 0.5
    }

    fn information(&self, [now, next, other]: [Tensor; 3]) -> Tensor {
        let mask = |features, side: usize| {
            masked(features, self.drop_logits(), self.uniforms[side].read())
        };
        let judgement = |earlier| self.discriminator.forward(&[mask(next, 1), mask(earlier, 0)]);
        information(judgement(now), judgement(other)).batch_mean()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::evaluate;

    fn assert_near<const N: usize>(compute: impl FnOnce() -> Tensor, expected: [f32; N]) {
        let values: [f32; N] = evaluate(|| compute().flatten());
        assert!(values.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{values:?}");
    }

    /// For drop probabilities of 0.25 and 0.75.
    fn logits() -> Tensor {
        Tensor::constant(&[-3f32.ln(), 3f32.ln()])
    }

    #[test]
    fn an_indifferent_discriminator_finds_no_information_and_pays_log_four() {
        let zeros = || Tensor::constant(&[0.0; 3]);
        assert_near(|| information(zeros(), zeros()), [0.0]);
        assert_near(|| dissimilarity(zeros(), zeros()), [1.386294; 3]);
    }

    #[test]
    fn a_sure_discriminator_finds_one_bit() {
        assert_near(
            || information(Tensor::constant(&[30.0]), Tensor::constant(&[-30.0])),
            [2f32.ln()],
        );
    }

    #[test]
    fn compression_is_the_mean_entropy_that_stays() {
        assert_near(
            || compression(Tensor::constant(&[2f32.ln(), 4f32.ln()]), logits()),
            [0.433217],
        );
        assert_eq!(binned_entropy([0.0, 0.01, 1.0, 1.0].into_iter()), 2f32.ln());
        assert_eq!(binned_entropy([7.0; 3].into_iter()), 0.0);
    }

    #[test]
    fn masks_and_codes_are_rescaled_by_what_stays() {
        let features = || Tensor::constant(&[3.0, 5.0]);
        // A uniform number of 1 − p lies on the edge, where the mask is ½.
        assert_near(|| masked(features(), logits(), Tensor::constant(&[0.01, 0.25])), [6.0, 5.0]);
        assert_near(|| code(features(), logits()), [6.0, 0.0]);
        assert_near(|| code(features(), logits().abs()), [0.0, 0.0]);
    }
}
