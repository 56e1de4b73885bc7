//! Actions as a model reads and predicts them.

use rollick_env::{Kind, Space};
use rollick_graph::Tensor;

use crate::network::{NetworkConfig, bounds, slicer};

/// Choices are one-hot, and bounded quantities run from −1 to 1.
pub struct ActionCode {
    pub width: usize,
    parts: Vec<Part>,
}

enum Part {
    Choice { count: usize, start: f32 },
    Bits(usize),
    Quantities { centres: Vec<f32>, radii: Vec<f32> },
}

impl ActionCode {
    pub fn of(space: &Space, network: &NetworkConfig) -> Self {
        let parts = space.leaves("").into_iter().flat_map(|(_, leaf)| match &leaf.kind {
            Kind::Choice { counts, starts } => (counts.iter().zip(starts))
                .map(|(&count, &start)| Part::Choice { count, start: start as f32 })
                .collect(),
            Kind::Binary => vec![Part::Bits(leaf.size())],
            Kind::Box { .. } => {
                let (centres, radii) =
                    (0..leaf.size()).map(|i| span(leaf.bounds(i), network)).unzip();
                vec![Part::Quantities { centres, radii }]
            }
        });
        Self { width: space.width(), parts: parts.collect() }
    }

    /// From actions in the environment's units to `[batch, width]`.
    pub fn encode(&self, actions: Tensor) -> Tensor {
        self.convert(actions, |index, count| index.one_hot(count).flatten())
    }

    /// The same, but with each choice as its index.
    pub fn raw(&self, actions: Tensor) -> Tensor {
        self.convert(actions, |index, _| index)
    }

    fn convert(&self, actions: Tensor, of_choice: fn(Tensor, usize) -> Tensor) -> Tensor {
        let mut take = slicer(actions);
        let codes = self.parts.iter().map(|part| match part {
            Part::Choice { count, start } => of_choice(take(1) - *start, *count),
            Part::Bits(len) => take(*len),
            Part::Quantities { centres, radii } => {
                (take(centres.len()) - Tensor::constant(centres)) / Tensor::constant(radii)
            }
        });
        Tensor::concat(&codes.collect::<Vec<_>>())
    }

    /// How badly a code was predicted: cross-entropy for choices and bits, and the mean squared
    /// error for quantities.
    pub fn error(&self, prediction: Tensor, code: Tensor) -> Tensor {
        let (mut predicted, mut true_code) = (slicer(prediction), slicer(code));
        let errors = self.parts.iter().map(|part| match *part {
            Part::Choice { count, .. } => {
                -(predicted(count).log_softmax() * true_code(count)).sum()
            }
            Part::Bits(len) => ((1.0 - 2.0 * true_code(len)) * predicted(len)).softplus().sum(),
            Part::Quantities { ref centres, .. } => {
                let len = centres.len();
                (predicted(len) - true_code(len)).square().mean()
            }
        });
        errors.sum()
    }
}

/// The centre and the radius of a range. One that is unbounded or empty is left unscaled.
fn span((low, high): (f64, f64), network: &NetworkConfig) -> (f32, f32) {
    match low < high && bounds::are_meant((low, high), network) == [true; 2] {
        true => ((0.5 * (low + high)) as f32, (0.5 * (high - low)) as f32),
        false => (0.0, 1.0),
    }
}

#[cfg(test)]
mod tests {
    use rollick_env::{DType, Leaf};

    use super::*;
    use crate::network::tests::evaluate;

    fn mixed() -> ActionCode {
        let choice = Kind::Choice { counts: vec![3], starts: vec![-1] };
        let space = Space::Tuple(vec![
            Space::Leaf(Leaf { dtype: DType::Int8, shape: vec![], kind: choice }),
            Space::Leaf(Leaf { dtype: DType::Int8, shape: vec![1], kind: Kind::Binary }),
            Space::floats(&[-10.0, 3.0, f32::NEG_INFINITY], &[30.0, 3.0, f32::INFINITY]),
        ]);
        ActionCode::of(&space, &NetworkConfig::default())
    }

    #[test]
    fn every_kind_of_action_has_a_code() {
        let code = evaluate(|| mixed().encode(Tensor::constant(&[-1.0, 1.0, 20.0, 3.0, 7.0])));
        assert_eq!(code, [1.0, 0.0, 0.0, 1.0, 0.5, 3.0, 7.0]);
    }

    #[test]
    fn a_wide_range_is_scaled_unless_it_stands_for_no_bound() {
        let space = Space::floats(&[0.0, -1e7], &[1e7, 1e7]);
        let code = ActionCode::of(&space, &NetworkConfig::default());
        assert_eq!(evaluate(|| code.encode(Tensor::constant(&[7.5e6, 2.0]))), [0.5, 2.0]);
    }

    #[test]
    fn the_errors_of_an_actions_parts_add_up() {
        let [error] = evaluate(|| {
            let code = Tensor::constant(&[1.0, 0.0, 0.0, 1.0, 1.0, 2.0, 2.0]);
            mixed().error(Tensor::constant(&[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]), code).flatten()
        });
        assert!((error - (3f32.ln() + (-1f32).exp().ln_1p() + 3.0)).abs() < 1e-5);
    }
}
