//! Dense layers, and noise on their weights.

use rollick_graph::{Tensor, Variable};

use super::builder::{Builder, Start};

/// A linear map of all of a row's numbers.
#[derive(Clone, Copy)]
pub struct Dense {
    pub weight: Variable,
    pub bias: Variable,
    pub noise: Option<WeightNoise>,
}

impl Dense {
    pub fn forward(&self, x: Tensor) -> Tensor {
        self.on_last_axis(x.flatten())
    }

    pub fn on_last_axis(&self, x: Tensor) -> Tensor {
        let (weight, bias) = (self.weight.read(), self.bias.read());
        let (weight, bias) = self.noise.map_or((weight, bias), |noise| noise.apply(weight, bias));
        x.linear(weight, Some(bias))
    }
}

impl Builder<'_> {
    pub fn dense(&mut self, name: &str, inputs: usize, outputs: usize, gain: f64) -> Dense {
        let [weight, bias] = self.layer(name, &[outputs, inputs], outputs, gain);
        Dense { weight, bias, noise: None }
    }
}

#[derive(Clone, Copy)]
pub enum WeightNoise {
    /// Added to the weight. The bias is left alone.
    Offset { offset: Variable, scale: Variable },
    /// Factorised noise with learned deviations (Fortunato et al. 2018). The factors are standard
    /// normal, one for each input and one for each output.
    Factorised { deviations: [Variable; 2], factors: [Variable; 2] },
}

impl WeightNoise {
    /// Starts the layer as in the paper, and adds its two factors to `all_factors`.
    pub fn factorised(
        builder: &mut Builder<'_>,
        dense: &Dense,
        all_factors: &mut Vec<Variable>,
    ) -> Self {
        let [outputs, inputs] = dense.weight.shape().dims()[..] else { unreachable!("a matrix") };
        let bound = (inputs as f32).sqrt().recip();
        let deviations = [dense.weight, dense.bias].map(|mean| {
            let name = builder.restart(mean, Start::Uniform { bound });
            builder.weight(
                &format!("{name}_sigma"),
                mean.shape().dims(),
                Start::Constant(0.5 * bound),
            )
        });

        let factors = [inputs, outputs].map(|len| builder.blueprint.scratch(&[len]));
        all_factors.extend(factors);
        Self::Factorised { deviations, factors }
    }

    pub fn apply(&self, weight: Tensor, bias: Tensor) -> (Tensor, Tensor) {
        match *self {
            Self::Offset { offset, scale } => (weight + scale.read() * offset.read(), bias),
            Self::Factorised { deviations, factors } => factorised(
                [weight, bias],
                deviations.map(Variable::read),
                factors.map(Variable::read),
            ),
        }
    }
}

fn factorised(
    means: [Tensor; 2],
    deviations: [Tensor; 2],
    factors: [Tensor; 2],
) -> (Tensor, Tensor) {
    let [of_input, of_output] = factors.map(|x| x.less(0.0).select(-1.0, 1.0) * x.abs().sqrt());
    (
        means[0] + deviations[0] * (of_output.with_last_axis() * of_input),
        means[1] + deviations[1] * of_output,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::tests::evaluate;

    #[test]
    fn a_noisy_layer_scales_by_signed_roots() {
        let output = evaluate(|| {
            let pair = |a: f32, b: f32| [a, b].map(|x| Tensor::constant(&[x]));
            let (weight, bias) = factorised(pair(1.0, 0.0), pair(0.5, 0.5), pair(4.0, -9.0));
            2.0 * weight.flatten() + bias
        });
        assert_eq!(output, [-5.5]);
    }
}
